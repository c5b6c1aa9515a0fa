import gymnasium as gym
import pytest

from bandit_envs import BlockSpace, ContextSpace

PETS = "weight,coat,pet\n1,short,Dog\n3,long,cat\n1,long,dog\n3,short,cat\n"


@pytest.fixture
def make(tmp_path):
    def make_bandit(text=PETS, label="pet", **options):
        path = tmp_path / "pets.csv"
        path.write_text(text)
        return gym.make("TableBandit-v0", path=path, label=label, **options).unwrapped

    return make_bandit


@pytest.mark.parametrize("label", ["pet", "PET", 2, -1])
def test_one_pass_pays_for_the_right_class(make, label):
    env = make(label=label)
    assert env.observation_space == ContextSpace(-5, 5, (3,))
    assert (env.classes, env.rounds) == (["cat", "Dog"], 4)
    context, _ = env.reset(seed=0)
    for _ in range(4):
        context, reward, *_ = env.step(int(context[0] < 0))
        assert reward == 1


def test_a_file_without_a_header_loses_no_row(make):
    expected = make().examples.inputs.tolist()
    assert make(PETS.split("\n", 1)[1], label=-1).examples.inputs.tolist() == expected


def test_numeric_classes_are_in_numeric_order(make):
    env = make("x,y\n1,10\n2,2.0\n3,2\n", label="y")
    assert (env.classes, env.examples.labels.tolist()) == ([2, 10], [1, 0, 0])


@pytest.mark.parametrize("name", ["", "Id", "Unnamed: 0"])
def test_a_row_number_is_no_feature(make, name):
    assert make(f"{name},x,pet\n0,5,cat\n1,7,dog\n").examples.inputs.tolist() == [[-1], [1]]


def test_drop_categorical_and_blocks(make):
    env = make(drop="coat", categorical=[0], observation="blocks")
    assert env.observation_space == BlockSpace(-5, 5, (2, 2, 2))
    assert env.examples.inputs.tolist() == [[1, 0], [0, 1], [1, 0], [0, 1]]


def test_rows_without_a_label_are_left_out(make):
    with pytest.warns(UserWarning, match="left out 2 rows with no label"):
        env = make(PETS + "9,long,\n9,long,?\n")
    assert env.examples.inputs[:, 0].tolist() == [-1, 1, -1, 1]


def test_like_gives_another_files_features_and_classes(make, tmp_path):
    (like := tmp_path / "train.csv").write_text(PETS + "2,long,ant\n")
    env = make("pet,coat,weight\nDOG.,long,2\ncat,short,2\n", like=like)
    assert env.examples.inputs.tolist() == [[0, 0, 1], [0, 1, 0]]
    assert (env.classes, env.examples.labels.tolist()) == (["ant", "cat", "Dog"], [2, 1])
    with pytest.raises(ValueError, match=r"row 5, column 'pet': 'owl' is no class of .*train"):
        make(PETS + "2,long,owl\n", like=like)


@pytest.mark.parametrize(
    ("text", "label", "cause"),
    [
        (PETS, "animal", "no column 'animal'; its 3 are 'weight', 'coat', 'pet'"),
        (PETS, 3, "no column 3"),
        (PETS + "2,long,NA\n", "pet", "'NA' could be a class or a gap"),
        ("x,y\n1,0.5\n2,0.7\n", "y", "is a measurement and not a class"),
        ("x,y\n1,a\n2,a\n", "y", "has 1 different values"),
        ("x,y\n1,a\n1,b\n", "y", "no column to learn from"),
    ],
)
def test_an_unusable_table_is_refused(make, text, label, cause):
    with pytest.raises(ValueError, match=cause):
        make(text, label)


@pytest.mark.parametrize(("name", "features"), [("PassengerId", 1), ("order_id", 1), ("acid", 2)])
def test_a_serial_id_is_no_feature(tmp_path, name, features):
    (path := tmp_path / "t.csv").write_text(f"{name},age,y\n1,30,a\n2,20,a\n5,40,b\n")
    assert gym.make("TableBandit-v0", path=path, label="y").observation_space.shape == (features,)
