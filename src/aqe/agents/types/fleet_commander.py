"""Runs the agents that a goal and a change call for within a budget, and learns which pay for which changes."""

import re
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.agents.reporting import report
from aqe.agents.types import (
    api_contract_validator,
    chaos_engineer,
    coverage_analyzer,
    flaky_test_hunter,
    quality_analyzer,
    requirements_validator,
    security_scanner,
    test_executor,
)
from aqe.analysis.findings import Finding, Tally, ranked
from aqe.analysis.impact import assess
from aqe.analysis.tree import CODE, PYTHON
from aqe.errors import AqeError, CancelledError, UnavailableError
from aqe.models.specialists import Assignment, Command, CommandRequest
from aqe.runner.control import Control

MAX_PATHS = 1000
SHOWN_FAILURES = 5
_OPENAPI = re.compile(r"""^\s*\{?\s*["']?(openapi|swagger)["']?\s*:\s*["']?\d""", re.MULTILINE)
_TOPICS = {
    "security-scanner": r"secur|secret|vulnerab",
    "quality-analyzer": r"quality|lint|complex|duplicat",
    "test-executor": r"\btests\b|regress",
    "coverage-analyzer": r"cover|untested",
    "api-contract-validator": r"\bapi\b|contract|breaking",
    "requirements-validator": r"requirement",
    "flaky-test-hunter": r"flak",
    "chaos-engineer": r"chaos|resilien",
}


@dataclass(frozen=True)
class Order:
    """`seconds` is a guess until the agent has run. One that `needs_green` waits for the tests, and for their pass."""

    agent: AgentType[Any, Any]
    arguments: dict[str, Any]
    seconds: float
    needs_green: bool = False


class _Deadline(threading.Event):
    """Set when the caller gives up or the time is over, so that an agent and its processes end either way."""

    def __init__(self, caller: threading.Event, at: float) -> None:
        super().__init__()
        self._caller, self._at = caller, at

    def is_set(self) -> bool:
        return self._caller.is_set() or time.monotonic() >= self._at


def work(task: Task, request: CommandRequest) -> Outcome[Command]:
    book, deadline = Notebook.open(task), time.monotonic() + request.budget_seconds
    changed = sorted(book.tree.changes(request.changed_since))
    kinds = sorted({"tests" if book.tree.is_test_code(path) else PurePosixPath(path).suffix for path in changed})
    paid, took = book.tallies("agents-that-paid"), book.tallies("agents-seconds")

    def promise(order: Order) -> float:
        """The chance of a finding in such a change, for each second."""
        seconds, runs = took.get(order.agent.name, Tally(order.seconds, 1))
        return max(paid.get(f"{order.agent.name} {kind}", Tally()).rate for kind in kinds) / (1 + seconds / runs)

    orders = sorted(_orders(book, request, changed), key=lambda order: (order.needs_green, -promise(order)))
    findings: list[Finding] = []
    done: list[Assignment] = []
    for order in orders:
        name, began = order.agent.name, time.monotonic()
        task.control.progress(len(done), len(orders), name)
        if order.needs_green and any(finding.kind == test_executor.AGENT.name for finding in findings):
            done.append(Assignment(agent=name, status="skipped", summary="It needs passing tests."))
            continue
        status, summary, found = _carry_out(task, order, deadline)
        seconds = time.monotonic() - began
        findings += found
        done.append(Assignment(agent=name, status=status, seconds=round(seconds, 2), summary=summary))
        if status == "ran":
            book.count("agents-that-paid", {f"{name} {kind}": (bool(found), 1) for kind in kinds})
        if status in ("ran", "out-of-time"):
            book.count("agents-seconds", {name: (seconds, 1)})

    ran = sum(each.status == "ran" for each in done)
    headline = f"Changed files: {len(changed)}. Agents run: {ran} of {len(done)}. Findings: {len(findings)}."
    notes = [f"{each.agent} ({each.status}): {each.summary}" for each in done if each.status != "ran"]
    fields = report(book, headline, ranked(findings, {}), request.limit, notes, complete=not notes)
    return Outcome(Command(agents=done, **fields), True, headline)


def _orders(book: Notebook, request: CommandRequest, changed: Sequence[str]) -> Iterator[Order]:
    """Those that the goal names, else all that the changed files concern. The two costliest run only if named."""
    tree, since = book.tree, {"changed_since": request.changed_since}
    named = {agent for agent, words in _TOPICS.items() if re.search(words, request.goal, re.IGNORECASE)}
    present = [path for path in changed if path in tree.files and not (tree.root / path).is_symlink()]
    code = [path for path in present if path.endswith(CODE)]
    features = [path for path in present if requirements_validator.USUAL_FILES.search(path)]
    earlier = tree.at(request.changed_since).files
    documents = [p for p in present if p.endswith((".json", ".yaml", ".yml")) and _OPENAPI.search(tree.text(p))]
    tests = assess(tree, request.changed_since, None, {}).test_files(tree) if changed else []
    python_tests = [path for path in tests if path.endswith(PYTHON)]

    def on(paths: Sequence[str]) -> dict[str, Any]:
        return {"paths": paths if len(paths) <= MAX_PATHS else []}

    every = {"limit": 200}
    candidates = [
        (tests, Order(test_executor.AGENT, since, 3)),
        (present, Order(security_scanner.AGENT, on(present) | every, 2)),
        (code, Order(quality_analyzer.AGENT, on(code) | every, 1)),
        (features, Order(requirements_validator.AGENT, on(features) | every, 3)),
        *((p in earlier, Order(api_contract_validator.AGENT, since | every | {"document": p}, 1)) for p in documents),
        (tests and set(code) & set(tree.sources), Order(coverage_analyzer.AGENT, since | every, 10, True)),
        (named and tests, Order(flaky_test_hunter.AGENT, on(tests), 60, True)),
        (named and python_tests, Order(chaos_engineer.AGENT, on(python_tests), 60, True)),
    ]
    wanted = [order for applies, order in candidates if applies and (not named or order.agent.name in named)]
    yield from wanted
    if named and "test-executor" not in named and any(order.needs_green for order in wanted):
        yield candidates[0][1]


def _carry_out(task: Task, order: Order, deadline: float) -> tuple[str, str, list[Finding]]:
    if time.monotonic() >= deadline:
        return "skipped", "The budget was spent.", []
    control = Control(cancelled=_Deadline(task.control.cancelled, deadline))
    try:
        result = task.run(order.agent, order.agent.input(**order.arguments), control)
    except CancelledError:
        task.control.check()
        return "out-of-time", "The budget ran out.", []
    except AqeError as error:
        return "unavailable" if isinstance(error, UnavailableError) else "failed", str(error)[:500], []
    found = [replace(finding, kind=order.agent.name) for finding in _findings(result)]
    if not (result.ok or found):
        return "incomplete", " ".join(result.summary.split())[:500], []
    return "ran", result.summary.partition("\n")[0], found


def _findings(result: Any) -> Iterator[Finding]:
    for each in getattr(result, "findings", ()):
        yield Finding("", each.rule, each.file, each.line, each.message, each.priority)
    # One broken function fails many tests, which must not crowd out the other agents' findings.
    for failure in getattr(result, "failures", [])[:SHOWN_FAILURES]:
        message = failure.message[:200].partition("\n")[0]
        yield Finding("", "failing-test", failure.file, failure.line or 1, f"{failure.id}: {message}", 10)
    for gap in getattr(result, "gaps", ()):
        yield Finding("", "untested-change", gap.file, gap.line, f"No test runs {gap.uncovered}.", 1.5)
    for flake in getattr(result, "flaky", ()):
        yield Finding("", "flaky-test", flake.id.partition("::")[0], 1, f"{flake.id}: {flake.explanation}", 3)


AGENT = AgentType(
    name="fleet-commander",
    description="Runs the agents that a goal and a change call for, within a time budget, and ranks what they find.",
    input=CommandRequest,
    describe=lambda request: f"{request.goal[:200]}, since {request.changed_since}",
    work=work,
    capabilities=("orchestration",),
)
