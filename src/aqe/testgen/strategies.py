"""The ways of proposing a case. Which one to use next is what the policy learns."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from aqe.testgen import edits, operands, texts
from aqe.testgen.aim import Aim, Focus
from aqe.testgen.cases import (
    TEXTS,
    Node,
    act_of,
    case_of,
    extended,
    holding,
    next_number,
    replaced,
    size,
    variables,
    walk,
    without,
)
from aqe.testgen.precedents import Precedents
from aqe.testgen.slots import Slot, inputs_among, matching, slots_of
from aqe.testgen.subject import ANYTHING, Shape, Target
from aqe.testgen.trials import Trial
from aqe.testgen.values import Values, text_node

if TYPE_CHECKING:
    from aqe.testgen.formats import Formats

MOST_STEPS, LARGEST = 9, 160
STYLES = ("types", "literals", "patterns", "boundaries", "remembered", "reuse")
PLAIN_KINDS = ("bool", "int", "float", "str", "bytes", "list", "tuple", "set", "dict")
NAMES = (*STYLES, "operands", "mutate", "compose", "sequence", "formats", "precedents")


class Proposal(NamedTuple):
    case: Node
    strategy: str
    parent: Trial | None


class Strategies:
    def __init__(self, values: Values, aim: Aim) -> None:
        self._values, self._subject, self._rng, self._aim = values, values.subject, values.rng, aim
        self._proposers: dict[str, Callable[[Focus, Trial | None], Node | None]] = {
            **{style: functools.partial(self._restyled, style) for style in STYLES},
            "operands": self._solved,
            "mutate": self._mutated,
            "compose": self._composed,
            "sequence": self._sequenced,
            "formats": self._reformatted,
            "precedents": self._precedented,
        }
        self._precedents = Precedents(values)
        # For each target, the places to patch: those that its code names, and those that running it has shown.
        self.needs = {key: dict.fromkeys(target.surroundings) for key, target in self._subject.targets.items()}
        self._consumers: dict[str, list[tuple[Target, str]]] = {}
        for target in self._subject.targets.values():
            for parameter in target.parameters:
                for option in parameter.shape.options():
                    if option.kind == "object" and (target.own or parameter.passing == "receiver"):
                        self._consumers.setdefault(option.name, []).append((target, parameter.name))

    @functools.cached_property
    def formats(self) -> "Formats":
        from aqe.testgen.formats import Formats  # its numpy can wait until the workers have started

        return Formats(self._values.knowledge.formats, self._rng)

    def applicable(self, focus: Focus) -> list[str]:
        target = focus.target
        slots = [slot for parent in focus.parents[-2:] for slot in parent.slots]
        inputs = [(slot.name, slot.target) for slot in slots]
        inputs += [(parameter.name, target) for parameter in target.parameters]
        able = {
            "literals": target.texts or target.numbers,
            "patterns": target.patterns or any(map(texts.is_template, target.texts)),
            "remembered": any(self._values.remembered(*each) for each in inputs),
            "formats": self._values.knowledge.formats and any(map(_is_text, slots)),
            "precedents": focus.parents and focus.branch >= 0 and self._precedents.of(focus.condition),
            "operands": any(parent.operands or parent.run.error for parent in focus.parents[-4:]),
            "mutate": focus.parents,
            "sequence": self._consumers
            or self._values.stateful
            or any("function" in parent.run.types for parent in focus.parents[-4:]),
        }
        return [name for name in NAMES if able.get(name, True)]

    def propose(self, name: str, focus: Focus) -> Proposal | None:
        parent = self._aim.parent(focus)
        if (case := self._proposers[name](focus, parent)) is None:
            return None
        calls = [step for step in case.parts if step.inner.kind != "patch"]
        is_readable = len(calls) == 1 or (len(calls) <= MOST_STEPS and sum(map(size, calls)) < LARGEST)
        return Proposal(case, name, parent) if is_readable else None

    def fresh(self, target: Target, style: str, given: dict[str, Node] | None = None) -> Node:
        return self.patched(extended(case_of(()), self._values.call(target, style, given=given)), style, keen=1.0)

    def patched(self, case: Node, style: str = "types", keen: float = 0.15) -> Node:
        """The case, with stand-ins first for what its calls take from their surroundings.

        A setting is only sometimes replaced; `keen` scales how often.
        """
        shapes, targets = self._subject.surroundings, self._subject.targets
        if not shapes:
            return case
        needed = {place: targets[n.label] for n in walk(case) if n.kind == "call" for place in self.needs[n.label]}
        present = {step.inner.label for step in case.parts if step.inner.kind == "patch"}
        patches = [
            self._values.patch(place, target, style)
            for place, target in needed.items()
            if place not in present and (shapes[place].chance == 1 or self._rng.random() < keen * shapes[place].chance)
        ]
        first = next_number(case)
        return case_of([*(holding("step", first + at, patch) for at, patch in enumerate(patches)), *case.parts])

    def _restyled(self, style: str, focus: Focus, parent: Trial | None) -> Node | None:
        rng = self._rng
        if parent is None or rng.random() < (0.25 if focus.place >= 0 else 0.6):
            return self.fresh(focus.target, style)
        if focus.condition.kind == "type check" and rng.random() < 0.7:
            return self._retyped(focus, parent, style)
        if chosen := self._aim.slot(focus, parent, self._leading_inputs(focus, parent)):
            value = self._values.make(chosen.shape, chosen.name, chosen.target, style, _depth(chosen))
            return self.patched(edits.with_input(parent.case, chosen, value, self._values))
        slots = [slot for slot in parent.slots if len(slot.path) > 2 and slot.node.kind != "var"]
        if (slot := self._aim.slot(focus, parent, slots)) is None:
            return self.fresh(focus.target, style)
        stray = (
            slot.name != "self"
            and slot.shape.name != "fixed"
            and rng.random() < (0.15 if slot.shape.guessed else 0.05 * (style == "boundaries"))
        )
        shape, name = (ANYTHING, "") if stray else (slot.shape, slot.name)
        return self._changed(parent.case, slot.path, self._values.make(shape, name, slot.target, style, _depth(slot)))

    def _leading_inputs(self, focus: Focus, parent: Trial) -> list[Slot]:
        """Mostly those that the condition names, or else the last call's arguments; at times none, to go deeper."""
        inputs, act = list(inputs_among(parent.slots, self._subject)), (len(parent.case.parts) - 1, 0)
        if (named := [each for each in inputs if focus.condition.mentions(each.name)]) and self._rng.random() < 0.8:
            return named
        if act_of(parent.case).kind == "call" and self._rng.random() < 0.6:
            return [each for each in inputs if (each.path if each.is_left_out else each.path[:-2]) == act]
        return []

    def _retyped(self, focus: Focus, parent: Trial, style: str) -> Node | None:
        """Put in a value of a type that the condition names, or of some other."""
        words, values = re.findall(r"\w+", focus.condition.text), self._values
        classes = [kind for kind in (*values.makers, *self._subject.stock) if kind.rpartition(":")[2] in words]
        named = [Shape("object", kind) for kind in classes] + [Shape(word) for word in words if word in PLAIN_KINDS]
        slots = [slot for slot in parent.slots if len(slot.path) > 2 and slot.name != "self"]
        if (slot := self._aim.slot(focus, parent, slots)) is None:
            return None
        wanted = self._rng.choice(named) if named and self._rng.random() < 0.6 else ANYTHING
        wanted = next(
            (option for option in slot.shape.options() if (option.kind, option.name) == (wanted.kind, wanted.name)),
            wanted,
        )
        return self._changed(parent.case, slot.path, values.make(wanted, "", slot.target, style, 1))

    def _changed(self, case: Node, path: tuple[int, ...], value: Node) -> Node:
        return self.patched(replaced(case, path, value))

    def _solved(self, focus: Focus, parent: Trial | None) -> Node | None:
        if parent is None:
            return None
        return operands.solved(parent, self._aim.comparisons(focus, parent, operands.TRIES), self._values)

    def _mutated(self, focus: Focus, parent: Trial | None) -> Node | None:
        if parent is None:
            return None
        case, slots = parent.case, parent.slots
        for again in (False, True, True)[: self._rng.choice((1, 1, 1, 2, 3))]:
            slots = slots_of(case, self._subject) if again else slots
            for _ in range(4):
                slot = self._aim.slot(focus, parent, slots)
                if slot and (value := edits.edited(slot, self._values)):
                    case = replaced(case, slot.path, value)
                    break
        return self.patched(case)

    def _reformatted(self, focus: Focus, parent: Trial | None) -> Node | None:
        """Put in a learned text that suits the code, or a piece of one."""
        if parent is None or (slot := self._aim.slot(focus, parent, list(filter(_is_text, parent.slots)))) is None:
            return None
        change = self.formats.spliced if self._rng.random() < 0.4 else self.formats.best
        text = change(slot, focus.target, focus.condition.quoted)
        return self._changed(parent.case, slot.path, text_node(slot.node.kind, text)) if text else None

    def _precedented(self, focus: Focus, parent: Trial | None) -> Node | None:
        case = self._precedents.applied(parent, focus.condition, focus.branch) if parent else None
        return self.patched(case) if case else None

    def _composed(self, focus: Focus, parent: Trial | None) -> Node | None:
        """Put in one input something that the module has returned, another input, or a piece of another case."""
        rng = self._rng
        case = parent.case if parent else self.fresh(focus.target, "types")
        slots = [slot for slot in (parent.slots if parent else slots_of(case, self._subject)) if len(slot.path) > 2]
        if (slot := self._aim.slot(focus, parent, slots)) is None:
            return None
        roll = rng.random()
        if roll < 0.3:
            pool = self._values.results
        else:
            donors = slots if roll < 0.65 or not parent else (self._aim.parent(focus) or parent).slots
            pool = [d.node for d in donors if len(d.path) > 2 and d.node != slot.node and not variables(d.node)]
        fitting = [
            node for node in pool if node.kind == slot.node.kind or (matching(slot.shape, node) and node.kind != "mock")
        ]
        if slot.name == "self":
            fitting = [node for node in fitting if (node.kind, node.label) == (slot.node.kind, slot.node.label)]
        return self._changed(case, slot.path, rng.choice(fitting)) if fitting else None

    def _sequenced(self, focus: Focus, parent: Trial | None) -> Node | None:
        """Call more on a case's live objects: before its last step, to prepare them, or after, to see the effect."""
        rng = self._rng
        case = parent.case if parent else self.fresh(focus.target, "reuse")
        types = dict(zip((step.label for step in case.parts), parent.run.types, strict=False)) if parent else {}
        case = self._with_named_objects(case, types)
        roll = rng.random()
        if roll < 0.1 and len(case.parts) > 2:
            at = rng.randrange(len(case.parts) - 1)
            return without(case, at) if case.parts[at].label not in variables(case) else None
        for _ in range(rng.choice((1, 1, 1, 2, 3))):
            at_end = roll > 0.65 and (parent is None or parent.run.error is None)
            at = len(case.parts) if at_end else rng.choice((len(case.parts) - 1, rng.randrange(len(case.parts))))
            value = self._next_call(case, case.parts[:at], types)
            if value and (at_end or not self._is_query(value)):
                case = case_of([*case.parts[:at], holding("step", next_number(case), value), *case.parts[at:]])
        return self.patched(case) if act_of(case).kind != "patch" else None

    def _is_query(self, node: Node) -> bool:
        """An operator or a property, whose value would be thrown away in the middle of a test."""
        target = self._subject.targets[node.label] if node.kind == "call" else None
        return bool(
            target and target.template and not target.statement and target.method not in ("__next__", "__getitem__")
        )

    def _with_named_objects(self, case: Node, types: dict[int, str]) -> Node:
        """Move the objects that the last call builds in place into steps of their own."""
        *setup, last = case.parts
        if last.inner.kind != "call":
            return case
        number, arguments = next_number(case), []
        for argument in last.inner.parts:
            node = argument.inner
            shape = self._subject.targets[last.inner.label].by_name[argument.label].shape
            wanted = next((option.name for option in shape.options() if option.kind == "object"), "")
            made = self._subject.targets[node.label].makes if node.kind == "call" else ""
            if node.kind in ("call", "fixture") and (made or wanted) in self._consumers:
                types[number] = made or wanted
                setup.append(holding("step", number, node))
                node, number = Node("var", number), number + 1
            arguments.append(holding("arg", argument.label, node))
        return case_of([*setup, holding("step", last.label, last.inner.with_parts(arguments))])

    def _next_call(self, case: Node, earlier: Sequence[Node], types: dict[int, str]) -> Node | None:
        rng, values = self._rng, self._values
        live = [
            (step.label, types[step.label]) for step in earlier if step.label in types and step.inner.kind != "patch"
        ]
        patches = [
            step.inner.label for step in earlier if step.inner.kind == "patch" and step.inner.inner.kind == "form"
        ]
        if patches and rng.random() < 0.15:
            return values.patch(rng.choice(patches), None, "types")  # the clock moves on
        uses = [
            (number, *use)
            for number, kind in live
            for base in self._subject.ancestors(kind)
            for use in self._consumers.get(base, ())
        ]
        functions = [number for number, kind in live if kind == "function"]
        if functions and (not uses or rng.random() < 0.5):
            arguments = [
                (rng.random() < 0.55 and values.stock("function"))
                or values.make(ANYTHING, "", self._subject.target_of(case), "types")
                for _ in range(rng.choice((0, 1, 1, 1, 2)))
            ]
            template = "{0}(" + ", ".join(f"{{{at + 1}}}" for at in range(len(arguments))) + ")"
            return Node("form", template, (Node("var", rng.choice(functions)), *arguments))
        given: dict[str, Node] = {}
        if values.stateful and (not uses or rng.random() < 0.3):
            target = rng.choice(values.stateful)
        elif uses:
            number, target, name = rng.choice(uses)
            given[name] = Node("var", number)
        else:
            return None
        # A sequence tells most when its steps share keys, names and objects.
        seen = [
            slot
            for slot in slots_of(case, self._subject)
            if len(slot.path) == 4 and not variables(slot.node) and slot.name != "self"
        ]
        for parameter in target.parameters:
            objects = [
                Node("var", n)
                for n, kind in live
                if any(o.name in self._subject.ancestors(kind) for o in parameter.shape.options())
            ]
            same = [slot.node for slot in seen if slot.name == parameter.name]
            alike = [
                slot.node
                for slot in seen
                if parameter.required and slot.node.kind in ("str", "int") and matching(parameter.shape, slot.node)
            ]
            if (pool := objects or same or alike) and rng.random() < (0.6 if objects or same else 0.3):
                given.setdefault(parameter.name, rng.choice(pool))
        return values.call(target, rng.choice(("types", "reuse", "reuse", "literals")), given=given)


def _is_text(slot: Slot) -> bool:
    return slot.node.kind in TEXTS and any(option.kind in (slot.node.kind, "any") for option in slot.shape.options())


def _depth(slot: Slot) -> int:
    """How far down in its step's expression a value is, which limits how large it is made."""
    return min(len(slot.path) // 2 - 2 + slot.is_left_out, 2)
