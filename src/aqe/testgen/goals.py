"""The search's open goals, and which to work on next."""

import random
from dataclasses import dataclass, field

from aqe.testgen.archive import Archive
from aqe.testgen.conditions import read_condition
from aqe.testgen.policy import Chooser
from aqe.testgen.strategies import Focus


@dataclass(eq=False)
class Goal:
    """`aim` is explore, branch, mutant or tidy. `number` is a target's for the first, and otherwise a place's."""

    aim: str
    number: int
    kind: str = ""  # its aim, or more exactly what the branch tests or how much of the target is covered
    mutants: list[int] = field(default_factory=list)
    misses: int = 0  # steps since its last find
    seconds: float = 0.0


@dataclass(frozen=True)
class Attempt:
    """One step of the search."""

    goal: Goal
    focus: Focus


class Goals:
    def __init__(self, archive: Archive, chooser: Chooser, rng: random.Random) -> None:
        self._archive, self._subject = archive, archive.subject
        self._chooser, self._rng = chooser, rng
        self._all: dict[tuple[str, int], Goal] = {}
        self._open: list[Goal] = []
        self._as_of = (-1, -1)
        self._unfinished: set[int] = set()  # the places that are uncovered, or have such a one under them
        self._paying: Goal | None = None  # if the last step found something, its goal

    def next(self, *, early: bool) -> Attempt | None:
        """Stay with a goal that has just paid, or else draw one by what its kind has paid.

        Unless it is `early`, there are none once every place is covered and every mutant killed.
        """
        archive = self._archive
        if (now := (len(archive.trials), len(archive.alive))) != self._as_of:
            self._as_of = now
            self._refresh()
        exploring = early or archive.alive or self._unfinished
        goals = [g for g in self._open if (g.aim != "tidy" or g.misses < 3) and (g.aim != "explore" or exploring)]
        if not goals:
            return None
        goal = self._paying if self._paying and self._paying in goals else self._drawn(goals)
        return Attempt(goal, self._focus(goal))

    def learn(self, goal: Goal, seconds: float, *, found: bool) -> None:
        self._paying = goal if found else None
        goal.misses = 0 if found else goal.misses + 1
        goal.seconds += seconds

    def _drawn(self, goals: list[Goal]) -> Goal:
        weights = [
            self._chooser.level(goal.kind, goal.misses) ** 1.5 / (1 + goal.misses / 10 + 100 * goal.seconds)
            for goal in goals
        ]
        return self._rng.choices(goals, weights)[0]

    def _refresh(self) -> None:
        archive, places = self._archive, self._subject.places
        self._unfinished = set(range(len(places))) - archive.covered
        for at in reversed(range(len(places))):
            if at in self._unfinished and places[at].parent >= 0:
                self._unfinished.add(places[at].parent)
        self._open = [
            *(self._goal("branch", place) for place in archive.open_places()),
            *(self._goal("mutant", place, mutants) for place, mutants in archive.survivors().items()),
            *(self._goal("tidy", place) for place in archive.strained_places()),
            *(self._goal("explore", at) for at in range(len(self._subject.own))),
        ]

    def _goal(self, aim: str, number: int, mutants: list[int] | None = None) -> Goal:
        if (aim, number) not in self._all:
            self._all[aim, number] = Goal(aim, number)
        goal = self._all[aim, number]
        goal.mutants, goal.kind = mutants or [], self._kind(goal)
        return goal

    def _kind(self, goal: Goal) -> str:
        if goal.aim == "branch":
            return read_condition(self._subject.places[goal.number].condition).kind
        if goal.aim != "explore":
            return goal.aim
        entry = self._subject.own[goal.number].entry
        if entry not in self._archive.covered:
            return "first call"
        return "explore" if entry in self._unfinished else "revisit"

    def _focus(self, goal: Goal) -> Focus:
        archive, number = self._archive, goal.number
        if goal.aim == "explore":
            target = self._subject.own[number]
            return Focus(target, archive.by_target.get(target.key, ()))
        before = number if goal.aim == "mutant" else self._subject.places[number].parent
        parents = archive.by_place.get(number) or archive.by_place.get(before) or ()
        target = (parents and self._rng.choice(parents).target) or self._rng.choice(self._subject.own)
        return Focus(target, parents, before, number if goal.aim == "branch" else -1)
