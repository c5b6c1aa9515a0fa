"""Tables in memory, and the index that pandas keeps beside a frame's columns."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from bandit_envs.readers.tables.cells import spelt

# A level of an index as pandas describes it to Arrow: a column's name, or a range of numbers.
Level = str | dict[str, Any]


def as_arrow(data: Any) -> tuple[pa.Table, list[Level]]:
    """A data frame, a dict of columns or anything that Arrow reads, and the levels of its index."""
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        columns = [(str(name), _unpacked(values)) for name, values in data.items()]
        index = {
            str(name): _unpacked(data.index.get_level_values(level))
            for level, name in enumerate(data.index.names)
            if name is not None and name not in data.columns
        }
        names, values = zip(*columns, *index.items(), strict=True)
        return pa.table(list(map(_cells, values)), list(names)), list(index)
    if isinstance(data, Mapping):
        data = {name: _cells(values) for name, values in data.items()}
    table = pa.table(data)
    return table, index_levels(table.schema)


def index_levels(schema: pa.Schema) -> list[Level]:
    return (schema.pandas_metadata or {}).get("index_columns", [])


def with_named_index(
    columns: dict[str, pa.Array], levels: list[Level], rows: int
) -> tuple[dict[str, pa.Array], list[str]]:
    """The columns with just those levels that have a name, and these names."""
    columns, names = dict(columns), []
    for level in levels:
        if isinstance(level, dict):
            numbers = np.arange(level["start"], level["stop"], level["step"])
            # The description outlives a filter, after which it is of other rows.
            if level["name"] not in (None, *columns) and len(numbers) == rows:
                names.append(str(level["name"]))
                columns[names[-1]] = pa.array(numbers)
        elif re.fullmatch(r"__index_level_\d+__", level):
            columns.pop(level, None)
        else:
            names.append(level)
    return columns, names


def _unpacked(values: Any) -> Any:
    """Arrow refuses sparse columns, and makes structs of the ranges that `pandas.cut` gives."""
    is_packed = values.dtype.name.startswith(("Sparse", "category", "interval"))
    return values.to_numpy(object) if is_packed else values


def _cells(values: Any) -> pa.Array | pa.ChunkedArray:
    """Objects that have no one Arrow type, such as paths, are the text that a CSV would hold."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        texts = spelt([None if str(cell) in ("nan", "<NA>", "NaT") else cell for cell in values])
    # Several values in a cell make no category: as a struct, the column can only be left out.
    several = any(isinstance(cell, dict | list | tuple | np.ndarray) for cell in values)
    return pa.StructArray.from_arrays([texts], ["objects"]) if several else texts
