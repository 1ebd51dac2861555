"""Runs a test file with the project's own pytest, under the guard and coverage.py, and prints the outcome as JSON."""

import importlib.util
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .guard import Guard


def pytest_arguments(files: list[str], scratch: str) -> list[str]:
    # The project's `addopts` may start workers, write reports or run a second coverage measurement.
    unset = ["-o", "addopts=", "-o", "log_file=", "-p", "no:cacheprovider"]
    return [*files, *unset, "-q", "--capture=sys", f"--basetemp={scratch}/pytest-{os.getpid()}"]


def main(settings: dict[str, Any]) -> None:
    channel = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    guard = Guard(settings["scratch"], settings["project"])
    guard.install()
    import pytest

    class Recorder:
        def __init__(self) -> None:
            self.outcomes: dict[str, str] = {}  # of the file's tests: empty for a pass
            self.broken: list[str] = []

        def pytest_collectreport(self, report: pytest.CollectReport) -> None:
            if report.failed and settings["files"][0].endswith(report.nodeid):
                self.broken.append(report.longreprtext[-1500:])

        @pytest.hookimpl(trylast=True)
        def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
            if settings["backwards"]:
                items.reverse()

        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_makereport(self, item: pytest.Item) -> Iterator[None]:
            report = (yield).get_result()  # type: ignore[attr-defined]
            if str(item.path) == settings["files"][0]:
                crash = getattr(report.longrepr, "reprcrash", None)
                problem = guard.tripped or ("" if report.passed else getattr(crash, "message", report.outcome))
                name = getattr(item, "originalname", item.name)
                row = next(iter(item.callspec.indices.values()), 0) if hasattr(item, "callspec") else 0
                self.outcomes[f"{name}/{row}"] = self.outcomes.get(f"{name}/{row}") or problem[:300]

        def pytest_runtest_setup(self) -> None:
            guard.tripped = None

    recorder = Recorder()
    meter = _meter(settings) if settings["coverage"] else None
    code = pytest.main(
        [*pytest_arguments(settings["files"], settings["scratch"]), "--continue-on-collection-errors"], [recorder]
    )
    result: dict[str, Any] = {"code": int(code), "outcomes": recorder.outcomes, "broken": recorder.broken}
    if meter:
        meter.stop()
        report = Path(settings["scratch"], f"coverage-{os.getpid()}.json")
        meter.json_report([settings["path"]], outfile=str(report))
        (result["coverage"],) = json.loads(report.read_bytes())["files"].values()
    channel.write(json.dumps(result))
    channel.flush()
    os._exit(0)  # threads that the tests left behind must not hold the process


def _meter(settings: dict[str, Any]) -> Any:
    """The project's coverage.py if it has one, else ours, which falls back to pure Python on another version."""
    if importlib.util.find_spec("coverage") is None:
        spec = importlib.util.spec_from_file_location("coverage", settings["coverage"])
        assert spec is not None and spec.loader is not None
        sys.modules["coverage"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["coverage"])
    import coverage

    meter = coverage.Coverage(data_file=None, branch=True, config_file=False, include=[settings["path"]])
    meter.set_option("run:disable_warnings", ["no-ctracer", "no-data-collected", "already-imported"])
    meter.start()
    return meter
