"""Changing one member of a JSON file while its comments, order and layout stay as their owner left them."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

_STRING = r'"(?:\\.|[^"\\\n])*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")
_GAP = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


@dataclass(frozen=True)
class _Member:
    key: str
    start: int
    value_start: int
    end: int


def read(text: str) -> Any:
    """Parse JSON that may have comments and trailing commas, as VS Code's files do. Raises `ValueError`."""
    return json.loads(_blanked(text))


def put(text: str, path: Sequence[str], value: Any) -> str:
    """Set the value at `path`, adding the objects on the way to it."""
    bare, opening = _blanked(text), _blanked(text).index("{")
    unit = found[1] if (found := re.match(r'\{\s*\n([ \t]+)"', bare[opening:])) else "  "
    for depth, key in enumerate(path):
        members = list(_members(bare, opening))
        member = next((member for member in reversed(members) if member.key == key), None)
        margin = unit * (depth + 1)
        if member is None:
            for outer in reversed(path[depth + 1 :]):
                value = {outer: value}
            entry = f"\n{margin}{json.dumps(key)}: {_written(value, unit, margin)}"
            if members:
                return _spliced(text, members[-1].end, members[-1].end, f",{entry}")
            closing = "" if "\n" in bare[opening : bare.index("}", opening)] else f"\n{unit * depth}"
            return _spliced(text, opening + 1, opening + 1, entry + closing)
        opening = member.value_start
    assert member is not None
    return _spliced(text, member.value_start, member.end, _written(value, unit, margin))


def remove(text: str, path: Sequence[str]) -> str:
    """Remove the member at `path`, which must exist, and any object that this leaves empty."""
    bare, opening = _blanked(text), _blanked(text).index("{")
    for key in path:
        members, container = list(_members(bare, opening)), opening
        index = max(index for index, member in enumerate(members) if member.key == key)
        opening = members[index].value_start
    member = members[index]
    if len(members) == 1 and len(path) > 1 and text[container : member.start] == bare[container : member.start]:
        return remove(text, path[:-1])
    commas = _COMMENT.sub(_blank, text)
    start, end = len(text[: member.start].rstrip()), member.end
    if commas[end:].lstrip().startswith(","):
        comma = commas.index(",", end)
        return text[:start] + text[end:comma] + text[comma + 1 :]
    if index == 0:
        return text[:start] + text[end:]
    comma = commas.rindex(",", 0, member.start)
    return text[:comma] + text[comma + 1 : start] + text[end:]


def _members(bare: str, opening: int) -> Iterator[_Member]:
    position = _past_gap(bare, opening + 1)
    while bare[position] != "}":
        key, after_key = _decode(bare, position)
        value_start = _past_gap(bare, after_key)
        _, end = _decode(bare, value_start)
        yield _Member(key, position, value_start, end)
        position = _past_gap(bare, end)


def _past_gap(bare: str, position: int) -> int:
    gap = _GAP.match(bare, position)
    return gap.end() if gap else position


def _blanked(text: str) -> str:
    """Strict JSON in which everything is at the same offset as in `text`."""
    return _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, re.sub("^\ufeff", " ", text)))


def _blank(match: re.Match[str]) -> str:
    return match[1] or " " * len(match[0])


def _written(value: Any, unit: str, margin: str) -> str:
    return textwrap.indent(json.dumps(value, indent=unit, ensure_ascii=False), margin).lstrip()


def _spliced(text: str, start: int, end: int, new: str) -> str:
    return text[:start] + (new.replace("\n", "\r\n") if "\r\n" in text else new) + text[end:]
