"""What has been learned so far, by one agent or by all."""

from statistics import fmean

from sqlalchemy.engine import Connection

from aqe.learning import discovery, tracker
from aqe.learning.qlearning import LearningConfig, exploration_rate
from aqe.models.learning import AgentSummary, Discovered, Experiment, Snapshot, Status
from aqe.storage import learning as sql
from aqe.storage.learning import Learner

LISTED_AGENTS = 30
CURVE_POINTS = 40


def status_of(connection: Connection, agent: str | None, config: LearningConfig, limit: int = 10) -> Status:
    """Without an agent, counts are totals, and the rate, baseline and curve are those of the busiest one."""
    learners = [sql.load_learner(connection, agent) or Learner(agent)] if agent else sql.all_learners(connection)
    main = summary(learners[0] if learners else Learner(""), config)
    strategies, strategy_count = sql.discovered_patterns(connection, agent, discovery.STRATEGY, limit)
    failures, failure_count = sql.discovered_patterns(connection, agent, discovery.FAILURE, limit)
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


def curve(connection: Connection, agent: str) -> list[Snapshot]:
    """The agent's mean reward as its tasks mounted, with neighbouring snapshots averaged when there are many."""
    points = sql.snapshots(connection, agent)
    size = max(1, -(-len(points) // CURVE_POINTS))
    groups = (points[start : start + size] for start in range(0, len(points), size))
    return [Snapshot(tasks=group[-1][0], reward=round(fmean(reward for _, reward in group), 3)) for group in groups]
