"""Connections and transactions. All that differs between SQLite and PostgreSQL is here."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from agents.files import atomic_write
from bandit_serve.errors import needing

FILE, ADDRESS = "ledger.sqlite", "database.txt"
BUSY_SECONDS = 60
LOCK = 0x62616E646974  # Any number that other programs in the database don't lock.


def locate(folder: Path, database: str | None) -> sa.URL:
    """The database that was named, or else the one that the folder was last opened with."""
    own = sa.URL.create("sqlite", database=str(folder / FILE))
    kept = (folder / ADDRESS).read_text().strip() if (folder / ADDRESS).exists() else None
    if not (text := database or kept):
        return own
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise ValueError("database must be a URL like postgresql://user@host/name") from None
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        url = url.set(database=str(Path(url.database or "").absolute()))
    elif url.drivername not in ("postgres", "postgresql", "postgresql+psycopg"):
        raise ValueError(f"database must be PostgreSQL or an SQLite file, not {url.drivername}")
    else:
        url = url.set(drivername="postgresql+psycopg")
    if url != own and (folder / FILE).exists():
        raise ValueError(f"{folder} has a ledger of its own; use another folder for that database")
    return url


def remember(folder: Path, url: sa.URL) -> None:
    """Note the database in the folder, without its password."""
    if url.database != str(folder / FILE):
        bare = url._replace(password=None).difference_update_query(["password"])
        with atomic_write(folder / ADDRESS) as temporary:
            temporary.write_text(bare.render_as_string() + "\n")


class Database:
    """A failure of the database is raised as an OSError."""

    def __init__(self, url: sa.URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.insert = sqlite.insert if self.is_sqlite else postgresql.insert
        if self.is_sqlite:
            with suppress(FileExistsError):  # SQLite gives its other files the same mode.
                Path(url.database or "").touch(0o600, exist_ok=False)
        with needing("postgres"):
            self._engine = sa.create_engine(
                url,
                isolation_level="AUTOCOMMIT",
                hide_parameters=True,
                max_overflow=45,
                connect_args={"timeout": BUSY_SECONDS} if self.is_sqlite else {},
            )
        if self.is_sqlite:
            sa.event.listen(self._engine, "connect", _set_up_sqlite)
        # SQLite has one writer at a time, and threads queue far better on a lock than in it.
        self._turn = threading.Lock()
        self._writer: sa.Connection | None = None
        _open.add(self)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Each statement is a transaction of its own."""
        with _as_os_error(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self, alone: bool = False) -> Iterator[sa.Connection]:
        """One transaction. Those that are `alone` take turns, in all processes."""
        with self._one_writer() if self.is_sqlite else self.reading() as connection:
            try:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
                if alone and not self.is_sqlite:
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(LOCK)))
                yield connection
                connection.exec_driver_sql("COMMIT")
            except BaseException:
                with suppress(sa.exc.SQLAlchemyError):  # After some errors it has happened already.
                    connection.exec_driver_sql("ROLLBACK")
                raise

    def delete(self, table: sa.Table, where: sa.ColumnElement[bool], each: int) -> None:
        """So many rows in `each` transaction, so that none keeps other writers waiting."""
        key = table.primary_key.columns
        while True:
            with self.reading() as db:
                rows = db.execute(sa.select(*key).where(where).limit(each)).all()
            if not rows:
                return
            same = [column == sa.bindparam(f"old_{column.name}") for column in key]
            names = [f"old_{column.name}" for column in key]
            with self.writing() as db:
                db.execute(
                    table.delete().where(*same), [dict(zip(names, r, strict=True)) for r in rows]
                )

    def prepare(self, statement: sa.Insert) -> Callable[[dict[str, Any]], int]:
        """A function that runs the statement with little overhead, and counts the rows written."""
        compiled = statement.compile(self._engine)
        text, names = str(compiled), compiled.positiontup or []

        def on_sqlite(values: dict[str, Any]) -> int:
            with self._turn:
                try:
                    driver: Any = self._connect_writer().connection.driver_connection
                    return driver.execute(text, [values[name] for name in names]).rowcount
                except (sqlite3.Error, sa.exc.SQLAlchemyError) as error:
                    raise _failure(error) from error

        def on_postgresql(values: dict[str, Any]) -> int:
            with self.reading() as connection:
                return connection.exec_driver_sql(text, values).rowcount

        return on_sqlite if self.is_sqlite else on_postgresql

    def close(self) -> None:
        """Close the connections. Any later use opens new ones."""
        with self._turn:
            if self._writer:
                self._writer.close()
            self._writer = None
            self._engine.dispose()

    @contextmanager
    def _one_writer(self) -> Iterator[sa.Connection]:
        with _as_os_error(), self._turn:
            yield self._connect_writer()

    def _connect_writer(self) -> sa.Connection:
        if self._writer is None or self._writer.invalidated:
            self._writer = self._engine.connect()
        return self._writer


def _set_up_sqlite(connection: Any, _: object) -> None:
    # With these, a commit outlives the process at once, and the machine after the next checkpoint.
    with FileLock(connection.execute("PRAGMA database_list").fetchone()[2] + ".lock", mode=0o600):
        connection.execute("PRAGMA journal_mode = WAL")  # Changing the mode doesn't wait its turn.
    connection.execute("PRAGMA synchronous = NORMAL")


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except sa.exc.SQLAlchemyError as error:
        raise _failure(error) from error


def _failure(error: Exception) -> OSError:
    return OSError(f"the ledger's database failed: {getattr(error, 'orig', error)}")


def _close_all() -> None:
    for database in list(_open):
        database.close()


# A connection that crosses a fork corrupts the database.
_open: weakref.WeakSet[Database] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_all)
