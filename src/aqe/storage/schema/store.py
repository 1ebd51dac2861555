"""What the store knows about itself."""

import sqlalchemy as sa

from aqe.storage.schema import metadata
from aqe.storage.schema.columns import Json, Text

store_state = sa.Table(
    "store_state",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("value", Json, nullable=False),
)
