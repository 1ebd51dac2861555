"""Add the weights of the test generator's forecasts."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "trait_weights",
        sa.Column("forecast", TEXT, nullable=False),
        sa.Column("trait", TEXT, nullable=False),
        sa.Column("pull", sa.Double(), nullable=False),
        sa.Column("evidence", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("forecast", "trait", name="pk_trait_weights"),
    )
