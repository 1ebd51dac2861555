"""Runs a test file with the project's own jest or vitest, under guard, and reads its verdict and coverage."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aqe.errors import ProjectError
from aqe.runner.control import Control
from aqe.runner.node import JsFramework, find_package, package_command, package_version
from aqe.runner.process import run
from aqe.testgen.javascript.tools import NodeJs, installed
from aqe.testgen.language import Verdict

VERIFY_SECONDS = 120
EVERY_ROW = 200  # a test that is not a table may still hold many cases, and they fail together
ISTANBUL, PROVIDER = "@vitest/coverage-istanbul", Path(__file__).with_name("provider.mjs")
_ROW = re.compile(r"(.*?)(?: \(row (\d+)\))?")


@dataclass(frozen=True)
class Runner:
    """`folder` is the package whose settings the runner uses."""

    framework: JsFramework
    folder: Path
    node: NodeJs
    native_modules: bool
    control: Control

    def verify(self, files: Sequence[Path], source: Path, scratch: Path) -> Verdict:
        """The first file is the one on trial; the others only add to the coverage."""
        command = package_command(self.folder, self.framework)[1:]
        # A runner starts its compiler, such as esbuild, from the project's packages.
        helpers = [
            path.resolve() for up in (self.folder, *self.folder.parents) if (path := up / "node_modules").is_dir()
        ]
        launch = self.node.guarded(scratch, 2, helpers=helpers)
        out = launch.cwd.parent
        only = "**/" + re.sub(r"[^\w.-]", "?", source.name)
        options, variables = (self._jest(out, only), {}) if self.framework == "jest" else self._vitest(out, only)
        flags = ["--experimental-vm-modules"] if self.framework == "jest" and self.native_modules else []
        argv = [*launch.argv, *flags, *command, *options, f"--outputFile={out / 'report.json'}", *files]
        done = run(argv, cwd=self.folder, env={**launch.env, **variables}, timeout=VERIFY_SECONDS, control=self.control)
        suites = _read(out / "report.json").get("testResults", [])
        suite = next((suite for suite in suites if Path(suite["name"]) == files[0]), None)
        is_empty = "describe(" not in files[0].read_text(encoding="utf-8")
        if not is_empty and (suite is None or not suite["assertionResults"]):
            said = (suite or {}).get("message") or done.stderr + done.stdout or f"It ended with status {done.code}."
            how = f"did not finish in {VERIFY_SECONDS} s" if done.timed_out else "could not run the tests"
            raise ProjectError(
                f"{self.framework} {how}:\n{said.strip()[:1500]}\n",
                f"Check that {self.framework} can run a test of this file, at this place and without the network;"
                " outputFile sets another place.",
            )
        results = suite["assertionResults"] if suite else []
        coverage = _read(out / "coverage" / "coverage-final.json").get(str(source))
        if coverage is None and results:
            raise ProjectError(
                f"{self.framework} measured no coverage of {source.name}. {done.stderr.strip()[-600:]}",
                "Check that its coverage settings do not leave the file out.",
            )
        return Verdict(len(results), _failures(results), *(_branches(coverage) if coverage else (0.0, [])))

    def _jest(self, out: Path, only: str) -> list[str]:
        return [
            *("--json", "--ci", "--runInBand", "--watchman=false", "--reporters=default", "--forceExit", "--bail=0"),
            *("--coverage", "--coverageReporters=json", "--coverageThreshold={}", f"--collectCoverageFrom={only}"),
            *(f"--coverageDirectory={out / 'coverage'}", f"--cacheDirectory={out / 'cache'}", "--runTestsByPath"),
        ]

    def _vitest(self, out: Path, only: str) -> tuple[list[str], dict[str, str]]:
        """Its options, and the environment variables that they need."""
        version = package_version(self.folder, "vitest")
        options = ["run", "--reporter=json", "--reporter=dot", "--no-cache", "--pool=threads", "--no-file-parallelism"]
        if tuple(map(int, version.split(".")[:2])) >= (3, 1):
            options.append("--configLoader=runner")  # the default writes a compiled copy into the project
        options += ["--coverage.enabled", "--coverage.reporter=json", "--coverage.reportOnFailure"]
        options += [f"--coverage.include={only}", f"--coverage.reportsDirectory={out / 'coverage'}"]
        if own := [name for name in ("v8", "istanbul") if find_package(self.folder, f"@vitest/coverage-{name}")]:
            return [*options, f"--coverage.provider={own[0]}"], {}
        lent = installed({ISTANBUL: version}, self.control) / ISTANBUL / "dist" / "index.js"
        options += ["--coverage.provider=custom", f"--coverage.customProviderModule={PROVIDER}"]
        return options, {"AQE_COVERAGE_PROVIDER": str(lent)}


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_text(encoding="utf-8"))) if path.is_file() else {}


def _failures(results: Sequence[dict[str, Any]]) -> dict[tuple[str, int], str]:
    failures: dict[tuple[str, int], str] = {}
    for result in results:
        if result["status"] != "passed" and (found := _ROW.fullmatch(result["title"])):
            name = " ".join([*filter(None, result["ancestorTitles"]), found[1]])
            why = "\n".join(result["failureMessages"])[:300] or result["status"]
            failures |= {(name, row): why for row in ([int(found[2])] if found[2] else range(EVERY_ROW))}
    return failures


def _branches(coverage: dict[str, Any]) -> tuple[float, list[tuple[int, int]]]:
    """The share of branches taken, and the lines of those that were not."""
    counts = [count for arms in coverage["b"].values() for count in arms]
    missing = []
    for key, arms in coverage["b"].items():
        branch = coverage["branchMap"][key]
        for count, arm in zip(arms, branch["locations"], strict=False):
            if not count:
                lines = {branch["loc"]["start"]["line"], arm["start"].get("line")}
                missing += [(line, line) for line in lines if line]
    return (sum(count > 0 for count in counts) / len(counts) if counts else 1.0), missing
