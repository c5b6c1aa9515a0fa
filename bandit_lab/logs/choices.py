"""What a frozen agent would have shown in each row of a log."""

from typing import Any

import numpy as np
from tqdm import tqdm

from bandit_lab.logs.arms import NO_ARM
from bandit_lab.logs.rounds import Rounds

BLOCK_SCORES = 2**21


def choices(agent: Any, rounds: Rounds, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The agent's chance (N,) of showing each row's arm in its slot, and the reward it expects."""
    chances, expected = np.empty(len(slots)), np.empty(len(slots))
    size = max(1, BLOCK_SCORES // int(rounds.action_space.n))
    for start in tqdm(range(0, len(slots), size), desc="Scoring", delay=1, disable=None):
        rows = np.arange(start, min(start + size, len(slots)))
        distinct, copies = rounds.distinct(rows)
        means = [agent.scores_batch(batch).mean for _, batch in rounds.batches(distinct)]
        scores = np.where(rounds.masks(rows), np.concatenate(means)[copies], -np.inf)
        if stuck := np.count_nonzero(np.isfinite(scores).sum(axis=1) <= slots[rows]):
            raise ValueError(f"{stuck:,} rows or more offer too few of the arms that the agent has")
        chances[rows], expected[rows] = ranked_chances(scores, rounds.actions[rows], slots[rows])
    return chances, expected


def ranked_chances(
    scores: np.ndarray, actions: np.ndarray, slots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fill the slots best first, with ties at random: each action's chance, and its slot's score.

    >>> scores = np.array([[0.9, 0.5, 0.5], [0.9, 0.5, 0.5]])
    >>> ranked_chances(scores, actions=np.array([1, 1]), slots=np.array([0, 1]))
    (array([0. , 0.5]), array([0.9, 0.5]))
    """
    rows = np.arange(len(scores))
    in_slot = np.sort(scores, axis=1)[rows, -1 - slots]
    tied = scores == in_slot[:, None]
    return (tied[rows, actions] & (actions != NO_ARM)) / tied.sum(axis=1), in_slot
