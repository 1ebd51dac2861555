"""Taking in another tool's database: its memories, their links, and what its agents had learned."""

import dataclasses
import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy.engine import Connection

from aqe.errors import InputError
from aqe.learning import transfer
from aqe.learning.table import MAX_EVIDENCE
from aqe.reasoning.exchange import store_all
from aqe.reasoning.legacy_memories import READERS, UnusableError
from aqe.runner.control import Control
from aqe.storage import episodes, learning, legacy, lessons, memories
from aqe.storage.legacy import Row, Source
from aqe.storage.memories import Link, NewMemory
from aqe.storage.redaction import redact
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.learning import episode_embeddings
from aqe.storage.semantic import Indexes

_BATCH = 128
_SPAWN_SUFFIX = re.compile(r"[-_](?:\d{6,}|[0-9a-f]{8})(?:[-_].*)?$")
# What a tool changes in place. A row is the same row whatever these hold.
_CHANGING = frozenset(
    """confidence usage_count uses success_rate successful_uses avg_reward avg_latency_ms quality_score tier q_value
    update_count visits last_reward weight updated_at last_updated last_used last_used_at""".split()  # noqa: SIM905
)


@dataclass
class Report:
    taken: Counter[str] = field(default_factory=Counter)
    already_present: int = 0
    left: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Rows by their table, and by why they were left."""


@dataclass
class LegacyImport:
    """Each batch commits with the record that it was taken, so a repeated or interrupted import doubles nothing."""

    indexes: Indexes
    project: str
    agent_types: Sequence[str]
    control: Control
    report: Report = field(default_factory=Report)
    _memory_ids: dict[str, str] = field(default_factory=dict)

    def run(self, path: Path) -> Report:
        writers: tuple[tuple[set[str], Callable[[Connection, Row], None]], ...] = (
            ({"state_key", "action_key", "q_value"}, self._q_value),
            ({"state", "action", "reward"}, self._experience),
            ({"state_representation", "action", "reward"}, self._experience),
            ({"metric_type", "metric_value"}, self._metric),
            ({"task", "critique", "reward"}, self._episode),
            ({"query", "trajectory_json"}, self._trajectory),
            ({"src_id", "dst_id", "relation"}, self._link),
        )
        with legacy.open_source(path) as source:
            tables = source.tables()
            readers = {name: next((r for needed, r in READERS if needed <= has), None) for name, has in tables.items()}
            others = {name: next((w for needed, w in writers if needed <= has), None) for name, has in tables.items()}
            # A file of these tools may hold nothing yet but their coordination log, which is reported as left.
            if not any([*readers.values(), *others.values(), "memory_entries" in tables]):
                raise InputError(
                    f"{path} has no table that aqe knows (it has: {', '.join(list(tables)[:10]) or 'none'}).",
                    "Give a database of agentic-qe, claude-flow or AgentDB.",
                )
            for table, reader in readers.items():
                if reader:
                    self._take_memories(source, table, reader, f"import:{path.parent.name}/{path.name}")
            for table, writer in others.items():
                if writer and not readers[table]:
                    self._take_rows(source, table, writer)
                elif not readers[table] and (count := source.count(table)):
                    is_vectors = "embedding" in table or "vector" in table
                    reason = "vectors of another model" if is_vectors else "with no counterpart in aqe"
                    self.report.left[table, reason] = count
        return self.report

    def _take_memories(self, source: Source, table: str, read: Callable[[Row], NewMemory], origin: str) -> None:
        total, done = source.count(table), 0
        for rows in source.batches(table, _BATCH):
            self._memory_ids |= {row.text("id"): _memory_id(table, row) for row in rows if table == "patterns"}
            with self.indexes.database.read() as connection:
                fresh = self._fresh(connection, table, rows)
            batch = {}
            for digest, row in fresh.items():
                try:
                    new = read(row)
                except UnusableError as reason:
                    self.report.left[table, str(reason)] += 1
                else:
                    agent = new.agent_id and self._agent(new.agent_id)
                    batch[digest] = dataclasses.replace(new, id=_memory_id(table, row), agent_id=agent, origin=origin)
            if batch:
                list(store_all(self.indexes, batch.values()))
                with self.indexes.database.write() as connection:
                    legacy.mark_imported(
                        connection, list(batch.keys() - legacy.already_imported(connection, list(batch)))
                    )
                self.report.taken[table] += len(batch)
            done += len(rows)
            self.control.progress(done, total, f"Importing {table}")

    def _take_rows(self, source: Source, table: str, write: Callable[[Connection, Row], None]) -> None:
        total, done = source.count(table), 0
        for rows in source.batches(table, _BATCH):
            with self.indexes.database.write() as connection:
                taken = []
                for digest, row in self._fresh(connection, table, rows).items():
                    try:
                        write(connection, row)
                    except UnusableError as reason:
                        self.report.left[table, str(reason)] += 1
                    else:
                        taken.append(digest)
                legacy.mark_imported(connection, taken)
            self.report.taken.update([table] * len(taken))
            done += len(rows)
            self.control.progress(done, total, f"Importing {table}")

    def _fresh(self, connection: Connection, table: str, rows: Sequence[Row]) -> dict[str, Row]:
        by_digest = {_digest(table, row): row for row in rows}
        known = legacy.already_imported(connection, list(by_digest))
        fresh = {digest: row for digest, row in by_digest.items() if digest not in known}
        self.report.already_present += len(rows) - len(fresh)
        return fresh

    def _agent(self, name: str) -> str:
        """These tools learn for each spawn, whose id holds the type. Here, learning belongs to the type."""
        plain = name.lower().replace("_", "-")
        named = [kind for kind in self.agent_types if kind in plain]
        if not named and re.search(r"\btest-gen\b", plain):
            return "test-generator"
        return max(named, key=len) if named else _SPAWN_SUFFIX.sub("", name[:200]) or "imported"

    def _q_value(self, connection: Connection, row: Row) -> None:
        value, count = row.number("q_value"), max(1, row.count("update_count", "visits"))
        state, action = row.text("state_key")[:600], row.text("action_key")[:200]
        if value is None or abs(value) > 1e6 or not state or not action.strip():
            raise UnusableError("with no state, action or value")
        agent = self._agent(row.text("agent_id"))
        # They kept no variance, so each is given a wide one: a single new result can outweigh it.
        theirs = learning.Cell(state, action, value, count, 1.0, 0, value, 1.0, min(count, MAX_EVIDENCE))
        ours = next(
            (c for c in learning.load_cells(connection, agent, [state]) if c.action_key == redact(action)), None
        )
        if ours is None:
            learning.save_cells(connection, agent, new=[theirs])
        else:
            learning.save_cells(connection, agent, changed=[transfer.merged(ours, theirs)])
        learning.save_learner(connection, learning.load_learner(connection, agent) or learning.Learner(agent))

    def _experience(self, connection: Connection, row: Row) -> None:
        if (reward := row.number("reward")) is None:
            raise UnusableError("with no reward")
        agent = self._agent(row.text("agent_id"))
        learner = learning.load_learner(connection, agent) or learning.Learner(agent)
        learner.experiences += 1
        experience = {
            "agent_id": agent,
            "number": learner.experiences,
            "task_id": row.text("task_id")[:200] or f"imported-{row.text('id')[:100]}",
            "task_type": row.text("task_type") or "imported",
            "state": row.text("state", "state_representation")[:600],
            "action": row.text("action")[:200],
            "reward": reward,
            "unrated_reward": None,
            "next_state": row.text("next_state", "next_state_representation")[:600] or None,
            "episode_id": row.text("episode_id", "episode") or None,
            "timestamp": row.time("timestamp", "created_at") or now_ms(),
        }
        learning.add_experiences(connection, [experience])
        learning.save_learner(connection, learner)

    def _metric(self, connection: Connection, row: Row) -> None:
        if row.number("metric_value") is None:
            raise UnusableError("with no value")
        legacy.add_metric(connection, self._agent(row.text("agent_id")), row)

    def _episode(self, connection: Connection, row: Row) -> None:
        key, reward, metadata = (
            f"task_{_digest('episodes', row)[:16]}",
            row.number("reward") or 0.0,
            row.object("metadata"),
        )
        details = {"input": row.text("input"), "tags": row.json("tags"), "session": row.text("session_id")}
        episode = episodes.Episode(
            id=key,
            agent_id=self._agent(metadata.text("agentType", "agent_id", "agentId") or row.text("session_id")),
            project=self.project,
            task=row.text("task"),
            result=row.text("output"),
            success=row.text("success").lower() in ("1", "true"),
            reward=reward,
            unrated_reward=reward,
            rating=None,
            reflection="",
            critique=row.text("critique"),
            metadata={"imported": {**metadata.values, **details}},
            duration_ms=row.count("latency_ms"),
            created_at=row.time("ts", "created_at") or now_ms(),
        )
        legacy.add_episode(connection, episode)
        self.indexes[episode_embeddings].put(connection, {key: None})

    def _trajectory(self, connection: Connection, row: Row) -> None:
        reasons = row.json("judge_reasons")
        lessons.add_trajectory(
            connection,
            task_id=f"trajectory_{_digest('task_trajectories', row)[:16]}",
            agent_id=self._agent(row.text("agent_id")),
            query=row.text("query"),
            trajectory_json=row.json("trajectory_json") or {},
            judge_label=row.text("judge_label") or None,
            judge_conf=row.fraction("judge_conf"),
            judge_reasons=[reasons] if isinstance(reasons, str) else reasons,
            created_at=row.time("created_at", "ended_at") or now_ms(),
        )

    def _link(self, connection: Connection, row: Row) -> None:
        ends = [self._memory_ids.get(row.text(name), "") for name in ("src_id", "dst_id")]
        found = memories.resolve(connection, ends)
        if not all(end in found for end in ends):
            raise UnusableError("linking a pattern that was not taken")
        weight = row.number("weight")
        link = Link(found[ends[0]].id, found[ends[1]].id, row.text("relation")[:100], 1.0 if weight is None else weight)
        memories.link(connection, [link])


def _digest(table: str, row: Row) -> str:
    lasting = {name: row.text(name) for name in sorted(row.values.keys() - _CHANGING) if row.text(name)}
    return hashlib.sha256(json.dumps([table, lasting]).encode()).hexdigest()[:32]


def _memory_id(table: str, row: Row) -> str:
    return f"mem_{_digest(table, row)[:16]}"
