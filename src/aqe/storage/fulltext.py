"""The full-text index of patterns. FTS5 or PostgreSQL finds the candidates, and one BM25 scores them for both."""

import json
import math
import threading
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.embedding.gist import opening_of
from aqe.storage.database import batches, read_state, write_state
from aqe.storage.direct import Statement, among, change, fetch
from aqe.storage.redaction import redact
from aqe.storage.schema.memory import pattern_terms, patterns, term_counts
from aqe.storage.scopes import Condition, Scopes, labels_from
from aqe.storage.terms import terms_of

_K1, _B = 1.2, 0.75
_OPENING_REPEATS = 2
_MOST_QUERY_TERMS = 400
_MOST_SEARCHED_TERMS = 16
# Common words are what makes full text slow, so candidates come from the rarest terms, up to this many matches.
_MOST_MATCHES = 2000

_COUNTS = sa.select(term_counts).where(among(term_counts.c.term, "terms"))
_INSERT = pattern_terms.insert().inline()
# The terms come from a column that has redacted them. (SQLite needs the WHERE to tell this ON from a join's.)
_CHANGE_COUNTS = {
    engine: sa.text(
        f"INSERT INTO term_counts SELECT key, CAST(value AS integer) FROM {entries} WHERE true"
        " ON CONFLICT (term) DO UPDATE SET patterns = term_counts.patterns + excluded.patterns"
    )
    for engine, entries in (("sqlite", "json_each(:changes)"), ("postgresql", "json_each_text(CAST(:changes AS json))"))
}
_SQLITE_MATCHES: Statement = (
    sa.select(
        sa.literal_column(
            """(SELECT group_concat(rowid) FROM pattern_fts WHERE pattern_fts MATCH '"' || value || '"')"""
        )
    )
    .select_from(sa.text("json_each(:terms)"))
    .order_by(sa.column("key"))
)


def weighted_terms(text: str) -> list[str]:
    """The terms of a text, with those of its opening line counted three times."""
    return terms_of(text) + terms_of(opening_of(text)) * _OPENING_REPEATS


def document_of(text: str) -> str:
    """A text as the index keeps it."""
    # The column would redact the joined terms in any case, and the counts must agree with what it keeps.
    return redact(" ".join(weighted_terms(text)))


def add(connection: Connection, documents: Mapping[str, str]) -> None:
    """Index the documents of new patterns, by id."""
    if documents:
        change(connection, _INSERT, *({"id": key, "terms": terms} for key, terms in documents.items()))
        _count(connection, list(documents.values()), +1)


def remove(connection: Connection, ids: Sequence[str]) -> None:
    for batch in batches(ids):
        deletion = pattern_terms.delete().where(pattern_terms.c.id.in_(batch)).returning(pattern_terms.c.terms)
        if removed := connection.scalars(deletion).all():
            _count(connection, removed, -1)


def outdated(connection: Connection, documents: Mapping[str, str]) -> list[str]:
    """The ids whose indexed terms are missing, or are not these."""
    rows = connection.execute(sa.select(pattern_terms).where(pattern_terms.c.id.in_(documents)))
    indexed = {row.id: row.terms for row in rows}
    return [key for key, terms in documents.items() if indexed.get(key) != terms]


def _count(connection: Connection, documents: Sequence[str], sign: int) -> None:
    split = [document.split() for document in documents]
    changes = Counter(term for terms in split for term in set(terms))
    signed = json.dumps({term: sign * count for term, count in changes.items()})
    change(connection, _CHANGE_COUNTS[connection.dialect.name], {"changes": signed})
    if sign < 0:
        for batch in batches(list(changes)):
            connection.execute(term_counts.delete().where(term_counts.c.term.in_(batch), term_counts.c.patterns <= 0))
    count, length = totals(connection)
    write_state(connection, "full_text", [count + sign * len(split), length + sign * sum(map(len, split))])


def totals(connection: Connection) -> tuple[int, int]:
    """How many patterns are indexed, and how many terms they have in all."""
    count, length = read_state(connection, "full_text") or (0, 0)
    return count, length


def recount(connection: Connection) -> None:
    """Make the index and its counts again from the stored terms."""
    connection.execute(term_counts.delete())
    write_state(connection, "full_text", [0, 0])
    for batch in batches(connection.scalars(sa.select(pattern_terms.c.terms)).all(), 20_000):
        _count(connection, batch, +1)
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("INSERT INTO pattern_fts (pattern_fts) VALUES ('rebuild')")


@dataclass(frozen=True)
class TermMatch:
    bm25: float
    coverage: float
    """The share of the query's weight, unknown words included, that the text holds."""
    terms: Set[str]


@dataclass(frozen=True)
class TermQuery:
    """A query's terms, weighed against what is stored."""

    weights: dict[str, float]
    counts: dict[str, int]
    """How many patterns hold each term. A term that none holds is absent."""
    total_weight: float
    mean_length: float
    stored: int
    """How many patterns there are."""

    def match(self, stored_terms: str) -> TermMatch:
        terms = stored_terms.split()
        shared = Counter(filter(self.counts.__contains__, terms))
        damping = _K1 * (1 - _B + _B * len(terms) / self.mean_length)
        bm25 = covered = 0.0
        for term, frequency in shared.items():
            weight = self.weights[term]
            bm25 += weight * frequency / (frequency + damping)
            covered += weight
        return TermMatch(bm25 * (_K1 + 1), covered / self.total_weight if shared else 0.0, shared.keys())


def weigh(connection: Connection, text: str) -> TermQuery:
    frequencies = dict(list(Counter(weighted_terms(text)).items())[:_MOST_QUERY_TERMS])
    size, length = totals(connection)
    rows = fetch(connection, _COUNTS, terms=frequencies)
    counts = {term: count for term, count in rows if term in frequencies}
    weights = {}
    for term, frequency in frequencies.items():
        count = counts.get(term, 1)
        # Among a handful of notes every word is common. Imagining a few more keeps the weights apart from zero.
        rarity = math.log(1 + (max(size, count) + 10 - count) / (count + 0.5))
        weights[term] = rarity * frequency * (_K1 + 1) / (frequency + _K1)
    return TermQuery(weights, counts, sum(weights.values()), max(1.0, length / max(1, size)), size)


class FullText:
    """Finds the patterns that hold most of a query's rarer terms."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._identity = None
        self._scopes = Scopes(pattern_terms)

    def candidates(self, connection: Connection, query: TermQuery, k: int, scope: Condition | None) -> list[int]:
        """The `seq` in `pattern_terms` of up to `k` patterns."""
        budget = _MOST_MATCHES
        searched: dict[str, float] = {}
        for term in sorted(query.counts, key=query.counts.__getitem__)[:_MOST_SEARCHED_TERMS]:
            budget -= query.counts[term]
            if budget < 0 and searched:
                break
            searched[term] = query.weights[term]
        if not searched:
            return []
        if connection.dialect.name == "postgresql":
            return _postgres_candidates(connection, searched, k, scope)
        return self._sqlite_candidates(connection, searched, k, scope)

    def _sqlite_candidates(
        self, connection: Connection, weights: dict[str, float], k: int, scope: Condition | None
    ) -> list[int]:
        matches = [labels_from(each) for (each,) in fetch(connection, _SQLITE_MATCHES, terms=json.dumps(list(weights)))]
        labels, places = np.unique(np.concatenate(matches), return_inverse=True)
        if not len(labels):
            return []
        sums = np.bincount(places, np.repeat(list(weights.values()), [len(each) for each in matches]))
        if scope is not None:
            with self._lock:
                if (identity := read_state(connection, "identity")) != self._identity:
                    self._identity, self._scopes = identity, Scopes(pattern_terms)
                allowed = self._scopes.holds(connection, scope, labels)
            labels, sums = labels[allowed], sums[allowed]
        newest_best_first = np.argsort(sums, kind="stable")[::-1]
        return list(labels[newest_best_first[:k]].tolist())


def _postgres_candidates(
    connection: Connection, weights: dict[str, float], k: int, scope: Condition | None
) -> list[int]:
    query = (
        sa.text("SELECT * FROM unnest(CAST(:terms AS text[]), CAST(:weights AS float8[])) AS q (term, weight)")
        .bindparams(terms=list(weights), weights=list(weights.values()))
        .columns(term=sa.Text, weight=sa.Double)
        .subquery("query")
    )
    matching = sa.select(pattern_terms.c.seq).where(sa.text("lexemes @@ CAST(quote_literal(query.term) AS tsquery)"))
    if scope is not None:
        matching = matching.join(patterns).where(scope)
    # OFFSET keeps the planner from flattening this, so each term is one look-up in the GIN index.
    matches = matching.offset(0).lateral("matches")
    statement = (
        sa.select(matches.c.seq)
        .select_from(query.join(matches, sa.true()))
        .group_by(matches.c.seq)
        .order_by(sa.func.sum(query.c.weight).desc(), matches.c.seq.desc())
        .limit(k)
    )
    return list(connection.scalars(statement))
