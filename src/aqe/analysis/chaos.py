"""Failing or delaying one call of the product at a time while a test runs, and judging what the product did."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from aqe.analysis.findings import Finding
from aqe.analysis.results import file_of
from aqe.analysis.suites import Plan, Suite, run_suites
from aqe.analysis.tree import Tree
from aqe.errors import ProjectError
from aqe.runner.control import Control

_FAULTS = {
    "file-error": "this file cannot be opened",
    "file-delay": "this file is slow to open",
    "connection-refused": "this connection is refused",
    "network-stall": "the other side stops answering",
    "clock-set-back": "the clock is set back an hour",
}
_FAILURES = {
    "hang": ("never ends", 4.0),
    "swallowed-error": ("goes on with no exception and no logged warning", 3.0),
    "clock-dependence": ("fails", 2.0),
    "timing-dependence": ("fails", 2.0),
}
# These raise nothing, so only the test can show that they did harm.
_QUIET_FAULTS = {"clock-set-back": "clock-dependence", "file-delay": "timing-dependence"}
DELAY_SECONDS = 1.0


@dataclass(frozen=True)
class Experiment:
    """A fault at one line, and the quickest passing test that reaches it."""

    fault: str
    file: str
    line: int
    test: str
    seconds: float

    @property
    def key(self) -> str:
        return f"{self.fault} {self.file} {self.test}"

    def finding(self, outcome: str) -> Finding | None:
        if outcome not in _FAILURES:
            return None
        effect, priority = _FAILURES[outcome]
        message = f"When {_FAULTS[self.fault]}, {self.test} {effect}."
        return Finding("resilience", outcome, self.file, self.line, message, priority, self.key)


def find_experiments(
    tree: Tree, suite: Suite, paths: Sequence[str], budget: float, control: Control
) -> list[Experiment]:
    rows = [row for row in _run(tree, suite, Plan(paths, budget=budget), {"site": None}, control) if row["passed"]]
    if not rows:
        raise ProjectError("No test passed without faults.", "Mend the tests, check the paths, or raise the budget.")
    found: dict[tuple[str, str, int], Experiment] = {}
    for row in sorted(rows, key=lambda row: row["seconds"]):
        for fault, file, line in row["sites"]:
            found.setdefault((fault, file, line), Experiment(fault, file, line, row["test"], row["seconds"]))
    # A delay is the slowest to try, and the least likely to do harm.
    return [found[site] for site in sorted(found, key=lambda site: (site[0] == "file-delay", site))]


def conduct(tree: Tree, suite: Suite, trial: Experiment, hang_seconds: float, budget: float, control: Control) -> str:
    """What the fault led to: one of the failures, `raised`, `reported`, `unaffected` or `not-reached`."""
    delay = DELAY_SECONDS if trial.fault == "file-delay" else 0
    patience = hang_seconds + 2 * trial.seconds + delay
    job = {"site": [trial.fault, trial.file, trial.line], "hang_seconds": patience, "delay_seconds": delay}
    rows = _run(tree, suite, Plan([file_of(trial.test)], [trial.test], budget=budget), job, control)
    if not (rows and (row := rows[0])["injected"]):
        return "not-reached"
    if row["hung"]:
        return "hang"
    if trial.fault in _QUIET_FAULTS:
        return "unaffected" if row["passed"] else _QUIET_FAULTS[trial.fault]
    return "raised" if row["raised"] else "reported" if row["reported"] else "swallowed-error"


def _run(tree: Tree, suite: Suite, plan: Plan, job: dict[str, Any], control: Control) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory(prefix="aqe-chaos-") as folder:
        orders, output = Path(folder, "job.json"), Path(folder, "rows.jsonl")
        places = {
            "root": str(tree.root),
            "output": str(output),
            "sources": {str(tree.root / path): path for path in tree.sources},
            "tests": [str(tree.root / path) for path in tree.files if tree.is_test_code(path)],
        }
        orders.write_text(json.dumps(job | places), encoding="utf-8")
        output.touch()
        plan = replace(plan, serial=True, plugins=["aqe_chaos"], environment={"AQE_CHAOS": str(orders)})
        run_suites(tree, [suite], plan, control)
        return [json.loads(row) for row in output.read_text(encoding="utf-8").split("\n")[:-1]]
