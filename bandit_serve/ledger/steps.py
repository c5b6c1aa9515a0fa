"""The numbered steps that every agent takes, and a snapshot of one that has taken the first."""

import json
import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from bandit_serve.ledger.database import Database
from bandit_serve.ledger.schema import shop, snapshots, steps

PART_BYTES = 2**18  # A ranking may have to wait while one part is written.


class Steps:
    def __init__(self, database: Database) -> None:
        self._db = database

    def append(self, body: dict[str, Any]) -> None:
        with self._db.writing(alone=True) as db:
            self.write(db, body)

    def write(self, db: sa.Connection, body: dict[str, Any]) -> None:
        """Append a step, in a transaction that is alone."""
        number = db.scalar(shop.update().values(step=shop.c.step + 1).returning(shop.c.step))
        db.execute(
            steps.insert(), {"number": number, "time": time.time(), "body": json.dumps(body)}
        )

    def latest(self) -> tuple[int, int]:
        """The number of the last step, and of the last that the snapshot holds."""
        with self._db.reading() as db:
            step, saved = db.execute(sa.select(shop.c.step, shop.c.snapshot_step)).one()
        return step, saved

    def read(self, number: int) -> dict[str, Any] | None:
        """None if the step has been dropped, as the snapshot holds it."""
        with self._db.reading() as db:
            body = db.scalar(sa.select(steps.c.body).where(steps.c.number == number))
        if body is None and self.latest()[1] < number:
            raise OSError(f"the ledger is damaged: it lacks step {number}")
        return body and json.loads(body)

    def any_before(self, moment: float) -> bool:
        with self._db.reading() as db:
            oldest = db.scalar(sa.select(steps.c.time).order_by(steps.c.number).limit(1))
        return oldest is not None and oldest < moment

    def read_snapshot(self, path: Path) -> None:
        with self._db.reading() as db:
            name = None
            # If another process has replaced it meanwhile, parts may be missing.
            while name != (name := db.scalar(sa.select(shop.c.snapshot))):
                query = sa.select(snapshots.c.data).where(snapshots.c.name == name)
                with path.open("wb") as file:
                    part = 0
                    while data := db.scalar(query.where(snapshots.c.part == part)):
                        part += 1
                        file.write(data)

    def write_first_snapshot(self, db: sa.Connection, path: Path) -> None:
        for part in _parts(path, "first", 0):
            db.execute(snapshots.insert(), part)
        db.execute(shop.update().values(snapshot="first", snapshot_step=0))

    def write_snapshot(self, path: Path, step: int) -> None:
        """Put the file in the snapshot's place, unless a later one has taken that."""
        name = secrets.token_hex(8)
        try:
            for part in _parts(path, name, step):
                with self._db.writing() as db:
                    db.execute(snapshots.insert(), part)
            with self._db.writing(alone=True) as db:
                later = shop.update().where(shop.c.snapshot_step < step)
                db.execute(later.values(snapshot=name, snapshot_step=step))
        finally:
            # Also what a killed process left. A later one may still be being written.
            outdated = snapshots.c.step <= sa.select(shop.c.snapshot_step).scalar_subquery()
            unused = snapshots.c.name != sa.select(shop.c.snapshot).scalar_subquery()
            self._db.delete(snapshots, unused & (outdated | (snapshots.c.name == name)), each=4)

    def drop(self, before: float) -> None:
        """Drop the steps of before this time that the snapshot holds."""
        saved = steps.c.number <= sa.select(shop.c.snapshot_step).scalar_subquery()
        self._db.delete(steps, saved & (steps.c.time < before), each=16)


def _parts(path: Path, name: str, step: int) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        for part, data in enumerate(iter(lambda: file.read(PART_BYTES), b"")):
            yield {"name": name, "part": part, "step": step, "data": data}
