"""Tabular Q-learning as pure functions over plain data."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

MIN_EXPLORATION = 0.01
EXPLORATION_DECAY = 0.995


@dataclass(frozen=True)
class LearningConfig:
    learning_rate: float = 0.1
    discount_factor: float = 0.95
    exploration_rate: float = 0.3


class Step(NamedTuple):
    """One experience. A task's last step has no next state."""

    state: str
    action: str
    reward: float
    next_state: str | None = None


class QValue(NamedTuple):
    """What is known of one action in one state.

    `tries` are its experiences. Q starts at zero and creeps towards its targets; `weight` is how far it has come.
    """

    value: float = 0.0
    tries: int = 0
    weight: float = 0.0

    @property
    def estimate(self) -> float:
        """Q without the pull of its zero start, so that a seldom tried action compares fairly with a usual one."""
        return self.value / self.weight if self.weight else self.value


UNTRIED = QValue()
QTable = dict[str, dict[str, QValue]]
"""State, then action."""


def target(table: QTable, step: Step, config: LearningConfig) -> float:
    """r + gamma * max Q(s', .)"""
    following = None if step.next_state is None else table.get(step.next_state)
    return step.reward + (config.discount_factor * max(known.value for known in following.values()) if following else 0)


def update(table: QTable, step: Step, config: LearningConfig, *, replayed: bool = False) -> QValue:
    """Q(s, a) += alpha * (target - Q(s, a)), in place. A replay is no new experience, so it is not counted."""
    goal = target(table, step, config)
    actions = table.setdefault(step.state, {})
    (value, tries, weight), rate = actions.get(step.action, UNTRIED), config.learning_rate
    new = QValue(value + rate * (goal - value), tries + (not replayed), weight + rate * (1 - weight))
    actions[step.action] = new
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
