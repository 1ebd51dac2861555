"""Distill: the lessons of a judged task."""

import dataclasses
from collections.abc import Sequence

from aqe.models.reasoning import Lesson, Verdict
from aqe.reasoning.judge import Observed
from aqe.reasoning.lessons import clip, lesson_about
from aqe.reasoning.prompt import split_notes
from aqe.settings import Settings
from aqe.storage.memories import DISTILLED, NewMemory

_MOST_CHANGES = 4


def prior(verdict: Verdict, settings: Settings) -> float:
    return settings.confidence_prior_success if verdict.label == "Success" else settings.confidence_prior_failure


def most_lessons(verdict: Verdict, settings: Settings) -> int:
    return settings.max_items_success if verdict.label == "Success" else settings.max_items_failure


def from_written(lessons: Sequence[Lesson | str], confidence: float) -> list[NewMemory]:
    """Lessons that the caller or an LLM wrote, without any recalled notes that they quote."""
    written = [Lesson(content=lesson) if isinstance(lesson, str) else lesson for lesson in lessons]
    return [
        NewMemory(content, lesson.title, lesson.description, confidence=confidence, type=DISTILLED)
        for lesson in written
        if (content := split_notes(lesson.content)[1])
    ]


def from_steps(query: str, observed: Sequence[Observed], confidence: float, *, succeeded: bool) -> list[NewMemory]:
    """One lesson for each failure that a change cured, and one for a dead end. A run with neither teaches nothing."""
    lessons = []
    description = f"While working on: {clip(query, 200)}"
    symptom: Observed | None = None
    tried: list[str] = []
    pending: list[str] = []
    for step in observed:
        if step.is_change and (symptom or step.passed is False):
            pending.append(clip(split_notes(step.action)[1], 300))
        if step.passed is False:
            symptom, tried, pending = symptom or step, tried + pending, []
        elif step.passed and symptom and symptom.fault:
            if pending and succeeded:
                lessons.append(lesson_about(symptom.fault, *_latest(tried, pending), description, confidence))
            symptom, tried, pending = None, [], []
    if symptom and symptom.fault:
        # The caller's word may stand in for the last check. And one first attempt that fails is not yet a dead end.
        is_dead_end = not succeeded and len(tried) > symptom.is_change
        if (succeeded and pending) or is_dead_end:
            fix = pending if succeeded else []
            lessons.append(lesson_about(symptom.fault, *_latest(tried, fix), description, confidence))
    return lessons[::-1]


def _latest(tried: list[str], fix: list[str]) -> tuple[list[str], list[str]]:
    return tried[-_MOST_CHANGES:], fix[-_MOST_CHANGES:]


def placed(lessons: Sequence[NewMemory], domain: str | None, agent: str | None, origin: str) -> list[NewMemory]:
    return [dataclasses.replace(lesson, domain=domain, agent_id=agent, origin=origin) for lesson in lessons]
