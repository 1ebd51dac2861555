"""Run by Alembic, on the connection and inside the transaction that `upgrade` provides."""

from alembic import context

from aqe.storage.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
