"""Decides go or no-go for a range of revisions, and keeps a record of its wrong decisions."""

from dataclasses import replace

from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.agents.types.regression_risk_analyzer import assess_change
from aqe.agents.verdicts import judge, known_evidence, measure_unknown
from aqe.analysis.gate import Check, check_slowdown, markdown, run_checks, verdict_of
from aqe.analysis.impact import Impact
from aqe.analysis.results import file_of
from aqe.analysis.risk import FileRisk
from aqe.errors import InputError
from aqe.models.release import GateCheck, Readiness, ReadinessRequest, RiskyFile

DEFAULT_MAX_SLOWDOWN = 10


def work(task: Task, request: ReadinessRequest) -> Outcome[Readiness]:
    book = Notebook.open(task)
    impact, files = assess_change(book, request.changed_since, request.until)
    target = book.tree if request.until is None else book.tree.at(request.until)
    if target.state != book.tree.state:
        if request.measure:
            raise InputError(f"The working tree is not {request.until}.", "Check that revision out to measure it.")
        book = replace(book, tree=target)
    elif request.measure:
        book = measure_unknown(book)

    rules, known = book.tree.rules.gate, known_evidence(book)
    checks = [*run_checks(rules, known), _untested(files), *_flakes(book, impact)]
    if rules.max_slowdown is None and known.current["performance"]:
        checks.append(check_slowdown(DEFAULT_MAX_SLOWDOWN, known))
    not_measured = [kind for kind in ("flakes", "performance") if not known.current[kind]]
    judged = judge(book, "release-verdict", checks)
    go = verdict_of(judged.checks) == "pass"
    deciding = [check for check in judged.checks if go or check.status != "pass"]
    headline = f"Deployment readiness: {'go' if go else 'no-go'}"
    notes = [f"Changed files: {len(impact.changes)}." + (f" The riskiest is {files[0].file}." if files else "")]
    notes += [f"Unknown for this code: {' and '.join(not_measured)}."] if not_measured else []
    result = Readiness(
        ok=go,
        summary=markdown(headline, judged.checks, notes + judged.notes),
        decision="go" if go else "no-go",
        reasons=[f"{check.name}: {check.detail}" for check in deciding],
        not_measured=not_measured,
        riskiest_files=[RiskyFile.model_validate(file) for file in files[:5]],
        checks=[GateCheck.model_validate(check) for check in judged.checks],
        record=judged.record,
        **book.stamp,
    )
    return Outcome(result, verdict_of(judged.checks) != "unknown", headline, critique=" ".join(judged.notes))


def _untested(files: list[FileRisk]) -> Check:
    untested = [file.file for file in files if file.untested]
    detail = f"No test loads {', '.join(untested[:5])}." if untested else "Tests load every changed function's file."
    return Check("untested changes", "risk", "fail" if untested else "pass", detail, len(untested), 0)


def _flakes(book: Notebook, impact: Impact) -> list[Check]:
    """A flaky test's pass says little about the change that it should guard."""
    affected, most = set(impact.test_files(book.tree)), book.tree.rules.gate.max_flaky_tests or 0
    flaky = [test.test_id for test in book.flaky_tests() if file_of(test.test_id) in affected]
    if len(flaky) <= most:
        return []
    detail = f"The change relies on flaky tests: {', '.join(flaky[:3])}. A hunt that finds them mended clears them."
    return [Check("flaky tests of the change", "flakes", "fail", detail, len(flaky), most)]


AGENT = AgentType(
    name="deployment-readiness",
    description="Go or no-go for a revision range, from the gate, the change's risk, flaky tests and performance.",
    input=ReadinessRequest,
    describe=lambda request: f"Decide whether the changes since {request.changed_since} can be deployed",
    work=work,
    capabilities=("release-decision",),
)
