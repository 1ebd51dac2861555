"""Values that have turned a condition, tried on like conditions in other modules."""

import itertools
from collections import Counter, defaultdict, deque

from aqe.testgen import edits
from aqe.testgen.cases import Node, is_data, size
from aqe.testgen.changes import changes, sort_of
from aqe.testgen.conditions import Condition, read_condition
from aqe.testgen.knowledge import Precedent
from aqe.testgen.slots import Slot, inputs_among, matching
from aqe.testgen.subject import Subject
from aqe.testgen.trials import Result, Trial
from aqe.testgen.values import Values

STOCK = "stock"
"""The kind of a node that stands for any ready-made value of the kind in its label, since code is never stored."""

MOST_PER_PLACE, LARGEST = 12, 12
CONTENDERS, NAMED, MISFIT, ALIKE_PENALTY = 6, 6.0, 0.15, 2.0


class Turns:
    """Notes each time that a change of one value takes a case into a branch that its parent passed by."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._seen: dict[int, list[tuple[str, Node, float]]] = defaultdict(list)
        self._wanting = {at for at, place in enumerate(subject.places) if place.condition}  # those short of their most
        self.unread: deque[tuple[Trial, Node, Result]] = deque()  # each a parent, its changed case, and what came of it

    def catch_up(self) -> None:
        """No choice of this search depends on it, so it can be done while the worker runs the next cases."""
        while self.unread:
            self._note(*self.unread.popleft())

    def _note(self, parent: Trial, case: Node, result: Result) -> None:
        run, places, before = result.run, self._subject.places, parent.run.hits
        if run.stopped or (run.error and not run.error.deliberate and not result.covered):
            return
        if not (wanted := [at for at in (self._wanting & run.hits) - before if places[at].parent in before]):
            return
        match list(itertools.islice(changes(parent.case, case), 2)):
            case [(name, value)] if name and value:
                kind = self._subject.stock_kinds.get(value)
                if kind or (is_data(value) and size(value) < LARGEST):
                    new = (places[at] for at in run.hits - before if at < len(places))
                    turned = sum(1 for place in new if place.condition and place.parent in before)
                    for at in wanted:
                        self._seen[at].append((name, Node(STOCK, kind) if kind else value, 1 / turned))
                    self._wanting -= {at for at in wanted if len(self._seen[at]) >= MOST_PER_PLACE}

    def precedents(self) -> list[Precedent]:
        """Each branch has the same say, however often it was turned."""
        self.catch_up()
        return [
            Precedent(name, value, read_condition(self._subject.places[at].condition).cues, share / len(seen))
            for at, seen in sorted(self._seen.items())
            for name, value, share in seen
        ]


class Precedents:
    def __init__(self, values: Values) -> None:
        self._values, self._rng = values, values.rng
        self._pools: dict[Condition, dict[Node, float]] = {}
        self._tried: Counter[tuple[object, ...]] = Counter()

    def of(self, condition: Condition) -> dict[Node, float]:
        """Values with their weights. Each cue has about the same say, so that a rare one's few values stand out."""
        if condition not in self._pools:
            pool = self._pools[condition] = defaultdict(float)
            for cue in condition.cues:
                known = self._values.knowledge.precedents.get(cue, {})
                total = sum(known.values()) + 1
                for value, weight in known.items():
                    pool[value] += weight / total
        return self._pools[condition]

    def applied(self, parent: Trial, condition: Condition, place: int) -> Node | None:
        """The parent with one of them in one input: of a few drawn, mostly one that fits and is unlike those tried."""
        rng, pool, last = self._rng, self.of(condition), len(parent.case.parts) - 1
        if not (inputs := list(filter(_takes_one_value, inputs_among(parent.slots, self._values.subject)))):
            return None
        weights = [
            (NAMED if condition.mentions(each.name) else 1)
            * (2 if each.path[0] == last else 1)
            / (len(each.path) + 2 * each.is_left_out)
            for each in inputs
        ]
        drawn = rng.choices(inputs, weights, k=CONTENDERS), rng.choices(list(pool), list(pool.values()), k=CONTENDERS)
        offers, chances = [], []
        for each, value in zip(*drawn, strict=True):
            node = self._values.stock(value.label) if value.kind == STOCK else value
            where = place, each.name, len(each.path)
            if node and node != each.node and not self._tried[where, value]:
                fits = node.kind == each.node.kind or (value.kind != STOCK and matching(each.shape, node))
                aptness = 1 if fits or condition.kind == "type check" else MISFIT
                offers.append((each, node, [(where, value), (where, sort_of(value))]))
                chances.append(aptness / (1 + ALIKE_PENALTY * self._tried[where, sort_of(value)]))
        if not offers:
            return None
        ((each, node, tries),) = rng.choices(offers, chances)
        self._tried.update(tries)
        return edits.with_input(parent.case, each, node, self._values)


def _takes_one_value(slot: Slot) -> bool:
    """`*args` and `**kwargs` take collections, which no precedent stands for."""
    return not (slot.is_left_out and slot.target and slot.target.by_name[slot.name].passing in ("rest", "options"))
