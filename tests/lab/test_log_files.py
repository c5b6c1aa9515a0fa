from datetime import UTC, datetime

import gymnasium as gym
import numpy as np
import pyarrow as pa
import pytest
import torch
from gymnasium.utils.env_checker import data_equivalence
from PIL import Image
from pyarrow import parquet

import agents
from agents.runner import Round
from bandit_envs import ArmSpace, Catalogue
from bandit_lab import logs
from bandit_lab.logs import table_writer
from bandit_lab.logs.encoding import Encoding
from bandit_lab.logs.rounds import Rounds

LOG = """time,context_age,offered,action,position,reward,propensity,note
2024-05-31 14:00:02,20,b|c,c,2,1,0.5,x
2024-05-31 14:00:01,40,a|b|c,b,1,0,0.25,y
"""
IMAGES = {"x": np.random.default_rng(0).random((12, 1, 4, 4)), "y": [0, 1, 2] * 4}


@pytest.fixture
def read(tmp_path):
    def read_text(text=LOG, arms=None, **columns):
        (tmp_path / "log.csv").write_text(text)
        if arms:
            (tmp_path / "log.arms.csv").write_text(arms)
        return logs.read_log(tmp_path / "log.csv", **columns)

    return read_text


def assert_is_the_log(log):
    assert log.times.tolist() == [1717164001, 1717164002]
    assert [log.offers.ids[i] for i in log.offers.shown] == ["b", "c"]
    assert (log.rewards.tolist(), log.propensities.tolist()) == ([0, 1], [0.25, 0.5])
    assert log.slots.tolist() == [0, 1]
    rounds = Rounds(log, Encoding.fit(log))
    assert rounds.context.tolist() == [[1], [-1]]
    assert rounds.masks(np.arange(2)).tolist() == [[True, True, True], [False, True, True]]


@pytest.mark.parametrize(
    "text",
    [
        LOG,
        "Clicks in May\n\n" + LOG.replace(",", ";").replace(".", ","),
        LOG.replace(" 14:", "T16:").replace(":01,", ":01+02:00,").replace(":02,", ":02+0200,"),
        LOG.replace("2024-05-31 14:00:0", "171716400")
        .replace("1,40", "1000,40")
        .replace("2,20", "2000,20"),
        LOG.replace(":01,", ":01 UTC,").replace(":02,", ":02.000000000 UTC,"),
        LOG.replace(":01,", ":01 +0000,").replace("14:00:02,", "9:00:02 -05:00,"),
        LOG.replace("2024-05-31", "2024/5/31"),
        LOG.replace(",1,0.5", ",TRUE,0.5").replace(",0,0.25", ",false,0.25"),
        LOG.replace("c,2,", "c,1,").replace("b,1,", "b,0,"),
    ],
    ids=[
        "clean",
        "spreadsheet",
        "zones",
        "milliseconds",
        "UTC",
        "offsets",
        "slashes",
        "truth values",
        "positions from 0",
    ],
)
def test_a_log_is_read_in_order_of_time(read, text):
    log = read(text)
    assert_is_the_log(log)
    assert log.unused == ["note"]


def test_parquet_has_types_of_its_own_and_columns_can_be_named(tmp_path):
    columns = {
        "at": [datetime(2024, 5, 31, 14, 0, second, tzinfo=UTC) for second in (2, 1)],
        "user_age": [20, 40],
        "offered": [["b", "c"], ["a", "b", "c"]],
        "item": ["c", "b"],
        "position": [2, 1],
        "click": [True, False],
        "p": [0.5, 0.25],
    }
    parquet.write_table(pa.table(columns), tmp_path / "log.parquet")
    names = {"time": "at", "context": "user_*", "action": "item", "reward": "click"}
    assert_is_the_log(logs.read_log(tmp_path / "log.parquet", propensity="p", **names))


def test_parquet_with_none_of_the_usual_names_has_its_own_listed(tmp_path):
    parquet.write_table(pa.table({"at": [1], "item": ["a"]}), tmp_path / "log.parquet")
    with pytest.raises(ValueError, match="no column 'time'; its 2 are 'at', 'item'"):
        logs.read_log(tmp_path / "log.parquet")


def test_a_split_keeps_the_rows_of_one_moment_together(read):
    log = read("time,action,reward\n" + "".join(f"{t},a,0\n" for t in (3, 1, 2, 2, 2, 2, 1, 1)))
    assert [part.times.tolist() for part in log.split(0.5)] == [[1, 1, 1], [2, 2, 2, 2, 3]]
    with pytest.raises(ValueError, match="all its rows have the same time"):
        log[:3].split()


def test_arms_with_features_are_numbered_within_the_offer(read):
    log = read(arms="id,price\nc,1\nb,3\na,\n")
    rounds = Rounds(log, Encoding.fit(log))
    [(rows, batch)] = rounds.batches(np.arange(2))
    assert batch["arms"][0].tolist() == [[0, 1], [1, 0], [-1, 0]]
    assert batch["arms"][rows, rounds.actions].tolist() == [[1, 0], [-1, 0]]
    assert rounds.masks(rows).tolist() == [[True, True, True], [True, True, False]]


def test_pictures_are_found_beside_the_arms_file(read, tmp_path):
    for name, red in (("a", 10), ("b", 20), ("c", 30)):
        Image.new("RGB", (9, 9), (red, 0, 0)).save(tmp_path / f"{name}.png")
    log = read(LOG.replace("context_", ""), arms="id,picture\na,a.png\nb,b.png\nc,c.png\n")
    rounds = Rounds(log, Encoding.fit(log, picture_size=8))
    [(rows, batch)] = rounds.batches(np.arange(2))
    assert rounds.observation_space == ArmSpace(0, 1, (3, 3, 8, 8))
    assert batch[rows, rounds.actions, 0, 0, 0].tolist() == [20, 30]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (LOG.replace("reward", "click"), {}, "no column 'reward'"),
        (LOG, {"propensity": "p"}, "no column 'p'"),
        (LOG, {"context": "reward"}, "no context column 'reward'"),
        (LOG, {"time": 0}, "time must be the name of a column, not 0"),
        (LOG.replace("time", "at"), {}, "set time=None"),
        (LOG, {"categorical": 0}, "categorical must be the name of a column"),
        (LOG.replace("14:00:01", "14:00:01 PM"), {}, "is not a number or a time like"),
        (LOG, {"categorical": "zip"}, "categorical names 'zip'"),
        (LOG.replace("b|c,c", "B|c,c"), {}, "'b' and 'B' differ only in case or a final full stop"),
        (LOG.replace("b|c,c", "b|c.,c."), {"arms": "id\na\nb\nc\n"}, "'c.' and 'c' differ only"),
        (LOG, {"click": "reward"}, "a log has no 'click'"),
        (LOG.replace(",0,0.25", ",,0.25"), {}, "row 2, column 'reward': an empty cell"),
        (LOG.replace("2024-05-31", "05/06/2024"), {}, "is not a number or a time like"),
        (LOG.replace("05-31", "02-31"), {}, "column 'time'.*2024-02-31"),
        (LOG.replace(":01,", ":01Z,"), {}, "zone"),
        (LOG.replace("b|c,c", "b|c,a"), {}, "'a' is not among the arms in 'offered'"),
        (LOG.replace("c,2,", "c,3,"), {}, "beyond the number of arms offered"),
        (LOG.replace("c,2,", "c,1.5,"), {}, "is not a position"),
        (LOG, {"arms": "id,price\na,1\nb,2\n"}, "the arm 'c'"),
        (LOG, {"arms": "id,price\na,1\na,2\n"}, "'a' is listed twice"),
    ],
)
def test_a_faulty_log_is_refused(read, text, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(text, **options)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("ArrayBandit-v0", IMAGES),
        ("ArrayBandit-v0", IMAGES | {"observation": "blocks"}),
        ("VisualAdsBandit-v0", IMAGES),
        ("VisualAdsBandit-v0", IMAGES | {"segments": 2}),
        ("VisualAdsBandit-v0", IMAGES | {"x": np.ones((12, 1))}),
    ],
    ids=["context", "blocks", "arms", "visitors", "equal arms"],
)
def test_a_written_log_reads_back_exactly(tmp_path, monkeypatch, env_id, options, suffix):
    monkeypatch.setattr(table_writer, "BUFFER_VALUES", 50)
    env = gym.make(env_id, rounds=20, **options)
    agent = agents.make("random", env.observation_space, env.action_space, seed=0)
    played = list(agents.play(env, agent, seed=0, propensities=True))
    logs.write_log(tmp_path / f"log{suffix}", played, env)

    log = logs.read_log(tmp_path / f"log{suffix}")
    rounds = Rounds(log, Encoding.fit(log))
    assert rounds.actions.tolist() == [r.action for r in played]
    assert log.rewards.tolist() == [r.reward for r in played]
    assert log.propensities.tolist() == [r.propensity for r in played]
    [(_, batch)] = rounds.batches(np.arange(20))
    for i, r in enumerate(played):
        seen = {key: batch[key][i] for key in r.arms} if isinstance(batch, dict) else batch[i]
        shown = r.arms[0, 0] if "observation" in options else r.arms
        assert data_equivalence(seen, shown, exact=True)


def write_items(path, catalogue):
    env = gym.make("CatalogueBandit-v0", catalogue=catalogue, rates=[0, 1, 1], arms=2, rounds=12)
    env.reset(seed=0)
    played = []
    for _ in range(12):
        rows = env.unwrapped.shown
        played.append(Round(rows, None, 1, 0.5, env.step(1)[1], 0.0, {}))
    logs.write_log(path, played, env)
    return played


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(
    "described",
    [{}, {"features": [[1, 2], [3, 4], [5, 6]]}, {"pictures": np.zeros((3, 3, 4, 4), np.uint8)}],
    ids=["ids", "features", "pictures"],
)
def test_a_catalogues_items_keep_their_ids_in_a_log(tmp_path, suffix, described):
    ids = ["007", "=7|8", "red, hat"]
    played = write_items(tmp_path / f"log{suffix}", Catalogue(ids, **described))
    offers = logs.read_log(tmp_path / f"log{suffix}").offers
    assert [offers.ids[arm] for arm in offers.shown] == [ids[r.arms[1]] for r in played]


@pytest.mark.parametrize(
    ("name", "message"),
    [("a\nb", "cannot be an id"), ("7.0", "tell the id '7.0' from")],
)
def test_ids_that_a_log_cannot_hold_are_refused(tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        write_items(tmp_path / "log.csv", Catalogue(["hat", "7", name]))
    assert not list(tmp_path.iterdir())


def test_an_interrupted_log_leaves_the_old_one_whole(tmp_path):
    env = gym.make("ArrayBandit-v0", **IMAGES)
    agent = agents.make("random", env.observation_space, env.action_space, seed=0)
    logs.write_log(tmp_path / "log.csv", agents.play(env, agent, propensities=True), env)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def interrupted():
        yield from agents.play(env, agent, propensities=True)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        logs.write_log(tmp_path / "log.csv", interrupted(), env)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_ids_that_the_arms_file_lists_are_taken_as_they_are(read):
    log = read(LOG.replace("b|c,c", "B|c,B"), arms="id\na\nb\nB\nc\n")
    assert [log.offers.ids[arm] for arm in log.offers.shown] == ["b", "B"]


def test_without_times_the_order_is_the_time_and_a_frame_is_a_log():
    log = logs.read_log(pa.table({"action": ["b", "a", "b"], "reward": [1, 0, 0]}), time=None)
    assert (log.times.tolist(), log.rewards.tolist()) == ([1, 2, 3], [1, 0, 0])


def test_read_arms_takes_the_file_that_read_log_took(read, tmp_path):
    read(LOG.replace("action", "banner"), arms="price,banner\n1,a\n2,b\n3,c\n", action="banner")
    arms = logs.read_arms(tmp_path / "log.arms.csv")
    assert (arms.ids, list(arms.features.columns)) == (["a", "b", "c"], ["price"])


def test_columns_of_codes_can_be_named(read):
    log = read(LOG, arms="id,shelf\na,1\nb,2\nc,3\n", categorical=["context_age", "shelf"])
    encoding = Encoding.fit(log)
    assert [f.categories for f in encoding.context + encoding.arms] == [
        ["40", "20"],
        ["1", "2", "3"],
    ]


def test_another_packages_environment_is_logged_or_refused(tmp_path):
    def played(env):
        return [Round(env.reset(seed=0)[0], None, 1, 0.5, 1.0, 0.0, {})]

    logs.write_log(tmp_path / "log.csv", played(env := gym.make("Blackjack-v1")), env)
    assert list(logs.read_log(tmp_path / "log.csv").context.columns) == ["context[45]"]
    with pytest.raises(ValueError, match="a choice among arms"):
        logs.write_log(tmp_path / "log.csv", played(env := gym.make("Pendulum-v1")), env)


def two_rows(**columns):
    return {"time": [1, 2], "action": ["a", "b"], "reward": [1, 0]} | columns


@pytest.mark.parametrize(
    ("time", "hours"),
    [
        ("2024-05-31 14:00:00,900", 14.00025),
        ("2024-05-31 2:00 PM", 14),
        ("2024-05-31 12:30:00 am", 0.5),
        ("2024/5/31 12:30 PM UTC", 12.5),
        ("20240531T140000Z", 14),
        ("2024.05.31", 0),
    ],
)
def test_more_spellings_of_a_time(time, hours):
    [seconds, _] = logs.read_log(two_rows(time=[time] * 2)).times
    assert (seconds - 1717113600) / 3600 == pytest.approx(hours)


@pytest.mark.parametrize(
    "ids", [["a b", "a  b"], ["a b", "a\xa0b"], ["ab", "ab\u200b"], ["AB", "ＡＢ"], ["007", "7"]]
)
def test_lookalike_ids_are_refused_in_one_log_and_across_logs(ids):
    with pytest.raises(ValueError, match="differ only in"):
        logs.read_log(two_rows(action=ids))
    policy = logs.warm_start("lin-ucb", two_rows(action=[ids[0], "z"]))
    later = two_rows(time=[3, 4], action=[ids[1], "z"])
    for use in (policy.learn, lambda log: logs.evaluate(policy, log)):
        with pytest.raises(ValueError, match="differ only in"):
            use(later)
    with pytest.warns(UserWarning, match="differ only in"):
        policy.learn(logs.read_log(later, arms={"id": later["action"]}))


def test_ids_keep_their_digits_and_an_arms_file_tells_1_from_1_0():
    assert logs.read_log(two_rows(action=[1e10 + 1, 7.0])).offers.ids == ["7", "10000000001"]
    rows = two_rows(action=["1", "1.0"], offered=["1|1.0|2.0", "1.0"])
    offers = logs.read_log(rows, arms={"id": ["1.0", "1", "2"]}).offers
    assert (offers.shown.tolist(), offers.menus[0].tolist()) == ([1, 0], [1, 0, 2])


def test_a_policy_carries_its_decimal_mark(read, tmp_path):
    text = "time\taction\treward\tcontext_price\n1\ta\t0,5\t1.000\n2\tb\t0\t3.000\n"
    logs.warm_start("lin-ucb", read(text)).save(tmp_path / "policy")
    encoding = logs.load_policy(tmp_path / "policy").encoding
    assert encoding.encode_context(read(text.replace("0,5", "1")).context).tolist() == [[-1], [1]]
    assert encoding.encode_visitor({"price": "4.000"}).tolist() == [2]


@pytest.mark.parametrize("separator", ["~", ","])
def test_an_arms_file_may_have_the_logs_separator_or_a_usual_one(read, separator):
    arms = "id,price\na,1\nb,2\nc,3\n".replace(",", separator)
    assert read(LOG.replace(",", "~"), arms, separator="~").arms.ids == ["a", "b", "c"]


def test_a_frame_gives_its_index_its_columns_and_its_rows():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(two_rows(age=[20, 40], note=[1, "a"])).set_index("time")
    log = logs.read_log(frame, context=frame.columns[2:3], categorical=None)
    assert (log.times.tolist(), log.unused) == ([1, 2], ["note"])
    encoding = logs.warm_start("lin-ucb", log).encoding
    assert encoding.encode_visitor(frame[["age"]].iloc[1]).tolist() == [1]


def test_estimates_take_any_tensors():
    halves = torch.full((50,), 0.5, dtype=torch.bfloat16, requires_grad=True)
    assert logs.estimate(halves, halves, halves, halves)["ips"].value == 0.5
