"""Weighs the search's goals and strategies by Q-learning, and sums the run up as experiences."""

import random
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from aqe.learning.qlearning import QValue, Step, update
from aqe.testgen.knowledge import Knowledge
from aqe.testgen.subject import Target

FAMILIES = {
    "str": "text", "bytes": "text", "argv": "text", "path": "text", "int": "number", "float": "number",
    "list": "structure", "dict": "structure", "tuple": "structure", "set": "structure", "fixed": "structure",
    "mock": "object", "object": "object",
}  # fmt: skip
PHASES = ("0", "1", "2-3", "2-3", "4-9", "4-9", "4-9", "4-9", "4-9", "4-9", "10+")
_FEWEST_MISSES = {name: PHASES.index(name) for name in PHASES}
# The reward expected of a first step before there is any experience. It falls with each miss.
FIRST_HOPES = {"first call": 0.4, "explore": 0.1, "revisit": 0.03, "mutant": 0.05, "tidy": 0.025}
BRANCH_HOPE = 0.2
# How much evidence each prior is worth: in steps, in summed reward, and as a Q-value's weight.
LEVEL_PRIOR, RATIO_PRIOR, CELL_PRIOR = 20.0, 0.6, 3.0
STEPS_PER_EXPERIENCE, MOST_EXPERIENCES, MOST_STEPS, MOST_REWARD = 3, 10, 30.0, 2.0


class State(NamedTuple):
    goal: str
    misses: str
    input: str

    def __str__(self) -> str:
        return "|".join(f"{name}={value}" for name, value in zip(self._fields, self, strict=True))

    @classmethod
    def of(cls, goal: str, misses: int, target: Target) -> "State":
        shapes = (option for p in target.parameters if p is not target.receiver for option in p.shape.options())
        family = next(filter(None, (FAMILIES.get(shape.kind) for shape in shapes)), "other")
        return cls(goal, phase(misses), family)


def phase(misses: int) -> str:
    return PHASES[min(misses, len(PHASES) - 1)]


class Chooser:
    """An episode is a run of steps that each find something; a step that finds nothing ends it.

    Finds are rare, so one Q-value alone is noisy. Each is blended with what its neighbours suggest: the level of its
    kind of goal after so many misses, times how its strategy compares on that kind of goal and of input. Choices are
    drawn by these values and not greedily, since each strategy soon uses up what it alone can find.
    """

    def __init__(self, knowledge: Knowledge, rng: random.Random) -> None:
        self._policy, self._leanings, self._rng = knowledge.policy, knowledge.leanings, rng
        self._seen: dict[tuple[str, str], list[Step]] = defaultdict(list)
        self._levels: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0, 0.0])  # reward, steps
        self._ratios: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0, 0.0])  # reward, expected reward
        cells = [
            (
                State(*found.groups()),
                strategy,
                known.estimate,
                STEPS_PER_EXPERIENCE * min(known.count, MOST_EXPERIENCES),
            )
            for key, strategies in self._policy.table.items()
            if (found := re.fullmatch(r"goal=(.*)\|misses=(.*)\|input=(.*)", key))
            for strategy, known in strategies.items()
        ]
        for state, _, reward, steps in cells:
            _add(self._levels[state[:2]], max(0.0, reward) * steps, steps)
        for state, strategy, reward, steps in cells:
            self._note_ratio(state, strategy, max(0.0, reward), steps)
        # Modules differ, so however much was learned elsewhere, this one's own evidence soon has a say.
        for totals, most in ((self._levels, MOST_STEPS), (self._ratios, MOST_REWARD)):
            for pair in totals.values():
                pair[:] = [total * min(1.0, most / (pair[1] or 1)) for total in pair]

    def level(self, goal: str, misses: int) -> float:
        """The reward to expect of a step on this kind of goal, which decides how often such goals are picked."""
        return self._level(goal, phase(misses))

    def _level(self, goal: str, misses: str) -> float:
        hope = FIRST_HOPES.get(goal, BRANCH_HOPE) / (1 + _FEWEST_MISSES.get(misses, 0))
        reward, steps = self._levels[goal, misses]
        return (reward + hope * LEVEL_PRIOR) / (steps + LEVEL_PRIOR)

    def choose(self, state: State, strategies: Sequence[str]) -> str:
        if self._rng.random() < self._policy.epsilon:
            return self._rng.choice(strategies)
        known = self._policy.table.get(str(state), {})
        return self._rng.choices(
            strategies, [self._worth(state, name, known.get(name, QValue())) ** 1.5 for name in strategies]
        )[0]

    def _worth(self, state: State, strategy: str, known: QValue) -> float:
        suggested = self._level(*state[:2]) * self._leanings.get(strategy, 1.0) ** 0.5
        for feature in (state.goal, state.input):
            reward, expected = self._ratios[feature, strategy]
            suggested *= ((reward + RATIO_PRIOR) / (expected + RATIO_PRIOR)) ** 0.7
        return float((max(0.0, known.value) + suggested * CELL_PRIOR) / (known.weight + CELL_PRIOR))

    def learn(self, state: State, strategy: str, reward: float, following: State | None) -> None:
        step = Step(str(state), strategy, reward, following and str(following))
        update(self._policy.table, step, self._policy.config)
        self._seen[step.state, strategy].append(step)
        self._note_ratio(state, strategy, reward, 1)
        _add(self._levels[state[:2]], reward, 1)

    def _note_ratio(self, state: State, strategy: str, reward: float, steps: float) -> None:
        for feature in (state.goal, state.input):
            _add(self._ratios[feature, strategy], reward * steps, self._level(*state[:2]) * steps)

    def experiences(self) -> list[Step]:
        """One for each state and strategy, with its mean reward, so that one long run does not drown out the rest."""
        summed = []
        for (state, action), steps in self._seen.items():
            following = statistics.mode(step.next_state for step in steps)
            summed.append(Step(state, action, statistics.fmean(step.reward for step in steps), following))
        return summed


def _add(totals: list[float], first: float, second: float) -> None:
    totals[0] += first
    totals[1] += second
