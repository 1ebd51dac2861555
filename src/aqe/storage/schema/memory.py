"""The tables of remembered knowledge."""

from typing import Any

import sqlalchemy as sa

from aqe.storage.schema import metadata
from aqe.storage.schema.columns import Json, Millis, Serial, Text, embedding_table

patterns = sa.Table(
    "patterns",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("type", Text, nullable=False),
    sa.Column("pattern", Text, nullable=False),
    sa.Column("title", Text),
    sa.Column("description", Text),
    sa.Column("confidence", sa.Double, nullable=False, index=True),
    sa.Column("usage_count", sa.Integer, nullable=False, default=0),
    sa.Column("success_rate", sa.Double),
    sa.Column("agent_id", Text),
    sa.Column("domain", Text, index=True),
    sa.Column("framework", Text),
    sa.Column("metadata", Json),
    sa.Column("ttl", sa.BigInteger),
    sa.Column("expires_at", Millis, index=True),
    sa.Column("created_at", Millis, nullable=False, index=True),
    sa.Column("updated_at", Millis, nullable=False),
    sa.Column("origin", Text),
    sa.Column("fingerprint", Text, index=True),
    sa.Column("superseded_by", Text, index=True),
    sa.Index(None, "type", "agent_id"),
)

pattern_embeddings = embedding_table("pattern_embeddings", patterns.c.title, patterns.c.description, patterns.c.pattern)


def _pattern_id(name: str, **options: Any) -> sa.Column[str]:
    return sa.Column(name, Text, sa.ForeignKey("patterns.id", ondelete="CASCADE"), nullable=False, **options)


pattern_terms = sa.Table(
    "pattern_terms",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    _pattern_id("id", unique=True),
    sa.Column("terms", Text, nullable=False),
    sqlite_autoincrement=True,
)

FULL_TEXT_DDL = {
    "sqlite": (
        "CREATE VIRTUAL TABLE pattern_fts USING fts5(terms, content=pattern_terms, content_rowid=seq,"
        " detail=none, columnsize=0, tokenize=\"ascii tokenchars '_'\")",
        "CREATE TRIGGER pattern_fts_insert AFTER INSERT ON pattern_terms BEGIN"
        " INSERT INTO pattern_fts (rowid, terms) VALUES (new.seq, new.terms); END",
        "CREATE TRIGGER pattern_fts_delete AFTER DELETE ON pattern_terms BEGIN"
        " INSERT INTO pattern_fts (pattern_fts, rowid, terms) VALUES ('delete', old.seq, old.terms); END",
    ),
    "postgresql": (
        "ALTER TABLE pattern_terms ADD lexemes tsvector"
        " GENERATED ALWAYS AS (array_to_tsvector(string_to_array(terms, ' '))) STORED",
        "CREATE INDEX pattern_fts ON pattern_terms USING gin (lexemes) WITH (fastupdate = off)",
    ),
}


@sa.event.listens_for(pattern_terms, "after_create")
def _create_full_text_index(table: sa.Table, connection: sa.Connection, **_: Any) -> None:
    for statement in FULL_TEXT_DDL[connection.dialect.name]:
        connection.exec_driver_sql(statement)


# How many patterns hold each term. PostgreSQL keeps no such figure, and FTS5 counts it anew each time.
term_counts = sa.Table(
    "term_counts",
    metadata,
    sa.Column("term", Text, primary_key=True),
    sa.Column("patterns", sa.Integer, nullable=False),
    sqlite_with_rowid=False,
)

# The id of a pattern that was merged away goes on naming the one that took its place.
pattern_aliases = sa.Table(
    "pattern_aliases",
    metadata,
    sa.Column("alias", Text, primary_key=True),
    _pattern_id("id", index=True),
)

pattern_feedback = sa.Table(
    "pattern_feedback",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    _pattern_id("pattern_id", index=True),
    sa.Column("query", Text, nullable=False),
    sa.Column("rating", sa.Double, nullable=False),
    sa.Column("created_at", Millis, nullable=False),
    sqlite_autoincrement=True,
)

feedback_embeddings = embedding_table("feedback_embeddings", pattern_feedback.c.query)

pattern_links = sa.Table(
    "pattern_links",
    metadata,
    _pattern_id("src_id", primary_key=True),
    _pattern_id("dst_id", primary_key=True, index=True),
    sa.Column("relation", Text, primary_key=True),
    sa.Column("weight", sa.Double, nullable=False),
)

task_trajectories = sa.Table(
    "task_trajectories",
    metadata,
    sa.Column("task_id", Text, primary_key=True),
    sa.Column("agent_id", Text),
    sa.Column("query", Text, nullable=False),
    sa.Column("trajectory_json", Json, nullable=False),
    sa.Column("judge_label", Text),
    sa.Column("judge_conf", sa.Double),
    sa.Column("judge_reasons", Json),
    sa.Column("created_at", Millis, nullable=False, index=True),
)

# Lessons by the kind of fault that they cure, so that a recurrence finds its fix without the embedding model.
lesson_faults = sa.Table(
    "lesson_faults",
    metadata,
    _pattern_id("id", primary_key=True),
    sa.Column("kind", Text, nullable=False, index=True),
)

# The failures that a coding session has seen and not yet fixed.
open_failures = sa.Table(
    "open_failures",
    metadata,
    sa.Column("session", Text, primary_key=True),
    sa.Column("failures", Json, nullable=False),
    sa.Column("updated_at", Millis, nullable=False, index=True),
)
