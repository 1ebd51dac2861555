"""Learned values and each module's useful cases. Values and cases are JSON trees of (kind, label, parts)."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.errors import InputError
from aqe.storage.database import batches, upsert
from aqe.storage.direct import fetch
from aqe.storage.memories import put_discovered
from aqe.storage.redaction import redact, redact_json
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.generation import input_name_embeddings, input_names, learned_values, module_cases
from aqe.storage.schema.memory import patterns

KEPT_PER_NAME, FIRST_CONFIDENCE = 200, 0.7
_LABELS: dict[str, tuple[type, ...]] = {
    **{kind.__name__: (kind,) for kind in (bool, int, float, str)},
    **dict.fromkeys(("none", "list", "tuple", "set", "dict", "pair"), (type(None),)),
    "bytes": (str,),
}
_COLUMNS = [learned_values.c[name] for name in ("name", "value", "uses", "wins")]
# Laplace's rule: a new value ranks above one that has been tried in vain.
_MERIT = (learned_values.c.wins + 1.0) / (learned_values.c.uses + 2.0)
_UNPARSED = sa.type_coerce(learned_values.c.value, sa.Text)
_TEXTS = sa.select(learned_values.c.name, _UNPARSED).where(_UNPARSED.like('["str"%'))
_BEST_TEXTS = _TEXTS.order_by(_MERIT.desc(), learned_values.c.id).limit(sa.bindparam("count"))


class LearnedValue(NamedTuple):
    name: str
    value: Any
    uses: int = 0
    wins: int = 0

    @property
    def id(self) -> str:
        return "value-" + hashlib.sha256(json.dumps([self.name, self.value]).encode()).hexdigest()[:20]


def value_names(connection: Connection) -> list[str]:
    return list(connection.scalars(sa.select(input_names.c.name).order_by(input_names.c.name)))


def values_named(connection: Connection, names: Sequence[str]) -> list[LearnedValue]:
    """The most useful first, within each name."""
    rows = sa.select(*_COLUMNS).order_by(_MERIT.desc(), learned_values.c.updated_at.desc(), learned_values.c.id)
    return [
        LearnedValue(*row)
        for batch in batches(names)
        for row in connection.execute(rows.where(learned_values.c.name.in_(batch)))
    ]


def best_texts(connection: Connection, count: int) -> dict[str, list[str]]:
    """Each with the names that it was learned under."""
    rows, names = fetch(connection, _BEST_TEXTS, count=count), defaultdict(list)
    values = json.loads(f"[{','.join(value for _, value in rows)}]")  # a third of the time of a call for each
    for (name, _), (_, text, _) in zip(rows, values, strict=True):
        names[text].append(name)
    return dict(names)


def add_values(connection: Connection, values: Sequence[LearnedValue]) -> int:
    """Keep the values, given best first; a known one keeps the larger counts. One that holds a secret is left out."""
    values = list({value.id: value for value in values if is_storable(value)}.values())
    if not values:
        return 0
    names = sorted({value.name for value in values})
    known = {
        name
        for batch in batches(names)
        for name in connection.scalars(sa.select(input_names).where(input_names.c.name.in_(batch)))
    }
    if fresh := [name for name in names if name not in known]:
        connection.execute(input_names.insert(), [{"name": name} for name in fresh])
        connection.execute(input_name_embeddings.insert(), [{"id": name, "model": "", "dims": 0} for name in fresh])
    insert = upsert(connection, learned_values)
    larger = {
        c: sa.case((insert.excluded[c] > learned_values.c[c], insert.excluded[c]), else_=learned_values.c[c])
        for c in ("uses", "wins")
    }
    now = now_ms()
    rows = [value._asdict() | {"id": value.id, "updated_at": now - at} for at, value in enumerate(values)]
    connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=larger), rows)
    rank = sa.func.row_number().over(
        partition_by=learned_values.c.name, order_by=(_MERIT.desc(), learned_values.c.updated_at.desc())
    )
    for batch in batches(names):
        ranked = sa.select(learned_values.c.id, rank.label("rank")).where(learned_values.c.name.in_(batch)).subquery()
        connection.execute(
            learned_values.delete().where(
                learned_values.c.id.in_(sa.select(ranked.c.id).where(ranked.c.rank > KEPT_PER_NAME))
            )
        )
    return len(values)


def credit_values(connection: Connection, helped: Mapping[str, bool]) -> None:
    if helped:
        counts = {"uses": learned_values.c.uses + 1, "wins": learned_values.c.wins + sa.bindparam("won")}
        statement = learned_values.update().where(learned_values.c.id == sa.bindparam("key")).values(counts)
        connection.execute(statement, [{"key": key, "won": int(won)} for key, won in helped.items()])


def cases_id(project: str, source: str) -> str:
    return "cases-" + hashlib.sha256(f"{project}:{source}".encode()).hexdigest()[:16]


def load_cases(connection: Connection, pattern_id: str) -> list[Any]:
    return connection.scalar(sa.select(module_cases.c.cases).where(module_cases.c.pattern_id == pattern_id)) or []


def save_cases(
    connection: Connection, pattern_id: str, cases: Sequence[Any], text: str, agent: str, framework: str
) -> None:
    """Keep a module's cases under a readable pattern, whose figures only later uses move."""
    figures = sa.select(patterns.c.confidence, patterns.c.usage_count, patterns.c.success_rate).where(
        patterns.c.id == pattern_id
    )
    confidence, uses, rate = connection.execute(figures).first() or (FIRST_CONFIDENCE, 0, None)
    put_discovered(
        connection,
        id=pattern_id,
        type="strategy",
        pattern=text,
        agent_id=agent,
        confidence=confidence,
        usage_count=uses,
        success_rate=rate,
        framework=framework,
        domain=f"learning/{agent}",
    )
    insert = upsert(connection, module_cases).values(pattern_id=pattern_id, cases=list(cases))
    connection.execute(
        insert.on_conflict_do_update(index_elements=["pattern_id"], set_={"cases": insert.excluded.cases})
    )


def export_values(connection: Connection) -> list[dict[str, Any]]:
    rows = sa.select(*_COLUMNS).order_by(learned_values.c.name, learned_values.c.id)
    return [dict(row) for row in connection.execute(rows).mappings()]


def import_values(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> int:
    for number, row in enumerate(rows, 1):
        name, counts = row.get("name"), [row.get("uses", 0), row.get("wins", 0)]
        counted = all(type(count) is int and 0 <= count < 2**31 for count in counts)
        if not (isinstance(name, str) and 0 < len(name) <= 200 and counted and is_plain(row.get("value"))):
            raise InputError(
                f"Learned value {number} is not a name with plain data and counts.", "Export the file again."
            )
    return add_values(
        connection, [LearnedValue(r["name"], r["value"], r.get("uses", 0), r.get("wins", 0)) for r in rows]
    )


def is_storable(value: LearnedValue) -> bool:
    """Secrets are recognised by their form or by their name, so the value is tested under its name."""
    named = json.loads(json.dumps({value.name.replace(" ", "_"): _as_data(value.value)}))
    return len(value.name) <= 200 and redact(value.name) == value.name and redact_json(named) == named


def _as_data(node: Any) -> Any:
    kind, label, parts = node
    if kind == "dict":
        return {str(pair[2][0][1]): _as_data(pair[2][1]) for pair in parts}
    return [_as_data(part) for part in parts] if parts else label


def is_plain(node: Any, depth: int = 0) -> bool:
    """Generated tests contain these values, so an imported one must not be able to smuggle code in."""
    if not (isinstance(node, list) and len(node) == 3 and isinstance(node[0], str) and isinstance(node[2], list)):
        return False
    kind, label, parts = node
    if depth > 12 or type(label) not in _LABELS.get(kind, ()) or not all(is_plain(part, depth + 1) for part in parts):
        return False
    if kind == "bytes" and not all(ord(character) < 256 for character in label):
        return False
    pairs_are_placed = all((part[0] == "pair") == (kind == "dict") for part in parts) and (depth > 0 or kind != "pair")
    return pairs_are_placed and (len(parts) == 2 if kind == "pair" else label is None or not parts)
