"""The SQL of a project's evidence, test history, flaky tests, tallies and notes."""

import functools
import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.storage.database import batches, upsert, upsert_on
from aqe.storage.direct import among, change, fetch
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.evidence import evidence, flaky_tests, project_notes, tallies, test_history
from aqe.storage.schema.learning import episodes

KEPT_EVIDENCE = 200
"""For each kind in each project."""

_KEY_LENGTH = 500
_FIGURES = ("runs", "failures", "failed_last", "recent", "lasting", "seconds")
_HISTORY = sa.select(*(test_history.c[name] for name in ("test_id", *_FIGURES))).where(
    test_history.c.project == sa.bindparam("project")
)
_HISTORY_OF = _HISTORY.where(among(test_history.c.test_id, "ids"))
_NOTE = sa.select(project_notes.c.value).where(
    project_notes.c.project == sa.bindparam("project"), project_notes.c.name == sa.bindparam("name")
)


@dataclass(frozen=True)
class Evidence:
    """Figures, and the state of the code that they were measured on. `rating` is a user's, of the task."""

    id: int
    code_state: str
    task_id: str
    figures: dict[str, Any]
    created_at: int
    rating: float | None


@dataclass(frozen=True)
class FlakyTest:
    test_id: str
    cause: str
    failures: int
    runs: int
    explanation: str
    found_at: int = field(default_factory=now_ms)


def add_evidence(
    connection: Connection, project: str, kind: str, code_state: str, task_id: str, figures: Mapping[str, Any]
) -> None:
    row = {"project": project, "kind": kind, "code_state": code_state, "task_id": task_id, "figures": figures}
    connection.execute(evidence.insert(), row | {"created_at": now_ms()})
    newest = sa.select(evidence.c.id).where(evidence.c.project == project, evidence.c.kind == kind)
    surplus = newest.order_by(evidence.c.id.desc()).offset(KEPT_EVIDENCE)
    connection.execute(evidence.delete().where(evidence.c.id.in_(surplus)))


def read_evidence(connection: Connection, project: str, kind: str) -> list[Evidence]:
    """The newest first."""
    columns = [evidence.c[name] for name in ("id", "code_state", "task_id", "figures", "created_at")]
    query = (
        sa.select(*columns, episodes.c.rating)
        .select_from(evidence.outerjoin(episodes, episodes.c.id == evidence.c.task_id))
        .where(evidence.c.project == project, evidence.c.kind == kind)
        .order_by(evidence.c.id.desc())
    )
    return [Evidence(**row._mapping) for row in connection.execute(query)]


def read_history(
    connection: Connection, project: str, test_ids: Sequence[str] | None = None
) -> dict[str, tuple[Any, ...]]:
    """The runs, failures, last result, two failure rates and duration of some tests, or of all."""
    if test_ids is None:
        return {row[0]: tuple(row[1:]) for row in fetch(connection, _HISTORY, project=project)}
    given = {stored_key(test): test for test in test_ids}
    rows = fetch(connection, _HISTORY_OF, project=project, ids=given)
    return {given.get(row[0], row[0]): tuple(row[1:]) for row in rows}


def write_history(connection: Connection, project: str, records: Mapping[str, Any]) -> None:
    """`records` maps a test to an object that has the figures of `read_history` as attributes."""
    now = now_ms()
    rows = [
        {"project": project, "test_id": stored_key(test), "updated_at": now}
        | {name: getattr(r, name) for name in _FIGURES}
        for test, r in records.items()
    ]
    _replace(connection, test_history, rows)


def forget_history(connection: Connection, project: str, test_ids: Sequence[str]) -> None:
    _delete_tests(connection, test_history, project, test_ids)


def list_flaky_tests(connection: Connection, project: str) -> list[FlakyTest]:
    """The most often failing first."""
    query = sa.select(*(flaky_tests.c[column.name] for column in fields(FlakyTest)))
    found = [FlakyTest(*row) for row in connection.execute(query.where(flaky_tests.c.project == project))]
    return sorted(found, key=lambda test: (-test.failures / test.runs, test.test_id))


def mark_flaky(connection: Connection, project: str, tests: Sequence[FlakyTest]) -> None:
    rows = [asdict(test) | {"project": project, "test_id": stored_key(test.test_id)} for test in tests]
    _replace(connection, flaky_tests, rows)


def clear_flaky(connection: Connection, project: str, test_ids: Collection[str]) -> None:
    _delete_tests(connection, flaky_tests, project, test_ids)


def read_tallies(connection: Connection, project: str, kind: str) -> dict[str, tuple[float, float]]:
    query = sa.select(tallies.c.subject, tallies.c.hits, tallies.c.trials)
    rows = connection.execute(query.where(tallies.c.project == project, tallies.c.kind == kind))
    return {subject: (hits, trials) for subject, hits, trials in rows}


def add_tallies(connection: Connection, project: str, kind: str, counts: Mapping[str, tuple[float, float]]) -> None:
    """Add hits and trials, in SQL, so that two processes lose neither's."""
    rows = [
        {"project": project, "kind": kind, "subject": stored_key(subject), "hits": float(hits), "trials": trials}
        for subject, (hits, trials) in counts.items()
    ]
    if rows:
        insert = upsert(connection, tallies)
        sums = {name: tallies.c[name] + insert.excluded[name] for name in ("hits", "trials")}
        connection.execute(insert.on_conflict_do_update(index_elements=tallies.primary_key, set_=sums), rows)


def read_note(connection: Connection, project: str, name: str) -> Any:
    rows = fetch(connection, _NOTE, project=project, name=stored_key(name))
    return rows[0][0] if rows else None


def write_note(connection: Connection, project: str, name: str, value: Any) -> None:
    _replace(
        connection,
        project_notes,
        [{"project": project, "name": stored_key(name), "value": value, "updated_at": now_ms()}],
    )


def _delete_tests(connection: Connection, table: sa.Table, project: str, test_ids: Collection[str]) -> None:
    for batch in batches([stored_key(test) for test in test_ids]):
        connection.execute(table.delete().where(table.c.project == project, table.c.test_id.in_(batch)))


def _replace(connection: Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    if rows:
        change(connection, _replacing(connection.dialect.name, table), *rows)


@functools.cache
def _replacing(engine: str, table: sa.Table) -> sa.Insert:
    insert = upsert_on(engine, table)
    values = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=values)


def stored_key(text: str) -> str:
    """PostgreSQL cannot index a long value, and a parametrised test's id can be a page of text."""
    if len(text) <= _KEY_LENGTH:
        return text
    return f"{text[: _KEY_LENGTH - 20]}...{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]}"
