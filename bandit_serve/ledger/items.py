"""The items: their fields and pictures, and when each was live."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import sqlalchemy as sa
import xxhash

from bandit_lab.logs.fields import Fields
from bandit_serve.ledger.database import Database
from bandit_serve.ledger.schema import changes, items, pictures, shop
from bandit_serve.ledger.steps import Steps


class Item(NamedTuple):
    id: str
    fields: Fields
    picture: bytes | None  # A JPEG file.
    listed: str | None  # Its fingerprint in the catalogue. None leaves that as it is.
    revive: bool = True  # Whether it becomes live, if it has been retired.


class Items:
    def __init__(self, database: Database, steps: Steps) -> None:
        self._db, self._steps = database, steps

    def put(self, new: list[Item], step: dict[str, Any]) -> None:
        """Add or change items, along with the step that tells the agents."""
        with self._db.writing(alone=True) as db:
            self.write(db, new)
            self._steps.write(db, step)

    def write(self, db: sa.Connection, new: Iterable[Item]) -> None:
        insert, revision, new = self._db.insert(items), _next_revision(db), iter(new)
        update = {name: insert.excluded[name] for name in ("fields", "picture")}
        listed = sa.func.coalesce(insert.excluded.listed, items.c.listed)
        upsert = insert.on_conflict_do_update(
            index_elements=["id"], set_=update | {"listed": listed}
        )
        while batch := list(islice(new, 1000)):
            digests = [item.picture and xxhash.xxh3_128_hexdigest(item.picture) for item in batch]
            pairs = list(zip(batch, digests, strict=True))
            if files := [{"digest": digest, "data": i.picture} for i, digest in pairs if digest]:
                db.execute(self._db.insert(pictures).on_conflict_do_nothing(), files)
            rows = [
                {"id": i.id, "fields": json.dumps(i.fields), "picture": digest, "listed": i.listed}
                for i, digest in pairs
            ]
            db.execute(upsert, rows)
            _change(db, revision, [item.id for item in batch if item.revive], live=True)

    def retire(self, ids: list[str], unlist: bool = False) -> None:
        with self._db.writing(alone=True) as db:
            _change(db, _next_revision(db), ids, live=False)
            if unlist:
                forget = items.update().where(items.c.id == sa.bindparam("old")).values(listed=None)
                db.execute(forget, [{"old": name} for name in ids])

    def changes(self, since: int) -> tuple[int, list[tuple[int, str, bool]]]:
        """The latest revision; and in order each later change, as (revision, item, live)."""
        with self._db.reading() as db:
            latest = db.execute(sa.select(shop.c.revision)).scalar_one()
            query = sa.select(changes).where(changes.c.revision.between(since + 1, latest))
            return latest, list(map(tuple, db.execute(query.order_by(changes.c.revision))))

    def listed(self) -> dict[str, str]:
        """The fingerprints of the catalogue that was last passed."""
        with self._db.reading() as db:
            query = sa.select(items.c.id, items.c.listed).where(items.c.listed.is_not(None))
            return dict(map(tuple, db.execute(query)))

    def describe(self, ids: list[str] | None = None) -> Iterator[tuple[str, Fields, str | None]]:
        """The id, fields and picture's digest of these items, or of all."""
        query = sa.select(items.c.id, items.c.fields, items.c.picture)
        with self._db.reading() as db:
            rows = db.execute(query if ids is None else query.where(items.c.id.in_(ids))).all()
        return ((name, json.loads(fields), picture) for name, fields, picture in rows)

    def picture(self, digest: str) -> bytes:
        with self._db.reading() as db:
            query = sa.select(pictures.c.data).where(pictures.c.digest == digest)
            return db.execute(query).scalar_one()


def _next_revision(db: sa.Connection) -> int:
    update = shop.update().values(revision=shop.c.revision + 1)
    return db.execute(update.returning(shop.c.revision)).scalar_one()


def _change(db: sa.Connection, revision: int, ids: list[str], live: bool) -> None:
    if ids:
        db.execute(changes.insert(), [{"revision": revision, "item": i, "live": live} for i in ids])
