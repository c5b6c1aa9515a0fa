"""The ledger's pages as a click log, with its arms file and pictures."""

import json
import time
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

from agents.files import atomic_write
from bandit_lab.logs.arms import arms_path
from bandit_lab.logs.encoding import CONTEXT_PREFIX
from bandit_lab.logs.fields import Fields, column_of
from bandit_lab.logs.ids import join_ids
from bandit_lab.logs.table_writer import rows_to
from bandit_serve.ledger import Ledger
from bandit_serve.ledger.pages import Impression

PAGES_AT_ONCE = 20_000
CSV_CHARACTERS = 2**26  # A text file repeats each list of candidates, so fewer rows go at once.


def export(ledger: Ledger, path: Path, shop_name: str, until: float) -> int:
    """Write the pages that are learnt, or were shown `until` a time; return the number of rows."""
    batches = ledger.pages.settled(until, time.time(), PAGES_AT_ONCE)
    fields, menus, rows = _kinds(map(json.loads, ledger.pages.visitors())), _Menus(ledger), 0
    with rows_to(path) as log:
        for shown in batches:
            table = _table(shown, fields, menus, shop_name)
            longest = max(map(len, table["offered"].chunk(0).dictionary.to_pylist()))
            step = max(1, CSV_CHARACTERS // longest) if log.is_text else len(table)
            for start in range(0, len(table), step):
                log.write(table[start : start + step])
            rows += len(shown)
        if not rows:
            log.write(_table([], fields, menus, shop_name))
        _write_arms(ledger, path)  # Last, so that it has every item that the pages showed.
    if waiting := ledger.pages.count_waiting(since=until):
        warnings.warn(
            f"{path} leaves out {waiting:,} pages that still wait for rewards", stacklevel=3
        )
    return rows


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


def _table(shown: list[Impression], fields: dict[str, bool], menus: _Menus, shop: str) -> pa.Table:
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
    for name, is_text in fields.items():
        values = [parsed[row.visitor].get(name) for row in shown]
        columns[CONTEXT_PREFIX + name] = column_of(values, is_text)
    return pa.table(columns)


def _kinds(rows: Iterable[Fields]) -> dict[str, bool]:
    """Each field's name, and whether it is ever anything but a number."""
    kinds: dict[str, bool] = {}
    for fields in rows:
        for name, value in fields.items():
            kinds[name] = kinds.get(name) or isinstance(value, str | bool)
    return dict(sorted(kinds.items()))


def _write_arms(ledger: Ledger, log: Path) -> None:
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
    for name, is_text in _kinds(rows).items():
        columns[name] = column_of([fields.get(name) for fields in rows], is_text)
    with rows_to(arms_path(log)) as arms:
        arms.write(pa.table(columns))
