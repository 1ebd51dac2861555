"""What an agent type declares, and the life of every task: recall, choose, work, measure, reward, record."""

import random
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Protocol

from aqe.learning.engine import Engine, Finished, new_task_id
from aqe.learning.qlearning import LearningConfig, Policy, Step, choose
from aqe.learning.reward import rated, task_reward
from aqe.models import RequestT, ResultT
from aqe.runner.control import Control
from aqe.settings import Settings
from aqe.storage import memories
from aqe.storage.agents import Agent, count_task
from aqe.storage.database import Database
from aqe.storage.episodes import Episode, add_episode, episodes_by_id, of_agent
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.learning import episode_embeddings

if TYPE_CHECKING:
    from aqe.embedding.embedder import Embedder
    from aqe.reasoning.bank import ReasoningBank
    from aqe.storage.semantic import Indexes

RECALLED_EPISODES = 10
SIMILAR_FROM = 0.6


@dataclass(frozen=True)
class Outcome(Generic[ResultT]):
    """A finished task: the caller's result, and the measurements that the agent learns from.

    `success` says whether the agent did its job, not whether the user's code is good. `reward` replaces the
    standard one, made from success, time, `coverage` and `errors`. `steps` are experiences with rewards of their own;
    a choice made with `Task.choose` needs none, and gets the task's reward. `patterns` maps the id of each stored
    pattern that was used to whether it helped, and `reused` says in a few words each what else was.
    """

    result: ResultT
    success: bool
    summary: str
    reflection: str = ""
    critique: str = ""
    coverage: float | None = None
    errors: int = 0
    reward: float | None = None
    steps: Sequence[Step] = ()
    patterns: Mapping[str, bool] = field(default_factory=dict)
    reused: Sequence[str] = ()
    framework: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class AgentType(Generic[RequestT, ResultT]):
    """`describe` puts a task into words, by which similar episodes are found. `tool` names its own tool, if any."""

    name: str
    description: str
    input: type[RequestT]
    describe: Callable[[RequestT], str]
    work: Callable[["Task", RequestT], Outcome[ResultT]]
    strategies: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()
    tool: str | None = None


class Services(Protocol):
    """What agents use of the app."""

    settings: Settings
    reads_project: bool

    @property
    def database(self) -> Database: ...
    @property
    def embedder(self) -> "Embedder": ...
    @property
    def indexes(self) -> "Indexes": ...
    @property
    def bank(self) -> "ReasoningBank": ...
    @property
    def engine(self) -> Engine: ...


class Task:
    """What an agent type's work is given. What was learned is read on first use, and is empty with learning off."""

    def __init__(
        self, services: Services, kind: AgentType[Any, Any], spawn: Agent, description: str, control: Control
    ) -> None:
        self.id = new_task_id()
        self.agent = spawn.type
        self.learning = spawn.learning
        self.config = LearningConfig(**spawn.learning_config)
        self.description = description
        self.settings = services.settings
        self.control = control
        self.choices: list[tuple[str, str]] = []
        self._services = services
        self._kind = kind
        self._spawn = spawn

    @property
    def database(self) -> Database:
        return self._services.database

    @property
    def embedder(self) -> "Embedder":
        return self._services.embedder

    @property
    def indexes(self) -> "Indexes":
        return self._services.indexes

    @property
    def bank(self) -> "ReasoningBank":
        return self._services.bank

    @cached_property
    def policy(self) -> Policy:
        if not self.learning:
            return Policy({}, self.config.exploration_rate, self.config)
        return self._services.engine.policy(self.agent, self.config)

    @cached_property
    def episodes(self) -> list[Episode]:
        """This agent's most similar past tasks, the most similar first."""
        if not self.learning:
            return []
        index = self.indexes[episode_embeddings]
        matches = index.similar(self.description, RECALLED_EPISODES, of_agent(self.agent), SIMILAR_FROM)
        similarity = {match.id: match.similarity for match in matches}
        with self.database.read() as connection:
            found = episodes_by_id(connection, list(similarity))
        recalled = (replace(episode, similarity=similarity[episode.id]) for episode in found)
        return sorted(recalled, key=lambda episode: -episode.similarity)

    def choose(self, state: str, strategies: Sequence[str] | None = None) -> str:
        """Pick a strategy by the learned policy. The choice earns this task's reward."""
        known = self.policy.table.get(state, {})
        strategy = choose(known, strategies or self._kind.strategies, self.policy.epsilon, random.Random())
        self.choices.append((state, strategy))
        return strategy

    def run(self, kind: AgentType[RequestT, ResultT], request: RequestT, control: Control | None = None) -> ResultT:
        """Have an agent do a part of this task. It learns from that part as from a task of its own."""
        helper = self._spawn if kind is self._kind else Agent(kind.name, kind.name, kind.name, learning=self.learning)
        return run_task(self._services, kind, helper, request, control or self.control.quiet())


def run_task(
    services: Services, kind: AgentType[RequestT, ResultT], spawn: Agent, request: RequestT, control: Control
) -> ResultT:
    """Work that raises teaches nothing: bad input and cancellation say nothing about a strategy."""
    task = Task(services, kind, spawn, kind.describe(request), control)
    began = time.perf_counter()
    outcome = kind.work(task, request)
    episode = _episode(task, outcome, time.perf_counter() - began)
    with services.database.write() as connection:
        count_task(connection, services.settings.project_key, spawn)
        if task.learning:
            add_episode(connection, episode)
            # Left for the next recall to embed, so that a task that recalls nothing never waits for the model.
            services.indexes[episode_embeddings].put(connection, {episode.id: None})
            memories.credit(connection, outcome.patterns)
    if task.learning:
        finished = Finished(
            id=task.id,
            agent=task.agent,
            kind=kind.name,
            success=outcome.success,
            reward=episode.reward,
            unrated_reward=episode.reward,
            steps=outcome.steps,
            choices=[Step(state, strategy, episode.reward) for state, strategy in task.choices],
            framework=outcome.framework,
            episode_id=episode.id,
        )
        services.engine.record(finished, task.config)
    return outcome.result


def _episode(task: Task, outcome: Outcome[Any], seconds: float) -> Episode:
    if outcome.reward is None:
        reward = task_reward(outcome.success, seconds=seconds, coverage=outcome.coverage, errors=outcome.errors)
    else:
        reward = rated(outcome.reward, None)
    return Episode(
        id=task.id,
        agent_id=task.agent,
        project=task.settings.project_key,
        task=task.description,
        result=outcome.summary,
        success=outcome.success,
        reward=reward,
        unrated_reward=reward,
        rating=None,
        reflection=outcome.reflection,
        critique=outcome.critique,
        metadata={**outcome.metadata, "patternsUsed": list(outcome.patterns), "reused": list(outcome.reused)},
        duration_ms=round(1000 * seconds),
        created_at=now_ms(),
    )
