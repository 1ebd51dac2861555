"""What has been learned so far, by one agent or by all."""

from statistics import fmean

from sqlalchemy.engine import Connection

from aqe.learning import discovery, tracker
from aqe.learning.qlearning import LearningConfig, exploration_rate
from aqe.learning.states import describe_state
from aqe.learning.table import worth
from aqe.models.learning import (
    ActionValue,
    AgentSummary,
    Discovered,
    Experiment,
    PolicyTable,
    Snapshot,
    StateValues,
    Status,
)
from aqe.storage import learning as sql
from aqe.storage import memories
from aqe.storage.learning import Learner

LISTED_AGENTS = 30
CURVE_POINTS = 40


def status_of(connection: Connection, agent: str | None, config: LearningConfig, limit: int = 10) -> Status:
    """Without an agent, counts are totals, and the rate, baseline and curve are those of the busiest one."""
    learners = [sql.load_learner(connection, agent) or Learner(agent)] if agent else sql.all_learners(connection)
    main = summary(learners[0] if learners else Learner(""), config)
    (strategies, strategy_count), (failures, failure_count) = (
        memories.page(connection, types=[kind], agent_id=agent, sort="confidence", limit=limit)
        for kind in (discovery.STRATEGY, discovery.FAILURE)
    )
    return Status(
        agent=main.agent or None,
        tasks=sum(learner.tasks for learner in learners),
        total_experiences=sum(learner.experiences for learner in learners),
        exploration_rate=main.exploration_rate,
        baseline=main.baseline,
        improvement=main.improvement,
        patterns=[Discovered.model_validate(row) for row in strategies],
        failure_patterns=[Discovered.model_validate(row) for row in failures],
        patterns_left_out=strategy_count + failure_count - len(strategies) - len(failures),
        experiments=[Experiment.model_validate(found) for found in sql.recent_experiments(connection, agent, limit)],
        curve=curve(connection, main.agent),
        agents=[summary(learner, config) for learner in learners[:LISTED_AGENTS]],
    )


def summary(learner: Learner, config: LearningConfig) -> AgentSummary:
    return AgentSummary.model_validate(
        {
            "agent": learner.agent_id,
            "tasks": learner.tasks,
            "total_experiences": learner.experiences,
            "success_rate": learner.successes / learner.tasks if learner.tasks else None,
            "exploration_rate": exploration_rate(config, learner.tasks),
            "baseline": fmean(learner.baseline) if learner.baseline else None,
            "improvement": tracker.improvement(learner),
        }
    )


def policy_table(connection: Connection, agent: str, limit: int) -> PolicyTable:
    keys, total = sql.busiest_states(connection, agent, limit)
    states = {key: StateValues(state=key, description=describe_state(key), actions=[]) for key in keys}
    for cell in sorted(sql.load_cells(connection, agent, keys), key=worth, reverse=True):
        states[cell.state_key].actions.append(
            ActionValue(
                action=cell.action_key,
                q_value=cell.q_value,
                expected_reward=worth(cell),
                update_count=cell.update_count,
            )
        )
    return PolicyTable(agent=agent, states=list(states.values()), states_left_out=total - len(keys))


def curve(connection: Connection, agent: str) -> list[Snapshot]:
    """The agent's mean reward as its tasks mounted, with neighbouring snapshots averaged when there are many."""
    points = sql.snapshots(connection, agent)
    size = max(1, -(-len(points) // CURVE_POINTS))
    groups = (points[start : start + size] for start in range(0, len(points), size))
    return [Snapshot(tasks=group[-1][0], reward=round(fmean(reward for _, reward in group), 3)) for group in groups]
