"""The search's open goals, and which to work on next."""

import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from aqe.testgen.aim import Focus
from aqe.testgen.archive import Archive
from aqe.testgen.conditions import read_condition
from aqe.testgen.policy import PASSES, Chooser, State
from aqe.testgen.trials import Run


@dataclass(eq=False)
class Goal:
    """`aim` is explore, branch, mutant or tidy. `number` is a target's for the first, and otherwise a place's."""

    aim: str
    number: int
    place: int  # for a target, its entry
    gate: int  # the place that a run must reach to come up to it
    kind: str = ""  # its aim, or more exactly what the branch tests or how much of the target is covered
    mutants: list[int] = field(default_factory=list)
    misses: int = 0  # steps since its last find
    tries: Counter[str] = field(default_factory=Counter)  # how often each strategy was chosen in those steps
    seconds: float = 0.0


@dataclass(frozen=True)
class Attempt:
    """One step of the search."""

    goal: Goal
    state: State
    focus: Focus


class Goals:
    def __init__(self, archive: Archive, chooser: Chooser, rng: random.Random) -> None:
        self._archive, self._subject = archive, archive.subject
        self._chooser, self._rng = chooser, rng
        self._all: dict[tuple[str, int], Goal] = {}
        self._open: list[Goal] = []
        self._as_of = (-1, -1)
        self._uncovered: Counter[int] = Counter()  # at each place and under it
        self._passes: Counter[int] = Counter()
        self._seldom_passed = set(range(len(self._subject.places)))  # a state tells no higher counts apart
        self._paying: Goal | None = None  # if the last step found something, its goal

    def next(self, *, early: bool) -> Attempt | None:
        """Stay with a goal that has just paid, or else draw one by what its kind has paid.

        Unless it is `early`, there are none once every place is covered and every mutant killed.
        """
        archive = self._archive
        if (now := (len(archive.trials), len(archive.alive))) != self._as_of:
            self._as_of = now
            self._refresh()
        exploring = early or archive.alive or self._uncovered
        goals = [g for g in self._open if (g.aim != "tidy" or g.misses < 3) and (g.aim != "explore" or exploring)]
        if not goals:
            return None
        goal = self._paying if self._paying and self._paying in goals else self._drawn(goals)
        return Attempt(goal, self.state(goal), self._focus(goal))

    def state(self, goal: Goal) -> State:
        return State.of(goal.kind, goal.misses, self._passes[goal.gate], self._uncovered[goal.place])

    def learn(self, goal: Goal, runs: Iterable[Run], seconds: float, *, found: bool) -> None:
        self._paying = goal if found else None
        goal.misses = 0 if found else goal.misses + 1
        goal.seconds += seconds
        if found:
            goal.tries.clear()
        for run in runs:
            for place in self._seldom_passed & run.hits:
                self._passes[place] += 1
                if self._passes[place] == len(PASSES):
                    self._seldom_passed.remove(place)

    def _drawn(self, goals: list[Goal]) -> Goal:
        states = [self.state(goal) for goal in goals]
        promises = {state: self._chooser.promise(state) ** 1.5 for state in set(states)}
        weights = [
            (promises[state] / (1 + goal.misses / 10 + 100 * goal.seconds)) ** 1.7
            for goal, state in zip(goals, states, strict=True)
        ]
        return self._rng.choices(goals, weights)[0]

    def _refresh(self) -> None:
        archive, places = self._archive, self._subject.places
        self._uncovered = Counter(set(range(len(places))) - archive.covered)
        for at in reversed(range(len(places))):
            if at in self._uncovered and places[at].parent >= 0:
                self._uncovered[places[at].parent] += self._uncovered[at]
        self._open = [
            *(self._goal("branch", place) for place in archive.open_places()),
            *(self._goal("mutant", place, mutants) for place, mutants in archive.survivors().items()),
            *(self._goal("tidy", place) for place in archive.strained_places()),
            *(self._goal("explore", at) for at in range(len(self._subject.own))),
        ]

    def _goal(self, aim: str, number: int, mutants: list[int] | None = None) -> Goal:
        if (aim, number) not in self._all:
            place = self._subject.own[number].entry if aim == "explore" else number
            gate = self._subject.places[place].parent if aim == "branch" else place
            self._all[aim, number] = Goal(aim, number, place, gate)
        goal = self._all[aim, number]
        goal.mutants, goal.kind = mutants or [], self._kind(goal)
        return goal

    def _kind(self, goal: Goal) -> str:
        if goal.aim == "branch":
            return read_condition(self._subject.places[goal.number].condition).kind
        if goal.aim != "explore":
            return goal.aim
        if goal.place not in self._archive.covered:
            return "first call"
        return "explore" if goal.place in self._uncovered else "revisit"

    def _focus(self, goal: Goal) -> Focus:
        archive, number = self._archive, goal.number
        if goal.aim == "explore":
            target = self._subject.own[number]
            return Focus(target, archive.by_target.get(target.key, ()))
        before = number if goal.aim == "mutant" else self._subject.places[number].parent
        parents = archive.by_place.get(number) or archive.by_place.get(before) or ()
        target = (parents and self._rng.choice(parents).target) or self._rng.choice(self._subject.own)
        if goal.aim != "branch":
            return Focus(target, parents, before)
        return Focus(target, parents, before, number, read_condition(self._subject.places[number].condition))
