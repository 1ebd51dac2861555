"""Weighs the search's goals and strategies by Q-learning, and sums the run up as experiences."""

import functools
import itertools
import random
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from aqe.learning.qlearning import UNTRIED, Policy, QTable, QValue, Step, update


def _bins(*starts: int) -> tuple[str, ...]:
    """The name of each count's bin, up to the last one, which has no end."""
    spans = [range(start, end) for start, end in itertools.pairwise(starts)]
    return *(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans for _ in span), f"{starts[-1]}+"


MISSES, PASSES, UNCOVERED = _bins(0, 1, 2, 4, 10), _bins(0, 16, 128), _bins(0, 1, 8)
_FEWEST_MISSES = {name: MISSES.index(name) for name in MISSES}
# The reward expected of a first step before there is any experience. It falls with each miss.
FIRST_HOPES = {"first call": 0.4, "explore": 0.1, "revisit": 0.012, "mutant": 0.05, "tidy": 0.025}
BRANCH_HOPE = 0.2
CELL_PRIOR = 3.0  # what the neighbours of a Q-value count for, against its own weight of at most one


class State(NamedTuple):
    """A kind of goal, and its counts.

    `misses` are its steps since its last find, `passes` the runs that came up to it whatever they were aimed at, and
    `uncovered` the places that it leads to.
    """

    goal: str
    misses: str
    passes: str
    uncovered: str

    def __str__(self) -> str:
        return _key(self)

    @classmethod
    def of(cls, goal: str, misses: int, passes: int, uncovered: int) -> "State":
        return cls(goal, _binned(misses, MISSES), _binned(passes, PASSES), _binned(uncovered, UNCOVERED))


@functools.cache
def _key(state: State) -> str:
    return "|".join(f"{name}={value}" for name, value in zip(state._fields, state, strict=True))


def _binned(count: int, bins: Sequence[str]) -> str:
    return bins[count] if count < len(bins) else bins[-1]


class Rates:
    """Rewards for each unit of effort, by key. Each starts from a guess that counts as `prior` units."""

    def __init__(self, prior: float) -> None:
        self._prior = prior
        self._totals: dict[object, tuple[float, float]] = {}

    def of(self, key: object, guess: float = 1.0) -> float:
        reward, effort = self._totals.get(key, (0.0, 0.0))
        return (reward + guess * self._prior) / (effort + self._prior)

    def add(self, key: object, reward: float, effort: float) -> None:
        rewards, efforts = self._totals.get(key, (0.0, 0.0))
        self._totals[key] = rewards + reward, efforts + effort


class Habits:
    """How each strategy compares with the others in the stored Q-values: in all states, and for one kind of goal.

    A single Q-value rests on a few finds. Pooled, they say more than a run can see for itself before it ends.
    """

    def __init__(self, table: QTable) -> None:
        totals: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0, 0.0])
        for state, strategies in table.items():
            if weight := sum(known.weight for known in strategies.values()):
                usual = sum(max(0.0, known.value) for known in strategies.values()) / weight
                goal = state.partition("|")[0].removeprefix("goal=")
                for strategy, known in strategies.items():
                    total = totals[goal, strategy]
                    total[0] += max(0.0, known.value)
                    total[1] += usual * known.weight
        self._overall, self._by_goal = Rates(3), Rates(2)
        for (_, strategy), (earned, expected) in totals.items():
            self._overall.add(strategy, earned, expected)
        for key, (earned, expected) in totals.items():
            self._by_goal.add(key, earned, expected)
        self.of = functools.cache(self._of)

    def _of(self, goal: str, strategy: str) -> float:
        """Never under 1: a strategy that pays in few modules has a low average, yet this may be one of them."""
        return max(1.0, self._by_goal.of((goal, strategy), self._overall.of(strategy)))


class Chooser:
    """An episode is a run of steps that each find something; a step that finds nothing ends it.

    Finds are rare, so one Q-value alone is noisy. Each is blended with what its neighbours suggest: the level of its
    kind of goal after so many misses, times how the rest of its state and its strategy compare with that level. Choices
    are drawn by these values and not greedily, since each strategy soon uses up what it alone can find.

    The Q-values go on from the stored ones, whose `Habits` weigh every choice. The blend is of this run alone.
    """

    def __init__(self, policy: Policy, rng: random.Random) -> None:
        self._epsilon, self._config, self._rng = policy.epsilon, policy.config, rng
        self._table = {state: dict(strategies) for state, strategies in policy.table.items()}
        self.habits = Habits(policy.table)
        self._seen: dict[tuple[str, str], list[Step]] = defaultdict(list)
        # The levels' effort is in steps, and the others' in the reward that the level led one to expect.
        self._levels, self._prospects, self._strategies = Rates(20), Rates(3), Rates(0.6)

    def promise(self, state: State) -> float:
        """The reward to expect of a step in this state, which decides how often such goals are picked."""
        passes, uncovered = self._prospects.of(("passes", state.passes)), self._prospects.of(state.uncovered)
        return self._level(state) * passes * uncovered

    def _level(self, state: State) -> float:
        hope = FIRST_HOPES.get(state.goal, BRANCH_HOPE) / (1 + _FEWEST_MISSES.get(state.misses, 0))
        return self._levels.of(state[:2], hope)

    def choices(self, state: State, strategies: Sequence[str], failures: Mapping[str, int]) -> Iterator[str]:
        """As many as one step needs. `failures` says how often each has been tried in vain on this very goal so far."""
        known, promise = self._table.get(str(state), {}), self.promise(state)
        worths = {name: self._worth(state.goal, promise, name, known.get(name, UNTRIED)) ** 1.5 for name in strategies}
        while True:
            if self._rng.random() < self._epsilon:
                yield self._rng.choice(strategies)
            else:
                weights = [worth / (1 + failures.get(name, 0)) ** 0.7 for name, worth in worths.items()]
                yield self._rng.choices(strategies, weights)[0]

    def _worth(self, goal: str, promise: float, strategy: str, known: QValue) -> float:
        merit = self._strategies.of(strategy) * self._strategies.of((goal, strategy))
        suggested = promise * merit**0.7
        blended = (max(0.0, known.value) + suggested * CELL_PRIOR) / (known.weight + CELL_PRIOR)
        return float(blended * self.habits.of(goal, strategy))

    def learn(self, state: State, strategy: str, reward: float, following: State | None) -> None:
        step = Step(str(state), strategy, reward, following and str(following))
        update(self._table, step, self._config)
        self._seen[step.state, strategy].append(step)
        expected = self._level(state)
        self._levels.add(state[:2], reward, 1)
        for key in (("passes", state.passes), state.uncovered):
            self._prospects.add(key, reward, expected)
        for key in (strategy, (state.goal, strategy)):
            self._strategies.add(key, reward, expected)

    def experiences(self) -> list[Step]:
        """One for each state and strategy, with its mean reward, so that one long run does not drown out the rest."""
        summed = []
        for (state, action), steps in self._seen.items():
            following = statistics.mode(step.next_state for step in steps)
            summed.append(Step(state, action, statistics.fmean(step.reward for step in steps), following))
        return summed
