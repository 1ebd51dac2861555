"""Agents: spawning, ending, listing and running them."""

from typing import TYPE_CHECKING, Any

from aqe.app import App
from aqe.errors import InputError
from aqe.handlers.operation import operation
from aqe.models import parse
from aqe.models.fleet import (
    Fleet,
    FleetRequest,
    Learned,
    Lesson,
    LiveAgent,
    PastTask,
    Spawned,
    SpawnRequest,
    TaskRequest,
    TaskResult,
    Terminated,
    TerminateRequest,
    TypeSummary,
)
from aqe.models.schemas import input_schema
from aqe.runner.control import Control

if TYPE_CHECKING:
    from aqe.agents.custom import CustomAgent
    from aqe.agents.lifecycle import AgentType

LISTED_AGENTS = 30
LISTED_TASKS = 10
LISTED_LESSONS = 5


@operation("agent_spawn")
def spawn(app: App, request: SpawnRequest, control: Control) -> Spawned:
    """Create an agent with its own name or learning settings, or start a custom agent from .claude/agents. It knows
    all that its type has learned. The id survives restarts."""
    from aqe.agents.custom import CustomAgent
    from aqe.learning.qlearning import LearningConfig
    from aqe.learning.status import status_of
    from aqe.storage import memories

    spec = request.spec
    config = spec.learning_config.model_dump(by_alias=False) if spec.learning_config else {}
    agent = app.registry.spawn(spec.type, spec.name, spec.capabilities, spec.enable_learning, config)
    kind = app.registry.type(agent.type)
    with app.database.read() as connection:
        status = status_of(connection, agent.type, LearningConfig(**config), LISTED_LESSONS)
        lessons, _ = memories.page(
            connection, types=memories.RETRIEVABLE, agent_id=agent.type, sort="confidence", limit=LISTED_LESSONS
        )
    return Spawned(
        agent_id=agent.id,
        type=agent.type,
        name=agent.name,
        learned=Learned(
            tasks=status.tasks,
            total_experiences=status.total_experiences,
            exploration_rate=status.exploration_rate,
            patterns=[found.pattern for found in status.patterns],
            failure_patterns=[found.pattern for found in status.failure_patterns],
        ),
        usage=_usage(kind),
        instructions=kind.instructions if isinstance(kind, CustomAgent) else None,
        memories=[Lesson(id=m.id, title=m.heading, content=m.pattern[:500]) for m in lessons if not m.superseded_by],
    )


@operation("agent_terminate", idempotent=True)
def terminate(app: App, request: TerminateRequest, control: Control) -> Terminated:
    """Retire a spawned agent. What it learned stays with its type."""
    agent = app.registry.terminate(request.agent_id)
    return Terminated(agent_id=agent.id, type=agent.type, tasks=agent.tasks)


@operation("fleet_status", read_only=True)
def status(app: App, request: FleetRequest, control: Control) -> Fleet:
    """List the agents, their recent tasks and the agent types. With `type`, also get the schema of its input for
    task_run."""
    from aqe.agents.lifecycle import AgentType
    from aqe.storage.episodes import recent_episodes

    chosen = app.registry.type(request.type) if request.type else None
    agents = [agent for agent in app.registry.live() if chosen is None or agent.type == chosen.name]
    tasks = []
    if app.database.exists():
        with app.database.read() as connection:
            tasks = recent_episodes(connection, app.settings.project_key, chosen.name if chosen else None, LISTED_TASKS)
    return Fleet(
        agents=[LiveAgent.model_validate({**vars(agent), "agent_id": agent.id}) for agent in agents[:LISTED_AGENTS]],
        agents_left_out=max(0, len(agents) - LISTED_AGENTS),
        recent_tasks=[PastTask.model_validate(task) for task in tasks],
        types=[
            TypeSummary(type=kind.name, description=kind.description, usage=_usage(kind))
            for kind in ([chosen] if chosen else app.registry.types())
        ],
        input_schema=input_schema(chosen.input) if isinstance(chosen, AgentType) else None,
    )


@operation("task_run", executes=True)
def run(app: App, request: TaskRequest, control: Control) -> TaskResult:
    """Run an agent type that has no tool of its own, such as quality-gate, flaky-test-hunter or security-scanner.
    fleet_status lists them all, with their inputs."""
    from aqe.agents.lifecycle import AgentType

    kind = app.registry.type(request.type or app.registry.learner(request.agent_id or ""))
    if not isinstance(kind, AgentType):
        raise InputError(
            f"{kind.name} is a custom agent, whose work the client's model does.",
            "Call agent_spawn for its instructions and what it has learned.",
        )
    result = app.registry.run(kind, parse(kind.input, request.input), control, request.agent_id)
    return TaskResult.model_validate({**result.model_dump(mode="json"), "type": kind.name})


def _usage(kind: "AgentType[Any, Any] | CustomAgent") -> str:
    from aqe.agents.lifecycle import AgentType

    if isinstance(kind, AgentType):
        return f"Call {kind.tool or 'task_run'}."
    return (
        f"Follow its instructions yourself. Call reasoningbank_retrieve first and reasoningbank_record last, as agent "
        f"{kind.name!r} with domain {kind.domain!r}; choose strategies with learn_recommend and learn_record."
    )
