"""Agents that release 0.2 saved, with what they then expected of two rounds."""

import json
import zipfile
from pathlib import Path

import pytest
import torch

import agents

STORED = Path(__file__).parent.parent / "released" / "0.2"
EXPECTED = json.loads((STORED / "agents.json").read_text())


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with zipfile.ZipFile(STORED / "agents.zip") as archive:
        archive.extractall(folder)
    backbone = torch.nn.Conv2d(1, 2, 3)
    backbone.weight.data = torch.linspace(-1, 1, 18).view(2, 1, 3, 3).sin()
    backbone.bias.data.zero_()
    return lambda label: agents.load(
        folder / f"{label}.safetensors", backbone=backbone if "backbone" in label else None
    )


@pytest.mark.parametrize("label", EXPECTED)
def test_it_opens_whole_and_goes_on(toy, load, label, tmp_path):
    facts, agent = EXPECTED[label], load(label)
    game = toy(facts["layout"], tuple(facts["shape"]), seed=1)
    mean, bonus = agent.scores_batch(game.batch(2)[0])
    assert (agent.name, agent.rounds) == (facts["agent"], facts["rounds"])
    refitted = "smoother" in label
    assert abs(mean - facts["mean"]).max() < (0.03 if refitted else 1e-3)
    if not (refitted or label in ("cnn-ucb-diagonal", "cnn-ucb-full")):
        assert abs(bonus - facts["bonus"]).max() < 1e-3
    assert agent.rng.random() == facts["next_draw"]
    game.play(agent, 12)
    agent.save(tmp_path / "again")
    assert agent.rounds == facts["rounds"] + 12


def test_settings_that_had_no_effect_are_dropped(load):
    assert "dropout" not in load("cnn-ucb-paper").settings
    assert "momentum" not in load("cnn-ucb-diagonal").settings
    assert load("cnn-ucb-paper").settings.momentum == 0.9


@pytest.mark.parametrize("label", ["cnn-ucb-best", "cnn-ts", "cnn-ucb-vector"])
def test_each_weight_gets_its_own_moments(load, label):
    """A weight that nothing reads, or the bias of a unit that never fired, has had no gradient."""
    moments = load(label).state()["model"]["neural"]["trainer"]["moments"]
    largest = {name: float(pair["exp_avg_sq"].max()) for name, pair in moments.items()}
    if label != "cnn-ucb-best":
        assert largest["inhibition"] < 1e-25
    assert all(value > 1e-6 for name, value in largest.items() if name.endswith("output.bias"))
