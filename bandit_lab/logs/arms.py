"""A log's arms: the file that describes them, and which ones each row was offered."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from bandit_envs.readers.tables import LIST_SEPARATOR, Table, read_table
from bandit_envs.readers.tables.table import as_id

NO_ARM = -1
MAX_MENU_CELLS = 200_000_000


@dataclass(frozen=True)
class Arms:
    """An arms file: each arm's id, and its picture or its columns of features."""

    ids: list[str]
    pictures: list[Path] | None
    features: Table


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
    path: str | Path,
    id: str = "id",
    picture: str = "picture",
    action: str = "action",
    decimal: str | None = None,
) -> Arms:
    """Read an arms file. Its ids are in the column `id`, or in one named as the log's `action`."""
    table = read_table(path, header=True, decimal=decimal)
    key = table.find((id == "id" and table.get(action)) or id)
    ids, codes = table.ids(key)
    table.refuse(key, codes != np.arange(len(codes)), "is listed twice")

    pictures = None
    if column := table.get(picture) if picture == "picture" else table.find(picture):
        table.refuse(column, table.columns[column].is_null(), "where a picture's path is needed")
        pictures = [table.path.parent / str(name) for name in table.columns[column].to_pylist()]
    features = {
        name: cells
        for name, cells in table.columns.items()
        if name not in (key, "#0") and pictures is None
    }
    return Arms(ids, pictures, replace(table, columns=features))


def read_offers(table: Table, action: str, offered: str | None, arms: Arms | None) -> Offers:
    """With no `offered` column, every row was offered every arm."""
    shown_ids, shown = table.ids(action)
    texts, menu = table.ids(offered) if offered else ([], np.zeros(len(table), int))
    seen = {*shown_ids, *(as_id(id) for text in texts for id in text.split(LIST_SEPARATOR))} - {""}
    ids = arms.ids if arms else _in_order(seen)
    index = {id: i for i, id in enumerate(ids)}
    if arms and (unknown := seen - index.keys()):
        raise ValueError(f"{table.path} has the arm {min(unknown)!r}, and {arms.features.path} not")
    shown = np.array([index[id] for id in shown_ids])[shown]
    if not offered:
        return Offers(ids, np.arange(len(ids))[None], menu, shown)

    width = max(text.count(LIST_SEPARATOR) for text in texts) + 1
    if len(texts) * width > MAX_MENU_CELLS:
        raise ValueError(f"{table.path}: the lists in {offered!r} exceed {MAX_MENU_CELLS:,} arms")
    menus = np.full((len(texts), width), NO_ARM, np.int32)
    for row, text in zip(menus, texts, strict=True):
        listed = dict.fromkeys(filter(None, map(as_id, text.split(LIST_SEPARATOR))))
        row[: len(listed)] = [index[id] for id in listed]
    places = np.full(len(table), NO_ARM)
    for place in range(width):
        places[menus[menu, place] == shown] = place
    why = f"is not among the arms in {offered!r}, which lists ids like a{LIST_SEPARATOR}b"
    table.refuse(action, places == NO_ARM, why)
    return Offers(ids, menus, menu, places)


def _in_order(ids: set[str]) -> list[str]:
    """As environments order their classes, so that an agent from one keeps its actions.

    >>> _in_order({"10", "2", "-1"}), _in_order({"cat", "bird"})
    (['-1', '2', '10'], ['bird', 'cat'])
    """
    numbered = all(re.fullmatch(r"-?[0-9]+", id) for id in ids)
    return sorted(sorted(ids), key=int if numbered else str)
