"""A catalogue's items, encoded once, so that an offer is only their row numbers."""

from collections.abc import Callable, Sequence
from typing import Any, Self
from weakref import WeakSet

import numpy as np
import xxhash

from agents.inputs.rounds import Index, Inputs
from bandit_envs import Catalogue

CODE_SIZE = 256  # Up to this many twins get a number each. More get random codes of this size.

Encode = Callable[[np.ndarray], np.ndarray]


class ItemTable:
    """Twins, which only their ids tell apart, get a code, so that every model can.

    `put` replaces the arrays and never writes to them, so whoever holds them may go on reading.

    Attributes:
        rows: (N, I): the picture, the features, and a code.
        keys: (N,): a hash of the id.
        watchers: Models whose `restock` is called with the rows that `put` has changed or added.
    """

    def __init__(self, rows: np.ndarray, keys: np.ndarray, code_size: int) -> None:
        self.rows, self.keys, self.code_size = rows, keys, code_size
        self.watchers: WeakSet[Any] = WeakSet()

    @classmethod
    def of(cls, catalogue: Catalogue, encode: Encode) -> Self:
        rows = contents(catalogue, encode)
        twins = _twins(rows) if rows.size else np.arange(len(rows))
        code = np.zeros((len(rows), min(len(twins) + catalogue.spare, CODE_SIZE)), np.float32)
        _give_codes(code, twins)
        return cls(np.hstack([rows, code]), _keys(catalogue.ids), code.shape[1])

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, which: Index) -> Inputs:
        return Inputs.of(self.rows, keys=self.keys)[which]

    def put(self, numbers: np.ndarray, ids: Sequence[str], new: np.ndarray) -> None:
        """Set these rows, which may follow the last, to the (M, I − code) `contents` of items."""
        extra, width = max(0, numbers.max() + 1 - len(self)), new.shape[1]
        rows, keys = np.pad(self.rows, ((0, extra), (0, 0))), np.pad(self.keys, (0, extra))
        rows[numbers, :width], keys[numbers] = new, _keys(ids)
        alike = np.flatnonzero(np.isin(rows[:, 0], new[:, 0])) if width else numbers
        twins = alike[_twins(rows[alike, :width])] if width else alike
        _give_codes(rows[:, width:], np.intersect1d(twins, numbers))
        self.rows, self.keys = rows, keys
        for watcher in self.watchers:
            watcher.restock(numbers)

    def state(self) -> dict[str, Any]:
        return {"rows": self.rows, "keys": self.keys, "code_size": self.code_size}


def contents(catalogue: Catalogue, encode: Encode) -> np.ndarray:
    """Each item's encoded picture, followed by its features; (N, I − code)."""
    if catalogue.pictures is None:
        return catalogue.features
    return np.hstack([encode(catalogue.pictures)[catalogue.picture_of], catalogue.features])


def _keys(ids: Sequence[str]) -> np.ndarray:
    return np.array([xxhash.xxh3_64_intdigest(name.encode()) for name in ids], np.uint64)


def _twins(rows: np.ndarray) -> np.ndarray:
    _, group, counts = np.unique(Inputs.of(rows).keys, return_inverse=True, return_counts=True)
    return np.flatnonzero(counts[group] > 1)


def _give_codes(code: np.ndarray, twins: np.ndarray) -> None:
    """In place, to those that have none: a column each if enough are free, or else random signs."""
    twins, free = twins[~code[twins].any(axis=1)], np.flatnonzero(~code.any(axis=0))
    if len(twins) <= len(free):
        code[twins, free[: len(twins)]] = 1
    elif size := code.shape[1]:
        signs = np.random.default_rng(twins[0]).integers(2, size=(len(twins), size), dtype=bool)
        code[twins] = np.where(signs, 1, -1) / size**0.5
