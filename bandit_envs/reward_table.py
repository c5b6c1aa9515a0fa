"""A table with a column of rewards for each arm as a bandit."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from bandit_envs.base import ROUNDS, Bandit, Observation
from bandit_envs.checks import check_number
from bandit_envs.readers.files import as_source, read_once
from bandit_envs.readers.tables import Table, encode, fit_features, read_table, row_ids
from bandit_envs.readers.tables.features import MAX_DEVIATIONS
from bandit_envs.readers.tables.meaning import Meaning, carried_by
from bandit_envs.readers.tables.table import ID_NAME, Column, as_columns
from bandit_envs.spaces import ContextSpace


class RewardTableBandit(Bandit):
    """Each round is a row of a file or a data frame, which says what every arm would pay.

    `rewards` gives those columns by name, by position, or by a pattern such as "Ad *". By default
    they are all the columns. The others are the context.

    Observation: a `ContextSpace` (C,) as in `TableBandit`, or a single 1 if there is no context.
    Action: a column of `rewards`. An arm whose cell is empty or `missing` is masked.
    Reward: its cell. Regret is against the row's best cell. With no context, rows are only noise
        around each column's mean, and so regret is in those means.
    """

    def __init__(
        self,
        path: Any,
        rewards: Column | Sequence[Column] = (),
        *,
        missing: float | None = None,
        like: Any = None,
        drop: Column | Sequence[Column] = (),
        categorical: Column | Sequence[Column] = (),
        header: bool | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        rounds: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        meaning, self._contexts, self._cells = _load(
            as_source(path),
            None if like is None else carried_by(like) or as_source(like),
            *map(as_columns, (rewards, drop, categorical)),
            missing=None if missing is None else check_number("missing", missing),
            header=header,
            separator=separator,
            decimal=decimal,
        )
        self.classes = list(meaning.classes)
        self._means = None if meaning.features else np.nanmean(self._cells, axis=0)
        self._has_gaps = bool(np.isnan(self._cells).any())
        space = ContextSpace(-MAX_DEVIATIONS, MAX_DEVIATIONS, self._contexts.shape[1:])
        rounds = min(ROUNDS, len(self._cells)) if rounds is None else rounds
        super().__init__(space, len(self.classes), rounds, render_mode)
        self._explain(**meaning.facts())

    def action_masks(self) -> np.ndarray | None:
        """Which arms have a reward in the row being shown; None if the table has no gaps."""
        return ~np.isnan(self._row) if self._has_gaps else None

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if np.isnan(cell := self._row[self._arm(action)]):
            raise ValueError(f"arm {action} has no reward in this row; see action_masks()")
        observation, _, terminated, truncated, info = super().step(action)
        return observation, float(cell), terminated, truncated, info

    def _draw(self) -> tuple[np.ndarray, np.ndarray]:
        index = self._in_shuffled_passes(len(self._cells))
        self._row = self._cells[index]
        expected = self._row if self._means is None else self._means
        return self._contexts[index].copy(), np.where(np.isnan(self._row), -np.inf, expected)


@read_once
def _load(
    source: Any,
    like: Any,
    rewards: tuple[Column, ...],
    drop: tuple[Column, ...],
    categorical: tuple[Column, ...],
    missing: float | None,
    **file_format: Any,
) -> tuple[Meaning, np.ndarray, np.ndarray]:
    """The meaning, the contexts (N, C) and the rewards (N, K)."""
    table = read_table(source, **file_format)
    if isinstance(like, Meaning):
        meaning = like
        meaning.check(table, drop, categorical)
        present = [name for name in drop if not isinstance(name, str) or table.get(name)]
        given = _arms(table, rewards, _usable(table, present))
        if given and set(given) != set(map(table.find, meaning.classes)):
            learnt = list(meaning.classes[:12])
            raise ValueError(f"rewards names {given[:12]}, but the agent learnt the arms {learnt}")
    elif like is None:
        table = table.not_measuring(map(table.find, (*drop, *categorical)))
        meaning = _fit(table, rewards, drop, categorical, missing)
    else:
        meaning, *_ = _load(like, None, rewards, drop, categorical, missing=missing, **file_format)
    if like is not None:
        table = meaning.measuring(table, meaning.classes)
    cells = _cells(table, meaning, missing)
    for arm in np.flatnonzero(np.isnan(cells).all(axis=0)):
        raise ValueError(f"{table.path}: the column {meaning.classes[arm]!r} holds no reward")
    contexts = encode(table, meaning.features) if meaning.features else np.ones((len(table), 1))
    if (empty := np.isnan(cells).all(axis=1)).any():
        warnings.warn(f"{table.path}: left out {empty.sum():,} rows with no reward", stacklevel=2)
    return meaning, contexts[~empty].astype(np.float32, copy=False), cells[~empty]


def _cells(table: Table, meaning: Meaning, missing: float | None) -> np.ndarray:
    names, advice = list(map(table.find, meaning.classes)), "; name the arms' columns in rewards"
    if meaning.decimal:
        table = replace(table, learnt_marks=dict.fromkeys(names, meaning.decimal))
    cells = np.column_stack([table.numbers(name, advice) for name in names])
    return cells if missing is None else np.where(cells == missing, np.nan, cells)


def _fit(
    table: Table,
    rewards: tuple[Column, ...],
    drop: tuple[Column, ...],
    categorical: tuple[Column, ...],
    missing: float | None,
) -> Meaning:
    codes = set(map(table.find, categorical))
    usable = _usable(table, drop, codes)
    arms = _arms(table, rewards, usable) or usable
    if len(set(arms)) < max(2, len(arms)):
        raise ValueError(f"{table.path}: rewards must be two or more different columns, not {arms}")
    bare = Meaning((), tuple(arms), table.decimal or table.evidence.mark)
    cells = _cells(table, bare, missing)
    played = table.take(np.flatnonzero(~np.isnan(cells).all(axis=1)))
    if not len(played):
        raise ValueError(f"{table.path} holds no reward")
    if not rewards:
        _check_default_arms(table, arms, cells, codes)
    taken = set(arms)
    context = [name for name in usable if name not in taken]
    return bare._replace(features=tuple(fit_features(played, context, codes)))


def _check_default_arms(table: Table, arms: list[str], cells: np.ndarray, codes: set[str]) -> None:
    """A column of ids, or one that counts a row's ratings, would pass for the best arm."""
    remedy = "name the arms' columns in rewards, or list the others under drop"
    for name in [name for name in arms if ID_NAME.search(name) or name in codes]:
        raise ValueError(f"{table.path}: the column {name!r} seems to be no arm; {remedy}")
    lows, highs = np.fmin.reduce(cells), np.fmax.reduce(cells)
    order = np.argsort(lows)
    gaps = np.flatnonzero(lows[order[1:]] > np.maximum.accumulate(highs[order[:-1]]))
    for gap in gaps[-1:]:
        apart = min(order[gap + 1 :], order[: gap + 1], key=len)
        warnings.warn(
            f"{table.path}: took {[arms[i] for i in apart[:12]]} for arms, though wholly outside "
            f"the range of the other columns. If that is wrong, {remedy}",
            stacklevel=2,
        )


def _usable(table: Table, drop: Iterable[Column], codes: Collection[str] = ()) -> list[str]:
    unused = {*map(table.find, drop), *row_ids(table, codes)}
    return [name for name in table.columns if name not in unused]


def _arms(table: Table, rewards: tuple[Column, ...], usable: list[str]) -> list[str]:
    return [name for given in rewards for name in _matches(table, given, usable)]


def _matches(table: Table, given: Column, usable: list[str]) -> list[str]:
    """The columns that fit a pattern, or else the one that is named."""
    if isinstance(given, str) and table.get(given) is None:
        fitting = [name for name in usable if fnmatchcase(name.casefold(), given.casefold())]
        return fitting or [table.find(given)]
    return [table.find(given)]
