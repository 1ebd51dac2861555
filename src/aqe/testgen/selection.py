"""Picks the few cases that do all that the search found, and shrinks each to its share of the work."""

import time
from collections import Counter
from collections.abc import Sequence

from aqe.testgen.archive import Archive
from aqe.testgen.cases import Node
from aqe.testgen.lab import Lab
from aqe.testgen.search import Budget
from aqe.testgen.shrinking import shrunk
from aqe.testgen.slots import misfit, slots_of
from aqe.testgen.trials import Failure, Run, Trial

Goal = tuple[str, int]

MOST_MUTANTS_WHILE_SHRINKING = 12


class Selection:
    def __init__(self, lab: Lab, archive: Archive, budget: Budget) -> None:
        self._lab, self._archive, self._budget = lab, archive, budget
        self._mutants = [*sorted(archive.killers), *archive.alive]
        self._refused: set[Node] = set()
        self._doubted: set[Trial] = set()
        self._incidental = False  # whether places that a case only passes on its way count as its work

    def goals(self, trial: Trial) -> set[Goal]:
        places = self._lab.subject.places
        reached = trial.places if self._incidental else trial.own_places | (trial.places - self._archive.aimed_at)
        wanted = (place for place in reached - self._archive.given_places if places[place].condition)
        return {("place", place) for place in wanted} | {("mutant", mutant) for mutant in trial.kills}

    def choose(self) -> list[Trial]:
        chosen = self._without_redundant(self._cover([]))
        for left, trial in zip(range(len(chosen), 0, -1), sorted(chosen, key=lambda trial: -trial.cost), strict=True):
            if (seconds := self._budget.seconds_left) > 0:  # no case may use up the time of those after it
                until = Budget(time.monotonic() + seconds * min(1, 2 / left))
                chosen[chosen.index(trial)] = self._simplest(trial, self._duty(trial, chosen), until)
        self._incidental = True
        chosen = self._cover([trial for trial in chosen if self._stands_alone(trial)])
        for trial in chosen:
            self._lab.judge(trial, self._mutants, self._patience())
        return self._without_redundant(chosen)

    def replace(self, chosen: list[Trial], failed: Sequence[Trial]) -> list[Trial]:
        """Find other cases for the work of those that failed under the real runner."""
        self._refused.update(trial.case for trial in failed)
        # The usual cause is a mock that the code uses as data, which its stand-in does not imitate.
        suspect = {name for trial in failed for name in _mocked(trial)}
        self._doubted.update(trial for trial in self._archive.trials if suspect & _mocked(trial))
        return self._without_redundant(self._cover([trial for trial in chosen if trial not in failed]))

    def _duty(self, trial: Trial, chosen: list[Trial]) -> set[Goal]:
        """The goals that only this trial meets."""
        return self.goals(trial).difference(*(self.goals(other) for other in chosen if other is not trial))

    def _patience(self) -> float:
        """The seconds that one case may spend on finding further kills, which only make the file shorter."""
        return self._budget.seconds_left / 20

    def _cover(self, chosen: list[Trial]) -> list[Trial]:
        """Greedy set cover: first by cases that call each function itself and succeed, and last by ill-typed ones."""
        done = {goal for trial in chosen for goal in self.goals(trial)}
        usable = [trial for trial in self._archive.trials if trial.writable and trial.case not in self._refused]
        fitting, places = (
            [trial for trial in usable if not (trial.misfit or trial in self._doubted)],
            self._lab.subject.mutants,
        )

        def about(trial: Trial, goals: set[Goal]) -> set[Goal]:
            return {(kind, n) for kind, n in goals if kind == "place" or places[n] in trial.own_places}

        telling = [trial for trial in fitting if not (trial.run.error or trial.is_idle)]
        for pool, directly in ((telling, True), (fitting, True), (fitting, False), (usable, False)):
            offers = {trial: about(trial, self.goals(trial)) if directly else self.goals(trial) for trial in pool}
            while offers := {trial: left for trial, own in offers.items() if (left := own - done)}:
                best = max(offers, key=lambda trial: len(offers[trial]) ** 0.7 / trial.cost)
                self._lab.judge(best, (m for m in self._mutants if ("mutant", m) not in done), self._patience())
                done |= about(best, self.goals(best)) if directly else self.goals(best)
                chosen += [] if best in chosen else [best]
            done |= {goal for trial in chosen for goal in self.goals(trial)}
        return chosen

    def _without_redundant(self, chosen: list[Trial]) -> list[Trial]:
        counts = Counter(goal for trial in chosen for goal in self.goals(trial))
        kept = list(chosen)
        for trial in sorted(chosen, key=lambda trial: -trial.cost - len(trial.places - trial.own_places)):
            if all(counts[goal] > 1 for goal in self.goals(trial)):
                counts.subtract(self.goals(trial))
                kept.remove(trial)
        return kept

    def _simplest(self, trial: Trial, duty: set[Goal], until: Budget) -> Trial:
        places = {number for kind, number in duty if kind == "place"}
        mutants = sorted(number for kind, number in duty if kind == "mutant")
        sample = mutants[:: 1 + len(mutants) // MOST_MUTANTS_WHILE_SHRINKING]
        error = trial.run.error
        accepted: list[Node] = []

        def holds(cases: Sequence[Node]) -> list[bool]:
            if until.seconds_left <= 0:
                return []
            verdicts = []
            for case, run in zip(cases, self._lab.run(cases, sample, demand=places), strict=True):
                same = run and not run.stopped and _kind(run.error) == _kind(error)
                whole = (
                    run and len(run.types) + bool(error) == len(case.parts) and not self._is_vaguer(case, run, trial)
                )
                verdicts.append(
                    bool(run and same and whole and places <= run.hits and len(run.suspects) == len(sample))
                )
            accepted.extend(case for case, good in zip(cases, verdicts, strict=True) if good)
            return verdicts

        # Values that people wrote say more to a reader than the smallest that would do.
        case = shrunk(trial.case, self._lab.subject, holds, values=trial.origin not in ("documented", "candidate"))
        for option in dict.fromkeys([case, *accepted[:: -1 - len(accepted) // 5]]) if case != trial.case else ():
            (simpler,) = self._lab.examine([option])
            simpler.origin = trial.origin
            if (
                simpler.writable
                and simpler.is_idle <= trial.is_idle
                and places <= simpler.places
                and len(self._lab.judge(simpler, mutants)) == len(mutants)
            ):
                self._lab.judge(simpler, trial.kills, self._patience())
                return simpler
        return trial

    def _is_vaguer(self, case: Node, run: Run, than: Trial) -> bool:
        subject = self._lab.subject
        return bool(run.improvised) and misfit(slots_of(case, subject), subject, run.improvised) > than.misfit

    def _stands_alone(self, trial: Trial) -> bool:
        """Whether the case does the same in a process where no other has run. Facts that differ there are dropped."""
        if self._budget.seconds_left < -0.5:
            return True
        (again,) = self._lab.examine([trial.case], afresh=True)
        if again.writable and again.facts == trial.facts and again.message == trial.message:
            return True
        trial.writable, again.origin = False, trial.origin
        self._lab.judge(again, trial.kills)
        self._archive.trials.append(again)
        return False


def _mocked(trial: Trial) -> set[str]:
    return {slot.name for slot in trial.slots if slot.node.kind == "mock"}


def _kind(error: Failure | None) -> tuple[str, str] | None:
    return (error.type, error.origin) if error else None
