"""What a model is given: encoded inputs to judge, and played rounds to learn from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import xxhash

PIECE_VALUES = 1 << 21  # Batches are worked through in pieces of about this many numbers.

Index = slice | np.ndarray


@dataclass(frozen=True)
class Inputs:
    """M inputs, each an item and the visitor who sees it. Items are rows of a shared table."""

    table: np.ndarray  # (U, I) float32
    index: np.ndarray  # (M,) into the table
    visitors: np.ndarray  # (M, C) float32; C may be 0
    table_keys: np.ndarray | None = None  # (U,); without them an item is known by its content
    offered: int = 0  # If they are whole offers of a catalogue's items, how many are in each.

    @classmethod
    def of(
        cls, items: np.ndarray, visitors: np.ndarray | None = None, keys: np.ndarray | None = None
    ) -> Self:
        visitors = np.empty((len(items), 0), np.float32) if visitors is None else visitors
        return cls(items, np.arange(len(items)), visitors, keys)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, which: Index) -> "Inputs":
        return Inputs(self.table, self.index[which], self.visitors[which], self.table_keys)

    def split(self, size_of_each: int) -> Iterator["Inputs"]:
        """Pieces for work that holds this many numbers for each input."""
        return (self[piece] for piece in pieces(len(self), size_of_each))

    @property
    def items(self) -> np.ndarray:
        """(M, I): each item's input, flattened."""
        return self.table[self.index]

    @property
    def rows(self) -> np.ndarray:
        """(M, I + C): each item, followed by its visitor."""
        return np.hstack([self.items, self.visitors]) if self.visitors.size else self.items

    @property
    def keys(self) -> np.ndarray:
        """(M,) uint64, which are equal where the item is the same."""
        if self.table_keys is not None:
            return self.table_keys[self.index]
        return np.array([xxhash.xxh3_64_intdigest(self.table[i]) for i in self.index], np.uint64)


@dataclass(frozen=True)
class Rounds:
    """M played rounds. Where arms share an input, a round's head is its action, and otherwise 0."""

    inputs: Inputs
    heads: np.ndarray  # (M,)
    rewards: np.ndarray  # (M,)
    places: np.ndarray  # (M,): on the page, from 0

    def __len__(self) -> int:
        return len(self.heads)

    def __getitem__(self, which: Index) -> "Rounds":
        return Rounds(
            self.inputs[which], self.heads[which], self.rewards[which], self.places[which]
        )

    def split(self, size: int) -> Iterator["Rounds"]:
        return (self[start : start + size] for start in range(0, len(self), size))


def pieces(count: int, size_of_each: int) -> Iterator[slice]:
    """
    >>> list(pieces(3, PIECE_VALUES // 2))
    [slice(0, 2, None), slice(2, 4, None)]
    """
    step = max(1, PIECE_VALUES // max(1, size_of_each))
    return (slice(start, start + step) for start in range(0, count, step))
