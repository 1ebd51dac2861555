"""What the search tries next: a goal, and the strategies that propose cases for it."""

import itertools
import math
import random
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

from aqe.testgen.archive import Archive
from aqe.testgen.cases import Node
from aqe.testgen.goals import Attempt, Goals
from aqe.testgen.knowledge import Knowledge, Tally
from aqe.testgen.policy import Chooser
from aqe.testgen.precedents import Turns
from aqe.testgen.strategies import Proposal, Strategies
from aqe.testgen.trials import Result

SMALLEST_BATCH, LARGEST_BATCH, PROPOSALS_PER_CHOICE = 4, 24, 3


class Steering:
    def __init__(self, archive: Archive, strategies: Strategies, knowledge: Knowledge, rng: random.Random) -> None:
        self.chooser = Chooser(knowledge.policy, rng)
        self.turns = Turns(archive.subject)
        self.goals = Goals(archive, self.chooser, rng)
        self.guided = Tally()
        self._strategies = strategies

    def batch(self, attempt: Attempt, tried: Container[Node]) -> list[Proposal]:
        """The cases to run. A goal that keeps missing gets more at once, which costs less time for each."""
        size, focus = min(SMALLEST_BATCH + attempt.goal.misses, LARGEST_BATCH), attempt.focus
        choices = self.chooser.choices(attempt.state, self._strategies.applicable(focus), attempt.goal.tries)
        proposals = []
        for strategy in itertools.islice(choices, math.ceil(size / PROPOSALS_PER_CHOICE)):
            proposals += [self._strategies.propose(strategy, focus) for _ in range(PROPOSALS_PER_CHOICE)]
        return list({each.case: each for each in proposals if each and each.case not in tried}.values())[:size]

    def learn(
        self, attempt: Attempt, batch: Sequence[Proposal], results: Mapping[Node, Result], seconds: float
    ) -> None:
        by_strategy = defaultdict(list)
        for case, strategy, parent in batch:
            if result := results.get(case):
                by_strategy[strategy].append(result)
                if parent:
                    self.turns.unread.append((parent, case, result))
        rewards, any_found = {}, False
        for strategy, own in by_strategy.items():
            found, earned = 0, 0.0
            for result in own:
                if result.trial:  # the others brought nothing
                    found, earned = found + result.found, earned + result.reward
            rewards[strategy] = 2 * min(1.0, earned * SMALLEST_BATCH / max(len(own), SMALLEST_BATCH))
            any_found |= found > 0
            if self.chooser.habits.of(attempt.state.goal, strategy) > 1:
                self.guided = self.guided.plus(found, len(own))
        self.goals.learn(attempt.goal, [result.run for result in results.values()], seconds, found=any_found)
        self.chooser.learn(attempt.state, rewards, self.goals.state(attempt.goal) if any_found else None)
