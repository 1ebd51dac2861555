"""What the test generator has learned, beside its Q-values."""

import sqlalchemy as sa

from aqe.storage.schema import metadata
from aqe.storage.schema.columns import Json, Millis, Text, embedding_table
from aqe.storage.schema.memory import patterns

input_names = sa.Table("input_names", metadata, sa.Column("name", Text, primary_key=True))
"""What inputs mean, in words such as "account iban". Their vectors find values under a similar name."""

input_name_embeddings = embedding_table("input_name_embeddings", input_names.c.name)

learned_values = sa.Table(
    "learned_values",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("name", Text, sa.ForeignKey(input_names.c.name, ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("value", Json, nullable=False),
    sa.Column("uses", sa.Integer, nullable=False),
    sa.Column("wins", sa.Integer, nullable=False),
    sa.Column("updated_at", Millis, nullable=False),
)
"""Values that got past validation. Each is a tree of literals, and never holds code."""

module_cases = sa.Table(
    "module_cases",
    metadata,
    sa.Column("pattern_id", Text, sa.ForeignKey(patterns.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("cases", Json, nullable=False),
)
"""The cases from which a module's next run starts. They go when the pattern that describes them is forgotten."""

precedents = sa.Table(
    "precedents",
    metadata,
    sa.Column("cue", Text, primary_key=True),
    sa.Column("value", Text, primary_key=True),
    sa.Column("weight", sa.Double, nullable=False),
)
"""How many branches a value, in JSON, has opened whose condition has that word or outline in it."""
