"""Whether an environment shows today what a saved agent of an earlier release learnt from."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np
import torch

import agents
from agents.checkpoint import format
from agents.inputs.rounds import Inputs
from bandit_lab.runs.records import AGENT, Record


def rounds_vouched_for(record: Record, env: gym.Env) -> int | None:
    """How many of the run's rounds its agent shows to be the same today. None if one is not."""
    run = record.run
    if run.agent == "random":  # It never looked at its inputs.
        return record.played
    if not (agent := _saved_agent(record)):
        return 0
    learnt = record.played if record.finished else max(0, record.played - run.delay)
    replayed = islice(agents.play(env, None, seed=run.draws_seed, resume=record.actions), learnt)
    model: Any = getattr(agent.model, "inner", agent.model)
    model = getattr(model, "neural", model)
    try:
        agent.check_spaces(env.observation_space, env.action_space)
    except ValueError:
        return None
    if held := min(learnt, len(model.memory.history)):
        then = (model.memory.history.take([back]).inputs for back in range(-held, 0))
        now = (inputs for inputs, *_ in _inputs(agent, islice(replayed, learnt - held, None)))
        return held if all(map(_alike, then, now)) else None
    if isinstance(model, agents.LinearModel) and agent.rounds == learnt:
        return learnt if _sums_fit(model, _inputs(agent, replayed)) else None
    return 0


def _saved_agent(record: Record) -> agents.BanditAgent | None:
    """One of our own with no backbone, whose features differ from machine to machine."""
    name = AGENT if record.finished else f"checkpoint-{record.played}.safetensors"
    file = record.folder / name
    try:
        if record.run.agent not in agents.AGENTS or format.read(file)[1]["backbone"]:
            return None
        return agents.load(file, device="cpu")
    except (ValueError, OSError):
        return None


def _inputs(
    agent: agents.BanditAgent, rounds: Iterable[agents.Round]
) -> Iterator[tuple[Inputs, int, float]]:
    """What the model was given of each round: the input, the head and the reward."""
    for played in rounds:
        offer = agent.layout.read(agent.layout.batch_of_one(played.arms))
        shown, head = (0, played.action) if agent.layout.shared else (played.action, 0)
        yield agent.encoder(offer.inputs[:, shown], offer.visitors), head, played.reward


def _alike(then: Inputs, now: Inputs) -> bool:
    """The paper's networks end a row with its block's number."""
    return np.allclose(then.rows[:, : now.rows.shape[1]], now.rows, atol=1e-5)


def _sums_fit(model: agents.LinearModel, rounds: Iterable[tuple[Inputs, int, float]]) -> bool:
    """A linear model keeps no inputs, but S and z with SASᵀ = I and z = Sb; see `Ridge`."""
    root, targets = model.ridge.root, model.ridge.z[..., 0]
    products = model.ridge.lam * torch.eye(model.size, dtype=root.dtype).repeat(len(root), 1, 1)
    sums = torch.zeros_like(targets)
    for inputs, head, reward in rounds:
        [x] = model.features(model.task.tensor(inputs.rows))
        products[head].addr_(x, x)
        sums[head] += reward * x
    identity = root.any(dim=2).to(root).diag_embed()  # Features that are newer have rows of 0.
    return torch.allclose(root @ products @ root.mT, identity, atol=1e-5) and torch.allclose(
        (root @ sums[..., None])[..., 0], targets, atol=1e-5
    )
