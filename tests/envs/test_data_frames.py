"""Data frames as pandas leaves them after everyday work."""

from pathlib import Path

import gymnasium as gym
import pyarrow as pa
import pytest

from bandit_envs import read_catalogue
from bandit_envs.readers.tables import read_table

pd = pytest.importorskip("pandas")

PETS = pd.DataFrame({"weight": [21, 4, 30, 3], "coat": list("slls"), "pet": ["dog", "cat"] * 2})


@pytest.fixture(params=["frame", "arrow", "parquet"])
def given(request, tmp_path):
    def in_that_form(frame):
        frame.to_parquet(path := tmp_path / "table.parquet")
        return {"frame": frame, "arrow": pa.table(frame), "parquet": path}[request.param]

    return in_that_form


def make(game, path, **options):
    return gym.make(f"{game}Bandit-v0", path=path, **options).unwrapped


@pytest.mark.parametrize("name", [None, "row"])
def test_an_index_has_no_position_and_is_no_feature_or_arm(given, name):
    def shuffled(frame):
        return given(frame.iloc[[2, 0, 3, 1, *range(4, len(frame))]].rename_axis(name))

    env = make("Table", shuffled(PETS), label=-1)
    assert (env.classes, env.observation_space.shape) == (["cat", "dog"], (3,))
    assert make("Table", shuffled(PETS), label=1, drop=-1).observation_space.shape == (1,)
    ads = shuffled(pd.DataFrame({"A": [1, 0, 0, 1], "B": [0, 1, 1, 1]}))
    for rewards in ((), [-2, -1]):
        assert make("RewardTable", ads, rewards=rewards).classes == ["A", "B"]
    ratings = pd.DataFrame([(u, i, u * i % 5 > 2) for u in range(9) for i in range(9)])
    assert make("Ratings", shuffled(ratings.set_axis(list("abc"), axis=1))).action_space.n == 10
    items = shuffled(PETS[["weight"]].assign(id=list("wxyz")))
    assert read_catalogue(items).feature_names == ("weight",)


@pytest.mark.parametrize("ids", [[5, 6, 7, 8], [5, 9, 7, 8]])
def test_a_named_index_can_be_asked_for(given, ids):
    items = given(PETS[["weight"]].assign(id=ids).set_index("id"))
    assert read_catalogue(items).ids == tuple(map(str, ids))
    assert make("Table", given(PETS.set_index("pet")), label="pet").classes == ["cat", "dog"]
    by_coat = given(PETS.set_index("coat"))
    assert make("Table", by_coat, label=-1, categorical="coat").observation_space.shape == (3,)


@pytest.mark.parametrize(
    ("column", "categories"),
    [
        ([1, "a", None, "a"], ["1", "a", ""]),
        ([Path("a"), Path("b")] * 2, ["a", "b"]),
        (pd.cut([1, 7, 2, 8], [0, 5, 10]), ["(0, 5]", "(5, 10]"]),
        (pd.arrays.SparseArray([True, False] * 2), ["true", "false"]),
    ],
)
def test_any_column_of_single_values_is_read(column, categories):
    assert read_table(PETS.assign(extra=column)).codes("extra")[0] == categories


def test_a_column_of_unlike_containers_must_be_dropped():
    frame = PETS.assign(extra=[{"a": 1}, [2]] * 2)
    assert make("Table", frame, label="pet", drop="extra").observation_space.shape == (3,)
    with pytest.raises(ValueError, match="is several values"):
        make("Table", frame, label="pet")


def test_a_catalogues_columns_may_be_none_or_positions():
    items = PETS.assign(id=list("wxyz"))
    assert read_catalogue(items, drop=None, categorical=None) == read_catalogue(items)
    names = read_catalogue(items, drop=[1, 2], categorical=0).feature_names
    assert names == ("weight=21", "weight=4", "weight=30", "weight=3")


def test_ids_in_a_column_of_floats_keep_their_digits():
    assert read_catalogue({"id": [1e10 + 1, 7.0]}).ids == ("10000000001", "7")
    with pytest.raises(ValueError, match="too large for a float to keep its last digits"):
        read_catalogue({"id": [1e17, 7.0]})
