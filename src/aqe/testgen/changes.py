"""How a case differs from the one that it was made from, in terms that hold for any module."""

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from aqe.testgen.cases import NUMBERS, SEQUENCES, TEXTS, Node
from aqe.testgen.slots import patch_name, stub_name

# The first that matches counts.
_TEXT_SORTS = {
    "empty": r"\A\Z",
    "blank": r"\A\s+\Z",
    "long": r"(?s).{60}",
    "non-ASCII": r"[^\x00-\x7f]",
    "digits": r"\A\d+\Z",
    "numeric": r"\A[-+\d.e]+\Z",
    "one character": r"(?s)\A.\Z",
    "word": r"\A\w+\Z",
    "lines": r"\n",
    "words": r" ",
    "symbols": r"\A\W+\Z",
    "mixed": r"",
}
_KEYED = ("case", "call", "mock", "dict")


class Change(NamedTuple):
    """`name` is the nearest parameter, key or stub. None stands for a value left out."""

    name: str
    new: Node | None


def changes(old: Node | None, new: Node | None, name: str = "") -> Iterator[Change]:
    if old == new:
        return
    alike = old is not None and new is not None and old[:2] == new[:2]
    if new is not None and new.kind in _KEYED and (alike or (not name and new.kind in ("case", "call"))):
        before, after = _by_key(old) if old and alike else {}, _by_key(new)
        if not alike and new.kind == "call":
            yield Change("", new)
        for key in before | after:
            if (one := before.get(key)) is not (other := after.get(key)):
                yield from changes(one, other, _name(new, key, name))
    elif old and new and alike and new.parts and len(old.parts) == len(new.parts):
        for one, other in zip(old.parts, new.parts, strict=True):
            yield from changes(one, other, patch_name(new.label) if new.kind == "patch" else name)
    else:
        yield Change(name, new)


def _by_key(node: Node) -> dict[Any, Node]:
    return {part.parts[0] if node.kind == "dict" else part.label: part.inner for part in node.parts}


def _name(node: Node, key: Any, outer: str) -> str:
    if node.kind == "dict":
        return str(key.label) if key.kind == "str" else outer
    return stub_name(key) if node.kind == "mock" else key if node.kind == "call" else ""


def sort_of(node: Node) -> str:
    """What kind of value it is, as finely as conditions tend to tell values apart."""
    kind = node.kind
    if kind in TEXTS:
        return f"{_text_sort(node.label)} {kind}"
    if kind in NUMBERS:
        size = abs(node.label)
        scale = "zero" if not size else "unit" if size <= 1 else "small" if size < 20 else "large"
        return f"{'negative ' * (node.label < 0)}{'huge' if size > 1e8 else scale} {kind}"
    if kind in SEQUENCES or kind == "dict":
        return f"{kind} of {'several' if node.parts[1:] else 'one'}" if node.parts else f"empty {kind}"
    return str(node.label).lower() if kind == "bool" else kind


@functools.lru_cache(maxsize=4096)
def _text_sort(text: str) -> str:
    return next(sort for sort, pattern in _TEXT_SORTS.items() if re.search(pattern, text))
