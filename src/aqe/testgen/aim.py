"""Which kept case a proposal starts from, and which of its inputs or comparisons it changes."""

import functools
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aqe.testgen.archive import Archive
from aqe.testgen.conditions import Condition, read_condition
from aqe.testgen.slots import Slot
from aqe.testgen.subject import Target
from aqe.testgen.trials import Operands, Trial

# How much likelier an input is changed if the condition names it, or if an accidental error names its type.
NAMED, BLAMED = 4.0, 4.0
# The same for a comparison that has only come out one way, or that stands before an uncovered place.
ONE_SIDED, GUARDING = 2.5, 2.5
CONTENDERS, FRESH_FOR = 16, 25
NO_CONDITION = read_condition("")


@dataclass(frozen=True)
class Focus:
    """What a step of the search works on: a target, the cases that come closest, and the place just before the goal."""

    target: Target
    parents: Sequence[Trial]
    place: int = -1
    branch: int = -1  # the goal's place, if it is a branch
    condition: Condition = NO_CONDITION


class Aim:
    """Whatever has been picked becomes less likely, since a goal in a large module gets only a few tries."""

    def __init__(self, archive: Archive, rng: random.Random) -> None:
        self._archive, self._subject, self._rng = archive, archive.subject, rng
        self._picks: Counter[object] = Counter()
        self._made_within = functools.lru_cache(maxsize=1024)(self._find_within)

    def parent(self, focus: Focus) -> Trial | None:
        """Later ones came closer, and cheaper ones make better tests."""
        if not (parents := focus.parents):
            return None
        rivals = (parents[int(len(parents) * self._rng.random() ** 0.7)] for _ in range(2))
        parent = min(rivals, key=lambda rival: rival.cost * (1 + self._picks[rival] / FRESH_FOR))
        self._picks[parent] += 1
        return parent

    def slot(self, focus: Focus, parent: Trial | None, slots: Sequence[Slot]) -> Slot | None:
        """Mostly one in the last step, which is nearest to the goal."""
        if len(slots) < 2:
            return slots[0] if slots else None
        last = max(slot.path[0] for slot in slots)
        if last and self._rng.random() < 0.6:
            slots = [slot for slot in slots if slot.path[0] == last]
        error = parent.run.error if parent else None
        complaint = error.message.lower() if error and not error.deliberate else ""
        keys = [(focus.place, focus.branch, slot.target, slot.name, slot.path[1:]) for slot in slots]
        weights = [
            (NAMED if focus.condition.mentions(slot.name) else 1)
            * (BLAMED if complaint and f"'{slot.node.kind}" in complaint else 1)
            / (1 + self._picks.get(key, 0)) ** 0.6
            for slot, key in zip(slots, keys, strict=True)
        ]
        (at,) = self._rng.choices(range(len(slots)), weights)
        self._picks[keys[at]] += 1
        return slots[at]

    def comparisons(self, focus: Focus, parent: Trial, count: int) -> Iterator[Operands]:
        """Mostly those that were made just before the goal."""
        rng, made = self._rng, parent.operands
        if focus.place >= 0 and rng.random() < 0.7:
            made = self._made_within(parent, focus.place) or made
        if not (made := rng.sample(made, CONTENDERS) if len(made) > CONTENDERS else made):
            return
        # One line may go through a table of patterns, each of which is a comparison of its own.
        tests = [(each.site, each.right[0] if each.relation == "regex" else "") for each in made]
        keys = [
            (focus.place, focus.branch, test, each.relation, each.left) for test, each in zip(tests, made, strict=True)
        ]
        prospects = {test: self._prospect(test) / sharing**0.5 for test, sharing in Counter(tests).items()}
        weights = [
            prospects[test] / (1 + self._picks.get(key, 0)) ** 0.7 for test, key in zip(tests, keys, strict=True)
        ]
        for at in rng.choices(range(len(made)), weights, k=count):
            self._picks[tests[at]] += 1
            self._picks[keys[at]] += 1
            yield made[at]

    def _prospect(self, test: tuple[int, str]) -> float:
        archive, site = self._archive, test[0]
        is_one_sided = (site in archive.features) != (site + 1 in archive.features)
        is_guarding = not archive.covered.issuperset(self._subject.children[self._subject.comparisons[site]])
        boost = (ONE_SIDED if is_one_sided else 1) * (GUARDING if is_guarding else 1)
        return float(boost / (1 + self._picks.get(test, 0)) ** 0.4)

    def _find_within(self, parent: Trial, place: int) -> list[Operands]:
        return [each for each in parent.operands if self._is_within(each.site, place)]

    def _is_within(self, site: int, outer: int) -> bool:
        places, place = self._subject.places, self._subject.comparisons[site]
        while place != outer and not places[place].condition:
            place = places[place].parent
        return place == outer
