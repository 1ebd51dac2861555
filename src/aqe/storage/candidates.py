"""Gathering what may answer a query: from the vectors, the full text, and the ratings of similar queries."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.embedding.models import Vectors
from aqe.storage import memories
from aqe.storage.direct import Statement, among, fetch
from aqe.storage.fulltext import FullText, TermMatch, TermQuery
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.memory import (
    feedback_embeddings,
    pattern_embeddings,
    pattern_feedback,
    pattern_terms,
    patterns,
)
from aqe.storage.scopes import Condition
from aqe.storage.semantic import Indexes

_RATED_QUERIES = 24
_RATED_COSINE = 0.4


@dataclass(frozen=True)
class Filter:
    domain: str | None = None
    agent: str | None = None
    """That agent's memories, and those that belong to no agent."""
    min_confidence: float = 0.0


@dataclass(frozen=True)
class Rating:
    rating: float
    cosine: float
    """How like this query the rated one was."""


@dataclass(frozen=True)
class Candidate:
    id: str
    confidence: float
    updated_at: int
    words: TermMatch
    vector: Vectors | None
    cosine: float | None
    ratings: list[Rating]


@functools.lru_cache(64)
def _scope(domain: str | None, agent: str | None) -> Condition | None:
    conditions = [memories.in_domain(domain)] if domain else []
    if agent:
        conditions.append(sa.or_(patterns.c.agent_id == agent, patterns.c.agent_id.is_(None)))
    return sa.and_(*conditions) if conditions else None


class _Row(NamedTuple):
    label: int
    id: str
    confidence: float
    updated_at: int
    words: TermMatch


@functools.lru_cache(128)
def _rows(key: sa.Column[Any], scope: Condition | None) -> Statement:
    passes = _passes_now(sa.bindparam("least"), sa.bindparam("now"))
    return (
        sa.select(
            pattern_embeddings.c.seq,
            patterns.c.id,
            patterns.c.confidence,
            patterns.c.updated_at,
            pattern_terms.c.terms,
            (passes if scope is None else sa.and_(scope, passes)).label("passes"),
        )
        .select_from(patterns.join(pattern_terms).join(pattern_embeddings))
        .where(among(key, "keys"))
    )


def _passes_now(min_confidence: float | sa.BindParameter[Any], now: int | sa.BindParameter[Any]) -> Condition:
    return sa.and_(patterns.c.confidence >= min_confidence, memories.is_live(now))


class _Found:
    """The rows that one query has read so far, by the label of their vector. One that fails the filter is None."""

    def __init__(self, connection: Connection, words: TermQuery, wanted: Filter) -> None:
        self._connection, self._words = connection, words
        self._limits = {"least": wanted.min_confidence, "now": now_ms()}
        self.scope = _scope(memories.clean_domain(wanted.domain), wanted.agent)
        self.rows: dict[int, _Row | None] = {}

    def read(self, key: sa.Column[Any], keys: Sequence[int | str]) -> None:
        if keys:
            rows = fetch(self._connection, _rows(key, self.scope), keys=keys, **self._limits)
            for label, id, confidence, updated_at, terms, passes in rows:
                self.rows[label] = _Row(label, id, confidence, updated_at, self._words.match(terms)) if passes else None

    def passing(self) -> list[_Row]:
        return [row for row in self.rows.values() if row]


class CandidateSearch:
    def __init__(self, indexes: Indexes) -> None:
        self._vectors = indexes[pattern_embeddings].search
        self._rated_queries = indexes[feedback_embeddings]
        self._full_text = FullText()

    def gather(
        self, connection: Connection, words: TermQuery, embedding: Future[Vectors] | None, width: int, wanted: Filter
    ) -> list[Candidate]:
        """Up to `width` live patterns from each index, all of which pass the filter.

        Whatever can do without the query's vector comes first, while the model is still at work.
        """
        found = _Found(connection, words, wanted)
        worded = self._full_text.candidates(connection, words, width, found.scope)
        found.read(pattern_terms.c.seq, worded)
        vector, ratings = None, {}
        if embedding is not None:
            self._vectors.prepare(connection)
            self._rated_queries.search.prepare(connection)
            vector = embedding.result()
            self._read_nearest(connection, found, vector, width, found.scope)
            ratings = self._ratings(connection, vector)
            found.read(patterns.c.id, list(ratings))
        if len(found.rows) >= width and 2 * len(found.passing()) < len(found.rows):
            # Confidence and expiry change, so no index caches them. They rarely rule out much; here they have.
            changing = _passes_now(wanted.min_confidence, now_ms())
            scope = changing if found.scope is None else sa.and_(found.scope, changing)
            found.read(pattern_terms.c.seq, self._full_text.candidates(connection, words, width, scope))
            if vector is not None:
                self._read_nearest(connection, found, vector, width, scope)
        passing = list({row.id: row for row in found.passing()}.values())  # A row may be embedded again meanwhile.
        vectors = {} if vector is None else self._vectors.vectors(connection, [row.label for row in passing])
        candidates = []
        for label, key, confidence, updated_at, match in passing:
            own = vectors.get(label)
            cosine = None if own is None or vector is None else min(1.0, float(own.dot(vector)))
            candidates.append(Candidate(key, confidence, updated_at, match, own, cosine, ratings.get(key, [])))
        return candidates

    def _read_nearest(
        self, connection: Connection, found: _Found, vector: Vectors, width: int, scope: Condition | None
    ) -> None:
        discarded: set[int] = set()
        while True:
            near = {label for label, _ in self._vectors.nearest(connection, vector, width, scope)}
            found.read(pattern_embeddings.c.seq, list(near - found.rows.keys()))
            if not (deleted := near - found.rows.keys() - discarded):
                return
            discarded |= deleted
            self._vectors.discard(list(deleted))

    def _ratings(self, connection: Connection, vector: Vectors) -> dict[str, list[Rating]]:
        matches = self._rated_queries.nearest(connection, vector, _RATED_QUERIES, min_similarity=_RATED_COSINE)
        cosines = {match.id: match.similarity for match in matches}
        ratings = defaultdict(list)
        if cosines:
            for row in connection.execute(sa.select(pattern_feedback).where(pattern_feedback.c.id.in_(cosines))):
                ratings[row.pattern_id].append(Rating(row.rating, cosines[row.id]))
        return ratings


def add_rating(connection: Connection, pattern_id: str, query: str, rating: float) -> int:
    """Keep how well a pattern answered a query, in place of any earlier rating of the two."""
    column = pattern_feedback.c
    connection.execute(pattern_feedback.delete().where(column.pattern_id == pattern_id, column.query == query))
    row = {"pattern_id": pattern_id, "query": query, "rating": rating, "created_at": now_ms()}
    key: int = connection.execute(pattern_feedback.insert().returning(column.id), row).scalar_one()
    return key
