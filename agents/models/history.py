"""The latest rounds, each input held once."""

import numpy as np
import torch

from agents.state import Stateful


class Column(Stateful):
    """A tensor that grows along its first axis, in amortised constant time, up to a capacity."""

    STATE = ("values",)

    def __init__(self, empty: torch.Tensor, capacity: int) -> None:
        self.capacity = capacity
        self.values = empty

    @property
    def values(self) -> torch.Tensor:
        return self._storage[: self.size]

    @values.setter
    def values(self, tensor: torch.Tensor) -> None:
        self._storage, self.size = tensor, len(tensor)

    def append(self, items: torch.Tensor) -> None:
        size = self.size + len(items)
        if size > len(self._storage):
            room = max(size, min(4 * size, self.capacity))  # Untouched pages cost no memory.
            storage = self._storage.new_empty((room, *self._storage.shape[1:]))
            storage[: self.size] = self.values
            self._storage = storage
        self._storage[self.size : size] = items
        self.size = size


class History(Stateful):
    """Rows, heads and rewards in a ring: round t is at position t modulo the capacity."""

    STATE = ("columns", "seen")

    def __init__(self, row_size: int, capacity: int, device: torch.device) -> None:
        self.capacity, self.seen = capacity, 0
        self.columns = [
            Column(torch.empty((0, row_size), device=device), capacity),
            Column(torch.empty(0, dtype=torch.int64, device=device), capacity),
            Column(torch.empty(0, dtype=torch.float64, device=device), capacity),
        ]

    def __len__(self) -> int:
        return min(self.seen, self.capacity)

    def __getitem__(self, positions: slice) -> list[torch.Tensor]:
        return [column.values[positions] for column in self.columns]

    def take(self, positions: np.ndarray) -> list[torch.Tensor]:
        index = torch.from_numpy(positions)
        return [column.values.index_select(0, index) for column in self.columns]

    def add(self, *rounds: torch.Tensor) -> None:
        while count := min(len(rounds[0]), self.capacity - self.seen % self.capacity):
            start = self.seen % self.capacity
            for column, items in zip(self.columns, rounds, strict=True):
                if self.seen < self.capacity:
                    column.append(items[:count])
                else:
                    column.values[start : start + count] = items[:count]
            self.seen += count
            rounds = tuple(items[count:] for items in rounds)
