"""A log's arms: the file that describes them, and which ones each row was offered."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from bandit_envs.readers.catalogues import Listing, listing_of
from bandit_envs.readers.tables import LIST_SEPARATOR, Table, as_columns, read_table
from bandit_lab.logs.cells import as_written
from bandit_lab.logs.ids import in_order, log_ids, lookalikes, split_ids

NO_ARM = -1
MAX_MENU_CELLS = 200_000_000


@dataclass(frozen=True)
class Offers:
    """Row i was offered the arms `menus[menu[i]]`, and showed the one at `places[i]` among them.

    `menus` (M, K) index `ids`, and shorter ones are padded with NO_ARM.
    """

    ids: list[str]
    menus: np.ndarray
    menu: np.ndarray
    places: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return replace(self, menu=self.menu[rows], places=self.places[rows])

    @property
    def shown(self) -> np.ndarray:
        """Each row's arm (N,), as an index into `ids`."""
        return self.menus[self.menu, self.places]


def arms_path(log: Path) -> Path:
    return log.with_suffix(".arms" + log.suffix)


def read_arms(
    path: Any,
    id: str = "id",
    picture: str = "picture",
    action: str = "action",
    decimal: str | None = None,
    categorical: str | Collection[str] | None = (),
    separator: str | None = None,
) -> Listing:
    """Read an arms file. Those of its columns that are `categorical` hold codes.

    Its ids are in the column `id`, or in one named as the log's `action`, or else in the first
    that can hold them. It may have the log's `separator`, or else one of the usual ones.
    """
    table = as_written(read_table(path, header=True, decimal=decimal, likely_separator=separator))
    pictures = table.get(picture) if picture == "picture" else table.find(picture)
    key = table.find(id) if id != "id" else table.get(action) or table.get(id)
    if key and id == "id" and len(table.codes(key)[0]) < len(table):
        key = table.get(id) or key  # A column that is called action may be a feature.
    key = key or _likely_ids(table, pictures)
    written = table.texts(key, "where an id is needed")
    ids, codes = table.ids(key, as_written=set(log_ids(written)))
    table.refuse(key, codes != np.arange(len(codes)), "is listed twice")
    coded = {*filter(None, map(table.get, column_names("categorical", categorical)))}
    return listing_of(table.not_measuring({key, *coded}), ids, pictures, {key, "#0"}, coded)


def column_names(option: str, columns: Any) -> list[str]:
    """The one name, or several or none, that an option gives."""
    names = as_columns(columns)
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"{option} must be the name of a column, or several, not {columns!r}")
    return list(names)


def read_offers(table: Table, action: str, offered: str | None, arms: Listing | None) -> Offers:
    """With no `offered` column, every row was offered every arm."""
    described = set(arms.ids if arms else ())
    shown_ids, shown = table.ids(action, as_written=described)
    lists, menu = _menus(table, offered, described)
    listed_ids, in_menu, listed = split_ids(lists, as_written=described)
    seen = {*shown_ids, *listed_ids}
    ids = arms.ids if arms else in_order(seen)
    index = {id: i for i, id in enumerate(ids)}
    unlisted = sorted(seen - index.keys()) if arms else ids
    if unlisted and (complaint := lookalikes(unlisted, ids, table.path)):
        raise ValueError(complaint)
    if arms and unlisted:
        raise ValueError(f"{table.path} has the arm {unlisted[0]!r}, and {arms.features.path} not")
    shown = np.array([index[id] for id in shown_ids])[shown]
    if not offered:
        return Offers(ids, np.arange(len(ids))[None], menu, shown)

    listed = np.array([index[id] for id in listed_ids], int)[listed]
    pairs, first = np.unique(in_menu * len(ids) + listed, return_index=True)
    wanted = menu * len(ids) + shown
    why = f"is not among the arms in {offered!r}, which lists ids like a{LIST_SEPARATOR}b"
    table.refuse(action, ~np.isin(wanted, pairs), why)
    kept = np.sort(first)  # An arm that a list repeats is offered once.
    in_menu, listed = in_menu[kept], listed[kept]
    places = np.arange(len(kept)) - np.searchsorted(in_menu, in_menu)
    if len(lists) * (places.max() + 1) > MAX_MENU_CELLS:
        raise ValueError(f"{table.path}: the lists in {offered!r} exceed {MAX_MENU_CELLS:,} arms")
    menus = np.full((len(lists), places.max() + 1), NO_ARM, np.int32)
    menus[in_menu, places] = listed
    return Offers(ids, menus, menu, places[kept.searchsorted(first[pairs.searchsorted(wanted)])])


def _menus(table: Table, offered: str | None, as_written: set[str]) -> tuple[pa.Array, np.ndarray]:
    """The distinct lists of arms, and each row's index (N,) among them."""
    if offered is None:
        return pa.array([""]), np.zeros(len(table), int)
    if pa.types.is_dictionary((cells := table.columns[offered]).type):
        table.refuse(offered, cells.is_null(), "where an id is needed")
        return cells.dictionary, cells.indices.to_numpy().astype(int)
    texts, menu = table.ids(offered, as_written)
    return pa.array(texts, pa.large_string()), menu


def _likely_ids(table: Table, picture: str | None) -> str:
    """A column whose cells all differ: text, or else numbers."""
    names = [name for name in table.columns if name not in (picture, "#0")]
    distinct = [name for name in names if len(table.codes(name)[0]) == len(table)]
    likely = [name for name in distinct if not table.is_numeric(name)] or distinct
    if len(likely) > 1:
        warnings.warn(f"{table.path}: took {likely[0]!r} for the ids; id= names them", stacklevel=3)
    return likely[0] if likely else table.find("id")
