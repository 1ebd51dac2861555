"""Comparing two strategies, or the learned policy with a fixed strategy, on recorded experience."""

from collections import defaultdict
from collections.abc import Iterable

from aqe.learning.intervals import Samples, difference
from aqe.learning.qlearning import Step
from aqe.models.learning import Experiment

LEARNED = "learned"
WINDOW = 20_000
FEWEST_SAMPLES = 10
NEGLIGIBLE = 0.2
"""A difference in reward that is not worth acting on: about one success in ten."""

Rewards = dict[str, list[float]]


def compare(agent: str, steps: Iterable[Step], a: str, b: str) -> Experiment:
    """Rewards are compared within each state, since a strategy that is mostly given easy tasks looks good overall."""
    states: dict[str, Rewards] = defaultdict(lambda: defaultdict(list))
    for step in steps:
        states[step.state][step.action].append(step.reward)
    strata = [pair for rewards in states.values() if all(pair := _samples(rewards, a, b))]
    sizes = sum(len(first) for first, _ in strata), sum(len(second) for _, second in strata)
    gap = difference(strata) if min(sizes) >= FEWEST_SAMPLES else None

    if gap is None:
        verdict = "not enough data"
        summary = f"Not enough data: each needs {FEWEST_SAMPLES} outcomes in states where both were tried."
    elif gap.low > 0:
        verdict, summary = "a is better", f"{a} is better than {b}."
    elif gap.high < 0:
        verdict, summary = "b is better", f"{b} is better than {a}."
    elif max(-gap.low, gap.high) <= NEGLIGIBLE:
        verdict, summary = "no real difference", f"There is no real difference between {a} and {b}."
    else:
        verdict, summary = "not enough data", f"Not enough data: either {a} or {b} could still be the better."
    return Experiment.model_validate(
        {
            "agent": agent,
            "a": a,
            "b": b,
            "verdict": verdict,
            "summary": summary,
            "difference": gap,
            "samples_a": sizes[0],
            "samples_b": sizes[1],
            "states": len(strata),
        }
    )


def _samples(rewards: Rewards, a: str, b: str) -> tuple[Samples, Samples]:
    if LEARNED in rewards or LEARNED not in (a, b):
        return rewards.get(a, []), rewards.get(b, [])
    # The policy is chosen on half of the outcomes and judged on the rest. Judged on the same, luck would flatter it.
    choice = max(rewards, key=lambda action: sum(rewards[action][::2]) / (len(rewards[action][::2]) + 1))
    held_out = {action: samples[1::2] for action, samples in rewards.items()}
    return held_out.get(choice if a == LEARNED else a, []), held_out.get(choice if b == LEARNED else b, [])
