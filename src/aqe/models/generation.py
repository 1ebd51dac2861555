"""Test generation."""

from typing import Annotated, Literal

from pydantic import Field

from aqe.models import Name, Request, Result

FilePath = Annotated[str, Field(min_length=1, max_length=4096)]


class GenerateRequest(Request):
    target_file: FilePath = Field(description="A source file, or a folder of them.")
    framework: Literal["pytest", "jest", "vitest"] | None = None
    agent_id: Name | None = None
    output_file: FilePath | None = None
    budget_seconds: float | None = Field(default=None, gt=0, le=600, description="For each file. Default 10.")
    budget_executions: int | None = Field(
        default=None, ge=1, le=1_000_000, description="Alone, it lifts the time limit."
    )
    seed: int = 0
    gaps_only: bool = Field(default=False, description="Write only what the project's tests miss.")
    candidates: list[Annotated[str, Field(min_length=1, max_length=10_000)]] = Field(
        default=[], max_length=100, description="Calls or short snippets to try, such as parse('1.2')."
    )
    accept_changes: bool = Field(default=False, description="Replace earlier generated tests that now fail.")


class Uncovered(Result):
    file: str
    line: int
    function: str
    condition: str
    nearest_input: str | None


class SuspectedBug(Result):
    file: str
    kind: str
    function: str
    line: int | None
    call: str
    detail: str


class ChangedBehaviour(Result):
    file: str
    test: str
    message: str
    replaced: bool


class Skipped(Result):
    file: str
    name: str
    reason: str


class CandidateOutcome(Result):
    kept: bool
    reason: str


class PatternUsed(Result):
    id: str
    title: str
    found: int


class Reused(Result):
    what: str
    executions: int
    found: int


class ModuleSummary(Result):
    file: str
    test_file: str | None
    tests: int
    branch_coverage: float
    mutation_score: float


class Generated(Result):
    """For a folder, counts are sums, shares are means, and `modules` has each file's own."""

    task_id: str
    summary: str
    framework: str
    test_file: str | None
    tests: int
    new_tests: int
    branch_coverage: float
    mutation_score: float
    executions: int
    uncovered: list[Uncovered]
    suspected_bugs: list[SuspectedBug]
    changed_behaviour: list[ChangedBehaviour]
    skipped: list[Skipped]
    candidates: list[CandidateOutcome] = Field(default_factory=list)
    patterns_used: list[PatternUsed]
    reused: list[Reused] = Field(default_factory=list)
    modules: list[ModuleSummary] = Field(default_factory=list)
    left_out: dict[str, int] = Field(default_factory=dict)
