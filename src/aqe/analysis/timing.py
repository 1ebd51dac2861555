"""Deciding whether code became slower, in as few runs as its noise allows.

Times are compared as logarithms, where a ratio is a difference and noise does not grow with the time.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from aqe.analysis.statistics import trimmed_freedom, trimmed_mean, trimmed_variance
from aqe.learning.intervals import t_quantile

# It takes about ten runs to estimate a spread; with one already known, a few place the mean.
RUNS_TO_LEARN_NOISE = 10
RUNS_WITH_KNOWN_NOISE = 4
# From five runs, the worst is trimmed away, so one disturbed run cannot raise an alarm.
RUNS_FOR_AN_ALARM = 5
MAX_RUNS = 30
NOISE_MEMORY = 60
# Stricter than 95%, because the interval is looked at again after each further run.
CONFIDENCE = 0.99
# Between sessions a machine's speed wanders, by an assumed 2% until that has been measured.
ASSUMED_DRIFT = 0.02**2
# A runner that rounds durations can report zero, which has no logarithm.
RESOLUTION_SECONDS = 1e-7

Verdict = Literal["slower", "faster", "unchanged", "inconclusive"]
Sample = Callable[[], Mapping[str, float]]


@dataclass(frozen=True)
class Noise:
    """Variances of a benchmark's log time: between runs (with its degrees of freedom), and between sessions."""

    variance: float = 0.0
    freedom: float = 0.0
    drift: float = ASSUMED_DRIFT

    def pooled(self, seconds: Sequence[float]) -> "Noise":
        freedom, kept = trimmed_freedom(len(seconds)), min(self.freedom, NOISE_MEMORY)
        variance = (kept * self.variance + freedom * trimmed_variance(_logs(seconds))) / (kept + freedom)
        return replace(self, variance=variance, freedom=kept + freedom)

    def drifted(self, ratio: float) -> "Noise":
        """After two sessions of the very same code differed by `ratio`."""
        return replace(self, drift=0.7 * self.drift + 0.3 * math.log(ratio) ** 2)


@dataclass(frozen=True)
class Comparison:
    """The new time over the old, with its interval."""

    ratio: float
    low: float
    high: float
    verdict: Verdict


def typical(seconds: Sequence[float]) -> float:
    return math.exp(trimmed_mean(_logs(seconds)))


def compare(
    before: Sequence[float], after: Sequence[float], noise: Noise, tolerance: float, doubt: tuple[float, float] | None
) -> Comparison:
    """A change counts when it is beyond both noise and `tolerance`; "unchanged" rules out a slowdown of twice that.

    `doubt` is the least and the most of the ratio that the machine may explain; None for times taken side by side.
    """
    pooled = noise.pooled(before).pooled(after)
    # A machine that is noisier now than it used to be must widen the interval.
    variance = sum(max(pooled.variance, trimmed_variance(_logs(side))) / len(side) for side in (before, after))
    variance += 0 if doubt is None else noise.drift
    margin = t_quantile(CONFIDENCE, pooled.freedom) * math.sqrt(variance)
    ratio = typical(after) / typical(before)
    least, most = doubt or (1, 1)
    low, high = ratio / math.exp(margin) / most, ratio * math.exp(margin) / least
    verdict: Verdict = "inconclusive"
    if low > 1 + tolerance / 4 and ratio > 1 + tolerance:
        verdict = "slower"
    elif high < 1 / (1 + tolerance / 4) and ratio < 1 / (1 + tolerance):
        verdict = "faster"
    elif high < 1 + 2 * tolerance and 1 / (1 + tolerance) < ratio < 1 + tolerance:
        verdict = "unchanged"
    return Comparison(ratio, low, high, verdict)


@dataclass(frozen=True)
class Session:
    """Each benchmark's times on both sides, and a comparison of those that have both."""

    before: Mapping[str, list[float]]
    after: Mapping[str, list[float]]
    comparisons: Mapping[str, Comparison]
    runs: int


def measure(
    current: Sample,
    reference: Sample | Mapping[str, list[float]],
    noise: Mapping[str, Noise],
    tolerance: float,
    out_of_time: Callable[[], bool],
    doubt: Callable[[], tuple[float, float]] = lambda: (1.0, 1.0),
) -> Session:
    """Time `current` until every benchmark has a verdict. `reference` is stored times, or code to run in turn."""
    before = {} if callable(reference) else dict(reference)
    after: dict[str, list[float]] = {}
    sides = [(current, after), (reference, before)] if callable(reference) else [(current, after)]
    for sample, _ in sides:
        sample()  # The first run fills caches.
    comparisons: dict[str, Comparison] = {}
    for runs in range(1, MAX_RUNS + 1):
        # Taking turns to go first cancels a machine that is warming up or slowing down.
        for sample, times in sides[:: 1 if runs % 2 else -1]:
            for name, seconds in sample().items():
                times.setdefault(name, []).append(seconds)
        if runs < RUNS_WITH_KNOWN_NOISE:
            continue
        comparisons = {
            name: compare(
                before[name], times, noise.get(name, Noise()), tolerance, None if callable(reference) else doubt()
            )
            for name, times in after.items()
            if min(len(times), len(before.get(name, ()))) >= RUNS_WITH_KNOWN_NOISE
        }
        known = all(name in comparisons and name in noise for name in after)
        open_verdicts = ("inconclusive", "slower") if runs < RUNS_FOR_AN_ALARM else ("inconclusive",)
        decided = all(comparison.verdict not in open_verdicts for comparison in comparisons.values())
        if out_of_time() or (decided and (known or runs >= RUNS_TO_LEARN_NOISE)):
            break
    return Session(before, after, comparisons, runs)


def _logs(seconds: Sequence[float]) -> list[float]:
    return [math.log(max(value, RESOLUTION_SECONDS)) for value in seconds]
