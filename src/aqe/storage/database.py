"""Opening the database, and the two ways to use it: `read` and `write`."""

import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.engine import Connection, Engine

from aqe.errors import StoreError
from aqe.storage.direct import Statement, change, fetch
from aqe.storage.engines import WAIT_SECONDS, PostgresServer, SqliteFile
from aqe.storage.schema import REVISION, VERSION_TABLE, complete_metadata
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.store import store_state

T = TypeVar("T")

_READ_REVISION: Statement = sa.select(sa.column("version_num")).select_from(sa.table(VERSION_TABLE))
_READ_STATE = sa.select(store_state.c.value).where(store_state.c.name == sa.bindparam("name"))
_WRITE_STATE = sa.text(
    "INSERT INTO store_state (name, value) VALUES (:name, :value)"
    " ON CONFLICT (name) DO UPDATE SET value = excluded.value"
).bindparams(sa.bindparam("value", type_=store_state.c.value.type))


class Database:
    """One store: an SQLite file, or PostgreSQL by URL. It is opened, and created if need be, on first use.

    Any number of threads and processes may share it. Every failure of the engine becomes a `StoreError`.
    """

    def __init__(
        self,
        location: Path | str,
        backup_folder: Path | None = None,
        before_migration: Callable[["Database"], None] | None = None,
    ) -> None:
        self._backend = SqliteFile(location) if isinstance(location, Path) else PostgresServer(location)
        self.path = location if isinstance(location, Path) else None
        self.name = self._backend.name
        self.backup_folder = backup_folder
        self._before_migration = before_migration
        self.has_written = False
        self._engine: Engine | None = None
        self._opening = threading.Lock()
        # Threads queue here rather than in SQLite's busy handler, which polls.
        self._writing = threading.Lock()

    @property
    def is_postgres(self) -> bool:
        return self.path is None

    def exists(self) -> bool:
        """Whether there is anything to read: lets a caller avoid creating a store only to find it empty."""
        return self.path is None or self.path.exists()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection for queries. Each statement sees all that was committed before it, and blocks no writer."""
        with self._explained(), self._open().connect() as connection:
            yield connection

    @contextmanager
    def write(self, wait: float = WAIT_SECONDS) -> Iterator[Connection]:
        """A transaction that holds the store's one write lock from its start, and commits when the block ends.

        Keep it short: never embed text, run code or open another `write` inside it.
        """
        with self._explained():
            engine = self._open()
            if not self._writing.acquire(timeout=wait):
                raise self._backend.busy()
            try:
                with engine.connect() as connection, self._backend.locked(connection, wait):
                    # A newer release may have migrated the store since this process opened it.
                    if (revision := fetch(connection, _READ_REVISION)[0][0]) != REVISION:
                        raise self._too_new(revision)
                    yield connection
                self.has_written = True
            finally:
                self._writing.release()

    def locked(self, connection: Connection) -> AbstractContextManager[None]:
        """The write lock on a connection from `read`, whose holder must not wait for the pool to give it a second."""
        return self._backend.locked(connection, WAIT_SECONDS)

    def close(self) -> None:
        # It takes no lock: another thread may be stuck opening a locked database, and must not hold up the exit.
        engine, self._engine = self._engine, None
        if engine is not None:
            engine.dispose()

    def _open(self) -> Engine:
        with self._opening:
            if self._backend.was_replaced():
                self.close()  # Writing on would put acknowledged rows into a file that has been deleted.
            if (engine := self._engine) is None:
                engine = self._backend.open(_create_schema)
                try:
                    self._bring_up_to_date(engine)
                except BaseException:
                    engine.dispose()
                    raise
                self._engine = engine
            return engine

    def _bring_up_to_date(self, engine: Engine) -> None:
        with engine.connect() as connection:
            revision = fetch(connection, _READ_REVISION)[0][0]
            if revision == REVISION:
                return
            from aqe.storage import migrations

            if not migrations.knows(revision):
                raise self._too_new(revision)
            if self._before_migration is not None:
                self._before_migration(self)
            migrations.upgrade(connection, self.locked(connection))

    def _too_new(self, revision: str | None) -> StoreError:
        return StoreError(
            f"{self.name} has schema revision {revision}, and this release of aqe knows only up to {REVISION}.",
            "Upgrade aqe. The database was not changed.",
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.IntegrityError, sa.exc.ProgrammingError):
            raise  # A fault in our own SQL, which no remedy of the user's would cure.
        except sa.exc.DBAPIError as error:
            raise self._backend.explain(error.orig or error) from error
        except sa.exc.TimeoutError as error:
            raise self._backend.busy() from error


def upsert(connection: Connection, table: sa.Table) -> sqlite.Insert:
    """An INSERT with `on_conflict_do_update`, `on_conflict_do_nothing` and `excluded`, for either engine."""
    return upsert_on(connection.dialect.name, table)


def upsert_on(engine: str, table: sa.Table) -> sqlite.Insert:
    if engine == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)  # type: ignore[return-value]  # The two classes have the same methods.


def batches(items: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """Slices that keep an IN list, or a transaction, short."""
    return (items[start : start + size] for start in range(0, len(items), size))


def read_state(connection: Connection, name: str) -> Any:
    rows = fetch(connection, _READ_STATE, name=name)
    return rows[0][0] if rows else None


def write_state(connection: Connection, name: str, value: Any) -> None:
    change(connection, _WRITE_STATE, {"name": name, "value": value})


def renew_identity(connection: Connection) -> None:
    """Mark the store as a different one, so that every process drops the vector index that it holds for it."""
    write_state(connection, "identity", uuid.uuid4().hex)


def _create_schema(connection: Connection) -> None:
    """Make a new store straight from the metadata, which spares every first run the import of Alembic."""
    complete_metadata().create_all(connection, checkfirst=False)
    version = sa.Table(VERSION_TABLE, sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))
    version.create(connection)
    connection.execute(version.insert().values(version_num=REVISION))
    renew_identity(connection)
    write_state(connection, "created_at", now_ms())
