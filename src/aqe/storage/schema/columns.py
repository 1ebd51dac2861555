"""Column types that behave alike on SQLite and PostgreSQL. The textual ones take secrets out of what they write."""

import json
import time
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Dialect
from sqlalchemy.types import TypeDecorator, TypeEngine

from aqe.storage.redaction import redact, redact_json
from aqe.storage.schema import metadata

Millis = sa.BigInteger
"""A time, in Unix milliseconds."""

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
"""A generated integer primary key. With `sqlite_autoincrement=True` on its table, a number is never used twice."""


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Text(TypeDecorator[str]):
    """The type of every string column. It sorts by code point on both engines."""

    impl = sa.Text
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        return sa.Text(collation="C") if dialect.name == "postgresql" else sa.Text()

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return None if value is None else redact(value)


class Json(TypeDecorator[Any]):
    """A JSON value, kept as text so that key order and large numbers survive on both engines."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(redact_json(value), ensure_ascii=False, separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


class Vector(TypeDecorator[Any]):
    """A NumPy vector: float32 bytes on SQLite, pgvector's type on PostgreSQL."""

    impl = sa.LargeBinary
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        if dialect.name != "postgresql":
            return sa.LargeBinary()
        from pgvector.sqlalchemy import VECTOR

        column_type: TypeEngine[Any] = VECTOR()
        return column_type

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return value if value is None or dialect.name == "postgresql" else value.astype("<f4").tobytes()

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        import numpy as np

        if value is None:
            return None
        return np.asarray(value, np.float32) if dialect.name == "postgresql" else np.frombuffer(value, "<f4")


def embedding_table(name: str, *text: sa.Column[str]) -> sa.Table:
    """Declare the vectors of a table that has a one-column primary key, made from its `text` columns.

    A row whose `model` is not the current one is waiting to be embedded. `seq` only grows, so it is both the label
    in the vector index and the change sequence from which another process catches up.
    """
    (key,) = text[0].table.primary_key
    return sa.Table(
        name,
        metadata,
        sa.Column("seq", Serial, primary_key=True),
        sa.Column("id", key.type, sa.ForeignKey(key, ondelete="CASCADE"), nullable=False, unique=True),
        sa.Column("model", Text, nullable=False, index=True),
        sa.Column("dims", sa.Integer, nullable=False),
        sa.Column("vector", Vector),
        sqlite_autoincrement=True,
        info={"key": key, "text": text},
    )
