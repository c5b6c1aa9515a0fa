"""The kinds of column that only logs have: times, rewards and tensors."""

import math
import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bandit_envs.readers.tables import LIST_SEPARATOR, Table

Time = float | str | datetime

ISO_TIME = r"^\d{4}-\d\d-\d\d([T ]\d\d(:\d\d(:\d\d(\.\d{1,6})?)?)?(Z|[+-]\d\d(:?\d\d)?)?)?$"
ISO_OFFSET = r"[T ].*[Z+-]"
DOTTED_DATE = r"\d{4}\.\d\d?\.\d\d?"
AFTERNOON = r"(?i)\d ?PM"
# Other usual spellings of a time, each with what makes it ISO 8601.
RESPELLINGS = [
    (r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", r"\1-\2-\3T\4:\5:\6"),
    (r"^(\d{4})[/.](\d\d?)[/.](\d)", r"\1-\2-\3"),
    (r"^(\d{4})-(\d)-", r"\1-0\2-"),
    (r"^(.{8})(\d)([T ]|$)", r"\10\2\3"),
    (r"^(.{11})(\d):", r"\10\2:"),
    (r"(:\d\d:\d\d),", r"\1."),
    (r"(?i)^(.{11})12(:[\d:.]+ ?[AP]M)", r"\100\2"),
    (r"(?i)^(.{11}(0\d|1[01]):[\d:.]+) ?[AP]M", r"\1"),  # `read_times` adds the afternoon.
    (r"(\.\d{6})\d+", r"\1"),
    (r"(:\d\d(\.\d+)?) ?(UTC|GMT)? ?([+-][\d:]+)( [A-Z]{3,4})?$", r"\1\4"),
    (r" ?(UTC|GMT|Z)$", "Z"),
]
# Text that a spreadsheet would run is written with an apostrophe before it.
FORMULA = r"('*[=+\-@\t\r])"

# The kinds of time. Only those of one kind compare, but for Unix times, which compare with dates.
ZONED, UNZONED, UNIX = "dates with a zone", "dates with no zone", "Unix times"
DIGITS, NUMBERS = "dates written as one number", "plain numbers"


def read_times(table: Table, name: str) -> tuple[np.ndarray, str]:
    """Numbers, or dates as seconds since 1970, (N,); and their kind."""
    cells, afternoon = table.columns[name], np.zeros(len(table))
    if table.is_numeric(name) and not re.fullmatch(DOTTED_DATE, str(cells[0])):
        times = table.numbers(name, "; a date must look like 2024-05-31 14:00:00")
        table.refuse(name, np.isnan(times), "where a time is needed")
        while np.median(times) > 1e11:  # Milliseconds or finer. Two exports of a log must compare.
            times = times / 1000
        return times, kind_of_number(float(np.median(times)))
    is_time = pc.match_substring_regex(cells, ISO_TIME).fill_null(False)
    if is_time.false_count:
        afternoon = np.asarray(pc.match_substring_regex(cells, AFTERNOON))
        for spelling, iso in RESPELLINGS:
            cells = pc.replace_substring_regex(cells, spelling, iso)
        is_time = pc.match_substring_regex(cells, ISO_TIME).fill_null(False)
    table.refuse(name, pc.invert(is_time), "is not a number or a time like 2024-05-31 14:00:00")
    zoned = pc.match_substring_regex(cells, ISO_OFFSET)
    table.refuse(
        name, pc.not_equal(zoned, zoned[0]), "and the first row must both have a zone or not"
    )
    kind = ZONED if zoned[0].as_py() else UNZONED
    try:
        stamps = cells.cast(pa.timestamp("us", "UTC" if kind == ZONED else None))
    except pa.ArrowInvalid as error:
        raise ValueError(f"{table.path}, column {name!r}: {error}") from None
    return stamps.cast(pa.int64()).to_numpy() / 1e6 + afternoon * 12 * 3600, kind


def kind_of_number(time: float) -> str:
    """
    >>> [kind_of_number(time) for time in (45_417, 20240505, 1.7e9)]
    ['plain numbers', 'dates written as one number', 'Unix times']
    """
    if re.fullmatch(r"20\d\d(0[1-9]|1[0-2])[0-3]\d(\d{1,3})?", f"{time:.0f}"):
        return DIGITS
    return UNIX if 3e8 < time < 4e9 else NUMBERS  # From 1979 to 2096.


def comparable(kind: str, other: str) -> bool:
    return kind == other or {kind, other} in ({UNIX, ZONED}, {UNIX, UNZONED})


def parse_time(time: Time, kind: str) -> float:
    """One time, which must compare with times of this kind. With no zone, it is in UTC.

    >>> parse_time("1970-01-02", ZONED), parse_time(500, NUMBERS)
    (86400.0, 500.0)
    """
    table = Table(Path("the time given"), {"time": pa.array([str(time)])}, rows=np.ones(1, int))
    [seconds], its_kind = read_times(table, "time")
    if not (comparable(its_kind, kind) or (its_kind, kind) == (UNZONED, ZONED)):
        raise ValueError(f"the log's times are {kind}, so they don't compare with {time}")
    return float(seconds)


def as_written(table: Table) -> Table:
    """A text file's table without the apostrophes that keep its cells from being formulas."""
    guarded = {
        name: pc.replace_substring_regex(cells, f"^'{FORMULA}", r"\1")
        for name, cells in table.columns.items()
        if table.separator and pc.starts_with(cells, "'").true_count
    }
    return replace(table, columns=table.columns | guarded)


def read_rewards(table: Table, name: str) -> np.ndarray:
    """Numbers, or true and false; (N,)."""
    rewards = table.numbers(name, ", nor true or false")
    table.refuse(name, np.isnan(rewards), "is not a reward; write 0 where there was no click")
    return rewards


def tensor_name(name: str, shape: tuple[int, ...]) -> str:
    return f"{name}[{'x'.join(map(str, shape))}]"


def tensor_shape(name: str) -> tuple[int, ...] | None:
    """The shape that a tensor column has in its name.

    >>> tensor_shape("context[1x28x28]"), tensor_shape("age")
    ((1, 28, 28), None)
    """
    match = re.search(r"\[([1-9]\d*(x[1-9]\d*)*)\]$", name)
    return tuple(map(int, match[1].split("x"))) if match else None


def read_raw(table: Table, names: list[str]) -> np.ndarray:
    """One tensor column (N, ...), or columns of numbers side by side (N, C), unscaled."""
    parts = [_read_tensor(table, name) for name in names]
    if len(parts) == 1:
        return parts[0]
    return np.hstack([part.reshape(len(table), -1) for part in parts])


def _read_tensor(table: Table, name: str) -> np.ndarray:
    shape, cells = tensor_shape(name) or (1,), table.columns[name]
    is_list = pa.types.is_nested(cells.type)
    if shape == (1,) and not is_list:
        values = table.numbers(name, ", and here columns are used as they are").astype(np.float32)
    else:
        try:
            lists = cells if is_list else pc.split_pattern(cells, LIST_SEPARATOR)
            sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
            table.refuse(name, sizes != math.prod(shape), f"is not {math.prod(shape)} numbers")
            values = lists.flatten().cast(pa.float32()).to_numpy(zero_copy_only=False)
        except pa.ArrowException as error:
            raise ValueError(f"{table.path}, column {name!r}: {error}") from None
    values = values.reshape(len(table), -1)
    table.refuse(name, ~np.isfinite(values).all(axis=1), "is not finite")
    return values.reshape(len(table), *shape)
