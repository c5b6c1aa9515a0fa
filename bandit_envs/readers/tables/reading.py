"""Reading CSV, TSV and Parquet files."""

import re
from collections import Counter
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from bandit_envs.readers.tables.layout import Layout, find_layout, starts_with_header
from bandit_envs.readers.tables.table import Table

MAX_BYTES = 4 * 2**30
MAX_ROW_BYTES = 8 * 2**20
HEAD_LINES = 200


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_table(
    path: str | Path,
    *,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    wanted: Callable[[str], bool] = lambda name: True,
) -> Table:
    """Read a Parquet file, or UTF-8 text whose `header` and `separator` are found if not given.

    Columns that have no name are called "#0", "#1" and so on, after their position.
    Columns whose name is not `wanted` take no memory.
    """
    path = Path(path).expanduser()
    _check_decimal(decimal)
    if separator is not None and len(separator) != 1:
        raise ValueError(f"separator must be one character, not {separator!r}")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_BYTES // 2**30} GiB for a table")
    try:
        if is_parquet(path):
            in_file = parquet.read_schema(path).names
            names = list(filter(wanted, in_file)) or in_file[:1]  # One, to count the rows.
            columns = _read_parquet(path, names)
        else:
            layout = find_layout(_head(path), separator)
            in_file = [name.strip() for name in layout.first_row]
            unwanted = {i for i, name in enumerate(in_file) if name and not wanted(name)}
            names, columns = _split_header(_read_cells(path, layout, unwanted), header)
            separator = layout.separator
        named = _name_columns(names, columns)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8 CSV or Parquet") from None
    except (ValueError, pa.ArrowException) as error:
        raise ValueError(f"{path}: {str(error).splitlines()[0][:300]}") from None
    pa.default_memory_pool().release_unused()
    skipped = [name for name in in_file if name and not wanted(name) and name not in named]
    return Table(path, named, np.arange(1, len(columns[0]) + 1), decimal, separator, skipped)


def table_in_memory(data: Any, decimal: str | None = None) -> Table:
    """A pyarrow Table, a data frame or a dict of columns, read as a Parquet file of it would be."""
    _check_decimal(decimal)
    path = Path("the table")  # What errors call it. Its folder is the working folder.
    try:
        table = pa.table(data)
        columns = [_plain(cells.combine_chunks()) for cells in table.columns]
        named = _name_columns(table.column_names, columns)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise ValueError(f"cannot read the {type(data).__name__} as a table: {error}") from None
    return Table(path, named, np.arange(1, len(table) + 1), decimal)


def _check_decimal(decimal: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")


def _plain(cells: pa.Array) -> pa.Array:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_nested)
    if any(is_kind(cells.type) for is_kind in kinds):
        return cells
    return _trimmed(cells.cast(pa.large_string()))


def _read_parquet(path: Path, names: list[str]) -> list[pa.Array]:
    with parquet.ParquetFile(path) as file:
        return [_plain(file.read([name])[0].combine_chunks()) for name in names]


def _head(path: Path) -> list[str]:
    with pa.input_stream(path) as stream:
        lines = stream.read(MAX_ROW_BYTES).splitlines()
    whole = (
        lines if len(lines) <= HEAD_LINES and path.stat().st_size <= MAX_ROW_BYTES else lines[:-1]
    )
    return [line.decode("utf-8-sig") for line in whole[:HEAD_LINES]]


def _read_cells(path: Path, layout: Layout, unwanted: set[int]) -> list[pa.Array]:
    """Every column as trimmed text, without the titles and the blank rows."""
    names = [str(i) for i in range(layout.width)]
    # The first and the last are needed to notice a row of totals and an unclosed quote.
    kept = [name for i, name in enumerate(names) if i not in unwanted or i in (0, layout.width - 1)]
    table = csv.read_csv(
        path,
        csv.ReadOptions(column_names=names, skip_rows=layout.title_lines, block_size=MAX_ROW_BYTES),
        csv.ParseOptions(
            delimiter=layout.separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(" \t,;") else "skip",
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(kept, pa.large_string()), include_columns=kept
        ),
    )
    columns = table.columns
    del table
    if len(columns[-1]) and "\n" in columns[-1][-1].as_py()[-1:]:
        raise ValueError(f'a quote (") is never closed, in data row {len(columns[-1])} or so')
    for i, cells in enumerate(columns):  # One at a time, to hold the text only once.
        columns[i] = _trimmed(cells.combine_chunks())
    filled = reduce(pc.or_, (cells.is_valid() for cells in columns))
    return [cells.filter(filled) for cells in columns] if filled.false_count else columns


def _trimmed(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim(cells, ' \t\r\n\0\xa0"')
    return pc.if_else(pc.equal(cells, ""), None, cells)


def _split_header(columns: list[pa.Array], header: bool | None) -> tuple[list[str], list[pa.Array]]:
    if len(columns[0]) < 2:
        raise ValueError("it has no data rows, or only one line")
    first = [cells[0].as_py() or "" for cells in columns]
    last = columns[0][-1].as_py() or ""
    if (
        re.fullmatch(r"(grand )?totals?:?", last, re.I)
        and pc.equal(columns[0], last).true_count == 1
    ):
        raise ValueError(f"the last row, {last!r}, is a total and not data; remove it")
    if header is None:
        header = starts_with_header(columns)
    if header is None:
        raise ValueError(f"the first row, {first[:6]}, could be names or data; set header")
    if not header:
        return [""] * len(columns), columns
    unnamed = [i for i, cells in enumerate(columns) if i and not first[i] and cells[1].is_valid]
    if unnamed:
        raise ValueError(f"the header {first[:6]} has no name for column {unnamed[0] + 1}")
    return first, [cells[1:] for cells in columns]


def _name_columns(names: list[str], columns: list[pa.Array]) -> dict[str, pa.Array]:
    if not columns or len(columns[0]) == 0:
        raise ValueError("it has no data rows")
    for name, count in Counter(names).items():
        if name and count > 1:
            raise ValueError(f"{count} columns are called {name!r}")
    while len(names) > 1 and not names[-1] and columns[-1].null_count == len(columns[-1]):
        names, columns = names[:-1], columns[:-1]  # Left by a separator at the end of each row.
    return {
        name or f"#{i}": cells for i, (name, cells) in enumerate(zip(names, columns, strict=True))
    }
