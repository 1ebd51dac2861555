"""The weights of the test generator's forecasts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.storage.database import upsert
from aqe.storage.redaction import redact
from aqe.storage.schema.generation import trait_weights

MOST_KEPT = 20_000


class TraitWeight(NamedTuple):
    forecast: str
    trait: str
    pull: float
    evidence: float


def load_weights(connection: Connection) -> list[TraitWeight]:
    return [
        TraitWeight(*row) for row in connection.execute(sa.select(trait_weights).order_by(*trait_weights.primary_key))
    ]


def add_weights(connection: Connection, gains: Sequence[TraitWeight]) -> None:
    """Past `MOST_KEPT` traits, those with the least evidence go."""
    if not gains:
        return
    insert, column = upsert(connection, trait_weights), trait_weights.c
    sums = {name: column[name] + insert.excluded[name] for name in ("pull", "evidence")}
    statement = insert.on_conflict_do_update(index_elements=list(trait_weights.primary_key), set_=sums)
    connection.execute(statement, [gain._asdict() for gain in gains])
    too_little = sa.select(column.evidence).order_by(column.evidence.desc()).offset(MOST_KEPT).limit(1)
    connection.execute(trait_weights.delete().where(column.evidence <= too_little.scalar_subquery()))


def import_weights(connection: Connection, offered: Iterable[TraitWeight]) -> bool:
    """Take each weight that has more evidence than ours, so that a second import changes nothing. False if none has."""
    known = {weight[:2]: weight for weight in load_weights(connection)}
    gains = {}
    for forecast, trait, pull, evidence in offered:
        key = redact(forecast), redact(trait)
        ours = known.get(key, TraitWeight(*key, 0.0, 0.0))
        if evidence > ours.evidence * (1 + 1e-9):
            gains[key] = TraitWeight(*key, pull - ours.pull, evidence - ours.evidence)
    add_weights(connection, list(gains.values()))
    return bool(gains)
