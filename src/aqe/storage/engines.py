"""What differs between SQLite and PostgreSQL: connecting, creating, the write lock, and the meaning of errors."""

import errno
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.engine import Connection, Engine

from aqe.errors import InputError, StoreError, UnavailableError
from aqe.storage.schema import VERSION_TABLE, complete_metadata

WAIT_SECONDS = 60.0
"""How long a writer waits for the write lock."""

APPLICATION_ID = 0x41514531
"""Marks an SQLite file as ours ("AQE1"), and names our advisory lock on PostgreSQL."""

CreateSchema = Callable[[Connection], None]


def open_read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=WAIT_SECONDS)


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = f"The database {path}"
        self._inode: int | None = None

    def open(self, create_schema: CreateSchema) -> Engine:
        try:
            if self._is_new():
                self._create(create_schema)
            self.require_ours()
            self._inode = self.path.stat().st_ino
        except (OSError, sqlite3.Error) as error:
            raise self.explain(error) from error
        return _sqlite_engine(self.path)

    def was_replaced(self) -> bool:
        try:
            return self.path.stat().st_ino != self._inode
        except OSError:
            return True

    @contextmanager
    def locked(self, connection: Connection, wait: float) -> Iterator[None]:
        # A deferred transaction that turns to writing fails at once if another has committed, whatever the timeout.
        driver = connection.connection.driver_connection
        assert driver is not None
        driver.execute(f"PRAGMA busy_timeout = {int(wait * 1000)}")
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        finally:
            driver.execute(f"PRAGMA busy_timeout = {int(WAIT_SECONDS * 1000)}")
        yield
        connection.commit()

    def require_ours(self) -> None:
        with closing(open_read_only(self.path)) as connection:
            if connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID:
                return
            tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        raise StoreError(
            f"{self.name} belongs to another program (its tables: {', '.join(tables[:8]) or 'none'}).",
            "It was not changed. Point AQE_DB_PATH at another file; `aqe db import FILE` copies in the memories of"
            " agentic-qe, claude-flow and AgentDB.",
        )

    def busy(self) -> StoreError:
        return StoreError(f"{self.name} is locked by another writer.", "Nothing was written. Try again in a moment.")

    def explain(self, error: BaseException) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return self.busy()
        if code == sqlite3.SQLITE_NOTADB:
            cause = "is not an SQLite file, or its start is damaged"
            remedy = "It was not changed. Point AQE_DB_PATH at another file, or run `aqe db restore`."
        elif code == sqlite3.SQLITE_CORRUPT:
            cause, remedy = "is damaged", "Run `aqe db restore` to go back to the latest backup."
        elif code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR) or getattr(error, "errno", 0) == errno.ENOSPC:
            cause = "cannot be written, because the disk is full or failing"
            remedy = "What was stored before is safe. Free some space and try again."
        elif code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN) or isinstance(error, OSError):
            cause = "cannot be opened for writing"
            remedy = "Make the file and its folder writable, or point AQE_DB_PATH elsewhere."
        else:
            cause, remedy = "failed", "Run `aqe db check`."
        return StoreError(f"{self.name} {cause} ({error}).", remedy)

    def _is_new(self) -> bool:
        return not self.path.exists() or self.path.stat().st_size == 0

    def _create(self, create_schema: CreateSchema) -> None:
        """Build the file aside and move it into place, so that no process ever sees half a schema."""
        from filelock import FileLock

        folder = self.path.parent
        # Only a folder of our own may ignore itself: AQE_DB_PATH can name one that holds the user's work.
        is_our_folder = not folder.exists() or folder.name == ".agentic-qe"
        folder.mkdir(parents=True, exist_ok=True)
        if is_our_folder:
            with suppress(FileExistsError), (folder / ".gitignore").open("x", encoding="utf-8") as ignore:
                ignore.write("*\n")
        with FileLock(f"{self.path}.lock", timeout=WAIT_SECONDS):
            if not self._is_new():
                return
            draft = Path(f"{self.path}.new")
            for leftover in (draft, *sidecars(draft), *sidecars(self.path)):
                leftover.unlink(missing_ok=True)
            engine = _sqlite_engine(draft, mode="rwc")
            try:
                with engine.connect() as connection:
                    connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
                    with self.locked(connection, WAIT_SECONDS):
                        create_schema(connection)
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()
            finally:
                engine.dispose()
            draft.replace(self.path)


def sidecars(path: Path) -> list[Path]:
    """The files that SQLite keeps beside a database."""
    return [Path(f"{path}-{suffix}") for suffix in ("wal", "shm", "journal")]


def _sqlite_engine(path: Path, mode: str = "rw") -> Engine:
    def connect() -> sqlite3.Connection:
        # With no isolation level the driver starts no transaction of its own: `locked` does.
        connection = sqlite3.connect(
            f"{path.resolve().as_uri()}?mode={mode}",
            uri=True,
            timeout=WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA synchronous = FULL")  # An acknowledged write survives a power cut.
        connection.execute("PRAGMA secure_delete = ON")  # Forgotten text is overwritten, not only unlinked.
        connection.execute("PRAGMA cache_size = -16000")
        return connection

    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.QueuePool, max_overflow=-1, pool_use_lifo=True)


class PostgresServer:
    def __init__(self, url: str) -> None:
        try:
            parsed = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            parsed = None
        if parsed is None or parsed.get_backend_name() not in ("postgres", "postgresql"):
            raise InputError(
                "AQE_DATABASE_URL is not a PostgreSQL URL.",
                "Write it as postgresql://user:password@host:5432/database, or use AQE_DB_PATH for an SQLite file.",
            )
        self._url = parsed.set(drivername="postgresql+psycopg")
        self.name = f"The database {parsed.set(query={}).render_as_string(hide_password=True)}"

    def open(self, create_schema: CreateSchema) -> Engine:
        try:
            # The ping replaces connections that a restart of the server has cut, so only calls in flight fail.
            engine = sa.create_engine(
                self._url,
                isolation_level="AUTOCOMMIT",
                pool_pre_ping=True,
                pool_use_lifo=True,
                pool_size=10,
                max_overflow=10,
                pool_timeout=WAIT_SECONDS,
                connect_args={"connect_timeout": 5},
            )
        except ImportError as error:
            raise UnavailableError(
                "AQE_DATABASE_URL is set, but the PostgreSQL driver is not installed.",
                "Install aqe with its `postgres` extra.",
            ) from error
        try:
            with engine.connect() as connection:
                if not sa.inspect(connection).has_table(VERSION_TABLE):
                    with self.locked(connection, WAIT_SECONDS):
                        self._create(connection, create_schema)
        except BaseException:
            engine.dispose()
            raise
        return engine

    def was_replaced(self) -> bool:
        return False

    @contextmanager
    def locked(self, connection: Connection, wait: float) -> Iterator[None]:
        # One lock for all writers gives the guarantees of SQLite: no lost update, and no deadlock. A client that
        # vanishes while it holds the lock is cut off, so that a sleeping laptop cannot stall the team.
        connection.exec_driver_sql(
            f"BEGIN; SET LOCAL lock_timeout = {max(1, int(wait * 1000))};"
            " SET LOCAL idle_in_transaction_session_timeout = '30s';"
            f" SELECT pg_advisory_xact_lock({APPLICATION_ID})"
        )
        yield
        connection.commit()

    def busy(self) -> StoreError:
        return StoreError(f"{self.name} is busy with other writers.", "Nothing was written. Try again in a moment.")

    def explain(self, error: BaseException) -> StoreError:
        if getattr(error, "sqlstate", None) == "55P03":  # lock_not_available
            return self.busy()
        detail = str(error).strip().partition("\n")[0]
        return StoreError(
            f"{self.name} failed: {detail}.", "Check that the server is running and AQE_DATABASE_URL is right."
        )

    def _create(self, connection: Connection, create_schema: CreateSchema) -> None:
        present = set(sa.inspect(connection).get_table_names())
        if VERSION_TABLE in present:
            return
        if clashes := sorted(present & set(complete_metadata().tables)):
            raise StoreError(
                f"{self.name} belongs to another program (its tables include {', '.join(clashes)}).",
                "It was not changed. Point AQE_DATABASE_URL at an empty database.",
            )
        try:
            connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector")
            create_schema(connection)
        except sa.exc.DBAPIError as error:
            detail = str(error.orig).strip().partition("\n")[0]
            raise StoreError(
                f"{self.name} could not be set up: {detail}.",
                "Install pgvector 0.8 or later, have a superuser run `CREATE EXTENSION vector` in this database,"
                " and give this user the right to create tables.",
            ) from error
