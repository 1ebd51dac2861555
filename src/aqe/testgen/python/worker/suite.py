"""Runs existing pytest files against the instrumented module: what do they reach, and which mutants do they kill?"""

import os
import time
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from . import probes
from .execute import Executor
from .loading import Subject
from .verify import pytest_arguments

TEST_SECONDS = 5.0


class Survey:
    """A pytest plugin that takes over the test loop."""

    def __init__(self, subject: Subject, executor: Executor, places: list[int], request: dict[str, Any]) -> None:
        self.reached: set[int] = set()
        self.reached_by_failures: dict[str, list[int]] = {}
        self.killed: list[int] = []
        self.failures: dict[str, str] = {}
        self._subject, self._executor, self._places = subject, executor, places
        self._deadline = time.monotonic() + request["seconds"]
        self._replacing = request["replacing"]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.failures[report.nodeid] = report.longreprtext.strip().splitlines()[-1].removeprefix("E").strip()

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        passing: dict[str, list[tuple[pytest.Item, set[int], int]]] = {}
        for item in session.items:
            if time.monotonic() < self._deadline:
                probes.hits.clear()
                probes.hits.update(self._executor.at_import)
                if (failure := self._run(item, 10**9, TEST_SECONDS)) is None:
                    passing.setdefault(_function(item.nodeid), []).append((item, set(probes.hits), 10**9 - probes.fuel))
                elif failure:
                    self.failures[item.nodeid] = failure
                    self.reached_by_failures[item.nodeid] = sorted(probes.hits)
        # A failing row is replaced with its whole test function, so its siblings then count for nothing either.
        broken = set(map(_function, self.failures if self._replacing else ()))
        tests = [test for function, rows in passing.items() if function not in broken for test in rows]
        self.reached = {place for _, hits, _ in tests for place in hits if place < probes.FIRST_FEATURE}
        for mutant, place in enumerate(self._places):
            with self._subject.mutants.active(mutant):
                for at, (item, hits, fuel) in enumerate(tests):
                    if place in hits and time.monotonic() < self._deadline and self._run(item, 2000 + 20 * fuel, 1.0):
                        self.killed.append(mutant)
                        tests.insert(0, tests.pop(at))  # neighbouring mutants tend to die by the same test
                        break
        return True

    def _run(self, item: pytest.Item, fuel: int, seconds: float) -> str | None:
        """None if the test passes, else its message; an empty one if it says nothing about the module."""
        reports: list[pytest.TestReport] = []
        probes.fuel, self._executor.guard.tripped = fuel, None
        if self._executor.attempt(lambda: reports.extend(runtestprotocol(item, log=False)), seconds):
            return "did not finish"
        if self._executor.guard.tripped or any(report.skipped for report in reports):
            return ""
        failed = next((report for report in reports if report.failed), None)
        return None if failed is None else (str(failed.longrepr) or "failed")[:300]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> pytest.TestReport | None:
        """Skip the formatting of tracebacks, which would take most of the time."""
        if call.excinfo is None or call.excinfo.errisinstance((pytest.skip.Exception, pytest.xfail.Exception)):
            return None
        return pytest.TestReport(item.nodeid, item.location, {}, "failed", call.excinfo.exconly(), call.when)


def survey(subject: Subject, executor: Executor, places: list[int], request: dict[str, Any]) -> dict[str, Any]:
    plugin = Survey(subject, executor, places, request)
    os.chdir(request["project"])
    arguments = pytest_arguments(request["files"], executor.guard.scratch)
    pytest.main([*arguments, "--continue-on-collection-errors"], [plugin])
    return {
        "reached": sorted(plugin.reached),
        "killed": plugin.killed,
        "failures": plugin.failures,
        "reached_by_failures": plugin.reached_by_failures,
    }


def _function(test: str) -> str:
    return test.partition("[")[0]
