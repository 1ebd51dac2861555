"""Learning from a finished task, in one transaction: Q-values, replay, patterns and the learning curve."""

import random
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean

from sqlalchemy.engine import Connection

from aqe.learning import discovery, tracker
from aqe.learning.events import Event, Events
from aqe.learning.qlearning import LearningConfig, Policy, Step, exploration_rate
from aqe.learning.reward import rated
from aqe.learning.table import Table, load_q_table
from aqe.storage import learning as sql
from aqe.storage import memories
from aqe.storage.database import Database
from aqe.storage.episodes import episodes_by_id, rate_episode
from aqe.storage.learning import Cell, Learner
from aqe.storage.redaction import redact
from aqe.storage.schema.columns import now_ms

REPLAY_EVERY = 10
REPLAY_BATCH = 32
REPLAY_WINDOW = 200
KEPT_EXPERIENCES = 100_000
PRUNE_EVERY = 1000


@dataclass(frozen=True)
class Finished:
    """A task to learn from.

    `steps` have rewards of their own, and succeeded if theirs is positive. `choices` earned the task's reward,
    succeeded if it did, and move with a later rating.
    """

    id: str
    agent: str
    kind: str
    success: bool
    reward: float
    unrated_reward: float
    steps: Sequence[Step] = ()
    choices: Sequence[Step] = ()
    errors: Sequence[str] = ()
    framework: str | None = None
    episode_id: str | None = None


def new_task_id() -> str:
    """Ids sort by time, so that the index on them grows at one end."""
    return f"task-{now_ms():011x}{uuid.uuid4().hex[:9]}"


class Engine:
    def __init__(self, database: Database, events: Events) -> None:
        self._database = database
        self._events = events

    def policy(self, agent: str, config: LearningConfig) -> Policy:
        with self._database.read() as connection:
            learner = sql.load_learner(connection, agent) or Learner(agent)
            return Policy(load_q_table(connection, agent), exploration_rate(config, learner.tasks), config)

    def record(self, task: Finished, config: LearningConfig) -> list[Cell]:
        """Learn from a task. Returns the cell of each of its steps and choices, as saved."""
        steps = [_as_stored(step) for step in (*task.steps, *task.choices)]
        outcomes = [step.reward > 0 for step in task.steps] + [task.success] * len(task.choices)
        with self._database.write() as connection:
            learner = sql.load_learner(connection, task.agent) or Learner(task.agent)
            table = Table(connection, task.agent, config)
            table.load(steps)
            favourites = {state: table.best(state) for state in dict.fromkeys(step.state for step in steps)}
            cells = [table.learn(step, succeeded) for step, succeeded in zip(steps, outcomes, strict=True)]

            before = learner.experiences
            _keep_experiences(connection, learner, task, steps)
            events = _replay(connection, learner, table) if _passed(before, learner.experiences, REPLAY_EVERY) else []
            events += _note_patterns(connection, task, cells)
            events += _track(connection, learner, task)
            table.save()
            sql.save_learner(connection, learner)

        for state, previous in favourites.items():
            if previous not in (None, best := table.best(state)):
                change = {"state": state, "previous": previous, "strategy": best}
                events.append(Event("learning:strategy_changed", task.agent, change))
        self._events.emit(events)
        return cells

    def rate(self, task_id: str, rating: float) -> float | None:
        """Apply a user's rating to a past task, in place of any earlier one. Returns its reward, or None if unknown."""
        if not task_id.startswith("task-"):
            return None
        reward = None
        with self._database.write() as connection:
            for row in sql.ratable_experiences(connection, task_id):
                reward = rated(row.unrated_reward, rating)
                step = Step(row.state, row.action, row.reward)
                table = Table(connection, row.agent_id, LearningConfig())
                table.load([step])
                table.correct(step, reward, sql.repeats_after(connection, row))
                table.save()
                sql.set_reward(connection, row.agent_id, row.number, reward)
            for episode in episodes_by_id(connection, [task_id]):
                reward = rated(episode.unrated_reward, rating)
                rate_episode(connection, task_id, rating, reward)
        return reward


def _as_stored(step: Step) -> Step:
    """The store takes secrets out of keys too, and a key must be the same when it is read back."""
    following = step.next_state and redact(step.next_state)
    return Step(redact(step.state), redact(step.action), step.reward, following)


def _passed(before: int, after: int, every: int) -> bool:
    return before // every != after // every


def _keep_experiences(connection: Connection, learner: Learner, task: Finished, steps: Sequence[Step]) -> None:
    shared = {
        "agent_id": task.agent,
        "task_id": task.id,
        "task_type": task.kind,
        "episode_id": task.episode_id,
        "timestamp": now_ms(),
    }
    rows = [
        {
            **shared,
            "number": learner.experiences + index + 1,
            "state": step.state,
            "action": step.action,
            "reward": step.reward,
            "unrated_reward": task.unrated_reward if index >= len(task.steps) else None,
            "next_state": step.next_state,
        }
        for index, step in enumerate(steps)
    ]
    sql.add_experiences(connection, rows)
    before, learner.experiences = learner.experiences, learner.experiences + len(steps)
    if _passed(before, learner.experiences, PRUNE_EVERY):
        sql.prune_experiences(connection, task.agent, learner.experiences - KEPT_EXPERIENCES)


def _replay(connection: Connection, learner: Learner, table: Table) -> list[Event]:
    """Learn again from recent steps that led somewhere, which carries what was found there back to them.

    A last step's target never changes, so replaying one would only count its noise twice.
    """
    rows = sql.chained_steps_after(connection, learner.agent_id, learner.experiences - REPLAY_WINDOW)
    sample = [Step(*row) for row in random.Random(learner.experiences).sample(rows, min(len(rows), REPLAY_BATCH))]
    table.load(sample)
    for step in sample:
        table.replay(step)
    return [Event("learning:training", learner.agent_id, {"experiences": learner.experiences, "replayed": len(sample)})]


def _note_patterns(connection: Connection, task: Finished, cells: Sequence[Cell]) -> list[Event]:
    events, moved = [], {}
    for cell in {id(cell): cell for cell in cells}.values():
        earlier = cell.pattern_id
        if pattern := discovery.discover(task.agent, cell, task.framework, task.errors):
            if earlier:
                memories.delete(connection, [earlier])  # It said the opposite.
            memories.put_discovered(connection, **pattern)
            events.append(Event("learning:pattern_discovered", task.agent, pattern))
        elif earlier:
            moved[earlier] = discovery.figures(cell)
    sql.update_discovered_patterns(connection, moved)
    return events


def _track(connection: Connection, learner: Learner, task: Finished) -> list[Event]:
    tracker.track(learner, task.reward, task.success)
    reward = tracker.snapshot(learner)
    if reward is None:
        return []
    sql.add_snapshot(connection, task.agent, learner.tasks, reward, fmean(learner.baseline))
    gain = tracker.improvement(learner)
    if gain is None or gain.low <= 0:
        return []
    return [Event("learning:improvement", task.agent, {"tasks": learner.tasks, **asdict(gain)})]
