"""The tables of agents and of what they learn. `agent_id` holds a type or a caller's own name, never a spawn's id."""

import sqlalchemy as sa

from aqe.storage.schema import metadata
from aqe.storage.schema.columns import Json, Millis, Serial, Text, embedding_table

agents = sa.Table(
    "agents",
    metadata,
    sa.Column("project", Text, primary_key=True),
    sa.Column("id", Text, primary_key=True),
    sa.Column("type", Text, nullable=False),
    sa.Column("name", Text, nullable=False),
    sa.Column("capabilities", Json, nullable=False),
    sa.Column("learning", sa.Boolean, nullable=False),
    sa.Column("learning_config", Json, nullable=False),
    sa.Column("tasks", sa.Integer, nullable=False),
    sa.Column("last_task_at", Millis),
    sa.Column("created_at", Millis, nullable=False),
    sa.Column("terminated_at", Millis),
)

learners = sa.Table(
    "learners",
    metadata,
    sa.Column("agent_id", Text, primary_key=True),
    sa.Column("tasks", sa.BigInteger, nullable=False),
    sa.Column("successes", sa.BigInteger, nullable=False),
    sa.Column("experiences", sa.BigInteger, nullable=False),
    sa.Column("baseline", Json, nullable=False),
    sa.Column("recent", Json, nullable=False),
)

episodes = sa.Table(
    "episodes",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("agent_id", Text, nullable=False),
    sa.Column("project", Text, nullable=False),
    sa.Column("task", Text, nullable=False),
    sa.Column("result", Text, nullable=False),
    sa.Column("success", sa.Boolean, nullable=False),
    sa.Column("reward", sa.Double, nullable=False),
    sa.Column("unrated_reward", sa.Double, nullable=False),
    sa.Column("rating", sa.Double),
    sa.Column("reflection", Text, nullable=False),
    sa.Column("critique", Text, nullable=False),
    sa.Column("metadata", Json, nullable=False),
    sa.Column("duration_ms", sa.BigInteger, nullable=False),
    sa.Column("created_at", Millis, nullable=False),
    sa.Index(None, "agent_id", "created_at"),
    sa.Index(None, "project", "created_at"),
)

episode_embeddings = embedding_table("episode_embeddings", episodes.c.task)

learning_experiences = sa.Table(
    "learning_experiences",
    metadata,
    sa.Column("agent_id", Text, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("task_id", Text, nullable=False, index=True),
    sa.Column("task_type", Text, nullable=False),
    sa.Column("state", Text, nullable=False),
    sa.Column("action", Text, nullable=False),
    sa.Column("reward", sa.Double, nullable=False),
    # Set on a step that earned its whole task's reward: only such a step is moved by a later rating.
    sa.Column("unrated_reward", sa.Double),
    sa.Column("next_state", Text),
    sa.Column("episode_id", Text),
    sa.Column("timestamp", Millis, nullable=False),
)

q_values = sa.Table(
    "q_values",
    metadata,
    sa.Column("agent_id", Text, primary_key=True),
    sa.Column("state_key", Text, primary_key=True),
    sa.Column("action_key", Text, primary_key=True),
    sa.Column("q_value", sa.Double, nullable=False),
    sa.Column("update_count", sa.BigInteger, nullable=False),
    sa.Column("weight", sa.Double, nullable=False),
    sa.Column("successes", sa.BigInteger, nullable=False),
    sa.Column("mean", sa.Double, nullable=False),
    sa.Column("variance", sa.Double, nullable=False),
    sa.Column("evidence", sa.Double, nullable=False),
    sa.Column("chained", sa.Boolean, nullable=False),
    sa.Column("pattern_id", Text),
    sa.Column("last_updated", Millis, nullable=False),
    sa.Index(None, "agent_id", "last_updated"),
)

learning_metrics = sa.Table(
    "learning_metrics",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("agent_id", Text, nullable=False, index=True),
    sa.Column("metric_type", Text, nullable=False),
    sa.Column("metric_value", sa.Double, nullable=False),
    sa.Column("baseline_value", sa.Double),
    sa.Column("tasks", sa.BigInteger, nullable=False),
    sa.Column("timestamp", Millis, nullable=False),
)

experiments = sa.Table(
    "experiments",
    metadata,
    sa.Column("agent_id", Text, primary_key=True),
    sa.Column("a", Text, primary_key=True),
    sa.Column("b", Text, primary_key=True),
    sa.Column("result", Json, nullable=False),
    sa.Column("created_at", Millis, nullable=False),
)
