"""Finds flaky tests and their causes, and learns which probe exposes them in this project."""

import random
import time
from collections import Counter
from collections.abc import Sequence

from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.analysis.findings import Tally
from aqe.analysis.flakes import CAUSES, Condition, Hunt, hunt, schedule
from aqe.analysis.results import SuiteRun, file_of
from aqe.analysis.suites import Plan, find_suites, run_suites
from aqe.errors import ProjectError
from aqe.models.release import BrokenTest, Flakes, FlakesRequest, FoundFlake
from aqe.storage.evidence import FlakyTest, clear_flaky, mark_flaky

PROBES = "flake-probe"
MAX_LISTED = 30
# A test that fails one run in five survives this many in under 4% of hunts. Fewer prove too little.
CONVINCING_RUNS = 15


def work(task: Task, request: FlakesRequest) -> Outcome[Flakes]:
    book = Notebook.open(task)
    suites, paths = find_suites(book.tree, task.settings.python), book.paths(request.paths)
    began = time.monotonic()

    def time_used() -> float:
        return (time.monotonic() - began) / request.budget_seconds

    def run_tests(condition: Condition, tests: Sequence[str] | None) -> SuiteRun:
        task.control.progress(min(1.0, time_used()), 1, f"Running the tests with {condition}")
        left = max(0.01, request.budget_seconds * (1 - time_used()))
        plan = Plan(
            paths, tests, shuffle=condition.shuffle, budget=left, serial=True, environment=condition.environment
        )
        return run_suites(book.tree, suites, plan, task.control.quiet())

    learned = book.tallies(PROBES)
    has_python = any(suite.framework == "pytest" for suite in suites)
    weights = {probe: learned.get(probe, Tally()).rate for probe in CAUSES if has_python or probe != "hash-seed"}
    seed = random.randrange(2**30) if request.seed is None else request.seed
    found = hunt(run_tests, schedule(weights, seed), request.runs, time_used)
    if not found.tests:
        raise ProjectError("No test ran.", "Check the paths, or raise budgetSeconds above the time of one run.")

    book = book.after_running()
    causes = {flake.cause for flake in found.flakes}
    if causes:
        book.count(PROBES, {probe: (probe in causes, 1) for probe in set(found.probes)})
    _remember(book, found, whole=not paths)
    probes = Counter[str](found.probes)
    headline = f"{len(found.flakes)} flaky and {len(found.broken)} always failing, of {len(found.tests)} tests"
    headline += f" in {found.runs} runs."
    if not found.flakes:
        headline += f" A test that fails one run in five is missed {0.8 ** len(found.probes):.1%} of the time."
    flaky = [FoundFlake.model_validate(flake) for flake in sorted(found.flakes, key=lambda f: -f.rate)[:MAX_LISTED]]
    broken = [BrokenTest(id=case.id, message=case.message[:300]) for case in found.broken[:MAX_LISTED]]
    rows = [
        f"{flake.id}: {flake.cause}, failed {flake.failures} of {flake.runs}. {flake.explanation}" for flake in flaky
    ]
    result = Flakes(
        ok=not found.flakes,
        summary="\n".join([headline, *rows, *(f"{test.id}: always fails." for test in broken)]),
        tests=len(found.tests),
        runs=found.runs,
        probes=probes,
        flaky=flaky,
        always_failing=broken,
        left_out=len(found.flakes) + len(found.broken) - len(flaky) - len(broken),
        **book.stamp,
    )
    reflection = f"Flakes were exposed by: {', '.join(sorted(causes))}." if causes else ""
    reused = ["which probes exposed earlier flakes"] * bool(learned)
    return Outcome(result, "unknown" not in causes, headline, reflection, framework=suites[0].framework, reused=reused)


def _remember(book: Notebook, found: Hunt, *, whole: bool) -> None:
    """Only a thorough hunt of all tests may clear a test's name: its polluter can be in any file."""
    thorough = len(found.probes) >= CONVINCING_RUNS
    cleared = [
        known.test_id
        for known in book.flaky_tests()
        if file_of(known.test_id) not in book.tree.files
        or (thorough and (whole or (known.test_id in found.tests and known.cause != "order")))
    ]
    flaky = [FlakyTest(flake.id, flake.cause, flake.failures, flake.runs, flake.explanation) for flake in found.flakes]
    with book.task.database.write() as connection:
        clear_flaky(connection, book.project, cleared)
        mark_flaky(connection, book.project, flaky)
    if flaky or (whole and thorough):
        book.record("flakes", {"flaky": len(flaky), "whole": whole and thorough})


AGENT = AgentType(
    name="flaky-test-hunter",
    description="Reruns and shuffles tests and varies hash seed and time zone, to find flaky tests and their causes.",
    input=FlakesRequest,
    describe=lambda request: f"Find flaky tests in {', '.join(request.paths[:5]) or 'the project'}",
    work=work,
    capabilities=("flaky-test-detection", "test-pollution"),
)
