"""A test case as a tree that belongs to no language.

| kind | label | parts |
|---|---|---|
| none, bool, int, float, str, bytes | the value (bytes as Latin-1 text) | |
| list, tuple, set | | the items |
| dict | | `pair` nodes, each of a key and a value |
| ref | `module:name` of something importable | |
| fixture | the name of a test fixture | |
| form, do | a template of an expression or a statement, with `{0}`... | what fills it |
| call | the key of a `Target` | `arg` nodes, labelled with a parameter's name |
| mock | what it stands in for | `stub` nodes, labelled with a path such as `get.return_value` |
| file | `str` or `Path`, with `folder` if its folder is the value | its name, and its content or none |
| patch | a place in the `Subject`'s surroundings | what is put there |
| step | a number | the expression; `var` nodes with that number are its value |
| case | | the steps; the last is the one under test |
"""

import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple


class Node(NamedTuple):
    kind: str
    label: Any = None
    parts: tuple["Node", ...] = ()

    @property
    def inner(self) -> "Node":
        """The value of a step, an argument, a stub, a patch or a pair."""
        return self.parts[-1]

    def with_parts(self, parts: Iterable["Node"]) -> "Node":
        return Node(self.kind, self.label, tuple(parts))


Path = tuple[int, ...]

NONE = Node("none")
NUMBERS = ("int", "float")
TEXTS = ("str", "bytes")
LITERALS = ("none", "bool", *NUMBERS, *TEXTS)
SEQUENCES = ("list", "tuple", "set")
DATA = frozenset((*LITERALS, *SEQUENCES, "dict", "pair"))


def literal(value: bool | int | float | str | None) -> Node:
    return NONE if value is None else Node(type(value).__name__, value)


def holding(kind: str, label: Any, value: Node) -> Node:
    return Node(kind, label, (value,))


def pair(key: Node, value: Node) -> Node:
    return Node("pair", None, (key, value))


def from_json(data: Any) -> Node:
    return Node(data[0], data[1], tuple(map(from_json, data[2])))


def case_of(steps: Iterable[Node]) -> Node:
    return Node("case", None, tuple(steps))


def extended(case: Node, *values: Node) -> Node:
    """The case with more steps at its end."""
    first = next_number(case)
    return case_of([*case.parts, *(holding("step", first + at, value) for at, value in enumerate(values))])


def next_number(case: Node) -> int:
    return max((int(step.label) for step in case.parts), default=-1) + 1


def act_of(case: Node) -> Node:
    return case.parts[-1].inner


def walk(node: Node) -> Iterator[Node]:
    yield node
    for part in node.parts:
        if part.parts:
            yield from walk(part)
        else:
            yield part


def replaced(node: Node, path: Path, value: Node) -> Node:
    if not path:
        return value
    at, parts = path[0], node.parts
    return Node(node.kind, node.label, (*parts[:at], replaced(parts[at], path[1:], value), *parts[at + 1 :]))


def without(node: Node, at: int) -> Node:
    return node.with_parts(node.parts[:at] + node.parts[at + 1 :])


def variables(node: Node) -> list[int]:
    return [part.label for part in walk(node) if part.kind == "var"]


def is_closed(case: Node) -> bool:
    """Whether every variable has an earlier step."""
    known: set[int] = set()
    for step in case.parts:
        if not known.issuperset(variables(step)):
            return False
        known.add(step.label)
    return bool(case.parts) and act_of(case).kind != "patch"


def is_data(node: Node) -> bool:
    """Whether the node is only literals and collections of them, and so holds no code."""
    return all(part.kind in DATA for part in walk(node))


def is_portable(node: Node) -> bool:
    """Whether all that it imports comes with the language, and so nothing with a project."""
    modules = (re.split("[.:]", part.label)[0] for part in walk(node) if part.kind == "ref")
    return sys.stdlib_module_names.issuperset(modules)


def as_data(node: Node) -> Any:
    """The value as JSON would hold it. What is not data becomes null."""
    if node.kind == "dict":
        return {str(entry.parts[0].label): as_data(entry.inner) for entry in node.parts}
    if node.kind in SEQUENCES:
        return [as_data(part) for part in node.parts]
    return node.label if node.kind in LITERALS else None


def size(node: Node) -> float:
    """Roughly how much there is to read."""
    if node.kind in TEXTS:
        odd = sum(not (character.isascii() and character.isprintable()) for character in node.label)
        return 1 + len(node.label) / 8 + odd / 2
    if node.kind in NUMBERS:
        is_year = 1990 < node.label < 2040
        return 1 if is_year else 1 + len(str(node.label)) / 8 + (node.kind == "float") / 4
    own = {"step": 2.0, "mock": 4.0, "patch": 2.0, "arg": 0.2, "pair": 0.0, "bool": 1.2, "file": 3.0}.get(
        node.kind, 1.0
    )
    return own + sum(map(size, node.parts))
