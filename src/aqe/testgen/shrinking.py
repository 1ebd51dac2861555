"""Makes a case as simple as it can be while it still does its job."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from aqe.testgen import texts
from aqe.testgen.cases import (
    NONE,
    NUMBERS,
    SEQUENCES,
    TEXTS,
    Node,
    case_of,
    is_closed,
    literal,
    replaced,
    size,
    variables,
    walk,
    without,
)
from aqe.testgen.slots import Slot, matching, misfit, slots_of
from aqe.testgen.subject import Subject
from aqe.testgen.values import NUMBERS_BY_NAME

BATCH, MOST_ATTEMPTS = 6, 150


def shrunk(
    case: Node, subject: Subject, holds: Callable[[Sequence[Node]], Sequence[bool]], *, values: bool = True
) -> Node:
    """`holds` says of each case whether it still does the job. Without `values`, only steps are taken out."""
    # An edit that failed once is not tried again after others: in a large case that would be all the work.
    refused: set[object] = set()
    attempts, most = 0, MOST_ATTEMPTS + 2 * size(case)
    while attempts < most:
        slots = slots_of(case, subject)
        limit, strays = _weight(case), misfit(slots, subject)
        shorter = ((option, option) for option in _fewer_steps(case))
        options = itertools.chain(shorter, _simpler_values(case, slots, subject) if values else ())
        fresh = (
            (edit, option)
            for edit, option in options
            if edit not in refused and _weight(option) < limit and misfit(slots_of(option, subject), subject) <= strays
        )
        while batch := dict(itertools.islice(fresh, BATCH)):
            verdicts = dict(zip(batch, holds(list(batch.values())), strict=False))
            attempts += len(batch)
            refused.update(edit for edit, good in verdicts.items() if not good)
            if better := [batch[edit] for edit, good in verdicts.items() if good]:
                case = min(better, key=_weight)
                break
            if not verdicts or attempts >= most:
                return case
        else:
            break
    return case


def _weight(case: Node) -> tuple[float, float]:
    """Size first; then plain letters over others, and small numbers over large. Empty text reads no better than "a"."""
    oddness = 0.0
    for node in walk(case):
        if node.kind in TEXTS:
            oddness += sum(character not in "abc1" for character in node.label)
        elif node.kind in NUMBERS:
            oddness += min(abs(node.label - 1), 1e6) / 100
    return size(case) + sum(node.kind in TEXTS and not node.label for node in walk(case)) / 4, oddness


def _fewer_steps(case: Node) -> Iterator[Node]:
    for at in reversed(range(len(case.parts) - 1)):
        step, rest = case.parts[at], without(case, at)
        alone = sum(other.inner[:2] == step.inner[:2] for other in case.parts) == 1
        if (
            step.inner.kind == "patch"
            and alone
            and (step.inner.label.startswith(("env:", "random:")) or step.inner.inner.kind in ("form", "list"))
        ):
            continue  # it shields the test from the real clock or environment, though today it would pass without
        if is_closed(rest):
            yield rest
        elif variables(rest).count(step.label) == 1:
            yield _inlined(rest, step)
    if len(case.parts) > 1 and is_closed(shorter := case_of(case.parts[:-1])):
        yield shorter


def _inlined(node: Node, step: Node) -> Node:
    if node.kind == "var" and node.label == step.label:
        return step.inner
    return node.with_parts(_inlined(part, step) for part in node.parts)


def _simpler_values(case: Node, slots: list[Slot], subject: Subject) -> Iterator[tuple[object, Node]]:
    """Each simpler case, with something that identifies the edit."""
    for slot in slots:
        for value in _simpler(slot, subject):
            dropped = tuple(part[:2] + part.parts[:1] for part in slot.node.parts if part not in value.parts)
            is_removal = value[:2] == slot.node[:2] and slot.node.kind in ("dict", "mock", "call")
            where = (case.parts[slot.path[0]].label, slot.path[1:])
            yield (where, dropped if is_removal else (slot.node, value)), replaced(case, slot.path, value)
    # Values that must stay equal to each other can only change together.
    leaves = [slot for slot in slots if slot.node.kind in (*TEXTS, *NUMBERS)]
    for node in dict.fromkeys(slot.node for slot in leaves):
        if len(same := [slot for slot in leaves if slot.node == node]) > 1:
            for value in itertools.islice(_simpler(same[0], subject), 3):
                changed = case
                for slot in same:
                    changed = replaced(changed, slot.path, value)
                yield changed, changed


def _simpler(slot: Slot, subject: Subject) -> Iterator[Node]:
    node = slot.node
    if node.kind == "call":
        required = subject.targets[node.label].by_name
        yield node.with_parts(argument for argument in node.parts if required[argument.label].required)
        yield from (
            without(node, at) for at, argument in enumerate(node.parts) if not required[argument.label].required
        )
        if len(slot.path) > 2:
            yield from (ready for option in slot.shape.options() for ready in subject.stock.get(option.name, ())[:3])
            yield from (argument.inner for argument in node.parts if argument.label == "self" == slot.name)
    elif node.kind in (*SEQUENCES, "dict", "mock") and slot.shape.kind != "fixed":
        first = 1 if slot.shape.kind == "argv" and slot.shape.name else 0
        if node.kind == "dict" and (shape := matching(slot.shape, node)):
            needed = shape.required
            yield node.with_parts(entry for entry in node.parts if entry.parts[0].label in needed)
        if len(node.parts) > 3:
            yield node.with_parts(node.parts[: len(node.parts) // 2])
        yield from (without(node, at) for at in range(first, len(node.parts)))
    elif node.kind == "file":
        yield node.with_parts((node.parts[0], NONE))
        if slot.shape.kind == "str":
            yield literal("a")
    elif node.kind == "int" and node.label in NUMBERS_BY_NAME.get(slot.name, ()):
        return
    elif node.kind == "form":
        yield from (
            ready
            for values in subject.stock.values()
            if any(v.parts[:1] == node.parts[:1] != () and v.parts[0].kind == "ref" for v in values)
            for ready in values
        )
    elif slot.shape.name == "fixed" and (node.label == "failed" or (node.kind == "int" and 1900 < node.label < 2100)):
        return  # a year, or an error's wording, reads best as it is
    elif node.kind in NUMBERS:
        value = node.label
        rounded = (float(f"{value:.{digits}g}") for digits in (1, 2, 4))
        for number in (1, 0, 2, -1, 10, *rounded, value // 10):
            yield literal(int(number) if node.kind == "int" else float(number))
    elif node.kind in TEXTS and node.label not in texts.usual(slot.name) and node.label != "program":
        yield from (Node(node.kind, text) for text in _shorter(node.label))
    if (
        slot.shape.guessed
        and slot.shape.name != "fixed"
        and len(slot.path) > 2
        and slot.name != "self"
        and node.kind not in ("int", "str", "none")
    ):
        yield from (literal(1), literal("a"))


def _shorter(text: str) -> Iterator[str]:
    yield from ("a", "b", "1", text[: len(text) // 2], text[len(text) // 2 :])
    pieces = list(re.finditer(r"[A-Za-z]+|\d+|.", text, re.DOTALL))[:24]
    for piece in pieces:
        yield text[: piece.start()] + text[piece.end() :]
    for piece in pieces:
        if piece[0].isalnum():
            yield text[: piece.start()] + ("1" if piece[0].isdigit() else "a") + text[piece.end() :]
