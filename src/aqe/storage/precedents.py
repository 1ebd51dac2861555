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
_COUNT = sa.select(sa.func.count()).select_from(precedents)
_DROP = precedents.delete().where(*(column == sa.bindparam(column.name) for column in precedents.primary_key))
_PUT = sa.text(
    "INSERT INTO precedents (cue, value, weight) VALUES (:cue, :value, :weight)"
    " ON CONFLICT (cue, value) DO UPDATE SET weight = excluded.weight"
).bindparams(*(sa.bindparam(column.name, type_=column.type) for column in precedents.c))


def load_precedents(connection: Connection) -> list[Row]:
    return [(cue, json.loads(value), weight) for cue, value, weight in fetch(connection, _ALL)]


def precedents_of(connection: Connection, cues: Iterable[str]) -> Sequence[Sequence[Any]]:
    """Rows whose values are still JSON text."""
    return fetch(connection, _OF_CUES, cues=cues)


def add_precedents(connection: Connection, seen: Iterable[tuple[str, Any, Sequence[str], float]]) -> None:
    """Each is an input's name, its value, the cues and a weight. One that holds a secret is left out."""
    gains: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    verdicts: dict[tuple[str, str], bool] = {}
    for name, value, cues, weight in seen:
        if (key := (name, text := json.dumps(value))) not in verdicts:
            verdicts[key] = is_storable(LearnedValue(name, value)) and redact(text) == text
        for cue in cues if verdicts[key] else ():
            gains[redact(cue)][text] += weight
    _add(connection, gains)


def import_precedents(connection: Connection, offered: Sequence[Row]) -> bool:
    """Of two weights the larger stays, so that a second import changes nothing. False if none was larger."""
    known = {(cue, json.dumps(value)): weight for cue, value, weight in load_precedents(connection)}
    gains: dict[str, dict[str, float]] = defaultdict(dict)
    for number, (cue, value, weight) in enumerate(offered, 1):
        match value:
            case ["stock", str(), []]:
                pass
            case _ if not is_plain(value):
                raise InputError(f"The value of precedent {number} is not plain data.", "Export the file again.")
        key = stored, text = redact(cue), json.dumps(value)
        if weight > known.get(key, 0) * (1 + 1e-9) and redact(text) == text:
            gains[stored][text] = weight - known.get(key, 0)
    _add(connection, gains)
    return bool(gains)


def _add(connection: Connection, gains: Mapping[str, Mapping[str, float]]) -> None:
    """`gains` are by cue and value. Past the limits, the lightest go."""
    known: dict[str, dict[str, float]] = defaultdict(dict)
    for cue, value, weight in precedents_of(connection, gains):
        known[cue][value] = weight
    kept, dropped = [], []
    for cue, own in gains.items():
        weights = known[cue] | {value: known[cue].get(value, 0) + gain for value, gain in own.items()}
        surplus = {*sorted(sorted(weights), key=weights.__getitem__, reverse=True)[KEPT_PER_CUE:]}
        kept += [{"cue": cue, "value": value, "weight": weights[value]} for value in own if value not in surplus]
        dropped += [{"cue": cue, "value": value} for value in surplus if value in known[cue]]
    change(connection, _PUT, *kept)
    change(connection, _DROP, *dropped)
    if kept and fetch(connection, _COUNT)[0][0] > MOST_KEPT:
        weight = precedents.c.weight
        too_little = sa.select(weight).order_by(weight.desc()).offset(MOST_KEPT * 9 // 10).limit(1)
        connection.execute(precedents.delete().where(weight <= too_little.scalar_subquery()))
