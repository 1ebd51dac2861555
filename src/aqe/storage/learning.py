"""The SQL of Q-values, experiences, metrics and discovered patterns.

Callers hold the write lock from reading a row to saving it, so two processes lose no update. Statements that every
`learn_record` runs are built once, since building one costs more than running it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection, Row

from aqe.storage.database import batches
from aqe.storage.direct import change, fetch
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.learning import experiments, learners, learning_metrics, q_values
from aqe.storage.schema.learning import learning_experiences as experiences
from aqe.storage.schema.memory import patterns


@dataclass
class Learner:
    """An agent's totals, with the rewards of its first and of its latest tasks."""

    agent_id: str
    tasks: int = 0
    successes: int = 0
    experiences: int = 0
    baseline: list[float] = field(default_factory=list)
    recent: list[float] = field(default_factory=list)


@dataclass
class Cell:
    """One action in one state.

    Beside Q it keeps the mean and variance of its targets, over `evidence` effective samples. `chained` is set once
    the action has led to a next state.
    """

    state_key: str
    action_key: str
    q_value: float = 0.0
    update_count: int = 0
    weight: float = 0.0
    successes: int = 0
    mean: float = 0.0
    variance: float = 0.0
    evidence: float = 0.0
    chained: bool = False
    pattern_id: str | None = None

    @property
    def success_rate(self) -> float:
        return self.successes / self.update_count if self.update_count else 0.0


_AGENT = sa.bindparam("agent", type_=learners.c.agent_id.type)
_LEARNERS = sa.select(*(learners.c[column.name] for column in fields(Learner)))
_LEARNER = _LEARNERS.where(learners.c.agent_id == _AGENT)
_UPDATE_LEARNER = learners.update().where(learners.c.agent_id == _AGENT)
_CELLS = sa.select(*(q_values.c[column.name] for column in fields(Cell))).where(q_values.c.agent_id == _AGENT)
_CELLS_IN = _CELLS.where(q_values.c.state_key.in_(sa.bindparam("states", expanding=True)))
_CELLS_OF = _CELLS.where(q_values.c.state_key == sa.bindparam("state"))
_RECENT_CELLS = _CELLS.order_by(q_values.c.last_updated.desc()).limit(sa.bindparam("limit"))
_Q_VALUES = _CELLS.with_only_columns(*q_values.c["state_key", "action_key", "q_value", "update_count", "weight"])
_UPDATE_CELL = q_values.update().where(
    q_values.c.agent_id == _AGENT,
    q_values.c.state_key == sa.bindparam("state"),
    q_values.c.action_key == sa.bindparam("action"),
)
_ADD_EXPERIENCE = experiences.insert()
_STEPS = sa.select(experiences.c.state, experiences.c.action, experiences.c.reward, experiences.c.next_state).where(
    experiences.c.agent_id == _AGENT, experiences.c.number > sa.bindparam("after")
)
_CHAINED_STEPS = _STEPS.where(experiences.c.next_state.is_not(None)).order_by(experiences.c.number)
_UPDATE_PATTERN = patterns.update().where(patterns.c.id == sa.bindparam("pattern_id"))


def load_learner(connection: Connection, agent: str) -> Learner | None:
    row = connection.execute(_LEARNER, {"agent": agent}).first()
    return Learner(*row) if row else None


def all_learners(connection: Connection) -> list[Learner]:
    """The busiest first."""
    return [Learner(*row) for row in connection.execute(_LEARNERS.order_by(learners.c.tasks.desc()))]


def learner_names(connection: Connection) -> list[str]:
    return list(connection.scalars(sa.select(learners.c.agent_id).order_by(learners.c.tasks.desc())))


def save_learner(connection: Connection, learner: Learner) -> None:
    if not connection.execute(_UPDATE_LEARNER, {**vars(learner), "agent": learner.agent_id}).rowcount:
        connection.execute(learners.insert(), vars(learner))


def load_cells(connection: Connection, agent: str, states: Collection[str] | None = None) -> list[Cell]:
    """The cells of some states, or of all."""
    if states is None:
        return [Cell(*row) for row in connection.execute(_CELLS, {"agent": agent})]
    if len(states) == 1:
        return [Cell(*row) for row in connection.execute(_CELLS_OF, {"agent": agent, "state": next(iter(states))})]
    results = (connection.execute(_CELLS_IN, {"agent": agent, "states": some}) for some in batches(list(states)))
    return [Cell(*row) for result in results for row in result]


def load_q_values(connection: Connection, agent: str) -> Sequence[Sequence[Any]]:
    """The state, action, Q, count and weight of every cell."""
    return fetch(connection, _Q_VALUES, agent=agent)


def recent_cells(connection: Connection, agent: str, limit: int) -> list[Cell]:
    return [Cell(*row) for row in connection.execute(_RECENT_CELLS, {"agent": agent, "limit": limit})]


def users_of(connection: Connection, actions: Collection[str]) -> list[str]:
    query = sa.select(q_values.c.agent_id).where(q_values.c.action_key.in_(actions)).distinct()
    return sorted(connection.scalars(query))


def busiest_states(connection: Connection, agent: str, limit: int) -> tuple[list[str], int]:
    """The states with the most experiences, and how many states there are."""
    states = sa.select(q_values.c.state_key).where(q_values.c.agent_id == agent).group_by(q_values.c.state_key)
    busiest = states.order_by(sa.func.sum(q_values.c.update_count).desc(), q_values.c.state_key).limit(limit)
    total = connection.execute(sa.select(sa.func.count()).select_from(states.subquery())).scalar_one()
    return list(connection.scalars(busiest)), total


def save_cells(connection: Connection, agent: str, *, new: Iterable[Cell] = (), changed: Iterable[Cell] = ()) -> None:
    now = now_ms()
    if rows := [{**vars(cell), "agent_id": agent, "last_updated": now} for cell in new]:
        connection.execute(q_values.insert(), rows)
    if rows := [{**vars(cell), "agent": agent, "last_updated": now} for cell in changed]:
        for row in rows:
            row["state"], row["action"] = row.pop("state_key"), row.pop("action_key")
        connection.execute(_UPDATE_CELL, rows)


def add_experiences(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    change(connection, _ADD_EXPERIENCE, *rows)


def chained_steps_after(connection: Connection, agent: str, number: int) -> list[tuple[Any, ...]]:
    """State, action, reward and next state of each later experience that has a next state."""
    return [tuple(row) for row in connection.execute(_CHAINED_STEPS, {"agent": agent, "after": number})]


def latest_steps(connection: Connection, agent: str, limit: int) -> list[tuple[Any, ...]]:
    """Oldest first. They are counted as rows, since an import leaves a gap in their numbers."""
    query = _STEPS.order_by(experiences.c.number.desc()).limit(limit)
    return [tuple(row) for row in connection.execute(query, {"agent": agent, "after": 0})][::-1]


def prune_experiences(connection: Connection, agent: str, up_to: int) -> None:
    connection.execute(experiences.delete().where(experiences.c.agent_id == agent, experiences.c.number <= up_to))


def ratable_experiences(connection: Connection, task_id: str) -> Sequence[Row[Any]]:
    ratable = (experiences.c.task_id == task_id, experiences.c.unrated_reward.is_not(None))
    return connection.execute(experiences.select().where(*ratable)).all()


def repeats_after(connection: Connection, experience: Row[Any]) -> int:
    """How often the agent has since taken the same action in the same state."""
    same = (experiences.c[name] == getattr(experience, name) for name in ("agent_id", "state", "action"))
    later = sa.select(sa.func.count()).where(*same, experiences.c.number > experience.number)
    return connection.execute(later).scalar_one()


def set_reward(connection: Connection, agent: str, number: int, reward: float) -> None:
    chosen = (experiences.c.agent_id == agent, experiences.c.number == number)
    connection.execute(experiences.update().where(*chosen).values(reward=reward))


def add_snapshot(connection: Connection, agent: str, tasks: int, reward: float, baseline: float) -> None:
    row = {"agent_id": agent, "metric_type": "reward", "metric_value": reward, "baseline_value": baseline}
    connection.execute(learning_metrics.insert(), {**row, "tasks": tasks, "timestamp": now_ms()})


def snapshots(connection: Connection, agent: str) -> list[tuple[int, float]]:
    """The mean reward after so many tasks, oldest first."""
    metrics = learning_metrics.c
    query = sa.select(metrics.tasks, metrics.metric_value).where(
        metrics.agent_id == agent, metrics.metric_type == "reward"
    )
    return [(tasks, reward) for tasks, reward in connection.execute(query.order_by(metrics.tasks))]


def update_discovered_patterns(connection: Connection, figures: Mapping[str, Mapping[str, Any]]) -> None:
    """A pattern that a user has forgotten stays forgotten."""
    now = now_ms()
    if rows := [{**values, "pattern_id": key, "updated_at": now} for key, values in figures.items()]:
        connection.execute(_UPDATE_PATTERN, rows)


def save_experiment(connection: Connection, agent: str, a: str, b: str, result: Mapping[str, Any]) -> None:
    same = (experiments.c.agent_id == agent, experiments.c.a == a, experiments.c.b == b)
    connection.execute(experiments.delete().where(*same))
    connection.execute(experiments.insert().values(agent_id=agent, a=a, b=b, result=result, created_at=now_ms()))


def recent_experiments(connection: Connection, agent: str | None, limit: int) -> list[dict[str, Any]]:
    query = sa.select(experiments.c.result).where(experiments.c.agent_id == agent if agent else sa.true())
    return list(connection.scalars(query.order_by(experiments.c.created_at.desc()).limit(limit)))
