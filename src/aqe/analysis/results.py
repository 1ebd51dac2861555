"""What a test run found, whichever runner made it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

Outcome = Literal["passed", "failed", "error", "skipped"]


@dataclass(frozen=True, slots=True)
class CaseResult:
    """One run of one test. Its id is `file::name` wherever the file is known."""

    id: str
    outcome: Outcome
    seconds: float = 0.0
    message: str = ""
    details: str = ""
    line: int | None = None
    passed_on_retry: bool = False

    @property
    def failed(self) -> bool:
        return self.outcome in ("failed", "error")

    @property
    def file(self) -> str:
        return file_of(self.id)


@dataclass(frozen=True)
class SuiteRun:
    """The results in the order that they ran. `stopped` says why some of the chosen tests did not.

    `interrupted` is the test that was running when the budget ran out.
    """

    cases: tuple[CaseResult, ...] = ()
    seconds: float = 0.0
    not_run: int = 0
    stopped: Literal["budget", "failure"] | None = None
    interrupted: str | None = None

    @property
    def failures(self) -> list[CaseResult]:
        return [case for case in self.cases if case.failed]

    def __add__(self, later: "SuiteRun") -> "SuiteRun":
        return SuiteRun(
            self.cases + later.cases,
            self.seconds + later.seconds,
            self.not_run + later.not_run,
            self.stopped or later.stopped,
            self.interrupted or later.interrupted,
        )


def file_of(test_id: str) -> str:
    return test_id.partition("::")[0]


def count_outcomes(cases: Iterable[CaseResult]) -> dict[str, Any]:
    seen = Counter(case.outcome for case in cases)
    return {
        "tests": seen.total(),
        "passed": seen["passed"],
        "failed": seen["failed"],
        "errors": seen["error"],
        "skipped": seen["skipped"],
    }
