"""A catalogue from a table of items, or from a folder of pictures."""

from __future__ import annotations

import os
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bandit_envs.catalogue import Catalogue
from bandit_envs.readers.pictures import SIZE, find_pictures, load_pictures, picture_shape

if TYPE_CHECKING:  # The table readers import pyarrow, so they load only when a table is read.
    from bandit_envs.readers.tables import Feature, Table


@dataclass(frozen=True)
class Listing:
    """Items as they were written down: ids, pictures' paths, and columns that are not yet encoded.

    `categorical` names the columns of numbers that are codes.
    """

    ids: list[str]
    pictures: list[Path] | None
    features: Table
    categorical: Collection[str] = ()
    picture_cells: Table | None = None  # So that an error can name the row of a bad picture.

    def take(self, rows: np.ndarray) -> Listing:
        return Listing(
            [self.ids[row] for row in rows],
            self.pictures and [self.pictures[row] for row in rows],
            self.features.take(rows),
            self.categorical,
            self.picture_cells and self.picture_cells.take(rows),
        )

    def fit(self, advice: str = "; list it under drop") -> list[Feature]:
        """The encoding of the columns, with a warning about those that give no feature."""
        from bandit_envs.readers.tables import fit_features, row_ids

        table = self.features
        numbering = row_ids(table)
        useful = [name for name in table.columns if name not in numbering]
        features = fit_features(table, useful, self.categorical)
        kept = {feature.column for feature in features}
        if unused := [column for column in table.columns if column not in kept]:
            warnings.warn(
                f"{table.path}: left out {', '.join(map(repr, unused))}. A column gives no feature "
                f"if it numbers the rows, has one value, or is text that never repeats{advice}",
                stacklevel=4,
            )
        return features

    def catalogue(self, features: Sequence[Feature], size: int, spare: int = 0) -> Catalogue:
        """The items under this encoding, with their pictures read."""
        from bandit_envs.readers.tables import encode

        names = [name for feature in features for name in feature.names]
        values = encode(self.features, features)
        paths, pictures, picture_of = self._read_pictures(size) if self.pictures else [None] * 3
        more: dict[str, Any] = {"paths": paths, "spare": spare, "listing": self}
        return Catalogue(self.ids, values, pictures, picture_of, feature_names=names, **more)

    def _read_pictures(self, size: int) -> tuple[Any, ...]:
        """The distinct files, their (U, 3, size, size) pixels, and each item's index among them."""
        from bandit_envs.readers.decoding import UnreadablePicture

        paths, picture_of = _distinct(self.pictures or [])
        try:
            return paths, load_pictures(paths, size), picture_of
        except (UnreadablePicture, PermissionError) as error:
            if cells := self.picture_cells:
                wrong = picture_of == paths.index(Path(error.filename))
                cells.refuse(cells.find(0), wrong, f"is unusable: {error}")
            raise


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
    picture_shape(size)
    listing = read_listing(source, drop, categorical, separator, decimal)
    return listing.catalogue(listing.fit(), size)


def read_listing(
    source: Any,
    drop: str | Sequence[str] = (),
    categorical: str | Sequence[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
) -> Listing:
    """The first half of `read_catalogue`, which opens no picture."""
    from bandit_envs.readers.tables import Table, as_columns

    if isinstance(source, str | os.PathLike) and (folder := Path(source).expanduser()).is_dir():
        if as_columns(drop) or as_columns(categorical) or separator or decimal:
            raise ValueError(
                f"{folder} is a folder, and the options are for the columns of a table"
            )
        found = find_pictures(folder := folder.absolute())
        ids = [path.relative_to(folder).as_posix() for path in found]
        return Listing(ids, found, Table(folder, {}, np.arange(1, len(ids) + 1)))
    return read_items(source, drop, categorical, separator, decimal)[1]


def read_items(
    source: Any,
    drop: str | Sequence[str],
    categorical: str | Sequence[str],
    separator: str | None,
    decimal: str | None,
    hidden: Sequence[str] = (),
) -> tuple[Table, Listing]:
    """A file or a data frame, and its items. `hidden` columns are measurements but no features."""
    from bandit_envs.readers.tables import as_columns, read_table

    table = read_table(source, header=True, separator=separator, decimal=decimal)
    ids, skip = _ids(table), {table.find("id"), *map(table.find, as_columns(drop))}
    codes = set(map(table.find, as_columns(categorical)))
    table = table.not_measuring(skip | codes)
    skip.update(map(table.find, hidden))
    listing = listing_of(table, ids, table.get("picture"), skip, codes)
    if listing.pictures and (cells := listing.picture_cells):
        missing = {path for path in set(listing.pictures) if not os.path.isfile(path)}  # noqa: PTH113
        wrong = np.array([path in missing for path in listing.pictures])
        cells.refuse(cells.find(0), wrong, f"is no file in {table.path.absolute().parent}")
    return table, listing


def listing_of(
    table: Table, ids: list[str], picture: str | None, skip: set[str], categorical: Collection[str]
) -> Listing:
    """The table's items. Every column but `picture`, an index and those to `skip` is a feature."""
    unused = {picture, *skip, *(name for name in table.index if name not in categorical)}
    columns = {name: cells for name, cells in table.columns.items() if name not in unused}
    features = replace(table, columns=columns, index=())
    if picture is None or picture in skip:
        return Listing(ids, None, features, categorical)
    why = "where a picture is needed; give every item one, or drop the column"
    cells, folder = table.texts(picture, why), table.path.absolute().parent
    # A table that was made on Windows has backslashes.
    files = {cell: folder / cell.replace("\\", "/") for cell in dict.fromkeys(cells)}
    picture_cells = replace(table, columns={picture: table.columns[picture]}, index=())
    return Listing(ids, [files[cell] for cell in cells], features, categorical, picture_cells)


def _ids(table: Table) -> list[str]:
    name = table.find("id")
    ids = table.texts(name, "where an id is needed")
    rows: dict[str, int] = {}
    for row, item in enumerate(ids):
        if (first := rows.setdefault(item, row)) != row:
            why = f"is also the id of data row {table.rows[first]}"
            table.refuse(name, np.arange(len(ids)) == row, why)
    return ids


def _distinct(paths: Sequence[Path]) -> tuple[list[Path], np.ndarray]:
    """The different files, however each is spelled or linked, and each path's index among them."""
    real = {path: path.resolve() for path in set(paths)}
    rows: dict[Path, int] = {}
    index = np.array([rows.setdefault(real[path], len(rows)) for path in paths])
    return list(rows), index
