"""Changes an input so that a comparison which the code made with it comes out the other way."""

import ast
import contextlib
import datetime
import random
from collections.abc import Iterable

from aqe.testgen import texts
from aqe.testgen.cases import NUMBERS, SEQUENCES, TEXTS, Node, literal, replaced
from aqe.testgen.edits import with_entry
from aqe.testgen.slots import Slot, matching
from aqe.testgen.subject import ANYTHING
from aqe.testgen.trials import Operands, Trial
from aqe.testgen.values import Values, like

LONGEST_TEXT, MOST_ITEMS, TRIES = 300, 30, 4


def solved(trial: Trial, comparisons: Iterable[Operands], values: Values) -> Node | None:
    """By the first comparison whose operand can be traced to an input. A guess is far less likely to work."""
    rng, error = values.rng, trial.run.error
    if error and error.name == "KeyError" and not error.deliberate and rng.random() < 0.5:
        with contextlib.suppress(ValueError, SyntaxError):
            return _with_key(trial, ast.literal_eval(error.message), values)
    for tries, operands in enumerate(comparisons, 1):
        if case := _turned(trial, operands, values, may_guess=tries == TRIES and rng.random() < 0.6):
            return case
    return None


def _turned(trial: Trial, operands: Operands, values: Values, *, may_guess: bool) -> Node | None:
    rng = values.rng
    _, relation, left, right = operands
    if relation == "key" or (relation == "in" and rng.random() < 0.3 and (not right or isinstance(left, str))):
        return _with_key(trial, left, values)
    wanted = _wanted(rng, relation, left, right)
    if wanted is None:
        return None
    if relation in ("compare", "among") and rng.random() < 0.3:
        left, wanted = right, left
    changes = [(slot, new) for slot in trial.slots if (new := _traced(rng, slot.node, left, wanted))]
    if isinstance(left, int) and isinstance(wanted, int) and 1 < wanted <= MOST_ITEMS and rng.random() < 0.4:
        changes += [(slot, new) for slot in trial.slots if (new := _with_fields(rng, slot, left, wanted))]
    if changes and rng.random() < 0.9:
        slot, new = rng.choice(changes)
        return replaced(trial.case, slot.path, new)
    return _guessed(trial, left, wanted, rng) if changes or may_guess else None


def _wanted(rng: random.Random, relation: str, left: str | float, right: object) -> str | float | None:
    """A value to have in place of `left`."""
    match relation, right:
        case "in", list(members) if members:
            return rng.choice(members)  # type: ignore[no-any-return]
        case "regex", [str(pattern), int(flags)]:
            return rng.choice(("", "", "", str(left))) + texts.matching(rng, pattern, flags)
        case "date", str(layout):
            with contextlib.suppress(ValueError):
                return datetime.datetime(2024, rng.randint(1, 12), 15, 9, 30).strftime(layout)
        case "among", str(whole) if whole:
            return rng.choice((whole, rng.choice(whole), rng.choice(whole)))
        case "startswith", str(part):
            return part + rng.choice((str(left), str(left)[len(part) :]))
        case "endswith", str(part):
            return rng.choice((str(left), str(left)[: -len(part)])) + part
        case "contains", str(part):
            at = rng.randint(0, len(str(left)))
            return str(left)[:at] + part + rng.choice((str(left)[at:], texts.fragment(rng, ())))
        case "compare", str(other):
            step = rng.choice((0, 0, 0, 1, -1)) if len(other) == 1 else 0
            return chr(min(max(ord(other) + step, 0), 0xD7FF)) if step else other
        case "compare", int(number) | float(number):
            return number + rng.choice((0, 0, 1, -1))
    return None


def _traced(rng: random.Random, node: Node, seen: object, wanted: str | float) -> Node | None:
    """The node changed, if the operand `seen` appears to come from it."""
    if isinstance(seen, str):
        if not isinstance(wanted, str) or node.kind not in TEXTS:
            return None
        text: str = node.label
        if text.strip().lower() == seen.strip().lower():
            return like(node, wanted)
        if seen and (starts := [at for at in range(len(text)) if text.lower().startswith(seen.lower(), at)]):
            at = rng.choice(starts)
            return like(node, text[:at] + wanted + text[at + len(seen) :])
        if text and text in seen:
            before, _, after = seen.partition(text)
            return like(node, wanted.removeprefix(before).removesuffix(after))
        return None
    if node.kind in NUMBERS and isinstance(seen, int | float):
        if isinstance(wanted, str):
            return literal(wanted) if node.label == seen else None
        return like(node, wanted) if node.label == seen else like(node, -wanted) if node.label == -seen else None
    if isinstance(wanted, str):
        return None
    if node.kind in TEXTS:
        if len(node.label) == seen and 0 <= wanted <= LONGEST_TEXT:
            return like(node, texts.resized(rng, node.label, int(wanted)))
        return like(node, node.label.replace(f"{seen:g}", f"{wanted:g}", 1)) if f"{seen:g}" in node.label else None
    if node.kind in SEQUENCES and node.parts and len(node.parts) == seen and 0 <= wanted <= MOST_ITEMS:
        return node.with_parts((node.parts * MOST_ITEMS)[: int(wanted)])
    return None


def _with_fields(rng: random.Random, slot: Slot, seen: int, wanted: int) -> Node | None:
    """The text with another number of fields, if a space or one of its or the code's marks splits it into `seen`."""
    if slot.node.kind not in TEXTS or not slot.node.label or seen == wanted:
        return None
    text: str = slot.node.label
    marks = dict.fromkeys((*text, *(slot.target.texts if slot.target else ())))
    splitting = [m for m in (" ", *marks) if len(m) == 1 and not m.isalnum() and text.count(m) == seen - 1]
    if not splitting:
        return None
    mark = rng.choice(splitting)
    changed = mark.join((text.split(mark) * wanted)[:wanted])
    return like(slot.node, changed) if len(changed) <= LONGEST_TEXT else None


def _guessed(trial: Trial, seen: object, wanted: str | float, rng: random.Random) -> Node | None:
    """The operand was computed: move some input by the same difference or ratio, or put the text into one."""
    numeric = isinstance(seen, int | float) and not isinstance(wanted, str)
    slots = [slot for slot in trial.slots if slot.node.kind in (NUMBERS if numeric else TEXTS)]
    if not slots:
        texts_ = [slot for slot in trial.slots if slot.node.kind in TEXTS]
        slot = rng.choice(texts_) if texts_ else None
        new = slot and like(slot.node, texts.with_one_character_changed(rng, slot.node.label))
        return replaced(trial.case, slot.path, new) if slot and new else None
    slot = rng.choice(slots)
    value = slot.node.label
    if isinstance(wanted, str) or not isinstance(seen, int | float):
        at = rng.choice((0, len(value), rng.randint(0, len(value))))
        new = like(slot.node, rng.choice((str(wanted), f"{value[:at]}{wanted}{value[at:]}")))
    else:
        scaled = value * wanted / seen if seen else wanted
        new = like(slot.node, rng.choice((value + wanted - seen, value - wanted + seen, scaled, scaled, wanted)))
    return new and replaced(trial.case, slot.path, new)


def _with_key(trial: Trial, key: object, values: Values) -> Node | None:
    mappings: list[Slot] = [slot for slot in trial.slots if slot.node.kind == "dict"]
    if not mappings or not isinstance(key, str | int):
        return None
    slot = values.rng.choice(mappings)
    shape = matching(slot.shape, slot.node) or ANYTHING
    wanted = shape.fields.get(str(key)) or (shape.parts[-1] if shape.parts else ANYTHING)
    value = values.make(wanted, str(key), slot.target, values.rng.choice(("types", "literals", "reuse")), 1)
    return replaced(trial.case, slot.path, with_entry(slot.node, literal(key), value))
