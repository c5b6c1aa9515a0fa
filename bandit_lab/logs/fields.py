"""Plain fields, such as {"country": "de", "age": 30}, encoded as a log's row of them would be."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bandit_envs.readers.tables import Feature, Table
from bandit_envs.readers.tables.features import MAX_DEVIATIONS, with_learnt_marks
from bandit_envs.readers.tables.table import folded

Value = str | float | bool
Fields = dict[str, Value]  # A missing value is left out.


def plain_fields(given: Mapping[str, Any]) -> Fields:
    """The fields as text, numbers and truth values. None, NaN and blank text are missing."""
    if not hasattr(given, "items"):  # A row of a data frame has them too, and is no Mapping.
        raise ValueError(f"fields must be a dict of names and values, not {given!r:.60}")
    fields: Fields = {}
    for name, value in given.items():
        if not isinstance(name, str):
            raise ValueError(f"a field's name must be text, not {name!r:.60}")
        if type(value) not in (str, int, float, bool):
            value = _plain(name, value)
        if isinstance(value, str):
            value = value.strip() or None
        elif value is not None and abs(value) > 1e150:
            raise ValueError(f"the field {name!r} is too large a number")
        if value is not None and value == value:  # NaN differs from itself.
            fields[name] = value
    return fields


def category(value: Value | None) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else folded(str(value))


class FieldEncoder:
    """What `tables.encode` makes of a table, for one row and without building the table."""

    def __init__(
        self,
        features: Sequence[Feature],
        width: int = 0,
        number: Callable[[Feature, Value | None], float] | None = None,
    ) -> None:
        """The encoding is padded with zeros to `width`.

        `number` reads a field of numbers. By default, text that is no number is an error there.
        """
        self._number = number or read_number
        starts = np.cumsum([0, *(feature.width for feature in features)]).tolist()
        self.width = max(width, starts[-1])
        self._parts = list(zip(starts, features, strict=False))

    def __call__(self, fields: Fields) -> np.ndarray:
        row, spelt = np.zeros(self.width, np.float32), {}
        for start, feature in self._parts:
            name, value = feature.column, fields.get(feature.column)
            if feature.categories is not None:
                if name not in spelt:
                    spelt[name] = category(value)
                if found := (place := feature.place(spelt[name])) >= 0:
                    row[start + place] = 1
            elif found := not math.isnan(number := self._number(feature, value)):
                score = (number - feature.mean) / feature.deviation
                row[start] = max(-MAX_DEVIATIONS, min(MAX_DEVIATIONS, score))
            if feature.flag and not found:
                row[start + feature.width - 1] = 1
        return row


def table_of(rows: Sequence[Fields], names: Iterable[str], source: str) -> Table:
    """These fields of the rows as a table, whose errors name the `source`."""
    columns = {name: column_of([row.get(name) for row in rows]) for name in names}
    return Table(Path(source), columns, np.arange(1, len(rows) + 1))


def column_of(values: Sequence[Value | None], as_text: bool = False) -> pa.Array:
    """Numbers if they all are, and otherwise text."""
    if not as_text and not any(isinstance(value, str | bool) for value in values):
        return pa.array([None if v is None else float(v) for v in values], pa.float64())
    texts = [v if v is None or isinstance(v, str) else category(v) for v in values]
    return pa.array(texts, pa.string())


def rows_of(table: Table, categorical: Iterable[str] = ()) -> list[Fields]:
    """Each row's fields. Columns of numbers give numbers, unless they are `categorical`."""
    columns: dict[str, list[Any]] = {}
    for name, cells in table.columns.items():
        if table.is_numeric(name) and name not in categorical:
            advice = "; correct it, or list the column under categorical"
            columns[name] = table.numbers(name, advice).tolist()
        else:
            columns[name] = cells.cast(pa.large_string()).to_pylist()
    rows = zip(*columns.values(), strict=True) if columns else [()] * len(table)
    return [
        {k: v for k, v in zip(columns, row, strict=True) if v is not None and v == v}
        for row in rows
    ]


def read_number(feature: Feature, value: Value | None) -> float:
    """Text is read as a cell of the feature's column would be."""
    if not isinstance(value, str):
        return math.nan if value is None else float(value)
    name = feature.column
    table = with_learnt_marks(table_of([{name: value}], [name], "the fields"), [feature])
    return float(table.numbers(name)[0])


def number_or_nan(feature: Feature, value: Value | None) -> float:
    """
    >>> [number_or_nan(Feature("size", flag=False), value) for value in (38, "40", "XL")]
    [38.0, 40.0, nan]
    """
    try:
        return read_number(feature, value)
    except ValueError:
        return math.nan


def _plain(name: str, value: Any) -> Value | None:
    if value is None or str(value) in ("<NA>", "NaT"):  # What data frames hold in a gap.
        return None
    if isinstance(value, Real | Decimal | np.bool_):
        return value.item() if isinstance(value, np.generic) else float(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise ValueError(f"the field {name!r} must be text, a number or a truth value")
    return str(value)
