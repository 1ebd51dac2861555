"""The ReasoningBank of one store: what handlers and agents call."""

import logging
from collections.abc import Sequence

from aqe.errors import AqeError
from aqe.reasoning import remember
from aqe.reasoning.remember import Stored
from aqe.reasoning.retrieve import Recall, Recalled, Retriever
from aqe.settings import Settings
from aqe.storage import candidates, memories
from aqe.storage.candidates import Filter
from aqe.storage.memories import NewMemory
from aqe.storage.schema.memory import feedback_embeddings, pattern_embeddings
from aqe.storage.semantic import Indexes

log = logging.getLogger(__name__)

_EMBED_BEFORE_SEARCH = 64


class ReasoningBank:
    def __init__(self, settings: Settings, indexes: Indexes) -> None:
        self.settings, self.indexes, self.database = settings, indexes, indexes.database
        self.retriever = Retriever(settings, indexes)

    def retrieve(
        self,
        query: str,
        k: int | None = None,
        domain: str | None = None,
        agent: str | None = None,
        min_confidence: float | None = None,
    ) -> Recall:
        """The memories that answer `query`, best first; none, if nothing does."""
        if not self.settings.reasoning_enabled:
            return Recall([], "Retrieval is turned off by REASONINGBANK_ENABLED.")
        index = self.indexes[pattern_embeddings]
        if self.database.exists() and index.has_waiting() and self.indexes.embedder.ready():
            index.embed_waiting(at_most=_EMBED_BEFORE_SEARCH)
        confidence = self.settings.min_confidence if min_confidence is None else min_confidence
        return self.retriever.retrieve(query, k or self.settings.k, Filter(domain, agent, confidence))

    def past_failures(self, output: str, k: int = 3) -> list[Recalled]:
        """Lessons from earlier failures like the one in a test's output or message."""
        return []

    def store(self, new: NewMemory) -> Stored:
        return remember.store(self.indexes, new)

    def forget(self, ids: Sequence[str]) -> list[str]:
        """Delete memories. Returns those of `ids` that named one."""
        with self.database.write() as connection:
            found = memories.resolve(connection, ids)
            memories.delete(connection, [memory.id for memory in found.values()])
        return list(found)

    def feedback(self, id: str, rating: float, query: str | None = None) -> float | None:
        """Rate a memory and return its new confidence, or None if `id` names no memory.

        With a `query`, the rating also lifts or sinks the memory for similar queries. It then counts half towards
        confidence, since a poor answer to one question may be a good answer to another.
        """
        index = self.indexes[feedback_embeddings]
        with self.database.read() as connection:
            if not memories.resolve(connection, [id]):
                return None
        vector = index.embed(query) if query else None
        with self.database.write() as connection:
            confidence = memories.credit(connection, {id: rating}, weight=0.5 if query else 1.0).get(id)
            if query and confidence is not None:
                key = memories.resolve(connection, [id])[id].id
                index.put(connection, {candidates.add_rating(connection, key, query, rating): vector})
        return confidence

    def warm_up(self) -> None:
        """Do ahead of time what the first call would wait for. It creates no store, and raises nothing."""
        try:
            self.indexes.embedder.ready(wait=0)
        except AqeError as error:
            log.warning("%s", error)

    def close(self) -> None:
        pass
