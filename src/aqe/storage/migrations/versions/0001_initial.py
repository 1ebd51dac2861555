"""The first schema."""

import sqlalchemy as sa
from alembic import op

from aqe.storage.schema.columns import Vector

revision = "0001"
down_revision = None

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
FULL_TEXT = {
    "sqlite": (
        "CREATE VIRTUAL TABLE pattern_fts USING fts5(terms, content=pattern_terms, content_rowid=seq, "
        "detail=none, columnsize=0, tokenize=\"ascii tokenchars '_'\")",
        "CREATE TRIGGER pattern_fts_insert AFTER INSERT ON pattern_terms BEGIN INSERT INTO pattern_fts "
        "(rowid, terms) VALUES (new.seq, new.terms); END",
        "CREATE TRIGGER pattern_fts_delete AFTER DELETE ON pattern_terms BEGIN INSERT INTO pattern_fts "
        "(pattern_fts, rowid, terms) VALUES ('delete', old.seq, old.terms); END",
    ),
    "postgresql": (
        "ALTER TABLE pattern_terms ADD lexemes tsvector GENERATED ALWAYS AS "
        "(array_to_tsvector(string_to_array(terms, ' '))) STORED",
        "CREATE INDEX pattern_fts ON pattern_terms USING gin (lexemes) WITH (fastupdate = off)",
    ),
}


def upgrade() -> None:
    dialect = op.get_bind().dialect.name
    if dialect == "postgresql":
        op.execute("CREATE EXTENSION IF NOT EXISTS vector")
    op.create_table(
        "agents",
        sa.Column("project", TEXT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("capabilities", sa.Text(), nullable=False),
        sa.Column("learning", sa.Boolean(), nullable=False),
        sa.Column("learning_config", sa.Text(), nullable=False),
        sa.Column("tasks", sa.Integer(), nullable=False),
        sa.Column("last_task_at", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("terminated_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("project", "id", name="pk_agents"),
    )
    op.create_table(
        "episodes",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("agent_id", TEXT, nullable=False),
        sa.Column("project", TEXT, nullable=False),
        sa.Column("task", TEXT, nullable=False),
        sa.Column("result", TEXT, nullable=False),
        sa.Column("success", sa.Boolean(), nullable=False),
        sa.Column("reward", sa.Double(), nullable=False),
        sa.Column("unrated_reward", sa.Double(), nullable=False),
        sa.Column("rating", sa.Double(), nullable=True),
        sa.Column("reflection", TEXT, nullable=False),
        sa.Column("critique", TEXT, nullable=False),
        sa.Column("metadata", sa.Text(), nullable=False),
        sa.Column("duration_ms", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_episodes"),
    )
    op.create_index("ix_episodes_agent_id_created_at", "episodes", ["agent_id", "created_at"])
    op.create_index("ix_episodes_project_created_at", "episodes", ["project", "created_at"])
    op.create_table(
        "evidence",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("project", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("code_state", TEXT, nullable=False),
        sa.Column("task_id", TEXT, nullable=False),
        sa.Column("figures", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_evidence"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_evidence_project_kind", "evidence", ["project", "kind"])
    op.create_table(
        "experiments",
        sa.Column("agent_id", TEXT, nullable=False),
        sa.Column("a", TEXT, nullable=False),
        sa.Column("b", TEXT, nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("agent_id", "a", "b", name="pk_experiments"),
    )
    op.create_table(
        "flaky_tests",
        sa.Column("project", TEXT, nullable=False),
        sa.Column("test_id", TEXT, nullable=False),
        sa.Column("cause", TEXT, nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("runs", sa.Integer(), nullable=False),
        sa.Column("explanation", TEXT, nullable=False),
        sa.Column("found_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("project", "test_id", name="pk_flaky_tests"),
    )
    op.create_table(
        "imported_rows",
        sa.Column("digest", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_imported_rows"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "input_names", sa.Column("name", TEXT, nullable=False), sa.PrimaryKeyConstraint("name", name="pk_input_names")
    )
    op.create_table(
        "learners",
        sa.Column("agent_id", TEXT, nullable=False),
        sa.Column("tasks", sa.BigInteger(), nullable=False),
        sa.Column("successes", sa.BigInteger(), nullable=False),
        sa.Column("experiences", sa.BigInteger(), nullable=False),
        sa.Column("baseline", sa.Text(), nullable=False),
        sa.Column("recent", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("agent_id", name="pk_learners"),
    )
    op.create_table(
        "learning_experiences",
        sa.Column("agent_id", TEXT, nullable=False),
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("task_id", TEXT, nullable=False),
        sa.Column("task_type", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("reward", sa.Double(), nullable=False),
        sa.Column("unrated_reward", sa.Double(), nullable=True),
        sa.Column("next_state", TEXT, nullable=True),
        sa.Column("episode_id", TEXT, nullable=True),
        sa.Column("timestamp", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("agent_id", "number", name="pk_learning_experiences"),
    )
    op.create_index("ix_learning_experiences_task_id", "learning_experiences", ["task_id"])
    op.create_table(
        "learning_metrics",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("agent_id", TEXT, nullable=False),
        sa.Column("metric_type", TEXT, nullable=False),
        sa.Column("metric_value", sa.Double(), nullable=False),
        sa.Column("baseline_value", sa.Double(), nullable=True),
        sa.Column("tasks", sa.BigInteger(), nullable=False),
        sa.Column("timestamp", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_learning_metrics"),
    )
    op.create_index("ix_learning_metrics_agent_id", "learning_metrics", ["agent_id"])
    op.create_table(
        "open_failures",
        sa.Column("session", TEXT, nullable=False),
        sa.Column("failures", sa.Text(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("session", name="pk_open_failures"),
    )
    op.create_index("ix_open_failures_updated_at", "open_failures", ["updated_at"])
    op.create_table(
        "patterns",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("pattern", TEXT, nullable=False),
        sa.Column("title", TEXT, nullable=True),
        sa.Column("description", TEXT, nullable=True),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("usage_count", sa.Integer(), nullable=False),
        sa.Column("success_rate", sa.Double(), nullable=True),
        sa.Column("agent_id", TEXT, nullable=True),
        sa.Column("domain", TEXT, nullable=True),
        sa.Column("framework", TEXT, nullable=True),
        sa.Column("metadata", sa.Text(), nullable=True),
        sa.Column("ttl", sa.BigInteger(), nullable=True),
        sa.Column("expires_at", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.Column("origin", TEXT, nullable=True),
        sa.Column("fingerprint", TEXT, nullable=True),
        sa.Column("superseded_by", TEXT, nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_patterns"),
    )
    op.create_index("ix_patterns_confidence", "patterns", ["confidence"])
    op.create_index("ix_patterns_created_at", "patterns", ["created_at"])
    op.create_index("ix_patterns_domain", "patterns", ["domain"])
    op.create_index("ix_patterns_expires_at", "patterns", ["expires_at"])
    op.create_index("ix_patterns_fingerprint", "patterns", ["fingerprint"])
    op.create_index("ix_patterns_superseded_by", "patterns", ["superseded_by"])
    op.create_index("ix_patterns_type_agent_id", "patterns", ["type", "agent_id"])
    op.create_table(
        "project_notes",
        sa.Column("project", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("project", "name", name="pk_project_notes"),
    )
    op.create_table(
        "q_values",
        sa.Column("agent_id", TEXT, nullable=False),
        sa.Column("state_key", TEXT, nullable=False),
        sa.Column("action_key", TEXT, nullable=False),
        sa.Column("q_value", sa.Double(), nullable=False),
        sa.Column("update_count", sa.BigInteger(), nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("successes", sa.BigInteger(), nullable=False),
        sa.Column("mean", sa.Double(), nullable=False),
        sa.Column("variance", sa.Double(), nullable=False),
        sa.Column("evidence", sa.Double(), nullable=False),
        sa.Column("chained", sa.Boolean(), nullable=False),
        sa.Column("pattern_id", TEXT, nullable=True),
        sa.Column("last_updated", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("agent_id", "state_key", "action_key", name="pk_q_values"),
    )
    op.create_index("ix_q_values_agent_id_last_updated", "q_values", ["agent_id", "last_updated"])
    op.create_table(
        "store_state",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_store_state"),
    )
    op.create_table(
        "tallies",
        sa.Column("project", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("subject", TEXT, nullable=False),
        sa.Column("hits", sa.Double(), nullable=False),
        sa.Column("trials", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("project", "kind", "subject", name="pk_tallies"),
    )
    op.create_table(
        "task_trajectories",
        sa.Column("task_id", TEXT, nullable=False),
        sa.Column("agent_id", TEXT, nullable=True),
        sa.Column("query", TEXT, nullable=False),
        sa.Column("trajectory_json", sa.Text(), nullable=False),
        sa.Column("judge_label", TEXT, nullable=True),
        sa.Column("judge_conf", sa.Double(), nullable=True),
        sa.Column("judge_reasons", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("task_id", name="pk_task_trajectories"),
    )
    op.create_index("ix_task_trajectories_created_at", "task_trajectories", ["created_at"])
    op.create_table(
        "term_counts",
        sa.Column("term", TEXT, nullable=False),
        sa.Column("patterns", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("term", name="pk_term_counts"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "test_history",
        sa.Column("project", TEXT, nullable=False),
        sa.Column("test_id", TEXT, nullable=False),
        sa.Column("runs", sa.BigInteger(), nullable=False),
        sa.Column("failures", sa.BigInteger(), nullable=False),
        sa.Column("failed_last", sa.Boolean(), nullable=False),
        sa.Column("recent", sa.Double(), nullable=False),
        sa.Column("lasting", sa.Double(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("project", "test_id", name="pk_test_history"),
    )
    op.create_table(
        "episode_embeddings",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("model", TEXT, nullable=False),
        sa.Column("dims", sa.Integer(), nullable=False),
        sa.Column("vector", Vector(), nullable=True),
        sa.ForeignKeyConstraint(["id"], ["episodes.id"], name="fk_episode_embeddings_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("seq", name="pk_episode_embeddings"),
        sa.UniqueConstraint("id", name="uq_episode_embeddings_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_episode_embeddings_model", "episode_embeddings", ["model"])
    op.create_table(
        "input_name_embeddings",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("model", TEXT, nullable=False),
        sa.Column("dims", sa.Integer(), nullable=False),
        sa.Column("vector", Vector(), nullable=True),
        sa.ForeignKeyConstraint(["id"], ["input_names.name"], name="fk_input_name_embeddings_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("seq", name="pk_input_name_embeddings"),
        sa.UniqueConstraint("id", name="uq_input_name_embeddings_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_input_name_embeddings_model", "input_name_embeddings", ["model"])
    op.create_table(
        "learned_values",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("uses", sa.Integer(), nullable=False),
        sa.Column("wins", sa.Integer(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["name"], ["input_names.name"], name="fk_learned_values_name", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_learned_values"),
    )
    op.create_index("ix_learned_values_name", "learned_values", ["name"])
    op.create_table(
        "lesson_faults",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["id"], ["patterns.id"], name="fk_lesson_faults_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_lesson_faults"),
    )
    op.create_index("ix_lesson_faults_kind", "lesson_faults", ["kind"])
    op.create_table(
        "module_cases",
        sa.Column("pattern_id", TEXT, nullable=False),
        sa.Column("cases", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["pattern_id"], ["patterns.id"], name="fk_module_cases_pattern_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("pattern_id", name="pk_module_cases"),
    )
    op.create_table(
        "pattern_aliases",
        sa.Column("alias", TEXT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["id"], ["patterns.id"], name="fk_pattern_aliases_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("alias", name="pk_pattern_aliases"),
    )
    op.create_index("ix_pattern_aliases_id", "pattern_aliases", ["id"])
    op.create_table(
        "pattern_embeddings",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("model", TEXT, nullable=False),
        sa.Column("dims", sa.Integer(), nullable=False),
        sa.Column("vector", Vector(), nullable=True),
        sa.ForeignKeyConstraint(["id"], ["patterns.id"], name="fk_pattern_embeddings_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("seq", name="pk_pattern_embeddings"),
        sa.UniqueConstraint("id", name="uq_pattern_embeddings_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_pattern_embeddings_model", "pattern_embeddings", ["model"])
    op.create_table(
        "pattern_feedback",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("pattern_id", TEXT, nullable=False),
        sa.Column("query", TEXT, nullable=False),
        sa.Column("rating", sa.Double(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["pattern_id"], ["patterns.id"], name="fk_pattern_feedback_pattern_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_pattern_feedback"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_pattern_feedback_pattern_id", "pattern_feedback", ["pattern_id"])
    op.create_table(
        "pattern_links",
        sa.Column("src_id", TEXT, nullable=False),
        sa.Column("dst_id", TEXT, nullable=False),
        sa.Column("relation", TEXT, nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["dst_id"], ["patterns.id"], name="fk_pattern_links_dst_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["src_id"], ["patterns.id"], name="fk_pattern_links_src_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("src_id", "dst_id", "relation", name="pk_pattern_links"),
    )
    op.create_index("ix_pattern_links_dst_id", "pattern_links", ["dst_id"])
    op.create_table(
        "pattern_terms",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("terms", TEXT, nullable=False),
        sa.ForeignKeyConstraint(["id"], ["patterns.id"], name="fk_pattern_terms_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("seq", name="pk_pattern_terms"),
        sa.UniqueConstraint("id", name="uq_pattern_terms_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "feedback_embeddings",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("model", TEXT, nullable=False),
        sa.Column("dims", sa.Integer(), nullable=False),
        sa.Column("vector", Vector(), nullable=True),
        sa.ForeignKeyConstraint(["id"], ["pattern_feedback.id"], name="fk_feedback_embeddings_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("seq", name="pk_feedback_embeddings"),
        sa.UniqueConstraint("id", name="uq_feedback_embeddings_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_feedback_embeddings_model", "feedback_embeddings", ["model"])
    for statement in FULL_TEXT[dialect]:
        op.execute(statement)
