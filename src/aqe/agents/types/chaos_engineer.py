"""Runs tests while the product's file, network and clock calls fail, and learns which faults expose failures."""

import time

from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.agents.reporting import report
from aqe.analysis.chaos import conduct, find_experiments
from aqe.analysis.findings import Tally, ranked
from aqe.analysis.suites import find_suites
from aqe.errors import ProjectError
from aqe.models.specialists import Chaos, ChaosRequest, Trial

_EXPOSED = "faults-that-exposed"


def work(task: Task, request: ChaosRequest) -> Outcome[Chaos]:
    book, deadline = Notebook.open(task), time.monotonic() + request.budget_seconds
    suite = next((s for s in find_suites(book.tree, task.settings.python) if s.framework == "pytest"), None)
    if suite is None:
        raise ProjectError("Faults can be injected only into pytest tests.", "Run it on a Python project.")
    possible = find_experiments(book.tree, suite, book.paths(request.paths), request.budget_seconds / 2, task.control)
    exposed = book.tallies(_EXPOSED)
    possible.sort(key=lambda each: (-exposed.get(each.key, Tally()).rate, -exposed.get(each.fault, Tally()).rate))

    trials, findings = [], []
    for done, experiment in enumerate(chosen := possible[: request.experiments]):
        if (left := deadline - time.monotonic()) <= 0:
            break
        task.control.progress(done, len(chosen), f"{experiment.fault} at {experiment.file}:{experiment.line}")
        outcome = conduct(book.tree, suite, experiment, request.hang_seconds, left, task.control.quiet())
        trials.append(Trial.model_validate(vars(experiment) | {"outcome": outcome}))
        if finding := experiment.finding(outcome):
            findings.append(finding)
        if outcome != "not-reached":
            book.count(_EXPOSED, dict.fromkeys((experiment.key, experiment.fault), (finding is not None, 1)))
    injected = sum(trial.outcome != "not-reached" for trial in trials)
    headline = f"Faults injected: {injected} of {len(possible)} possible. Failures exposed: {len(findings)}."
    notes = [] if possible else ["The tests reach no file, network or clock call of the product."]
    fields = report(book, headline, ranked(findings, {}), request.limit, notes)
    return Outcome(Chaos(experiments=trials, not_tried=len(possible) - injected, **fields), True, headline)


AGENT = AgentType(
    name="chaos-engineer",
    description="Runs pytest tests while file, network and clock calls fail or lag, to find hangs and lost errors.",
    input=ChaosRequest,
    describe=lambda request: f"Inject faults under {', '.join(request.paths[:5]) or 'all tests'}",
    work=work,
    capabilities=("fault-injection",),
)
