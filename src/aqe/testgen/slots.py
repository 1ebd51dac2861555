"""The values inside a case, each with the shape that is wanted there, and whether they fit."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aqe.testgen.cases import LITERALS, NUMBERS, SEQUENCES, Node, Path
from aqe.testgen.subject import ANYTHING, Shape, Subject, Target

TEMPORARY_FOLDER = Node("fixture", "tmp_path")
CONTENT = Shape("str", "content")
# The node kinds that a shape's values have, beyond its own kind.
ALSO = {
    "float": ("int",), "list": ("tuple",), "fixed": ("tuple", "list"), "argv": ("list",),
    "iterator": ("list",),
}  # fmt: skip
OPAQUE = ("form", "ref", "var", "fixture", "call")


class Slot(NamedTuple):
    """`name` is the nearest parameter, key or attribute, and `target` the nearest call.

    For a mock it is the call under test, since that is what reads the mock's answers. For an argument that
    `is_left_out`, the path and the node are those of its call.
    """

    path: Path
    node: Node
    shape: Shape
    name: str
    target: Target | None
    is_left_out: bool = False


def slots_of(case: Node, subject: Subject) -> list[Slot]:
    """Each step's expression, and every value below it."""
    last = subject.target_of(case.parts[-1])
    steps = (Slot((at, 0), step.inner, ANYTHING, "", last) for at, step in enumerate(case.parts))
    return [slot for step in steps for slot in _below(step, subject, last)]


def _below(slot: Slot, subject: Subject, last: Target | None) -> Iterator[Slot]:
    slot = slot._replace(target=last) if slot.node.kind == "mock" else slot
    yield slot
    path, node, _, name, target, _ = slot
    if not node.parts:
        return
    shape = matching(slot.shape, node) or ANYTHING
    for at, part in enumerate(node.parts):
        inner: list[Slot] = []
        if part.kind == "arg":
            called = subject.targets[node.label]
            inner = [Slot((*path, at, 0), part.inner, called.by_name[part.label].shape, part.label, called)]
        elif part.kind == "stub":
            inner = [
                Slot((*path, at, 0), part.inner, shape.fields.get(part.label, ANYTHING), stub_name(part.label), target)
            ]
        elif part.kind == "pair":
            key, value = part.parts
            keys, values = shape.parts or (ANYTHING, ANYTHING)
            known = shape.fields.get(key.label) if key.kind == "str" else None
            inner = [Slot((*path, at, 1), value, known or values, key.label if known else name, target)]
            inner += [] if known else [Slot((*path, at, 0), key, keys, "key", target)]
        elif node.kind == "patch":
            inner = [Slot((*path, at), part, subject.surroundings[node.label], patch_name(node.label), target)]
        elif node.kind == "file":
            inner = [Slot((*path, at), part, CONTENT, "content", target)] if at else []
        elif node.kind in SEQUENCES:
            inner = [Slot((*path, at), part, item_shape(shape, at), name, target)]
        elif part.kind != "ref":  # inside a template, a value keeps its kind
            inner = [
                Slot(
                    (*path, at),
                    part,
                    Shape(part.kind if part.kind in LITERALS else "any", "fixed", guessed=True),
                    name,
                    target,
                )
            ]
        for below in inner:
            yield from _below(below, subject, last)


def inputs_among(slots: Sequence[Slot], subject: Subject) -> Iterator[Slot]:
    """Those that can take a value of another kind, and the arguments that the calls leave out."""
    for slot in slots:
        if len(slot.path) > 2 and slot.name != "self" and slot.node.kind != "var" and slot.shape.name != "fixed":
            yield slot
        if slot.node.kind == "call":
            given, called = {argument.label for argument in slot.node.parts}, subject.targets[slot.node.label]
            for parameter in called.parameters:
                if parameter.name not in given:
                    yield Slot(slot.path, slot.node, parameter.shape, parameter.name, called, is_left_out=True)


def item_shape(shape: Shape, at: int) -> Shape:
    if shape.kind == "argv":
        return Shape("str", "argument", choices=shape.choices)
    return shape.parts[min(at, len(shape.parts) - 1)] if shape.parts else ANYTHING


def stub_name(path: str) -> str:
    return next((word for word in reversed(path.split(".")) if word not in ("return_value", "side_effect")), "value")


def patch_name(place: str) -> str:
    return place.partition(":")[2].rpartition(".")[2].lower()


def matching(shape: Shape, node: Node) -> Shape | None:
    """The option of a shape that a value is of, going by its outside only."""
    options = list(shape.options())
    if node.kind == "mock":
        spec = "" if node.label.startswith("with ") else node.label
        return next((o for o in options if o.kind == "mock" and o.name == spec), None)
    return next((o for o in options if o.kind == node.kind), None) or next(
        (o for o in options if _admits(o, node)), None
    )


def _admits(shape: Shape, node: Node) -> bool:
    if shape.kind == "any":
        return True
    if shape.kind == "choice":
        return node in shape.choices or (node.kind in OPAQUE and node.kind != "ref")
    if node.kind in ("file", "file text") or node == TEMPORARY_FOLDER:
        as_text = str(node.label).startswith("str") or node.kind == "file text"
        return (shape.kind == "str" and as_text) or (
            shape.kind == "path" and (shape.guessed or as_text == (shape.name == "str"))
        )
    if shape.kind == "path":
        return node.kind in ("form", "var", "fixture") or (node.kind, shape.name) == ("str", "str")
    if node.kind == "call":
        return shape.kind == "object"
    if node.kind in OPAQUE:
        return node.kind != "ref" or shape.kind in ("object", "callable")
    return node.kind in ALSO.get(shape.kind, ()) or (shape.guessed and node.kind in NUMBERS and shape.kind in NUMBERS)


def misfit(slots: list[Slot], subject: Subject, improvised: Sequence[str] = ()) -> float:
    """How far a case strays from the types wanted: 1 for each declared one that it breaks, less for a guessed one.

    A mock that was left to make up a result, where the code wanted data, also counts.
    """
    total = 0.0
    for slot in slots:
        if not _fits(slot, subject):
            total += 0.3 if slot.shape.guessed and slot.name != "self" else 1.0
        elif improvised and slot.node.kind == "mock" and (shape := matching(slot.shape, slot.node)):
            unset = shape.required - {stub.label for stub in slot.node.parts}
            total += 0.5 * sum(any(f".{read}".endswith(f".{path}") for read in improvised) for path in unset)
    return total


def _fits(slot: Slot, subject: Subject) -> bool:
    node, shape = slot.node, matching(slot.shape, slot.node)
    if shape is None:
        return node.kind == "call" and not subject.targets[node.label].makes
    if node.kind == "call" and shape.kind != "any" and (made := subject.targets[node.label].makes):
        return any(option.name in subject.ancestors(made) for option in slot.shape.options())
    if shape.kind == "fixed" and node.kind in SEQUENCES:
        return len(node.parts) == len(shape.parts)
    if shape.kind == "dict" and node.kind == "dict":
        return shape.required <= {entry.parts[0].label for entry in node.parts}
    if node.kind == "form":  # a stock value, or an expression that someone wrote
        kinds = [kind for kind, nodes in subject.stock.items() if any(_alike(node, other) for other in nodes)]
        return not kinds or any(_stocks(option, kind) for option in slot.shape.options() for kind in kinds)
    return True


def _alike(node: Node, other: Node) -> bool:
    return node.label == other.label and [p for p in node.parts if p.kind == "ref"] == [
        p for p in other.parts if p.kind == "ref"
    ]


def _stocks(shape: Shape, kind: str) -> bool:
    by_kind = {
        "special float": "float",
        "long list": "list",
        "long text": "str",
        "typing": "typing",
        "iterator": "iterator",
    }
    wanted = "callable" if kind.startswith("function") else by_kind.get(kind)
    return (
        shape.kind in ("any", wanted)
        or shape.name == kind
        or (shape.name, kind) == ("datetime:date", "datetime:datetime")
    )
