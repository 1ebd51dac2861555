"""A difference between two sets of rewards, with its uncertainty."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

Samples = Sequence[float]

# A few rewards that happen to be equal do not show that there is no noise.
_PRIOR_VARIANCE = 0.25


@dataclass(frozen=True)
class Interval:
    """An estimate and its 95% interval."""

    value: float
    low: float
    high: float


def difference(strata: Sequence[tuple[Samples, Samples]]) -> Interval:
    """How much the first samples exceed the second, compared within each stratum and weighted by its size."""
    total = sum(len(first) + len(second) for first, second in strata)
    value = 0.0
    spreads: list[tuple[float, int]] = []
    for first, second in strata:
        weight = (len(first) + len(second)) / total
        value += weight * (fmean(first) - fmean(second))
        spreads += [(weight**2 * _variance(samples) / len(samples), len(samples)) for samples in (first, second)]
    variance = sum(spread for spread, _ in spreads)
    freedom = variance**2 / sum(spread**2 / max(size - 1, 1) for spread, size in spreads)  # Welch-Satterthwaite
    margin = t_quantile(0.975, freedom) * math.sqrt(variance)
    return Interval(value, value - margin, value + margin)


def _variance(samples: Samples) -> float:
    mean = fmean(samples)
    return (sum((sample - mean) ** 2 for sample in samples) + _PRIOR_VARIANCE) / max(len(samples) - 1, 1)


def t_quantile(probability: float, freedom: float) -> float:
    """Student's t by its Cornish-Fisher expansion: within 1% from three degrees of freedom, without SciPy."""
    z = NormalDist().inv_cdf(probability)
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    return z + sum(term / freedom**power for power, term in enumerate(terms, 1))
