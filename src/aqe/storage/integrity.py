"""Checking a store, and making its indexes again from its rows."""

import sqlite3
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.errors import StoreError
from aqe.runner.control import Control
from aqe.storage import backups, fulltext, memories
from aqe.storage.database import Database, batches
from aqe.storage.schema import REVISION
from aqe.storage.schema.memory import lesson_faults, pattern_embeddings, pattern_terms, patterns
from aqe.storage.semantic import Indexes, joined

_REBUILD = "Run `aqe db rebuild-index`."
_RETRIEVABLE = patterns.c.type.in_(memories.RETRIEVABLE)


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    remedy: str | None = None


def check(indexes: Indexes) -> list[Check]:
    """It creates no store, and changes none."""
    database = indexes.database
    if not database.exists():
        if backups.notice_of_loss(database):
            return [
                Check("database", False, f"{database.name} is missing, but a backup exists.", "Run `aqe db restore`.")
            ]
        return [Check("database", True, f"{database.name} will be created on first use.")]
    try:
        with database.read() as connection:
            found = [_engine(database, connection), *([] if database.is_postgres else [_pages(connection)])]
        if all(each.ok for each in found):
            found += [_indexed(database), _vectors(indexes)]
    except StoreError as error:
        found = [Check("database", False, error.cause, error.remedy)]
    return [*found, _backups(database)]


def _engine(database: Database, connection: Connection) -> Check:
    if database.is_postgres:
        engine = f"PostgreSQL {connection.exec_driver_sql('SHOW server_version').scalar()}"
    else:
        engine = f"SQLite {sqlite3.sqlite_version}"
    return Check("database", True, f"{database.name} is at schema revision {REVISION}, on {engine}.")


def _pages(connection: Connection) -> Check:
    faults = connection.exec_driver_sql("PRAGMA integrity_check(3)").scalars().all()
    if faults == ["ok"]:
        return Check("integrity", True, "Every page and index is sound.")
    return Check("integrity", False, f"The file is damaged: {'; '.join(faults)[:300]}", "Run `aqe db restore`.")


def _indexed(database: Database) -> Check:
    def count(table: sa.FromClause, *conditions: sa.ColumnElement[bool]) -> int:
        return connection.scalar(sa.select(sa.func.count()).select_from(table).where(*conditions)) or 0

    with database.write() as connection:  # The lock holds the counts still, and FTS5's own check is an INSERT.
        total = count(patterns, _RETRIEVABLE)
        counts = {fulltext.totals(connection)[0]}
        for table in (pattern_terms, pattern_embeddings):
            counts |= {count(table), count(table.join(patterns))}
        if not database.is_postgres:
            try:
                connection.exec_driver_sql("INSERT INTO pattern_fts (pattern_fts, rank) VALUES ('integrity-check', 1)")
            except sa.exc.DatabaseError:
                return Check("full text", False, "The full-text index is damaged.", _REBUILD)
    if counts != {total}:
        return Check("full text", False, f"The indexes do not hold exactly the {total:,} memories.", _REBUILD)
    return Check("full text", True, f"{total:,} memories are indexed.")


def _vectors(indexes: Indexes) -> Check:
    if waiting := sum(index.waiting() for index in indexes.all().values()):
        detail = f"{waiting:,} rows await a vector from {indexes.embedder.name}; their words already find them."
        return Check("vectors", True, detail, "A running server embeds them, and so does `aqe db rebuild-index`.")
    return Check("vectors", True, f"Every vector is from {indexes.embedder.name}.")


def _backups(database: Database) -> Check:
    if notice := backups.notice_of_loss(database):
        return Check("backups", True, notice)
    if found := backups.list_backups(database):
        return Check(
            "backups", True, f"{len(found)} in {found[0].path.parent}, the latest of {found[0].made_at:%F %R} UTC."
        )
    if database.is_postgres:
        return Check("backups", True, "PostgreSQL's backups are its administrator's; `aqe db backup` takes a copy.")
    return Check("backups", True, "None yet: the first is taken once something is stored.")


def rebuild_full_text(database: Database, control: Control) -> int:
    """Index every memory's text again, in short transactions. It mends a store whose rows were edited by hand."""
    with database.write() as connection:
        fulltext.recount(connection)
        for table in (pattern_terms, pattern_embeddings, lesson_faults):
            connection.execute(table.delete().where(~sa.exists().where(patterns.c.id == table.c.id)))
        ids = connection.scalars(sa.select(patterns.c.id).where(_RETRIEVABLE)).all()
    for number, batch in enumerate(batches(ids)):
        with database.write() as connection:
            found = memories.get(connection, batch).values()
            documents = {
                each.id: fulltext.document_of(joined([each.title, each.description, each.pattern])) for each in found
            }
            stale = fulltext.outdated(connection, documents)
            fulltext.remove(connection, stale)
            fulltext.add(connection, {key: documents[key] for key in stale})
            embedded = sa.select(pattern_embeddings.c.id).where(pattern_embeddings.c.id.in_(batch))
            waiting = {*stale, *(documents.keys() - set(connection.scalars(embedded)))}
            for key in waiting:
                connection.execute(pattern_embeddings.delete().where(pattern_embeddings.c.id == key))
                connection.execute(pattern_embeddings.insert(), {"id": key, "model": "", "dims": 0})
        control.progress(number * len(batch), len(ids), "Indexing words")
    with database.write() as connection:
        fulltext.recount(connection)
    return len(ids)
