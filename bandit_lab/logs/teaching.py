"""Fitting a log to an agent, and having the agent observe it."""

import inspect
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from agents.inputs.layout import Layout
from bandit_lab.logs.arms import NO_ARM
from bandit_lab.logs.encoding import Encoding
from bandit_lab.logs.log import Log
from bandit_lab.logs.rounds import Rounds


def rounds_for(layout: Layout, log: Log, encoding: Encoding | None = None) -> Rounds:
    """The log as observations of this layout, or an error if it holds others."""
    encoding = encoding or Encoding.unscaled(log, layout)
    rounds = Rounds(log, encoding, layout.kind == "blocks", layout.ids)
    found = Layout.of(rounds.observation_space, rounds.action_space, None)
    if layout.ids:  # Every arm is in the catalogue, so only the visitor can differ.
        found = replace(layout, visitor_shape=found.visitor_shape)
    found = found if found.shared else replace(found, arms=layout.arms)
    if layout != found:
        raise ValueError(f"{layout.difference(found)}, which {log.path} holds")
    return rounds


def teach(agent: Any, log: Log, rounds: Rounds) -> None:
    """Have any agent observe every row in its position, in batches if it can."""
    if unknown := np.count_nonzero(rounds.actions == NO_ARM):
        raise ValueError(f"{unknown:,} rows of {log.path} show arms that the agent lacks")
    in_batches = hasattr(agent, "observe_batch")
    observe, key = (agent.observe_batch, "positions") if in_batches else (agent.observe, "position")
    placed = log.slots.any() and key in inspect.signature(observe).parameters
    if log.slots.any() and not placed:
        warnings.warn(f"the agent takes no {key}, so it learns as if all were 1", stacklevel=2)
    with tqdm(desc="Learning", total=len(log), unit=" rows", delay=1, disable=None) as progress:
        if in_batches:
            for rows, batch, actions in rounds.shown():
                places = {key: log.slots[rows] + 1} if placed else {}
                observe(batch, actions, log.rewards[rows], **places)
                progress.update(len(rows))
            return
        for rows, batch in rounds.batches(np.arange(len(log))):
            for i, row in enumerate(rows):
                arms = {k: v[i] for k, v in batch.items()} if isinstance(batch, dict) else batch[i]
                place = {key: int(log.slots[row]) + 1} if placed else {}
                observe(arms, int(rounds.actions[row]), float(log.rewards[row]), **place)
            progress.update(len(rows))
