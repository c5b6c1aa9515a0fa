"""What an agent that no longer learns would have shown in each row of a log."""

from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from agents.pages import ByScore
from bandit_lab.logs.arms import NO_ARM
from bandit_lab.logs.rounds import Rounds

BLOCK_VALUES = 2**22


class Choices(NamedTuple):
    """All (N,). The chances are those of showing each row's arm in its slot."""

    greedy: np.ndarray  # As with `explore=False`.
    exploring: np.ndarray
    expected: np.ndarray  # The reward that the agent expects of its greedy choice for the slot.


def choices(agent: Any, rounds: Rounds, slots: np.ndarray) -> Choices:
    found = Choices(*np.zeros((3, len(slots))))
    depth = int(slots.max()) + 1
    size = max(1, BLOCK_VALUES // (1 if rounds.context is None else rounds.context[0].size))
    with tqdm(desc="Scoring", total=len(slots), unit=" rows", delay=1, disable=None) as progress:
        for start in range(0, len(slots), size):
            block = np.arange(start, min(start + size, len(slots)))
            distinct, copies = rounds.distinct(block)  # Each observation is judged once.
            order = np.argsort(copies, kind="stable")
            block, copies, done = block[order], copies[order], 0
            for judged, batch in rounds.batches(distinct):
                beliefs = agent.beliefs(batch, explore=False), agent.beliefs(batch, explore=True)
                for (part, plain), (_, bold) in zip(*beliefs, strict=True):
                    allowed = rounds.masks(judged[part])
                    its = slice(*copies.searchsorted([done, done + len(allowed)]))
                    rows, which, done = block[its], copies[its] - done, done + len(allowed)
                    actions, slot = rounds.actions[rows], slots[rows]
                    if stuck := np.count_nonzero(allowed.sum(axis=1)[which] <= slot):
                        raise ValueError(f"{stuck:,} rows offer too few of the agent's arms")
                    known = actions != NO_ARM
                    best = ByScore(plain.mean, allowed, min(depth, allowed.shape[1]))
                    played = agent.pages(bold, allowed, best.slots)
                    found.greedy[rows] = best.chances(which, actions, slot) * known
                    found.exploring[rows] = played.chances(which, actions, slot) * known
                    found.expected[rows] = plain.to_reward(best.in_slot[which, slot])
                    progress.update(len(rows))
    return found
