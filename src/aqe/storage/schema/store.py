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

# A digest of each row taken from another tool's database, so that importing it again doubles nothing.
imported_rows = sa.Table(
    "imported_rows",
    metadata,
    sa.Column("digest", Text, primary_key=True),
    sqlite_with_rowid=False,
)
