"""The search's open goals, and which to work on next."""

import bisect
import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from aqe.learning.forecast import LOCAL, Forecast
from aqe.testgen.archive import Archive
from aqe.testgen.conditions import Condition, read_condition
from aqe.testgen.policy import Chooser, phase
from aqe.testgen.strategies import Focus
from aqe.testgen.trials import Result

CONTENDERS, KEENNESS, STUBBORN = 8, 1.5, 3
_SCALE = (1, 4, 13, 40, 121, 364)


def scale(count: float) -> int:
    """A count's order of magnitude, in steps of about three."""
    return bisect.bisect_right(_SCALE, count)


@dataclass(eq=False)
class Goal:
    """`aim` is explore, branch, mutant or tidy. `number` is a target's for the first, and otherwise a place's."""

    aim: str
    number: int
    condition: Condition
    kind: str = ""  # its aim, or more exactly what the branch tests or how much of the target is covered
    mutants: list[int] = field(default_factory=list)
    misses: int = 0  # steps since its last find
    seconds: float = 0.0
    parents_seen: int = 0  # the size of the archive at its last step
    tried: Counter[tuple[str, ...]] = field(default_factory=Counter)


@dataclass(frozen=True)
class Attempt:
    """One step of the search. `wanted` are the names in the conditions of all open branches."""

    goal: Goal
    focus: Focus
    traits: list[str]
    wanted: frozenset[str]


class Goals:
    def __init__(self, archive: Archive, chooser: Chooser, forecast: Forecast, rng: random.Random) -> None:
        self._archive, self._subject = archive, archive.subject
        self._chooser, self._forecast, self._rng = chooser, forecast, rng
        self._all: dict[tuple[str, int], Goal] = {}
        self._open: list[Goal] = []
        self._as_of = (-1, -1)
        self._behind: Counter[int] = Counter()  # for each place, the uncovered ones at or under it
        self._idle: Counter[str] = Counter()  # for each target, its executions since it last found something
        self._wanted: frozenset[str] = frozenset()
        self._paying: Goal | None = None  # if the last step found something, its goal

    def next(self, *, early: bool) -> Attempt | None:
        """Draw a few open goals by what their kind has paid, and then one of those by its forecast.

        Unless it is `early`, there are none once every place is covered and every mutant killed.
        """
        archive = self._archive
        if (now := (len(archive.trials), len(archive.alive))) != self._as_of:
            self._as_of = now
            self._refresh()
        exploring = early or archive.alive or self._behind
        goals = [g for g in self._open if (g.aim != "tidy" or g.misses < 3) and (g.aim != "explore" or exploring)]
        if self._paying and self._paying in goals:
            return self._attempt(self._paying)
        if not goals:
            return None
        weights = [
            self._chooser.level(goal.kind, goal.misses) ** 1.5 / (1 + goal.misses / 10 + 100 * goal.seconds)
            for goal in goals
        ]
        drawn = [self._attempt(goal) for goal in self._rng.choices(goals, weights, k=CONTENDERS)]
        return self._rng.choices(drawn, [math.exp(KEENNESS * self._forecast.log_odds(a.traits)) for a in drawn])[0]

    def learn(self, attempt: Attempt, results: Sequence[Result], seconds: float, *, found: bool) -> None:
        goal, target = attempt.goal, attempt.focus.target.key
        self._forecast.learn(attempt.traits, *(result.reward for result in results))
        self._paying = goal if found else None
        self._idle[target] = 0 if found else self._idle[target] + len(results)
        goal.misses = 0 if found else goal.misses + 1
        goal.seconds += seconds
        goal.parents_seen = len(self._archive.trials)

    def _refresh(self) -> None:
        archive, places = self._archive, self._subject.places
        self._behind = Counter(at for at in range(len(places)) if at not in archive.covered)
        for at in reversed(range(len(places))):
            if at in self._behind and places[at].parent >= 0:
                self._behind[places[at].parent] += self._behind[at]
        branches = [self._goal("branch", place) for place in archive.open_places()]
        self._wanted = frozenset().union(*(goal.condition.names for goal in branches))
        self._open = [
            *branches,
            *(self._goal("mutant", place, mutants) for place, mutants in archive.survivors().items()),
            *(self._goal("tidy", place) for place in archive.strained_places()),
            *(self._goal("explore", at) for at in range(len(self._subject.own))),
        ]

    def _goal(self, aim: str, number: int, mutants: list[int] | None = None) -> Goal:
        if (aim, number) not in self._all:
            condition = self._subject.places[number].condition if aim == "branch" else ""
            self._all[aim, number] = Goal(aim, number, read_condition(condition))
        goal = self._all[aim, number]
        goal.mutants, goal.kind = mutants or [], self._kind(goal)
        return goal

    def _kind(self, goal: Goal) -> str:
        if goal.aim != "explore":
            return goal.condition.kind if goal.aim == "branch" else goal.aim
        entry = self._subject.own[goal.number].entry
        return "first call" if entry not in self._archive.covered else "explore" if entry in self._behind else "revisit"

    def _attempt(self, goal: Goal) -> Attempt:
        focus = self._focus(goal)
        return Attempt(goal, focus, self._traits(goal, focus), self._wanted)

    def _focus(self, goal: Goal) -> Focus:
        archive, number = self._archive, goal.number
        if goal.aim == "explore":
            target = self._subject.own[number]
            return Focus(target, archive.by_target.get(target.key, ()))
        before = number if goal.aim == "mutant" else self._subject.places[number].parent
        parents = archive.by_place.get(number) or archive.by_place.get(before) or ()
        target = (parents and self._rng.choice(parents).target) or self._rng.choice(self._subject.own)
        type_check = goal.condition.text if goal.condition.kind == "type check" else ""
        return Focus(target, parents, before, type_check, goal.aim == "branch" and goal.misses >= STUBBORN)

    def _traits(self, goal: Goal, focus: Focus) -> list[str]:
        aim, target, archive = goal.aim, focus.target, self._archive
        kind, misses = goal.kind, phase(goal.misses)
        unreached = scale(self._behind[target.entry])
        inputs = min(3, sum(parameter is not target.receiver for parameter in target.parameters))
        is_news = bool(focus.parents) and focus.parents[-1].number >= goal.parents_seen
        traits = [
            "any goal",
            f"goal {kind}",
            f"goal {aim}, missed {misses}",
            f"goal {aim}, unreached in its function {unreached}",
            f"goal {aim}, function idle {scale(self._idle[target.key] / 4)}",
            f"goal {aim}, inputs {inputs}{' and an object' * bool(target.receiver)}",
            f"goal {aim}, parents {scale(len(focus.parents))}{', new' * is_news}",
            f"{LOCAL}{kind}",
            f"{LOCAL}{target.key}",
            f"{LOCAL}{aim} {goal.number}",
        ]
        if aim == "branch":
            condition, is_direct = goal.condition, self._subject.homes[goal.number] == target.entry
            traits += [
                f"branch {condition.form}",
                f"branch, behind it {scale(self._behind[goal.number])}",
                f"branch, direct {is_direct}, on an input {not condition.names.isdisjoint(target.by_name)}",
                f"branch, hit {goal.number in archive.features}, missed {misses}",
            ]
        elif aim == "mutant":
            traits.append(f"mutants {scale(len(goal.mutants))}")
        return traits
