"""The closed loop: judge, distill and consolidate, alone or around the caller's own work."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from aqe.app import App
from aqe.errors import InputError
from aqe.handlers import memory
from aqe.handlers.operation import operation
from aqe.models import parse
from aqe.models.memory import RecalledMemory
from aqe.models.reasoning import (
    BankStatus,
    ConsolidateRequest,
    ConsolidateResult,
    DistillRequest,
    DistillResult,
    JudgeRequest,
    RecordRequest,
    RecordResult,
    StatusRequest,
    TaskResult,
    Trajectory,
    Verdict,
)
from aqe.runner.control import Control

Work = Trajectory | Mapping[str, Any]
"""A trajectory, or `{"steps": [...]}` with any of `success`, `lessons` and `used_memories`."""


@operation("reasoningbank_record")
def record(app: App, request: RecordRequest, control: Control) -> RecordResult:
    """After a task that took some working out, solved or not: judges it on the evidence, stores its lessons and
    credits the memories used. Include real command output."""
    from aqe.reasoning import loop

    result = loop.record(app.settings, app.indexes, request, memory.learner(app, request.agent_id))
    return RecordResult(**vars(result), consolidated=app.bank.consolidate_if_due(control))


@operation("reasoningbank_judge", read_only=True, tool=False)
def judge(app: App, request: JudgeRequest, control: Control) -> Verdict:
    """Judge a trajectory, and store nothing."""
    from aqe.reasoning import loop

    return loop.verdict_on(app.settings, request)


@operation("reasoningbank_distill", tool=False)
def distill(app: App, request: DistillRequest, control: Control) -> DistillResult:
    """Judge a trajectory and store its lessons, without keeping the trajectory or crediting any memory."""
    from aqe.reasoning import loop

    return loop.learn(app.settings, app.indexes, request, memory.learner(app, request.agent_id), "distilled")


@operation("reasoningbank_consolidate", destructive=True, idempotent=True)
def consolidate(app: App, request: ConsolidateRequest, control: Control) -> ConsolidateResult:
    """Merge duplicate memories, mark contradicted ones and prune stale lessons. It also runs by itself when due."""
    from aqe.reasoning.consolidate import consolidate

    return consolidate(app.settings, app.indexes, control, dry_run=request.dry_run)


@operation("reasoningbank_status", read_only=True, tool=False)
def status(app: App, request: StatusRequest, control: Control) -> BankStatus:
    """What the bank holds, and how it is set up."""
    from aqe.reasoning.consolidate import CONSOLIDATED_AT
    from aqe.storage import backups, lessons
    from aqe.storage.database import read_state
    from aqe.storage.schema.memory import pattern_embeddings

    with app.database.read() as connection:
        figures, consolidated_at = lessons.figures(connection), read_state(connection, CONSOLIDATED_AT)
    return BankStatus(
        **figures,
        waiting_for_vectors=app.indexes[pattern_embeddings].waiting(),
        embedding_model=app.settings.embedding_model,
        judge=app.settings.llm_provider or "evidence",
        consolidated_at=consolidated_at,
        notice=backups.notice_of_loss(app.database),
    )


def run_task(
    app: App,
    query: str,
    execute: Callable[[list[RecalledMemory]], Work],
    *,
    domain: str | None = None,
    agent: str | None = None,
    k: int | None = None,
) -> TaskResult:
    """Retrieve memories, call `execute` with them, then judge, distill, credit and, when due, consolidate.

    If `execute` raises, nothing is recorded and the error passes on.
    """
    recalled = memory.retrieve.call(app, {"query": query, "domain": domain, "agent": agent, "k": k}).memories
    return _finish(app, query, domain, agent, recalled, execute(recalled))


async def run_task_async(
    app: App,
    query: str,
    execute: Callable[[list[RecalledMemory]], Work | Awaitable[Work]],
    *,
    domain: str | None = None,
    agent: str | None = None,
    k: int | None = None,
) -> TaskResult:
    """`run_task` that leaves the event loop free. `execute` may be a coroutine function."""
    arguments = {"query": query, "domain": domain, "agent": agent, "k": k}
    recalled = (await asyncio.to_thread(memory.retrieve.call, app, arguments)).memories
    work = await asyncio.to_thread(execute, recalled)
    if inspect.isawaitable(work):
        work = await work
    return await asyncio.to_thread(_finish, app, query, domain, agent, recalled, work)


def _finish(
    app: App, query: str, domain: str | None, agent: str | None, recalled: list[RecalledMemory], work: object
) -> TaskResult:
    if not isinstance(work, Trajectory | Mapping):
        raise InputError(
            f"execute returned {type(work).__name__}, not a trajectory.",
            'Return {"steps": [{"action": ..., "result": ...}]}; use the async API for a coroutine function.',
        )
    given: dict[str, Any] = dict(work)
    given.setdefault("used_memories", given.pop("usedMemories", [each.id for each in recalled]))
    steps = {"steps": given.pop("steps", None)}
    request = parse(RecordRequest, {"query": query, "domain": domain, "agent_id": agent, "trajectory": steps, **given})
    used = [each for each in recalled if each.id in request.used_memories]
    return TaskResult(**vars(record.run(app, request, Control())), used_memories=used, trajectory=request.trajectory)
