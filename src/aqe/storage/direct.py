"""Running the statements that every search and store repeats.

SQLAlchemy's work around each one takes several times as long as SQLite's, so they are compiled once and given to the
driver. They must be long-lived objects, and take their lists through `among`.
"""

import functools
import json
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import sqlalchemy as sa
from sqlalchemy.engine import Connection, Dialect
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeDecorator

from aqe.storage.redaction import redact

Statement: TypeAlias = "sa.Select[*tuple[Any, ...]] | sa.Insert | sa.Delete | sa.TextClause"
Values = Mapping[str, Any]


def fetch(connection: Connection, statement: Statement, **values: Any) -> Sequence[Sequence[Any]]:
    """All the rows of a query."""
    if connection.dialect.name != "sqlite":
        return connection.execute(statement, values).all()
    return _compiled(statement, connection.dialect, tuple(values))(connection, values)


def change(connection: Connection, statement: Statement, *rows: Values) -> None:
    """Run a write once for each row. An INSERT applies none of its columns' defaults."""
    if not rows:
        return
    if connection.dialect.name != "sqlite":
        connection.execute(statement, rows)
        return
    run = _compiled(statement, connection.dialect, tuple(rows[0]))
    for row in rows:
        run(connection, row)


@functools.lru_cache(512)
def _compiled(
    statement: Statement, dialect: Dialect, names: tuple[str, ...]
) -> Callable[[Connection, Values], Sequence[Sequence[Any]]]:
    compiled = statement.compile(dialect=dialect, column_keys=list(names))
    sql, fixed = str(compiled), compiled.construct_params(dict.fromkeys(names))
    writers = [
        (name, compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect) or _unchanged)
        for name in compiled.positiontup or ()
    ]
    columns = statement.selected_columns if isinstance(statement, sa.Select) else ()
    readers = [column.type.dialect_impl(dialect).result_processor(dialect, None) for column in columns]

    def run(connection: Connection, values: Values) -> Sequence[Sequence[Any]]:
        driver: Any = connection.connection.dbapi_connection
        try:
            rows = driver.execute(sql, [write(values.get(name, fixed[name])) for name, write in writers]).fetchall()
        except sqlite3.Error as error:
            raise sa.exc.DBAPIError.instance(sql, None, error, sqlite3.Error) from error
        if any(readers):
            rows = [[read(cell) if read else cell for read, cell in zip(readers, row, strict=True)] for row in rows]
        return list(rows)

    return run


def _unchanged(value: Any) -> Any:
    return value


class _List(TypeDecorator[Iterable[str | int]]):
    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Iterable[str | int] | None, dialect: Dialect) -> str:
        # Text columns redact what they keep, so a key must be redacted to be found.
        return json.dumps([redact(item) if isinstance(item, str) else item for item in value or ()])


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among, "sqlite")
def _among_on_sqlite(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, items = (compiler.process(clause, **options) for clause in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({items}))"


@compiles(_Among, "postgresql")
def _among_on_postgres(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, items = (compiler.process(clause, **options) for clause in element.clauses)
    kind = "bigint" if isinstance(next(iter(element.clauses)).type, sa.Integer) else "text"
    return f"{column} = ANY (ARRAY(SELECT json_array_elements_text({items}::json)::{kind}))"


def among(column: sa.ColumnElement[Any], parameter: str) -> sa.ColumnElement[bool]:
    """Whether a column of integers or text is in the list, of any length, that is given as `parameter`."""
    return _Among(column, sa.bindparam(parameter, type_=_List)).as_comparison(1, 2)
