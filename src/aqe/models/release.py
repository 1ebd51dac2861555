"""Flakes, risk and performance, and the verdicts that rest on all the evidence."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from aqe.models import Name, Request, Result
from aqe.models.analysis import Budget, Limit, Paths, Report


class FlakesRequest(Request):
    paths: Paths = Field(default=[], description="Test files, folders or file::test ids. Default: all.")
    runs: int = Field(default=24, ge=2, le=1000, description="Runs that search for flakes. Explaining one takes more.")
    budget_seconds: Budget = 300
    seed: int | None = Field(default=None, description="Repeats the same orders and hash seeds.")


class FoundFlake(Result):
    id: str
    cause: Literal["chance", "order", "hash-seed", "time-zone", "unknown"]
    explanation: str
    rate: float
    interval: tuple[float, float]
    failures: int
    runs: int
    polluter: str | None
    needs: str | None
    message: str


class BrokenTest(Result):
    id: str
    message: str


class Flakes(Report):
    tests: int
    runs: int
    probes: dict[str, int]
    flaky: list[FoundFlake]
    always_failing: list[BrokenTest]
    left_out: int


class RiskRequest(Request):
    changed_since: Name = Field(default="HEAD", description="The git revision to compare with.")
    until: Name | None = Field(default=None, description="The revision to judge. Default: the working tree.")
    limit: Limit = 20


class RiskyFile(Result):
    file: str
    risk: float
    changed_lines: int
    untested: bool
    reasons: list[str]


class Risk(Report):
    changed_files: int
    files: list[RiskyFile]
    affected_test_files: int
    of_test_files: int
    tests: list[str]
    everything_because: str | None


class PerformanceRequest(Request):
    command: Annotated[str, Field(pattern=r"\S")] | Annotated[list[str], Field(min_length=1)] | None = Field(
        default=None, description="A command to time, run in the project without a shell."
    )
    paths: Paths = Field(default=[], description="A benchmark suite: test files or folders, each test timed by itself.")
    name: Name | None = Field(default=None, description="Names the stored baseline. Default: the command or the paths.")
    against: Name | None = Field(
        default=None, description="A git revision to run side by side. Default: the stored baseline."
    )
    update_baseline: bool = Field(default=False, description="Accept these times as the baseline.")
    tolerance_percent: float = Field(default=10, ge=1, le=1000, description="A smaller change is not reported.")
    budget_seconds: Budget = 300

    @model_validator(mode="after")
    def _one_thing_to_time(self) -> Self:
        if (self.command is None) == (not self.paths):
            raise ValueError("give either command or paths")
        return self


class Benchmark(Result):
    name: str
    verdict: Literal["slower", "faster", "unchanged", "inconclusive", "baseline"]
    seconds: float
    baseline_seconds: float | None = None
    ratio: float | None = None
    interval: tuple[float, float] | None = None


class Performance(Report):
    verdict: Literal["slower", "faster", "unchanged", "inconclusive", "baseline"]
    runs: int
    learned_noise: bool
    benchmarks: list[Benchmark]
    benchmarks_left_out: int


class GateRequest(Request):
    measure: bool = Field(
        default=False, description="First measure the tests, coverage, quality and flakes that are unknown."
    )


class GateCheck(Result):
    name: str
    status: Literal["pass", "fail", "unknown"]
    detail: str
    value: float | None
    threshold: float | None


class TrackRecord(Result):
    verdicts: int
    wrong_passes: int
    wrong_blocks: int


class Judged(Report):
    checks: list[GateCheck]
    record: TrackRecord


class Gate(Judged):
    verdict: Literal["pass", "fail", "unknown"]


class ReadinessRequest(GateRequest):
    changed_since: Name = Field(description="The revision that is deployed now.")
    until: Name | None = Field(default=None, description="The revision to deploy. Default: the working tree.")


class Readiness(Judged):
    decision: Literal["go", "no-go"]
    reasons: list[str]
    not_measured: list[str]
    riskiest_files: list[RiskyFile]
