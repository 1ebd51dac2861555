"""Intervals for rates and for timings."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, variance

TRIM = 0.2


def wilson_interval(hits: int, trials: int) -> tuple[float, float]:
    """The 95% interval of a rate. Unlike the textbook one, it holds for few trials and for rates near 0 or 1."""
    z = NormalDist().inv_cdf(0.975)
    centre = hits + z**2 / 2
    spread = z * math.sqrt(hits * (trials - hits) / trials + z**2 / 4)
    return max(0.0, (centre - spread) / (trials + z**2)), min(1.0, (centre + spread) / (trials + z**2))


def trimmed_mean(values: Sequence[float]) -> float:
    """The mean without the lowest and highest fifth, so that a run that the machine disturbed does not decide."""
    cut = int(TRIM * len(values))
    return fmean(sorted(values)[cut : len(values) - cut])


def trimmed_variance(values: Sequence[float]) -> float:
    """Yuen's estimate for `trimmed_mean`, scaled to one value: divide it by the count for the mean's variance."""
    ordered, size = sorted(values), len(values)
    cut = int(TRIM * size)
    kept = size - 2 * cut
    winsorised = [min(max(value, ordered[cut]), ordered[-1 - cut]) for value in ordered]
    return variance(winsorised) * size * (size - 1) / (kept * (kept - 1))


def trimmed_freedom(size: int) -> int:
    return size - 2 * int(TRIM * size) - 1
