"""A row of numbers for each distinct item, so that memory grows with items and not with rounds."""

from itertools import repeat

import numpy as np

from agents.models.base import State

MAX_BYTES = 256 << 20  # Past this, the items that were shown least make room.
MAX_ITEMS = 200_000


class Records:
    """Named columns. Slot 0 stays blank, and stands for every item that has no record.

    Each item has `shown` and `paid`: its impressions and the sum of its rewards, for each place.
    """

    def __init__(self, **blank: np.ndarray) -> None:
        blank = {"key": np.zeros((), np.uint64), "shown": np.zeros(1), "paid": np.zeros(1)} | blank
        self._columns = {name: row[None].copy() for name, row in blank.items()}
        self._slots: dict[int, int] = {}
        self._free: list[int] = []
        self.size = 1

    def __len__(self) -> int:
        return len(self._slots)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._columns[name][: self.size]

    def __setitem__(self, name: str, column: np.ndarray) -> None:
        self._columns[name] = column

    def find(self, keys: np.ndarray) -> np.ndarray:
        return np.fromiter(map(self._slots.get, keys.tolist(), repeat(0)), np.int64, len(keys))

    def used(self) -> np.ndarray:
        return np.flatnonzero(self["key"])

    def add(self, keys: np.ndarray, places: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """Count these rounds, and return their items' slots."""
        slots = self.find(keys)
        if not slots.all():
            self._open(np.unique(keys[slots == 0]), keep=slots)
            slots = self.find(keys)
        if (extra := places.max() + 1 - self["shown"].shape[1]) > 0:
            for name in ("shown", "paid"):
                self[name] = np.pad(self[name], ((0, 0), (0, extra)))
        np.add.at(self["shown"], (slots, places), 1)
        np.add.at(self["paid"], (slots, places), rewards)
        return slots

    def _open(self, keys: np.ndarray, keep: np.ndarray) -> None:
        row_bytes = sum(column[0].nbytes for column in self._columns.values())
        if len(self._free) < len(keys) and self.size > min(MAX_ITEMS, MAX_BYTES // row_bytes):
            spare = np.setdiff1d(self.used(), keep, assume_unique=False)
            rarest = spare[
                np.argsort(self["shown"][spare].sum(1), kind="stable")[: len(spare) // 16]
            ]
            for key in self["key"][rarest].tolist():
                self._free.append(self._slots.pop(key))
            self["key"][rarest] = 0
            self._free.sort()
        reused, self._free = self._free[: len(keys)], self._free[len(keys) :]
        slots = [*reused, *range(self.size, self.size + len(keys) - len(reused))]
        self.size += len(keys) - len(reused)
        for name, column in self._columns.items():
            if len(column) < self.size:  # Untouched pages cost no memory.
                self[name] = np.empty((2 * self.size, *column.shape[1:]), column.dtype)
                self._columns[name][: len(column)] = column
            self[name][slots] = column[0]
        self["key"][slots] = keys
        self._slots.update(zip(keys.tolist(), slots, strict=True))

    def state(self) -> State:
        return {name: self[name] for name in self._columns}

    def restore(self, state: State) -> None:
        self._columns, self.size = dict(state), len(state["key"])
        self._slots = {key: slot for slot, key in enumerate(state["key"].tolist()) if key}
        self._free = np.flatnonzero(state["key"] == 0)[1:].tolist()
