"""Gathering what may answer a query: from the vectors, the full text, and the ratings of similar queries."""

import functools
from collections import defaultdict
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.embedding.models import Vectors
from aqe.storage import memories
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


@functools.lru_cache(64)
def _rows(scope: Condition | None) -> sa.Executable:
    chosen = sa.union(
        sa.select(pattern_embeddings.c.id).where(pattern_embeddings.c.seq.in_(sa.bindparam("near", expanding=True))),
        sa.select(pattern_terms.c.id).where(pattern_terms.c.seq.in_(sa.bindparam("worded", expanding=True))),
        sa.select(patterns.c.id).where(patterns.c.id.in_(sa.bindparam("rated", expanding=True))),
    )
    return (
        sa.select(
            patterns.c.id,
            patterns.c.confidence,
            patterns.c.updated_at,
            patterns.c.expires_at,
            pattern_terms.c.terms,
            pattern_embeddings.c.seq,
            (sa.true() if scope is None else scope).label("in_scope"),
        )
        .select_from(patterns.join(pattern_terms).join(pattern_embeddings))
        .where(patterns.c.id.in_(chosen))
    )


class CandidateSearch:
    def __init__(self, indexes: Indexes) -> None:
        self._vectors = indexes[pattern_embeddings].search
        self._rated_queries = indexes[feedback_embeddings]
        self._full_text = FullText()

    def gather(
        self, connection: Connection, words: TermQuery, vector: Vectors | None, width: int, wanted: Filter
    ) -> list[Candidate]:
        """Up to `width` live patterns from each index, all of which pass the filter."""
        now = now_ms()
        scope = searched = _scope(memories.clean_domain(wanted.domain), wanted.agent)
        ratings = {} if vector is None else self._ratings(connection, vector)
        discarded: set[int] = set()
        while True:
            near = [] if vector is None else self._vectors.nearest(connection, vector, width, searched)
            worded = self._full_text.candidates(connection, words, width, searched)
            labels = {"near": [label for label, _ in near], "worded": worded, "rated": list(ratings)}
            rows = connection.execute(_rows(scope), labels).all()
            if deleted := {label for label, _ in near} - {row.seq for row in rows} - discarded:
                discarded |= deleted
                self._vectors.discard(list(deleted))
                continue
            passing = [
                row
                for row in rows
                if row.in_scope and row.confidence >= wanted.min_confidence and (row.expires_at or now + 1) > now
            ]
            if searched is not scope or 2 * len(passing) >= len(rows) or max(len(near), len(worded)) < width:
                break
            # Confidence and expiry change, so no index caches them. They rarely rule out much; here they have.
            changing = sa.and_(patterns.c.confidence >= wanted.min_confidence, memories.is_live(now))
            searched = changing if scope is None else sa.and_(scope, changing)
        vectors = {} if vector is None else self._vectors.vectors(connection, [row.seq for row in passing])
        candidates = []
        for key, confidence, updated_at, _, terms, label, _ in passing:
            own = vectors.get(label)
            cosine = None if own is None or vector is None else min(1.0, float(own @ vector))
            candidates.append(
                Candidate(key, confidence, updated_at, words.match(terms), own, cosine, ratings.get(key, []))
            )
        return candidates

    def _ratings(self, connection: Connection, vector: Vectors) -> dict[str, list[Rating]]:
        matches = self._rated_queries.nearest(connection, vector, _RATED_QUERIES)
        cosines = {match.id: match.similarity for match in matches if match.similarity >= _RATED_COSINE}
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
