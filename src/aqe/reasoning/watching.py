"""What the bank does with a coding session that it overhears: notes for the moment, and lessons for later."""

import dataclasses
from collections.abc import Sequence

from sqlalchemy.engine import Connection

from aqe.reasoning import remember, tracking
from aqe.reasoning.changes import Change
from aqe.reasoning.console import Report
from aqe.reasoning.faults import PLAIN_ASSERTION, Fault, fault_of
from aqe.reasoning.lessons import clip, lesson_about, lessons_for
from aqe.reasoning.ranking import UNASKED, Ranked, recency_of
from aqe.reasoning.retrieve import Recalled, Retriever, recalled_from
from aqe.reasoning.tracking import Cure, OpenFailure
from aqe.settings import Settings
from aqe.storage import lessons, memories
from aqe.storage.candidates import Filter
from aqe.storage.schema.columns import now_ms
from aqe.storage.semantic import Indexes
from aqe.storage.terms import overlap, terms_of

MOST_NOTES = 3

_SAME_FIX = 0.6
_ALIKE_FAULT = 0.6
_LEAST_PROMPT_TERMS = 3
_PROMPT_LENGTH = 600


class Watcher:
    """`wait` is how long a method may wait for the embedding model. Lessons about a fault are found without it."""

    def __init__(self, settings: Settings, indexes: Indexes, retriever: Retriever) -> None:
        self._settings, self._indexes, self._retriever = settings, indexes, retriever
        self._database = indexes.database

    def notes_for_prompt(self, prompt: str, wait: float) -> list[Recalled]:
        text = prompt[:_PROMPT_LENGTH]
        return self._overheard(text, wait) if len(set(terms_of(text))) >= _LEAST_PROMPT_TERMS else []

    def notes_for_agent(self, agent: str) -> list[Recalled]:
        """A subagent's start tells nothing of its task, so it gets the most reliable of its own memories."""
        if not self._database.exists():
            return []
        with self._database.read() as connection:
            own, _ = memories.page(connection, types=memories.RETRIEVABLE, agent_id=agent, sort="confidence", limit=10)
        settings, now = self._settings, now_ms()
        return [
            recalled_from(
                each, Ranked.of(each.id, 1, recency_of(each.updated_at, now, settings), each.confidence, settings)
            )
            for each in own
            if each.confidence >= settings.min_confidence and not each.superseded_by
        ][:MOST_NOTES]

    def notes_for_faults(self, faults: Sequence[Fault], wait: float | None) -> list[Recalled]:
        """First the best lesson for each kind of fault. Failing those, and unless `wait` is None, any other memory."""
        if not self._database.exists():
            return []
        distinct = list({fault.kind: fault for fault in reversed(faults)}.values())[::-1][:MOST_NOTES]
        with self._database.read() as connection:
            found = [lessons_for(connection, fault, self._settings) for fault in distinct]
        notes = [each[place] for place in range(2) for each in found if len(each) > place]
        telling = [fault for fault in distinct if not fault.kind.startswith(PLAIN_ASSERTION)]
        if not notes and telling and wait is not None:
            notes = [note for note in self._overheard(telling[0].message, wait) if _bears_on(note, telling[0])]
        return notes[:MOST_NOTES]

    def _overheard(self, text: str, wait: float) -> list[Recalled]:
        wanted = Filter(min_confidence=self._settings.min_confidence)
        recall = self._retriever.retrieve(text, MOST_NOTES, wanted, UNASKED, wait)
        return [memory for memory in recall.memories if not memory.superseded_by]

    def saw_change(self, session: str, change: Change) -> None:
        """A change matters only while something is failing, so most are not written at all."""
        if not self._database.exists():
            return
        with self._database.read() as connection:
            if not lessons.read_open_failures(connection, session):
                return
        with self._database.write() as connection:
            _keep(connection, session, tracking.after_change(_open_failures(connection, session), change))

    def saw_run(self, connection: Connection, session: str, command: str, report: Report) -> list[str]:
        """Take in a test run, inside the caller's write. Returns the tests that were failing and now pass."""
        before = _open_failures(connection, session)
        still_open, over = tracking.after_run(before, command, report)
        if still_open != before:
            _keep(connection, session, still_open)
        for failure in before:
            if failure.changes and any(
                f.test == failure.fault.test and f.kind == failure.fault.kind for f in report.faults
            ):
                self._credit_followed(connection, failure.fault, failure.changes, helped=False)
        for cure in tracking.cures(over):
            if not self._credit_followed(connection, cure.fault, cure.fix, helped=True):
                self._learn(connection, cure, session, report.runner)
        return [failure.fault.test for failure in over]

    def _credit_followed(
        self, connection: Connection, fault: Fault, changes: Sequence[Change], *, helped: bool
    ) -> bool:
        """Credit the lesson whose fix these changes repeat, if there is one."""
        gist = set(_gist(changes).split())
        for lesson in lessons_for(connection, fault, self._settings):
            if overlap(gist, set(str(lesson.metadata.get("gist", "")).split())) >= _SAME_FIX:
                memories.credit(connection, {lesson.id: helped})
                return True
        return False

    def _learn(self, connection: Connection, cure: Cure, session: str, runner: str | None) -> None:
        lesson = lesson_about(
            cure.fault,
            [change.text for change in cure.tried],
            [change.text for change in cure.fix],
            f"{clip(cure.fault.test, 150) or 'A test'} failed, and passed after this change.",
            self._settings.confidence_prior_success,
        )
        metadata = {**(lesson.metadata or {}), "gist": _gist(cure.fix)}
        lesson = dataclasses.replace(lesson, metadata=metadata, framework=runner, origin=f"hook:{session}")
        # It is embedded before the next search by meaning: nothing may be embedded under the write lock.
        remember.write(connection, self._indexes, [remember.Prepared.of(lesson.cleaned())])


def _bears_on(note: Recalled, fault: Fault) -> bool:
    """Error messages share so much wording that a lesson about another fault can look close to the model."""
    earlier = fault_of(note.metadata)
    return earlier is None or overlap(set(terms_of(earlier.kind)), set(terms_of(fault.kind))) >= _ALIKE_FAULT


def _gist(changes: Sequence[Change]) -> str:
    return " ".join(change.gist for change in changes)


def _open_failures(connection: Connection, session: str) -> list[OpenFailure]:
    return [OpenFailure.from_json(stored) for stored in lessons.read_open_failures(connection, session)]


def _keep(connection: Connection, session: str, failures: Sequence[OpenFailure]) -> None:
    lessons.write_open_failures(connection, session, [failure.to_json() for failure in failures])
