"""One generation, from a source file to a verified test file."""

import math
import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aqe.errors import ProjectError
from aqe.runner.control import Control
from aqe.testgen import bugs, lessons, report, testfile
from aqe.testgen.archive import Archive
from aqe.testgen.bugs import SuspectedBug
from aqe.testgen.cases import Node, case_of, from_json, holding, walk
from aqe.testgen.knowledge import Knowledge, Lessons, Question
from aqe.testgen.lab import Lab
from aqe.testgen.language import Language, Verdict
from aqe.testgen.languages import language_for
from aqe.testgen.order import Order
from aqe.testgen.plan import plan
from aqe.testgen.report import Skipped, Uncovered
from aqe.testgen.scripts import snake_case
from aqe.testgen.search import Budget, Search
from aqe.testgen.selection import Selection
from aqe.testgen.trials import Trial
from aqe.testgen.workers import Message

# The search's share of the time. Shrinking may take the rest, and so many seconds more.
SEARCH_SHARE, EXTRA_SECONDS = 0.85, 1.0
# Starting up counts against the time, but for no more than this share, or a slow start would leave no search.
STARTUP_SHARE = 0.15
SURVEY_SECONDS, VERIFYING_ROUNDS, MOST_EXAMPLES = 20.0, 4, 400


@dataclass(frozen=True)
class Changed:
    """An earlier generated test that no longer passes."""

    test: str
    message: str
    replaced: bool


@dataclass(frozen=True)
class CandidateOutcome:
    kept: bool
    reason: str


@dataclass(frozen=True)
class Generation:
    framework: str
    test_file: Path | None
    tests: int
    new_tests: int
    branch_coverage: float
    mutation_score: float
    uncovered: list[Uncovered]
    suspected_bugs: list[SuspectedBug]
    changed_behaviour: list[Changed]
    skipped: list[Skipped]
    candidates: list[CandidateOutcome]
    executions: int
    lessons: Lessons


@dataclass(frozen=True)
class Baseline:
    """What existing tests already do. `failures` are those of our own earlier file, by test name."""

    reached: list[int] = field(default_factory=list)
    killed: list[int] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)


def generate(order: Order, recall: Callable[[Question], Knowledge], control: Control) -> Generation:
    began = time.monotonic()
    language = language_for(order, control)
    to = testfile.destination([order.output] if order.output else language.test_files(), order.name)
    others = [path for path in language.existing_tests() if path != to.path]
    beside = others if order.gaps_only else []
    with Lab(language, control, timed=order.seconds is not None) as lab:
        knowledge = recall(lessons.question(lab.subject, language.module))
        baseline = _baseline(lab, order, to, beside)
        archive = Archive(lab.subject, baseline.reached, baseline.killed)
        searching, finishing = budgets(order, began)
        search = Search(lab, archive, knowledge, searching, order.seed)
        suspected, candidates = explore(lab, search, order, knowledge, others, to.path if to.earlier else None, control)
        control.progress(lab.executions, None, "choosing and simplifying tests")
        suspicions = bugs.Suspicions(lab, search.incidents, finishing)
        suspected += [*suspicions.crashes(), *suspicions.round_trips(archive), *suspicions.hangs()]
        selection = Selection(lab, archive, finishing)
        chosen = selection.choose()
        control.progress(lab.executions, None, f"verifying with {language.framework}")
        chosen, verdict = _write(lab, selection, chosen, order, to, baseline, beside)
        killed = archive.given_kills.union(*(trial.kills for trial in chosen))
        return Generation(
            framework=language.framework,
            test_file=to.path if to.path.exists() else None,
            tests=verdict.tests,
            new_tests=len(chosen) - verdict.merged,
            branch_coverage=verdict.branch_coverage,
            mutation_score=len(killed) / len(lab.subject.mutants) if lab.subject.mutants else 1.0,
            uncovered=report.uncovered(lab, archive, chosen, verdict),
            suspected_bugs=suspected,
            changed_behaviour=[Changed(test, why, order.accept_changes) for test, why in baseline.failures.items()],
            skipped=list(report.skipped(lab, archive, search.incidents)),
            candidates=candidates,
            executions=lab.executions,
            lessons=lessons.of(search, chosen),
        )


def budgets(order: Order, began: float) -> tuple[Budget, Budget]:
    """For the search, and for the whole."""
    seconds = order.seconds or math.inf
    start = max(began, time.monotonic() - STARTUP_SHARE * seconds)
    searching = Budget(start + SEARCH_SHARE * seconds, order.executions or math.inf)
    return searching, Budget(start + seconds + EXTRA_SECONDS)


def explore(
    lab: Lab,
    search: Search,
    order: Order,
    knowledge: Knowledge,
    tests: Sequence[Path],
    earlier: Path | None,
    control: Control,
) -> tuple[list[SuspectedBug], list[CandidateOutcome]]:
    """Search, starting from what is remembered and what people have written."""
    files = [str(path) for path in (*filter(None, [earlier]), *tests, *lab.language.call_sites())]
    found = lab.worker.ask_once("examples", 30, files=files, candidates=list(order.candidates))
    suspected = bugs.disagreements(lab, found.get("disagreements", ()))
    search.seed([case for case in knowledge.cases if lab.subject.knows(case)], "earlier cases")
    search.seed(_public(_cases(found.get("documented", ()))), "documented", keep_all=True, share=0.4)
    written = sorted(
        _public(_cases(found.get("elsewhere", ()))), key=lambda case: lab.subject.target_of(case.parts[-1]) is None
    )
    unread = [{"cases": [], "problem": f"Reading it {found.get('stopped')}."}] * len(order.candidates)
    outcomes = [_try_candidate(lab, search, candidate) for candidate in found.get("candidates", unread)]
    search.seed(written[: int(min(MOST_EXAMPLES, (order.executions or math.inf) / 4))], "project", share=0.25)
    search.open()
    search.run(control)
    return suspected, outcomes


def _cases(found: Sequence[Sequence[Message]]) -> list[Node]:
    return [case_of(holding("step", number, from_json(node)) for number, node in steps) for steps in found]


def _public(cases: list[Node]) -> list[Node]:
    """Private functions are tested through public ones, whatever an example does."""
    private = re.compile(r"[:.]_(?!_)")
    return [
        case
        for case in cases
        if not any(n.kind in ("ref", "form", "do") and private.search(n.label) for n in walk(case))
    ]


def _try_candidate(lab: Lab, search: Search, candidate: Message) -> CandidateOutcome:
    cases = _cases(candidate["cases"])
    if not cases:
        return CandidateOutcome(False, candidate["problem"] or "It calls nothing.")
    archive = search.archive
    covered, alive = len(archive.covered), len(archive.alive)
    trials = search.seed(cases, "candidate", keep_all=True)
    covered, killed = len(archive.covered) - covered, alive - len(archive.alive)
    if covered or killed:
        return CandidateOutcome(True, f"It reached {covered} new places and killed {killed} more mutants.")
    if trials and trials[-1].writable:
        return CandidateOutcome(False, "It adds no branch and kills no further mutant.")
    (run,) = lab.run(cases[-1:])
    if run and (run.stopped or run.error):
        return CandidateOutcome(
            False,
            f"It {run.stopped}." if run.error is None else f"It fails with {run.error.name}: {run.error.message[:200]}",
        )
    return CandidateOutcome(False, "Its outcome is not the same on every run, or cannot be asserted.")


def _baseline(lab: Lab, order: Order, to: testfile.Destination, beside: Sequence[Path]) -> Baseline:
    files = [str(path) for path in ([to.path] if to.earlier else []) + list(beside)]
    if not files:
        return Baseline()
    seconds = max(SURVEY_SECONDS, order.seconds or 0)
    found = lab.worker.ask_once(
        "survey", seconds + 30, files=files, project=str(order.project), seconds=seconds, replacing=order.accept_changes
    )
    if "stopped" in found:
        raise ProjectError(
            f"Running the existing tests of {order.name} {found['stopped']}.", "Run them yourself to see why."
        )
    ours = [test for test in found["failures"] if to.earlier and Path(test.partition("::")[0]).name == to.path.name]
    if not order.accept_changes:  # what only a failing test reaches may be a regression, and gets no new test
        reached = {place for test in ours for place in found.get("reached_by_failures", {}).get(test, ())}
        lab.contested = frozenset(reached) - frozenset(found["reached"]) - lab.subject.at_import
    failures = {test.partition("::")[2] or to.path.name: found["failures"][test] for test in ours}
    return Baseline(found["reached"], found["killed"], failures)


def _write(
    lab: Lab,
    selection: Selection,
    chosen: list[Trial],
    order: Order,
    to: testfile.Destination,
    baseline: Baseline,
    beside: Sequence[Path],
) -> tuple[list[Trial], Verdict]:
    """Write the tests that pass under the real runner, and return them with its verdict."""
    language: Language = lab.language
    failing = {test.partition("[")[0] for test in baseline.failures}
    unloadable = to.path.name in failing
    if unloadable and not order.accept_changes:
        return [], Verdict(0, {}, 0.0, [])
    earlier = "" if unloadable else to.earlier
    dropped = failing if order.accept_changes else set()
    taken = [snake_case(name).removeprefix("test_") for name in language.test_names(earlier) if name not in dropped]
    for attempt in range(1, VERIFYING_ROUNDS + 2):
        tests = plan(chosen, lab.subject, lab.script, taken)
        text = language.write(tests, to.path, earlier, dropped)
        with testfile.draft_beside(to.path) as draft:
            draft.write_text(text, encoding="utf-8")
            verdict = language.verify(draft, beside)
        names = language.test_names(text)[len(taken) :]
        failed = [
            trial
            for name, test in zip(names, tests, strict=True)
            for row, trial in enumerate(test.trials)
            if (name, row) in verdict.failures
        ]
        if failed and os.environ.get("AQE_DEBUG"):
            print(*(f"{test}: {why}" for test, why in verdict.failures.items()), sep="\n", file=sys.stderr)
        if not failed:
            if chosen or (to.earlier and (dropped or unloadable)):
                testfile.save(to, text, order.name, language.comment)
            return chosen, verdict
        chosen = (
            selection.replace(chosen, failed) if attempt == 1 else [trial for trial in chosen if trial not in failed]
        )
    example = next(iter(verdict.failures.values()))
    raise ProjectError(
        f"Tests for {order.name} kept failing under {language.framework}, for instance with: {example}",
        "The module may keep state between calls; nothing was written.",
    )
