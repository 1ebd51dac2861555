"""Reports lint, duplication, complexity and weak tests with their trend, and learns which findings users act on."""

from typing import Any

from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.analysis import git
from aqe.analysis.complexity import hot_spots, measure_functions
from aqe.analysis.duplication import find_duplicates
from aqe.analysis.linters import lint
from aqe.analysis.weak_tests import find_weak_tests
from aqe.models.analysis import CodeFinding, Quality, QualityFigures, QualityRequest


def work(task: Task, request: QualityRequest) -> Outcome[Quality]:
    book = Notebook.open(task)
    tree = book.tree
    places = book.paths(request.paths)
    paths = tree.code_in(places)
    product = [path for path in paths if not tree.is_test_code(path)]
    linted = lint(tree, paths, task.settings.python, task.control)
    functions = measure_functions(tree, product, task.control)
    complex_ = list(hot_spots(functions, git.churn(tree.root), tree.rules.gate.max_complexity))
    duplicates = find_duplicates(tree, product)
    weak = [finding for path in sorted(tree.tests.intersection(paths)) for finding in find_weak_tests(tree, path)]
    figures: dict[str, Any] = {
        "lint_findings": None if linted.problems else len(linted.findings),
        "duplication_percent": duplicates.percent,
        "complex_functions": len({(finding.file, finding.line) for finding in complex_}),
        "max_complexity": max((function.complexity for function in functions), default=0),
        "weak_tests": len(weak),
    }
    # A part of the project has a trend of its own, and is no evidence for a gate.
    whole = paths == tree.code_in([])
    kind = "quality" if whole else "quality-of-part"
    scope = [] if whole else sorted(places)
    earlier = next((row.figures for row in book.evidence(kind) if row.figures["scope"] == scope), None)
    trend = earlier and {name: _difference(now, earlier[name]) for name, now in figures.items()}
    book.record(kind, figures | {"scope": scope, "problem": " ".join(linted.problems)})

    findings = book.rank("quality-findings", [*linted.findings, *complex_, *duplicates.findings, *weak], paths)
    headline = "; ".join(_in_words(name, now, (trend or {}).get(name)) for name, now in figures.items()).capitalize()
    shown = findings[: request.limit]
    result = Quality(
        ok=not findings,
        summary="\n".join([f"{headline}.", *linted.problems, *map(str, shown[:10])]),
        files=len(paths),
        findings=[CodeFinding.model_validate(finding) for finding in shown],
        findings_left_out=len(findings) - len(shown),
        metrics=QualityFigures(**figures),
        trend=QualityFigures(**trend) if trend else None,
        linters=linted.linters,
        notes=linted.problems,
        **book.stamp,
    )
    return Outcome(result, True, headline, critique=" ".join(linted.problems), errors=len(linted.problems))


def _difference(now: Any, before: Any) -> Any:
    return None if now is None or before is None else round(now - before, 2)


def _in_words(name: str, now: float | None, change: float | None) -> str:
    return f"{name.replace('_', ' ')} {'unknown' if now is None else now}" + (f" ({change:+g})" if change else "")


AGENT = AgentType(
    name="quality-analyzer",
    description="Runs the project's linter, and finds duplication, complexity and weak tests, with their trend.",
    input=QualityRequest,
    describe=lambda request: f"Analyse the quality of {', '.join(request.paths[:5]) or 'the project'}",
    work=work,
    capabilities=("lint", "duplication", "complexity", "weak-tests"),
    tool="quality_analyze",
)
