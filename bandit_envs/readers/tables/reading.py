"""Reading CSV, TSV and Parquet files."""

import os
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

from bandit_envs.readers.tables.cells import plain, trimmed
from bandit_envs.readers.tables.data_frames import as_arrow, index_levels, with_named_index
from bandit_envs.readers.tables.layout import STAND_IN, Layout, find_layout, starts_with_header
from bandit_envs.readers.tables.table import Table

MAX_BYTES = 4 * 2**30
MAX_ROW_BYTES = 8 * 2**20
HEAD_LINES = 200
ROW_TOO_LONG = f"a row is over the limit of {MAX_ROW_BYTES >> 20} MiB, or a quote is never closed"


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_table(
    path: Any,
    *,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    wanted: Callable[[str], bool] = lambda name: True,
    likely_separator: str | None = None,
) -> Table:
    """Read a Parquet file, or UTF-8 text whose `header` and `separator` are found if not given.

    A data frame may stand for the `path`.
    Columns that have no name are called "#0", "#1" and so on, after their position.
    Columns whose name is not `wanted` take no memory.
    A `likely_separator` is tried before the usual ones.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    if not isinstance(path, str | os.PathLike):
        if separator is not None:
            raise ValueError("separator is for text files, and this table is in memory")
        return _table_in_memory(path, decimal, wanted)
    path = Path(path).expanduser()
    if separator is not None and not (isinstance(separator, str) and separator.strip('\r\n"')):
        raise ValueError(f"separator must be the text between cells, not {separator!r}")
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_BYTES // 2**30} GiB for a table")
    try:
        if is_parquet(path):
            schema = parquet.read_schema(path)
            in_file, levels = schema.names, index_levels(schema)
            names = list(filter(wanted, in_file)) or in_file[:1]  # One, to count the rows.
            columns = _read_parquet(path, names)
        else:
            layout, levels = find_layout(_head(path), separator, likely_separator), []
            in_file = [name.strip() for name in layout.first_row]
            unwanted = {i for i, name in enumerate(in_file) if name and not wanted(name)}
            names, columns = _split_header(_read_cells(path, layout, unwanted), header)
            separator = layout.separator
        rows = len(columns[0])
        named, index = with_named_index(_name_columns(names, columns), levels, rows)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8 CSV or Parquet") from None
    except (ValueError, OSError, pa.ArrowException) as error:
        if getattr(error, "errno", None):  # The system's errors name the file, and zlib's don't.
            raise
        if "straddling object" in str(error):
            raise ValueError(f"{path}: {ROW_TOO_LONG}") from None
        raise ValueError(f"{path}: {str(error).splitlines()[0][:300]}") from None
    pa.default_memory_pool().release_unused()
    skipped = [name for name in in_file if name and not wanted(name) and name not in named]
    return Table(path, named, np.arange(1, rows + 1), decimal, separator, skipped, index)


def _table_in_memory(data: Any, decimal: str | None, wanted: Callable[[str], bool]) -> Table:
    """A pyarrow Table, a data frame or a dict of columns, read as a Parquet file of it would be."""
    path = Path("the table")  # What errors call it. Its folder is the working folder.
    try:
        table, levels = as_arrow(data)
        kept = [i for i, name in enumerate(table.column_names) if wanted(name)] or [0]
        columns = [plain(table[i].combine_chunks()) for i in kept]
        named = _name_columns([table.field(i).name for i in kept], columns)
    except (TypeError, ValueError, IndexError, pa.ArrowException) as error:
        raise ValueError(f"cannot read the {type(data).__name__} as a table: {error}") from None
    skipped = [name for name in table.column_names if name and name not in named]
    named, index = with_named_index(named, levels, len(table))
    return Table(path, named, np.arange(1, len(table) + 1), decimal, None, skipped, index)


def _read_parquet(path: Path, names: list[str]) -> list[pa.Array]:
    with parquet.ParquetFile(path) as file:
        return [plain(file.read([name])[0].combine_chunks()) for name in names]


def _head(path: Path) -> list[str]:
    with pa.input_stream(path) as stream:
        start = stream.read(MAX_ROW_BYTES + 1)
    whole = start.splitlines()
    if len(start) > MAX_ROW_BYTES:
        whole.pop()  # It is cut short.
        if not whole:
            raise ValueError(ROW_TOO_LONG)
    return [line.decode("utf-8-sig") for line in whole[:HEAD_LINES]]


def _read_cells(path: Path, layout: Layout, unwanted: set[int]) -> list[pa.Array]:
    """Every column as trimmed text, without the titles and the blank rows."""
    names = [str(i) for i in range(layout.width)]
    # The first and the last are needed to notice a row of totals and an unclosed quote.
    kept = [name for i, name in enumerate(names) if i not in unwanted or i in (0, layout.width - 1)]
    table = csv.read_csv(
        path if len(layout.separator) == 1 else _with_stand_ins(path, layout.separator),
        csv.ReadOptions(column_names=names, skip_rows=layout.title_lines, block_size=MAX_ROW_BYTES),
        csv.ParseOptions(
            delimiter=layout.separator if len(layout.separator) == 1 else STAND_IN,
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
        columns[i] = trimmed(cells.combine_chunks())
        if len(layout.separator) > 1:  # Put back those that were inside quotes.
            columns[i] = pc.replace_substring(columns[i], STAND_IN, layout.separator)
    if layout.separator == " ":  # Spaces that only line the columns up part no cells.
        columns = [cells for cells in columns if cells.null_count < len(cells)] or columns
    filled = reduce(pc.or_, (cells.is_valid() for cells in columns))
    return [cells.filter(filled) for cells in columns] if filled.false_count else columns


def _with_stand_ins(path: Path, separator: str) -> pa.BufferReader:
    with pa.input_stream(path) as stream:
        return pa.BufferReader(stream.read().replace(separator.encode(), STAND_IN.encode()))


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
