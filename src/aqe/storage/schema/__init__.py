"""Every table, in one `metadata`. Each area declares its tables in a module of this package."""

import importlib
import pkgutil

from sqlalchemy import MetaData

REVISION = "0003"
"""The newest Alembic revision. A database made from `metadata` is stamped with it."""

VERSION_TABLE = "aqe_version"

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def complete_metadata() -> MetaData:
    """Return `metadata` with the tables of every area loaded."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return metadata
