"""Tabular Q-learning as pure functions over plain data."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

MIN_EXPLORATION = 0.01
EXPLORATION_DECAY = 0.995


@dataclass(frozen=True)
class LearningConfig:
    learning_rate: float = 0.1
    discount_factor: float = 0.95
    exploration_rate: float = 0.3


@dataclass(frozen=True, slots=True)
class Step:
    """One experience. A task's last step has no next state."""

    state: str
    action: str
    reward: float
    next_state: str | None = None


@dataclass(frozen=True, slots=True)
class QValue:
    """What is known of one action in one state.

    `count` is its experiences. Q starts at zero and creeps towards its targets; `weight` is how far it has come.
    """

    value: float = 0.0
    count: int = 0
    weight: float = 0.0

    @property
    def estimate(self) -> float:
        """Q without the pull of its zero start, so that a seldom tried action compares fairly with a usual one."""
        return self.value / self.weight if self.weight else self.value

    def __reduce__(self) -> tuple[type["QValue"], tuple[float, int, float]]:
        """A whole table is sent to each search, and a dataclass with slots pickles several times slower."""
        return QValue, (self.value, self.count, self.weight)


UNTRIED = QValue()
QTable = dict[str, dict[str, QValue]]
"""State, then action."""


def target(table: QTable, step: Step, config: LearningConfig) -> float:
    """r + gamma * max Q(s', .)"""
    following = table.get(step.next_state, {}) if step.next_state is not None else {}
    return step.reward + config.discount_factor * max((known.value for known in following.values()), default=0.0)


def update(table: QTable, step: Step, config: LearningConfig, *, replayed: bool = False) -> QValue:
    """Q(s, a) += alpha * (target - Q(s, a)), in place. A replay is no new experience, so it is not counted."""
    goal = target(table, step, config)
    actions = table.setdefault(step.state, {})
    old, rate = actions.get(step.action, UNTRIED), config.learning_rate
    actions[step.action] = new = QValue(
        value=old.value + rate * (goal - old.value),
        count=old.count + (not replayed),
        weight=old.weight + rate * (1 - old.weight),
    )
    return new


def choose(known: Mapping[str, QValue], actions: Sequence[str], epsilon: float, rng: random.Random) -> str:
    """Epsilon-greedy over one state's values. Every action is tried once first, in the order given."""
    for action in actions:
        if action not in known:
            return action
    if rng.random() < epsilon:
        return rng.choice(actions)
    return max(actions, key=lambda action: known[action].estimate)


def exploration_rate(config: LearningConfig, tasks: int) -> float:
    """Epsilon after so many recorded tasks. It follows from a stored count, so it keeps falling across restarts."""
    floor = min(MIN_EXPLORATION, config.exploration_rate)
    return max(floor, config.exploration_rate * EXPLORATION_DECAY**tasks)


@dataclass(frozen=True)
class Policy:
    """An agent's whole table at one moment. It is the holder's own copy, to update while it works."""

    table: QTable
    epsilon: float
    config: LearningConfig
