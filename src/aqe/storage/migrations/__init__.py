"""Alembic's revisions. This is imported only when a database's schema is not the current one."""

from contextlib import AbstractContextManager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy.engine import Connection


def configuration(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def knows(revision: str) -> bool:
    return any(script.revision == revision for script in ScriptDirectory.from_config(configuration()).walk_revisions())


def upgrade(connection: Connection, write_lock: AbstractContextManager[None]) -> None:
    """Apply every missing revision in one transaction, so that a crash leaves the old schema whole."""
    is_sqlite = connection.dialect.name == "sqlite"
    if is_sqlite:
        # SQLite alters a table by copying and dropping it, which would set off its cascading deletes.
        connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
    with write_lock:
        command.upgrade(configuration(connection), "head")
    if is_sqlite:
        connection.exec_driver_sql("PRAGMA foreign_keys = ON")
