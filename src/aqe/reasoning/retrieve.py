"""Retrieve: the memories that answer a query."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from sqlalchemy.engine import Connection

from aqe.embedding.embedder import LOAD_WAIT_SECONDS
from aqe.reasoning.ranking import ASKED, Floor, Ranked, rank
from aqe.settings import Settings
from aqe.storage import fulltext, memories
from aqe.storage.candidates import CandidateSearch, Filter
from aqe.storage.memories import Memory
from aqe.storage.redaction import redact
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.memory import pattern_embeddings
from aqe.storage.semantic import Indexes

_QUERY_LENGTH = 4000
_LEAST_WIDTH = 6


@dataclass(frozen=True)
class Recalled:
    id: str
    type: str
    title: str
    description: str | None
    content: str
    domain: str | None
    framework: str | None
    metadata: dict[str, Any]
    confidence: float
    superseded_by: str | None
    score: float
    similarity: float
    recency: float


@dataclass(frozen=True)
class Recall:
    memories: list[Recalled]
    notice: str | None = None
    """Why the answer may be poorer than usual."""


class Retriever:
    def __init__(self, settings: Settings, indexes: Indexes) -> None:
        self._settings, self._indexes = settings, indexes
        self._search = CandidateSearch(indexes)

    def retrieve(
        self, query: str, k: int, wanted: Filter, floor: Floor = ASKED, wait: float = LOAD_WAIT_SECONDS
    ) -> Recall:
        """`wait` is how long to wait for the model before answering from full text alone."""
        database, embedder = self._indexes.database, self._indexes.embedder
        if not database.exists() or (embedder.problem and self._is_empty()):
            return Recall([])
        query = redact(query[:_QUERY_LENGTH])
        index = self._indexes[pattern_embeddings]
        embedding = embedder.start(query, wait) if wait or not index.search.is_loading else None
        if embedding is not None and wait:
            index.catch_up()
        with database.read() as connection:
            words = fulltext.weigh(connection, query)
            candidates = self._search.gather(connection, words, embedding, _LEAST_WIDTH + 3 * k, wanted)
            ranked = rank(query, words, candidates, k, floor, self._settings, now_ms())
            found = memories.get(connection, [each.id for each in ranked])
            recalled = [recalled_from(found[each.id], each) for each in ranked if each.id in found]
            recalled = _successors_first(connection, recalled, wanted.min_confidence)[:k]
        problem = embedder.problem or "The vectors were still loading."
        return Recall(recalled, f"Answered from full text alone. {problem}" if embedding is None else None)

    def _is_empty(self) -> bool:
        with self._indexes.database.read() as connection:
            return not fulltext.totals(connection)[0]


def recalled_from(memory: Memory, ranked: Ranked) -> Recalled:
    return Recalled(
        id=memory.id,
        type=memory.type,
        title=memory.heading,
        description=memory.description,
        content=memory.pattern,
        domain=memory.domain,
        framework=memory.framework,
        metadata=memory.metadata or {},
        confidence=memory.confidence,
        superseded_by=memory.superseded_by,
        score=ranked.score,
        similarity=ranked.similarity,
        recency=ranked.recency,
    )


def _successors_first(connection: Connection, recalled: list[Recalled], min_confidence: float) -> list[Recalled]:
    """Whatever replaced a memory answers the same query, and goes just before it, even if it is worded less alike."""
    by_id = {each.id: each for each in recalled}
    ordered: dict[str, Recalled] = {}
    for memory in recalled:
        if newer := _latest_successor(connection, memory, min_confidence):
            inherited = Ranked(newer.id, memory.score, memory.similarity, memory.recency, newer.confidence)
            successor = by_id.get(newer.id) or recalled_from(newer, inherited)
            ordered.setdefault(newer.id, dataclasses.replace(successor, score=memory.score))
        ordered.setdefault(memory.id, memory)
    return list(ordered.values())


def _latest_successor(connection: Connection, memory: Recalled, min_confidence: float) -> Memory | None:
    latest, seen, key = None, {memory.id}, memory.superseded_by
    while key and key not in seen and (newer := memories.get(connection, [key]).get(key)):
        if newer.confidence >= min_confidence and not newer.has_expired(now_ms()):
            latest = newer
        seen.add(key)
        key = newer.superseded_by
    return latest
