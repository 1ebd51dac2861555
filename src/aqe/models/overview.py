"""The project at a glance, and the state of its installation."""

from typing import Literal

from aqe.models import Result
from aqe.models.fleet import PastTask


class ReviewedTask(PastTask):
    success: bool
    duration_ms: int
    reflection: str
    critique: str
    reused: list[str]


class Flaky(Result):
    test_id: str
    cause: str
    failures: int
    runs: int
    explanation: str


class Overview(Result):
    project: str
    database: str
    tasks: list[ReviewedTask]
    flaky_tests: list[Flaky]
    flaky_total: int


class Check(Result):
    name: str
    state: Literal["ok", "note", "fault"]
    detail: str
    remedy: str | None = None


class Diagnosis(Result):
    ok: bool
    checks: list[Check]
