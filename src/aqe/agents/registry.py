"""Which agent types exist, which agents have been spawned, and who a name stands for."""

import importlib
import pkgutil
import re
import uuid
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from aqe.agents import types
from aqe.agents.lifecycle import AgentType, Services, run_task
from aqe.errors import InputError
from aqe.models import RequestT, ResultT
from aqe.runner.control import Control
from aqe.storage import agents as sql
from aqe.storage.agents import Agent
from aqe.storage.redaction import redact

if TYPE_CHECKING:
    from aqe.agents.custom import CustomAgent

_ALIASES = {"test-gen": "test-generator"}
_SPAWN_ID = re.compile(r"agent-[0-9a-f]{12}")


class AgentRegistry:
    """Spawns are rows in the store, so an id outlives the process that gave it out."""

    def __init__(self, services: Services) -> None:
        self._services = services
        # Names come from the file names, so that resolving one imports no agent's work.
        modules = [found.name for found in pkgutil.iter_modules(types.__path__) if not found.name.startswith("_")]
        self._modules = {name.replace("_", "-"): f"{types.__name__}.{name}" for name in modules}

    def built_in(self, name: str) -> AgentType[Any, Any] | None:
        if canonical := self._canonical(name):
            kind: AgentType[Any, Any] = importlib.import_module(self._modules[canonical]).AGENT
            return kind
        return None

    def custom(self) -> "dict[str, CustomAgent]":
        from aqe.agents.custom import custom_agents

        found = custom_agents(self._services.settings.project) if self._services.reads_project else {}
        return {name: agent for name, agent in found.items() if not self._canonical(name)}

    def types(self) -> "list[AgentType[Any, Any] | CustomAgent]":
        return [*filter(None, map(self.built_in, self._modules)), *self.custom().values()]

    def type(self, name: str) -> "AgentType[Any, Any] | CustomAgent":
        if kind := self.built_in(name) or self.custom().get(name):
            return kind
        raise InputError(
            f"There is no agent type {name!r}.",
            f"The types are: {', '.join([*self._modules, *self.custom()])}. "
            "A file under .claude/agents/ with `reasoning_enabled: true` adds one.",
        )

    def find(self, name: str) -> Agent:
        """The agent that a spawn's id or name, a type, or a caller's own name stands for."""
        if canonical := self._canonical(name):
            return Agent(canonical, canonical, canonical)
        name = redact(name.strip())
        if self._services.database.exists():
            with self._services.database.read() as connection:
                if spawn := sql.find_agent(connection, self._services.settings.project_key, name):
                    return spawn
        if _SPAWN_ID.fullmatch(name):
            raise InputError(f"This project has no agent {name}.", "fleet_status lists the agents.")
        return Agent(name, name, name)

    def learner(self, name: str) -> str:
        """What `agent_id` columns hold for this name: a type, or the caller's own name."""
        return self.find(name).type

    def spawn(
        self,
        kind: str,
        name: str | None,
        capabilities: Sequence[str],
        learning: bool,
        learning_config: Mapping[str, float],
    ) -> Agent:
        declared = self.type(kind)
        agent_id = f"agent-{uuid.uuid4().hex[:12]}"
        agent = Agent(
            id=agent_id,
            type=declared.name,
            name=name or f"{declared.name}-{agent_id[-4:]}",
            capabilities=list(capabilities or declared.capabilities),
            learning=learning,
            learning_config=dict(learning_config),
        )
        with self._services.database.write() as connection:
            sql.add_agent(connection, self._services.settings.project_key, agent)
        return agent

    def terminate(self, name: str) -> Agent:
        project = self._services.settings.project_key
        with self._services.database.write() as connection:
            agent = sql.find_agent(connection, project, self._canonical(name) or name)
            if agent is None:
                raise InputError(f"This project has no agent {name}.", "fleet_status lists the agents.")
            # An agent that was never spawned comes back whenever it is called for, so it leaves no tombstone.
            (sql.terminate_agent if agent.spawned else sql.remove_agent)(connection, project, agent.id)
        return agent

    def live(self) -> list[Agent]:
        if not self._services.database.exists():
            return []
        with self._services.database.read() as connection:
            return sql.live_agents(connection, self._services.settings.project_key)

    def run(
        self, kind: AgentType[RequestT, ResultT], request: RequestT, control: Control, agent: str | None = None
    ) -> ResultT:
        """Run a task as the given agent, or as the type's own."""
        worker = self.find(agent or kind.name)
        if worker.terminated_at:
            raise InputError(f"{agent} has been terminated.", "Spawn another, or leave agentId out.")
        if worker.type != kind.name and worker.type in self._modules:
            raise InputError(f"{agent} is a {worker.type}.", f"Give a {kind.name}, or leave agentId out.")
        return run_task(self._services, kind, worker, request, control)

    def _canonical(self, name: str) -> str | None:
        plain = name.strip().lower().replace("_", "-").removeprefix("qe-")
        plain = _ALIASES.get(plain, plain)
        return plain if plain in self._modules else None
