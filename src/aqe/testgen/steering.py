"""What the search tries next: a goal, the strategies that propose cases for it, and which of those cases run."""

import math
import random
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

from aqe.learning.forecast import Forecast
from aqe.testgen.archive import Archive
from aqe.testgen.cases import Node
from aqe.testgen.goals import Attempt, Goals
from aqe.testgen.knowledge import Knowledge
from aqe.testgen.policy import Chooser, State
from aqe.testgen.screening import Screen
from aqe.testgen.strategies import Proposal, Strategies
from aqe.testgen.trials import Result

SMALLEST_BATCH, LARGEST_BATCH, PROPOSALS_PER_CHOICE = 4, 24, 3


class Steering:
    def __init__(self, archive: Archive, strategies: Strategies, knowledge: Knowledge, rng: random.Random) -> None:
        self.chooser = Chooser(knowledge, rng)
        self.forecasts = {name: Forecast(knowledge.weights.get(name, {})) for name in ("goal", "case")}
        self.goals = Goals(archive, self.chooser, self.forecasts["goal"], rng)
        self._screen = Screen(archive.subject, self.forecasts["case"], rng)
        self._strategies = strategies

    def batch(self, attempt: Attempt, tried: Container[Node]) -> list[Proposal]:
        """The cases to run. A goal that keeps missing gets more at once, which costs less time for each."""
        size, focus = min(SMALLEST_BATCH + attempt.goal.misses, LARGEST_BATCH), attempt.focus
        state, applicable = _state(attempt), self._strategies.applicable(focus)
        proposals = []
        for _ in range(math.ceil(self._screen.supply(attempt.goal) * size / PROPOSALS_PER_CHOICE)):
            strategy = self.chooser.choose(state, applicable)
            proposals += [self._strategies.propose(strategy, focus) for _ in range(PROPOSALS_PER_CHOICE)]
        return self._screen.pick((each for each in proposals if each and each.case not in tried), size, attempt)

    def learn(
        self, attempt: Attempt, batch: Sequence[Proposal], results: Mapping[Node, Result], seconds: float
    ) -> None:
        rewards = defaultdict(list)
        for case, strategy, _ in batch:
            if result := results.get(case):
                self._screen.learn(case, result, attempt)
                rewards[strategy].append(result.reward)
        state, found = _state(attempt), any(result.found for result in results.values())
        for strategy, earned in rewards.items():
            reward = min(1.0, 2 * sum(earned) * SMALLEST_BATCH / max(len(earned), SMALLEST_BATCH))
            self.chooser.learn(state, strategy, reward, state._replace(misses="0") if found else None)
        self.goals.learn(attempt, list(results.values()), seconds, found=found)


def _state(attempt: Attempt) -> State:
    return State.of(attempt.goal.kind, attempt.goal.misses, attempt.focus.target)
