"""Whether an agent is getting better: its latest rewards against those of its first tasks."""

from statistics import fmean

from aqe.learning.intervals import Interval, difference
from aqe.storage.learning import Learner

BASELINE_TASKS = 20
RECENT_TASKS = 50
FEWEST_RECENT = 5
SMOOTHING = 20


def track(learner: Learner, reward: float, success: bool) -> None:
    learner.tasks += 1
    learner.successes += success
    if len(learner.baseline) < BASELINE_TASKS:
        learner.baseline.append(round(reward, 3))
    else:
        learner.recent = [*learner.recent[1 - RECENT_TASKS :], round(reward, 3)]


def snapshot(learner: Learner) -> float | None:
    """The mean of the latest rewards, when a snapshot is due. They thin out as tasks mount, so they stay few."""
    interval = 1 << (learner.tasks // 16).bit_length()
    return None if learner.tasks % interval else fmean((learner.baseline + learner.recent)[-max(interval, SMOOTHING) :])


def improvement(learner: Learner) -> Interval | None:
    return difference([(learner.recent, learner.baseline)]) if len(learner.recent) >= FEWEST_RECENT else None
