"""The search: pick an open goal and a strategy, run what it proposes, keep what is new, and learn from the yield."""

import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from aqe.runner.control import Control
from aqe.testgen.archive import Archive
from aqe.testgen.cases import Node, act_of, case_of, extended, is_closed, is_data, walk
from aqe.testgen.incidents import Incidents
from aqe.testgen.knowledge import Knowledge, Tally
from aqe.testgen.lab import Lab, is_expected
from aqe.testgen.policy import Chooser, State, kind_of
from aqe.testgen.scripts import RESULT
from aqe.testgen.slots import matching, misfit, slots_of
from aqe.testgen.strategies import Focus, Strategies
from aqe.testgen.subject import Shape
from aqe.testgen.trials import Failure, Run, Trial
from aqe.testgen.values import Values
from aqe.testgen.workers import OUT_OF_MEMORY, TOO_SLOW

Goal = tuple[str, int]  # a target's number, a place to cover, or the place of some mutants

SMALLEST_BATCH, LARGEST_BATCH, MUTANTS_AT_ONCE, HEAVY = 4, 24, 4, 2000
# The search ends early after this many executions without a find, or after twice those spent before the last one.
PATIENCE = 12_000


@dataclass(frozen=True)
class Budget:
    """`deadline` is on the monotonic clock. Without one, nothing in a generation depends on time."""

    deadline: float = math.inf
    executions: float = math.inf

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


class Search:
    def __init__(self, lab: Lab, archive: Archive, knowledge: Knowledge, budget: Budget, seed: int) -> None:
        self.archive = archive
        self.incidents = Incidents(lab.subject)
        self.tallies: dict[str, Tally] = {}
        self.sources: Counter[str] = Counter()
        self.curve: list[tuple[int, int]] = []  # the branches covered, by the count of executions
        self._rng = random.Random(seed)
        self.chooser = Chooser(knowledge, self._rng)
        self._lab, self._subject, self._budget, self._knowledge = lab, lab.subject, budget, knowledge
        self._values = Values(lab.subject, knowledge, self._rng)
        self._strategies = Strategies(self._values)
        remembered = [
            item for known in (knowledge.hints, knowledge.values) for items in known.values() for item in items
        ]
        self._source_of = {item.value: item.source for item in reversed(remembered)}
        self._tried: set[Node] = set()
        self._misses: Counter[Goal] = Counter()
        self._seconds: dict[Goal, float] = defaultdict(float)
        self._kinds = [kind_of(place.condition) for place in lab.subject.places]
        self._last_find = 0
        self._unjudged: list[Trial] = []
        self._began, self._on_mutants = time.monotonic(), 0.0
        self._strained: list[int] = []
        self._unfinished: set[int] = set()  # the entries of functions that have uncovered places
        self._only_failing: set[int] = set()
        self._only_passed: set[int] = set()
        self._direct_tries: Counter[int] = Counter()
        self._unwritable: Counter[int] = Counter()

    def exhausted(self) -> bool:
        return self._lab.executions >= self._budget.executions or self._budget.seconds_left <= 0

    def seed(self, cases: Sequence[Node], origin: str, *, keep_all: bool = False, share: float = 1.0) -> list[Trial]:
        """Try cases that come from outside the search, for at most a `share` of the time that is left."""
        until = Budget(time.monotonic() + share * self._budget.seconds_left)
        kept: list[Trial] = []
        for start in range(0, len(cases), LARGEST_BATCH):
            if until.seconds_left < 0:
                break
            batch = [self._strategies.patched(case) for case in cases[start : start + LARGEST_BATCH]]
            kept += self._try(batch, origin, mixed=True, keep_all=keep_all)[1]
        return kept

    def open(self) -> None:
        """Learn what the project's fixtures give, and call everything: plainly, and with what is remembered."""
        fixtures = [Node("fixture", name) for name in self._subject.fixtures]
        for node, run in zip(fixtures, self._lab.run([extended(case_of(()), node) for node in fixtures]), strict=True):
            if run and run.types and not run.stopped:
                self._values.note_object(run.types[0], node)
        plain = [extended(case_of(()), self._values.call(t, "types")) for t in self._subject.own if t.surroundings]
        for case, run in zip(plain, self._lab.run(plain, seconds=self._budget.seconds_left / 4), strict=True):
            if run and run.stopped not in (None, TOO_SLOW):
                self.incidents.note(case, run)
        self.seed(
            [self._strategies.fresh(t, "reuse") for t in self._subject.own if t.key not in self.archive.by_target],
            "types",
        )
        recalled = []
        for target in self._subject.own:
            for parameter in target.parameters:
                known = self._values.remembered(parameter.name, target)[
                    : len(self._knowledge.hints.get(target.key, ())) + 2
                ]
                values = [
                    item.value
                    for item in known
                    if matching(parameter.shape, item.value) and parameter is not target.receiver
                ]
                recalled += [self._strategies.fresh(target, "remembered", {parameter.name: value}) for value in values]
        self.seed(recalled, "remembered")

    def run(self, control: Control) -> None:
        goal: Goal | None = None
        idle = 0
        while not self.exhausted() and not self._stale() and idle < 200:
            control.progress(
                self._lab.executions, None, f"{len(self.archive.covered)} of {len(self._subject.places)} places covered"
            )
            self._judge_waiting()
            goals = self._goals()
            if not goals:
                return
            if goal is None or goal not in goals:
                goal = self._rng.choices(list(goals), [self._weight(goal) for goal in goals])[0]
            before = self._lab.executions
            if not self._step(goal, goals[goal]):
                goal = None
            idle = 0 if self._lab.executions > before else idle + 1

    def _kind(self, goal: Goal) -> str:
        kind, number = goal
        if kind != "explore":
            return self._kinds[number] if kind == "branch" else kind
        entry = self._subject.own[number].entry
        return (
            "first call" if entry not in self.archive.covered else "explore" if entry in self._unfinished else "revisit"
        )

    def _weight(self, goal: Goal) -> float:
        misses = self._misses[goal]
        worn = 1 + misses / 10 + 100 * self._seconds[goal]
        return float(self.chooser.level(self._kind(goal), misses) ** 1.5 / worn)

    def _stale(self) -> bool:
        timed = self._budget.executions == math.inf
        patience = min(PATIENCE, 1000 + 100 * len(self._subject.places))
        return timed and self._lab.executions - self._last_find > max(patience, 2 * self._last_find)

    def _goals(self) -> dict[Goal, list[int]]:
        """The open goals, each with the mutants to try on its cases."""
        archive, survivors = self.archive, self.archive.survivors()
        goals: dict[Goal, list[int]] = {("branch", place): [] for place in archive.open_places()}
        self._unfinished = {home for place, home in enumerate(self._subject.homes) if place not in archive.covered}
        goals |= {("mutant", place): mutants for place, mutants in survivors.items()}
        goals |= {("tidy", place): [] for place in archive.strained_places() if self._misses["tidy", place] < 3}
        if archive.alive or len(archive.covered) < len(self._subject.places) or self._lab.executions < 500:
            goals |= {("explore", at): [] for at in range(len(self._subject.own))}
        return goals

    def _focus(self, goal: Goal) -> Focus:
        kind, number = goal
        if kind == "explore":
            target = self._subject.own[number]
            return Focus(target, self.archive.by_target.get(target.key, ()))
        before = number if kind == "mutant" else self._subject.places[number].parent
        parents = self.archive.by_place.get(number) or self.archive.by_place.get(before) or ()
        target = (parents and self._rng.choice(parents).target) or self._rng.choice(self._subject.own)
        return Focus(
            target, parents, before, self._subject.places[number].condition if self._kind(goal) == "type check" else ""
        )

    def _step(self, goal: Goal, mutants: list[int]) -> bool:
        began, focus, misses = time.monotonic(), self._focus(goal), self._misses[goal]
        state = State.of(self._kind(goal), misses, focus.target)
        strategy = self.chooser.choose(state, self._strategies.applicable(focus))
        proposed = (
            self._strategies.propose(strategy, focus) for _ in range(min(SMALLEST_BATCH + misses, LARGEST_BATCH))
        )
        mutants = self._rng.sample(mutants, min(len(mutants), MUTANTS_AT_ONCE))
        executions, covered = self._lab.executions, len(self.archive.covered)
        # Whether a call changes anything shows only when it is examined.
        examine_all = goal[0] == "tidy" and self.archive.best[goal[1]].is_idle
        found, kept = self._try([case for case in proposed if case], strategy, mutants, keep_all=examine_all)
        executions, covered = self._lab.executions - executions, len(self.archive.covered) - covered
        # A branch is worth more than a kill, since it opens the way to others of both.
        worth = 1.0 if covered else 0.25 if found else 0.05 if kept else 0.0
        reward = worth * SMALLEST_BATCH / max(executions, SMALLEST_BATCH)
        self.chooser.learn(state, strategy, reward, state._replace(misses="0") if found else None)
        self._misses[goal] = 0 if found else misses + 1
        if self._lab.timed:
            self._seconds[goal] += time.monotonic() - began
        return bool(found)

    def _try(
        self,
        cases: list[Node],
        origin: str,
        mutants: Sequence[int] = (),
        *,
        mixed: bool = False,
        keep_all: bool = False,
    ) -> tuple[int, list[Trial]]:
        """Run the cases and keep those that show something new. Returns the goals reached, and what was kept."""
        cases = [case for case in dict.fromkeys(cases) if keep_all or case not in self._tried]
        cases = cases[: int(min(len(cases), self._budget.executions - self._lab.executions))]
        self._tried.update(cases)
        promising: dict[Node, int] = {}
        claimed: set[object] = set()
        before = self._lab.executions
        for case, run in zip(
            cases, self._lab.run(cases, mutants, seconds=self._budget.seconds_left, mixed=mixed), strict=True
        ):
            if run:
                self._lab.executions += 1
                if run.error and not run.stopped:
                    case = case_of(case.parts[: len(run.types) + 1])
                if self._is_promising(case, run, claimed) or (keep_all and not run.stopped):
                    promising.setdefault(case, self._lab.executions)
        found, kept = 0, []
        for trial, when in zip(self._lab.examine(list(promising)), promising.values(), strict=True):
            trial.origin = origin
            found += self._keep(trial, when)
            kept.append(trial)
            if trial.writable and trial.places - self.archive.aimed_at - self._subject.at_import:
                self._keep_beginnings(trial, when)
        tally = self.tallies.get(origin, Tally())
        self.tallies[origin] = Tally(tally.executions + self._lab.executions - before, tally.found + found)
        if origin == "remembered":
            self.sources.update({self._source_of[n]: 0 for case in cases for n in walk(case) if n in self._source_of})
        return found, kept

    def _keep_beginnings(self, trial: Trial, when: int) -> None:
        """What an earlier step reached deserves a test that ends there, and so is about it."""
        beginnings = [case_of(trial.case.parts[:count]) for count in range(1, len(trial.case.parts))]
        fresh = [case for case in beginnings if is_closed(case) and case not in self._tried]
        self._tried.update(fresh)
        for beginning in self._lab.examine(fresh):
            if beginning.own_places - self.archive.aimed_at:
                beginning.origin = trial.origin
                self._keep(beginning, when)

    def _is_promising(self, case: Node, run: Run, claimed: set[object]) -> bool:
        """`claimed` is what earlier cases of the batch were the first to show."""
        archive, act = self.archive, act_of(case)
        self.incidents.note(case, run)
        if run.stopped:
            self._note_remedy(case, run)
            if run.stopped in (TOO_SLOW, OUT_OF_MEMORY):
                self._values.wary.update(node.label for node in walk(case) if node.kind == "call")
            return False
        if act.kind == "patch":
            return False
        usable = run.error is None or run.error.deliberate or self._is_rejection(case, run.error)
        known = archive.clean_features if usable else archive.features
        news = {(usable, hit) for hit in run.hits - known} | {("mutant", mutant) for mutant in run.suspects}
        if run.error is None:  # a path that has only ever ended in an error has not shown what it is for
            news |= {("passing", place) for place in run.hits & self._only_failing}
        if usable and act.kind == "call" and not run.hits.isdisjoint(self._only_passed):
            own = self._lab.own_places(run.hits & self._only_passed, self._subject.targets[act.label])
            news |= {("direct", place) for place in own}
        news -= claimed
        claimed |= news
        return bool(news) or self._is_tidier(case, run)

    def _note_remedy(self, case: Node, run: Run) -> None:
        target = self._subject.target_of(case.parts[min(len(run.types), len(case.parts) - 1)])
        if run.remedy and target:
            place, shape = run.remedy
            self._subject.surroundings.setdefault(place, Shape.read(shape))
            self._strategies.needs[target.key].setdefault(place)

    def _is_rejection(self, case: Node, error: Failure) -> bool:
        target = self._subject.target_of(case.parts[-1])
        return is_expected(error, target, 0) and not misfit(slots_of(case, self._subject), self._subject)

    def _is_tidier(self, case: Node, run: Run) -> bool:
        strained = [strays for p in self._strained if p in run.hits and (strays := self.archive.best[p].misfit)]
        clean = run.error is None or run.error.deliberate
        return (
            bool(strained)
            and clean
            and misfit(slots_of(case, self._subject), self._subject, run.improvised) < max(strained)
        )

    def _keep(self, trial: Trial, when: int) -> int:
        archive = self.archive
        covered = archive.add(trial)
        if not trial.writable:  # give up on what only ever comes with an unsteady result
            self._unwritable.update(trial.run.hits - archive.clean_features | (trial.run.hits & self._only_failing))
            archive.clean_features |= {hit for hit in trial.run.hits if self._unwritable[hit] > 6}
        self._unjudged += [trial] if trial.writable else []
        killed = self._judge_waiting()
        self._strained = archive.strained_places()
        # Each place of a public function gets a few tries at a test that calls that function itself.
        self._direct_tries.update(self._lab.own_places(trial.run.hits, trial.target))
        self._only_failing = {p for p in archive.best.keys() - archive.passing if self._unwritable[p] < 3}
        passed = archive.covered - archive.aimed_at - archive.given_places
        self._only_passed = {p for p in passed if self._subject.homes[p] >= 0 and self._direct_tries[p] < 3}
        if covered:
            self.curve.append((when, sum(bool(self._subject.places[place].condition) for place in archive.covered)))
            self.sources.update(
                {
                    self._source_of[node]: covered
                    for node in walk(trial.case)
                    if node in self._source_of and trial.origin == "remembered"
                }
            )
        if covered or killed:
            self._last_find = self._lab.executions
        if trial.run.error is None:
            self._learn_from(trial)
        return covered + killed

    def _judge_waiting(self) -> int:
        """Try new cases on the living mutants, the quickest first. Under a deadline, branches keep half the time."""
        archive, killed = self.archive, 0
        while self._unjudged and self._budget.seconds_left > 0 and not self._mutants_must_wait():
            began, trial = time.monotonic(), min(self._unjudged, key=lambda trial: trial.effort)
            self._unjudged.remove(trial)
            # A slow or ill-typed case is only tried on the mutants that no better one reaches.
            places = self._subject.mutants
            sound = trial.effort < HEAVY and (trial.misfit < 1 or trial.run.error is not None)
            mutants = [m for m in archive.alive if sound or archive.best.get(places[m]) is trial]
            kills = self._lab.judge(trial, mutants, self._budget.seconds_left / 10)
            archive.note_kills(trial, kills)
            killed += len(kills)
            self._on_mutants += time.monotonic() - began
        return killed

    def _mutants_must_wait(self) -> bool:
        spent = time.monotonic() - self._began
        return self._lab.timed and self._on_mutants > 0.3 + spent / 2 and spent < 2 * self._budget.seconds_left

    def _learn_from(self, trial: Trial) -> None:
        values, act, made = self._values, act_of(trial.case), trial.run.types[-1]
        if (
            (trial.changed or trial.uses_cwd)
            and trial.target
            and not trial.target.receiver
            and trial.target not in values.stateful
        ):
            values.stateful.append(trial.target)
        if trial.misfit < 1:
            values.note_success(trial.slots)
        is_object = not made.startswith("builtins:") and made != "function" and made not in self._subject.stock
        if act.kind == "call" and is_object and not any(trial.run.drives):
            values.note_object(made, act)
            values.note_maker(made, self._subject.targets[act.label])
        for fact in trial.facts:
            if fact.root == RESULT and fact.relation == "==" and is_data(fact.expected):
                values.note_result(fact.expected)
