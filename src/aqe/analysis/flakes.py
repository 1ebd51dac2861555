"""Telling flaky tests from broken ones, by running the same code under conditions that should not matter."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from aqe.analysis.ordering import verdicts
from aqe.analysis.results import CaseResult, SuiteRun
from aqe.analysis.statistics import wilson_interval
from aqe.analysis.suites import REVERSED

Cause = Literal["chance", "order", "hash-seed", "time-zone"]
CAUSES: tuple[Cause, ...] = ("chance", "order", "hash-seed", "time-zone")
# Both ends of the date line, an offset of 45 minutes, and summer time in each hemisphere.
TIME_ZONES = (
    "Pacific/Kiritimati",
    "Pacific/Pago_Pago",
    "Asia/Kathmandu",
    "UTC",
    "America/New_York",
    "Australia/Sydney",
)
# A test that fails by chance, at any rate, gives the same two outcomes this often in under 1 case in 1,000.
CONFIRMATIONS = 5
MAX_TRACED = 5


@dataclass(frozen=True)
class Condition:
    """The plain condition, or one that differs from it in the one thing that `probe` varies."""

    probe: Cause = "chance"
    shuffle: int | None = None
    hash_seed: int = 0
    time_zone: str | None = None

    @property
    def environment(self) -> dict[str, str]:
        return {"PYTHONHASHSEED": str(self.hash_seed)} | ({"TZ": self.time_zone} if self.time_zone else {})

    def __str__(self) -> str:
        if self.probe == "order":
            return "another order" if self.shuffle == REVERSED else f"shuffled order (seed {self.shuffle})"
        return f"TZ={self.time_zone}" if self.time_zone else f"PYTHONHASHSEED={self.hash_seed}"


PLAIN = Condition()
RunTests = Callable[[Condition, Sequence[str] | None], SuiteRun]


@dataclass(frozen=True)
class Flake:
    """`failures` of `runs` counts the runs of the probe that exposed it, or all runs for chance.

    A cause of "unknown" means that time ran out before one was confirmed.
    """

    id: str
    cause: Cause | Literal["unknown"]
    failures: int
    runs: int
    explanation: str
    message: str
    polluter: str | None = None
    needs: str | None = None

    @property
    def rate(self) -> float:
        return self.failures / self.runs

    @property
    def interval(self) -> tuple[float, float]:
        return wilson_interval(self.failures, self.runs)


@dataclass(frozen=True)
class Hunt:
    """`probes` lists the probe of each run that searched; `runs` also counts those that confirmed and traced."""

    flakes: list[Flake]
    broken: list[CaseResult]
    tests: frozenset[str]
    probes: list[Cause]
    runs: int


def schedule(weights: Mapping[Cause, float], seed: int) -> Iterator[Condition]:
    """Conditions without end. Each probe gets a share of the runs by its weight, and the heaviest goes first."""
    rng = random.Random(seed)
    used: Counter[Cause] = Counter()
    while True:
        probe = max(weights, key=lambda name: weights[name] / (used[name] + 1))
        if probe == "order":
            yield Condition(probe, shuffle=rng.randrange(1, 2**30) if used[probe] else REVERSED)
        elif probe == "hash-seed":
            yield Condition(probe, hash_seed=rng.randrange(1, 2**30))
        elif probe == "time-zone":
            yield Condition(probe, time_zone=TIME_ZONES[used[probe] % len(TIME_ZONES)])
        else:
            yield PLAIN
        used[probe] += 1


def hunt(run_tests: RunTests, conditions: Iterator[Condition], runs: int, time_used: Callable[[], float]) -> Hunt:
    """Search for up to `runs` runs, then explain each test that both passed and failed.

    `time_used` is the share of the budget that has gone. The search leaves part of it for the explaining.
    """
    log = _Log(run_tests, time_used)
    searched: list[Condition] = []
    while len(searched) < runs and (len(searched) < 2 or time_used() < (0.5 if log.suspects() else 1)):
        searched.append(next(conditions) if searched else PLAIN)
        log.observe(searched[-1], None)
    found = {test: {condition: list(seen) for condition, seen in log.outcomes[test].items()} for test in log.suspects()}
    _confirm(log, list(found))
    flakes: list[Flake] = []
    for test, outcomes in found.items():
        flakes.append(_explain(log, test, outcomes, trace=sum(flake.cause == "order" for flake in flakes) < MAX_TRACED))
    broken = [case for test, case in log.failures.items() if all(log.results(test))]
    tests = frozenset(test for test in log.outcomes if "::" in test or test in log.failures)
    return Hunt(flakes, broken, tests, [condition.probe for condition in searched], log.runs)


@dataclass
class _Log:
    """Whether each test failed, in each run under each condition."""

    run_tests: RunTests
    time_used: Callable[[], float]
    outcomes: dict[str, dict[Condition, list[bool]]] = field(default_factory=lambda: defaultdict(dict))
    failures: dict[str, CaseResult] = field(default_factory=dict)
    orders: dict[Condition, list[str]] = field(default_factory=dict)
    runs: int = 0

    def run(self, condition: Condition, tests: Sequence[str] | None) -> dict[str, CaseResult]:
        self.runs += 1
        return verdicts(self.run_tests(condition, tests).cases)

    def observe(self, condition: Condition, tests: Sequence[str] | None) -> None:
        cases = self.run(condition, tests)
        self.orders.setdefault(condition, list(cases))
        # A file that could not be loaded has no result of its own in the runs where it could.
        loaded = {case.file for case in cases.values()}.difference(cases)
        for file in loaded:
            self.outcomes[file].setdefault(condition, []).append(False)
        for test, case in cases.items():
            self.outcomes[test].setdefault(condition, []).extend([case.failed] + [True] * case.passed_on_retry)
            if case.failed or case.passed_on_retry:
                self.failures.setdefault(test, case)

    def results(self, test: str) -> list[bool]:
        return [failed for seen in self.outcomes[test].values() for failed in seen]

    def suspects(self) -> list[str]:
        return [test for test in self.failures if not all(self.results(test))]

    def contrast(self, test: str) -> Condition | None:
        """The first condition that changes the test's plain outcome; None if one condition gave both outcomes."""
        seen = self.outcomes[test]
        if any(len(set(results)) > 1 for results in seen.values()) or PLAIN not in seen:
            return None
        return next(condition for condition, results in seen.items() if results[0] != seen[PLAIN][0])

    def is_confirmed(self, test: str, condition: Condition) -> bool:
        return len(self.outcomes[test][condition]) > CONFIRMATIONS


def _confirm(log: _Log, suspects: list[str]) -> None:
    """Repeat both conditions of each suspect: a cause gives the same outcomes every time, and chance does not."""
    while log.time_used() < 1:
        waiting: dict[Condition, list[str]] = defaultdict(list)
        for test in suspects:
            if contrast := log.contrast(test):
                for condition in (contrast, PLAIN):
                    if not log.is_confirmed(test, condition):
                        waiting[condition].append(test)
        if not waiting:
            return
        condition, tests = next(iter(waiting.items()))
        # Where the other tests cannot be the cause, running them again would only cost time.
        alone = condition.probe in ("hash-seed", "time-zone") and all("::" in test for test in tests)
        counts = [len(log.results(test)) for test in tests]
        log.observe(condition, tests if alone else None)
        # A test that no longer runs under this condition would be waited for without end.
        gone = {test for test, count in zip(tests, counts, strict=True) if len(log.results(test)) == count}
        suspects = [test for test in suspects if test not in gone]


def _explain(log: _Log, test: str, searched: Mapping[Condition, list[bool]], *, trace: bool) -> Flake:
    contrast, message = log.contrast(test), log.failures[test].message[:300]
    relevant = (seen for condition, seen in searched.items() if contrast is None or condition.probe == contrast.probe)
    counted = [failed for seen in relevant for failed in seen]
    if contrast is None:
        text = "It both passed and failed with the same order, hash seed and time zone."
        return Flake(test, "chance", sum(counted), len(counted), text, message)
    fails_plainly = log.outcomes[test][PLAIN][0]
    counted.append(fails_plainly)
    text = f"It {'passes' if fails_plainly else 'fails'} with {contrast}, and "
    text += f"{'fails' if fails_plainly else 'passes'} in a plain run."
    if not (log.is_confirmed(test, contrast) and log.is_confirmed(test, PLAIN)):
        text += " Time ran out before that could be told from chance."
        return Flake(test, "unknown", sum(counted), len(counted), text, message)
    polluter = needs = None
    if contrast.probe == "order" and trace and "::" in test and log.time_used() < 1:
        failing, passing = (PLAIN, contrast) if fails_plainly else (contrast, PLAIN)
        if _fails_after(log, failing, [], test):
            needs = _culprit(log, passing, test, fails=False)
            text = f"It fails alone, and passes after {needs}." if needs else text
        else:
            polluter = _culprit(log, failing, test, fails=True)
            text = f"It passes alone, and fails after {polluter}." if polluter else text
    return Flake(test, contrast.probe, sum(counted), len(counted), text, message, polluter, needs)


def _fails_after(log: _Log, condition: Condition, earlier: list[str], test: str) -> bool:
    case = log.run(condition, [*earlier, test]).get(test)
    return case is not None and case.failed


def _culprit(log: _Log, condition: Condition, test: str, *, fails: bool) -> str | None:
    """Bisect the tests that ran earlier for one that alone gives `test` its outcome."""
    order = log.orders[condition]
    earlier = [other for other in order[: order.index(test)] if "::" in other] if test in order else []
    while len(earlier) > 1 and log.time_used() < 1:
        # The later half is tried first: no test after it can have undone what it did.
        first, second = earlier[: len(earlier) // 2], earlier[len(earlier) // 2 :]
        earlier = second if _fails_after(log, condition, second, test) == fails else first
    return earlier[0] if len(earlier) == 1 and _fails_after(log, condition, earlier, test) == fails else None
