"""Reading a log: one row for each arm that was shown, with its reward."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import numpy as np

from bandit_envs.readers.tables import Table, read_table
from bandit_envs.readers.tables.table import bare_name
from bandit_lab.logs.arms import NO_ARM, Arms, Offers, arms_path, read_arms, read_offers
from bandit_lab.logs.cells import read_rewards, read_times


@dataclass(frozen=True)
class Columns:
    """What a log calls its columns. `context` lists names, or patterns such as "user_*"."""

    time: str = "time"
    action: str = "action"
    reward: str = "reward"
    propensity: str = "propensity"
    position: str = "position"
    offered: str = "offered"
    context: str | Sequence[str] = "context*"
    id: str = "id"
    picture: str = "picture"

    @property
    def patterns(self) -> list[str]:
        return [self.context] if isinstance(self.context, str) else list(self.context)

    def mention(self, name: str) -> bool:
        roles = [self.time, self.action, self.reward, self.propensity, self.position, self.offered]
        return any(_matches(name, pattern) for pattern in roles + self.patterns)


@dataclass(frozen=True)
class Log:
    """Rows in order of time. `slots` are their positions, counted from 0."""

    context: Table
    times: np.ndarray
    rewards: np.ndarray
    propensities: np.ndarray
    slots: np.ndarray
    offers: Offers
    arms: Arms | None
    unused: list[str]

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        by_row = ("times", "rewards", "propensities", "slots", "offers")
        parts: dict[str, Any] = {name: getattr(self, name)[rows] for name in by_row}
        return replace(self, context=self.context.take(rows), **parts)

    @property
    def path(self) -> Path:
        return self.context.path

    def split(self, share: float = 0.5) -> tuple[Self, Self]:
        """The earliest `share` of the rows, and the rest. Rows of one moment stay together."""
        if not 0 < share < 1:
            raise ValueError(f"the share to learn from must be between 0 and 1, not {share!r}")
        starts = np.flatnonzero(np.diff(self.times)) + 1
        if not len(starts):
            raise ValueError(f"{self.path} can't be split: all its rows have the same time")
        cut = starts[np.abs(starts - share * len(self)).argmin()]
        return self[:cut], self[cut:]

    def after(self, time: float) -> Self:
        return self[np.searchsorted(self.times, time, side="right") :]


def read_log(
    path: str | Path,
    arms: str | Path | None = None,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    **columns: Any,
) -> Log:
    """Read a CSV, TSV or Parquet log. Other keywords name its columns; see `Columns`.

    `arms` is the file that describes the arms. By default, clicks.csv has clicks.arms.csv or none.
    """
    if unknown := columns.keys() - Columns.__annotations__.keys():
        raise ValueError(
            f"a log has no {min(unknown)!r}, only {', '.join(Columns.__annotations__)}"
        )
    names = Columns(**columns)
    table = read_table(
        path, header=True, separator=separator, decimal=decimal, wanted=names.mention
    )
    time, action, reward = map(table.find, (names.time, names.action, names.reward))
    propensity, position, offered = (
        table.find(columns[role]) if role in columns else table.get(role)
        for role in ("propensity", "position", "offered")
    )
    roles = {time, action, reward, propensity, position, offered}
    context = _context_columns(table, names.patterns, roles, required="context" in columns)

    if arms is None and arms_path(table.path).exists():
        arms = arms_path(table.path)
    described = None if arms is None else read_arms(arms, names.id, names.picture, action, decimal)
    offers = read_offers(table, action, offered, described)
    log = Log(
        context=replace(table, columns={name: table.columns[name] for name in context}),
        times=read_times(table, time),
        rewards=read_rewards(table, reward),
        propensities=table.numbers(propensity) if propensity else np.full(len(table), np.nan),
        slots=_read_slots(table, position, offers) if position else np.zeros(len(table), int),
        offers=offers,
        arms=described,
        unused=[
            name for name in [*table.columns, *table.skipped] if name not in {*roles, *context}
        ],
    )
    return log if (np.diff(log.times) >= 0).all() else log[np.argsort(log.times, kind="stable")]


def _context_columns(
    table: Table, patterns: list[str], roles: set[str | None], required: bool
) -> list[str]:
    free = [name for name in table.columns if name not in roles]
    chosen: set[str] = set()
    for pattern in patterns:
        matches = {name for name in free if _matches(name, pattern)}
        if required and not matches:
            others = [*free, *table.skipped][:12]
            raise ValueError(f"{table.path} has no context column {pattern!r} among {others}")
        chosen |= matches
    return [name for name in free if name in chosen]


def _matches(name: str, pattern: str) -> bool:
    return bare_name(name) == bare_name(pattern) or fnmatchcase(name.casefold(), pattern.casefold())


def _read_slots(table: Table, name: str, offers: Offers) -> np.ndarray:
    positions = table.numbers(name, "; the first position is 1")
    table.refuse(name, ~(positions >= 0) | (positions % 1 != 0), "is not a position: 1, 2, 3, ...")
    slots = positions - min(1, positions.min())
    on_offer = (offers.menus != NO_ARM).sum(axis=1)[offers.menu]
    table.refuse(name, slots >= on_offer, "is beyond the number of arms offered")
    return slots.astype(int)
