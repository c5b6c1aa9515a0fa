"""Reading a log: one row for each arm that was shown, with its reward."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from bandit_envs.readers.catalogues import Listing
from bandit_envs.readers.tables import Table, is_parquet, read_table
from bandit_envs.readers.tables.table import bare_name
from bandit_lab.logs.arms import NO_ARM, Offers, arms_path, column_names, read_arms, read_offers
from bandit_lab.logs.cells import NUMBERS, as_written, read_rewards, read_times
from bandit_lab.logs.identity import content_keys, event_keys
from bandit_lab.logs.ids import split_ids

# The columns that a log may lack, and what else each is usually called.
OPTIONAL = {"propensity": (), "position": (), "offered": (), "event": ("event_id",)}
CODES = "categorical"  # In this column a log may itself list the columns that hold codes.


@dataclass(frozen=True)
class Columns:
    """What a log calls its columns. `context` lists names, or patterns such as "user_*"."""

    time: str | None = "time"  # With None, the rows' order is their time.
    action: str = "action"
    reward: str = "reward"
    propensity: str | None = "propensity"
    position: str | None = "position"
    offered: str | None = "offered"
    event: str | None = "event"
    context: str | Sequence[str] | None = "context*"
    id: str = "id"
    picture: str = "picture"

    def __post_init__(self) -> None:
        for role, value in vars(self).items():
            optional = value is None and role in (*OPTIONAL, "time")
            if not (optional or role == "context" or isinstance(value, str)):
                raise ValueError(f"{role} must be the name of a column, not {value!r}")
        column_names("context", self.context)

    @property
    def patterns(self) -> list[str]:
        return [pattern for pattern in column_names("context", self.context) if pattern]

    def mention(self, name: str) -> bool:
        roles = [getattr(self, role) for role in ("time", "action", "reward", *OPTIONAL)]
        patterns = [*filter(None, roles), *sum(OPTIONAL.values(), ()), CODES, *self.patterns]
        return any(_matches(name, pattern) for pattern in patterns)


@dataclass(frozen=True)
class Log:
    """Rows in order of time. `slots` are their positions, counted from 0.

    `keys` tell a row from every other, in any log. They hash its event id, if the log has `events`.
    """

    context: Table
    times: np.ndarray
    rewards: np.ndarray
    propensities: np.ndarray
    slots: np.ndarray
    offers: Offers
    keys: np.ndarray
    events: pa.Array | None
    time_kind: str
    arms: Listing | None
    categorical: set[str]
    unused: list[str]

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        by_row = ("times", "rewards", "propensities", "slots", "offers", "keys")
        parts: dict[str, Any] = {name: getattr(self, name)[rows] for name in by_row}
        if self.events is not None:
            parts["events"] = self.events.take(np.arange(len(self))[rows])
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
    path: Any,
    arms: Any = None,
    *,
    categorical: str | Sequence[str] | None = (),
    separator: str | None = None,
    decimal: str | None = None,
    **columns: Any,
) -> Log:
    """Read a CSV, TSV or Parquet log, or a data frame. Other keywords name its `Columns`.

    `arms` is the file that describes the arms. By default, clicks.csv has clicks.arms.csv or none.
    `categorical` names columns of numbers that are codes, in the context or in the arms file.
    """
    if unknown := columns.keys() - Columns.__annotations__.keys():
        raise ValueError(
            f"a log has no {min(unknown)!r}, only {', '.join(Columns.__annotations__)}"
        )
    names, codes = Columns(**columns), column_names("categorical", categorical)
    table = _read_table(path, names, separator, decimal)
    time = names.time and _find_time(table, names.time)
    action, reward = table.find(names.action), table.find(names.reward)
    propensity, position, offered, event = (_find(table, role, columns) for role in OPTIONAL)
    if event and "event" not in columns:
        is_context = any(_matches(event, pattern) for pattern in names.patterns)
        if is_context or not _holds_event_ids(table, event, action, position):
            event = None
    roles = {time, action, reward, propensity, position, offered, event}
    in_context = _context_columns(table, names.patterns, roles, required="context" in columns)
    listed = [] if CODES in {*roles, *in_context} else _listed_codes(table)
    coded = {*filter(None, map(table.get, [*codes, *listed]))}.intersection(in_context)
    measurements = {time, reward, propensity, *in_context} - coded
    table = table.not_measuring(table.columns.keys() - measurements)
    context = replace(table, columns={name: table.columns[name] for name in in_context})

    if arms is None and arms_path(table.path).exists():
        arms = arms_path(table.path)
    if arms is not None:
        all_codes = [*codes, *listed]
        arms = read_arms(arms, names.id, names.picture, action, decimal, all_codes, separator)
    for name in codes:
        if not (context.get(name) or (arms and arms.features.get(name))):
            raise ValueError(f"categorical names {name!r}, which neither context nor arms have")
    if any(context.get(name) or (arms and arms.features.get(name)) for name in listed):
        roles.add(CODES)
    offers = read_offers(table, action, offered, arms)
    times, time_kind = read_times(table, time) if time else (table.rows.astype(float), NUMBERS)
    rewards = read_rewards(table, reward)
    propensities = table.numbers(propensity) if propensity else np.full(len(table), np.nan)
    slots = _read_slots(table, position, offers) if position else np.zeros(len(table), int)
    if event:
        keys = event_keys(table, event, slots)
    else:
        keys = content_keys(context, times, offers, slots, rewards, propensities)
    log = Log(
        *(context, times, rewards, propensities, slots, offers, keys),
        events=table.columns[event] if event else None,
        time_kind=time_kind,
        arms=arms,
        categorical=coded,
        unused=[c for c in [*table.columns, *table.skipped] if c not in {*roles, *in_context}],
    )
    return log if (np.diff(log.times) >= 0).all() else log[np.argsort(log.times, kind="stable")]


def as_log(log: Any) -> Log:
    """A log as it is; or a file or a data frame, read with the usual names of columns."""
    return log if isinstance(log, Log) else read_log(log)


def _read_table(path: Any, names: Columns, separator: str | None, decimal: str | None) -> Table:
    """Parquet holds a list of offered arms once, however often it recurs, and it stays so."""
    lists = None
    if isinstance(path, str | os.PathLike) and is_parquet(file := Path(path).expanduser()):
        lists = _text_column(file, names.offered)
    table = read_table(
        path,
        header=True,
        separator=separator,
        decimal=decimal,
        wanted=lambda name: name != lists and names.mention(name),
    )
    if lists:
        [cells] = parquet.read_table(table.path, columns=[lists], read_dictionary=[lists]).columns
        table = replace(table, columns=table.columns | {lists: cells.combine_chunks()})
    return as_written(table)


def _text_column(path: Path, name: str | None) -> str | None:
    try:
        schema = parquet.read_schema(path)
    except (OSError, pa.ArrowException):
        return None  # Reading the table says why.
    if name not in schema.names:
        return None
    kind = schema.field(name).type
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return name if kind in (pa.string(), pa.large_string()) else None


def _listed_codes(table: Table) -> list[str]:
    if CODES not in table.columns or pa.types.is_nested(table.columns[CODES].type):
        return []
    return split_ids(pa.array(table.codes(CODES)[0]))[0]


def _find_time(table: Table, name: str) -> str:
    try:
        return table.find(name)
    except ValueError as error:
        raise ValueError(f"{error}. If the rows' order is their time, set time=None") from None


def _find(table: Table, role: str, given: dict[str, Any]) -> str | None:
    """An optional column: the one that was named, or else one with a usual name."""
    if role in given:
        return given[role] and table.find(given[role])
    return next(filter(None, map(table.get, [role, *OPTIONAL[role]])), None)


def _holds_event_ids(table: Table, name: str, action: str, position: str | None) -> bool:
    """A column that is called event may as well say what kind of event a row is."""
    if table.columns[name].null_count:
        return False
    keys = table.codes(name)[1] + (len(table) * table.codes(position)[1] if position else 0)
    _, first, copies = np.unique(keys, return_index=True, return_inverse=True)
    actions = table.codes(action)[1]
    return 2 * len(first) >= len(table) and bool((actions[first][copies] == actions).all())


def _context_columns(
    table: Table, patterns: list[str], roles: set[str | None], required: bool
) -> list[str]:
    free = [name for name in table.columns if name not in roles]
    chosen: set[str] = set()
    for pattern in patterns:
        matches = {name for name in free if _matches(name, pattern)}
        matches -= {*table.index} - {table.get(pattern)}  # An index counts only by its own name.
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
