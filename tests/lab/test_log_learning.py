"""Learning from one log after another: each row once, new arms, and the encoding of visitors."""

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import csv, parquet

from bandit_lab import logs

pytestmark = pytest.mark.filterwarnings("ignore:.*(skipped|left out)")


def rows(seed, count=200, start=0, arms="abc", paying="a"):
    rng = np.random.default_rng(seed)
    actions = rng.choice(list(arms), count)
    return {
        "time": np.arange(start, start + count),
        "context_x": rng.random(count),
        "action": actions,
        "reward": np.isin(actions, list(paying)).astype(int),
        "propensity": np.full(count, 1 / len(arms)),
    }


def read(columns, **options):
    return logs.read_log(pa.table(columns), **options)


def test_another_servers_log_of_the_same_hours_is_learnt_and_no_row_twice():
    policy = logs.warm_start("lin-ucb", read(rows(0)))
    assert policy.learn(read(rows(1))) == (200, 0)
    assert policy.learn(read(rows(1))) == policy.learn(read(rows(0))) == (0, 200)
    assert policy.agent.rounds == 400


def test_equal_rows_count_as_often_as_they_occur():
    def equal(count):
        return read({"time": [1] * count, "action": ["a"] * count, "reward": [0] * count})

    assert logs.warm_start("lin-ucb", equal(3)).learn(equal(5)) == (2, 3)


def test_a_row_is_the_same_in_another_format_and_order_of_columns(tmp_path):
    columns = rows(0) | {"context_town": ["Rome", "Oslo"] * 100}
    csv.write_csv(pa.table(columns), tmp_path / "log.csv")
    later = dict(reversed(columns.items())) | {"context_new": pa.nulls(200, pa.string())}
    parquet.write_table(pa.table(later), tmp_path / "log.parquet")
    policy = logs.warm_start("lin-ucb", logs.read_log(tmp_path / "log.csv"))
    assert policy.learn(logs.read_log(tmp_path / "log.parquet")) == (0, 200)


def test_an_event_id_knows_a_row_whatever_else_has_changed():
    policy = logs.warm_start("lin-ucb", read(rows(0) | {"event": np.arange(200)}))
    assert policy.learn(read(rows(1) | {"event_id": np.arange(150, 350)})) == (150, 50)


def test_a_column_that_names_kinds_of_event_is_no_id():
    log = read(rows(0) | {"event": ["view", "click"] * 100})
    assert (logs.warm_start("lin-ucb", log).rounds, log.unused) == (200, ["event"])


def test_one_mistyped_year_puts_off_no_later_row():
    def dated(seed, day):
        return rows(seed) | {"time": [f"2024-05-{day} 10:{i % 60:02}" for i in range(200)]}

    first = dated(0, 10)
    first["time"][7] = "2924-05-10 10:00"
    policy = logs.warm_start("lin-ucb", read(first))
    assert policy.learn(read(dated(1, 11))) == (200, 0)
    assert logs.evaluate(policy, read(dated(2, 12))).rows == 200


def test_times_of_different_kinds_are_an_error():
    dates = read(rows(0) | {"time": [f"2024-05-{1 + i // 20:02}" for i in range(200)]})
    policy = logs.warm_start("lin-ucb", dates[:100])
    with pytest.raises(ValueError, match="dates with no zone, so they don't compare with 20240505"):
        logs.evaluate(policy, dates, after=20240505)
    assert logs.evaluate(policy, dates, after="2024-05-07").rows == 60
    serial = logs.warm_start("lin-ucb", read(rows(0, start=45_400)))
    for call in (serial.learn, lambda log: logs.evaluate(serial, log)):
        with pytest.raises(ValueError, match=r"plain numbers, and those of .* are dates"):
            call(dates)


def test_a_warm_start_does_not_credit_an_item_with_its_position():
    rng, shown = np.random.default_rng(0), np.tile([0, 1], (3000, 1))
    shown[rng.random(3000) < 0.2] = [1, 0]
    clicks = rng.random(shown.shape) < np.array([0.2, 0.3])[shown] * [1, 0.3]
    columns = {"action": shown, "reward": clicks, "position": 0 * shown + [1, 2]}
    policy = logs.warm_start("lin-ucb", read({k: v.ravel() for k, v in columns.items()}, time=None))
    means = policy.agent.scores(policy.encoding.encode_visitor()).mean
    assert means == pytest.approx([0.2, 0.3], abs=0.04)


@pytest.mark.parametrize("name", ["lin-ucb", "kernel-ucb", "neural-ucb", "cnn-ts", "beta-ts"])
def test_a_policy_takes_a_new_arm_and_keeps_what_it_knew(name, tmp_path):
    policy = logs.warm_start(name, read(rows(0, 90)), seed=0)
    policy.learn(read(rows(1, 60, start=90, arms="bd", paying="d")))
    policy.save(tmp_path / "policy")
    policy = logs.load_policy(tmp_path / "policy")
    assert (policy.encoding.arm_ids, policy.agent.rounds) == (list("abcd"), 150)
    a, b, c, d = policy.agent.scores(policy.encoding.encode_visitor({"x": 0.5})).mean
    assert min(a, d) > max(b, c) + 0.3


def test_a_new_id_that_may_be_a_misspelt_one_is_refused():
    policy = logs.warm_start("lin-ucb", read(rows(0)))
    with pytest.raises(ValueError, match="'A' and 'a' differ only in case"):
        policy.learn(read(rows(1, arms="Ab")))


def test_banners_with_equal_features_stay_apart_and_more_can_come():
    def banners(count):
        titles = [f"title {i}" for i in range(count)]
        return pa.table({"id": range(count), "title": titles, "size": np.arange(count) % 2})

    ids = [str(i) for i in range(101)]
    log = read(rows(0, 5000, arms=ids[:100], paying=["7"]), arms=banners(100))
    policy = logs.warm_start("lin-ucb", log[:2000])
    assert logs.evaluate(policy, log).estimates["snips"].value == pytest.approx(1)

    later = read(rows(1, 3000, start=5000, arms=ids, paying=["7", "100"]), arms=banners(101))
    assert logs.evaluate(policy, later).rows == 3000
    assert len(policy.agent.layout.ids) == 100
    policy.learn(later)
    offer = policy.encoding.encode_arms(later.arms)
    page = policy.agent.rank({"context": [0], "arms": offer}, k=2, explore=False)
    assert sorted(page) == [7, 100]


def test_a_price_beside_a_picture_is_used_and_a_change_in_it_is_noticed(tmp_path):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "hat.png")

    def arms(*prices):
        lines = [f"{name},hat.png,{price}" for name, price in zip("abcd", prices, strict=False)]
        (tmp_path / "arms.csv").write_text("\n".join(["id,picture,price", *lines]))
        return tmp_path / "arms.csv"

    columns = {k: v for k, v in rows(0).items() if k != "context_x"}
    policy = logs.warm_start("lin-ucb", read(columns, arms=arms(10, 30, 31)), picture_size=8)
    offer = policy.encoding.encode_arms(logs.read_arms(arms(30, 30, 31, 10)))
    visitor = policy.encoding.encode_visitor({})
    assert policy.agent.act({"context": visitor, "arms": offer}, explore=False) == 3


@pytest.mark.filterwarnings("ignore:the agent has not learnt what a missing")
def test_a_visitor_is_encoded_as_a_row_of_the_log_is():
    rng = np.random.default_rng(0)
    context = {
        "context_age": [None if i % 7 == 0 else float(rng.integers(18, 80)) for i in range(200)],
        "context_town": rng.choice(["Rome", "Oslo", None], 200).tolist(),
        "context_member": (rng.random(200) < 0.5).tolist(),
        "context_mobile": rng.integers(2, size=200).tolist(),
    }
    log = read(rows(0) | context, context=list(context))
    encoding = logs.warm_start("lin-ucb", log).encoding
    for row, expected in enumerate(encoding.encode_context(log.context)):
        age, town, member, mobile = (values[row] for values in context.values())
        as_logged = {"age": age, "town": town, "member": member, "mobile": mobile}
        as_pandas = {"age": np.float32(age or "nan"), "town": town or np.nan}
        as_pandas |= {"member": np.int64(member), "mobile": bool(mobile)}
        for visitor in (as_logged, as_pandas):
            assert encoding.encode_visitor(visitor) == pytest.approx(expected)

    context["context_member"] = np.array(context["context_member"], int)
    respelt = read(rows(0) | context, context=list(context)).context
    assert np.array_equal(encoding.encode_context(respelt), encoding.encode_context(log.context))


def test_the_exploring_policy_is_valued_and_the_rows_needed_are_enough():
    policy = logs.warm_start("lin-ucb", read(rows(0)), floor=0.3)
    result = logs.evaluate(policy, read(rows(1, 2000, start=200)), precision=0.01)
    assert result.estimates["snips"].value == pytest.approx(1)
    assert result.exploring["snips"].value == pytest.approx(0.8, abs=0.02)
    assert f"±0.01 needs about {result.rows_needed:,} rows" in str(result)
    larger = logs.evaluate(policy, read(rows(2, result.rows_needed, start=200)))
    assert np.ptp(larger.exploring["dr"].lift_interval) / 2 == pytest.approx(0.01, rel=0.15)
