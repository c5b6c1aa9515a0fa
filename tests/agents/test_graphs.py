"""Captured calls against ordinary ones. Without a GPU, a recorder stands in for CUDA graphs."""

import copy
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import agents
from agents import graphs

# These read a tensor's value on the host, or send one from there, which a capture forbids.
NEED_THE_HOST = {"_local_scalar_dense", "nonzero", "masked_select", "_unique2", "lift_fresh"}


class Recording(TorchDispatchMode):
    """Like a CUDA graph, it repeats the same kernels, with the same numbers, on the same memory."""

    replays = 0

    def __init__(self):
        super().__init__()
        self.kernels, self.overwritten = [], []

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        assert kernel.overloadpacket.__name__ not in NEED_THE_HOST
        kwargs, schema = kwargs or {}, kernel._schema
        given = dict(zip((argument.name for argument in schema.arguments), args, strict=False))
        for argument in schema.arguments:
            if argument.alias_info and argument.alias_info.is_write:
                target = (given | kwargs)[argument.name]
                self.overwritten.append((target.data, target.clone()))
        result = kernel(*args, **kwargs)
        if not kernel.is_view and torch.Tag.inplace_view not in kernel.tags:
            self.kernels.append((kernel, *map(pin, (args, kwargs, result))))
        return result

    def replay(self):
        Recording.replays += 1
        for kernel, args, kwargs, result in self.kernels:
            anew = kernel(*args, **kwargs)
            for old, new in zip(tree_leaves(result), tree_leaves(anew), strict=True):
                if old is not None and new is not None:
                    old.copy_(new)


def pin(values):
    """Tensors that stay on this memory, wherever the originals are pointed later."""
    return torch.utils._pytree.tree_map_only(torch.Tensor, lambda x: x.data, values)


@contextmanager
def record(recording, **options):
    with recording:
        yield
    for target, before in reversed(recording.overwritten):  # A capture runs nothing.
        target.copy_(before)


@pytest.fixture
def both_ways(monkeypatch):
    """Call `play` without graphs and with them."""
    if not torch.cuda.is_available():
        monkeypatch.setattr(torch.cuda, "CUDAGraph", Recording)
        monkeypatch.setattr(torch.cuda, "graph", record)
        monkeypatch.setattr(torch.cuda, "Stream", lambda device: SimpleNamespace(device=device))
        monkeypatch.setattr(torch.cuda, "stream", nullcontext)
        monkeypatch.setattr(torch.cuda, "device", nullcontext)
        monkeypatch.setattr(torch._C, "_cuda_clearCublasWorkspaces", lambda: None, raising=False)
        monkeypatch.setattr(torch.cuda, "synchronize", lambda device: None)

    def check(play):
        monkeypatch.setattr(graphs, "can_capture", lambda device: False)
        ordinary, replays = play(), Recording.replays
        monkeypatch.setattr(graphs, "can_capture", lambda device: True)
        assert play() == pytest.approx(ordinary, abs=1e-6)
        assert torch.cuda.is_available() or Recording.replays > replays + 10

    return check


@pytest.mark.parametrize(
    ("name", "layout", "shape", "settings"),
    [
        ("cnn-ucb", "blocks", (1, 16, 16), {}),
        ("cnn-ts", "dict", (3, 16, 16), {"window": 8}),
        ("cnn-ucb", "context", (1, 8, 8), {"ensemble": 2}),
        ("cnn-epsilon", "arms", (6,), {}),
        ("neural-ucb", "context", (6,), {"loss": "squared", "uncertainty": "diagonal"}),
        ("cnn-ucb", "blocks", (1, 8, 8), {"preset": "paper", "max_steps": 20}),
        ("cnn-ts", "arms", (6,), {"preset": "paper", "max_steps": 20}),
    ],
)
def test_a_run_and_its_copies_are_the_same_with_graphs(
    toy, both_ways, tmp_path, name, layout, shape, settings
):
    def play():
        game = toy(layout, shape)
        agent = game.agent(name, early_steps=1, **settings)
        game.play(agent, 12)
        agent.save(tmp_path / "agent")
        twins = [copy.deepcopy(agent), agents.load(tmp_path / "agent"), agent]
        for twin in twins:
            game.play(twin, 9)
        return np.array([twin.scores(game.draw()[0]) for twin in twins])

    both_ways(play)


def test_graphs_follow_agents_into_a_stack_and_out_of_it(both_ways):
    def play():
        envs = [gym.make("MnistBandit-v0", split="sample", rounds=7) for _ in range(2)]
        spaces = envs[0].observation_space, envs[0].action_space
        players = [agents.CNNUCB(*spaces, seed=i, early_steps=0.6 + 0.4 * i) for i in range(2)]
        agents.run_episode(envs[0], players[0], 0)
        agents.run_stacked(envs, players, [1, 2])
        agents.run_episode(envs[0], players[0], 3)
        return np.array([player.scores(envs[0].reset(seed=4)[0]) for player in players])

    both_ways(play)


@pytest.mark.parametrize(
    ("name", "layout", "shape", "settings"),
    [
        ("cnn-ucb", "blocks", (3, 16, 16), {"preset": "best"}),
        ("cnn-ts", "dict", (1, 16, 16), {"window": 2}),
        ("neural-epsilon", "arms", (6,), {}),
    ],
)
def test_no_computation_mixes_the_host_with_the_device(
    toy, monkeypatch, tmp_path, name, layout, shape, settings
):
    """The meta device holds no numbers, but like a GPU it refuses tensors from elsewhere."""
    monkeypatch.setattr(
        torch.Tensor, "cpu", lambda x: torch.ones_like(x, device="cpu") if x.is_meta else x
    )
    monkeypatch.setattr("agents.models.ridge.by_head", lambda heads: [(0, slice(None))])
    game = toy(layout, shape)
    agent = game.agent(name, device="meta", early_steps=0.5, **settings)
    game.play(agent, 2)
    agent.save(tmp_path / "agent")
    agent = agents.load(tmp_path / "agent", device="cpu")
    game.play(agent, 1)
    agent.save(tmp_path / "agent")
    with pytest.warns(UserWarning, match="meta parameter"):
        agent = agents.load(tmp_path / "agent", device="meta")
    game.play(agent, 2, pay=lambda winner, action: 5.0)
    assert agent.rounds == 5
    assert agent.model.trainer.first.is_meta
    assert agent.model.history[:][0].is_cpu
