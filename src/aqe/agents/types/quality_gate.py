"""Holds the evidence to the thresholds in `aqe.toml`, and keeps a record of its wrong verdicts."""

from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.agents.verdicts import judge, known_evidence, measure_unknown
from aqe.analysis.gate import markdown, run_checks, verdict_of
from aqe.models.release import Gate, GateCheck, GateRequest


def work(task: Task, request: GateRequest) -> Outcome[Gate]:
    book = Notebook.open(task)
    if request.measure:
        book = measure_unknown(book)
    judged = judge(book, "gate-verdict", run_checks(book.tree.rules.gate, known_evidence(book)))
    verdict = verdict_of(judged.checks)
    headline = f"Quality gate: {verdict}"
    result = Gate(
        ok=verdict == "pass",
        summary=markdown(headline, judged.checks, judged.notes),
        verdict=verdict,
        checks=[GateCheck.model_validate(check) for check in judged.checks],
        record=judged.record,
        **book.stamp,
    )
    return Outcome(result, verdict != "unknown", headline, critique=" ".join(judged.notes))


AGENT = AgentType(
    name="quality-gate",
    description="Checks the thresholds in aqe.toml against what was measured on this code. Unknown never passes.",
    input=GateRequest,
    describe=lambda _: "Check the project against its quality gate",
    work=work,
    capabilities=("quality-gate",),
)
