"""Forecasting a rare reward from an action's traits, where a table would have too many states to learn."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

# How firmly a new trait is believed not to matter: one over the variance of its weight.
PRIOR = 8.0
USUAL_LOG_ODDS = -4.0
LOCAL = "@"
"""A trait that starts with this means something only within one task, and is not handed on."""


class Weight(NamedTuple):
    """What is known of a trait, in sums, so that tasks that ran side by side can each add theirs.

    The trait adds `pull / (PRIOR + evidence)` to the log-odds of a reward.
    """

    pull: float = 0.0
    evidence: float = 0.0


class Forecast:
    """Bayesian logistic regression with independent weights. A surprise moves the least certain ones most."""

    def __init__(self, known: Mapping[str, Weight]) -> None:
        self._known = known
        self._precisions = {trait: PRIOR + weight.evidence for trait, weight in known.items()}
        self._values = {trait: weight.pull / self._precisions[trait] for trait, weight in known.items()}

    def log_odds(self, traits: Sequence[str]) -> float:
        return max(-30.0, min(30.0, USUAL_LOG_ODDS + sum(filter(None, map(self._values.get, traits)))))

    def evidence(self, trait: str) -> float:
        """About the sum of the rewards that have been seen with it."""
        return self._precisions.get(trait, PRIOR) - PRIOR

    def learn(self, traits: Sequence[str], *rewards: float) -> None:
        """From actions that had these traits. A reward is between 0 and 1."""
        values, precisions = self._values, self._precisions
        expected = 1 / (1 + math.exp(-self.log_odds(traits)))
        curvature = len(rewards) * expected * (1 - expected)
        held = [precisions.get(trait, PRIOR) for trait in traits]
        step = (sum(rewards) - len(rewards) * expected) / (1 + curvature * sum([1 / precision for precision in held]))
        for trait, precision in zip(traits, held, strict=True):
            values[trait] = values.get(trait, 0.0) + step / precision
            precisions[trait] = precision + curvature

    def gains(self) -> dict[str, Weight]:
        """What to add to the known weights."""
        found = {}
        for trait, precision in self._precisions.items():
            known = self._known.get(trait, Weight())
            if not trait.startswith(LOCAL) and (evidence := precision - PRIOR - known.evidence) > 0.001:
                found[trait] = Weight(self._values[trait] * precision - known.pull, evidence)
        return found
