"""Lone values far from all others, which would set the scale of everything else."""

import math
from dataclasses import replace

import numpy as np

from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import State, Task
from agents.models.memory import History

KEPT = 8  # So many of the highest and of the lowest rewards are kept.
NEAR, FAR = 1.0, 5.0  # How far past the common rewards, in spans of them, a lone one may lie.
SAMPLE, FIRST_LOOK = 256, 16  # Inputs are judged by a sample of this size, from this round on.
REACH = 5.0  # How far past a column's common values, in spans of them, a value may lie.


class RewardFence:
    """Caps a reward that is far from all others, and gives it back whole once it has company."""

    def __init__(self, task: Task) -> None:
        self.count, self.extremes = 0, np.zeros(0)
        self.taught = (math.inf, -math.inf)  # The range of what has been let through.
        self.capped = History(task, 2 * KEPT)

    def note(self, rewards: np.ndarray) -> bool:
        """True if a reward that was let through has turned out to be a freak."""
        self.count += len(rewards)
        ordered = np.sort(np.concatenate([self.extremes, rewards]))
        self.extremes = np.concatenate([ordered[:KEPT], ordered[KEPT:][-KEPT:]])
        if len(self.extremes) < 2 * KEPT or self.extremes[KEPT - 1] == self.extremes[KEPT]:
            return False
        low, high = self._believed(company=2, reach=FAR)
        if misled := self.taught[0] < low or self.taught[1] > high:
            self.taught = (math.inf, -math.inf)
        return misled

    def limits(self, rewards: np.ndarray) -> tuple[float, float]:
        """The range that these rewards are held to."""
        if not (self.taught[0] <= rewards.min() and rewards.max() <= self.taught[1]):
            low, high = self._believed(max(2, min(KEPT, int(math.log10(self.count)))), NEAR)
            self.taught = min(low, self.taught[0]), max(high, self.taught[1])
        return self.taught

    def __call__(self, rounds: Rounds) -> list[Rounds]:
        """The rounds with their freaks capped, and any earlier freaks that are now believed."""
        before, limits = self.taught, self.limits(rounds.rewards)
        passed = [replace(rounds, rewards=rounds.rewards.clip(*limits))]
        if len(self.capped) and limits != before:
            old, self.capped = self.capped.all(), History(self.capped.task, 2 * KEPT)
            believed = old.rewards == old.rewards.clip(*limits)
            self.capped.add(old[~believed])
            passed += [old[believed]] if believed.any() else []
        if (freaks := passed[0].rewards != rounds.rewards).any():
            self.capped.add(rounds[freaks])
        return passed

    def _believed(self, company: int, reach: float) -> tuple[float, float]:
        """The range of all rewards within `reach` of those that have this much company."""
        near = ordered = self.extremes
        if len(ordered) > KEPT and (span := ordered[-company] - ordered[company - 1]) > 0:
            low, high = ordered[company - 1] - reach * span, ordered[-company] + reach * span
            near = ordered[(low <= ordered) & (ordered <= high)]
        return float(near[0]), float(near[-1])

    def state(self) -> State:
        ranges = {"extremes": self.extremes, "taught": np.array(self.taught)}
        return ranges | {"count": self.count, "capped": self.capped.state()}

    def restore(self, state: State) -> None:
        self.count, self.extremes = state["count"], state["extremes"]
        self.taught = tuple(state["taught"].tolist())
        self.capped.restore(state["capped"])


class InputFence:
    """Caps each column of vectors and visitors, far past the middle 90% of its values."""

    def __init__(self, task: Task) -> None:
        plain = not (task.is_image or task.from_backbone or task.catalogue is not None)
        self.item_size = task.input_size if plain else 0
        self.size = self.item_size + task.visitor_size
        self.count, self.sample = 0, np.zeros((0, self.size), np.float32)
        self.limits = np.repeat(np.array([[-np.inf], [np.inf]], np.float32), self.size, axis=1)

    def note(self, inputs: Inputs) -> bool:
        """True if an input that was let through has turned out to be a freak."""
        before, self.count = self.count, self.count + len(inputs)
        old, stride = _stride(before), _stride(self.count)
        if not self.size or ((skipped := -before % stride) >= len(inputs) and old == stride):
            return False
        earlier, new = self.sample[:: stride // old], self._columns(inputs[skipped::stride])
        self.sample = np.concatenate([earlier, new])
        if old == stride and len(earlier) // FIRST_LOOK == len(self.sample) // FIRST_LOOK:
            return False
        self.limits = column_limits(self.sample)
        return before < FIRST_LOOK and bool((earlier != earlier.clip(*self.limits)).any())

    def __call__(self, inputs: Inputs) -> Inputs:
        if not self.size:
            return inputs
        columns = self._columns(inputs)
        if ((capped := columns.clip(*self.limits)) == columns).all():
            return inputs
        items, visitors = map(np.ascontiguousarray, np.hsplit(capped, [self.item_size]))
        if self.item_size:
            return Inputs.of(items, visitors, inputs.keys)
        return replace(inputs, visitors=visitors)

    def _columns(self, inputs: Inputs) -> np.ndarray:
        return inputs.rows if self.item_size else inputs.visitors

    def state(self) -> State:
        return {"count": self.count, "sample": self.sample, "limits": self.limits}

    def restore(self, state: State) -> None:
        self.count, self.sample, self.limits = state["count"], state["sample"], state["limits"]


def column_limits(sample: np.ndarray) -> np.ndarray:
    """(2, D) limits for the columns of an (N, D) sample. One that is nearly constant has none.

    >>> column_limits(np.array([[20, 0], [30, 0], [40, 0], [999_999, 1.0]]))
    array([[-20., -inf],
           [ 90.,  inf]])
    """
    ordered, tail = np.sort(sample, axis=0), max(1, len(sample) // 20)
    sparse = ordered[tail] == ordered[-1 - tail]
    low, high = (np.where(sparse, ordered[i], ordered[j]) for i, j in ((1, tail), (-2, -1 - tail)))
    reach = np.where(high > low, REACH * (high - low), np.inf)
    return np.stack([low - reach, high + reach])


def _stride(count: int) -> int:
    """The sample holds every round whose number is a multiple of this."""
    return 1 << (max(0, count - 1) // SAMPLE).bit_length()
