"""The tables of remembered knowledge."""

import sqlalchemy as sa

from aqe.storage.schema import metadata
from aqe.storage.schema.columns import Json, Millis, Text, embedding_table

patterns = sa.Table(
    "patterns",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("type", Text, nullable=False),
    sa.Column("pattern", Text, nullable=False),
    sa.Column("title", Text),
    sa.Column("description", Text),
    sa.Column("confidence", sa.Double, nullable=False),
    sa.Column("usage_count", sa.Integer, nullable=False, default=0),
    sa.Column("success_rate", sa.Double),
    sa.Column("agent_id", Text),
    sa.Column("domain", Text),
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

pattern_links = sa.Table(
    "pattern_links",
    metadata,
    sa.Column("src_id", Text, sa.ForeignKey("patterns.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("dst_id", Text, sa.ForeignKey("patterns.id", ondelete="CASCADE"), primary_key=True, index=True),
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
