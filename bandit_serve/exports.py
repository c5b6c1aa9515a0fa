"""The ledger's pages as a click log, with its arms file and pictures."""

import json
import re
import time
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

from agents.files import atomic_write
from bandit_envs.readers.tables import Feature
from bandit_lab.logs.arms import arms_path
from bandit_lab.logs.encoding import CONTEXT_PREFIX
from bandit_lab.logs.fields import Fields, Value, column_of, number_or_nan
from bandit_lab.logs.ids import join_ids
from bandit_lab.logs.log import CODES
from bandit_lab.logs.table_writer import rows_to
from bandit_serve.learner import Learner
from bandit_serve.ledger import Ledger
from bandit_serve.ledger.pages import Impression

PAGES_AT_ONCE = 20_000
CSV_CHARACTERS = 2**26  # A text file repeats each list of candidates, so fewer rows go at once.


def export(ledger: Ledger, learner: Learner, path: Path, shop_name: str, until: float) -> int:
    """Write the pages that are learnt, or were shown `until` a time; return the number of rows."""
    batches = ledger.pages.settled(until, time.time(), PAGES_AT_ONCE)
    fields = _Columns(map(json.loads, ledger.pages.visitors()), learner.visitors.features)
    features, menus, rows = learner.encoding.arms or [], _Menus(ledger), 0
    of_items = _Columns((item for _, item, _ in ledger.items.describe()), features)
    codes = join_ids([*(CONTEXT_PREFIX + name for name in fields.codes), *of_items.codes])
    with rows_to(path) as log:
        for shown in batches:
            table = _table(shown, fields, menus, shop_name, codes)
            longest = max(map(len, table["offered"].chunk(0).dictionary.to_pylist()))
            step = max(1, CSV_CHARACTERS // longest) if log.is_text else len(table)
            for start in range(0, len(table), step):
                log.write(table[start : start + step])
            rows += len(shown)
        if not rows:
            log.write(_table([], fields, menus, shop_name, codes))
        _write_arms(
            ledger, path, features
        )  # Last, so that it has every item that the pages showed.
    if waiting := ledger.pages.count_waiting(since=until):
        warnings.warn(
            f"{path} leaves out {waiting:,} pages that still wait for rewards", stacklevel=3
        )
    return rows


class _Columns:
    """The fields of these rows as columns, of the kinds that the agent's features give them.

    Attributes:
        codes: The columns of text that a reader could take for numbers.
    """

    def __init__(self, rows: Iterable[Fields], features: Iterable[Feature]) -> None:
        self._numeric = {f.column: f for f in features if f.categories is None}
        names, texts, with_digits = set(), set(), set()
        for fields in rows:
            for name, value in fields.items():
                names.add(name)
                if isinstance(value, str | bool) and name not in self._numeric:
                    texts.add(name)
                if name not in with_digits and re.search(r"\d", str(value)):
                    with_digits.add(name)
        self._names, self._texts, self.codes = sorted(names), texts, sorted(texts & with_digits)

    def of(self, rows: list[Fields]) -> dict[str, pa.Array]:
        return {name: self._column(name, [row.get(name) for row in rows]) for name in self._names}

    def _column(self, name: str, values: list[Value | None]) -> pa.Array:
        if name in self._texts:
            return column_of(values, as_text=True)
        feature = self._numeric.get(name) or Feature(name, flag=False)
        numbers = {value: number_or_nan(feature, value) for value in set(values)}
        return pa.array([numbers[value] for value in values], pa.float64(), from_pandas=True)


class _Menus:
    """Each page's live candidates. Revisions are asked for nearly in order."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._latest = ledger, 0
        self._changes: list[tuple[int, str, bool]] = []
        self._live: dict[str, bool] = {}
        self._applied = 0

    def text(self, revision: int, candidates: str | None) -> str:
        if revision > self._latest:
            self._latest, later = self._ledger.items.changes(self._latest)
            self._changes += later
        if self._applied and self._changes[self._applied - 1][0] > revision:
            self._live, self._applied = {}, 0
        while self._applied < len(self._changes) and self._changes[self._applied][0] <= revision:
            _, name, self._live[name] = self._changes[self._applied]
            self._applied += 1
        names = self._live if candidates is None else json.loads(candidates)
        return join_ids(filter(self._live.get, names))


def _table(
    shown: list[Impression], fields: _Columns, menus: _Menus, shop: str, codes: str
) -> pa.Table:
    offers = sorted({(row.revision, row.candidates) for row in shown}, key=lambda offer: offer[0])
    texts: dict[str, int] = {}
    number = {offer: texts.setdefault(menus.text(*offer), len(texts)) for offer in offers}
    menu = pa.array([number[row.revision, row.candidates] for row in shown], pa.int32())
    microseconds = np.array([round(row.time * 1e6) for row in shown], np.int64)
    columns = {
        "event": pa.array([f"{shop}-{row.page}-{row.slot + 1}" for row in shown], pa.string()),
        "page": pa.array([row.page for row in shown], pa.string()),
        "time": pa.array(microseconds, pa.timestamp("us", "UTC")),
        "action": pa.array([row.item for row in shown], pa.string()),
        "position": pa.array([row.slot + 1 for row in shown], pa.int64()),
        "reward": pa.array([row.reward for row in shown], pa.float64()),
        "propensity": pa.array([row.propensity for row in shown], pa.float64()),
        "late": pa.array([row.late for row in shown], pa.bool_()),
        "offered": pa.DictionaryArray.from_arrays(menu, pa.array(list(texts), pa.string())),
    }
    parsed = {text: json.loads(text) for text in {row.visitor for row in shown}}
    for name, cells in fields.of([parsed[row.visitor] for row in shown]).items():
        columns[CONTEXT_PREFIX + name] = cells
    if codes:
        columns[CODES] = pa.repeat(codes, len(shown))
    return pa.table(columns)


def _write_arms(ledger: Ledger, log: Path, features: list[Feature]) -> None:
    ids, rows, digests = zip(*ledger.items.describe(), strict=True)
    columns = {"id": pa.array(ids, pa.string())}
    if digests[0]:
        folder = log.with_suffix(".pictures")
        folder.mkdir(0o700, exist_ok=True)
        for digest in set(digests):
            if not (file := folder / f"{digest}.jpg").exists():
                with atomic_write(file) as temporary:
                    temporary.write_bytes(ledger.items.picture(digest))
        columns["picture"] = pa.array([f"{folder.name}/{digest}.jpg" for digest in digests])
    columns |= _Columns(rows, features).of(list(rows))
    with rows_to(arms_path(log)) as arms:
        arms.write(pa.table(columns))
