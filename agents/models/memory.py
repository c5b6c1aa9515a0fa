"""What a model keeps of past rounds: the latest of them, and the scale of their rewards."""

import sys
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
import torch

from agents.inputs.rounds import Inputs, Rounds
from agents.models.base import MemorySettings, State, Task
from agents.models.moments import RewardScale
from agents.settings import Options

# A network that sees the same items again and again needs only this many rounds, or so many each.
REPLAY_ROUNDS, REPLAY_EACH = 20_000, 8


# An item's key, the visitor, head, reward and place. The garbage collector skips plain tuples.
_Round = tuple[int, bytes, int, float, int]


class History:
    """The latest `capacity` rounds, oldest first. An item that recurs is held once."""

    def __init__(self, task: Task, capacity: int, thin: bool = False) -> None:
        """If `thin`, it holds fewer rounds where they are of few items."""
        self.task, self.capacity, self.thin = task, capacity, thin
        self._rounds: deque[_Round] = deque()
        self._items: dict[int, np.ndarray] = {}
        self._uses: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._rounds)

    def add(self, rounds: Rounds) -> None:
        if len(rounds) > self.capacity:
            rounds = rounds[-self.capacity :]
        inputs, keys = rounds.inputs, rounds.inputs.keys.tolist()
        for row, key in zip(inputs.index.tolist(), keys, strict=True):
            if key not in self._items:
                self._items[key], self._uses[key] = inputs.table[row].copy(), 0
            self._uses[key] += 1
        visitors = map(np.ndarray.tobytes, inputs.visitors)
        outcomes = rounds.heads.tolist(), rounds.rewards.tolist(), rounds.places.tolist()
        self._rounds.extend(zip(keys, visitors, *outcomes, strict=True))
        enough = max(REPLAY_ROUNDS, REPLAY_EACH * len(self._items)) if self.thin else self.capacity
        for _ in range(len(self) - min(self.capacity, enough)):
            key = self._rounds.popleft()[0]
            self._uses[key] -= 1
            if not self._uses[key]:
                del self._items[key], self._uses[key]

    def drop(self, heads: np.ndarray) -> None:
        """Forget the rounds of these heads."""
        rounds = self.all()
        self._rounds, self._items, self._uses = deque(), {}, {}
        self.add(rounds[~np.isin(rounds.heads, heads)])

    def take(self, numbers: Iterable[int]) -> Rounds:
        """These rounds, counted from the oldest that is held, or backwards from −1."""
        return self._gather([self._rounds[number] for number in numbers])

    def all(self) -> Rounds:
        return self._gather(list(self._rounds))

    def _gather(self, chosen: list[_Round]) -> Rounds:
        keys, visitors, heads, rewards, places = zip(*chosen, strict=True) if chosen else [()] * 5
        distinct, index = np.unique(np.array(keys, np.uint64), return_inverse=True)
        table = np.array([self._items[key] for key in distinct.tolist()], np.float32)
        sides = np.frombuffer(bytearray().join(visitors), np.float32)
        inputs = Inputs(table, index, sides.reshape(len(chosen), self.task.visitor_size), distinct)
        return Rounds(inputs, np.array(heads, int), np.array(rewards, float), np.array(places, int))

    def state(self) -> State:
        rounds = self.all()
        return {
            "items": rounds.inputs.table,
            "keys": rounds.inputs.table_keys,
            "index": rounds.inputs.index.astype(np.int32),
            "visitors": rounds.inputs.visitors,
            "heads": rounds.heads.astype(np.int32),
            "rewards": rounds.rewards,
            "places": rounds.places.astype(np.int16),
        }

    def restore(self, state: State) -> None:
        self.add(rounds_from(state))


def rounds_from(state: State) -> Rounds:
    """The rounds in a history's state."""
    inputs = Inputs(state["items"], state["index"], state["visitors"], state["keys"])
    return Rounds(inputs, state["heads"], state["rewards"], state["places"])


class Backlog:
    """Rounds that wait to be learnt as a batch. Batches grow with the rounds seen so far."""

    def __init__(self, task: Task) -> None:
        self.task, self.seen = task, 0
        self._waiting = History(task, sys.maxsize)

    def pieces(self, rounds: Rounds, growth: float, most: int) -> Iterator[Rounds]:
        """Each piece must be added before the next is taken."""
        while len(rounds) > (size := min(most, max(16, int(growth * self.seen)))):
            yield rounds[:size]
            rounds = rounds[size:]
        if len(rounds):
            yield rounds

    def add(self, rounds: Rounds, growth: float, most: int) -> bool:
        """True once a batch is due: a share `growth` of all rounds, or `most` of them."""
        self._waiting.add(rounds)
        self.seen += len(rounds)
        return len(self._waiting) >= min(most, growth * self.seen)

    def take(self) -> Rounds:
        rounds, self._waiting = self._waiting.all(), History(self.task, sys.maxsize)
        return rounds

    def state(self) -> State:
        return {"seen": self.seen, "waiting": self._waiting.state()}

    def restore(self, state: State) -> None:
        self.seen = state["seen"]
        self._waiting.restore(state["waiting"])


class Memory:
    """A history and a reward scale, which both follow the setting `window`."""

    def __init__(
        self, task: Task, options: Options, capacity: int | None = None, thin: bool = False
    ) -> None:
        settings = options.take(MemorySettings)
        self.window, self.rewards = settings.window, RewardScale(settings.scale_rewards)
        capacity = min(filter(None, (capacity, self.window)), default=0)
        self.history, self.places = History(task, capacity, thin and not self.window), task.places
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

    def columns(self, rounds: Rounds) -> np.ndarray:
        """(M, 2P): each round's reward and a 1, in the pair of columns for its place.

        A linear model fits them all. `targets` then gives its fit under any later scale of the
        rewards and effects of the places.
        """
        columns = np.zeros((len(rounds), rounds.places.max() + 1, 2))
        columns[np.arange(len(rounds)), rounds.places] = np.c_[rounds.rewards, np.ones(len(rounds))]
        return columns.reshape(len(rounds), -1)

    def targets(self, fits: torch.Tensor) -> torch.Tensor:
        """From (..., 2P) fits of the `columns`, the (...) fit of the scaled rewards in place 1."""
        gains = 1 / self.places.of(np.arange(fits.shape[-1] // 2))
        offsets = self.rewards.bounds[0] * (1 - gains) - self.rewards.shift
        weights = np.stack([gains, offsets], axis=1).ravel() / self.rewards.scale
        return fits @ torch.from_numpy(weights).to(fits.device)

    def state(self) -> State:
        history, rewards = self.history.state(), self.rewards.state()
        return {"history": history, "rewards": rewards, "oldest": self._oldest}

    def restore(self, state: State) -> None:
        self.history.restore(state["history"])
        self.rewards.restore(state["rewards"])
        self._oldest = state["oldest"]
