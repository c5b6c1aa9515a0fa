"""Trying again the arms that have never paid well, since no width allows for a rare large prize."""

import numpy as np

from agents.belief import Belief
from agents.exploration import evenly
from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import State, Task

PATIENCE = 10  # Rounds for each head, in which the rule alone explores.
PACE = 15  # Then they get a share PACE/t of the rounds, up to half. A doubt doubles it.
MAX_ITEMS = 64  # Where there are more, they are not a fixed set of arms.


class Urged(Belief):
    """Its widths lift the arms that are due above all others, for every rule that explores."""

    @classmethod
    def of(cls, belief: Belief, due: np.ndarray) -> "Urged":
        mean = np.reshape(belief.mean, due.shape)
        width = 0.0 if belief.width is None else np.reshape(belief.width, due.shape)
        lift = np.ptp(mean) + np.max(width) + 1.0
        return cls(mean, width / 2 + lift * due, belief.to_reward)

    @property
    def urge(self) -> np.ndarray:
        return self.spread(1)

    def bonus(self, nu: float) -> np.ndarray:
        return self.spread(nu > 0)

    def draws(self, nu: float) -> np.ndarray:
        return (self.mean + self.urge)[None]


class Retries:
    """Rounds take turns, and nothing counts tries, so late rewards cause no flood of them."""

    def __init__(self, task: Task) -> None:
        self.task, self.rounds, self.since = task, 0, 0
        self.total, self.lowest, self.highest = 0.0, np.inf, -np.inf
        self.best: dict[int, float] = {}  # Each arm's highest reward.

    def add(self, rounds: Rounds) -> None:
        rewards = rounds.rewards.tolist()
        self.rounds, self.total = self.rounds + len(rewards), self.total + sum(rewards)
        self.lowest, self.highest = min(self.lowest, *rewards), max(self.highest, *rewards)
        if self._has_arms:
            for key, reward in zip(self._keys(rounds), rewards, strict=True):
                self.best[key] = max(reward, self.best.get(key, reward))
                if not self._has_arms:
                    break

    def doubt(self, rounds: Rounds) -> None:
        """The arms of these rounds must prove themselves anew, and the clock starts again."""
        if self._has_arms:
            self.best |= dict.fromkeys(self._keys(rounds), -np.inf)
            self.since = self.rounds

    def due(self, inputs: Inputs) -> np.ndarray | None:
        """On their turn, which of these inputs' (M, heads) arms are to be tried."""
        turn, heads = evenly(self.rounds), self.task.heads
        undecided = self.lowest == self.highest > 0  # What seems a win may be the loss.
        if turn >= (0.5 if undecided else self._share):
            return None
        keys = self.task.offered_keys(inputs)
        if undecided:
            return ((keys + np.uint64(self.rounds // 2)) % max(heads, 2) == 0).reshape(-1, heads)
        untried = -np.inf if heads > 1 else np.inf  # A new item is the model's to judge.
        best = np.array([self.best.get(key, untried) for key in keys.tolist()])
        return best.reshape(-1, heads) < min(self.total / self.rounds, self.highest)

    @property
    def _share(self) -> float:
        if self.rounds < PATIENCE * max(2, self.task.heads) or not self._has_arms:
            return 0.0
        return min(0.5, PACE * (2 if self.since else 1) / (self.rounds - self.since + 1))

    @property
    def _has_arms(self) -> bool:
        return self.task.heads > 1 or len(self.best) <= MAX_ITEMS

    def _keys(self, rounds: Rounds) -> list[int]:
        return self.task.item_keys(rounds.inputs, rounds.heads).tolist()

    def state(self) -> State:
        return {
            "clock": [self.rounds, self.since],
            "rewards": np.array([self.total, self.lowest, self.highest]),
            "keys": np.array([*self.best], np.uint64),
            "best": np.array([*self.best.values()], float),
        }

    def restore(self, state: State) -> None:
        self.rounds, self.since = state["clock"]
        self.total, self.lowest, self.highest = state["rewards"].tolist()
        self.best = dict(zip(state["keys"].tolist(), state["best"].tolist(), strict=True))
