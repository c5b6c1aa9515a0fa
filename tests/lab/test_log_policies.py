import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Discrete

import agents
from bandit_envs import ContextSpace
from bandit_lab import logs
from bandit_lab.logs import choices, rounds

RELEASED = Path(__file__).parent.parent / "released" / "0.2" / "policy"
ROWS = 1200
TASTES = {"sun": "hat", "rain": "coat", "snow": "boots"}


@pytest.fixture
def log(tmp_path):
    """Uniform play. The item that suits the weather is always clicked, and no other is."""
    rng = np.random.default_rng(0)
    pairs = zip(
        rng.choice(list(TASTES), ROWS), rng.choice(list(TASTES.values()), ROWS), strict=True
    )
    rows = [f"{t},{w},{item},{int(TASTES[w] == item)},{1 / 3}" for t, (w, item) in enumerate(pairs)]
    path = tmp_path / "log.csv"
    path.write_text("\n".join(["time,context_weather,action,reward,propensity", *rows]))
    return logs.read_log(path)


@pytest.fixture
def policy(log):
    return logs.warm_start("lin-ucb", log.split(0.25)[0], seed=0)


def test_a_warm_start_learns_and_its_lift_is_found(policy, log):
    result = logs.evaluate(policy, log)
    assert (policy.agent.rounds, result.skipped_rows, result.rows) == (300, 300, 900)
    assert result.logged_value == log.rewards[300:].mean()
    assert result.estimates["snips"].value == pytest.approx(1)
    for estimate in result.estimates.values():
        assert 0.5 < estimate.lift_interval[0] < 2 / 3 < estimate.lift_interval[1]
    action = policy.agent.act(policy.encoding.encode_visitor({"context_weather": "Rain"}))
    assert policy.encoding.arm_ids[action] == "coat"


@pytest.mark.parametrize("name", ["random", "lin-ucb", "cntk-ucb", "neural-epsilon", "cnn-ts"])
def test_every_kind_of_agent_can_be_warm_started_and_scored(name, log):
    policy = logs.warm_start(name, log[:60], seed=0)
    estimate = logs.evaluate(policy, log[:400]).estimates["snips"]
    assert estimate.value > (0.25 if name == "random" else 0.6)


def test_a_saved_policy_is_never_scored_on_its_own_rows(policy, log, tmp_path):
    policy.save(tmp_path / "agent")
    loaded = logs.load_policy(tmp_path / "agent")
    assert logs.evaluate(loaded, log) == logs.evaluate(policy, log)
    assert logs.evaluate(loaded, log, after=100).rows == 900

    with pytest.warns(UserWarning, match="skipped 300 of 1,200 rows"):
        assert loaded.learn(log) == (900, 300)
    assert loaded.agent.rounds == ROWS
    with pytest.raises(ValueError, match="no row later than those that the agent has learnt"):
        logs.evaluate(loaded, log)


@pytest.mark.parametrize("change", ["learnt more", "saved again"])
def test_an_agent_of_unknown_history_is_not_scored(policy, log, tmp_path, change):
    policy.agent.observe(np.ones(3, np.float32), 0, 1.0)
    if change == "saved again":
        policy.agent.save(tmp_path / "agent")
        policy = logs.load_policy(tmp_path / "agent")
    with pytest.raises(ValueError, match=r"may be in .*log\.csv; set after"):
        logs.evaluate(policy, log)


def test_a_trained_agent_is_scored_after_a_stated_time_on_raw_columns(tmp_path):
    agent = agents.make("lin-ucb", ContextSpace(0, 200, (1,)), Discrete(2))
    agent.observe(np.array([100.0]), 1, 1.0)
    rows = [f"{t},100,{t % 2},{t % 2},0.5" for t in range(100)]
    (tmp_path / "log.csv").write_text("\n".join(["time,context,action,reward,propensity", *rows]))
    log = logs.read_log(tmp_path / "log.csv")
    result = logs.evaluate(agent, log, after=39)
    assert (result.rows, result.estimates["ips"].value) == (60, 1)
    assert logs.evaluate(agent, log, unseen=True).rows == 100


@pytest.mark.parametrize("text", ["{", "[]", json.dumps({"version": 2})])
def test_damaged_or_newer_notes_are_named(tmp_path, text):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "shop.safetensors.log.json").write_text(text)
    with pytest.raises(ValueError, match=r"log\.json is damaged or too new"):
        logs.load_policy(tmp_path / "shop.safetensors")


def test_an_old_pair_that_does_not_match_is_refused_with_a_remedy(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    agents.make("lin-ucb", ContextSpace(0, 1, (3,)), Discrete(3)).save(
        tmp_path / "shop.safetensors"
    )
    with pytest.raises(ValueError, match=r"saved with another agent.*delete shop"):
        logs.load_policy(tmp_path / "shop.safetensors")
    (tmp_path / "shop.safetensors.log.json").unlink()
    assert logs.load_policy(tmp_path / "shop.safetensors").encoding is None


def test_a_policy_is_one_file_that_replaces_an_old_pair(policy, tmp_path):
    shutil.copytree(RELEASED, tmp_path / "old")
    policy.save(path := tmp_path / "old" / "shop.safetensors")
    assert [file.name for file in path.parent.glob("shop*")] == ["shop.safetensors"]
    shutil.copy(RELEASED / "shop.safetensors.log.json", path.parent)  # As a crash would leave it.
    agents.load(path).save(path)
    assert logs.load_policy(path).encoding == policy.encoding


def test_evaluating_leaves_the_agent_as_it_was(log):
    scored, twin = (logs.warm_start("neural-ts", log[:20], seed=0) for _ in range(2))
    logs.evaluate(scored, log)
    contexts = np.random.default_rng(0).random((200, 3))
    assert scored.agent.act_batch(contexts).tolist() == twin.agent.act_batch(contexts).tolist()


@pytest.mark.parametrize("name", ["lin-ucb", "neural-ts"])
@pytest.mark.parametrize(
    "arms", ["id,size\n0,1\n1,3\n2,5\n3,9\n", "id\n0\n1\n2\n3\n", "id,size\n0,1\n1,5\n2,5\n3,9\n"]
)
def test_chances_in_chunks_equal_the_agents_own_row_by_row(tmp_path, monkeypatch, arms, name):
    monkeypatch.setattr(choices, "BLOCK_VALUES", 50)
    monkeypatch.setattr(rounds, "BATCH_ROWS", 7)
    rng = np.random.default_rng(0)
    lines = ["time,context_x,offered,action,reward"]
    for time in range(120):
        offered = rng.permutation(4)[: rng.integers(2, 5)].astype(str)
        lines.append(f"{time},{time % 3},{'|'.join(offered)},{rng.choice(offered)},{rng.random()}")
    (tmp_path / "log.csv").write_text("\n".join(lines))
    (tmp_path / "log.arms.csv").write_text(arms)
    log = logs.read_log(tmp_path / "log.csv")
    policy = logs.warm_start(name, log[:40], seed=0, floor=0.1)

    read, expected = policy.read(log), []
    for row in range(len(log)):
        [(rows, batch)] = read.batches(np.array([row]))
        both = (policy.agent.probabilities_batch(batch, read.masks(rows), e) for e in (False, True))
        expected.append([chances[0, read.actions[row]] for chances in both])
    found = np.transpose(choices.choices(policy.agent, read, log.slots)[:2])
    assert found == pytest.approx(np.array(expected), abs=1e-4)


def test_positions_are_filled_best_first(tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        f"{time},{item},{position},{item},{1 / 3}"
        for time in range(300)
        for position, item in enumerate(rng.permutation(3)[:2], start=1)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["time,action,position,reward,propensity", *rows]))
    log = logs.read_log(tmp_path / "log.csv")
    policy = logs.warm_start("lin-ucb", log[:100])
    values = [logs.evaluate(policy, log[log.slots == s]).estimates["snips"].value for s in (0, 1)]
    assert values == pytest.approx([2, 1])


def test_a_log_without_propensities_teaches_but_gives_no_estimate(log):
    log.path.write_text(log.path.read_text().replace("propensity", "other"))
    log = logs.read_log(log.path)
    printed = str(logs.evaluate(logs.warm_start("lin-ucb", log[:200]), log))
    assert printed.count("no estimate: the propensity is missing in 1,000 of 1,000 rows") == 4


def log_of(path, paying, other):
    rows = [f"{t},1,{paying if t % 2 else other},{t % 2},0.5" for t in range(100)]
    path.write_text("\n".join(["time,context,action,reward,propensity", *rows]))
    return logs.read_log(path)


@pytest.mark.parametrize(("first", "second"), [("bird", "cat"), ("-1", "1"), ("2", "10")])
def test_a_trained_agents_actions_are_the_ids_in_sorted_order(tmp_path, first, second):
    agent = agents.make("lin-ucb", ContextSpace(0, 1, (1,)), Discrete(2))
    agent.observe(np.ones(1), 0, 1.0)
    log = log_of(tmp_path / "log.csv", paying=first, other=second)
    assert logs.evaluate(agent, log, unseen=True).estimates["ips"].value == 1


def test_an_action_stays_the_same_arm_from_log_to_log(tmp_path):
    policy = logs.Policy(agents.make("lin-ucb", ContextSpace(0, 1, (1,)), Discrete(2)))
    policy.learn(log_of(tmp_path / "may.csv", paying="b", other="a"))
    june = log_of(tmp_path / "june.csv", paying="b", other="c")
    assert logs.evaluate(policy, june, unseen=True).estimates["ips"].value == 1
