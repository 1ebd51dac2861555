"""Learning for the caller's own work, and looking at what any agent has learned."""

import random
from pathlib import Path

from aqe.app import App
from aqe.errors import InputError
from aqe.handlers.operation import operation
from aqe.learning.qlearning import LearningConfig, Step
from aqe.learning.reward import task_reward
from aqe.learning.states import state_key
from aqe.models.learning import (
    CompareRequest,
    Experiment,
    ExportRequest,
    FeedbackRequest,
    ImportRequest,
    PolicyRequest,
    PolicyTable,
    Rated,
    Recommendation,
    RecommendRequest,
    Recorded,
    RecordRequest,
    Status,
    StatusRequest,
    Transferred,
)
from aqe.runner.control import Control

GENERATOR = "test-generator"


@operation("learn_recommend", read_only=True)
def recommend(app: App, request: RecommendRequest, control: Control) -> Recommendation:
    """Ask which of your strategies has paid best in a state like this. Confidence above 0.7 means a clear winner.
    Report what happened with learn_record."""
    from aqe.learning import recommendation
    from aqe.storage.redaction import redact

    agent = app.registry.find(request.agent)
    state = redact(state_key(request.state.features()))
    strategies = [redact(strategy) for strategy in request.strategies]
    rng = random.Random(request.seed) if request.explore else None
    with app.database.read() as connection:
        return recommendation.recommend(
            connection, agent.type, state, strategies, LearningConfig(**agent.learning_config), rng
        )


@operation("learn_record")
def record(app: App, request: RecordRequest, control: Control) -> Recorded:
    """Report how a strategy turned out in a state, so that learn_recommend improves."""
    from aqe.learning.engine import Finished, new_task_id

    outcome = request.outcome
    messages = outcome.errors if isinstance(outcome.errors, list) else []
    errors = len(messages) if isinstance(outcome.errors, list) else outcome.errors
    seconds = None if outcome.execution_time_ms is None else outcome.execution_time_ms / 1000
    reward, unrated = (
        task_reward(outcome.success, seconds=seconds, coverage=outcome.coverage, errors=errors, rating=rating)
        for rating in (outcome.rating, None)
    )
    agent = app.registry.find(request.agent)
    if not agent.learning:
        return Recorded(reward=reward, q_value=None, task_id=None)

    following = state_key(request.next_state.features()) if request.next_state else None
    framework = request.state.context_features.get("framework")
    task = Finished(
        id=new_task_id(),
        agent=agent.type,
        kind="recorded",
        success=outcome.success,
        reward=reward,
        unrated_reward=unrated,
        choices=[Step(state_key(request.state.features()), request.action, reward, following)],
        errors=messages,
        framework=framework if isinstance(framework, str) else None,
    )
    (cell,) = app.engine.record(task, LearningConfig(**agent.learning_config))
    return Recorded(reward=reward, q_value=cell.q_value, task_id=task.id)


@operation("learn_feedback")
def feedback(app: App, request: FeedbackRequest, control: Control) -> Rated:
    """Rate a recalled memory, a finished task, or a finding or link that has an id, from 0 (misleading, bad) to 1
    (helpful, good). Later retrieval and choices follow the ratings."""
    from aqe.agents import ratings

    if ratings.rate(app.database, app.settings.project_key, request.id, request.rating):
        return Rated(id=request.id)
    if (reward := app.engine.rate(request.id, request.rating)) is not None:
        return Rated(id=request.id, reward=reward)
    if (confidence := app.bank.feedback(request.id, request.rating, request.query)) is not None:
        return Rated(id=request.id, confidence=confidence)
    raise InputError(
        f"No memory or task has the id {request.id}.",
        "Give an id from reasoningbank_retrieve, or the taskId of a task that ran with learning on.",
    )


@operation("learn_status", read_only=True)
def status(app: App, request: StatusRequest, control: Control) -> Status:
    """See what one agent, or all, have learned: experience, strategies that keep succeeding or failing, and the gain
    in reward over the first tasks, with its 95% interval."""
    from aqe.learning.status import status_of

    agent = app.registry.find(request.agent) if request.agent else None
    config = LearningConfig(**agent.learning_config) if agent else LearningConfig()
    with app.database.read() as connection:
        return status_of(connection, agent.type if agent else None, config)


@operation("learn_policy", read_only=True, tool=False)
def policy(app: App, request: PolicyRequest, control: Control) -> PolicyTable:
    """An agent's Q-values in the states that it meets most, the best action first."""
    from aqe.learning.status import policy_table

    agent = app.registry.learner(request.agent)
    with app.database.read() as connection:
        return policy_table(connection, agent, request.limit)


@operation("learn_compare", tool=False)
def compare(app: App, request: CompareRequest, control: Control) -> Experiment:
    """Compare two strategies on an agent's recorded outcomes. The name `learned` stands for its learned policy."""
    from aqe.learning import experiments
    from aqe.storage import learning as sql

    if request.a == request.b:
        raise InputError(f"Both strategies are {request.a}.", "Name two different ones, or one and `learned`.")
    named = {request.a, request.b} - {experiments.LEARNED}
    agent = app.registry.learner(request.agent) if request.agent else None
    with app.database.read() as connection:
        users = [agent] if agent else sql.users_of(connection, named)
        if len(users) != 1:
            raise InputError(
                f"{' and '.join(users) or 'No agent'} {'have' if users else 'has'} used {' or '.join(sorted(named))}.",
                "Name the agent, and check the strategies' spelling.",
            )
        rows = sql.latest_steps(connection, users[0], experiments.WINDOW)
    result = experiments.compare(users[0], (Step(*row) for row in rows), request.a, request.b)
    with app.database.write() as connection:
        sql.save_experiment(connection, users[0], request.a, request.b, result.model_dump(mode="json"))
    return result


@operation("learn_export", tool=False)
def export(app: App, request: ExportRequest, control: Control) -> Transferred:
    """Write the learned policies, and the test generator's values, to a file for another project."""
    from aqe.learning import transfer
    from aqe.storage import generation, precedents
    from aqe.storage.learning import all_learners

    only = app.registry.learner(request.agent) if request.agent else None
    with app.database.write() as connection:  # A first export gives the store its name.
        learners = [learner for learner in all_learners(connection) if only in (None, learner.agent_id)]
        content = transfer.Export(
            format="aqe-learning",
            version=1,
            agents={learner.agent_id: transfer.export_agent(connection, learner) for learner in learners},
            values=generation.export_values(connection) if only in (None, GENERATOR) else [],
            precedents=precedents.load_precedents(connection) if only in (None, GENERATOR) else [],
        )
    if only and not learners:
        raise InputError(f"{only} has learned nothing yet.", "`aqe learn status` lists the agents that have.")
    transfer.write_export(_path(app, request.file), content)
    return content.summary(request.file)


@operation("learn_import", tool=False)
def import_(app: App, request: ImportRequest, control: Control) -> Transferred:
    """Merge an export into this store, weighting each side by its experience. No experience is counted twice."""
    from aqe.learning import transfer
    from aqe.storage import generation, precedents

    content = transfer.read_export(_path(app, request.file))
    with app.database.write() as connection:
        news = [transfer.import_agent(connection, agent, exported) for agent, exported in content.agents.items()]
        values = generation.export_values(connection)
        generation.import_values(connection, content.values)
        news.append(generation.export_values(connection) != values)
        news.append(precedents.import_precedents(connection, content.precedents))
    return content.summary(request.file, repeated=not any(news))


def _path(app: App, file: str) -> Path:
    """These files travel between projects, and no tool takes one, so they may lie anywhere."""
    return app.settings.project / file
