"""The search: run the cases that its steering proposes, and keep those that show something new."""

import math
import random
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from aqe.runner.control import Control
from aqe.testgen.aim import Aim
from aqe.testgen.archive import Archive
from aqe.testgen.cases import TEXTS, Node, act_of, case_of, extended, is_closed, is_data, walk
from aqe.testgen.goals import Attempt
from aqe.testgen.incidents import Incidents
from aqe.testgen.knowledge import Knowledge, Tally
from aqe.testgen.lab import Lab, is_expected
from aqe.testgen.scripts import RESULT
from aqe.testgen.slots import matching, misfit, slots_of
from aqe.testgen.steering import LARGEST_BATCH, Steering
from aqe.testgen.strategies import Strategies
from aqe.testgen.subject import Shape, Target
from aqe.testgen.trials import Failure, Result, Run, Trial
from aqe.testgen.values import Values, fitted
from aqe.testgen.workers import OUT_OF_MEMORY, TOO_SLOW

MUTANTS_AT_ONCE, HEAVY, OPENING_VALUES = 4, 2000, 24
# The search ends early after this many executions without a find, or after twice those spent before the last one.
PATIENCE = 12_000
BY_PEOPLE = ("candidate", "documented", "project")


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
        self.examples: dict[Node, bool] = {}  # the cases that people wrote, and whether the module accepted each
        self.curve: list[tuple[int, int]] = []  # the branches covered, by the count of executions
        self._rng = random.Random(seed)
        self._lab, self._subject, self._budget, self._knowledge = lab, lab.subject, budget, knowledge
        self._values = Values(lab.subject, knowledge, self._rng)
        self._strategies = Strategies(self._values, Aim(archive, self._rng))
        self.steering = Steering(archive, self._strategies, knowledge, self._rng)
        remembered = [
            item for known in (knowledge.hints, knowledge.values) for items in known.values() for item in items
        ]
        self._source_of = {item.value: item.source for item in reversed(remembered)}
        self._tried: set[Node] = set()
        self._last_find = 0
        self._unjudged: list[Trial] = []
        self._began, self._on_mutants = time.monotonic(), 0.0
        self._strained: list[int] = []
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
            results = self._try(dict.fromkeys(batch, origin), mixed=True, keep_all=keep_all)
            if origin in BY_PEOPLE:
                self.examples |= {case: not r.run.error for case, r in results.items() if not r.run.stopped}
            kept += [result.trial for result in results.values() if result.trial]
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
        self.seed(self._with_remembered_values(), "remembered")

    def _with_remembered_values(self) -> list[Node]:
        """Every hint is tried. Learned values may not suit the module, so they get few calls, shared out among them."""
        offers: list[tuple[int, Target, str, Node]] = []
        turns: Counter[Node] = Counter()
        for target in self._subject.own:
            hints = len(self._knowledge.hints.get(target.key, ()))
            for parameter in target.parameters:
                for at, item in enumerate(self._values.remembered(parameter.name, target)[: hints + 2]):
                    value = fitted(parameter.shape, item.value)
                    if parameter is not target.receiver and matching(parameter.shape, value):
                        turns[value] += 1
                        offers.append((0 if at < hints else turns[value], target, parameter.name, value))
        offers.sort(key=lambda offer: offer[0])
        taken = offers[: sum(not turn for turn, *_ in offers) + OPENING_VALUES]
        return [self._strategies.fresh(target, "remembered", {name: value}) for _, target, name, value in taken]

    def run(self, control: Control) -> None:
        idle = 0
        while not self.exhausted() and not self._stale() and idle < 200:
            control.progress(
                self._lab.executions, None, f"{len(self.archive.covered)} of {len(self._subject.places)} places covered"
            )
            self._judge_waiting()
            before = self._lab.executions
            if (attempt := self.steering.goals.next(early=before < 500)) is None:
                return
            self._step(attempt)
            idle = 0 if self._lab.executions > before else idle + 1

    def _stale(self) -> bool:
        timed = self._budget.executions == math.inf
        patience = min(PATIENCE, 1000 + 100 * len(self._subject.places))
        return timed and self._lab.executions - self._last_find > max(patience, 2 * self._last_find)

    def _step(self, attempt: Attempt) -> None:
        began, goal = time.monotonic(), attempt.goal
        batch = self.steering.batch(attempt, self._tried)
        mutants = self._rng.sample(goal.mutants, min(len(goal.mutants), MUTANTS_AT_ONCE))
        # Whether a call changes anything shows only when it is examined.
        examine_all = goal.aim == "tidy" and self.archive.best[goal.number].is_idle
        origins, gate = {case: strategy for case, strategy, _ in batch}, goal.gate if goal.aim == "branch" else None
        results = self._try(origins, mutants, gate, keep_all=examine_all)
        self.steering.learn(attempt, batch, results, time.monotonic() - began if self._lab.timed else 0)

    def _try(
        self,
        origins: Mapping[Node, str],
        mutants: Sequence[int] = (),
        gate: int | None = None,
        *,
        mixed: bool = False,
        keep_all: bool = False,
    ) -> dict[Node, Result]:
        """Run the cases that the budget allows, and keep those that show something new."""
        cases = [case for case in origins if keep_all or case not in self._tried]
        cases = cases[: int(min(len(cases), self._budget.executions - self._lab.executions))]
        self._tried.update(cases)
        results: dict[Node, Result] = {}
        promising: dict[Node, tuple[Node, int]] = {}  # by the steps that ran: the whole case, and when
        claimed: set[object] = set()
        seconds, meanwhile = self._budget.seconds_left, self.steering.turns.catch_up
        runs = self._lab.run(cases, mutants, seconds=seconds, mixed=mixed, meanwhile=meanwhile)
        for case, run in zip(cases, runs, strict=True):
            if run:
                self._lab.executions += 1
                results[case] = Result(run)
                ran = case_of(case.parts[: len(run.types) + 1]) if run.error and not run.stopped else case
                if self._is_promising(ran, run, claimed, gate) or (keep_all and not run.stopped and is_closed(ran)):
                    promising.setdefault(ran, (case, self._lab.executions))
        for trial, (case, when) in zip(self._lab.examine(list(promising)), promising.values(), strict=True):
            trial.origin = origins[case]
            results[case] = self._keep(trial, when)
            if trial.writable and trial.places - self.archive.aimed_at - self._subject.at_import:
                self._keep_beginnings(trial, when)
        for case, result in results.items():
            self.tallies[origins[case]] = self.tallies.get(origins[case], Tally()).plus(result.found)
            if origins[case] == "remembered":
                self.sources.update({self._source_of[node]: 0 for node in walk(case) if node in self._source_of})
        return results

    def _keep_beginnings(self, trial: Trial, when: int) -> None:
        """What an earlier step reached deserves a test that ends there, and so is about it."""
        beginnings = [case_of(trial.case.parts[:count]) for count in range(1, len(trial.case.parts))]
        fresh = [case for case in beginnings if is_closed(case) and case not in self._tried]
        self._tried.update(fresh)
        for beginning in self._lab.examine(fresh):
            if beginning.own_places - self.archive.aimed_at:
                beginning.origin = trial.origin
                self._keep(beginning, when)

    def _is_promising(self, case: Node, run: Run, claimed: set[object], gate: int | None) -> bool:
        """`claimed` is what earlier cases of the batch were the first to show. `gate` leads to the branch in view."""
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
        if usable and gate is not None and gate in run.hits and not run.hits <= archive.seen_with[gate]:
            news.add(("another way to", gate))  # on the ways known, the branch may be one that cannot be turned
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

    def _keep(self, trial: Trial, when: int) -> Result:
        archive = self.archive
        entered = any(hit < len(self._subject.places) for hit in trial.run.hits - archive.features)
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
            if trial.origin in ("formats", "remembered") and self._knowledge.formats:
                self._strategies.formats.note_find(slot.node.label for slot in trial.slots if slot.node.kind in TEXTS)
        if covered or killed:
            self._last_find = self._lab.executions
        if trial.run.error is None and not trial.run.stopped:
            self._learn_from(trial)
        return Result(trial.run, trial, covered, killed, entered)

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
