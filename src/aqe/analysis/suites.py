"""Running a project's tests with its own pytest, jest or vitest.

A plan goes to a small plugin inside the runner as a file, so no test id or path is ever parsed as an option. Results
come back line by line, so a run that is cut short keeps what it found.
"""

import importlib.util
import json
import os
import re
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from aqe.analysis import git
from aqe.analysis.ordering import Priority
from aqe.analysis.results import CaseResult, SuiteRun, file_of
from aqe.analysis.tree import CODE, JAVASCRIPT, PYTHON, Tree, within
from aqe.errors import ProjectError
from aqe.runner.control import Control
from aqe.runner.interpreter import find_python
from aqe.runner.node import detect_js_framework, find_package, package_command
from aqe.runner.process import Finished, run

PLUGINS = Path(__file__).parent / "plugins"
COVERAGE_FILE = "coverage-final.json"
REVERSED = 0
CLEAN_UP_SECONDS = 2.0
RECENT_EDIT_SECONDS = 2.0
MAX_ARGUMENT = 100_000
_NO_TESTS_COLLECTED = 5


@dataclass(frozen=True)
class Suite:
    """One runner of a project. `folder` is where it starts, relative to the project."""

    framework: Literal["pytest", "jest", "vitest"]
    folder: str = "."
    python: Path | None = None

    def owns(self, path: str) -> bool:
        """Whether a user's file or folder can hold tests of this suite."""
        if path.endswith(JAVASCRIPT if self.framework == "pytest" else PYTHON):
            return False
        return bool(within([path], [self.folder]) or within([self.folder], [path]))


@dataclass(frozen=True)
class Plan:
    """`paths` are checked files, folders or ids; `tests` narrows them to exact ids; `skip` lists files to pass over.

    `shuffle` is a seed, or REVERSED. `timing` leaves fixtures out of durations. `coverage` is a folder for a report.
    """

    paths: Sequence[str] = ()
    tests: Sequence[str] | None = None
    skip: Sequence[str] = ()
    priority: Priority | None = None
    shuffle: int | None = None
    budget: float | None = None
    fail_fast: bool = False
    serial: bool = False
    timing: bool = False
    coverage: Path | None = None
    plugins: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)


def find_suites(tree: Tree, python: str | None = None) -> list[Suite]:
    """The runner that `aqe.toml` names, else every one that the project uses. `python` is AQE_PYTHON."""
    chosen = tree.rules.tests.framework
    suites: list[Suite] = []
    if chosen != "pytest":
        nested = (path for path in tree.files if path.endswith("/package.json") and tree.is_product(path))
        for folder in [".", *sorted(path.rpartition("/")[0] for path in nested)]:
            framework = detect_js_framework(tree.root / folder)
            if framework and chosen in (None, framework) and not any(suite.owns(folder) for suite in suites):
                suites.append(Suite(framework, folder))
        if chosen:
            return suites or [Suite(chosen)]
    has_python_tests = any(path.endswith(PYTHON) for path in tree.tests)
    if chosen or has_python_tests or (not suites and any(path.endswith(PYTHON) for path in tree.files)):
        suites.insert(0, Suite("pytest", python=find_python(tree.root, python)))
    if not suites:
        raise ProjectError(
            f"No pytest, jest or vitest tests were found in {tree.root}.",
            "Check AQE_PROJECT_DIR, or name the framework under [tests] in aqe.toml.",
        )
    return suites


def run_suites(tree: Tree, suites: Sequence[Suite], plan: Plan, control: Control) -> SuiteRun:
    total = SuiteRun()
    wanted = plan.paths or tree.rules.tests.folders
    for suite in suites:
        paths = [path for path in wanted if suite.owns(file_of(path))]
        tests = None if plan.tests is None else [test for test in plan.tests if suite.owns(file_of(test))]
        if (wanted and not paths) or tests == []:
            continue
        left = None if plan.budget is None else plan.budget - total.seconds
        if plan.fail_fast and total.failures:
            return replace(total, stopped="failure")
        if left is not None and left <= 0:
            return replace(total, stopped="budget")
        total += _run_suite(tree, suite, replace(plan, paths=paths, tests=tests, budget=left), control)
    return total


def run_likeliest_first(
    tree: Tree, suites: Sequence[Suite], plan: Plan, likeliest: Sequence[str], control: Control
) -> SuiteRun:
    """Run a few files in a process of their own, then the rest: pytest imports every test file before it runs one."""
    others = [path for path in tree.files if path.endswith(CODE) and path not in likeliest]
    skip = [path for path in others if not path.endswith("__init__.py")]
    first = run_suites(tree, suites, replace(plan, skip=skip), control)
    if first.stopped:
        return first
    left = None if plan.budget is None else plan.budget - first.seconds
    rest = run_suites(tree, suites, replace(plan, skip=[*plan.skip, *likeliest], budget=left), control)
    done = {case.id for case in first.cases}  # Doctests in files that neither list names run both times.
    return first + replace(rest, cases=tuple(case for case in rest.cases if case.failed or case.id not in done))


def _run_suite(tree: Tree, suite: Suite, plan: Plan, control: Control) -> SuiteRun:
    is_python = suite.framework == "pytest"
    with tempfile.TemporaryDirectory(prefix="aqe-run-") as folder:
        scratch = Path(folder)
        output = scratch / "results.jsonl"
        output.touch()
        orders = _orders(tree, plan) | {"output": str(output)}
        environment = {**os.environ, **plan.environment, "AQE_PLAN": str(scratch / "plan.json"), "NO_COLOR": "1"}
        if is_python:
            command = _pytest_command(suite, plan)
            environment["PYTHONPATH"] = os.pathsep.join(filter(None, [environment.get("PYTHONPATH"), str(PLUGINS)]))
            orders["bytecode"] = _may_write_bytecode(tree, environment)
            if plan.coverage:
                orders["coverage"] = _python_coverage(tree, plan.coverage, scratch)
        else:
            command = _javascript_command(tree, suite, plan)
            environment["CI"] = "true"  # Otherwise new snapshots are written into the project.
        (scratch / "plan.json").write_text(json.dumps(orders), encoding="utf-8")
        limit = tree.rules.tests.timeout_seconds
        if plan.budget is not None:
            limit = plan.budget + (CLEAN_UP_SECONDS if is_python else 0)
        finished = run(command, cwd=tree.root / suite.folder, timeout=limit, control=_Ticking(control), env=environment)
        rows = output.read_text(encoding="utf-8").split("\n")[:-1]
    return _read_events(suite, plan, [json.loads(row) for row in rows], finished)


class _Ticking(Control):
    """Reports progress once a second while a runner is waited for: clients give up on a call that stays silent."""

    def __init__(self, control: Control) -> None:
        super().__init__(control.on_progress, control.cancelled)
        self.began, self.reported = time.monotonic(), 0

    def check(self) -> None:
        super().check()
        if self.on_progress and (seconds := int(time.monotonic() - self.began)) > self.reported:
            self.reported = seconds
            self.on_progress(seconds, None, f"Running tests for {seconds} s")


def _orders(tree: Tree, plan: Plan) -> dict[str, Any]:
    return {
        "root": str(tree.root),
        "files": sorted({file_of(path) for path in plan.tests or plan.paths}),
        "tests": plan.tests,
        "skip": plan.skip,
        "priority": plan.priority and vars(plan.priority),
        "shuffle": plan.shuffle,
        "budget": plan.budget,
        "deadline": plan.budget and time.time() + plan.budget,
        "fail_fast": plan.fail_fast,
        "serial": plan.serial,
        "timing": plan.timing,
    }


def _may_write_bytecode(tree: Tree, environment: Mapping[str, str]) -> bool:
    """Not where git would show it, nor for a file edited just now: Python misses a second edit in the same second."""
    if "PYTHONPYCACHEPREFIX" not in environment and git.would_show(tree.root, "__pycache__/module.cpython.pyc"):
        return False
    files, now = (tree.root / path for path in tree.files if path.endswith(PYTHON)), time.time()
    return not any(file.exists() and 0 <= now - file.stat().st_mtime < RECENT_EDIT_SECONDS for file in files)


def _pytest_command(suite: Suite, plan: Plan) -> list[str]:
    command = [str(suite.python), "-m", "aqe_coverage" if plan.coverage else "pytest", "-p", "aqe_pytest"]
    command += [word for plugin in plan.plugins for word in ("-p", plugin)]
    command += ["--color=no", "--no-summary"]
    if plan.serial:
        command += ["-p", "no:randomly"]
    # With ./ in front, a name such as -p or @file is only a path.
    return command + [f"./{path}" for path in plan.paths]


def _python_coverage(tree: Tree, folder: Path, scratch: Path) -> dict[str, Any]:
    """Lend our coverage.py, and nothing else of our environment, to an interpreter that may lack it."""
    library = scratch / "library"
    library.mkdir()
    if (ours := importlib.util.find_spec("coverage")) and ours.origin:
        (library / "coverage").symlink_to(Path(ours.origin).parent)
    sources = [path for path in tree.sources if path.endswith(PYTHON)]
    return {"folder": str(folder), "library": str(library), "sources": sources}


def _javascript_command(tree: Tree, suite: Suite, plan: Plan) -> list[str]:
    command = package_command(tree.root / suite.folder, suite.framework)
    if suite.framework == "jest":
        command += ["--ci", "--passWithNoTests", "--testLocationInResults", "--watch=false", "--watchAll=false"]
        command += [f"--reporters={PLUGINS / 'jest-reporter.cjs'}", f"--testSequencer={PLUGINS / 'jest-sequencer.cjs'}"]
        command += ["--runInBand"] * plan.serial
        command += [] if plan.shuffle is None else ["--randomize", f"--seed={plan.shuffle}"]
    else:
        command += ["run", "--passWithNoTests", "--allowOnly", f"--reporter={PLUGINS / 'vitest-reporter.mjs'}"]
        command += ["--no-file-parallelism"] * plan.serial
        command += [] if plan.shuffle is None else ["--sequence.shuffle.tests", f"--sequence.seed={plan.shuffle}"]
    command.append(f"--bail={int(plan.fail_fast)}")
    names = [test.partition("::")[2] for test in plan.tests or plan.paths]
    pattern = "|".join("(?: | > )".join(map(_escape, name.split(" > "))) for name in names)
    if names and all(names) and len(pattern) < MAX_ARGUMENT:
        command.append(f"--testNamePattern=^ ?(?:{pattern}){'$' if plan.tests else '(?: |$)'}")
    return command + _javascript_coverage(tree, suite, plan.coverage)


def _escape(name: str) -> str:
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", name)


def _javascript_coverage(tree: Tree, suite: Suite, folder: Path | None) -> list[str]:
    if folder is None:
        return ["--coverage=false" if suite.framework == "jest" else "--coverage.enabled=false"]
    start = tree.root / suite.folder
    settings = "".join(
        tree.text(str(file.relative_to(tree.root))) for file in [start / "package.json", *start.glob("*.config.*")]
    )
    # Unless the project says which files count, all of its code does, also what no test loads.
    own = (Path(path).relative_to(suite.folder) for path in within(tree.sources, [suite.folder]))
    endings = ",".join(ending[1:] for ending in JAVASCRIPT)
    globs = sorted(
        {
            f"{_escape(path.parts[0])}/**/*.{{{endings}}}" if path.parent.name else f"*{path.suffix}"
            for path in own
            if path.suffix in JAVASCRIPT
        }
    )
    if suite.framework == "jest":
        options = ["--coverage", "--coverageReporters=json", f"--coverageDirectory={folder}", "--coverageThreshold={}"]
        return options + [f"--collectCoverageFrom={glob}" for glob in globs if "collectCoverageFrom" not in settings]
    provider = next((name for name in ("v8", "istanbul") if find_package(start, f"@vitest/coverage-{name}")), None)
    if provider is None:
        raise ProjectError(
            "vitest cannot measure coverage in this project: it has no coverage provider.",
            "Run `npm install --save-dev @vitest/coverage-v8`, or give a report.",
        )
    options = ["enabled", f"provider={provider}", "reporter=json", f"reportsDirectory={folder}", "reportOnFailure"]
    if not re.search(r"coverage\s*:\s*\{[^}]*\binclude\b", settings):
        options += [f"include={glob}" for glob in globs]
    return [f"--coverage.{option}" for option in options]


def _read_events(suite: Suite, plan: Plan, events: list[dict[str, Any]], finished: Finished) -> SuiteRun:
    cases: list[CaseResult] = []
    running, ended, interrupted, tests_left, files_left = None, False, False, 0, 0
    for event in events:
        match event.pop("event"):
            case "collected":
                tests_left, files_left = event.get("count", 0), event.get("files", 0)
            case "start":
                running = event["id"]
            case "case":
                cases.append(CaseResult(**event))
                running, tests_left = None, tests_left - ("::" in event["id"])
            case "file":
                files_left -= 1
            case "end":
                ended, interrupted = True, event.get("interrupted", False)
    result = SuiteRun(tuple(cases), finished.seconds, max(0, tests_left))
    cut_short = not ended or interrupted or tests_left > 0 or files_left > 0
    if plan.budget is not None and finished.seconds >= plan.budget * 0.99 and cut_short:
        return replace(result, stopped="budget", interrupted=running)
    if plan.fail_fast and result.failures:
        # vitest reports what it gave up on as skipped, so even a run that looks whole may not be.
        return replace(result, stopped="failure")
    output = (finished.stdout + finished.stderr).strip()[-1500:]
    if running:
        how = f"was still running after {finished.seconds:.0f} s" if finished.timed_out else "ended the test process"
        crash = CaseResult(running, "error", message=f"The test {how} (exit code {finished.code}).", details=output)
        return SuiteRun((*cases, crash), finished.seconds, max(0, tests_left - 1), "failure")
    if finished.timed_out:
        raise ProjectError(
            f"{suite.framework} was still running after {finished.seconds:.0f} s.",
            "Look for a test that hangs, or raise timeout_seconds under [tests] in aqe.toml.",
        )
    if not ended and re.search(r"No module named '?pytest\b(?!_)", output):
        raise ProjectError(f"pytest is not installed in {suite.python}.", "Install it there, or set AQE_PYTHON.")
    # A coverage threshold in vitest's configuration fails the process, and is no fault of the run.
    exited_well = finished.code in (0, _NO_TESTS_COLLECTED) or (plan.coverage and cases)
    if not result.failures and (cut_short or not exited_well) and (events or finished.code):
        raise ProjectError(
            f"{suite.framework} could not run the tests (exit code {finished.code}):\n{output}\n",
            "Mend that, then run them again.",
        )
    return replace(result, stopped="failure" if cut_short else None)
