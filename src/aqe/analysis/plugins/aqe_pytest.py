"""Loaded into the user's pytest: follows the plan in AQE_PLAN, and writes each result as a line of JSON.

It runs in the user's interpreter, so it needs only pytest and the standard library of Python 3.8.
"""

from __future__ import annotations

import json
import math
import os
import re
import signal
import sys
import threading
import time
import zlib
from pathlib import Path
from typing import Any, Generator  # noqa: UP035

import pytest
from aqe_schedule import Schedule

PLAN = json.loads(Path(os.environ["AQE_PLAN"]).read_text(encoding="utf-8"))
ROOT = Path(PLAN["root"])
SKIPPED_FILES = frozenset(PLAN["skip"])
# The tests of such a file may rely on each other, or share a costly fixture, so they keep their order.
SHARES_STATE = re.compile(
    r"^\s*global |scope\s*=\s*[\"'](module|class)|set_?up_?(class|module)|mark\.(order|dependency|incremental)"
    r"|^ {0,4}\w+(: .*)? = (\[\]|\{\}|\w+\(\))$",
    re.MULTILINE | re.IGNORECASE,
)

if not PLAN["bytecode"]:
    sys.dont_write_bytecode = True
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"


def relative(path: object) -> str:
    return os.path.relpath(str(path), ROOT)


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Generator[None, Any, None]:
    # pytest-cov would write reports into the project, and take the tracer from our own measurement.
    early_config.known_args_namespace.cov_source = []
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Generator[None, Any, None]:
    config.option.xmlpath = None
    config.option.maxfail = 1 if PLAN["fail_fast"] else 0
    config.option.continue_on_collection_errors = True
    config.option.lf = config.option.stepwise = False
    if PLAN["serial"] and hasattr(config.option, "numprocesses"):
        config.option.numprocesses, config.option.dist = 0, "no"
    yield


def pytest_configure(config: Any) -> None:
    config.pluginmanager.register(Follower(config))


class Follower:
    def __init__(self, config: Any) -> None:
        self.rootdir = config.rootpath
        # Under xdist the controller hears every result, and each worker only orders its tests.
        self.output = None if hasattr(config, "workerinput") else Path(PLAN["output"]).open("a", encoding="utf-8")  # noqa: SIM115
        self.running: dict[str, dict[str, Any]] = {}
        self.files: dict[str, str] = {}
        self.timer = None
        self.dumps = json.dumps  # A test may patch the module.
        if self.output and PLAN["deadline"]:
            # An interrupt, unlike a kill, lets fixtures clean up.
            self.timer = threading.Timer(PLAN["deadline"] - time.time(), os.kill, (os.getpid(), signal.SIGINT))
            self.timer.daemon = True
            signal.signal(signal.SIGINT, signal.default_int_handler)
            self.timer.start()

    def write(self, **event: Any) -> None:
        if self.output:
            self.output.write(self.dumps(event) + "\n")
            self.output.flush()

    def test_id(self, nodeid: str) -> str:
        """pytest's ids start at its rootdir, which need not be the project."""
        file, separator, name = nodeid.partition("::")
        if file not in self.files:
            self.files[file] = relative(self.rootdir / file)
        return self.files[file] + separator + name

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return (bool(SKIPPED_FILES) and relative(collection_path) in SKIPPED_FILES) or None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> Generator[None, Any, None]:
        yield
        by_id = {self.test_id(item.nodeid): item for item in items}
        ids = [test for test in by_id if test.partition("::")[0] not in SKIPPED_FILES]
        if PLAN["tests"] is not None:
            wanted = set(PLAN["tests"])
            ids = [test for test in ids if test in wanted]
        self.write(event="collected", count=len(ids))
        if PLAN["shuffle"] == 0:
            ids.reverse()
        elif PLAN["shuffle"] is not None:
            ids = shuffled(ids, PLAN["shuffle"])
        elif PLAN["priority"]:
            # The workers of xdist must all arrive at one order, so no clock has a part in it.
            budget = (PLAN["budget"] or math.inf) * getattr(config, "workerinput", {}).get("workercount", 1)
            schedule = Schedule(ids, PLAN["priority"], whole_files(ids), budget)
            ids = schedule.fixed_order()
            config.pluginmanager.register(Adapter(schedule, {test: by_id[test] for test in ids}))
        if ids != list(by_id):
            items[:] = [by_id[test] for test in ids]

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed or report.skipped:
            outcome = "error" if report.failed else "skipped"
            self.write(event="case", id=self.test_id(report.nodeid), outcome=outcome, **explain(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.write(event="start", id=self.test_id(nodeid))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        # pytest-benchmark repeats a function until a set time has passed, so the test's own duration says nothing.
        measured = getattr((getattr(item, "funcargs", None) or {}).get("benchmark"), "stats", None)
        if PLAN["timing"] and call.when == "call" and hasattr(measured, "stats"):
            report.duration = measured.stats.median  # type: ignore[union-attr]

    def pytest_runtest_logreport(self, report: Any) -> None:
        case = self.running.setdefault(report.nodeid, {"outcome": "passed", "seconds": 0.0})
        is_subtest = hasattr(report, "context")
        if not is_subtest and (report.when == "call" or not PLAN["timing"]):
            case["seconds"] += report.duration
        if report.outcome == "rerun":
            case["passed_on_retry"] = True
        elif report.failed and case["outcome"] in ("passed", "skipped"):
            case.update(explain(report), outcome="failed" if report.when == "call" else "error", passed_on_retry=False)
            case["line"] = None if report.location[1] is None else report.location[1] + 1
        elif report.skipped and not is_subtest and case["outcome"] == "passed":
            case["outcome"] = "skipped"
        # xdist reports a crashed worker's test with no phase, and no teardown follows.
        if report.when not in ("setup", "call"):
            self.write(event="case", id=self.test_id(report.nodeid), **self.running.pop(report.nodeid))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if self.timer:
            self.timer.cancel()
        self.write(event="end", interrupted=exitstatus == pytest.ExitCode.INTERRUPTED)

    def pytest_unconfigure(self) -> None:
        if self.output:
            self.output.close()


class Adapter:
    """Runs the tests in pytest's place, and chooses each batch once the verdict of the one before is in."""

    def __init__(self, schedule: Schedule, items: dict[str, Any]) -> None:
        self.schedule, self.items = schedule, items
        self.ending: Any = None
        self.upcoming: Any = None
        self.failures_before = 0
        self.clock = time.time  # A test may patch the module.

    def choose(self) -> Any:
        """The first test of the batch that is best now."""
        self.upcoming = self.schedule.peek(PLAN["deadline"] - self.clock() if PLAN["deadline"] else math.inf)
        return self.upcoming and self.items[self.upcoming.tests[0]]

    def pytest_runtestloop(self, session: Any) -> bool | None:
        hooks = session.config.hook
        loops = [h for h in hooks.pytest_runtestloop.get_hookimpls() if not (h.hookwrapper or getattr(h, "wrapper", 0))]
        # A loop beside pytest's and this one, such as that of xdist, gets the fixed order.
        if len(loops) > 2 or session.config.option.collectonly or session.items != list(self.items.values()):
            return None
        self.choose()
        while batch := self.upcoming:
            batch.taken, self.failures_before = True, session.testsfailed
            for following, test in enumerate(batch.tests, 1):
                self.ending = batch if following == len(batch.tests) else None
                nextitem = self.choose() if self.ending else self.items[batch.tests[following]]
                hooks.pytest_runtest_protocol(item=self.items[test], nextitem=nextitem)
                if session.shouldfail:
                    raise session.Failed(session.shouldfail)
                if session.shouldstop:
                    raise session.Interrupted(session.shouldstop)
        return True

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self, item: Any) -> None:
        """pytest kept the fixtures of the test that was expected next. If that changes, those not needed go too.

        After a teardown that fails this is not called, and the expected test stays next.
        """
        if self.ending:
            self.schedule.observe(self.ending, item.session.testsfailed > self.failures_before)
            self.ending = None
            item.session._setupstate.teardown_exact(self.choose())


def explain(report: Any) -> dict[str, Any]:
    details = report.longreprtext
    crash = getattr(report.longrepr, "reprcrash", None)
    errors = [row[1:].strip() for row in details.splitlines() if row.startswith("E ")]
    return {"message": crash.message if crash else (errors or [details])[-1], "details": details[-8000:]}


def shuffled(ids: list[str], seed: int) -> list[str]:
    """Any subset keeps its relative order under the same seed, which the search for a polluter relies on."""
    return sorted(ids, key=lambda test: hash((zlib.crc32(test.encode(errors="replace")), seed)))


def whole_files(ids: list[str]) -> set[str]:
    files = (file for file in {test.partition("::")[0] for test in ids} if (ROOT / file).is_file())
    sharing = (f for f in files if SHARES_STATE.search((ROOT / f).read_text(encoding="utf-8", errors="replace")))
    return {*sharing, *PLAN["priority"]["whole"]}
