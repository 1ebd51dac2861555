"""Choosing the next tests while a run goes on.

The pytest plugin imports it in the user's interpreter, so it needs only the standard library of Python 3.8.
"""

from __future__ import annotations

import heapq
import math
from statistics import median
from typing import Any, Collection, Mapping, Sequence  # noqa: UP035

# Tests beside a failure in the order of their ids tend to fail too: a surprise moves the log-odds of the nearest,
# and up to three times as far for one whose history is alike.
PULL = [1.75 / distance**0.7 for distance in range(1, 9)]
ALIKE_WITHIN = 0.1
# Under a budget a second has a price, since it could go to another test. No price outweighs a likely failure.
PRICE_SHARE = 0.5
MAX_COST = 0.3
# A test that takes more than this share of the budget is weighed alone.
SLOW_SHARE = 0.01
RESOLUTION_SECONDS = 0.001


class Batch:
    """Tests that run together, in the runner's own order. `seconds` is their mean, and `longest` the most of one."""

    def __init__(self, tests: list[str], risk: float, related: float, seconds: list[float]) -> None:
        self.tests, self.prior, self.related = tests, risk, related
        self.odds = risk / max(1 - risk, 1e-9)
        self.seconds, self.longest = sum(seconds) / len(seconds), max(seconds)
        self.cost = 0.0
        self.taken = self.too_slow = False

    @property
    def risk(self) -> float:
        return self.odds / (1 + self.odds)

    @property
    def rank(self) -> tuple[bool, float]:
        """The lowest goes first."""
        return self.too_slow, self.cost - self.risk - self.related


class Schedule:
    """`priority` has the fields of `ordering.Priority`; `whole` names files that are never split; `budget` is seconds.

    Tests of one file that nothing tells apart stay together and in order: one may rely on another in a hidden way.
    """

    def __init__(self, ids: Sequence[str], priority: Mapping[str, Any], whole: Collection[str], budget: float) -> None:
        batches = _batches(ids, priority, whole, budget)
        price = _price(batches, budget)
        for batch in batches:
            batch.cost = min(price * batch.seconds, MAX_COST)
        self._by_id = sorted(batches, key=lambda batch: batch.tests[0])
        self._place = {batch: place for place, batch in enumerate(self._by_id)}
        self._batches, self._budget = batches, budget
        self._number = {batch: number for number, batch in enumerate(batches)}
        self._heap = sorted((batch.rank, number) for number, batch in enumerate(batches))

    def peek(self, seconds_left: float) -> Batch | None:
        """The best batch not yet taken. One that is known not to fit goes last, and leaves the time to others."""
        while self._heap:
            rank, number = self._heap[0]
            batch = self._batches[number]
            if batch.taken or rank != batch.rank:
                heapq.heappop(self._heap)
            elif batch.longest > seconds_left and not batch.too_slow:
                batch.too_slow = True
                self._rank_again(batch)
            else:
                return batch
        return None

    def observe(self, batch: Batch, failed: bool) -> None:
        surprise, place = failed - batch.risk, self._place[batch]
        for distance, pull in enumerate(PULL, 1):
            for beside in (place - distance, place + distance):
                if 0 <= beside < len(self._by_id) and not (neighbour := self._by_id[beside]).taken:
                    likeness = 0.5 + math.exp(-abs(neighbour.prior - batch.prior) / ALIKE_WITHIN)
                    neighbour.odds *= math.exp(pull * likeness * surprise)
                    self._rank_again(neighbour)

    def fixed_order(self) -> list[str]:
        """The order for a runner that must know it in advance."""
        left, fitting, late = self._budget, [], []
        for batch in sorted(self._batches, key=lambda batch: batch.rank):
            if batch.longest <= left:
                left -= batch.seconds * len(batch.tests)
                fitting += batch.tests
            else:
                late += batch.tests
        return fitting + late

    def _rank_again(self, batch: Batch) -> None:
        heapq.heappush(self._heap, (batch.rank, self._number[batch]))


def _batches(ids: Sequence[str], priority: Mapping[str, Any], whole: Collection[str], budget: float) -> list[Batch]:
    known, related = priority["seconds"], priority["related"]
    usual = median([known[test] for test in ids if test in known] or [0])
    members: dict[object, list[tuple[str, float, float, float]]] = {}
    for test in ids:
        file, seconds = test.partition("::")[0], known.get(test, usual) + RESOLUTION_SECONDS
        risk = priority["risk"].get(test, priority["unseen"])
        closeness = related.get(test.partition("[")[0], 0) + related.get(file, 0)
        key = file if file in whole else test if seconds > SLOW_SHARE * budget else (file, risk, closeness)
        members.setdefault(key, []).append((test, risk, closeness, seconds))
    columns = (map(list, zip(*rows)) for rows in members.values())  # noqa: B905
    return [Batch(tests, max(risks), max(close), seconds) for tests, risks, close, seconds in columns]


def _price(batches: Sequence[Batch], budget: float) -> float:
    """A share of the risk that a second buys in the last test that fits, when the best buys go first."""
    for batch in sorted(batches, key=lambda batch: -(batch.risk + batch.related) / batch.seconds):
        budget -= batch.seconds * len(batch.tests)
        if budget < 0:
            return PRICE_SHARE * (batch.risk + batch.related) / batch.seconds
    return 0.0
