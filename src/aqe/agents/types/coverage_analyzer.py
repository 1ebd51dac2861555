"""Measures or reads coverage and ranks its gaps, and learns which gaps turn out to matter."""

from collections.abc import Collection, Mapping

from aqe.agents import history
from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.analysis import git
from aqe.analysis.gaps import Gap, Past, in_project, is_current, measure_coverage, on_changed_lines, rank_gaps
from aqe.analysis.reports.coverage import read_coverage
from aqe.analysis.reports.covered import FileCoverage, Ratio, count_branches, count_lines
from aqe.analysis.reports.reading import check_size
from aqe.analysis.suites import find_suites
from aqe.analysis.tree import CODE
from aqe.errors import ProjectError
from aqe.models.analysis import Call, Coverage, CoverageGap, CoverageRequest, CoveredFile, CoveredPart, Note

WATCHED_GAPS = 500
ADVISED_GAPS = 10


def work(task: Task, request: CoverageRequest) -> Outcome[Coverage]:
    if request.report is not None:
        check_size(task.settings.resolve(request.report))  # Before the tree is read, which would hash all of it.
    book, notes = Notebook.open(task), []
    changes = None if request.changed_since is None else book.tree.changes(request.changed_since)
    if request.report is None:
        task.control.progress(0, None, "Running the tests under coverage")
        report, run = measure_coverage(book.tree, find_suites(book.tree, task.settings.python), task.control)
        if not report.files:
            raise ProjectError("No coverage was measured: no test ran.", "Add a test, or give a report.")
        book = book.after_running()
        book.record_tests(run, whole=True)
        if run.failures:
            notes.append(f"Tests that failed while measuring: {len(run.failures)}, first {run.failures[0].id[:200]}.")
        files, stale = in_project(book.tree, report), False
    else:
        path = task.settings.resolve(request.report)
        report = read_coverage(path)
        files = in_project(book.tree, report)
        if stale := not is_current(book.tree, path, files):
            notes.append("The report is older than the code, or is about other files. No gate will count it.")
    if not stale:
        line, branch = ([ratio.hit, ratio.found] for ratio in (report.lines, report.branches))
        book.record("coverage", {"line": line, "branch": branch, "measured": request.report is None})

    headline, changed = f"Lines {_percent(report.lines)}, branches {_percent(report.branches)}.", None
    if changes is not None:
        notes += _unreported(book, changes, files)
        files, lines, branches = on_changed_lines(files, changes)
        changed = CoveredPart.model_validate({"lines": lines, "branches": branches})
        headline += f" Changed lines {_percent(lines)}."
    past = Past(git.churn(book.tree.root), book.tallies(history.FAILED_THROUGH), book.tallies(history.GAP_MATTERED))
    gaps = rank_gaps(book.tree, (file for file in files if not book.tree.is_test_code(file.path)), past, task.control)
    if task.learning and changes is None and not stale:
        book.keep(history.OPEN_GAPS, [[gap.key, gap.line, gap.end_line] for gap in gaps[:WATCHED_GAPS] if gap.function])

    shown = [_advise(book, gap, recall=number < ADVISED_GAPS) for number, gap in enumerate(gaps[: request.limit])]
    worst = [] if request.gaps_only else sorted(files, key=lambda file: -len(file.missed))[: request.limit]
    result = Coverage.model_validate(
        book.stamp
        | {
            "ok": True,
            "summary": "\n".join(
                [headline, *notes, *(f"{g.file} {g.function or ''}: {g.uncovered}" for g in shown[:3])]
            ),
            "source": "measured" if request.report is None else report.format,
            "stale": stale,
            "lines": report.lines,
            "branches": report.branches,
            "changed": changed,
            "gaps": shown,
            "gaps_left_out": len(gaps) - len(shown),
            "files": [_figures(file) for file in worst],
            "files_left_out": len(files) - len(worst),
            "notes": notes,
        }
    )
    return Outcome(result, True, headline, f"The riskiest of {len(gaps)} gaps is {gaps[0].key}." if gaps else "")


def _advise(book: Notebook, gap: Gap, *, recall: bool) -> CoverageGap:
    shown = CoverageGap.model_validate(gap)
    if gap.file in book.tree.files and gap.file.endswith(CODE):
        shown.close_with = Call(tool="test_generate", arguments={"targetFile": gap.file, "gapsOnly": True})
    if recall and book.task.learning:
        source = (
            book.tree.text(gap.file).split("\n")[gap.line - 1 : gap.end_line] if gap.file in book.tree.files else []
        )
        query = f"Testing {(gap.function or '').replace('_', ' ')} in {gap.file}: {' '.join(' '.join(source).split())}"
        memories = book.task.bank.retrieve(query[:400], k=2).memories
        shown.suggestions = [Note(id=m.id, title=m.title, content=m.content[:400]) for m in memories]
    return shown


def _unreported(book: Notebook, changes: Mapping[str, Collection[int]], files: list[FileCoverage]) -> list[str]:
    absent = sorted((changes.keys() & set(book.tree.sources)) - {file.path for file in files})
    return [f"Changed files that the report does not cover: {', '.join(absent[:10])}."] if absent else []


def _figures(file: FileCoverage) -> CoveredFile:
    figures = {"file": file.path, "lines": count_lines([file]), "branches": count_branches([file])}
    return CoveredFile.model_validate(figures)


def _percent(ratio: Ratio) -> str:
    return f"{1000 * ratio.hit // ratio.found / 10:g}% ({ratio.hit} of {ratio.found})" if ratio.found else "none"


AGENT = AgentType(
    name="coverage-analyzer",
    description="Measures coverage or reads a report, and ranks the gaps by complexity, churn and past failures.",
    input=CoverageRequest,
    describe=lambda request: f"Analyse the coverage of {request.report or 'the project'}",
    work=work,
    capabilities=("coverage", "diff-coverage", "gap-ranking"),
    tool="coverage_analyze",
)
