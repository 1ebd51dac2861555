"""Consolidate: merge duplicates, link what is similar or contradictory, and prune."""

import time
from dataclasses import dataclass, field

from sqlalchemy.engine import Connection

from aqe.models.reasoning import ConsolidateResult
from aqe.reasoning.remember import NEIGHBOURS, RELATED_COSINE
from aqe.reasoning.statements import Relation, relate
from aqe.runner.control import Control
from aqe.settings import Settings
from aqe.storage import memories, merging
from aqe.storage.database import batches, read_state, write_state
from aqe.storage.memories import DISTILLED, Link, Memory
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.memory import pattern_embeddings
from aqe.storage.semantic import Indexes
from aqe.storage.terms import terms_of

CONSOLIDATED_AT = "consolidated_at"
_CONSOLIDATED_UP_TO = "consolidated_up_to"

_BATCH = 50
_SIMILAR_COSINE = 0.8
_MOST_SIMILAR_LINKS = 3
_IDLE_MS = 90 * 86_400_000


@dataclass(frozen=True)
class _Pair:
    first: str
    second: str
    cosine: float
    relation: Relation


@dataclass
class _Tally:
    processed: int = 0
    merged: set[str] = field(default_factory=set)
    contradictions: set[frozenset[str]] = field(default_factory=set)


def is_due(connection: Connection, settings: Settings) -> bool:
    """A store is first due one interval after it was made. An interval of 0 turns this off."""
    last = read_state(connection, CONSOLIDATED_AT) or read_state(connection, "created_at") or 0
    return 0 < settings.consolidate_interval_hours * 3_600_000 <= now_ms() - last


def consolidate(
    settings: Settings, indexes: Indexes, control: Control, *, dry_run: bool = False, at_most: int | None = None
) -> ConsolidateResult:
    """Compare each memory written since the last time with its neighbours. Every batch is its own transaction.

    With `at_most`, it stops early and stays due, so that no one call pays for a large import.
    """
    started, database, index = time.monotonic(), indexes.database, indexes[pattern_embeddings]
    if index.has_waiting() and indexes.embedder.ready():
        index.embed_waiting(lambda done, total: control.progress(done, total, "Embedding"), at_most)
    with database.read() as connection:
        position = read_state(connection, _CONSOLIDATED_UP_TO) or 0
        total = merging.count_after(connection, position)
    tally = _Tally()
    # Bounded by what was there at the start, or busy writers could keep it going for ever.
    while tally.processed < min(total, at_most or total):
        with database.read() as connection:
            batch = merging.embedded_after(connection, position, indexes.embedder.name, _BATCH)
            index.search.prepare(connection)
            neighbours = {key: index.nearest(connection, vector, NEIGHBOURS) for _, key, vector in batch}
            near = {key: {match.id: match.similarity for match in matches} for key, matches in neighbours.items()}
            pairs = _related_pairs(connection, near, settings.similarity_threshold)
        if not batch:
            break
        position = batch[-1][0]
        with database.read() if dry_run else database.write() as connection:
            for pair in pairs:
                _apply(connection, pair, tally, dry_run=dry_run)
            if not dry_run:
                write_state(connection, _CONSOLIDATED_UP_TO, position)
        tally.processed += len(batch)
        control.progress(tally.processed, total, "Comparing memories")
    pruned = _prune(settings, indexes, dry_run=dry_run)
    if not dry_run and (at_most is None or total <= at_most):
        with database.write() as connection:
            write_state(connection, CONSOLIDATED_AT, now_ms())
    problem = indexes.embedder.problem if index.has_waiting() else None
    return ConsolidateResult(
        items_processed=tally.processed,
        duplicates_found=len(tally.merged),
        contradictions_found=len(tally.contradictions),
        items_pruned=pruned,
        duration_ms=round((time.monotonic() - started) * 1000),
        notice=problem and f"Memories without a vector were left for later. {problem}",
    )


def _related_pairs(connection: Connection, near: dict[str, dict[str, float]], threshold: float) -> list[_Pair]:
    close = {
        key: {other: cosine for other, cosine in others.items() if other != key and cosine >= RELATED_COSINE}
        for key, others in near.items()
    }
    found = memories.get(connection, {*close, *(other for others in close.values() for other in others)})
    live = {key: memory for key, memory in found.items() if not memory.has_expired(now_ms())}
    pairs = []
    for key in close.keys() & live.keys():
        for place, (other, cosine) in enumerate(close[key].items()):
            if other in live:
                relation = relate(live[key], live[other])
                if relation == "same" and not _can_merge(live[key], live[other], cosine >= threshold):
                    relation = None
                if relation or (cosine >= _SIMILAR_COSINE and place < _MOST_SIMILAR_LINKS):
                    pairs.append(_Pair(key, other, cosine, relation))
    return sorted(pairs, key=lambda pair: (pair.relation != "same", pair.first, pair.second))


def _can_merge(first: Memory, second: Memory, is_close: bool) -> bool:
    # A full stop alone can move the cosine of a short note below the threshold.
    if not is_close and terms_of(first.pattern) != terms_of(second.pattern):
        return False
    one, other = first.metadata or {}, second.metadata or {}
    loses_metadata = any(one[name] != other[name] for name in one.keys() & other.keys())
    return DISTILLED in (first.type, second.type) or not loses_metadata


def _apply(connection: Connection, pair: _Pair, tally: _Tally, *, dry_run: bool) -> None:
    # They are read again, since another process may have changed them before this one got the write lock.
    found = memories.get(connection, {pair.first, pair.second} - tally.merged)
    if len(found) < 2:
        return
    older, newer = merging.oldest_first(connection, *found.values())
    if pair.relation and relate(older, newer) != pair.relation:
        return
    if pair.relation == "same":
        kept, gone = (newer, older) if older.type == DISTILLED != newer.type else (older, newer)
        tally.merged.add(gone.id)
        if not dry_run:
            merging.merge(connection, kept, gone)
    elif pair.relation == "contradicts":
        tally.contradictions.add(frozenset(found))
        # If the older one was stated again after the newer, the two are already linked the other way round.
        if not dry_run and newer.superseded_by != older.id and older.superseded_by is None:
            memories.supersede(connection, older.id, newer.id, pair.cosine)
    elif not dry_run:
        memories.link(connection, [Link(newer.id, older.id, "similar_to", pair.cosine)])


def _prune(settings: Settings, indexes: Indexes, *, dry_run: bool) -> int:
    def candidates(connection: Connection) -> list[str]:
        now = now_ms()
        return merging.prunable(
            connection,
            now,
            idle_since=now - _IDLE_MS,
            fewer_uses_than=settings.min_usage_to_keep,
            below=settings.min_confidence,
        )

    with indexes.database.read() as connection:
        ids = candidates(connection)
    for batch in batches([] if dry_run else ids, 200):
        with indexes.database.write() as connection:
            memories.delete(connection, list(set(batch).intersection(candidates(connection))))
    return len(ids)
