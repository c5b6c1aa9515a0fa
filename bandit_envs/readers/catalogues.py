"""A catalogue from a table of items, or from a folder of pictures."""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_envs.catalogue import Catalogue
from bandit_envs.readers.pictures import SIZE, find_pictures, load_pictures, picture_shape

if TYPE_CHECKING:  # The table readers import pyarrow, so they load only when a table is read.
    from bandit_envs.readers.tables import Table


def read_catalogue(
    source: Any,
    size: int = SIZE,
    *,
    drop: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
) -> Catalogue:
    """Read the items of a table, or of a folder of pictures, whose ids are their relative paths.

    Args:
        source: A folder; a CSV, TSV or Parquet file; a pyarrow Table; or a data frame. A table has
            an `id` column, optionally `picture`, and any others as features. A picture's path is
            relative to the file's folder, or to the working folder for a table in memory.
        size: Pictures are stretched to a square of this side.
        drop: Columns to leave out.
        categorical: Columns of numbers that are codes.
        separator: That of a text file. By default it is found.
        decimal: The decimal mark, "." or ",". By default it is found.
    """
    if isinstance(source, str | os.PathLike) and (folder := Path(source).expanduser()).is_dir():
        if drop or categorical or separator or decimal:
            raise ValueError(
                f"{folder} is a folder, and the options are for the columns of a table"
            )
        return _from_folder(folder.absolute(), size)
    return from_table(item_table(source, separator, decimal), size, drop, categorical)


def item_table(source: Any, separator: str | None, decimal: str | None) -> Table:
    """A file, a pyarrow Table or a data frame as a table with named columns."""
    from bandit_envs.readers.tables import read_table, table_in_memory

    if isinstance(source, str | os.PathLike):
        return read_table(Path(source), header=True, separator=separator, decimal=decimal)
    return table_in_memory(source, decimal)


def from_table(
    table: Table, size: int, drop: str | Sequence[str], categorical: str | Sequence[str]
) -> Catalogue:
    picture_shape(size)
    ids = _ids(table)
    dropped = set(map(table.find, column_names(drop)))
    picture = table.get("picture")
    used = {table.find("id"), picture, *dropped}
    names, features = _features(
        table,
        [name for name in table.columns if name not in used],
        set(map(table.find, column_names(categorical))),
    )
    if picture is None or picture in dropped:
        return Catalogue(ids, features, feature_names=names)
    paths, pictures, picture_of = _pictures(table, picture, size)
    return Catalogue(ids, features, pictures, picture_of, feature_names=names, paths=paths)


def column_names(columns: str | Sequence[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def _from_folder(folder: Path, size: int) -> Catalogue:
    found = find_pictures(folder)
    paths, picture_of = _distinct(found)
    ids = [path.relative_to(folder).as_posix() for path in found]
    return Catalogue(ids, None, load_pictures(paths, size), picture_of, paths=paths)


def _ids(table: Table) -> list[str]:
    name = table.find("id")
    ids = table.texts(name, "where an id is needed")
    rows: dict[str, int] = {}
    for row, item in enumerate(ids):
        if (first := rows.setdefault(item, row)) != row:
            why = f"is also the id of data row {table.rows[first]}"
            table.refuse(name, np.arange(len(ids)) == row, why)
    return ids


def _features(
    table: Table, columns: list[str], categorical: Collection[str]
) -> tuple[list[str], np.ndarray]:
    """The features' names, and their values (N, F)."""
    from bandit_envs.readers.tables import encode, fit_features, row_ids

    numbering = row_ids(table)
    features = fit_features(table, [c for c in columns if c not in numbering], categorical)
    kept = {feature.column for feature in features}
    if unused := [column for column in columns if column not in kept]:
        warnings.warn(
            f"{table.path}: left out {', '.join(map(repr, unused))}. A column gives no feature if "
            "it numbers the rows, has one value, or is text that never repeats; list it under drop",
            stacklevel=4,
        )
    return [name for feature in features for name in feature.names], encode(table, features)


def _pictures(table: Table, name: str, size: int) -> tuple[list[Path], np.ndarray, np.ndarray]:
    """The distinct files, their pixels (U, 3, size, size), and each row's index (N,) among them."""
    from bandit_envs.readers.decoding import UnreadablePicture

    cells = table.texts(name, "where a picture is needed; give every item one, or drop the column")
    folder = table.path.absolute().parent
    # A table that was made on Windows has backslashes.
    files = {cell: folder / cell.replace("\\", "/") for cell in dict.fromkeys(cells)}
    missing = {cell for cell, path in files.items() if not os.path.isfile(path)}  # noqa: PTH113
    table.refuse(name, np.array([cell in missing for cell in cells]), f"is no file in {folder}")

    paths, picture_of = _distinct([files[cell] for cell in cells])
    try:
        return paths, load_pictures(paths, size), picture_of
    except (UnreadablePicture, PermissionError) as error:
        table.refuse(name, picture_of == paths.index(Path(error.filename)), f"is unusable: {error}")
        raise


def _distinct(paths: Sequence[Path]) -> tuple[list[Path], np.ndarray]:
    """The different files, however each is spelled or linked, and each path's index among them."""
    real = {path: path.resolve() for path in set(paths)}
    rows: dict[Path, int] = {}
    index = np.array([rows.setdefault(real[path], len(rows)) for path in paths])
    return list(rows), index
