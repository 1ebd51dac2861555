"""Measuring coverage, and ranking what it leaves out by the harm that a fault there could do."""

import math
import posixpath
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from aqe.analysis.complexity import Function, functions_in, heat
from aqe.analysis.findings import Tally
from aqe.analysis.git import Churn
from aqe.analysis.reports.coverage import read_coverage
from aqe.analysis.reports.covered import CoverageReport, FileCoverage, Ratio, count_branches, count_lines
from aqe.analysis.results import SuiteRun
from aqe.analysis.suites import COVERAGE_FILE, Plan, Suite, run_suites
from aqe.analysis.tree import Tree
from aqe.errors import ProjectError
from aqe.rules import RULES_FILE
from aqe.runner.control import Control

# Reading functions is the slow part, so only the files with most at stake are split into them.
MAX_FILES = 300
MAX_RANGES = 12


@dataclass(frozen=True)
class Gap:
    """What one function leaves uncovered. `function` is None for the rest of a file, or where its source is absent."""

    file: str
    function: str | None
    line: int
    end_line: int
    uncovered: str
    missed_lines: int
    missed_branches: int
    complexity: int | None
    risk: float
    reasons: list[str]

    @property
    def key(self) -> str:
        return f"{self.file}::{self.function or ''}"


@dataclass(frozen=True)
class Past:
    """`failures` counts, by file, the test failures that passed through it; `mattered`, by key, those inside a gap."""

    churn: Churn
    failures: Mapping[str, Tally]
    mattered: Mapping[str, Tally]


def measure_coverage(tree: Tree, suites: Sequence[Suite], control: Control) -> tuple[CoverageReport, SuiteRun]:
    reports, total = [], SuiteRun()
    for suite in suites:
        with tempfile.TemporaryDirectory(prefix="aqe-coverage-") as scratch:
            folder = Path(scratch, "report")
            folder.mkdir()
            ran = run_suites(tree, [suite], Plan(coverage=folder, serial=suite.framework == "pytest"), control)
            if (folder / COVERAGE_FILE).exists():
                reports.append(read_coverage(folder / COVERAGE_FILE))
            elif ran.cases:
                cause = ran.failures[-1].message[:300] if ran.failures else "it found no source file to measure."
                raise ProjectError(f"{suite.framework} wrote no coverage: {cause}", "Mend that, or give a report.")
            total += ran
    joined = CoverageReport(
        "+".join(report.format for report in reports),
        [file for report in reports for file in report.files],
        sum((report.lines for report in reports), Ratio()),
        sum((report.branches for report in reports), Ratio()),
    )
    return joined, total


def in_project(tree: Tree, report: CoverageReport) -> list[FileCoverage]:
    """The report's files under the paths that they have here, though it may come from another machine."""
    by_name: dict[str, list[str]] = defaultdict(list)
    for path in tree.files:
        by_name[posixpath.basename(path)].append(path)

    def locate(path: str) -> str:
        if path in tree.files and not report.roots:
            return path
        for written in (*(posixpath.join(root, path) for root in report.roots), path):
            full = "/" + posixpath.normpath(written).lstrip("/")
            if inside := [ours for ours in by_name.get(posixpath.basename(path), ()) if full.endswith(f"/{ours}")]:
                return max(inside, key=len)
        # JaCoCo's paths start below the source folder.
        longer = [ours for ours in by_name.get(posixpath.basename(path), ()) if ours.endswith(f"/{path}")]
        return longer[0] if len(longer) == 1 else path

    return [replace(file, path=locate(file.path)) for file in report.files]


def is_current(tree: Tree, report: Path, files: Iterable[FileCoverage]) -> bool:
    """Whether a report can describe the code as it is: it is about this project, and newer than all of its files."""
    written = report.stat().st_mtime_ns
    others = (tree.root / path for path in tree.files if path != RULES_FILE)
    paths = [file.path for file in files]
    is_ours = bool(paths) and all(path in tree.files or (tree.root / path).is_file() for path in paths)
    return is_ours and all(file.lstat().st_mtime_ns <= written for file in others)


def on_changed_lines(
    files: Iterable[FileCoverage], changes: Mapping[str, Collection[int]]
) -> tuple[list[FileCoverage], Ratio, Ratio]:
    """Only what a change touched, with its lines and branches counted."""
    touched = []
    for file in files:
        if changed := changes.get(file.path):
            parts = (file.hit, file.missed, file.branches_hit, file.branches_missed)
            touched.append(FileCoverage(file.path, *([line for line in part if line in changed] for part in parts)))
    return touched, count_lines(touched), count_branches(touched)


def rank_gaps(tree: Tree, files: Iterable[FileCoverage], past: Past, control: Control) -> list[Gap]:
    def at_stake(file: FileCoverage) -> float:
        return (len(file.missed) + len(file.branches_missed)) * heat(past.churn, file.path)

    gaps = []
    for position, file in enumerate(sorted(filter(at_stake, files), key=at_stake, reverse=True)):
        control.check()
        functions = functions_in(tree, file.path) if position < MAX_FILES and file.path in tree.files else []
        owners: dict[int, Function] = {}
        for function in sorted(functions, key=lambda function: function.line - function.end_line):
            owners |= dict.fromkeys(range(function.line, function.end_line + 1), function)  # The innermost wins.
        missed: dict[Function | None, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for line in file.missed:
            missed[owners.get(line)][0].append(line)
        for line in file.branches_missed:
            missed[owners.get(line)][1].append(line)
        gaps += [_gap(file.path, function, lines, branches, past) for function, (lines, branches) in missed.items()]
    return sorted(gaps, key=lambda gap: (-gap.risk, gap.file, gap.line))


def _gap(file: str, function: Function | None, lines: list[int], branches: list[int], past: Past) -> Gap:
    name, numbers = function.name if function else None, sorted({*lines, *branches})
    failures = past.failures.get(file, Tally()).hits
    mattered = past.mattered.get(f"{file}::{name or ''}", Tally()).hits
    size = math.log1p(len(lines) + len(branches)) * math.sqrt(function.complexity if function else 1)
    risk = size * heat(past.churn, file) * (1 + math.log1p(failures) / 2) * (1 + math.log2(1 + mattered))
    reasons = {
        "complexity": function.complexity if function and function.complexity > 1 else 0,
        "recent commits to its file": past.churn.commits[file],
        "fixes among them": past.churn.fixes[file],
        "test failures through its file": failures,
        "test failures inside this gap": mattered,
    }
    first, last = (function.line, function.end_line) if function else (numbers[0], numbers[-1])
    return Gap(
        file,
        name,
        first,
        last,
        _ranges(numbers),
        len(lines),
        len(branches),
        function.complexity if function else None,
        round(risk, 2),
        [f"{reason}: {count:g}" for reason, count in reasons.items() if count],
    )


def _ranges(numbers: list[int]) -> str:
    """[1, 2, 3, 7] as "1-3, 7"."""
    spans: list[list[int]] = []
    for number in numbers:
        if spans and number == spans[-1][1] + 1:
            spans[-1][1] = number
        elif len(spans) > MAX_RANGES:
            break
        else:
            spans.append([number, number])
    shown = [str(first) if first == last else f"{first}-{last}" for first, last in spans[:MAX_RANGES]]
    return ", ".join(shown + ["..."] * (len(spans) > MAX_RANGES))
