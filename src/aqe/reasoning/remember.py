"""Writing memories: once each, indexed, and set against what they contradict."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from sqlalchemy.engine import Connection

from aqe.embedding.embedder import LOAD_WAIT_SECONDS
from aqe.embedding.models import Vectors
from aqe.reasoning.faults import fault_of
from aqe.reasoning.prompt import split_notes
from aqe.reasoning.statements import relate
from aqe.storage import fulltext, lessons, memories
from aqe.storage.memories import DISTILLED, Memory, NewMemory
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.memory import pattern_embeddings
from aqe.storage.semantic import Indexes, Match, joined

_RETYPED_COSINE = 0.8

NEIGHBOURS = 8
RELATED_COSINE = 0.55
"""Statements that differ in one word are at least this alike, even when they are very short."""


@dataclass(frozen=True)
class Stored:
    id: str
    created: bool
    supersedes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Prepared:
    """A cleaned memory, with what takes too long to make under the write lock."""

    new: NewMemory
    document: str
    vector: Vectors | None = None

    @classmethod
    def of(cls, cleaned: NewMemory, vector: Vectors | None = None) -> "Prepared":
        return cls(cleaned, fulltext.document_of(cleaned.text), vector)


def store(indexes: Indexes, new: NewMemory, wait: float = LOAD_WAIT_SECONDS) -> Stored:
    """Store one memory. Without the model it is still kept, and is embedded later."""
    new, index = new.cleaned(), indexes[pattern_embeddings]
    embedding = indexes.embedder.start(new.text, wait)
    document, vector, near = fulltext.document_of(new.text), None, []
    if embedding is not None:
        with indexes.database.read() as connection:
            index.search.prepare(connection)
            vector = embedding.result()
            near = index.nearest(connection, vector, NEIGHBOURS, min_similarity=RELATED_COSINE)
    with indexes.database.write() as connection:
        if recalled := _only_recalled_notes(connection, new.pattern) or _retyped(connection, new, near):
            return Stored(recalled, created=False)
        (stored,) = write(connection, indexes, [Prepared(new, document, vector)])
        return _settle(connection, stored, new, near)


def store_batches(indexes: Indexes, batches: Iterable[Sequence[NewMemory]]) -> Iterator[Stored]:
    """Store each batch in one transaction, while the next is embedded. Consolidation compares them with the rest."""

    def commit(prepared: Future[list[Prepared]]) -> list[Stored]:
        batch = prepared.result()
        with indexes.database.write() as connection:
            return write(connection, indexes, batch, refresh=False)

    # With two batches under way, the model has work while the other one is stemmed or written.
    with ThreadPoolExecutor(2, "aqe-prepare") as pool:
        waiting: deque[Future[list[Prepared]]] = deque()
        for batch in batches:
            waiting.append(pool.submit(_prepare, indexes, batch))
            if len(waiting) > 2:
                yield from commit(waiting.popleft())
        for prepared in waiting:
            yield from commit(prepared)


def _prepare(indexes: Indexes, batch: Sequence[NewMemory]) -> list[Prepared]:
    batch = [new.cleaned() for new in batch]
    with indexes.database.read() as connection:
        needed = [place for place, old in enumerate(_existing(connection, batch)) if not _is_kept(old, batch[place])]
    vectors: dict[int, Vectors] = {}
    if needed and indexes.embedder.ready():
        vectors = dict(zip(needed, indexes.embedder.embed([batch[place].text for place in needed]), strict=True))
    return [Prepared.of(new, vectors.get(place)) for place, new in enumerate(batch)]


def write(connection: Connection, indexes: Indexes, batch: Sequence[Prepared], *, refresh: bool = True) -> list[Stored]:
    """Write memories with their terms and vectors. With `refresh`, a repeat makes its memory recent again."""
    now = now_ms()
    named = memories.resolve(connection, [each.new.id for each in batch if each.new.id])
    results, documents, embedded = [], {}, {}
    for each in batch:
        new = each.new
        old = named.get(new.id) if new.id else memories.find_repeat(connection, new, now)
        if old is not None and _is_kept(old, new):
            if refresh:
                _refresh(connection, old, new, now)
            results.append(Stored(old.id, created=False))
            continue
        if new.id and (old is not None or new.id in documents):
            memories.delete(connection, [new.id])
            named.pop(new.id, None)
        key = memories.insert(connection, new, now)
        if fault := fault_of(new.metadata):
            lessons.file_under(connection, key, fault.kind)
        documents[key], embedded[key] = each.document, each.vector
        results.append(Stored(key, created=True))
    fulltext.add(connection, documents)
    indexes[pattern_embeddings].put(connection, embedded)
    return results


def _existing(connection: Connection, batch: Sequence[NewMemory]) -> list[Memory | None]:
    named = memories.resolve(connection, [new.id for new in batch if new.id])
    return [named.get(new.id) if new.id else memories.find_repeat(connection, new, now_ms()) for new in batch]


def _is_kept(old: Memory | None, new: NewMemory) -> bool:
    """Whether `old` already stands for `new`. It does not when its own id comes again with other content."""
    if old is None or old.id != new.id:
        return old is not None
    fields = ("pattern", "title", "description", "domain", "framework", "agent_id")
    return not old.has_expired(now_ms()) and all(getattr(old, name) == getattr(new, name) for name in fields)


def _refresh(connection: Connection, old: Memory, new: NewMemory, now: int) -> None:
    if new.type == DISTILLED:
        memories.update(connection, old.id, updated_at=now)
        return
    memories.update(
        connection,
        old.id,
        updated_at=now,
        superseded_by=None,
        confidence=old.confidence if new.confidence is None else new.confidence,
        metadata={**(old.metadata or {}), **(new.metadata or {})} or None,
        # The first writer asked for no expiry, and a later one does not take that away.
        **memories.expiry(None if old.expires_at is None else new.ttl, now),
    )


def _only_recalled_notes(connection: Connection, text: str) -> str | None:
    """The id of the first note, if the text is nothing but recalled notes that are still stored."""
    ids, rest = split_notes(text)
    if not ids or rest:
        return None
    found = memories.resolve(connection, ids)
    return found[ids[0]].id if len(found) == len(set(ids)) else None


def _retyped(connection: Connection, new: NewMemory, near: Sequence[Match]) -> str | None:
    """The id of a memory whose title, description and content, run together, are the new text."""
    wanted = memories.fingerprint(new.pattern.replace(":", " "))
    for old in memories.get(connection, [match.id for match in near if match.similarity >= _RETYPED_COSINE]).values():
        texts = ([old.title, old.pattern], [old.title, old.description, old.pattern])
        is_same = wanted in (memories.fingerprint(joined(parts).replace(":", " ")) for parts in texts)
        if is_same and old.title and new.domain in (None, old.domain) and not old.has_expired(now_ms()):
            return old.id
    return None


def _settle(connection: Connection, stored: Stored, new: NewMemory, near: Sequence[Match]) -> Stored:
    """Mark what the memory contradicts. A lesson that only rewords a stored memory is dropped in its favour."""
    others = [match for match in near if match.id != stored.id]
    if not others:
        return stored
    found = memories.get(connection, [stored.id, *(match.id for match in others)])
    memory = found[stored.id]
    live = [match for match in others if match.id in found and not found[match.id].has_expired(now_ms())]
    relations = [(match, relate(memory, found[match.id])) for match in live]
    if stored.created and new.type == DISTILLED:
        for match, relation in relations:
            if relation == "same":
                memories.delete(connection, [stored.id])
                _refresh(connection, found[match.id], new, now_ms())
                return Stored(match.id, created=False)
    if new.type == DISTILLED and not stored.created:
        return stored
    contradicted = [match for match, relation in relations if relation == "contradicts"]
    for match in contradicted:
        memories.supersede(connection, match.id, stored.id, match.similarity)
    return Stored(stored.id, stored.created, tuple(match.id for match in contradicted))
