"""The recommender: it ranks items, takes rewards, and learns, with all of it kept in a ledger."""

import json
import math
import os
import tempfile
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from agents.inputs import checks
from bandit_envs import Catalogue
from bandit_lab import logs
from bandit_lab.logs.fields import plain_fields
from bandit_lab.logs.ids import check_ids
from bandit_lab.logs.log import as_log
from bandit_serve import exports, imports, reports, visitors
from bandit_serve.errors import NotFound
from bandit_serve.learner import Learner
from bandit_serve.ledger import Item, Ledger
from bandit_serve.ledger.pages import Outcome
from bandit_serve.pictures import thumbnail
from bandit_serve.replica import Replica
from bandit_serve.settings import ShopSettings, load_options
from bandit_serve.shelf import Plan, Shelf
from bandit_serve.stock import Stock, check_item_ids, item_id, named_as

MAX_SLOTS = 100
ITEMS_A_STEP = 500


class Page(NamedTuple):
    """Each propensity is the chance that its item had of its slot."""

    id: str
    items: list[str]
    propensities: list[float]


class Recommender:
    """Opens the recommender in `folder`, or starts one there. Threads and processes may share it.

    Args:
        catalogue: A folder of pictures, a table, or a `Catalogue`. When it is passed again, only
            what has changed in it since takes effect.
        drop, categorical: The table's columns to leave out, and those whose numbers are codes.
        log: A click log to learn from, as `warm_start` takes it.
        database: A PostgreSQL URL. By default the ledger is an SQLite file in the folder.
        **settings: `wait`, `keep`, `agent`, `seed` and `visitor_size`, and any of the agent's.
            They are kept for the next opening, which may change `wait`, `keep` and `seed`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        catalogue: Any = None,
        *,
        drop: str | Sequence[str] = (),
        categorical: str | Sequence[str] = (),
        log: Any = None,
        database: str | None = None,
        **settings: Any,
    ) -> None:
        self.folder, self._closed = Path(folder).expanduser().absolute(), False
        log = log if log is None or isinstance(log, logs.Log) else logs.read_log(log)
        if (drop or categorical) and (catalogue is None or isinstance(catalogue, Catalogue)):
            raise ValueError("drop and categorical go with a catalogue that is a table")
        stock = None if catalogue is None else Stock(catalogue, drop, categorical)
        self._ledger = Ledger(self.folder, database, may_create=bool(stock or log))
        try:
            if not self._ledger.read():
                self._create(stock or (log and imports.stock_of(log)), settings)
            self._open(settings)
            if stock:
                learner = self._replica.learner
                self._restock(stock.like_first(learner.columns, learner.encoding.arms or []))
            if log:
                self.warm_start(log)
        except BaseException:
            self._ledger.close()
            raise

    def rank(
        self,
        visitor: Mapping[str, Any] | None = None,
        candidates: Iterable[str | int] | None = None,
        slots: int = 1,
    ) -> Page:
        """Fill a page from the candidates that are live, or from all items that are."""
        self._check_open()
        if isinstance(slots, bool) or not isinstance(slots, Integral) or not 0 < slots <= MAX_SLOTS:
            raise ValueError(f"slots must be a whole number from 1 to {MAX_SLOTS}, not {slots!r}")
        if isinstance(candidates, str | bytes) or not isinstance(candidates, Iterable | None):
            raise ValueError(f"candidates must be a list of ids, not {candidates!r:.80}")
        seen = visitors.as_json(visitor)
        listed = (
            None if candidates is None else json.dumps([*map(item_id, candidates)], default=repr)
        )
        while True:
            shelf, (rows, pages) = self._plan(seen, listed, int(slots))
            arms, ids = pages.draw(self._rng), shelf.known.ranker.ids
            items = [ids[row] for row in rows[arms].tolist()]
            propensities = pages.chances(0, arms, np.arange(len(arms))).tolist()
            page = self._ledger.pages.add(
                visitor=seen,
                candidates=listed,
                revision=shelf.revision,
                offered=len(rows),
                shown=json.dumps(items),
                propensities=repr(propensities),
            )
            if page:
                return Page(page, items, propensities)
            self._replica.refresh_items()  # Another process has added or retired some.

    def reward(self, id: str, item: str | int, value: float | Decimal = 1.0) -> Outcome:
        """Record what an item on a page earned.

        Returns "counted"; "repeated" if it has a reward, which stands; or "late" if the page has
        been learnt. A late reward is kept and exported, but not learnt.
        """
        self._check_open()
        value = float(value) if isinstance(value, Decimal) else value
        if not isinstance(value, Real | np.bool_) or not abs(value) <= checks.LARGEST:
            raise ValueError(
                f"a reward must be a number within ±{checks.LARGEST:g}, not {value!r:.40}"
            )
        self._replica.learner.agent.model.check(np.array([float(value)]))
        outcome, standing = self._ledger.pages.reward(id, item_id(item), float(value))
        if standing != value:
            warnings.warn("an item had a reward on that page already, which stands", stacklevel=2)
        return outcome

    def learn(self, pages: Iterable[str] = ()) -> int:
        """Learn from every page whose wait is over, and from these pages now. Return how many."""
        self._check_open()
        replica, ledger, early = self._replica, self._ledger, list(pages)
        for page in early:
            ledger.pages.require(page)
        with replica.lock:
            now, learnt = time.time(), 0
            while early and (count := ledger.pages.make_lesson(now, early)):
                learnt += count
            while not self._closed and (
                count := ledger.pages.make_lesson(now - self.settings.wait)
            ):
                learnt += count
                replica.keep_pace()
            replica.publish()
            replica.save_if_due()
            if (keep := self.settings.keep) < math.inf:
                ledger.pages.drop(before=now - keep)
                if ledger.steps.any_before(now - keep):  # They hold the visitors too.
                    replica.save(keep_steps=keep / 2)
            ledger.flush()
        return learnt

    def warm_start(self, log: Any) -> logs.Learnt:
        """Learn the rows of a click log, or of the file of one, that have not been learnt."""
        self._check_open()
        log = as_log(log)
        with self._replica.lock:
            self._replica.catch_up()
            new = imports.new_rows(log, self._replica.learner, self._name)
            for step in imports.steps_for(new, self._replica.learner):
                self._ledger.steps.append(step)
                self._replica.keep_pace()
            self._replica.publish()
        return logs.Learnt.of(log, new)

    def add(self, id: str | int, /, picture: Any = None, **fields: Any) -> None:
        """Add an item, or bring one back. One that exists keeps its record, and what isn't given.

        `picture` is a path, a file's bytes, a PIL image or uint8 pixels.
        """
        self._check_open()
        key = item_id(id)
        check_item_ids([key])
        self._replica.refresh_items()
        check_ids([key], known=self._replica.shelf.live)
        given = named_as(dict.fromkeys(fields, True), self._replica.learner.columns)
        values = named_as(plain_fields(fields), self._replica.learner.columns)
        visitors.check_limits(values)
        small = None if picture is None else thumbnail(picture)
        for _, old, digest in self._ledger.items.describe([key]):
            values = {name: value for name, value in old.items() if name not in given} | values
            small = small or (self._ledger.items.picture(digest) if digest else None)
        self._put([Item(key, values, small, listed=None)])

    def retire(self, id: str | int) -> None:
        """Stop showing an item. Its pages still take rewards, and `add` brings it back."""
        self._check_open()
        self._ledger.items.retire([self._require(id)])
        self._replica.refresh_items()

    def picture(self, id: str | int) -> bytes:
        """An item's picture, as a JPEG file of at most 256 pixels a side."""
        [(_, _, digest)] = self._ledger.items.describe([self._require(id)])
        if digest is None:
            raise NotFound(f"the item {id!r} has no picture")
        return self._ledger.items.picture(digest)

    def stats(self) -> list[dict[str, Any]]:
        """For each item, what has been learnt of it."""
        return reports.item_stats(self._latest(), self._ledger.pages.count_late())

    def overview(self, most: int = 60, best: bool = False) -> dict[str, Any]:
        """What the dashboard shows: totals, the lift, and the `most` shown or `best` items."""
        return reports.overview(self._latest(), self._ledger, self.settings, most, best)

    def export(self, path: str | os.PathLike[str]) -> int:
        """Write the pages whose wait is over as a click log, and return how many rows it has."""
        self._check_open()
        until = time.time() - self.settings.wait
        file = Path(path).expanduser()
        return exports.export(self._ledger, self._replica.learner, file, self._name, until)

    def check(self) -> None:
        """Raise an OSError if the ledger cannot be reached."""
        self._ledger.steps.latest()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        with self._replica.lock:
            try:
                self._replica.save_if_due(closing=True)
            except OSError as error:  # Nothing is lost: the next opening takes the steps again.
                warnings.warn(f"no snapshot was saved: {error}", stacklevel=2)
            self._ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _create(self, stock: Stock | None, given: dict[str, Any]) -> None:
        if stock is None:
            raise ValueError(
                f"there is no recommender in {self.folder}; give a catalogue to start one"
            )
        settings = ShopSettings.new(given, stock.has_pictures)
        items = stock.items(range(len(stock.fingerprints)))
        with tempfile.TemporaryDirectory() as folder:
            Learner.start(stock, items, settings).save(snapshot := Path(folder, "agent"))
            self._ledger.create(settings.to_json(), items, snapshot)

    def _open(self, given: dict[str, Any]) -> None:
        found = self._ledger.read()
        assert found
        self._name, kept = found[0], ShopSettings(**found[1])
        self._replica = Replica(self._ledger, load_options(given))
        self.settings = kept.reopened(given, self._replica.learner.agent.settings, self.folder)
        self._start_drawing(self.settings.to_json() if self.settings != kept else None)

    def _start_drawing(self, new_settings: dict[str, Any] | None = None) -> None:
        """Each opening and each fork has a stream of its own, even under one seed."""
        stream = np.random.SeedSequence(
            self.settings.seed, spawn_key=[self._ledger.open(new_settings)]
        )
        self._rng, self._process = np.random.default_rng(stream), os.getpid()

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError(f"the recommender in {self.folder} has been closed")
        if self._process != os.getpid():
            self._start_drawing()

    def _restock(self, stock: Stock) -> None:
        """Apply what has changed in the catalogue since it was last passed."""
        listed, ids = self._ledger.items.listed(), stock.listing.ids
        rows = [i for i, name in enumerate(ids) if listed.get(name) != stock.fingerprints[i]]
        if rows:
            check_ids(ids, known=self._replica.shelf.live)
        for start in range(0, len(rows), ITEMS_A_STEP):
            items = stock.items(rows[start : start + ITEMS_A_STEP])
            self._put([item._replace(revive=item.id not in listed) for item in items])
        if gone := sorted(listed.keys() - set(ids)):
            self._ledger.items.retire(gone, unlist=True)
            self._replica.refresh_items()
            warnings.warn(
                f"retired {len(gone):,} items that the catalogue no longer has", stacklevel=3
            )

    def _put(self, items: list[Item]) -> None:
        self._ledger.items.put(items, self._replica.learner.step_for(items))
        with self._replica.lock:
            self._replica.publish()

    def _plan(self, visitor: str, candidates: str | None, slots: int) -> tuple[Shelf, Plan]:
        replica = self._replica
        while True:
            shelf = replica.shelf
            try:
                return shelf, shelf.plan(visitor, candidates, slots)
            except ValueError:  # The items may be ones that another process has just added.
                replica.refresh_items()
                if replica.shelf.lacks_items:
                    with replica.lock:
                        replica.publish()
                if replica.shelf is shelf:
                    raise

    def _require(self, id: str | int) -> str:
        if (key := item_id(id)) not in self._replica.shelf.live:
            self._replica.refresh_items()
        if key not in self._replica.shelf.live:
            raise NotFound(f"there is no item {id!r:.80}")
        return key

    def _latest(self) -> Shelf:
        """With what other processes have learnt, unless that would mean waiting."""
        self._check_open()
        if self._replica.lock.acquire(blocking=False):
            try:
                self._replica.publish()
            finally:
                self._replica.lock.release()
        return self._replica.shelf
