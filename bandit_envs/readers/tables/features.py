"""Turning columns into well-scaled features, in a way that can be kept and applied to new rows."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bandit_envs.readers.tables.table import ID_NAME, Table, gist

MAX_CATEGORIES = 64
MAX_DEVIATIONS = 5.0
REACH, FEWEST_FOR_FREAKS = 5.0, 16
MAX_VALUES = 500_000_000
ROW_ID = re.compile(r"id|index|unnamed: 0|__index_level_\d+__", re.IGNORECASE)


@dataclass(frozen=True)
class Feature:
    """How one column is encoded: one-hot if it has `categories`, and otherwise standardised.

    With `flag`, one more value marks a missing number, or a category that isn't listed.
    `decimal` is the decimal mark that its table had, if that showed one.
    """

    column: str
    flag: bool
    categories: Sequence[str] | None = None
    mean: float = 0.0
    deviation: float = 1.0
    decimal: str | None = None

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

    def place(self, category: str) -> int:
        """The index of a folded category, or of the only one that is spelt alike; or else -1.

        >>> [Feature("member", False, ["gold", "yes"]).place(text) for text in ("true", "no")]
        [1, -1]
        """
        listed, alike = self._places
        return listed[category] if category in listed else alike.get(gist(category), -1)

    @cached_property
    def _places(self) -> tuple[dict[str, int], dict[str, int]]:
        listed = {category: i for i, category in enumerate(self.categories or ())}
        counts = Counter(map(gist, listed))
        return listed, {gist(name): i for name, i in listed.items() if counts[gist(name)] == 1}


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
    table = with_learnt_marks(table, features)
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
            hot = np.array([feature.place(value) for value in values])[codes]
            flagged = hot < 0
            if flagged.all() and len(table) > 1:  # One new category is nothing odd.
                warnings.warn(
                    f"{table.path}: the column {name!r} tells the agent nothing. It holds "
                    f"{values[:3]}, and no category that was learnt, such as "
                    f"{list(feature.categories[:3])}",
                    stacklevel=2,
                )
            block[~flagged, hot[~flagged]] = 1
        if feature.flag:
            block[:, -1] = flagged
        start += feature.width
    return encoded


def with_learnt_marks(table: Table, features: Iterable[Feature]) -> Table:
    """The table, reading numbers such as 1.200 as the table of these features had them."""
    marks = {name: f.decimal for f in features if f.decimal and (name := table.get(f.column))}
    return replace(table, learnt_marks=marks)


def row_ids(table: Table, asked_for: Collection[str] = ()) -> list[str]:
    """Columns that number the rows, and so give the label away in a sorted file.

    A data frame's index is one of them, unless it is `asked_for`.
    """
    names = [name for name in table.columns if name not in table.index]
    unnamed_index = names[:1] == ["#0"] and names[-1] != f"#{len(names) - 1}"
    ids = [name for name in names if ROW_ID.fullmatch(name) or _is_serial_id(table, name)]
    return ids + names[:unnamed_index] + [name for name in table.index if name not in asked_for]


def _is_serial_id(table: Table, name: str) -> bool:
    """A column that is named as an id, if it rises with every row."""
    if not (ID_NAME.search(name) and table.is_numeric(name)):
        return False
    return bool((np.diff(table.numbers(name)) > 0).all())


def _fit_number(table: Table, name: str, robust: bool) -> Feature | None:
    values = table.numbers(name, advice="; correct it, or list the column under categorical")
    table.refuse(name, np.abs(values) > 1e150, "is too large to standardise")
    present = values[~np.isnan(values)]
    has_gaps = len(present) < len(values)
    if len(present) == 0:
        return None
    mark = table.shown_mark(name)
    if np.ptp(present) == 0:
        return Feature(name, flag=True, mean=float(present[0]), decimal=mark) if has_gaps else None
    if robust and len(present) >= FEWEST_FOR_FREAKS:
        present = _without_freaks(present)
    mean, deviation = float(present.mean()), float(present.std())
    return Feature(name, has_gaps, mean=mean, deviation=deviation, decimal=mark)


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
