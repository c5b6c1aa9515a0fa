"""What releases stored: a finished run, and one stopped after 8 of its 12 rounds."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import pytest

import agents
from bandit_lab import logs

RELEASED = Path(__file__).parent.parent / "released"
STORED = RELEASED / "0.1"
COMMAND = "--rounds 12 --seeds 0 1 --set channels=[2,2] hidden=4 max_values=64 --out out"


def test_its_agent_scores_as_it_did():
    [file] = STORED.glob("*/agent.safetensors")
    agent = agents.load(file, device="cpu")
    mean, bonus = agent.scores(gym.make("MnistBandit-v0", split="sample").reset(seed=5)[0])
    assert mean[:4] == pytest.approx([0.11687, 0.16291, 0.10286, 0.15945], abs=1e-4)
    assert bonus[:4] == pytest.approx([0.29165, 0.35097, 0.53761, 0.32625], abs=1e-4)
    assert (agent.rounds, agent.settings.balance) == (12, 0)


def test_its_sweep_is_continued_and_reported_beside_a_new_one(train, evaluate, capsys):
    shutil.copytree(STORED, "out")
    train(f"{COMMAND} --set balance=0")
    said = capsys.readouterr().err
    assert "seed 0: regret 11 (already finished)" in said
    assert "seed 1: continuing from round 8" in said
    train(COMMAND)
    results = json.loads(evaluate("out --json"))
    assert {r["settings"]["balance"]: r["seeds"] for r in results} == {0: [0, 1], 20: [0, 1]}


def test_records_with_idle_settings_are_continued_and_joined_by_new_seeds(train, evaluate, capsys):
    shutil.copytree(RELEASED / "0.2" / "runs", "out")
    [finished] = Path("out").glob("*seed0/run.json")
    before = finished.read_bytes()
    train(f"{COMMAND} --seeds 2")
    said = capsys.readouterr().err
    assert "seed 0: regret 12 (already finished)" in said
    assert "seed 1: continuing from round 8" in said
    train(f"{COMMAND} --seeds 2")
    assert capsys.readouterr().err.count("already finished") == 3
    assert finished.read_bytes() == before
    assert len(list(Path("out").glob("*_8dff022882_seed?"))) == 3
    for flags in ("", "--env-set split=sample --rounds 3"):
        assert [r["seeds"] for r in json.loads(evaluate(f"out --json {flags}"))] == [[0, 1, 2]]

    train(f"{COMMAND} --set nu=2")
    assert "already finished" not in capsys.readouterr().err


def test_a_stored_policy_scores_as_it_did_and_goes_on_learning():
    folder = RELEASED / "0.2" / "policy"
    policy = logs.load_policy(folder / "shop.safetensors")
    assert list(policy.encoding.arm_ids) == ["boots", "sandals", "umbrella"]
    assert (policy.learnt_until, policy.rounds, policy.agent.rounds) == (99, 100, 100)
    mean, _ = policy.agent.scores(policy.encoding.encode_visitor({"weather": "rain"}))
    assert mean == pytest.approx([0.1115212, 0.24804777, 0.98675664], abs=0.02)

    log = logs.read_log(folder / "clicks.csv", action="banner", reward="click", context="weather")
    policy.learn(log)
    assert (policy.learnt_until, policy.rounds, policy.agent.rounds) == (199, 200, 200)
