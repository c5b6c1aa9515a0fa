"""Sizes that no machine could hold, and files whose tensors don't fit, are refused at once."""

import numpy as np
import pytest
from gymnasium import spaces

import agents
from agents.checkpoint import format
from bandit_envs import Catalogue, ItemSpace


@pytest.fixture
def rewritten(toy, tmp_path):
    """Load an agent whose file was changed, and has a checksum that fits again."""

    def load(name, change, **settings):
        game, path = toy(), tmp_path / "agent"
        agent = game.agent(name, **settings)
        game.play(agent, 6)
        agent.save(path)
        _, header, state = format.read(path)
        change(header, state)
        format.write(path, header, state)
        return agents.load(path)

    return load


@pytest.mark.parametrize(
    ("name", "where", "cut"),
    [
        ("lin-ucb", "ridge root", lambda x: x[:1]),
        ("lin-ucb", "ridge targets", lambda x: x[:, :-1]),
        ("kernel-ucb", "arms 0 points", lambda x: x[:, :1]),
        ("kernel-ucb", "arms 0 counts", lambda x: x[:0]),
        ("kernel-ucb", "arms 0 factor panels 0", lambda x: x[:-1]),
        ("neural-ucb", "neural uncertainty root", lambda x: x[0]),
        ("neural-ucb", "neural memory history items", lambda x: x[:, :-1]),
        ("neural-ucb", "neural memory history rewards", lambda x: x[:-1]),
        ("neural-ucb", "neural trainer moments hidden.weight exp_avg", lambda x: x[:1]),
        ("neural-ucb", "clicks effects root", lambda x: x[:-1]),
    ],
)
def test_a_tensor_of_the_wrong_shape_is_refused(rewritten, name, where, cut):
    def change(header, state):
        *path, last = (int(key) if key.isdigit() else key for key in where.split())
        part = state["model"]
        for key in path:
            part = part[key]
        part[last] = cut(part[last])

    with pytest.raises(ValueError, match=f"does not fit this {name}'s parts: .* has the shape"):
        rewritten(name, change)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("cnn-ucb", {"hidden": 10**9}, "hidden must be less than or equal to 16384"),
        ("cnn-ucb", {"channels": (8, 10**6)}, "channels must be less than or equal to 1024"),
        ("cnn-ucb", {"batch_size": 10**9}, "batch_size must be less than"),
        ("cnn-ucb", {"hidden": 16_000, "ensemble": 64}, "the limit is 250,000,000: lower hidden"),
        ("cnn-ucb", {"channels": (1000,) * 8, "convolutions": 8}, "lower channels"),
        ("cnn-ucb", {"preset": "paper", "hidden": 16_000, "channels": (512,)}, "lower hidden"),
        ("cnn-ucb", {"preset": "theory", "width": 4000, "depth": 9}, "lower width"),
        ("cntk-ucb", {"width": 4000}, "lower width"),
    ],
)
def test_a_network_too_large_to_hold_is_refused(toy, name, settings, message):
    with pytest.raises(ValueError, match=message):
        toy("context", (1, 28, 28)).agent(name, **settings)


def test_a_header_cannot_ask_for_a_million_networks(rewritten):
    with pytest.raises(ValueError, match="agent: the setting ensemble must be less than"):
        rewritten("neural-ucb", lambda header, _: header["settings"].update(ensemble=10**6))


def test_no_tensor_of_a_click_model_or_an_optimiser_can_be_cut_short(tmp_path):
    catalogue = Catalogue(list("abcde"), features=np.random.default_rng(0).normal(size=(5, 3)))
    space = spaces.Dict(context=spaces.Box(0, 1, (2,)), arms=ItemSpace(catalogue), seed=0)
    agent = agents.make("ee-net", space, spaces.Discrete(5), seed=0, adaptive=False)
    path = tmp_path / "agent"
    for turn in range(70):
        agent.observe(space.sample(), turn % 5, turn % 3 == 0, position=1 + turn % 2)
    agent.save(path)
    _, header, state = format.read(path)
    clicks = state["places"]["clicks"]
    parts = [clicks, *(clicks[name] for name in ("records", "looks", "tastes", "effects"))]
    parts += [state["items"], state["model"]["explorer"]["adam"][0]]
    cuts = [
        (part, name, axis)
        for part in parts
        for name, tensor in part.items()
        for axis, size in enumerate(getattr(tensor, "shape", ()))
        if size
    ]
    assert len(cuts) > 40
    for part, name, axis in cuts:
        whole = part[name]
        part[name] = whole[(slice(None),) * axis + (slice(-1),)]
        format.write(path, header, state)
        with pytest.raises(ValueError, match=r"has the shape|a row for each of its ids"):
            agents.load(path)
        part[name] = whole


def test_neither_a_space_nor_a_header_can_ask_for_a_hundred_million_arms(rewritten):
    with pytest.raises(ValueError, match="over the limit of 10,000,000"):
        agents.make("beta-ts", spaces.Box(0, 1, (2,)), spaces.Discrete(10**8), layout="context")
    with pytest.raises(ValueError, match="over the limit of 10,000,000"):
        rewritten("lin-ucb", lambda header, _: header["layout"].update(arms=10**8))
