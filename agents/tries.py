"""Counting the first plays of each arm, which a greedy rule makes before it settles."""

from collections import Counter

import numpy as np

from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import State, Task


class Tries:
    """Each of K arms is tried `each` times. Where arms seldom return, K × `each` tries end it."""

    def __init__(self, each: int) -> None:
        self.each, self.made = each, 0
        self.counts: Counter[int] = Counter()

    def add(self, task: Task, rounds: Rounds, arms: int) -> None:
        if self.made >= arms * self.each:
            return
        for key in task.item_keys(rounds.inputs, rounds.heads).tolist():
            if self.counts[key] < self.each and self.made < arms * self.each:
                self.counts[key] += 1
                self.made += 1

    def untried(self, task: Task, inputs: Inputs, arms: int) -> np.ndarray | None:
        """For M inputs, (M × heads,) flags. None once the tries are over."""
        if self.made >= arms * self.each:
            return None
        return np.array(
            [self.counts[key] < self.each for key in task.offered_keys(inputs).tolist()]
        )

    def state(self) -> State:
        return {"counts": np.array(list(self.counts.items()), np.uint64).reshape(-1, 2)}

    def restore(self, state: State) -> None:
        self.counts = Counter(dict(state["counts"].tolist()))
        self.made = self.counts.total()
