"""The agents for security, contracts, test data, logs, requirements, pages and faults, and the one that leads them."""

from typing import Any

from pydantic import Field

from aqe.models import Name, Request, Result
from aqe.models.analysis import Budget, CodeFinding, Limit, Note, Paths, PathText, Report


class RatedFinding(CodeFinding):
    """One with an `id` can be rated with learn_feedback."""

    id: str | None = None
    dismissed: bool = False


class Findings(Report):
    findings: list[RatedFinding]
    findings_left_out: int
    notes: list[str]


class SecurityRequest(Request):
    paths: Paths = Field(default=[], description="Files or folders. Default: all.")
    output_file: PathText | None = Field(default=None, description="Write every finding here, as SARIF 2.1.0.")
    limit: Limit = 20


class Security(Findings):
    files: int
    skipped: dict[str, str]
    skipped_left_out: int


class ContractRequest(Request):
    document: PathText = Field(description="An OpenAPI document, in JSON or YAML.")
    previous: PathText | None = Field(default=None, description="An earlier document: report what breaks its clients.")
    changed_since: Name | None = Field(default=None, description="A git revision that holds the earlier document.")
    url: PathText | None = Field(default=None, description="The base URL of a running service to check.")
    writes: bool = Field(default=False, description="Also send POST, PUT, PATCH and DELETE, which change its data.")
    headers: dict[Name, PathText] = Field(default={}, description="Sent with each request, and never stored.")
    examples: int = Field(default=25, ge=1, le=1000, description="Requests for each operation.")
    seed: int = 0
    budget_seconds: Budget = 120
    limit: Limit = 20


class Contract(Findings):
    operations: int
    tried: list[str]


class DataRequest(Request):
    source: PathText = Field(description="A JSON Schema, an OpenAPI document, or a .sql file of CREATE TABLEs.")
    count: int = Field(default=5, ge=1, le=10_000, description="Valid records for each schema or table.")
    seed: int = 0
    output_file: PathText | None = Field(default=None, description="Write the records here as JSON, and return none.")


class Variant(Result):
    why: str
    record: Any


class Records(Result):
    valid: list[Any]
    boundary: list[Variant]
    invalid: list[Variant]


class Data(Findings):
    records: dict[str, Records]
    learned_values_used: int


class LogsRequest(Request):
    paths: Paths = Field(min_length=1, description="Log files: plain text or JSON lines.")
    report: PathText | None = Field(default=None, description="A coverage report. Default: the last analysed gaps.")
    limit: Limit = 20


class Incident(Result):
    template: str
    example: str
    count: int
    status: str
    file: str | None
    line: int | None
    function: str | None
    untested: bool | None
    fixed_by: list[str]
    lessons: list[Note]


class Incidents(Report):
    incidents: list[Incident]
    incidents_left_out: int
    new: int


class RequirementsRequest(Request):
    paths: Paths = Field(default=[], description="Files or folders. Default: .feature files and requirements*.md.")
    limit: Limit = 50


class Link(Result):
    id: str | None
    test: str
    by: str
    similarity: float | None


class Traced(Result):
    name: str
    file: str
    line: int
    links: list[Link]


class Requirements(Findings):
    requirements: list[Traced]
    requirements_left_out: int


class VisualRequest(Request):
    urls: list[PathText] = Field(min_length=1, max_length=50, description="Pages of a running site.")
    baselines: PathText = Field(default="tests/baselines", description="The folder of accepted screenshots.")
    accept: bool = Field(default=False, description="Make these screenshots the baselines.")
    width: int = Field(default=1280, ge=200, le=3840)
    limit: Limit = 20


class Page(Result):
    url: str
    baseline: str
    status: str
    changed_pixels: int = 0
    region: tuple[int, int, int, int] | None = None
    difference: str | None = None
    ignored: list[str]


class Visual(Findings):
    pages: list[Page]


class ChaosRequest(Request):
    paths: Paths = Field(default=[], description="pytest files, folders or file::test ids. Default: all.")
    experiments: int = Field(default=30, ge=1, le=1000, description="The most faults to inject, one in each run.")
    hang_seconds: Budget = Field(default=10, description="A test that takes this much longer than usual has hung.")
    budget_seconds: Budget = 300
    limit: Limit = 20


class Trial(Result):
    fault: str
    file: str
    line: int
    test: str
    outcome: str


class Chaos(Findings):
    experiments: list[Trial]
    not_tried: int


class CommandRequest(Request):
    goal: PathText = Field(default="check this change", description="Name topics to narrow it, such as security.")
    changed_since: Name = Field(default="HEAD", description="The git revision that the change starts from.")
    budget_seconds: Budget = 300
    limit: Limit = 20


class Assignment(Result):
    agent: str
    status: str
    seconds: float = 0
    summary: str


class Command(Findings):
    agents: list[Assignment]
