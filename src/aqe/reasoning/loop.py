"""What follows a task: judge it, distill its lessons, credit the memories that it used, and keep its trajectory."""

import uuid
from collections.abc import Sequence

from aqe.errors import UnavailableError
from aqe.models.reasoning import DistillRequest, DistillResult, JudgeRequest, NewLesson, RecordRequest, Verdict
from aqe.reasoning import distill, llm, remember
from aqe.reasoning.judge import ENOUGH_CONFIDENCE, Observed, judge, observe
from aqe.settings import Settings
from aqe.storage import lessons, memories
from aqe.storage.memories import NewMemory
from aqe.storage.redaction import redact
from aqe.storage.semantic import Indexes

_KEPT_OF_STEP = 4000


def verdict_on(settings: Settings, request: JudgeRequest, observed: Sequence[Observed] | None = None) -> Verdict:
    verdict = judge(observe(request.trajectory.steps) if observed is None else observed, request.success)
    if settings.llm_provider:
        try:
            return llm.judge(settings, request)
        except UnavailableError as error:
            verdict.reasons.append(f"Judged on the evidence, without the LLM. {error}")
    return verdict


def learn(
    settings: Settings, indexes: Indexes, request: DistillRequest, agent: str | None, origin: str
) -> DistillResult:
    """Judge a task and store its lessons. The result lists those that were not known before."""
    observed = observe(request.trajectory.steps)
    verdict = verdict_on(settings, request, observed)
    drafts, notice = _lessons(settings, request, observed, verdict)
    stored = [remember.store(indexes, draft) for draft in distill.placed(drafts, request.domain, agent, origin)]
    with indexes.database.read() as connection:
        found = memories.get(connection, [each.id for each in stored if each.created])
    if known := [each.id for each in stored if not each.created]:
        notice = " ".join(filter(None, [notice, f"Already remembered: {', '.join(known)}."]))
    new = [
        NewLesson(
            id=each.id,
            title=each.heading,
            description=each.description,
            content=each.pattern,
            confidence=each.confidence,
        )
        for each in (found[one.id] for one in stored if one.id in found and one.created)
    ]
    return DistillResult(verdict=verdict, new_memories=new, notice=notice)


def record(settings: Settings, indexes: Indexes, request: RecordRequest, agent: str | None) -> DistillResult:
    task_id = f"trajectory_{uuid.uuid4().hex[:16]}"
    with indexes.database.read() as connection:
        followed = {memory.pattern for memory in memories.resolve(connection, request.used_memories).values()}
    # A model often gives back, as its lesson, the very note that it followed.
    own = [each for each in request.lessons if (each if isinstance(each, str) else each.content) not in followed]
    result = learn(settings, indexes, request.model_copy(update={"lessons": own}), agent, origin=task_id)
    verdict = result.verdict
    steps = [{"action": _ends(step.action), "result": _ends(step.result)} for step in request.trajectory.steps]
    with indexes.database.write() as connection:
        lessons.add_trajectory(
            connection,
            task_id=task_id,
            agent_id=agent,
            query=request.query,
            trajectory_json={"steps": steps, "usedMemories": request.used_memories},
            judge_label=verdict.label,
            judge_conf=verdict.confidence,
            judge_reasons=verdict.reasons,
        )
        known = memories.resolve(connection, request.used_memories)
        if verdict.confidence >= ENOUGH_CONFIDENCE:
            memories.credit(connection, dict.fromkeys(known, verdict.label == "Success"))
    if unknown := [key for key in request.used_memories if key not in known]:
        result.notice = " ".join(filter(None, [result.notice, f"No memory has the id {', '.join(unknown)}."]))
    return result


def _lessons(
    settings: Settings, request: DistillRequest, observed: Sequence[Observed], verdict: Verdict
) -> tuple[list[NewMemory], str | None]:
    if verdict.confidence < ENOUGH_CONFIDENCE:
        return [], (
            "The evidence is too weak to learn from, so no lesson was stored and no memory credited."
            " Pass `success`, or include a failing and then a passing check."
        )
    confidence, most, notice = distill.prior(verdict, settings), distill.most_lessons(verdict, settings), None
    if request.lessons:
        if len(request.lessons) > most:
            notice = f"Only the first {most} lessons were kept; learn_store_pattern keeps others."
        return distill.from_written(request.lessons, confidence)[:most], notice
    if settings.llm_provider:
        try:
            return distill.from_written(llm.distill(settings, request, verdict), confidence)[:most], None
        except UnavailableError as error:
            notice = f"Distilled from the steps, without the LLM. {error}"
    return distill.from_steps(request.query, observed, confidence, succeeded=verdict.label == "Success")[:most], notice


def _ends(text: str) -> str:
    """The start and the end of a long output. Secrets go before the cut, since half of one would not be recognised."""
    if len(text) <= _KEPT_OF_STEP:
        return text
    half, margin = _KEPT_OF_STEP // 2, 4000
    return f"{redact(text[: half + margin])[:half]}\n[...]\n{redact(text[-half - margin :])[-half:]}"
