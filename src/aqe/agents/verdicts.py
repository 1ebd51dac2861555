"""What the gate and the release decision share: gathering the evidence, and their record of wrong verdicts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from aqe.agents.notebook import Notebook
from aqe.analysis.gate import Check, Known, run_checks, verdict_of
from aqe.models.analysis import CoverageRequest, ExecuteRequest, QualityRequest
from aqe.models.release import FlakesRequest, TrackRecord
from aqe.storage.evidence import Evidence

KINDS = ("tests", "coverage", "quality", "flakes", "performance")


@dataclass(frozen=True)
class Judgement:
    checks: list[Check]
    record: TrackRecord
    notes: list[str]


def known_evidence(book: Notebook) -> Known:
    found = {kind: book.evidence(kind) for kind in KINDS}
    current = {kind: [e.figures for e in rows if e.code_state == book.tree.state] for kind, rows in found.items()}
    return Known(current, frozenset(kind for kind in KINDS if found[kind] and not current[kind]))


def measure_unknown(book: Notebook) -> Notebook:
    """Run the agents whose evidence the thresholds need and lack. Measuring coverage runs the tests too."""
    from aqe.agents.types import coverage_analyzer, flaky_test_hunter, quality_analyzer, test_executor

    def lacks(kind: str) -> bool:
        checks = run_checks(book.tree.rules.gate, known_evidence(Notebook.open(book.task)))
        return any(check.evidence == kind and check.status == "unknown" for check in checks)

    if lacks("coverage"):
        book.task.run(coverage_analyzer.AGENT, CoverageRequest(gaps_only=True, limit=1))
    if lacks("tests"):
        book.task.run(test_executor.AGENT, ExecuteRequest())
    if lacks("quality"):
        book.task.run(quality_analyzer.AGENT, QualityRequest())
    if lacks("flakes"):
        book.task.run(flaky_test_hunter.AGENT, FlakesRequest())
    return Notebook.open(book.task)


def judge(book: Notebook, kind: str, checks: Sequence[Check]) -> Judgement:
    """Weigh `checks` against the record of earlier verdicts of this `kind`, and add this one to it.

    A pass was wrong if a user rated it below a half, or a test later failed on the same code. A block was wrong if a
    user said so. The record can only make a verdict stricter.
    """
    if not book.task.learning:
        return Judgement(list(checks), TrackRecord(verdicts=0, wrong_passes=0, wrong_blocks=0), [])
    verdicts, test_runs = book.evidence(kind), book.evidence("tests")
    allowed = book.tree.rules.gate.max_failed_tests
    red = [run for run in test_runs if run.figures["failed"] + run.figures["errors"] > allowed]
    passes = [verdict for verdict in verdicts if not verdict.figures["blocked_by"]]
    wrong_passes = [
        verdict
        for verdict in passes
        if _is_disputed(verdict) or any(run.code_state == verdict.code_state and run.id > verdict.id for run in red)
    ]
    wrong_blocks = [verdict for verdict in verdicts if verdict.figures["blocked_by"] and _is_disputed(verdict)]

    checks, notes = list(checks), []
    if any(_is_disputed(verdict) and verdict.code_state == book.tree.state for verdict in passes):
        detail = "A pass of this very code was reported as wrong. Change the code, or rate that task again."
        checks.append(Check("earlier verdict", "record", "fail", detail))
    if wrong_passes:
        notes.append(f"{len(wrong_passes)} of {len(passes)} earlier passes proved wrong: consider stricter thresholds.")
    if wrong_blocks:
        name, count = Counter(name for v in wrong_blocks for name in v.figures["blocked_by"]).most_common(1)[0]
        notes.append(f"Blocks by '{name}' reported as wrong: {count}. Only an edit of aqe.toml changes a threshold.")
    book.record(kind, {"verdict": verdict_of(checks), "blocked_by": [c.name for c in checks if c.status != "pass"]})
    record = TrackRecord(verdicts=len(verdicts), wrong_passes=len(wrong_passes), wrong_blocks=len(wrong_blocks))
    return Judgement(checks, record, notes)


def _is_disputed(verdict: Evidence) -> bool:
    return verdict.rating is not None and verdict.rating < 0.5
