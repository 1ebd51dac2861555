"""The SQL of the closed loop: trajectories, lessons by their fault, and failures that await a fix."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.storage import memories
from aqe.storage.database import upsert
from aqe.storage.direct import change, fetch
from aqe.storage.memories import Memory
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.memory import lesson_faults, open_failures, pattern_links, patterns, task_trajectories

_OPEN_FOR_MS = 4 * 3_600_000

_OF_KIND = (
    sa.select(patterns)
    .join(lesson_faults)
    .where(lesson_faults.c.kind == sa.bindparam("kind"))
    .order_by(patterns.c.updated_at.desc())
    .limit(30)
)
_OPEN = sa.select(open_failures.c.failures).where(
    open_failures.c.session == sa.bindparam("session"), open_failures.c.updated_at > sa.bindparam("since")
)
_CLOSE = open_failures.delete().where(
    (open_failures.c.session == sa.bindparam("session")) | (open_failures.c.updated_at < sa.bindparam("since"))
)
_KEEP_OPEN = open_failures.insert()


def file_under(connection: Connection, lesson_id: str, kind: str) -> None:
    connection.execute(lesson_faults.insert(), {"id": lesson_id, "kind": kind})


def of_kind(connection: Connection, kind: str) -> list[Memory]:
    """The most recently useful lessons about one kind of fault."""
    found = (Memory(*row) for row in fetch(connection, _OF_KIND, kind=kind))
    return [lesson for lesson in found if not lesson.has_expired(now_ms())]


def read_open_failures(connection: Connection, session: str) -> list[Any]:
    rows = fetch(connection, _OPEN, session=session, since=now_ms() - _OPEN_FOR_MS)
    return rows[0][0] if rows else []


def write_open_failures(connection: Connection, session: str, failures: Sequence[Any]) -> None:
    change(connection, _CLOSE, {"session": session, "since": now_ms() - _OPEN_FOR_MS})
    if failures:
        change(connection, _KEEP_OPEN, {"session": session, "failures": failures, "updated_at": now_ms()})


def add_trajectory(connection: Connection, **row: Any) -> bool:
    """Keep a row of `task_trajectories`. Returns False if its id is already there."""
    statement = upsert(connection, task_trajectories).on_conflict_do_nothing().returning(task_trajectories.c.task_id)
    return connection.scalar(statement, {"created_at": now_ms(), **row}) is not None


def figures(connection: Connection) -> dict[str, Any]:
    """What the bank holds, counted."""

    def count_by(column: sa.Column[Any], *conditions: sa.ColumnElement[bool]) -> dict[str, int]:
        rows = connection.execute(sa.select(column, sa.func.count()).where(*conditions).group_by(column))
        return {value or "unjudged": count for value, count in rows}

    live = (patterns.c.type.in_(memories.RETRIEVABLE), memories.is_live(now_ms()))
    totals = sa.select(sa.func.count(patterns.c.superseded_by), sa.func.avg(patterns.c.confidence)).where(*live)
    superseded, mean_confidence = connection.execute(totals).one()
    return {
        "memories": count_by(patterns.c.type, *live),
        "superseded": superseded,
        "mean_confidence": mean_confidence,
        "links": count_by(pattern_links.c.relation),
        "trajectories": count_by(task_trajectories.c.judge_label),
    }
