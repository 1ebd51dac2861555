"""Chooses the search's next strategy by Q-learning, and sums the run up as experiences."""

import random
import statistics
from collections import defaultdict
from collections.abc import Sequence

from aqe.learning.qlearning import QValue, Step, update
from aqe.testgen.knowledge import Knowledge
from aqe.testgen.strategies import Focus

# An untried strategy counts as this good, with the weight of about two experiences.
HOPE, HOPE_WEIGHT = 0.25, 0.2
LEAST_SHARE = 0.04
FAMILIES = {
    "str": "text", "bytes": "text", "argv": "text", "path": "text", "int": "number", "float": "number",
    "list": "structure", "dict": "structure", "tuple": "structure", "set": "structure", "fixed": "structure",
    "mock": "mock", "object": "object",
}  # fmt: skip


def state_of(focus: Focus, goal: str, failures: int) -> str:
    """What is sought, what kind of input there is to vary, and whether this goal has resisted."""
    target = focus.target
    kinds = [FAMILIES.get(o.kind) for p in target.parameters if p is not target.receiver for o in p.shape.options()]
    inputs = next(filter(None, kinds), "untyped" if kinds else "none")
    call, phase = "method" if target.receiver else "function", "stalled" if failures > 1 else "fresh"
    return f"goal={goal}|input={inputs}|call={call}|phase={phase}"


class Chooser:
    """An episode is a run of steps that each find something; a step that finds nothing ends it.

    Strategies are drawn in proportion to their values, not greedily: finds are rare, so estimates are noisy, and each
    strategy soon uses up what it alone can find.
    """

    def __init__(self, knowledge: Knowledge, rng: random.Random, only: Sequence[str] = ()) -> None:
        self._policy, self._leanings, self._rng, self._only = knowledge.policy, knowledge.leanings, rng, only
        self._seen: dict[tuple[str, str], list[Step]] = defaultdict(list)

    def choose(self, state: str, strategies: Sequence[str]) -> str:
        if self._only:
            return self._rng.choice([name for name in strategies if name in self._only] or ["types"])
        if self._rng.random() < self._policy.epsilon:
            return self._rng.choice(strategies)
        known = self._policy.table.get(state, {})
        worth = [self._worth(known.get(name, QValue()), name) for name in strategies]
        least = LEAST_SHARE * max(worth) + 1e-9
        return self._rng.choices(strategies, [least + value for value in worth])[0]

    def _worth(self, known: QValue, strategy: str) -> float:
        hope = HOPE * self._leanings.get(strategy, 1.0)
        return float(max(0.0, (known.value + hope * HOPE_WEIGHT) / (known.weight + HOPE_WEIGHT)) ** 2)

    def learn(self, step: Step) -> None:
        update(self._policy.table, step, self._policy.config)
        self._seen[step.state, step.action].append(step)

    def experiences(self) -> list[Step]:
        """One for each state and strategy, with its mean reward, so that one long run does not drown out the rest."""
        summed = []
        for (state, action), steps in self._seen.items():
            following = statistics.mode(step.next_state for step in steps)
            summed.append(Step(state, action, statistics.fmean(step.reward for step in steps), following))
        return summed
