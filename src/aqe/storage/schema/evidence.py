"""The tables of what was measured in a project, and of what its agents learned from that."""

import sqlalchemy as sa

from aqe.storage.schema import metadata
from aqe.storage.schema.columns import Json, Millis, Serial, Text

test_history = sa.Table(
    "test_history",
    metadata,
    sa.Column("project", Text, primary_key=True),
    sa.Column("test_id", Text, primary_key=True),
    sa.Column("runs", sa.BigInteger, nullable=False),
    sa.Column("failures", sa.BigInteger, nullable=False),
    sa.Column("failed_last", sa.Boolean, nullable=False),
    sa.Column("recent", sa.Double, nullable=False),
    sa.Column("lasting", sa.Double, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("updated_at", Millis, nullable=False),
)

flaky_tests = sa.Table(
    "flaky_tests",
    metadata,
    sa.Column("project", Text, primary_key=True),
    sa.Column("test_id", Text, primary_key=True),
    sa.Column("cause", Text, nullable=False),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("runs", sa.Integer, nullable=False),
    sa.Column("explanation", Text, nullable=False),
    sa.Column("found_at", Millis, nullable=False),
)

evidence = sa.Table(
    "evidence",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("project", Text, nullable=False),
    sa.Column("kind", Text, nullable=False),
    sa.Column("code_state", Text, nullable=False),
    sa.Column("task_id", Text, nullable=False),
    sa.Column("figures", Json, nullable=False),
    sa.Column("created_at", Millis, nullable=False),
    sa.Index(None, "project", "kind"),
    sqlite_autoincrement=True,
)

tallies = sa.Table(
    "tallies",
    metadata,
    sa.Column("project", Text, primary_key=True),
    sa.Column("kind", Text, primary_key=True),
    sa.Column("subject", Text, primary_key=True),
    sa.Column("hits", sa.Double, nullable=False),
    sa.Column("trials", sa.Double, nullable=False),
)

project_notes = sa.Table(
    "project_notes",
    metadata,
    sa.Column("project", Text, primary_key=True),
    sa.Column("name", Text, primary_key=True),
    sa.Column("value", Json, nullable=False),
    sa.Column("updated_at", Millis, nullable=False),
)
