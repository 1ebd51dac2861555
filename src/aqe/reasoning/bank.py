"""The ReasoningBank of one store: what handlers and agents call."""

import logging
import threading
from collections.abc import Sequence

from aqe.errors import AqeError
from aqe.reasoning import console, consolidate, remember
from aqe.reasoning.background import Lane
from aqe.reasoning.remember import Stored
from aqe.reasoning.retrieve import Recall, Recalled, Retriever
from aqe.reasoning.watching import Watcher
from aqe.runner.control import Control
from aqe.settings import Settings
from aqe.storage import backups, candidates, memories
from aqe.storage.candidates import Filter
from aqe.storage.memories import NewMemory
from aqe.storage.schema.memory import feedback_embeddings, pattern_embeddings
from aqe.storage.semantic import Indexes

log = logging.getLogger(__name__)

_CONSOLIDATE_IN_A_CALL = 200
_UPKEEP_SECONDS = 600
_CLOSING_SECONDS = 1.5
_MODEL_FIRST_SECONDS = 3


class ReasoningBank:
    def __init__(self, settings: Settings, indexes: Indexes) -> None:
        self.settings, self.indexes, self.database = settings, indexes, indexes.database
        self._retriever = Retriever(settings, indexes)
        self.watcher = Watcher(settings, indexes, self._retriever)
        # Hooks have two lanes, so that a recording that waits for the write lock never delays an answer.
        self.recalling, self.recording = Lane("aqe-recall"), Lane("aqe-record")
        self._closing = Control()
        self._upkeep: threading.Thread | None = None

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
        confidence = self.settings.min_confidence if min_confidence is None else min_confidence
        recall = self._retriever.retrieve(query, k or self.settings.k, Filter(domain, agent, confidence))
        return recall if recall.memories or recall.notice else Recall([], backups.notice_of_loss(self.database))

    def past_failures(self, output: str, k: int = 3) -> list[Recalled]:
        """Lessons from earlier failures like the one whose message begins `output`. It never loads the model."""
        if not self.settings.reasoning_enabled:
            return []
        return self.watcher.notes_for_faults([console.fault_in_message(output)], wait=None)[:k]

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

    def consolidate_if_due(self, control: Control, at_most: int | None = _CONSOLIDATE_IN_A_CALL) -> bool:
        with self.database.read() as connection:
            due = consolidate.is_due(connection, self.settings)
        if due:
            consolidate.consolidate(self.settings, self.indexes, control, at_most=at_most)
        return due

    def warm_up(self) -> None:
        """For a server: load what the first call would wait for, and keep the store in order from then on."""
        self.indexes.embedder.ready(wait=0)
        if self._upkeep is None:
            upkeep = threading.Thread(target=self._keep_up, name="aqe-upkeep", daemon=True)
            upkeep.start()
            self._upkeep = upkeep  # only now, since `close` may come from another thread and would join it

    def close(self) -> None:
        self._closing.cancelled.set()
        heard_hooks = self.recording.has_run or self.recalling.has_run
        self.recording.close(_CLOSING_SECONDS)
        self.recalling.close(0)
        if self._upkeep is not None:
            self._upkeep.join(_CLOSING_SECONDS)
        if self.database.has_written and not heard_hooks:  # People who never run a server get their backups here.
            try:
                backups.back_up_if_due(self.database, self.settings.backup_interval_hours)
            except AqeError as error:
                log.warning("%s", error)

    def _keep_up(self) -> None:
        while True:
            try:
                if self.database.exists():
                    self._tend_store()
            except AqeError as error:
                if not self._closing.cancelled.is_set():
                    log.warning("%s", error)
            if self._closing.cancelled.wait(_UPKEEP_SECONDS):
                return

    def _tend_store(self) -> None:
        self.indexes.embedder.ready(_MODEL_FIRST_SECONDS)  # One load at a time leaves a core for the first hooks.
        with self.database.read() as connection:
            self.indexes[pattern_embeddings].search.prepare(connection)
        backups.back_up_if_due(self.database, self.settings.backup_interval_hours)
        if self.indexes.embedder.ready():
            for index in self.indexes.all().values():
                index.embed_waiting(lambda done, total: self._closing.check())
        self.consolidate_if_due(self._closing, at_most=None)
