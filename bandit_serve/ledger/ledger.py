"""A shop's ledger: its settings, and its three kinds of record."""

import json
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from bandit_serve.ledger import schema
from bandit_serve.ledger.database import FILE, Database, locate, remember
from bandit_serve.ledger.items import Item, Items
from bandit_serve.ledger.pages import Pages
from bandit_serve.ledger.schema import FORMAT, shop
from bandit_serve.ledger.steps import Steps


class Ledger:
    """Any number of threads and processes may share one."""

    def __init__(self, folder: Path, database: str | None, may_create: bool) -> None:
        self._folder, self._url = folder, locate(folder, database)
        if self._url.database == str(folder / FILE) and not (
            may_create or (folder / FILE).exists()
        ):
            raise ValueError(f"there is no recommender in {folder}; give a catalogue to start one")
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self._db = Database(self._url)
        self.steps = Steps(self._db)
        self.items, self.pages = Items(self._db, self.steps), Pages(self._db, self.steps)

    def read(self) -> tuple[str, dict[str, Any]] | None:
        """The shop's random name and its settings, or None if there is no shop yet."""
        with self._db.reading() as db:
            if not sa.inspect(db).has_table(shop.name):
                return None
            if (found := db.scalar(sa.select(shop.c.format))) != FORMAT:
                raise ValueError(
                    f"the ledger of {self._folder} has format version {found}, and this release "
                    f"reads version {FORMAT}: it needs a newer cnn-ucb"
                )
            name, settings = db.execute(sa.select(shop.c.name, shop.c.settings)).one()
        return name, json.loads(settings)

    def create(self, settings: dict[str, Any], items: Iterable[Item], snapshot: Path) -> None:
        """All or nothing. If another process was first, its shop stands."""
        with self._db.writing(alone=True) as db:
            if sa.inspect(db).has_table(shop.name):
                return
            schema.metadata.create_all(db)
            first = {"name": secrets.token_hex(4), "format": FORMAT, "openings": 0, "step": 0}
            db.execute(shop.insert().values(**first, revision=0, settings=json.dumps(settings)))
            self.items.write(db, items)
            self.steps.write_first_snapshot(db, snapshot)

    def open(self, settings: dict[str, Any] | None = None) -> int:
        """Store any new settings, and return a number that no other opening has had."""
        values = {"settings": json.dumps(settings)} if settings else {}
        with self._db.writing(alone=True) as db:
            update = shop.update().values(openings=shop.c.openings + 1, **values)
            opening = db.execute(update.returning(shop.c.openings)).scalar_one()
        remember(self._folder, self._url)
        return opening

    def flush(self) -> None:
        """Make what has been committed safe from a power cut. PostgreSQL does so at each commit."""
        if self._db.is_sqlite:
            with self._db.reading() as db:
                db.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()

    def close(self) -> None:
        self._db.close()
