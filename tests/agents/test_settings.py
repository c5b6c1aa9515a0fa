"""A setting either changes something or is refused."""

import numpy as np
import pytest
import torch
from torch import nn

import agents

VECTOR, GREY, COLOUR = (6,), (1, 16, 16), (3, 8, 8)


@pytest.mark.parametrize(
    ("name", "layout", "shape", "given", "idle"),
    [
        ("cnn-ucb", "context", GREY, {}, {"momentum": 0.5}),
        ("cnn-ucb", "context", GREY, {}, {"max_steps": 5}),
        ("cnn-ucb", "context", GREY, {}, {"epsilon": 0.5}),
        ("cnn-ucb", "context", GREY, {}, {"delta": 0.5}),
        ("cnn-ucb", "context", GREY, {}, {"cache_size": 5}),
        ("cnn-ucb", "context", GREY, {"device": "cpu"}, {"cuda_graphs": True}),
        ("cnn-ucb", "context", GREY, {"preset": "paper"}, {"dropout": 0.5}),
        ("cnn-ucb", "context", GREY, {"preset": "paper"}, {"adaptive": False}),
        ("cnn-ucb", "context", GREY, {"preset": "theory"}, {"momentum": 0.5}),
        ("cnn-ucb", "context", GREY, {"loss": "squared"}, {"smoothing": 0.1}),
        ("cnn-ucb", "context", GREY, {"one_winner": True}, {"inhibition": False}),
        ("cnn-ucb", "context", GREY, {"channels": (4,)}, {"convolutions": 2}),
        ("cnn-ucb", "context", GREY, {"network": nn.Flatten()}, {"channels": (4,)}),
        ("cnn-ucb", "context", GREY, {"backbone": nn.Flatten()}, {"max_values": 9}),
        ("cnn-ucb", "context", VECTOR, {}, {"channels": (4,)}),
        ("cnn-ucb", "context", VECTOR, {}, {"augment": 0.5}),
        ("cnn-ucb", "context", VECTOR, {}, {"max_values": 3}),
        ("cnn-ucb", "arms", GREY, {}, {"balance": 3}),
        ("cnn-epsilon", "context", GREY, {}, {"nu": 0.5}),
        ("cnn-epsilon", "context", GREY, {}, {"lam": 0.5}),
        ("cnn-epsilon", "context", GREY, {}, {"uncertainty": "diagonal"}),
        ("neural-ucb", "context", GREY, {}, {"channels": (4,)}),
        ("neural-ucb", "context", COLOUR, {}, {"augment": 0.5}),
        ("lin-ucb", "context", GREY, {}, {"network": nn.Flatten()}),
        ("lin-ucb", "context", GREY, {}, {"backbone": nn.Flatten()}),
        ("cntk-ucb", "context", VECTOR, {}, {"depth": 3}),
        ("random", "context", VECTOR, {}, {"nu": 0.5}),
    ],
)
def test_a_setting_with_no_effect_is_an_error_that_says_so(toy, name, layout, shape, given, idle):
    (setting,), game = idle, toy(layout, shape)
    assert setting not in game.agent(name, **given).settings
    with pytest.raises(agents.UnusedSettings, match=f"'{setting}' has no effect on this {name}: ."):
        game.agent(name, **given, **idle)


def test_settings_cannot_be_changed_afterwards(toy):
    with pytest.raises(AttributeError, match="fixed"):
        toy().agent("lin-ucb").settings.nu = 2


OTHER_VALUES = (
    {"floor": 0.5, "nu": 0.7, "epsilon": 0.5, "lam": 3.0, "delta": 0.5, "s_bar": 3.0}
    | {"max_values": 16, "input_mean": 0.4, "input_std": 3.0, "window": 2, "history_mb": 1e-5}
    | {"channels": (3, 2), "convolutions": 2, "hidden": 9, "ensemble": 2, "width": 3, "depth": 1}
    | {"dropout": 0.5, "inhibition": False, "one_winner": True, "smoothing": 0.3, "balance": 5.0}
    | {"learning_rate": 1e-4, "hidden_rate": 0.7, "weight_decay": 5.0, "batch_size": 5}
    | {"early_steps": 0.3, "late_steps": 0.3, "early_rounds": 1, "averaging": 0.0, "augment": 0.0}
    | {"max_steps": 1, "momentum": 0.5, "shifted_views": False, "sharpen": 0.1}
)
# These choose parts, or matter only on a GPU or for noisy or odd rewards.
TESTED_ELSEWHERE = {
    "device",
    "cuda_graphs",
    "network",
    "training",
    "backbone",
    "adaptive",
    "robust",
}
SMALL = {"early_steps": 0.1, "late_steps": 0.0, "hidden": 8, "channels": (2, 2), "max_steps": 2}


@pytest.mark.parametrize(
    ("name", "layout", "shape", "given"),
    [
        ("cnn-ucb", "context", GREY, {}),
        ("cnn-ts", "dict", COLOUR, {"network": nn.Flatten()}),
        ("neural-epsilon", "context", COLOUR, {}),
        ("neural-ucb", "arms", VECTOR, {"uncertainty": "full", "loss": "squared"}),
        ("cnn-ucb", "blocks", COLOUR, {"preset": "paper"}),
        ("neural-epsilon", "arms", VECTOR, {"preset": "paper"}),
        ("cnn-ucb", "arms", VECTOR, {"preset": "theory"}),
        ("cnn-epsilon", "arms", VECTOR, {"preset": "theory"}),
    ],
)
def test_every_setting_in_force_changes_something(toy, name, layout, shape, given):
    game = toy(layout, shape)
    arms, winners = game.batch(30)
    actions, probes = np.arange(30) % 3, game.batch(2)[0]
    given = given | {k: SMALL[k] for k in game.agent(name, **given).settings if k in SMALL}
    given |= {} if "preset" in given else {"adaptive": False}  # So that the network decides.
    settings = game.agent(name, **given).settings

    def outcome(rewards, **change):
        agent = game.agent(name, **given | change)
        agent.observe_batch(arms, actions, rewards)
        return np.array([*agent.scores_batch(probes), agent.probabilities_batch(probes)])

    others = OTHER_VALUES | {"loss": "auto" if settings.loss == "squared" else "squared"}
    others["uncertainty"] = "diagonal" if settings.get("uncertainty") != "diagonal" else "full"
    clicks, varied = actions == winners, set(settings) - TESTED_ELSEWHERE - {"scale_rewards"}
    if settings.training == "replay" and (shape == VECTOR or name.startswith("neural")):
        varied -= {"input_mean", "input_std"}  # The network's own standardisation undoes them.
    if settings.network == "theory":
        varied -= {"input_std"}  # It scales each input to length 1.
    usual = outcome(clicks)
    assert [k for k in varied if abs(outcome(clicks, **{k: others[k]}) - usual).max() < 1e-7] == []
    assert not np.allclose(*(outcome(3.0 * clicks, scale_rewards=on) for on in (True, False)))


@pytest.mark.parametrize(
    ("name", "preset"), [(name, p) for name, cls in agents.AGENTS.items() for p in cls.presets]
)
def test_the_settings_in_force_are_all_that_makes_an_agent(toy, state, name, preset):
    game = toy("arms", (3,))
    short = {"max_steps": 2} if "max_steps" in game.agent(name, preset=preset).settings else {}
    agent = game.agent(name, preset=preset, **short)
    again = game.agent(name, **agent.settings)
    for each in (agent, again):
        toy("arms", (3,)).play(each, 2)
    assert state(again) == state(agent)


def test_numpy_and_torch_values_are_taken_as_plain_ones(toy, tmp_path):
    given = {"nu": np.float32(2), "hidden": np.int64(4), "device": torch.device("cpu")}
    toy("arms", COLOUR).agent("cnn-ucb", channels=[np.int32(2)], **given).save(tmp_path / "agent")
    s = agents.load(tmp_path / "agent").settings
    assert (s.nu, s.hidden, s.device, s.channels) == (2.0, 4, "cpu", (2,))
