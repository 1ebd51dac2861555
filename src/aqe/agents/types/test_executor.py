"""Runs a project's tests, and learns the order that finds failures soonest."""

from dataclasses import replace
from typing import Literal

from aqe.agents import history
from aqe.agents.fixes import failure_text, learn_fixes
from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.analysis.impact import Impact, assess
from aqe.analysis.ordering import Priority, Record
from aqe.analysis.results import CaseResult, SuiteRun, count_outcomes, file_of
from aqe.analysis.suites import Plan, find_suites, run_likeliest_first, run_suites
from aqe.analysis.tree import PYTHON, Tree
from aqe.models.analysis import Duration, Executed, ExecuteRequest, Failure, Note, Selection
from aqe.storage.evidence import read_history, stored_key

MAX_FAILURES = 20
EXPLAINED_FAILURES = 5
TRACE_LIMIT = 1500
FIRST_FILES = 3


def work(task: Task, request: ExecuteRequest) -> Outcome[Executed]:
    book = Notebook.open(task)
    tree, suites = book.tree, find_suites(book.tree, task.settings.python)
    plan = Plan(book.paths(request.paths), budget=request.budget_seconds, fail_fast=request.fail_fast)
    impact = None
    if request.changed_since is not None:
        impact = assess(tree, request.changed_since, None, history.what_broke(book.tallies(history.BROKE)))
        plan = replace(plan, skip=impact.unaffected(tree))
    # A run that goes to its end gains nothing from another order, and must agree with the runner's own verdict.
    if request.fail_fast or request.budget_seconds:
        plan = replace(plan, priority=replace(book.priority(), related=impact.related if impact else {}))

    task.control.progress(0, None, f"Running {' and '.join(suite.framework for suite in suites)}")
    if impact and not (impact.changes or impact.everything):
        run = SuiteRun()
    elif impact and plan.priority and plan.fail_fast and (likeliest := _likeliest_files(tree, impact, plan.priority)):
        run = run_likeliest_first(tree, suites, plan, likeliest, task.control)
    else:
        run = run_suites(tree, suites, plan, task.control)

    failures = _explain(book, run.failures[:MAX_FAILURES])
    book = book.after_running()
    if task.learning and task.settings.reasoning_enabled:
        learn_fixes(book, run, suites[0].framework)
    book.record_tests(run, whole=not plan.paths and (impact is None or impact.everything is not None))
    counts, status = count_outcomes(run.cases), _status(run)
    selection = _selection(tree, impact) if impact else None
    slowest = sorted(run.cases, key=lambda case: -case.seconds)[:5]
    headline = _headline(run, selection)
    result = Executed(
        ok=not run.failures and (counts["passed"] > 0 or (impact is not None and not run.stopped)),
        summary="\n".join([headline, *(f"{f.id}: {f.message.partition(chr(10))[0][:200]}" for f in failures[:5])]),
        status=status,
        frameworks=[suite.framework for suite in suites],
        seconds=round(run.seconds, 3),
        not_run=run.not_run,
        stopped_by=run.stopped,
        order="learned" if plan.priority else "runner",
        selection=selection,
        failures=failures,
        failures_left_out=len(run.failures) - len(failures),
        slowest=[Duration(id=case.id[:500], seconds=round(case.seconds, 4)) for case in slowest],
        **counts,
        **book.stamp,
    )
    position = next((number for number, case in enumerate(run.cases, 1) if case.failed), None)
    reflection = f"The first failure was test {position} of {len(run.cases) + run.not_run}." if position else ""
    reused = [f"the history of {len(plan.priority.risk)} tests"] if plan.priority and plan.priority.risk else []
    decided = result.ok or bool(run.failures)
    return Outcome(result, decided, headline, reflection, framework=suites[0].framework, reused=reused)


def _likeliest_files(tree: Tree, impact: Impact, priority: Priority) -> list[str]:
    """The few files most tied to the change or most prone to fail, where importing the others would take a while."""
    files = [path for path in impact.test_files(tree) if path.endswith(PYTHON)]
    worst: dict[str, float] = {}
    for test, risk in priority.risk.items():
        worst[file_of(test)] = max(risk, worst.get(file_of(test), 0))
    files.sort(key=lambda path: -worst.get(path, priority.unseen) - impact.related.get(path, 0))
    return files[:FIRST_FILES] if len(files) > 3 * FIRST_FILES else []


def _explain(book: Notebook, cases: list[CaseResult]) -> list[Failure]:
    if not cases:
        return []
    flaky = {test.test_id: test.cause for test in book.flaky_tests()}
    with book.task.database.read() as connection:
        earlier = read_history(connection, book.project, [case.id for case in cases])
    failures = []
    for number, case in enumerate(cases):
        frames, in_depth = history.frames(book.tree, case), number < EXPLAINED_FAILURES
        recall = in_depth and book.task.learning
        similar = book.task.bank.past_failures(failure_text(case), k=2) if recall else []
        failures.append(
            Failure(
                id=case.id[:500],
                file=case.file,
                line=next((line for file, line in frames if file == case.file), case.line),
                message=case.message[:600],
                seconds=round(case.seconds, 4),
                trace=_trace(case) if in_depth else None,
                raised_at=":".join(map(str, frames[0])) if frames else None,
                flaky=flaky.get(stored_key(case.id)),
                earlier_failures=Record(*earlier.get(case.id, ())).failures,
                similar_failures=[Note(id=m.id, title=m.title, content=m.content[:800]) for m in similar],
            )
        )
    return failures


def _trace(case: CaseResult) -> str:
    """Python puts the cause last, and JavaScript first."""
    return case.details[-TRACE_LIMIT:] if case.file.endswith(PYTHON) else case.details[:TRACE_LIMIT]


def _status(run: SuiteRun) -> Literal["passed", "failed", "incomplete", "no-tests"]:
    if run.failures:
        return "failed"
    if run.stopped:
        return "incomplete"
    return "passed" if any(case.outcome == "passed" for case in run.cases) else "no-tests"


def _selection(tree: Tree, impact: Impact) -> Selection:
    return Selection(
        changed_files=len(impact.changes),
        test_files=len(impact.test_files(tree)),
        of_test_files=len(tree.tests),
        everything_because=impact.everything,
    )


def _headline(run: SuiteRun, selection: Selection | None) -> str:
    counts = ", ".join(
        f"{count} {name}" for name, count in count_outcomes(run.cases).items() if count and name != "tests"
    )
    text = f"{counts} in {run.seconds:.2f} s." if counts else "No test ran."
    if run.interrupted:
        text += f" The time budget ran out during {run.interrupted[:200]}."
    elif run.stopped:
        text += " The time budget ran out." if run.stopped == "budget" else " Stopped at a failure."
    if selection and selection.everything_because:
        text += f" All tests were chosen: {selection.everything_because}"
    elif selection:
        text += f" The change can affect {selection.test_files} of {selection.of_test_files} test files."
    return text


AGENT = AgentType(
    name="test-executor",
    description="Runs pytest, jest or vitest: all tests or those that a change affects, the likeliest to fail first.",
    input=ExecuteRequest,
    describe=lambda request: f"Run the tests in {', '.join(request.paths[:5]) or 'the project'}",
    work=work,
    capabilities=("test-execution", "test-selection", "test-ordering"),
    tool="test_execute",
)
