"""What a model keeps of past rounds: the latest of them, and the scale of their rewards."""

from collections import Counter, deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import MemorySettings, State, Task
from agents.models.moments import RewardScale
from agents.settings import Options


class _Round(NamedTuple):
    key: int
    visitor: bytes
    head: int
    reward: float


class History:
    """The latest `capacity` rounds, oldest first. An item that recurs is held once."""

    def __init__(self, task: Task, capacity: int) -> None:
        self.task, self.capacity = task, capacity
        self._rounds: deque[_Round] = deque()
        self._items: dict[int, np.ndarray] = {}
        self._uses: Counter[int] = Counter()

    def __len__(self) -> int:
        return len(self._rounds)

    def add(self, rounds: Rounds) -> None:
        rounds = rounds[max(0, len(rounds) - self.capacity) :]
        inputs = rounds.inputs
        visitors = (visitor.tobytes() for visitor in inputs.visitors)
        columns = inputs.keys.tolist(), visitors, rounds.heads.tolist(), rounds.rewards.tolist()
        for row, played in zip(inputs.index, map(_Round, *columns), strict=True):
            if played.key not in self._items:
                self._items[played.key] = inputs.table[row].copy()
            self._uses[played.key] += 1
            self._rounds.append(played)
        while len(self) > self.capacity:
            key = self._rounds.popleft().key
            self._uses[key] -= 1
            if not self._uses[key]:
                del self._items[key], self._uses[key]

    def take(self, numbers: Iterable[int]) -> Rounds:
        """These rounds, counted from the oldest that is held, or backwards from −1."""
        return self._gather([self._rounds[number] for number in numbers])

    def all(self) -> Rounds:
        return self._gather(list(self._rounds))

    def _gather(self, chosen: list[_Round]) -> Rounds:
        keys, index = np.unique(np.array([r.key for r in chosen], np.uint64), return_inverse=True)
        table = np.array([self._items[key] for key in keys.tolist()], np.float32)
        visitors = np.frombuffer(bytearray().join(r.visitor for r in chosen), np.float32)
        return Rounds(
            Inputs(table, index, visitors.reshape(len(chosen), self.task.visitor_size), keys),
            np.array([r.head for r in chosen], np.int64),
            np.array([r.reward for r in chosen], np.float64),
        )

    def state(self) -> State:
        rounds = self.all()
        return {
            "items": rounds.inputs.table,
            "keys": rounds.inputs.table_keys,
            "index": rounds.inputs.index.astype(np.int32),
            "visitors": rounds.inputs.visitors,
            "heads": rounds.heads.astype(np.int32),
            "rewards": rounds.rewards,
        }

    def restore(self, state: State) -> None:
        inputs = Inputs(state["items"], state["index"], state["visitors"], state["keys"])
        self.add(Rounds(inputs, state["heads"], state["rewards"]))


class Memory:
    """A history and a reward scale, which both follow the setting `window`."""

    def __init__(self, task: Task, options: Options, capacity: int | None = None) -> None:
        settings = options.take(MemorySettings)
        self.window, self.rewards = settings.window, RewardScale(settings.scale_rewards)
        self.history = History(task, min(filter(None, (capacity, self.window)), default=0))
        self._oldest = 0  # The first round that the model still knows.

    def add(self, rounds: Rounds) -> bool:
        """True if the model must now be rebuilt from the history, which subtracting would drift."""
        self.rewards.add(rounds.rewards.tolist())
        capacity = self.history.capacity
        if capacity:
            self.history.add(rounds)
        if not self.window or self.rewards.count - self._oldest <= capacity * 9 / 8:
            return False
        self._oldest = self.rewards.count - capacity
        self.rewards.keep_only(self.history.all().rewards.tolist())
        return True

    def state(self) -> State:
        history, rewards = self.history.state(), self.rewards.state()
        return {"history": history, "rewards": rewards, "oldest": self._oldest}

    def restore(self, state: State) -> None:
        self.history.restore(state["history"])
        self.rewards.restore(state["rewards"])
        self._oldest = state["oldest"]
