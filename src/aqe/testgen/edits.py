"""Small random changes to one value of a case."""

from aqe.testgen import texts
from aqe.testgen.cases import NONE, NUMBERS, SEQUENCES, TEXTS, Node, holding, literal, pair, replaced, without
from aqe.testgen.slots import Slot, item_shape, matching
from aqe.testgen.subject import ANYTHING
from aqe.testgen.values import Values, like

STYLES = ("types", "types", "literals", "boundaries", "reuse")
MOST_ITEMS = 12


def edited(slot: Slot, values: Values) -> Node | None:
    """A value near the slot's own, or None where there is no such thing."""
    node, rng = slot.node, values.rng
    if node.kind == "bool":
        return literal(not node.label)
    if node.kind in NUMBERS:
        return _number(slot, values)
    if node.kind in TEXTS:
        text = node.label
        for _ in range(rng.choice((1, 1, 1, 2, 3))):
            text = texts.changed(rng, text, slot.target.texts if slot.target else ())
        return like(node, text[:400])
    if node.kind in SEQUENCES:
        return _sequence(slot, values)
    if node.kind == "dict":
        return _mapping(slot, values)
    if node.kind == "call":
        return _call(node, values)
    if node.kind == "mock":
        return _mock(slot, values)
    if node.kind == "file":
        return node.with_parts((node.parts[0], NONE if node.inner != NONE else literal(rng.choice(texts.CONTENTS))))
    return None


def with_argument(call: Node, name: str, value: Node, values: Values) -> Node:
    given = {argument.label: argument for argument in call.parts} | {name: holding("arg", name, value)}
    return call.with_parts(given[p.name] for p in values.subject.targets[call.label].parameters if p.name in given)


def with_input(case: Node, slot: Slot, value: Node, values: Values) -> Node:
    return replaced(case, slot.path, with_argument(slot.node, slot.name, value, values) if slot.is_left_out else value)


def with_entry(mapping: Node, key: Node, value: Node) -> Node:
    return mapping.with_parts([*(entry for entry in mapping.parts if entry.parts[0] != key), pair(key, value)])


def _number(slot: Slot, values: Values) -> Node | None:
    rng, value = values.rng, slot.node.label
    known = slot.target.numbers if slot.target and slot.target.numbers else (10,)
    near = (value + 1, value - 1, value + rng.randint(-12, 12), -value, value * 2, value / 2, value * 10, value / 10)
    mixed = (value + rng.choice(known), value * rng.choice(known), rng.choice(known), value + 0.5)
    result = rng.choice(near + mixed)
    slow = slot.target is not None and slot.target.key in values.wary
    return like(slot.node, result) if abs(result) < (1e4 if slow else 1e120) else None


def _sequence(slot: Slot, values: Values) -> Node | None:
    rng, node, items = values.rng, slot.node, list(slot.node.parts)
    shape, roll = matching(slot.shape, node) or ANYTHING, values.rng.random()
    if shape.kind == "fixed":
        return None
    first = 1 if shape.kind == "argv" and shape.name and items else 0
    if items[first:] and (roll < 0.25 or len(items) >= MOST_ITEMS):
        return without(node, rng.randrange(first, len(items)))
    if items[first:] and roll < 0.45 and node.kind != "set":
        items.insert(rng.randint(first, len(items)), rng.choice(items[first:]))
    elif len(items) > 1 and roll < 0.55 and not first:
        rng.shuffle(items)
    else:
        fresh = values.make(item_shape(shape, 0), slot.name.removesuffix("s"), slot.target, rng.choice(STYLES), 2)
        items.insert(rng.randint(first, len(items)), fresh)
    return node.with_parts(dict.fromkeys(items) if node.kind == "set" else items)


def _mapping(slot: Slot, values: Values) -> Node:
    rng, node, shape = values.rng, slot.node, matching(slot.shape, slot.node) or ANYTHING
    if node.parts and (rng.random() < 0.3 or len(node.parts) >= MOST_ITEMS):
        return without(node, rng.randrange(len(node.parts)))
    keys, wanted = shape.parts or (ANYTHING, ANYTHING)
    if shape.fields and (shape.name == "closed" or rng.random() < 0.8):
        key = literal(rng.choice(list(shape.fields)))
        wanted = shape.fields[key.label]
    elif slot.target and slot.target.texts and keys.kind in ("str", "any") and rng.random() < 0.5:
        key = literal(rng.choice(slot.target.texts))
    else:
        key = values.make(keys, "key", slot.target, "types", 9)
    name = key.label if key.kind == "str" else ""
    return with_entry(node, key, values.make(wanted, name, slot.target, rng.choice(STYLES), 2))


def _call(node: Node, values: Values) -> Node | None:
    rng, target = values.rng, values.subject.targets[node.label]
    if not (optional := [parameter for parameter in target.parameters if not parameter.required]):
        return None
    parameter = rng.choice(optional)
    if rng.random() < 0.5 and any(argument.label == parameter.name for argument in node.parts):
        return node.with_parts(argument for argument in node.parts if argument.label != parameter.name)
    return with_argument(
        node, parameter.name, values.make(parameter.shape, parameter.name, target, rng.choice(STYLES)), values
    )


def _mock(slot: Slot, values: Values) -> Node | None:
    rng, node, shape = values.rng, slot.node, matching(slot.shape, slot.node)
    if shape is None or not shape.fields:
        return None
    path = rng.choice(list(shape.fields))
    others = [stub for stub in node.parts if stub.label != path]
    if len(others) < len(node.parts) and shape.fields[path].chance < 0.5:
        return node.with_parts(others)
    stub = values.stub(shape, path, slot.target, rng.choice(STYLES))
    answer = next((s for s in others if s.label == path.replace("side_effect", "return_value")), None)
    if path.endswith("side_effect") and answer and stub.inner.kind == "form" and rng.random() < 0.4:
        # Fails first and answers next, for code that tries again.
        stub = holding("stub", path, Node("list", None, (stub.inner, answer.inner)))
    return node.with_parts([*others, stub])
