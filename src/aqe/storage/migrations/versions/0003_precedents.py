"""Add the values that have turned conditions, and drop the forecasts' weights, which nothing reads."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.drop_table("trait_weights")
    op.create_table(
        "precedents",
        sa.Column("cue", TEXT, nullable=False),
        sa.Column("value", TEXT, nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("cue", "value", name="pk_precedents"),
    )
