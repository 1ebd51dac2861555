"""Weighs the search's goals and strategies by Q-learning, and sums the run up as experiences."""

import functools
import itertools
import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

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
FATIGUE = 0.7  # how fast a strategy loses weight on a goal with each try in vain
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


def _first_hope(level: tuple[str, str]) -> float:
    goal, misses = level
    return FIRST_HOPES.get(goal, BRANCH_HOPE) / (1 + _FEWEST_MISSES.get(misses, 0))


class Rates(dict[object, float]):
    """Rewards for each unit of effort, by key. Each starts from a guess that counts as `prior` units."""

    def __init__(self, prior: float, guess: Callable[[Any], float] = lambda _: 1.0) -> None:
        self._prior, self._guess = prior, guess
        self._efforts: dict[object, float] = {}

    def __missing__(self, key: object) -> float:
        return self.setdefault(key, self._guess(key))

    def add(self, key: object, reward: float, effort: float) -> None:
        before = self._efforts.get(key, self._prior)
        self._efforts[key] = before + effort
        self[key] = (self[key] * before + reward) / (before + effort)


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
        overall = Rates(3)
        self._by_goal = Rates(2, lambda key: overall[key[1]])
        for (_, strategy), (earned, expected) in totals.items():
            overall.add(strategy, earned, expected)
        for key, (earned, expected) in totals.items():
            self._by_goal.add(key, earned, expected)

    def of(self, goal: str, strategy: str) -> float:
        """Never under 1: a strategy that pays in few modules has a low average, yet this may be one of them."""
        return max(1.0, self._by_goal[goal, strategy])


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
        self._levels, self._prospects, self._strategies = Rates(20, _first_hope), Rates(3), Rates(0.6)

    def promise(self, state: State) -> float:
        """The reward to expect of a step in this state, which decides how often such goals are picked."""
        return self._levels[state[:2]] * self._prospects["passes", state.passes] * self._prospects[state.uncovered]

    def choices(self, state: State, strategies: Sequence[str], tries: Counter[str]) -> Iterator[str]:
        """As many as one step needs. Each is added to `tries`, which are those on this goal since its last find."""
        rng, known, promise = self._rng, self._table.get(str(state), {}), self.promise(state)
        worths = {name: self._worth(state.goal, promise, name, known.get(name, UNTRIED)) ** 1.5 for name in strategies}
        weights = {name: worth / (1 + tries.get(name, 0)) ** FATIGUE for name, worth in worths.items()}
        while True:
            is_random = rng.random() < self._epsilon
            name = rng.choice(strategies) if is_random else rng.choices(strategies, [*weights.values()])[0]
            tries[name] += 1
            weights[name] = worths[name] / (1 + tries[name]) ** FATIGUE
            yield name

    def _worth(self, goal: str, promise: float, strategy: str, known: QValue) -> float:
        merit = self._strategies[strategy] * self._strategies[goal, strategy]
        suggested = promise * merit**0.7
        blended = (max(0.0, known.value) + suggested * CELL_PRIOR) / (known.weight + CELL_PRIOR)
        return float(blended * self.habits.of(goal, strategy))

    def learn(self, state: State, rewards: Mapping[str, float], following: State | None) -> None:
        """From one step, with the reward of each strategy that it used."""
        key, next_key, all_expected = str(state), following and str(following), 0.0
        for strategy, reward in rewards.items():
            update(self._table, step := Step(key, strategy, reward, next_key), self._config)
            self._seen[key, strategy].append(step)
            all_expected += (expected := self._levels[state[:2]])
            self._levels.add(state[:2], reward, 1)
            self._strategies.add(strategy, reward, expected)
            self._strategies.add((state.goal, strategy), reward, expected)
        for prospect in (("passes", state.passes), state.uncovered):
            self._prospects.add(prospect, sum(rewards.values()), all_expected)

    def experiences(self) -> list[Step]:
        """One for each state and strategy, with its mean reward, so that one long run does not drown out the rest."""
        summed = []
        for (state, action), steps in self._seen.items():
            *_, rewards, following = zip(*steps, strict=True)
            summed.append(Step(state, action, statistics.fmean(rewards), statistics.mode(following)))
        return summed
