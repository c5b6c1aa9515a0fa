"""Writing a CSV, TSV or Parquet file row by row, in bounded memory and atomically."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from agents.files import atomic_write
from bandit_envs.readers.tables import LIST_SEPARATOR, is_parquet
from bandit_lab.logs.cells import FORMULA, tensor_name

BUFFER_VALUES = 2**20
TEXT_SEPARATORS = {".csv": ",", ".tsv": "\t"}


class Rows:
    """A table that is written a batch of rows at a time. None is left out; arrays are tensors."""

    def __init__(self, path: Path, suffix: str, closing: ExitStack) -> None:
        self._path, self._suffix, self._closing = path, suffix.lower(), closing
        self.is_text = self._suffix in TEXT_SEPARATORS
        self._writer: Any = None
        self._rows: list[dict[str, Any]] = []
        self._values = 0

    def add(self, **cells: Any) -> None:
        row = {}
        for name, value in cells.items():
            if isinstance(value, np.ndarray):
                row[tensor_name(name, value.shape)] = value.astype(np.float32).ravel()
            elif value is not None:
                row[name] = value
            self._values += np.size(value)
        self._rows.append(row)
        if self._values > BUFFER_VALUES:
            self.flush()

    def flush(self) -> None:
        if not self._rows:
            return
        table = pa.Table.from_pylist(self._rows)
        self._rows, self._values = [], 0
        self.write(table)

    def write(self, table: pa.Table) -> None:
        """Write these rows at once."""
        if self.is_text:
            table = pa.table([_as_text(cells) for cells in table.columns], table.column_names)
        if self._writer is None:
            self._writer = self._closing.enter_context(self._open(table.schema))
        self._writer.write_table(table)

    def _open(self, schema: pa.Schema) -> Any:
        if not self.is_text:
            # A long list of offered arms is stored once, however many rows have it.
            return parquet.ParquetWriter(self._path, schema, dictionary_pagesize_limit=2**30)
        options = csv.WriteOptions(delimiter=TEXT_SEPARATORS[self._suffix])
        return csv.CSVWriter(self._path, schema, write_options=options)


@contextmanager
def rows_to(path: Path) -> Iterator[Rows]:
    if not is_parquet(path) and path.suffix.lower() not in TEXT_SEPARATORS:
        raise ValueError(f"a log's name must end in .csv, .tsv or .parquet, unlike {path.name}")
    with atomic_write(path) as temporary, ExitStack() as closing:
        rows = Rows(temporary, path.suffix, closing)
        yield rows
        rows.flush()


def _as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_list(cells.type):
        return pc.binary_join(cells.cast(pa.list_(pa.string())), LIST_SEPARATOR)
    if pa.types.is_string(cells.type) or pa.types.is_dictionary(cells.type):
        return pc.replace_substring_regex(cells.cast(pa.large_string()), f"^{FORMULA}", r"'\1")
    return cells
