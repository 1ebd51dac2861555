"""The values that have turned conditions, under the cues of those conditions."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.errors import InputError
from aqe.storage.direct import among, change, fetch
from aqe.storage.generation import LearnedValue, is_plain, is_storable
from aqe.storage.redaction import redact
from aqe.storage.schema.generation import precedents

KEPT_PER_CUE, MOST_KEPT = 24, 60_000

Row = tuple[str, Any, float]
"""A cue, a value as a JSON tree, and its weight."""

_ALL = sa.select(precedents).order_by(*precedents.primary_key)
_OF_CUES = _ALL.where(among(precedents.c.cue, "cues"))
_ADD = sa.text(
    "INSERT INTO precedents (cue, value, weight) VALUES (:cue, :value, :weight)"
    " ON CONFLICT (cue, value) DO UPDATE SET weight = precedents.weight + excluded.weight"
).bindparams(*(sa.bindparam(column.name, type_=column.type) for column in precedents.c))


def load_precedents(connection: Connection) -> list[Row]:
    return [(cue, json.loads(value), weight) for cue, value, weight in fetch(connection, _ALL)]


def precedents_of(connection: Connection, cues: Iterable[str]) -> Sequence[Sequence[Any]]:
    """Rows whose values are still JSON text."""
    return fetch(connection, _OF_CUES, cues=cues)


def add_precedents(connection: Connection, seen: Iterable[tuple[str, Any, Sequence[str], float]]) -> None:
    """Each is an input's name, its value, the cues and a weight. One that holds a secret is left out."""
    gains: dict[tuple[str, str], float] = defaultdict(float)
    verdicts: dict[tuple[str, str], bool] = {}
    for name, value, cues, weight in seen:
        if (key := (name, text := json.dumps(value))) not in verdicts:
            verdicts[key] = is_storable(LearnedValue(name, value)) and redact(text) == text
        for cue in cues if verdicts[key] else ():
            gains[redact(cue), text] += weight
    _add(connection, gains)


def import_precedents(connection: Connection, offered: Sequence[Row]) -> bool:
    """Of two weights the larger stays, so that a second import changes nothing. False if none was larger."""
    known, gains = {(cue, json.dumps(value)): weight for cue, value, weight in load_precedents(connection)}, {}
    for number, (cue, value, weight) in enumerate(offered, 1):
        match value:
            case ["stock", str(), []]:
                pass
            case _ if not is_plain(value):
                raise InputError(f"The value of precedent {number} is not plain data.", "Export the file again.")
        key = redact(cue), json.dumps(value)
        if weight > known.get(key, 0) * (1 + 1e-9) and redact(key[1]) == key[1]:
            gains[key] = weight - known.get(key, 0)
    _add(connection, gains)
    return bool(gains)


def _add(connection: Connection, gains: Mapping[tuple[str, str], float]) -> None:
    """Past the limits, the lightest go."""
    if not gains:
        return
    column = precedents.c
    change(connection, _ADD, *({"cue": cue, "value": value, "weight": gain} for (cue, value), gain in gains.items()))
    rank = sa.func.row_number().over(partition_by=column.cue, order_by=(column.weight.desc(), column.value))
    ranked = sa.select(column.cue, column.value, rank.label("rank")).where(among(column.cue, "cues")).subquery()
    surplus = sa.select(ranked.c.cue, ranked.c.value).where(ranked.c.rank > KEPT_PER_CUE)
    cues = {cue for cue, _ in gains}
    connection.execute(precedents.delete().where(sa.tuple_(column.cue, column.value).in_(surplus)), {"cues": cues})
    if (connection.scalar(sa.select(sa.func.count()).select_from(precedents)) or 0) > MOST_KEPT:
        too_little = sa.select(column.weight).order_by(column.weight.desc()).offset(MOST_KEPT * 9 // 10).limit(1)
        connection.execute(precedents.delete().where(column.weight <= too_little.scalar_subquery()))
