"""Reading the SQLite files of the TypeScript agentic-qe, claude-flow and AgentDB, without ever writing to them."""

import json
import math
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.errors import InputError
from aqe.storage.engines import APPLICATION_ID
from aqe.storage.episodes import Episode
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.learning import episodes, learning_metrics
from aqe.storage.schema.store import imported_rows

USUAL_PLACES = (".agentic-qe/memory.db", ".agentic-qe/agentdb.db", ".swarm/memory.db")

_LONGEST_VALUE = 16 * 2**20
_LATEST_MS = 4_000_000_000_000


def find_legacy_files(project: Path) -> list[Path]:
    named = os.environ.get("CLAUDE_FLOW_DB_PATH")
    places = [project / place for place in (*USUAL_PLACES, *([named] if named else []))]
    return list(dict.fromkeys(place for place in places if place.is_file() and place.stat().st_size))


@dataclass(frozen=True)
class Row:
    """A row of another tool's table. Each reader takes the first of several column names that holds a usable value."""

    values: Mapping[str, Any]

    def text(self, *names: str) -> str:
        found = (self.values.get(name) for name in names)
        value = next((value for value in found if value not in (None, "")), "")
        if isinstance(value, bytes):
            return value.decode("utf-8", "replace")
        return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)

    def number(self, *names: str) -> float | None:
        try:
            number = float(self.text(*names))
        except ValueError:
            return None
        return number if math.isfinite(number) else None

    def count(self, *names: str) -> int:
        return int(min(10**9, max(0, self.number(*names) or 0)))

    def fraction(self, *names: str) -> float | None:
        number = self.number(*names)
        return None if number is None else min(1.0, max(0.0, number))

    def json(self, *names: str) -> Any:
        """The parsed value, or the text itself if it is not JSON."""
        try:
            return json.loads(self.text(*names), parse_constant=lambda name: None)
        except (ValueError, RecursionError):
            return self.text(*names) or None

    def object(self, *names: str) -> "Row":
        value = self.json(*names)
        return Row(value if isinstance(value, dict) else {})

    def time(self, *names: str) -> int | None:
        """Unix milliseconds, from seconds, milliseconds or ISO text. Text without a zone is UTC, as in SQLite."""
        number = self.number(*names)
        if number is None:
            try:
                moment = datetime.fromisoformat(self.text(*names))
            except ValueError:
                return None
            number = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return int(min(_LATEST_MS, number * 1000 if number < 10**11 else number)) if number > 0 else None


@dataclass(frozen=True)
class Source:
    connection: sqlite3.Connection

    def tables(self) -> dict[str, set[str]]:
        """The columns of each ordinary table."""
        listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND rootpage > 0"
        columns = "SELECT lower(name) FROM pragma_table_info(?)"
        return {
            table: {name for (name,) in self.connection.execute(columns, (table,))}
            for (table,) in self.connection.execute(listed).fetchall()
        }

    def count(self, table: str) -> int:
        return int(self.connection.execute(f"SELECT count(*) FROM {_quoted(table)}").fetchone()[0])

    def batches(self, table: str, size: int) -> Iterator[list[Row]]:
        cursor = self.connection.execute(f"SELECT * FROM {_quoted(table)}")
        names = [column[0].lower() for column in cursor.description]
        while rows := cursor.fetchmany(size):
            yield [Row(dict(zip(names, row, strict=True))) for row in rows]


@contextmanager
def open_source(path: Path) -> Iterator[Source]:
    if not path.is_file():
        raise InputError(f"{path} is not a file.", f"These tools keep their data in {', '.join(USUAL_PLACES)}.")
    # Even a reader makes files beside a database in WAL mode. With no log to read, `immutable` prevents that.
    mode = "mode=ro" if Path(f"{path.resolve()}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as connection:
            connection.text_factory = lambda raw: raw.decode("utf-8", "replace")
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
            if connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID:
                raise InputError(
                    f"{path} is one of aqe's own databases.",
                    "Use `aqe db restore`, or `aqe patterns export` and `aqe learn export` to merge it in.",
                )
            yield Source(connection)
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be read as an SQLite database ({error}).", "Check the path.") from None


def already_imported(connection: Connection, digests: Sequence[str]) -> set[str]:
    return set(connection.scalars(sa.select(imported_rows.c.digest).where(imported_rows.c.digest.in_(digests))))


def mark_imported(connection: Connection, digests: Sequence[str]) -> None:
    if digests:
        connection.execute(imported_rows.insert(), [{"digest": digest} for digest in digests])


def add_metric(connection: Connection, agent: str, row: Row) -> None:
    kind = row.text("metric_type")
    values = {
        "agent_id": agent,
        # Our own `reward` rows are the learning curve, which another tool's scale would bend.
        "metric_type": "imported_reward" if kind == "reward" else kind,
        "metric_value": row.number("metric_value"),
        "baseline_value": row.number("baseline_value"),
        "tasks": 0,
        "timestamp": row.time("timestamp", "window_end") or now_ms(),
    }
    connection.execute(learning_metrics.insert(), values)


def add_episode(connection: Connection, episode: Episode) -> None:
    connection.execute(episodes.insert(), {column.name: getattr(episode, column.name) for column in episodes.c})


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
