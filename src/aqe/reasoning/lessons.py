"""Lessons about a fault: writing one, and finding it again when the fault recurs."""

import dataclasses
from collections.abc import Sequence

from sqlalchemy.engine import Connection

from aqe.reasoning.faults import PLAIN_ASSERTION, Fault, fault_of
from aqe.reasoning.ranking import Ranked, recency_of
from aqe.reasoning.retrieve import Recalled, recalled_from
from aqe.settings import Settings
from aqe.storage import lessons
from aqe.storage.memories import DISTILLED, NewMemory
from aqe.storage.redaction import redact
from aqe.storage.schema.columns import now_ms

# Two plain assertions are taken for one fault only in the same test, or when they read almost alike.
_ALIKE_ASSERTION = 0.8


def clip(text: str, length: int) -> str:
    """One line of at most `length` characters. Secrets go first, since half of one would not be recognised."""
    text = " ".join(redact(text[: length + 4000]).split())
    return text if len(text) <= length else text[: length - 3].rstrip() + "..."


def lesson_about(
    fault: Fault, tried: Sequence[str], fix: Sequence[str], description: str, confidence: float
) -> NewMemory:
    """A lesson that names the symptom, what did not work and what did. With no `fix`, it marks a dead end."""
    lines = [
        f"Symptom: {clip(fault.message, 300)}",
        *(f"Fixed by: {change}" for change in fix),
        *(f"Did not fix it: {change}" for change in dict.fromkeys(tried) if change not in fix),
    ]
    return NewMemory(
        pattern="\n".join(lines if fix else [*lines, "No fix was found."]),
        title=clip(fault.message, 100),
        description=description,
        confidence=confidence,
        metadata={"fault": dataclasses.asdict(fault)},
        type=DISTILLED,
    )


def lessons_for(connection: Connection, fault: Fault, settings: Settings) -> list[Recalled]:
    """The lessons about this kind of fault, the most alike first."""
    found = []
    for lesson in lessons.of_kind(connection, fault.kind):
        earlier = fault_of(lesson.metadata)
        if earlier is None or lesson.confidence < settings.min_confidence:
            continue
        same_test = bool(fault.test) and fault.test == earlier.test
        likeness = max(fault.likeness(earlier), _ALIKE_ASSERTION if same_test else 0.0)
        if fault.kind == PLAIN_ASSERTION and likeness < _ALIKE_ASSERTION:
            continue
        similarity, recency = 0.5 + likeness / 2, recency_of(lesson.updated_at, now_ms(), settings)
        ranked = Ranked.of(lesson.id, similarity, recency, lesson.confidence, settings)
        found.append(recalled_from(lesson, ranked))
    return sorted(found, key=lambda lesson: (lesson.superseded_by is not None, -lesson.score))
