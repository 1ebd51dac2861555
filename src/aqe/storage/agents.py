"""The SQL of spawned agents."""

from dataclasses import asdict, dataclass, field, fields

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.learning import agents


@dataclass(frozen=True)
class Agent:
    """One spawn. Learning is kept under `type`. An agent that nobody spawned has that as its id too."""

    id: str
    type: str
    name: str
    capabilities: list[str] = field(default_factory=list)
    learning: bool = True
    learning_config: dict[str, float] = field(default_factory=dict)
    tasks: int = 0
    last_task_at: int | None = None
    terminated_at: int | None = None

    @property
    def spawned(self) -> bool:
        return self.id != self.type


_SELECT = sa.select(*(agents.c[column.name] for column in fields(Agent)))
_FIND = _SELECT.where(
    agents.c.project == sa.bindparam("project"),
    (agents.c.id == sa.bindparam("name")) | (agents.c.name == sa.bindparam("name")),
).order_by(agents.c.terminated_at.is_not(None), agents.c.created_at.desc())


def add_agent(connection: Connection, project: str, agent: Agent) -> None:
    connection.execute(agents.insert(), {**asdict(agent), "project": project, "created_at": now_ms()})


def find_agent(connection: Connection, project: str, name: str) -> Agent | None:
    """The spawn with this id, or the newest with this name, a live one first."""
    row = connection.execute(_FIND, {"project": project, "name": name}).first()
    return Agent(*row) if row else None


def live_agents(connection: Connection, project: str) -> list[Agent]:
    """The most recently active first."""
    query = _SELECT.where(agents.c.project == project, agents.c.terminated_at.is_(None))
    latest = sa.func.coalesce(agents.c.last_task_at, agents.c.created_at)
    return [Agent(*row) for row in connection.execute(query.order_by(latest.desc()))]


def terminate_agent(connection: Connection, project: str, agent_id: str) -> None:
    connection.execute(agents.update().where(_is(project, agent_id)).values(terminated_at=now_ms()))


def remove_agent(connection: Connection, project: str, agent_id: str) -> None:
    connection.execute(agents.delete().where(_is(project, agent_id)))


def count_task(connection: Connection, project: str, agent: Agent) -> None:
    count = agents.update().where(_is(project, agent.id)).values(tasks=agents.c.tasks + 1, last_task_at=now_ms())
    if not connection.execute(count).rowcount:
        add_agent(connection, project, agent)
        connection.execute(count)


def _is(project: str, agent_id: str) -> sa.ColumnElement[bool]:
    return (agents.c.project == project) & (agents.c.id == agent_id)
