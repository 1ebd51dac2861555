"""The SQL of consolidation: walking new memories, merging two, and finding what may be pruned."""

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.embedding.models import Vectors
from aqe.storage import memories
from aqe.storage.memories import Link, Memory
from aqe.storage.schema.memory import pattern_aliases, pattern_embeddings, pattern_feedback, pattern_terms, patterns


def embedded_after(connection: Connection, seq: int, model: str, limit: int) -> list[tuple[int, str, Vectors]]:
    """The next memories in the order that their vectors were written: the label, the id and the vector of each."""
    column = pattern_embeddings.c
    statement = sa.select(column.seq, column.id, column.vector).where(
        column.seq > seq, column.model.concat("") == model
    )
    return [(row.seq, row.id, row.vector) for row in connection.execute(statement.order_by(column.seq).limit(limit))]


def count_after(connection: Connection, seq: int) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(pattern_embeddings.c.seq > seq)) or 0


def oldest_first(connection: Connection, first: Memory, second: Memory) -> tuple[Memory, Memory]:
    """By their dates; within one millisecond, in the order of writing."""
    if first.created_at == second.created_at:
        pair = pattern_terms.c.id.in_([first.id, second.id])
        earlier = connection.scalar(sa.select(pattern_terms.c.id).where(pair).order_by(pattern_terms.c.seq).limit(1))
        return (first, second) if earlier == first.id else (second, first)
    return (first, second) if first.created_at < second.created_at else (second, first)


def merge(connection: Connection, kept: Memory, gone: Memory) -> None:
    """Fold `gone` into `kept`, with its counts, ratings, links and id."""
    pair = (kept, gone)
    uses = kept.usage_count + gone.usage_count
    rated = [each for each in pair if each.success_rate is not None and each.usage_count]
    successes = sum((each.success_rate or 0) * each.usage_count for each in rated)
    last_to_expire = max(pair, key=lambda each: each.expires_at or float("inf"))
    newest = max(pair, key=lambda each: each.updated_at)
    memories.update(
        connection,
        kept.id,
        usage_count=uses,
        success_rate=successes / sum(each.usage_count for each in rated) if rated else kept.success_rate,
        confidence=sum(each.confidence * (each.usage_count + 1) for each in pair) / (uses + 2),
        metadata={**(gone.metadata or {}), **(kept.metadata or {})} or None,
        updated_at=newest.updated_at,
        superseded_by=newest.superseded_by,
        ttl=last_to_expire.ttl,
        expires_at=last_to_expire.expires_at,
    )
    for column in (pattern_feedback.c.pattern_id, pattern_aliases.c.id, patterns.c.superseded_by):
        connection.execute(column.table.update().where(column == gone.id).values({column.name: kept.id}))
    connection.execute(pattern_aliases.insert(), {"alias": gone.id, "id": kept.id})
    renamed = {gone.id: kept.id}
    moved = [
        Link(renamed.get(link.src_id, link.src_id), renamed.get(link.dst_id, link.dst_id), link.relation, link.weight)
        for link in memories.links_of(connection, gone.id)
    ]
    memories.link(connection, [link for link in moved if link.src_id != link.dst_id])
    memories.delete(connection, [gone.id])


def prunable(connection: Connection, now: int, *, idle_since: int, fewer_uses_than: int, below: float) -> list[str]:
    """Whatever has expired, and distilled lessons that are old, unused and unreliable all at once."""
    column = patterns.c
    stale = sa.and_(
        column.type == memories.DISTILLED,
        column.updated_at < idle_since,
        column.usage_count < fewer_uses_than,
        column.confidence < below,
    )
    return list(connection.scalars(sa.select(column.id).where(sa.or_(column.expires_at <= now, stale))))
