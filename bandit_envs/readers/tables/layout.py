"""Finding the table in a text file: its separator, the titles above it, and its header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from bandit_envs.readers.tables.numbers import looks_numeric

# In order of preference. The rare ones also occur inside cells, so they are tried last.
COMMON_SEPARATORS = "\t;,"
RARE_SEPARATORS = "| :"
COMMA_NUMBER = re.compile(r"\s*[+−-]?[\d.]*(,\d+|(,\d{3})+(\.\d+)?)\s*")
STAND_IN = "\x1f"  # For a separator of several characters, since parsers take only one.


class Layout(NamedTuple):
    separator: str
    width: int
    title_lines: int
    first_row: list[str]


def find_layout(
    lines: list[str], separator: str | None = None, likely: str | None = None
) -> Layout:
    """The layout of a file that starts with `lines`.

    >>> find_layout(["Sales, 2024", "", "price;size;sold", "1,5;3;yes", "2,5;4;no"])
    Layout(separator=';', width=3, title_lines=2, first_row=['price', 'size', 'sold'])
    """
    with _cells_of_any_length():
        if likely and _commonest(lines, [likely, *COMMON_SEPARATORS]) == likely:
            separator = separator or likely
        separator = separator or _find_separator(lines)
        width, _ = _usual_width(lines, separator)
        rows = _rows(lines, separator)
        title_lines = 0
        for row in rows:
            if not _is_title(row, width):
                return Layout(separator, width, title_lines, row)
            title_lines = rows.line_num
    return Layout(separator, width, 0, [])


def starts_with_header(columns: list[pa.Array]) -> bool | None:
    """Whether the first cells of text `columns` are names. None if it could be either."""
    if [column[0].as_py() for column in columns] == [str(i) for i in range(len(columns))]:
        return True  # The names that pandas gives to an array's columns.
    filled = [
        column for column in columns if column[0].is_valid and column.null_count < len(column)
    ]
    numeric = [looks_numeric(column[1:]) for column in filled]
    text = [column for column, is_numeric in zip(filled, numeric, strict=True) if not is_numeric]
    number_first = [looks_numeric(column[:1], if_missing=True) for column in filled]

    word_above_numbers = any(
        n and not first for n, first in zip(numeric, number_first, strict=True)
    )
    first_recurs = any(pc.index(column[1:], column[0]).as_py() >= 0 for column in text)
    if word_above_numbers:
        return None if first_recurs else True
    if first_recurs or not text:
        return False
    return None if any(number_first) else True


def _find_separator(lines: list[str]) -> str:
    if lines and lines[0].strip(' "').lower() == "id":  # One column, whose ids may hold spaces.
        return ","
    single = _commonest(lines, COMMON_SEPARATORS) or _commonest(lines, RARE_SEPARATORS) or ","
    if single == ",":
        single = _comma_or_rarer(lines)
    runs = [_shortest_run(lines, mark) for mark in (":", "|", single)]
    if not (run := _commonest(lines, filter(None, runs))):
        return single
    (width, rows), (cells, agreeing) = _usual_width(lines, single), _usual_width(lines, run)
    if run[0] != single:
        return run if (agreeing, cells) > (rows, width) or single == " " else single
    # A run may also be single ones, around cells that are empty.
    always_in_runs = width - 1 == len(run) * (cells - 1)
    if single in RARE_SEPARATORS:
        return run if agreeing > rows or always_in_runs or single == ":" else single
    if not (always_in_runs and agreeing >= rows and cells > 2):
        return single
    if single != "\t":
        raise _unclear(run, single)
    return run


def _comma_or_rarer(lines: list[str]) -> str:
    """Where every row has a decimal comma, commas too split all rows alike."""
    if not (rarer := _commonest(lines, "| ")):
        return ","
    (width, rows), (cells, agreeing) = _usual_width(lines, ","), _usual_width(lines, rarer)
    if agreeing < rows:
        return ","
    if rarer == "|" and agreeing > rows:
        return rarer
    table = (row for row in _rows(lines, rarer) if len(row) == cells)
    if not all(COMMA_NUMBER.fullmatch(cell) for row in table for cell in row if "," in cell):
        return ","
    if agreeing > rows or (rarer == "|" and cells >= width):
        return rarer
    raise _unclear(rarer, ",")


def _shortest_run(lines: list[str], mark: str) -> str:
    """The fewest of `mark`, from two up, that stand together anywhere; or ""."""
    return min(re.findall(re.escape(mark) + "{2,}", "\n".join(lines)), key=len, default="")


def _unclear(first: str, second: str) -> ValueError:
    return ValueError(f"either {first!r} or {second!r} could part its cells; set separator")


def _commonest(lines: list[str], separators: Iterable[str]) -> str | None:
    """The separator that splits the most rows into one same number of cells."""
    shapes = {separator: _usual_width(lines, separator) for separator in separators}
    agreeing = {separator: rows for separator, (width, rows) in shapes.items() if width > 1}
    return max(agreeing, key=agreeing.__getitem__, default=None)


@contextmanager
def _cells_of_any_length() -> Iterator[None]:
    """Under a wrong separator a whole row is one cell, and the csv module refuses long ones."""
    usual = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def _rows(lines: list[str], separator: str) -> Any:
    if len(separator) == 1:
        return csv.reader(lines, delimiter=separator)
    return csv.reader((line.replace(separator, STAND_IN) for line in lines), delimiter=STAND_IN)


def _usual_width(lines: list[str], separator: str) -> tuple[int, int]:
    """The most common number of cells in a row, and how many rows have it."""
    rows = _rows(lines, separator)
    widths = Counter(len(row) for row in rows if "".join(row).strip())
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def _is_title(row: list[str], width: int) -> bool:
    """A blank, a caption or a "key, value" note, which a spreadsheet pads to the full width."""
    used = max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)
    note_width = 2 if len(row) < width or width > 3 else 1
    return used <= note_width and used < width
