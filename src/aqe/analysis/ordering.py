"""Learning which tests are likeliest to fail next.

Each test keeps a few running figures. A logistic model over them, one for each project, is trained on every run
that has a failure, so a project whose failures persist and one whose failures flicker each get their own order.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from aqe.analysis.results import CaseResult

RECENT_DECAY = 0.7
LASTING_DECAY = 0.95
LEARNING_RATE = 0.3
MAX_SLOWING = 1.1


@dataclass(frozen=True, slots=True)
class Record:
    """One test's history. `recent` and `lasting` are its failure rate with a short and with a long memory.

    `seconds` is its shortest recent duration: a run that hung, or met a busy machine, says little of the next.
    """

    runs: int = 0
    failures: int = 0
    failed_last: bool = False
    recent: float = 0.0
    lasting: float = 0.0
    seconds: float = 0.0

    def after(self, case: CaseResult) -> "Record":
        timed = self.seconds and case.seconds
        return Record(
            self.runs + 1,
            self.failures + case.failed,
            case.failed,
            _blend(self.recent, case.failed, RECENT_DECAY),
            _blend(self.lasting, case.failed, LASTING_DECAY),
            min(self.seconds * MAX_SLOWING, case.seconds) if timed else self.seconds or case.seconds,
        )

    def features(self) -> tuple[float, ...]:
        rate, novelty = self.failures / max(1, self.runs), 1 / (self.runs + 1)
        return 1.0, self.failed_last, self.recent, rate, novelty, self.lasting, self.failures > 0


@dataclass(frozen=True)
class FailureModel:
    """A weight for each feature, and AdaGrad's sum of its squared gradients. It starts at "recent failures first"."""

    weights: tuple[float, ...] = (-3.0, 1.0, 2.0, 2.0, 1.5, 0.0, 0.0)
    squares: tuple[float, ...] = (1.0,) * 7

    def risk(self, record: Record) -> float:
        """The chance that the test fails, in a run where something does."""
        evidence = sum(weight * value for weight, value in zip(self.weights, record.features(), strict=True))
        return 1 / (1 + math.exp(-evidence))

    def trained(self, outcomes: Iterable[tuple[Record, bool]]) -> "FailureModel":
        gradient = [0.0] * len(self.weights)
        for record, failed in outcomes:
            error = self.risk(record) - failed
            gradient = [slope + error * value for slope, value in zip(gradient, record.features(), strict=True)]
        squares = [total + slope**2 for total, slope in zip(self.squares, gradient, strict=True)]
        steps = (LEARNING_RATE * slope / math.sqrt(total) for slope, total in zip(gradient, squares, strict=True))
        return FailureModel(tuple(w - step for w, step in zip(self.weights, steps, strict=True)), tuple(squares))


@dataclass(frozen=True)
class Priority:
    """A test runs earlier the higher its `risk` (or `unseen`) plus what `related` gives its function and its file.

    The tests of a file in `whole` keep their order.
    """

    risk: Mapping[str, float]
    unseen: float
    seconds: Mapping[str, float]
    related: Mapping[str, float] = field(default_factory=dict)
    whole: Sequence[str] = ()


def prioritise(model: FailureModel, history: Mapping[str, Record]) -> Priority:
    risk = {test: model.risk(record) for test, record in history.items()}
    return Priority(risk, model.risk(Record()), {test: record.seconds for test, record in history.items()})


def verdicts(cases: Iterable[CaseResult]) -> dict[str, CaseResult]:
    """One result for each test that ran. Where an id repeats, a failure counts over a pass."""
    found: dict[str, CaseResult] = {}
    for case in cases:
        if case.outcome != "skipped" and (case.failed or case.id not in found):
            found[case.id] = case
    return found


def learn(
    model: FailureModel, history: Mapping[str, Record], cases: Iterable[CaseResult]
) -> tuple[FailureModel, dict[str, Record]]:
    """The model after one run, and the new records of the tests that ran."""
    ran = [(history.get(test, Record()), case) for test, case in verdicts(cases).items()]
    if any(case.failed for _, case in ran):
        model = model.trained((record, case.failed) for record, case in ran)
    return model, {case.id: record.after(case) for record, case in ran}


def _blend(old: float, new: float, decay: float) -> float:
    return decay * old + (1 - decay) * new
