"""Choosing among proposed cases before any is run, by a forecast from how each differs from its parent."""

import itertools
import math
import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from aqe.learning.forecast import LOCAL, Forecast
from aqe.testgen.cases import Node, act_of
from aqe.testgen.changes import Change, changes, sort_of
from aqe.testgen.goals import Attempt, Goal, scale
from aqe.testgen.strategies import Proposal
from aqe.testgen.subject import Subject
from aqe.testgen.trials import Result

ANY_CASE = "any case"
MOST_CHANGES = 5
# Proposing costs time, so how many cases are proposed for each one run grows with what the forecast has learned.
MOST_SURPLUS, EVIDENCE_PER_SURPLUS = 4, 40.0
# What a forecast favours is soon used up. A goal that has missed this often is left to chance.
STUCK = 4
KEENNESS, ALIKE_PENALTY = 3.0, 2.0

Key = tuple[object, ...]


@dataclass(frozen=True, slots=True)
class _Description:
    traits: list[str]
    tries: list[Key]  # what running it is one more try of
    tries_for_goal: frozenset[tuple[str, ...]]


class Screen:
    """It keeps count of what has been tried in each input, and of what came of that."""

    def __init__(self, subject: Subject, forecast: Forecast, rng: random.Random) -> None:
        self._subject, self._forecast, self._rng = subject, forecast, rng
        self._stock = {node: kind for kind, nodes in subject.stock.items() for node in nodes}
        self._tries: Counter[Key] = Counter()
        self._duds: Counter[Key] = Counter()  # those that ended in an accident
        self._novel: Counter[Key] = Counter()  # those that took a path which no case had
        self._paths: set[int] = set()
        self._described: dict[Node, _Description] = {}

    def supply(self, goal: Goal) -> float:
        """How many cases to propose for each one that will run."""
        surplus = min(MOST_SURPLUS, self._forecast.evidence(ANY_CASE) / EVIDENCE_PER_SURPLUS)
        return 1 + surplus * (goal.misses < STUCK)

    def pick(self, proposals: Iterable[Proposal], count: int, attempt: Attempt) -> list[Proposal]:
        left = {proposal.case: proposal for proposal in proposals}
        if attempt.goal.misses >= STUCK:
            self._described = {}
            return list(left.values())[:count]
        self._described = described = {case: self._describe(proposal, attempt) for case, proposal in left.items()}
        # With this noise, taking the highest score draws each case in proportion to a power of its odds.
        scores = {
            case: KEENNESS * self._forecast.log_odds(each.traits) - math.log(self._rng.expovariate(1) or 1)
            for case, each in described.items()
        }
        picked = []
        for _ in range(min(count, len(scores))):
            best = max(scores, key=scores.__getitem__)
            picked.append(left[best])
            del scores[best]
            taken = described[best].tries_for_goal
            for case in scores:
                scores[case] -= ALIKE_PENALTY * len(taken & described[case].tries_for_goal) / len(taken)
        return picked

    def learn(self, case: Node, result: Result, attempt: Attempt) -> None:
        """From running a case of the latest pick."""
        if (described := self._described.get(case)) is None:
            return
        self._forecast.learn([*attempt.traits, *described.traits], result.reward)
        self._tries.update(described.tries)
        attempt.goal.tried.update(described.tries_for_goal)
        run = result.run
        if run.stopped or (run.error and not run.error.deliberate):
            self._duds.update(described.tries)
        elif (path := hash(run.hits)) not in self._paths:
            self._paths.add(path)
            self._novel.update(described.tries)

    def _describe(self, proposal: Proposal, attempt: Attempt) -> _Description:
        (case, strategy, parent), goal = proposal, attempt.goal
        made = list(itertools.islice(changes(parent.case if parent else None, case), MOST_CHANGES))
        tries: list[Key] = [(strategy, act_of(case).label)]
        tries_for_goal: list[tuple[str, ...]] = [(strategy,)]
        traits = [
            ANY_CASE,
            f"{strategy} for {goal.aim}",
            f"{strategy} for {goal.kind}, {min(len(made), 3)} changes",
            f"{strategy}, tried for the goal {scale(goal.tried[strategy,])}",
            f"{strategy}, {self._record(tries[0])}",
            f"{min(len(case.parts), 5)} steps",
            f"{LOCAL}{strategy}",
        ]
        if parent:
            tries.append((parent.number,))
            ending = "passes" if (error := parent.run.error) is None else "rejects" if error.deliberate else "crashes"
            traits += [f"parent {ending}, {goal.aim}", f"parent {self._record(tries[1])}"]
            traits += ["parent ill-typed"] * (parent.misfit >= 1)
        for change in made:
            sort, slot = self._sort(change.new), change[:2]
            traits += self._change_traits(change, sort, strategy, attempt)
            tries += [slot, (*slot, sort), (*slot, change.new)]
            tries_for_goal += [(change.name, sort), (change.name, "")]
        return _Description(list(dict.fromkeys(traits)), tries, frozenset(tries_for_goal))

    def _change_traits(self, change: Change, sort: str, strategy: str, attempt: Attempt) -> list[str]:
        (owner, name, old, new), goal = change, attempt.goal
        bare, condition = name.strip("_"), goal.condition
        mention = "named" if bare in condition.names else "wanted" if bare in attempt.wanted else "other"
        edit = "call" if not name else "add" if old is None else "edit" if new and new.kind == old.kind else "retype"
        traits = [
            f"{edit} {mention}, {goal.aim}",
            f"{edit} {sort}",
            f"{edit} by {strategy}",
            f"{edit}, input {self._record((owner, name))}",
            f"{edit}, sort {self._record((owner, name, sort))}",
            f"{mention}, sort tried {scale(self._tries[owner, name, sort])}",
            f"{mention}, value tried {scale(self._tries[owner, name, new])}",
            f"{mention}, tried for the goal {scale(goal.tried[name, sort])} of {scale(goal.tried[name, ''])}",
            f"{LOCAL}{owner} {name}",
            f"{LOCAL}{name} {sort}",
        ]
        if goal.aim == "branch":
            traits += [f"{condition.form}: {mention} {sort}", f"{condition.form}: {edit} by {strategy}"]
            if new and self._is_spelt_out(new, goal):
                traits.append(f"{condition.kind}: {mention} gets what it spells out")
        return traits

    def _record(self, key: Key) -> str:
        if not (tries := self._tries.get(key)):
            return "untried"
        novel, duds = self._novel.get(key, 0) / tries, self._duds.get(key, 0) / tries
        return f"tried {min(scale(tries), 4)}, novel {_level(novel)}, duds {_level(duds)}"

    def _sort(self, node: Node | None) -> str:
        stock = self._stock.get(node) if node and node.kind == "form" else None
        return stock.partition("/")[0] if stock else sort_of(node)

    def _is_spelt_out(self, value: Node, goal: Goal) -> bool:
        """Whether the goal's condition has the value in it, or its type."""
        kind = self._subject.targets[value.label].makes if value.kind == "call" else self._stock.get(value, value.kind)
        is_quoted = not value.parts and repr(value.label) in goal.condition.text
        return is_quoted or kind.rpartition(":")[2] in goal.condition.names


def _level(share: float) -> int:
    return 0 if share < 0.16 else 1 if share < 0.5 else 2
