"""What release 0.1 stored: a finished run, and one stopped after 8 of its 12 rounds."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import pytest

import agents

STORED = Path(__file__).parent.parent / "released" / "0.1"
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
