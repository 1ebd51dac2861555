"""Reading and writing the `patterns` table. Every function runs in the caller's transaction."""

import dataclasses
import hashlib
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.storage.database import batches, upsert
from aqe.storage.direct import among, change, fetch
from aqe.storage.redaction import redact, redact_json
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.memory import pattern_aliases, pattern_links, patterns

if TYPE_CHECKING:
    from aqe.storage.scopes import Condition

STORED, DISTILLED, SKILL = "pattern", "reasoning_memory", "skill"
RETRIEVABLE = (STORED, DISTILLED, SKILL)

DEFAULT_CONFIDENCE = 0.7
CREDIT_RATE = 0.22
"""How far an outcome moves confidence. Three bad ones take even a certain memory below the default floor of 0.5."""

_TITLE_LENGTH = 80
_NEVER = 2**62


@dataclass(frozen=True)
class NewMemory:
    pattern: str
    title: str | None = None
    description: str | None = None
    domain: str | None = None
    framework: str | None = None
    agent_id: str | None = None
    confidence: float | None = None
    metadata: Mapping[str, Any] | None = None
    ttl: float | None = None
    """Seconds from `created_at`."""
    type: str = STORED
    origin: str = "stored"
    id: str | None = None
    """Given on import. A pattern that already has this id is replaced."""
    created_at: int | None = None
    usage_count: int = 0
    success_rate: float | None = None

    @property
    def text(self) -> str:
        return "\n".join(part for part in (self.title, self.description, self.pattern) if part)

    def cleaned(self) -> "NewMemory":
        """As it will be stored. Secrets go first, so that no vector, term or fingerprint is made from one."""
        return dataclasses.replace(
            self,
            pattern=redact(self.pattern),
            title=redact(self.title or "").strip() or None,
            description=redact(self.description or "").strip() or None,
            domain=clean_domain(self.domain),
            metadata=redact_json(dict(self.metadata)) if self.metadata else None,
        )


@dataclass(frozen=True)
class Memory:
    """A row of `patterns`."""

    id: str
    type: str
    pattern: str
    title: str | None
    description: str | None
    confidence: float
    usage_count: int
    success_rate: float | None
    agent_id: str | None
    domain: str | None
    framework: str | None
    metadata: dict[str, Any] | None
    ttl: int | None
    expires_at: int | None
    created_at: int
    updated_at: int
    origin: str | None
    fingerprint: str | None
    superseded_by: str | None

    def has_expired(self, now: int) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    @property
    def heading(self) -> str:
        """The title, or else the start of the text."""
        line = self.title or self.pattern.strip().partition("\n")[0].strip()
        return line if self.title or len(line) <= _TITLE_LENGTH else line[: _TITLE_LENGTH - 3].rstrip() + "..."


@dataclass(frozen=True)
class Link:
    src_id: str
    dst_id: str
    relation: str
    weight: float


_BY_IDS = sa.select(patterns).where(among(patterns.c.id, "ids"))
_INSERT = patterns.insert()
_BY_FINGERPRINT = sa.select(patterns).where(patterns.c.fingerprint == sa.bindparam("fingerprint"))
_ALIASES = sa.select(pattern_aliases).where(among(pattern_aliases.c.alias, "ids"))


def clean_domain(domain: str | None) -> str | None:
    return redact(domain or "").strip().strip("/").lower() or None


def fingerprint(text: str) -> str:
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:32]


def in_domain(domain: str) -> "Condition":
    """`debugging` holds `debugging/backend` but not `debugging-tools`. ("0" is the character after "/".)"""
    column = patterns.c.domain
    return sa.or_(column == domain, sa.and_(column > f"{domain}/", column < f"{domain}0"))


def is_live(now: int | sa.BindParameter[Any]) -> "Condition":
    # Written with OR, this leads SQLite to the index on `expires_at`, and so to reading and sorting every row.
    return sa.func.coalesce(patterns.c.expires_at, _NEVER) > now


def get(connection: Connection, ids: Iterable[str]) -> dict[str, Memory]:
    keys = list(ids)
    return {row[0]: Memory(*row) for row in fetch(connection, _BY_IDS, ids=keys)} if keys else {}


def resolve(connection: Connection, ids: Iterable[str]) -> dict[str, Memory]:
    """The patterns that these ids name now, following merges. An unknown id is left out."""
    current = {key: key for key in ids}
    if current:
        current.update({row.alias: row.id for row in connection.execute(_ALIASES, {"ids": list(current)})})
    found = get(connection, set(current.values()))
    return {key: found[target] for key, target in current.items() if target in found}


def find_repeat(connection: Connection, new: NewMemory, now: int) -> Memory | None:
    """A live pattern with the same text, to which `new` adds no title, place or owner."""
    for row in fetch(connection, _BY_FINGERPRINT, fingerprint=fingerprint(new.pattern)):
        old = Memory(*row)
        if (
            not old.has_expired(now)
            # A lesson's title and description only restate it, while a user's may give the text its subject.
            and (
                new.type == DISTILLED
                or (new.title in (None, old.heading) and new.description in (None, old.description))
            )
            and (new.domain is None or f"{old.domain}/".startswith(f"{new.domain}/"))
            and new.framework in (None, old.framework)
            and (old.agent_id in (None, new.agent_id) or (new.agent_id is None and old.type == DISTILLED))
        ):
            return old
    return None


def insert(connection: Connection, new: NewMemory, now: int) -> str:
    """Add the row alone. The caller indexes it."""
    created = now if new.created_at is None else new.created_at
    row = {
        **vars(new),
        **expiry(new.ttl, created),
        "id": new.id or f"mem_{uuid.uuid4().hex[:16]}",
        "confidence": DEFAULT_CONFIDENCE if new.confidence is None else new.confidence,
        "created_at": created,
        "updated_at": created,
        "fingerprint": fingerprint(new.pattern),
    }
    change(connection, _INSERT, row)
    return redact(row["id"])


def expiry(ttl: float | None, start: int) -> dict[str, int | None]:
    if ttl is None:
        return {"ttl": None, "expires_at": None}
    return {"ttl": max(1, round(ttl)), "expires_at": start + round(ttl * 1000)}


def update(connection: Connection, key: str, **values: Any) -> None:
    connection.execute(patterns.update().where(patterns.c.id == key).values(values))


def delete(connection: Connection, ids: Sequence[str]) -> None:
    """Remove patterns, with their terms, vectors, links and ratings. What they had superseded is current again."""
    from aqe.storage import fulltext

    fulltext.remove(connection, ids)
    for batch in batches(ids):
        connection.execute(patterns.update().where(patterns.c.superseded_by.in_(batch)).values(superseded_by=None))
        connection.execute(patterns.delete().where(patterns.c.id.in_(batch)))


def credit(connection: Connection, outcomes: Mapping[str, float], weight: float = 1.0) -> dict[str, float]:
    """Count one use of each pattern, with its outcome from 0 to 1. Returns the new confidences, by the ids given.

    `weight` is how sure the outcome is. A good outcome also makes the pattern recent again.
    """
    confidences = {}
    column = patterns.c
    for key, memory in resolve(connection, outcomes).items():
        outcome = float(outcomes[key])
        rate = sa.func.coalesce(column.success_rate, outcome)
        statement = patterns.update().values(
            usage_count=column.usage_count + 1,
            success_rate=(rate * column.usage_count + outcome) / (column.usage_count + 1),
            confidence=column.confidence + CREDIT_RATE * weight * (outcome - column.confidence),
            updated_at=now_ms() if outcome > 0.5 else column.updated_at,
        )
        result = connection.execute(statement.where(column.id == memory.id).returning(column.confidence))
        confidences[key] = result.scalar_one()
    return confidences


def put_discovered(
    connection: Connection,
    *,
    id: str,
    type: str,
    pattern: str,
    agent_id: str,
    confidence: float,
    usage_count: int,
    success_rate: float | None,
    framework: str | None = None,
    domain: str | None = None,
    metadata: Mapping[str, Any] | None = None,
) -> bool:
    """Write a `strategy` or `failure_pattern`, which retrieval never returns. Returns whether it is new."""
    values = {
        "type": type,
        "pattern": pattern,
        "agent_id": agent_id,
        "confidence": confidence,
        "usage_count": usage_count,
        "success_rate": success_rate,
        "framework": framework,
        "domain": clean_domain(domain),
        "metadata": metadata,
        "updated_at": now_ms(),
    }
    if connection.execute(patterns.update().where(patterns.c.id == id), values).rowcount:
        return False
    connection.execute(patterns.insert(), {**values, "id": id, "origin": "learning", "created_at": now_ms()})
    return True


def link(connection: Connection, links: Sequence[Link]) -> None:
    if links:
        connection.execute(upsert(connection, pattern_links).on_conflict_do_nothing(), [vars(each) for each in links])


def links_of(connection: Connection, key: str) -> list[Link]:
    touching = sa.or_(pattern_links.c.src_id == key, pattern_links.c.dst_id == key)
    statement = sa.select(pattern_links).where(touching).order_by(pattern_links.c.weight.desc())
    return [Link(*row) for row in connection.execute(statement)]


def supersede(connection: Connection, old: str, new: str, weight: float) -> None:
    """Record that `new` contradicts `old`, and is the current word."""
    link(connection, [Link(new, old, "contradicts", weight)])
    update(connection, old, superseded_by=new)
    connection.execute(
        patterns.update().where(patterns.c.id == new, patterns.c.superseded_by == old).values(superseded_by=None)
    )


def page(
    connection: Connection,
    *,
    types: Sequence[str] = (),
    domain: str | None = None,
    framework: str | None = None,
    agent_id: str | None = None,
    sort: str = "recent",
    limit: int = 20,
    offset: int = 0,
) -> tuple[list[Memory], int]:
    """One page of the live patterns that pass the filters, and how many pass in all."""
    column = patterns.c
    now, conditions = now_ms(), list[sa.ColumnElement[bool]]()
    if types:
        conditions.append(column.type.in_(types))
    if domain := clean_domain(domain):
        conditions.append(in_domain(domain))
    if framework:
        conditions.append(sa.func.lower(column.framework) == framework.lower())
    if agent_id:
        conditions.append(column.agent_id == agent_id)
    order = {"recent": column.created_at, "confidence": column.confidence, "usage": column.usage_count}[sort]
    statement = sa.select(patterns).where(is_live(now), *conditions).order_by(order.desc(), column.id)
    # An index alone can count all rows, and those that have expired, but not those that have not.
    count = sa.select(sa.func.count()).select_from(patterns).where(*conditions)
    total = sa.select(count.scalar_subquery() - count.where(column.expires_at <= now).scalar_subquery())
    rows = connection.execute(statement.limit(limit).offset(offset))
    return [Memory(*row) for row in rows], connection.scalar(total) or 0


def after(connection: Connection, key: str, limit: int) -> list[Memory]:
    """The next live, retrievable patterns in the order of their ids: for walking the whole table."""
    wanted = (patterns.c.id > key, patterns.c.fingerprint.is_not(None), is_live(now_ms()))
    statement = sa.select(patterns).where(*wanted).order_by(patterns.c.id).limit(limit)
    return [Memory(*row) for row in connection.execute(statement)]
