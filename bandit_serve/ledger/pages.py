"""The pages that were shown, and their rewards."""

import json
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from bandit_serve.errors import NotFound
from bandit_serve.ledger.database import Database
from bandit_serve.ledger.schema import late, pages, rewards, shop, waiting
from bandit_serve.ledger.steps import Steps

LESSON_PAGES = 256  # A ranking may have to wait while these are marked as learnt.
TIME_DIGITS = 14

Outcome = Literal["counted", "repeated", "late"]


class Impression(NamedTuple):
    """One item on one page. `visitor` and `candidates` are JSON."""

    page: str
    time: float
    visitor: str
    candidates: str | None
    revision: int
    offered: int
    slot: int
    item: str
    propensity: float
    reward: float
    late: bool


class Pages:
    def __init__(self, database: Database, steps: Steps) -> None:
        self._db, self._steps = database, steps
        given = {c.name: sa.bindparam(c.name, type_=c.type) for c in pages.c if c.name != "learnt"}
        current = sa.select(*given.values(), sa.false()).where(shop.c.revision == given["revision"])
        self._insert = database.prepare(pages.insert().from_select([*given, "learnt"], current))

    def add(self, **page: Any) -> str | None:
        """Store a page, and return its id; or None, if items have changed since its `revision`."""
        page["id"] = _id_at(time.time()) + secrets.token_hex(8)
        return page["id"] if self._insert(page) else None

    def reward(self, page: str, item: str, value: float) -> tuple[Outcome, float]:
        """What became of the reward, and the value that stands."""
        with self._db.writing() as db:
            found = _find(db, page)
            if item not in (shown := json.loads(found.shown)):
                raise NotFound(f"the page {page!r} did not show the item {item!r:.80}")
            key = {"page": page, "slot": shown.index(item)}
            if (first := db.scalar(_FIND_REWARD, key)) is not None:
                return "repeated", first
            db.execute(rewards.insert(), key | {"value": value, "late": found.learnt})
            if found.learnt:
                count = self._db.insert(late).values(item=item, rewards=1)
                more = {"rewards": late.c.rewards + 1}
                db.execute(count.on_conflict_do_update(index_elements=["item"], set_=more))
        return "late" if found.learnt else "counted", value

    def require(self, page: str) -> None:
        with self._db.reading() as db:
            _find(db, page)

    def make_lesson(self, until: float, ids: Sequence[str] = ()) -> int:
        """Turn these waiting pages into a step, or else the oldest up to a time; and count them."""
        due = waiting & (pages.c.id.in_(ids) if ids else pages.c.id < _id_at(until + 1e-6))
        query = sa.select(pages).where(due).order_by(pages.c.id).limit(LESSON_PAGES)
        with self._db.writing(alone=True) as db:
            if not (rows := db.execute(query.with_for_update()).all()):
                return 0
            chosen = [row.id for row in rows]
            paid = _rewards(db, rewards.c.page.in_(chosen))
            db.execute(pages.update().where(pages.c.id.in_(chosen)).values(learnt=True))
            shown = [impression._replace(candidates=None) for impression in _unfold(rows, paid)]
            self._steps.write(db, {"impressions": shown})
        return len(rows)

    def settled(self, until: float, now: float, size: int) -> Iterator[list[Impression]]:
        """In batches, the pages before `now` that are learnt, or were shown `until` a time."""
        over = pages.c.learnt | (pages.c.id < _id_at(until + 1e-6))
        query = sa.select(pages).where(over, pages.c.id < _id_at(now + 1e-6))
        last = ""
        while True:
            with self._db.reading() as db:
                later = query.where(pages.c.id > last).order_by(pages.c.id).limit(size)
                if not (rows := db.execute(later).all()):
                    return
                paid = _rewards(db, rewards.c.page.between(rows[0].id, last := rows[-1].id))
            yield list(_unfold(rows, paid))

    def visitors(self) -> Iterator[str]:
        """Every distinct visitor, as JSON."""
        with self._db.reading() as db:
            yield from db.scalars(sa.select(pages.c.visitor).distinct())

    def count_waiting(self, since: float = 0) -> int:
        with self._db.reading() as db:
            query = sa.select(sa.func.count()).where(waiting, pages.c.id >= _id_at(since + 1e-6))
            return db.execute(query).scalar_one()

    def count_late(self) -> dict[str, int]:
        """By item, for all time."""
        with self._db.reading() as db:
            return dict(map(tuple, db.execute(sa.select(late))))

    def drop(self, before: float) -> None:
        """Drop the learnt pages of before this time, with their rewards."""
        old = sa.select(pages.c.id).where(pages.c.learnt, pages.c.id < _id_at(before))
        while True:
            with self._db.writing(alone=True) as db:
                if not (ids := db.scalars(old.limit(LESSON_PAGES).with_for_update()).all()):
                    return
                db.execute(rewards.delete().where(rewards.c.page.in_(ids)))
                db.execute(pages.delete().where(pages.c.id.in_(ids)))


_FIND_PAGE = (
    sa.select(pages.c.shown, pages.c.learnt)
    .where(pages.c.id == sa.bindparam("page"))
    .with_for_update()
)
_FIND_REWARD = sa.select(rewards.c.value).where(
    rewards.c.page == sa.bindparam("page"), rewards.c.slot == sa.bindparam("slot")
)

_Paid = dict[tuple[str, int], tuple[float, bool]]


def _find(db: sa.Connection, page: str) -> sa.Row:
    """It locks the page's row, which settles whether a reward or the lesson comes first."""
    is_id = isinstance(page, str) and re.fullmatch("[0-9a-f]{1,64}", page)
    if not (found := is_id and db.execute(_FIND_PAGE, {"page": page}).first()):
        raise NotFound(f"there is no page {page!r:.80}, or it has been dropped")
    return found


def _id_at(moment: float) -> str:
    """What the id of a page of this moment starts with, so that ids are in order of time."""
    return f"{int(max(0, moment) * 1e6):0{TIME_DIGITS}x}"


def _rewards(db: sa.Connection, where: sa.ColumnElement[bool]) -> _Paid:
    rows = db.execute(sa.select(rewards).where(where))
    return {(page, slot): (value, is_late) for page, slot, value, is_late in rows}


def _unfold(rows: Sequence[sa.Row], paid: _Paid) -> Iterator[Impression]:
    for page, visitor, candidates, revision, offered, shown, propensities, _ in rows:
        shared = page, int(page[:TIME_DIGITS], 16) / 1e6, visitor, candidates, revision, offered
        pairs = zip(json.loads(shown), json.loads(propensities), strict=True)
        for slot, pair in enumerate(pairs):
            yield Impression(*shared, slot, *pair, *paid.get((page, slot), (0.0, False)))
