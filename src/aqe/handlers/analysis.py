"""Running tests, importing their history, and analysing coverage and quality."""

from aqe.app import App
from aqe.handlers.operation import operation
from aqe.models.analysis import (
    Coverage,
    CoverageRequest,
    Executed,
    ExecuteRequest,
    Imported,
    ImportRequest,
    Quality,
    QualityRequest,
)
from aqe.runner.control import Control


@operation("test_execute", executes=True)
def execute(app: App, request: ExecuteRequest, control: Control) -> Executed:
    """Run the project's pytest, jest or vitest tests. Each failure comes with its place, and with similar past
    failures and their fixes. After an edit, changedSince "HEAD" with failFast finds a break soonest."""
    from aqe.agents.types.test_executor import AGENT

    return app.registry.run(AGENT, request, control, agent=request.agent_id)


@operation("coverage_analyze", executes=True)
def analyze_coverage(app: App, request: CoverageRequest, control: Control) -> Coverage:
    """Measure line and branch coverage, or read a report, to decide what to test next. Gaps are ranked by risk, each
    with stored patterns and the test_generate call that closes it."""
    from aqe.agents.types.coverage_analyzer import AGENT

    return app.registry.run(AGENT, request, control, agent=request.agent_id)


@operation("quality_analyze", executes=True)
def analyze_quality(app: App, request: QualityRequest, control: Control) -> Quality:
    """Before a review or a commit: run the project's linter and find duplicated code, complex functions and weak
    tests. Returns ranked findings and the trend since the last run."""
    from aqe.agents.types.quality_analyzer import AGENT

    return app.registry.run(AGENT, request, control, agent=request.agent_id)


@operation("test_import", executes=True, idempotent=True, tool=False)
def import_history(app: App, request: ImportRequest, control: Control) -> Imported:
    """Add JUnit XML reports from CI to the test history, each as one run. A report is never counted twice."""
    from aqe.agents.junit_import import import_reports

    return import_reports(app.database, app.settings, request.files, control)
