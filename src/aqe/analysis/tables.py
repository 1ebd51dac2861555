"""SQL tables as schemas with keys, and rows for them whose keys and checks hold."""

import contextlib
import graphlib
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import sqlglot
from sqlglot import exp

from aqe.analysis.documents import Json
from aqe.analysis.records import ATTEMPTS, Maker
from aqe.errors import InputError

_DIALECTS = ("postgres", "mysql", "sqlite")
_BOUNDS = {exp.GTE: "minimum", exp.GT: "exclusiveMinimum", exp.LTE: "maximum", exp.LT: "exclusiveMaximum"}
_BITS = {"TINYINT": 8, "SMALLINT": 16, "SMALLSERIAL": 16, "INT": 32, "SERIAL": 32, "BIGINT": 64, "BIGSERIAL": 64}
_FORMATS = {"DATE": "date", "TIME": "time", "UUID": "uuid", "INET": "ipv4"}


@dataclass
class Table:
    """Each of `references` is its own columns, a table, and that table's columns (none for its primary key)."""

    columns: dict[str, Json] = field(default_factory=dict)
    primary: list[str] = field(default_factory=list)
    unique: list[list[str]] = field(default_factory=list)
    references: list[tuple[list[str], str, list[str]]] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)

    @property
    def schema(self) -> Json:
        return {"type": "object", "properties": self.columns, "required": list(self.columns)}


def read_tables(text: str, name: str) -> dict[str, Table]:
    """The tables that a script creates and alters, each after those that it refers to. Names are in lower case."""
    tables: dict[str, Table] = {}
    for statement in _statements(text, name):
        if isinstance(statement, exp.Create) and statement.kind == "TABLE" and isinstance(statement.this, exp.Schema):
            _declare(tables.setdefault(statement.this.this.name.lower(), Table()), statement.this)
        elif (target := statement.find(exp.Table)) and (table := tables.get(target.name.lower())):
            if isinstance(statement, exp.Alter):
                _declare(table, statement)
            elif isinstance(statement, exp.Create) and statement.args.get("unique"):
                table.unique.append([column.name.lower() for column in statement.find_all(exp.Column)])
    if not tables:
        raise InputError(f"{name} creates no table.", "Give a file of CREATE TABLE statements.")
    parents = {own: sorted({other for _, other, _ in table.references} - {own}) for own, table in tables.items()}
    if unknown := {other for others in parents.values() for other in others} - tables.keys():
        raise InputError(f"{name} refers to {', '.join(sorted(unknown))}, which it does not create.", "Add that table.")
    try:
        return {own: tables[own] for own in graphlib.TopologicalSorter(parents).static_order()}
    except graphlib.CycleError as error:
        raise InputError(
            f"The foreign keys form a circle: {', '.join(error.args[1])}.", "Leave one of them out of the file."
        ) from error


class Rows:
    """The valid rows made so far, and whether another could be inserted beside them."""

    def __init__(self, tables: dict[str, Table], maker: Maker) -> None:
        self.tables, self.maker = tables, maker
        self.made: dict[str, list[Json]] = {name: [] for name in tables}
        self._taken: set[tuple[Any, ...]] = set()

    def add(self, name: str) -> Json:
        row = self.another(name)
        self.made[name].append(row)
        self._taken.update(self._keys(name, row))
        return row

    def another(self, name: str) -> Json:
        table = self.tables[name]
        for _ in range(ATTEMPTS * 10):
            row: Json = self.maker.valid(table.schema, name)
            if len(table.primary) == 1 and "integer" in table.columns[table.primary[0]]["type"]:
                row[table.primary[0]] = len(self.made[name]) + 1
            for own, other, theirs in table.references:
                parent = self.maker.random.choice(self.made[other] or [row])
                row |= {a: parent[b] for a, b in zip(own, theirs or self.tables[other].primary, strict=True)}
            if self._taken.isdisjoint(self._keys(name, row)) and self.fits(name, row):
                return row
        raise InputError(f"No further row of {name} meets its keys and checks.", "Lower count, or loosen the table.")

    def fits(self, name: str, row: Json) -> bool:
        table = self.tables[name]
        if not self.maker.fits(table.schema, row):
            return False
        columns = ", ".join(f"? AS {exp.to_identifier(column, quoted=True).sql('sqlite')}" for column in row)
        for check in table.checks:
            with contextlib.closing(sqlite3.connect(":memory:")) as database:
                try:
                    values = [float(v) if isinstance(v, int) else v for v in row.values()]
                    if database.execute(f"SELECT NOT ({check}) FROM (SELECT {columns})", values).fetchone()[0]:
                        return False
                except sqlite3.Error as error:
                    raise InputError(f"The check {check} cannot be worked out: {error}.", "Leave it out.") from error
        return True

    def variants(self, name: str) -> Iterator[tuple[str, Json, bool]]:
        """Single rows to insert after the valid ones: what is special about each, and whether it should be taken."""
        table = self.tables[name]
        try:
            row = self.another(name)
        except InputError:  # Every key is taken, as in a table that extends another.
            return
        keys = {column for own in [table.primary, *(own for own, _, _ in table.references)] for column in own}
        for column, schema in table.columns.items():
            for why, value in self.maker.variants(schema, row[column]):
                changed = row | {column: value}
                # Databases convert between types, and fill in a primary key, each in its own way.
                is_clear = (
                    "wrong type" not in why and column not in table.primary and (column not in keys or value is None)
                )
                if is_clear and self._taken.isdisjoint(self._keys(name, changed)):
                    yield f"{column}{why}", changed, self.fits(name, changed)
        for own, other, _ in table.references:
            absent = -1 if isinstance(row[own[0]], int) else "00000000-0000-0000-0000-000000000000"
            yield f"{own[0]} refers to no row of {other}", row | {own[0]: absent}, False
        for key in filter(None, [table.primary, *table.unique]):
            yield f"{', '.join(key)} is taken", row | {column: self.made[name][0][column] for column in key}, False

    def _keys(self, name: str, row: Json) -> Iterator[tuple[Any, ...]]:
        table = self.tables[name]
        for key in filter(None, [table.primary, *table.unique]):
            yield (name, *key, *(row[column] for column in key))


def _statements(text: str, name: str) -> list[Any]:
    problems = []
    for dialect in _DIALECTS:
        try:
            statements = [statement for statement in sqlglot.parse(text, dialect) if statement]
        except (sqlglot.errors.SqlglotError, RecursionError) as error:
            problems.append(str(error).partition("\n")[0])
            continue
        # What sqlglot cannot parse it hands back whole, and a table would be lost without a word.
        unread = [s.sql()[:60] for s in statements if isinstance(s, exp.Command)]
        if not (lost := [start for start in unread if start.upper().startswith("CREATE TABLE")]):
            return statements
        problems += lost
    raise InputError(f"{name} cannot be parsed: {problems[0]}.", "Give PostgreSQL, MySQL or SQLite statements.")


def _declare(table: Table, statement: Any) -> None:
    for column in statement.find_all(exp.ColumnDef, bfs=False):
        table.columns[column.name.lower()] = _column_schema(column.kind)
    for node in statement.walk(bfs=False):
        column = node.find_ancestor(exp.ColumnDef)
        own = [column.name.lower()] if column else []
        if isinstance(node, exp.PrimaryKey | exp.PrimaryKeyColumnConstraint):
            table.primary = own or _names(node)
            for name in table.primary:
                table.columns[name]["type"] = table.columns[name]["type"][:1]
        elif isinstance(node, exp.NotNullColumnConstraint) and own and not node.args.get("allow_null"):
            table.columns[own[0]]["type"] = table.columns[own[0]]["type"][:1]
        elif isinstance(node, exp.UniqueColumnConstraint):
            table.unique.append(own or _names(node.this))
        elif isinstance(node, exp.Reference):
            parent = next(node.find_all(exp.Table)).name.lower()
            table.references.append((own or _names(node.parent), parent, _names(node.this)))
        elif isinstance(node, exp.CheckColumnConstraint | exp.Check):
            table.checks.append(node.this.sql("sqlite"))
            _narrow(table, node.this)


def _names(node: Any) -> list[str]:
    return [next(part.find_all(exp.Identifier)).name.lower() for part in node.expressions]


def _narrow(table: Table, check: Any) -> None:
    """Put the simple parts of a check into the columns' schemas, so that values aim at their limits."""
    check = check.unnest()
    if isinstance(check, exp.And):
        _narrow(table, check.left)
        _narrow(table, check.right)
    elif isinstance(check.this, exp.Column) and (schema := table.columns.get(check.this.name.lower())):
        bounds = {"minimum": check.args.get("low"), "maximum": check.args.get("high")}
        if type(check) in _BOUNDS:
            bounds = {_BOUNDS[type(check)]: check.expression}
        schema |= {key: float(limit.to_py()) for key, limit in bounds.items() if limit and limit.is_number}
        if isinstance(check, exp.In) and all(item.is_string or item.is_int for item in check.expressions):
            schema["enum"] = [item.to_py() for item in check.expressions] + [None] * ("null" in schema["type"])


def _column_schema(kind: Any) -> Json:
    name = kind.this.name if kind else "TEXT"
    sizes = [int(size.name) for size in kind.expressions if size.name.isdigit()] if kind else []
    if bits := _BITS.get(name.removeprefix("U")):
        least = 0 if name.startswith("U") else -(2 ** (bits - 1))
        return {"type": ["integer", "null"], "minimum": least, "maximum": least + 2**bits - 1}
    if name in ("DECIMAL", "FLOAT", "DOUBLE", "MONEY"):
        digits, scale = [*sizes, 0][:2] if sizes and name == "DECIMAL" else (15, 2)
        return {"type": ["number" if scale else "integer", "null"], "exclusiveMaximum": 10 ** (digits - scale)}
    if name in ("BOOLEAN", "BIT"):
        return {"type": ["boolean", "null"]}
    if name in ("ENUM", "JSON", "JSONB"):
        return {"type": ["string", "null"], "enum": [item.name for item in kind.expressions] or ["{}"]}
    if form := _FORMATS.get(name, "date-time" * name.startswith(("TIMESTAMP", "DATETIME"))):
        return {"type": ["string", "null"], "format": form}
    return {"type": ["string", "null"], **({"maxLength": sizes[0]} if sizes else {})}
