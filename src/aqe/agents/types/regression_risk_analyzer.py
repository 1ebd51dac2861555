"""Finds the tests that a change can affect and its riskiest files, and learns which changes broke which tests."""

from aqe.agents import history
from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.analysis.impact import Impact, assess
from aqe.analysis.risk import FileRisk, rank_files
from aqe.models.release import Risk, RiskRequest, RiskyFile


def assess_change(book: Notebook, since: str, until: str | None) -> tuple[Impact, list[FileRisk]]:
    broke = history.what_broke(book.tallies(history.BROKE))
    impact = assess(book.tree, since, until, broke)
    return impact, rank_files(book.tree, impact, broke, book.task.control)


def work(task: Task, request: RiskRequest) -> Outcome[Risk]:
    book = Notebook.open(task)
    impact, files = assess_change(book, request.changed_since, request.until)
    tests = impact.test_files(book.tree)
    headline = (
        f"Changed files: {len(impact.changes)}. They can affect {len(tests)} of {len(book.tree.tests)} test files."
    )
    rows = [f"{file.file}: risk {file.risk:g} ({'; '.join(file.reasons)})" for file in files[:5]]
    first = [f"Run first: {', '.join(tests[:5])}"] if tests else []
    result = Risk(
        ok=True,
        summary="\n".join(filter(None, [headline, impact.everything, *rows, *first])),
        changed_files=len(impact.changes),
        files=[RiskyFile.model_validate(file) for file in files[: request.limit]],
        affected_test_files=len(tests),
        of_test_files=len(book.tree.tests),
        tests=tests[: 5 * request.limit],
        everything_because=impact.everything,
        **book.stamp,
    )
    return Outcome(result, True, headline, critique=impact.everything or "")


AGENT = AgentType(
    name="regression-risk-analyzer",
    description="From a git diff, finds the tests that it can affect and ranks the changed files by risk.",
    input=RiskRequest,
    describe=lambda request: f"Assess the risk of the changes since {request.changed_since}",
    work=work,
    capabilities=("change-impact", "test-selection"),
)
