"""Turning columns into well-scaled features, in a way that can be kept and applied to new rows."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bandit_envs.readers.tables.table import Table

MAX_CATEGORIES = 64
MAX_DEVIATIONS = 5.0
REACH, FEWEST_FOR_FREAKS = 5.0, 16
MAX_VALUES = 500_000_000
ROW_ID = re.compile(r"id|index|unnamed: 0|__index_level_\d+__", re.IGNORECASE)


@dataclass(frozen=True)
class Feature:
    """How one column is encoded: one-hot if it has `categories`, and otherwise standardised.

    With `flag`, one more value marks a missing number, or a category that isn't listed.
    """

    column: str
    flag: bool
    categories: Sequence[str] | None = None
    mean: float = 0.0
    deviation: float = 1.0

    @property
    def width(self) -> int:
        return (1 if self.categories is None else len(self.categories)) + self.flag

    @property
    def names(self) -> list[str]:
        """A name for each of its `width` values."""
        if self.categories is None:
            return [self.column] + [f"{self.column} is missing"] * self.flag
        listed = [f"{self.column}={category}" for category in self.categories]
        return listed + [f"{self.column} is another"] * self.flag


def fit_features(
    table: Table, names: Iterable[str], categorical: Collection[str] = (), robust: bool = True
) -> list[Feature]:
    """The encoding of these columns. Those that say nothing, such as constants, are left out.

    If `robust`, a number far from all others can't set the scale of its column.
    """
    fitted = (
        _fit_number(table, name, robust)
        if table.is_numeric(name) and name not in categorical
        else _fit_categories(table, name)
        for name in names
    )
    return [feature for feature in fitted if feature]


def encode(table: Table, features: Sequence[Feature]) -> np.ndarray:
    """The features of every row, as float32 (N, C) within ±MAX_DEVIATIONS."""
    width = sum(feature.width for feature in features)
    if len(table) * width > MAX_VALUES:
        raise ValueError(
            f"{table.path}: {len(table):,} rows of {width:,} features are over the limit of "
            f"{MAX_VALUES:,} values; use fewer rows or columns"
        )
    encoded = np.zeros((len(table), width), np.float32)
    start = 0
    for feature in features:
        block = encoded[:, start : start + feature.width]
        name = table.find(feature.column)
        if feature.categories is None:
            scores = (table.numbers(name) - feature.mean) / feature.deviation
            block[:, 0] = np.nan_to_num(scores).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
            flagged = np.isnan(scores)
        else:
            values, codes = table.codes(name, fold=True)
            index = {category: i for i, category in enumerate(feature.categories)}
            hot = np.array([index.get(value, -1) for value in values])[codes]
            flagged = hot < 0
            block[~flagged, hot[~flagged]] = 1
        if feature.flag:
            block[:, -1] = flagged
        start += feature.width
    return encoded


def row_ids(table: Table) -> list[str]:
    """Columns that number the rows, and so give the label away in a sorted file."""
    names = list(table.columns)
    unnamed_index = names[0] == "#0" and names[-1] != f"#{len(names) - 1}"
    ids = [name for name in names if ROW_ID.fullmatch(name) or _is_serial_id(table, name)]
    return ids + names[:unnamed_index]


def _is_serial_id(table: Table, name: str) -> bool:
    """Such as PassengerId or order_id, if it rises with every row."""
    if not (re.search(r"(?i:[ _-]id)$|[a-z]I[dD]$", name) and table.is_numeric(name)):
        return False
    return bool((np.diff(table.numbers(name)) > 0).all())


def _fit_number(table: Table, name: str, robust: bool) -> Feature | None:
    values = table.numbers(name, advice="; correct it, or list the column under categorical")
    table.refuse(name, np.abs(values) > 1e150, "is too large to standardise")
    present = values[~np.isnan(values)]
    has_gaps = len(present) < len(values)
    if len(present) == 0:
        return None
    if np.ptp(present) == 0:
        return Feature(name, flag=True, mean=float(present[0])) if has_gaps else None
    if robust and len(present) >= FEWEST_FOR_FREAKS:
        present = _without_freaks(present)
    return Feature(name, has_gaps, mean=float(present.mean()), deviation=float(present.std()))


def _without_freaks(values: np.ndarray) -> np.ndarray:
    """Values capped at `REACH` spans past the middle 90%, or in a sparse column all but two.

    >>> _without_freaks(np.array([20, 30, 40, 999_999]))
    array([20., 30., 40., 90.])
    """
    ordered = np.sort(values)
    for tail in (max(1, len(values) // 20), 1):
        low, high = ordered[tail], ordered[-1 - tail]
        if high > low:
            return values.clip(low - REACH * (high - low), high + REACH * (high - low))
    return values


def _fit_categories(table: Table, name: str) -> Feature | None:
    values, codes = table.codes(name, fold=True)
    if len(values) <= MAX_CATEGORIES:
        return Feature(name, flag=False, categories=values) if len(values) > 1 else None
    counts = np.bincount(codes)
    common = [
        values[i] for i in np.argsort(-counts, kind="stable")[:MAX_CATEGORIES] if counts[i] > 1
    ]
    return Feature(name, flag=True, categories=common) if common else None
