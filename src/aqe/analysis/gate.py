"""Holding evidence to a project's thresholds. What was not measured on this very code is unknown, and never passes."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from aqe.rules import GateRules

Status = Literal["pass", "fail", "unknown"]
Figures = Mapping[str, Any]

_SOURCES = {
    "tests": "test_execute, on all tests",
    "coverage": "coverage_analyze",
    "quality": "quality_analyze, on all files",
    "flakes": "flaky-test-hunter, on all tests",
    "performance": "performance-tester, against a baseline or a revision",
}


@dataclass(frozen=True)
class Check:
    """`evidence` is the kind of measurement that it reads."""

    name: str
    evidence: str
    status: Status
    detail: str
    value: float | None = None
    threshold: float | None = None


@dataclass(frozen=True)
class Known:
    """For each kind, the figures measured on this code, newest first; and the kinds measured only on other code."""

    current: Mapping[str, Sequence[Figures]]
    stale: frozenset[str] = frozenset()

    def unknown(self, name: str, kind: str, threshold: float | None) -> Check:
        why = "Stale: it was measured on other code." if kind in self.stale else "Not measured."
        return Check(name, kind, "unknown", f"{why} Run {_SOURCES[kind]}.", threshold=threshold)


def run_checks(rules: GateRules, known: Known) -> list[Check]:
    checks = [_tests(rules.max_failed_tests, known)]
    for name, least in (("line", rules.min_line_coverage), ("branch", rules.min_branch_coverage)):
        if least:
            checks.append(_coverage(name, least, known))
    limits = (
        ("complexity", "quality", "max_complexity", rules.max_complexity),
        ("lint findings", "quality", "lint_findings", rules.max_lint_findings),
        ("duplication", "quality", "duplication_percent", rules.max_duplication),
        ("weak tests", "quality", "weak_tests", rules.max_weak_tests),
        ("flaky tests", "flakes", "flaky", rules.max_flaky_tests),
    )
    checks += [_at_most(name, kind, figure, most, known) for name, kind, figure, most in limits if most is not None]
    if rules.max_slowdown is not None:
        checks.append(check_slowdown(rules.max_slowdown, known))
    return checks


def verdict_of(checks: Iterable[Check]) -> Status:
    statuses = {check.status for check in checks}
    return "fail" if "fail" in statuses else "unknown" if "unknown" in statuses else "pass"


def _tests(most: int, known: Known) -> Check:
    """The last run of all tests decides, together with any failure that a later run of some of them found."""
    failing: dict[str, None] = {}
    count, whole = 0, None
    for run in known.current["tests"]:
        failing |= dict.fromkeys(run["failing"])
        count = max(count, len(failing), run["failed"] + run["errors"])
        if run["whole"]:
            whole = run
            break
    if count > most:
        return Check("tests", "tests", "fail", f"{count} failing: {_some(failing)}.", count, most)
    if whole is None:
        return known.unknown("tests", "tests", most)
    if not whole["passed"]:
        return Check("tests", "tests", "unknown", "No test passed: none was found, or all were skipped.", None, most)
    detail = f"{whole['passed']} passed, {count} failed, {whole['skipped']} skipped."
    return Check("tests", "tests", "pass", detail, count, most)


def _coverage(kind: str, least: float, known: Known) -> Check:
    name = f"{kind} coverage"
    for figures in known.current["coverage"]:
        hit, found = figures[kind]
        if not found and not (figures["measured"] and figures["line"][1]):
            return Check(name, "coverage", "unknown", f"The report counts no {kind}.", threshold=least)
        # Rounded down, so that 79.996% is not shown as the 80% that it fails to reach.
        percent = (10_000 * hit // found) / 100 if found else 100.0
        detail = f"{percent:g}% ({hit} of {found}); at least {least:g}% is needed."
        return Check(name, "coverage", "pass" if 100 * hit >= least * found else "fail", detail, percent, least)
    return known.unknown(name, "coverage", least)


def _at_most(name: str, kind: str, figure: str, most: float, known: Known) -> Check:
    for figures in known.current[kind]:
        if (value := figures[figure]) is None:
            return Check(name, kind, "unknown", figures["problem"], threshold=most)
        if value <= most and not figures.get("whole", True):
            continue  # A part of the project can break a limit, but cannot show that the whole keeps it.
        detail = f"{value:g}; at most {most:g} allowed."
        return Check(name, kind, "pass" if value <= most else "fail", detail, value, most)
    return known.unknown(name, kind, most)


def check_slowdown(most: float, known: Known) -> Check:
    """`most` is a percentage. Each benchmark's latest comparison counts."""
    latest = {row["name"]: row for figures in reversed(known.current["performance"]) for row in figures["benchmarks"]}
    if not latest:
        return known.unknown("slowdown", "performance", most)

    def checks() -> Iterator[Check]:
        for row in sorted(latest.values(), key=lambda row: -row["ratio"]):
            percent = round(100 * (row["ratio"] - 1), 1)
            status: Status = "unknown"
            if percent > most and row["low"] > 1:
                status = "fail"
            elif percent <= most and (row["verdict"] != "inconclusive" or row["high"] <= 1 + most / 100):
                status = "pass"
            detail = f"{row['name']}: {percent:+g}%; at most +{most:g}% allowed."
            detail += " It is too noisy to decide." if status == "unknown" else ""
            yield Check("slowdown", "performance", status, detail, percent, most)

    every = list(checks())
    worst = verdict_of(every)
    return next(check for check in every if check.status == worst)


def markdown(title: str, checks: Iterable[Check], notes: Iterable[str]) -> str:
    rows = [f"| {check.name} | {check.status} | {_literal(check.detail)} |" for check in checks]
    table = "\n".join(["| Check | Result | Detail |", "|---|---|---|", *rows])
    return "\n\n".join([f"## {title}", table, *map(_literal, notes)])


def _literal(text: str) -> str:
    """Test names are the user's text, and must not become links, images or table cells."""
    return re.sub(r"[\\`*\[\]<>|&~@#]|(?<!\w)_|_(?=_|\b)", r"\\\g<0>", " ".join(text.split()))


def _some(names: Iterable[str]) -> str:
    every = list(names)
    return ", ".join(name[:200] for name in every[:3]) + (", ..." if len(every) > 3 else "")
