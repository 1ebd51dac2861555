"""Running tests, and analysing coverage and quality."""

from typing import Annotated, Any, Literal

from pydantic import Field

from aqe.models import Name, Request, Result

PathText = Annotated[str, Field(min_length=1, max_length=4096)]
Paths = Annotated[list[PathText], Field(max_length=1000)]
Budget = Annotated[float, Field(gt=0, le=86_400)]
Limit = Annotated[int, Field(ge=1, le=200)]


class Report(Result):
    """What every analysis returns. `ok` is false when it found something that should fail a check."""

    ok: bool
    summary: str
    task_id: str
    code_state: str


class ExecuteRequest(Request):
    paths: Paths = Field(default=[], description="Test files, folders or file::test ids. Default: all.")
    changed_since: Name | None = Field(
        default=None, description="A git revision: run only what changes since it can affect."
    )
    budget_seconds: Budget | None = Field(
        default=None, description="Stop after this long; likeliest failures run first."
    )
    fail_fast: bool = Field(default=False, description="Stop at the first failure; likeliest failures run first.")
    agent_id: Name | None = None


class Note(Result):
    id: str
    title: str | None
    content: str


class Failure(Result):
    id: str
    file: str
    line: int | None
    message: str
    seconds: float
    trace: str | None
    raised_at: str | None
    flaky: str | None
    earlier_failures: int
    similar_failures: list[Note]


class Duration(Result):
    id: str
    seconds: float


class Selection(Result):
    changed_files: int
    test_files: int
    of_test_files: int
    everything_because: str | None


class Counts(Result):
    tests: int
    passed: int
    failed: int
    errors: int
    skipped: int


class Executed(Counts, Report):
    status: Literal["passed", "failed", "incomplete", "no-tests"]
    frameworks: list[str]
    seconds: float
    not_run: int
    stopped_by: Literal["budget", "failure"] | None
    order: Literal["runner", "learned"]
    selection: Selection | None
    failures: list[Failure]
    failures_left_out: int
    slowest: list[Duration]


class ImportRequest(Request):
    files: list[PathText] = Field(min_length=1, max_length=10_000, description="JUnit XML reports, oldest first.")


class Imported(Counts):
    reports: int
    already_imported: int
    flaky: int


class CoverageRequest(Request):
    report: PathText | None = Field(
        default=None,
        description="coverage.py JSON, LCOV, Cobertura, Istanbul or JaCoCo. Default: run the tests to measure.",
    )
    changed_since: Name | None = Field(
        default=None, description="A git revision: cover only the lines changed since it."
    )
    gaps_only: bool = Field(default=False, description="Leave out the figures of each file.")
    limit: Limit = 10
    agent_id: Name | None = None


class Covered(Result):
    found: int
    hit: int


class CoveredPart(Result):
    lines: Covered
    branches: Covered


class CoveredFile(CoveredPart):
    file: str


class Call(Result):
    tool: str
    arguments: dict[str, Any]


class CoverageGap(Result):
    file: str
    function: str | None
    line: int
    uncovered: str
    missed_lines: int
    missed_branches: int
    risk: float
    reasons: list[str]
    suggestions: list[Note] = Field(default_factory=list)
    close_with: Call | None = None


class Coverage(CoveredPart, Report):
    source: str
    stale: bool
    changed: CoveredPart | None
    gaps: list[CoverageGap]
    gaps_left_out: int
    files: list[CoveredFile]
    files_left_out: int
    notes: list[str]


class CodeRequest(Request):
    paths: Paths = Field(default=[], description="Files or folders. Default: the whole project.")
    limit: Limit = 20


class QualityRequest(CodeRequest):
    agent_id: Name | None = None


class CodeFinding(Result):
    kind: str
    rule: str
    file: str
    line: int
    message: str
    priority: float


class Findings(Report):
    files: int
    findings: list[CodeFinding]
    findings_left_out: int


class MeasuredFunction(Result):
    file: str
    name: str
    line: int
    complexity: int
    lines: int
    parameters: int


class Complexity(Findings):
    function_count: int
    mean_complexity: float
    max_complexity: int
    functions: list[MeasuredFunction]


class QualityFigures(Result):
    lint_findings: int | None
    duplication_percent: float
    complex_functions: int
    max_complexity: int
    weak_tests: int


class Quality(Findings):
    metrics: QualityFigures
    trend: QualityFigures | None
    linters: list[str]
    notes: list[str]
