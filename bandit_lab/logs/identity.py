"""A 64-bit key for each row, so that it is learnt once however many logs hold it."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import xxhash

from bandit_envs.readers.tables import Table
from bandit_envs.readers.tables.numbers import TRUTHS
from bandit_envs.readers.tables.table import bare_name
from bandit_lab.logs.arms import Offers
from bandit_lab.logs.cells import read_raw, tensor_shape


def event_keys(table: Table, event: str, slots: np.ndarray) -> np.ndarray:
    """The rows of one page may share an event id, so their positions count too."""
    names, codes = table.ids(event)
    return _mix(_hashes(names)[codes] + slots.astype(np.uint64))


def content_keys(
    context: Table, times: np.ndarray, offers: Offers, *numbers: np.ndarray
) -> np.ndarray:
    """A hash of what a row says, and of how many equal rows come before it.

    `numbers` are its position, reward and propensity. The hash doesn't depend on the file's
    format, the order of its columns, or columns that are empty.
    """
    keys = _hashes(offers.ids)[offers.shown]
    for part in (np.round(times * 1000).astype(np.int64), *map(_bits, numbers)):
        keys = _mix(keys) + part.astype(np.uint64)
    keys = _mix(keys)
    for name in context.columns:
        cells = _cell_hashes(context, name)
        keys += _mix(cells + _hashes([bare_name(name)])) * (cells != 0)
    order = np.argsort(keys, kind="stable")
    keys[order] += (np.arange(len(keys)) - keys[order].searchsorted(keys[order])).astype(np.uint64)
    return _mix(keys)


def first_new(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The rows, in order, whose key is neither known nor that of an earlier row.

    >>> first_new(np.array([5, 3, 5, 4]), known=np.array([4]))
    array([0, 1])
    """
    distinct, first = np.unique(keys, return_index=True)
    return np.sort(first[~is_among(distinct, known)])


def is_among(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`known` is sorted."""
    return known.searchsorted(keys, "left") < known.searchsorted(keys, "right")


def _cell_hashes(table: Table, name: str) -> np.ndarray:
    """0 for an empty cell. A number's is the same whether or not the column is one of numbers."""
    if tensor_shape(name):
        rows = read_raw(table, [name]).reshape(len(table), -1)
        return np.array([xxhash.xxh3_64_intdigest(row.data) for row in rows], np.uint64)
    if table.is_numeric(name):
        with suppress(ValueError):
            return _bits(table.numbers(name))
    values, codes = table.codes(name, fold=True)
    hashes = _hashes(values)
    for i, value in enumerate(values):
        with suppress(ValueError):
            [hashes[i]] = _bits(np.array([float(TRUTHS.get(value, value or "nan"))]))
    return hashes[codes]


def _bits(numbers: np.ndarray) -> np.ndarray:
    """In single precision, which is all that some formats keep; 0 for a missing number."""
    with np.errstate(over="ignore"):
        bits = (numbers + 0.0).astype(np.float32).view(np.uint32).astype(np.uint64)
    return (bits + 1) * ~np.isnan(numbers)


def _hashes(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter((xxhash.xxh3_64_intdigest(text.encode()) for text in texts), np.uint64)


def _mix(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    keys = (keys ^ (keys >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> 27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> 31)
