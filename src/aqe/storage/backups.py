"""Backups, kept in the user's data folder where `git clean` cannot reach them. Each is an SQLite file."""

import hashlib
import os
import re
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.errors import InputError, StoreError
from aqe.storage.database import Database, read_state, renew_identity, write_state
from aqe.storage.engines import WAIT_SECONDS, SqliteFile, open_read_only, sidecars
from aqe.storage.schema import complete_metadata

KEPT = 7
"""How many backups of a store are kept for each reason. The last one of a store that has gone is always kept."""

_NAME = re.compile(r"(\d{8}T\d{9})-(\w+)-([a-z-]+)\.db")
_STAMP = "%Y%m%dT%H%M%S%f"


@dataclass(frozen=True)
class Backup:
    path: Path
    made_at: datetime
    identity: str
    """The start of the identity of the store that it was made from."""
    reason: str


def folder_of(database: Database) -> Path:
    if database.backup_folder is None:
        raise StoreError(f"{database.name} has no folder for backups.", "Give a file to write.")
    label = re.sub(r"\W+", "-", database.path.parent.parent.name) if database.path else "postgres"
    return database.backup_folder / f"{label[:40]}-{hashlib.sha256(os.fsencode(database.name)).hexdigest()[:12]}"


def list_backups(database: Database) -> list[Backup]:
    """Newest first."""
    if database.backup_folder is None:
        return []
    names = (_NAME.fullmatch(path.name) for path in sorted(folder_of(database).glob("*.db"), reverse=True))
    return [
        Backup(folder_of(database) / name[0], datetime.strptime(name[1], _STAMP).replace(tzinfo=UTC), name[2], name[3])
        for name in names
        if name
    ]


def back_up(database: Database, reason: str) -> Path:
    """Take a backup into the backup folder, and drop the oldest."""
    identity = _identity(database)
    target = folder_of(database) / f"{datetime.now(UTC).strftime(_STAMP)[:-3]}-{identity}-{reason}.db"
    copy_to(database, target)
    seen: dict[tuple[str, str], int] = {}
    for backup in list_backups(database):
        series = (backup.identity, backup.reason)
        seen[series] = seen.get(series, 0) + 1
        if seen[series] > (KEPT if backup.identity == identity else 1):
            backup.path.unlink(missing_ok=True)
    return target


def back_up_before_migration(database: Database) -> None:
    if database.path is not None:
        back_up(database, "before-migration")


def back_up_if_due(database: Database, interval_hours: float) -> Path | None:
    """On schedule, for SQLite. A team's PostgreSQL is not copied to every laptop that uses it."""
    if database.path is None or database.backup_folder is None or not interval_hours or not database.exists():
        return None
    identity = _identity(database)
    latest = next((backup for backup in list_backups(database) if backup.identity == identity), None)
    if latest and (datetime.now(UTC) - latest.made_at).total_seconds() < interval_hours * 3600:
        return None
    return back_up(database, "scheduled")


def copy_to(database: Database, target: Path) -> None:
    """Write a consistent copy while others go on writing. It is checked, and appears whole or not at all."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with _scratch(target.parent) as draft:
            if database.path is not None:
                SqliteFile(database.path).require_ours()
                _copy_file(database.path, draft)
            else:
                with closing(Database(draft)) as copy, database.read() as source, copy.write() as destination:
                    source.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                    _copy_tables(source, destination)
            with closing(sqlite3.connect(draft)) as connection:
                connection.execute("PRAGMA journal_mode = DELETE")  # One file, with nothing beside it.
            _require_sound(draft, database.name)
            draft.chmod(0o600)
            draft.replace(target)
    except (OSError, sqlite3.Error) as error:
        remedy = "Check that the folder can be written and has room, and run `aqe db check`."
        raise StoreError(f"{database.name} could not be backed up to {target} ({error}).", remedy) from error


def restore(database: Database, source: Path) -> Path | None:
    """Replace the store's contents with a backup's. Returns where its former contents were put."""
    if not source.is_file():
        raise InputError(f"{source} is not a file.", "`aqe db backup --list` shows the backups.")
    try:
        SqliteFile(source).require_ours()
        _require_sound(source, f"The backup {source}")
    except sqlite3.Error as error:
        raise StoreError(f"The backup {source} cannot be read ({error}).", "Choose another one.") from error
    try:
        with _scratch(database.path.parent if database.path else folder_of(database)) as draft:
            _copy_file(source, draft)
            with closing(sqlite3.connect(draft)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")
            with closing(Database(draft)) as restored:  # Opening it brings an older schema up to date.
                with restored.write() as writer:
                    renew_identity(writer)
                    write_state(writer, "restored", True)
                if database.path is None:
                    former = back_up(database, "before-restore")
                    with restored.read() as reader, database.write() as writer:
                        _copy_tables(reader, writer)
                    return former
            return _restore_file(database, database.path, draft)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"{database.name} could not be restored ({error}).", "It was not changed.") from error


def _restore_file(database: Database, path: Path, draft: Path) -> Path | None:
    if database.exists() and not _is_damaged(path):
        former = back_up(database, "before-restore")
        _copy_file(draft, path)  # Through SQLite and its locks, so that running servers simply see the new contents.
        return former
    database.close()
    aside = path.with_name(f"{path.name}.damaged-{int(time.time())}") if database.exists() else None
    for old, new in zip((path, *sidecars(path)), (aside, *sidecars(aside or path)), strict=True):
        if aside and new and old.exists():
            old.replace(new)
        old.unlink(missing_ok=True)
    with database.read():  # Makes the folder and an empty store as on any first use.
        _copy_file(draft, path)
    return aside


def latest(database: Database) -> Backup | None:
    """The backup that a restore should use when none is named."""
    wanted = (backup for backup in list_backups(database) if backup.reason != "before-restore")
    return _from_lost_store(database) or next(wanted, None)


def notice_of_loss(database: Database) -> str | None:
    if backup := _from_lost_store(database):
        return (
            f"{database.name} has gone missing or was started afresh. A backup of {backup.made_at:%Y-%m-%d %H:%M} UTC"
            " exists: `aqe db restore` brings it back."
        )
    return None


def _from_lost_store(database: Database) -> Backup | None:
    """A backup of an earlier store at this place, while the present one is missing or has at most one of its own."""
    backups = list_backups(database)[:2]
    if not backups or not database.exists():
        return next(iter(backups), None)
    with suppress(StoreError), database.read() as connection:
        if not read_state(connection, "restored"):
            identity = read_state(connection, "identity")
            return next((backup for backup in backups if not identity.startswith(backup.identity)), None)
    return None


def _identity(database: Database) -> str:
    if database.path is None:
        with database.read() as connection:
            return str(read_state(connection, "identity"))[:8]
    # Read beside the `Database`, which calls for a backup before it has finished opening.
    file = SqliteFile(database.path)
    try:
        file.require_ours()
        with closing(open_read_only(database.path)) as raw:
            return str(raw.execute("SELECT value FROM store_state WHERE name = 'identity'").fetchone()[0])[1:9]
    except sqlite3.Error as error:
        raise file.explain(error) from error


def _is_damaged(path: Path) -> bool:
    try:
        with closing(open_read_only(path)) as connection:
            return not path.stat().st_size or connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return True
        raise


def _require_sound(path: Path, name: str) -> None:
    if _is_damaged(path):
        raise StoreError(f"{name} is damaged.", "Restore an earlier backup: `aqe db backup --list` shows them.")


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """A path for a draft, on the same file system as `folder` if that exists."""
    for abandoned in folder.glob(".aqe-draft-*/*"):
        with suppress(OSError):
            if time.time() - abandoned.stat().st_mtime > 86_400:
                abandoned.unlink()
    with tempfile.TemporaryDirectory(prefix=".aqe-draft-", dir=folder if folder.is_dir() else None) as scratch:
        yield Path(scratch) / "aqe.db"


def _copy_file(source: Path, target: Path) -> None:
    with closing(open_read_only(source)) as reader, closing(sqlite3.connect(target, timeout=WAIT_SECONDS)) as writer:
        reader.backup(writer)


def _copy_tables(source: Connection, destination: Connection) -> None:
    """Copy a store between engines, in place of what the destination held."""
    tables = complete_metadata().sorted_tables
    for table in reversed(tables):
        destination.execute(table.delete())
    for table in tables:
        for rows in _pages(source, table):
            destination.execute(table.insert(), rows)
        if destination.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
            destination.execute(sa.select(sa.func.setval(sequence, sa.func.coalesce(sa.func.max(serial), 0) + 1)))


def _pages(source: Connection, table: sa.Table) -> Iterator[list[dict[str, object]]]:
    """The rows in the order of their key, a page at a time: a large table need not fit in memory."""
    key = list(table.primary_key)
    first = statement = sa.select(table).order_by(*key).limit(1000)
    while rows := [dict(row) for row in source.execute(statement).mappings()]:
        yield rows
        statement = first.where(sa.tuple_(*key) > tuple(rows[-1][column.name] for column in key))
