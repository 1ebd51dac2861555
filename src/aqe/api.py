"""The Python API: `AgenticQE`, and `AsyncAgenticQE` with the same methods as coroutines.

A method takes the fields of its request model as keywords, in snake_case, and returns the result model. Required
fields may also be given by position. Every expected failure is an `aqe.errors.AqeError`.
"""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

from aqe import models
from aqe.app import App
from aqe.handlers import analysis, database, fleet, generation, hooks, learning, memory, overview, reasoning
from aqe.handlers.operation import Operation
from aqe.handlers.reasoning import Work
from aqe.learning.events import EventName, Listener
from aqe.models import RequestT, ResultT
from aqe.models import analysis as analysis_models
from aqe.models import fleet as fleet_models
from aqe.models import learning as learning_models
from aqe.models import memory as memory_models
from aqe.models import reasoning as reasoning_models
from aqe.models.database import NoArguments, OptionalFile
from aqe.models.generation import GenerateRequest
from aqe.models.hooks import HookEvent
from aqe.models.memory import RecalledMemory
from aqe.models.reasoning import TaskResult
from aqe.reasoning.prompt import format_memories
from aqe.runner.control import Control
from aqe.settings import load_settings

__all__ = ["AgenticQE", "AsyncAgenticQE", "format_memories"]

P = ParamSpec("P")
T = TypeVar("T")


class _Client:
    format_memories = staticmethod(format_memories)

    def __init__(
        self,
        project: str | Path | None = None,
        *,
        environ: Mapping[str, str] | None = None,
        on_progress: Callable[[float, float | None, str], None] | None = None,
    ) -> None:
        """The project is found as the command finds it, unless given. `environ` stands in for `os.environ`."""
        self.app = App(load_settings(project, environ))
        self._on_progress = on_progress

    def on(self, event: EventName, listener: Listener) -> Callable[[], None]:
        """Call `listener(event)` whenever this client's learning fires it. Returns the function that stops that."""
        return self.app.events.on(event, listener)


def _method(
    request: Callable[P, RequestT], operation: Operation[RequestT, ResultT]
) -> Callable[Concatenate[_Client, P], ResultT]:
    """`request` is the operation's own model, named again so that type checkers see its fields as parameters."""
    required = [name for name, field in operation.request.model_fields.items() if field.is_required()]

    def method(client: _Client, /, *args: Any, _control: Control | None = None, **keywords: Any) -> ResultT:
        if len(args) > len(required):
            raise TypeError(f"{operation.name} takes only these by position: {', '.join(required) or 'none'}")
        arguments = dict(**dict(zip(required, args, strict=False)), **keywords)
        plain = {name: _plain(value) for name, value in arguments.items()}
        return operation.call(client.app, plain, _control or Control(client._on_progress))

    method.__name__, method.__doc__ = operation.name, operation.description
    return cast("Callable[Concatenate[_Client, P], ResultT]", method)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [str(item) if isinstance(item, Path) else item for item in value]
    return str(value) if isinstance(value, Path) else value


def _coroutine(
    blocking: Callable[Concatenate[_Client, P], T],
) -> Callable[Concatenate[_Client, P], Coroutine[Any, Any, T]]:
    """The same method on a thread. Cancelling the coroutine stops the work and its child processes."""
    call: Callable[..., T] = blocking

    @functools.wraps(blocking)
    async def method(client: _Client, /, *args: P.args, **keywords: P.kwargs) -> T:
        control = Control(client._on_progress)
        try:
            return await asyncio.to_thread(call, client, *args, _control=control, **keywords)
        finally:
            control.cancelled.set()

    return method


class AgenticQE(_Client):
    """One project's agents and memory. Threads may share it. Close it, or use it in a `with` block."""

    spawn_agent = _method(fleet_models.SpawnRequest, fleet.spawn)
    terminate_agent = _method(fleet_models.TerminateRequest, fleet.terminate)
    fleet_status = _method(fleet_models.FleetRequest, fleet.status)
    run_agent = _method(fleet_models.TaskRequest, fleet.run)
    project_overview = _method(models.Request, overview.overview)

    generate_tests = _method(GenerateRequest, generation.generate)
    execute_tests = _method(analysis_models.ExecuteRequest, analysis.execute)
    import_test_history = _method(analysis_models.ImportRequest, analysis.import_history)
    analyze_coverage = _method(analysis_models.CoverageRequest, analysis.analyze_coverage)
    analyze_quality = _method(analysis_models.QualityRequest, analysis.analyze_quality)

    recommend = _method(learning_models.RecommendRequest, learning.recommend)
    record_outcome = _method(learning_models.RecordRequest, learning.record)
    feedback = _method(learning_models.FeedbackRequest, learning.feedback)
    learning_status = _method(learning_models.StatusRequest, learning.status)
    policy = _method(learning_models.PolicyRequest, learning.policy)
    compare = _method(learning_models.CompareRequest, learning.compare)
    export_learning = _method(learning_models.ExportRequest, learning.export)
    import_learning = _method(learning_models.ImportRequest, learning.import_)

    store_pattern = _method(memory_models.StoreRequest, memory.store_pattern)
    forget = _method(memory_models.ForgetRequest, memory.forget)
    list_patterns = _method(memory_models.ListRequest, memory.list_patterns)
    show_pattern = _method(memory_models.ShowRequest, memory.show_pattern)
    import_patterns = _method(memory_models.FileRequest, memory.import_patterns)
    export_patterns = _method(memory_models.FileRequest, memory.export_patterns)

    retrieve = _method(memory_models.RetrieveRequest, memory.retrieve)
    judge = _method(reasoning_models.JudgeRequest, reasoning.judge)
    distill = _method(reasoning_models.DistillRequest, reasoning.distill)
    consolidate = _method(reasoning_models.ConsolidateRequest, reasoning.consolidate)
    record_task = _method(reasoning_models.RecordRequest, reasoning.record)
    bank_status = _method(reasoning_models.StatusRequest, reasoning.status)
    hook_event = _method(HookEvent, hooks.hook_event)

    check_database = _method(NoArguments, database.check)
    back_up = _method(OptionalFile, database.backup)
    list_backups = _method(NoArguments, database.list_backups)
    restore = _method(OptionalFile, database.restore)
    rebuild_index = _method(NoArguments, database.rebuild_index)
    import_database = _method(memory_models.FileRequest, database.import_database)

    def run_task(
        self,
        query: str,
        execute: Callable[[list[RecalledMemory]], Work],
        *,
        domain: str | None = None,
        agent: str | None = None,
        k: int | None = None,
    ) -> TaskResult:
        """Retrieve memories, call `execute(memories)` for a trajectory, then judge, distill and consolidate."""
        return reasoning.run_task(self.app, query, execute, domain=domain, agent=agent, k=k)

    def close(self) -> None:
        self.app.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class AsyncAgenticQE(_Client):
    """`AgenticQE` for asyncio. Close it, or use it in an `async with` block."""

    spawn_agent = _coroutine(AgenticQE.spawn_agent)
    terminate_agent = _coroutine(AgenticQE.terminate_agent)
    fleet_status = _coroutine(AgenticQE.fleet_status)
    run_agent = _coroutine(AgenticQE.run_agent)
    project_overview = _coroutine(AgenticQE.project_overview)

    generate_tests = _coroutine(AgenticQE.generate_tests)
    execute_tests = _coroutine(AgenticQE.execute_tests)
    import_test_history = _coroutine(AgenticQE.import_test_history)
    analyze_coverage = _coroutine(AgenticQE.analyze_coverage)
    analyze_quality = _coroutine(AgenticQE.analyze_quality)

    recommend = _coroutine(AgenticQE.recommend)
    record_outcome = _coroutine(AgenticQE.record_outcome)
    feedback = _coroutine(AgenticQE.feedback)
    learning_status = _coroutine(AgenticQE.learning_status)
    policy = _coroutine(AgenticQE.policy)
    compare = _coroutine(AgenticQE.compare)
    export_learning = _coroutine(AgenticQE.export_learning)
    import_learning = _coroutine(AgenticQE.import_learning)

    store_pattern = _coroutine(AgenticQE.store_pattern)
    forget = _coroutine(AgenticQE.forget)
    list_patterns = _coroutine(AgenticQE.list_patterns)
    show_pattern = _coroutine(AgenticQE.show_pattern)
    import_patterns = _coroutine(AgenticQE.import_patterns)
    export_patterns = _coroutine(AgenticQE.export_patterns)

    retrieve = _coroutine(AgenticQE.retrieve)
    judge = _coroutine(AgenticQE.judge)
    distill = _coroutine(AgenticQE.distill)
    consolidate = _coroutine(AgenticQE.consolidate)
    record_task = _coroutine(AgenticQE.record_task)
    bank_status = _coroutine(AgenticQE.bank_status)
    hook_event = _coroutine(AgenticQE.hook_event)

    check_database = _coroutine(AgenticQE.check_database)
    back_up = _coroutine(AgenticQE.back_up)
    list_backups = _coroutine(AgenticQE.list_backups)
    restore = _coroutine(AgenticQE.restore)
    rebuild_index = _coroutine(AgenticQE.rebuild_index)
    import_database = _coroutine(AgenticQE.import_database)

    async def run_task(
        self,
        query: str,
        execute: Callable[[list[RecalledMemory]], Work | Awaitable[Work]],
        *,
        domain: str | None = None,
        agent: str | None = None,
        k: int | None = None,
    ) -> TaskResult:
        """As `AgenticQE.run_task`. `execute` may be a coroutine function."""
        return await reasoning.run_task_async(self.app, query, execute, domain=domain, agent=agent, k=k)

    async def close(self) -> None:
        await asyncio.to_thread(self.app.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()
