"""The cases that the search keeps, and the goals that are still open."""

from collections import defaultdict
from collections.abc import Iterable

from aqe.testgen.subject import Subject
from aqe.testgen.trials import Trial

MOST_PARENTS = 40


class Archive:
    """`covered` and `killed` include what existing tests do; `best` and `killers` hold only our own cases."""

    def __init__(self, subject: Subject, covered: Iterable[int] = (), killed: Iterable[int] = ()) -> None:
        self.subject = subject
        self.given_places = frozenset(covered) | subject.at_import
        self.given_kills = frozenset(killed)
        self.covered = set(self.given_places)
        self.alive = [mutant for mutant in range(len(subject.mutants)) if mutant not in self.given_kills]
        self.features: set[int] = set()  # hit by any case, even one that cannot be a test
        self.clean_features: set[int] = set()  # hit by one that can
        self.passing: set[int] = set()  # places reached by one that ends without an error
        self.aimed_at: set[int] = set()  # reached by the last step of one that can
        self.trials: list[Trial] = []
        self.best: dict[int, Trial] = {}
        self.killers: dict[int, Trial] = {}
        self.by_place: dict[int, list[Trial]] = defaultdict(list)
        self.seen_with: dict[int, set[int]] = defaultdict(set)  # by place: the features of the cases that reach it
        self.by_target: dict[str, list[Trial]] = defaultdict(list)

    def add(self, trial: Trial) -> int:
        """Keep a trial, and return how many places it is the first to cover."""
        self.trials.append(trial)
        self.features |= trial.run.hits
        places = [hit for hit in trial.run.hits if hit < len(self.subject.places)]
        for place in places:
            self.seen_with[place] |= trial.run.hits
        for parents in [
            *(self.by_place[place] for place in places),
            self.by_target[trial.target.key if trial.target else ""],
        ]:
            if trial.writable or not any(parent.writable for parent in parents) or len(parents) < 4:
                parents.append(trial)
            if len(parents) > MOST_PARENTS:
                parents.remove(max(parents[: MOST_PARENTS // 2], key=lambda parent: (not parent.writable, parent.cost)))
        if not trial.writable:
            return 0
        self.clean_features |= trial.run.hits
        self.aimed_at |= trial.own_places
        self.passing |= frozenset() if trial.run.error else trial.places
        for place in trial.places:
            if place not in self.best or trial.cost < self.best[place].cost:
                self.best[place] = trial
        new = trial.places - self.covered
        self.covered |= new
        return len(new)

    def note_kills(self, trial: Trial, mutants: list[int]) -> None:
        self.killers.update(dict.fromkeys(mutants, trial))
        if mutants:
            self.alive = [mutant for mutant in self.alive if mutant not in self.killers]

    def open_places(self) -> list[int]:
        """Places that no test covers, but that some case has reached or come up to."""
        places = self.subject.places
        return [
            at
            for at, place in enumerate(places)
            if at not in self.covered and (at in self.features or place.parent in self.features)
        ]

    def strained_places(self) -> list[int]:
        """Places that only an ill-typed or an idle case covers."""
        return [
            place
            for place, trial in self.best.items()
            if (trial.misfit or trial.is_idle) and place not in self.given_places
        ]

    def survivors(self) -> dict[int, list[int]]:
        """The living mutants that some test reaches, by place."""
        found: dict[int, list[int]] = {}
        for mutant in self.alive:
            if (place := self.subject.mutants[mutant]) in self.best:
                found.setdefault(place, []).append(mutant)
        return found
