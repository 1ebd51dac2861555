"""What earlier work contributes to a generation, and what it hands on. All plain data: the store is the caller's."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aqe.learning.qlearning import LearningConfig, Policy, Step
from aqe.testgen.cases import Node, literal
from aqe.testgen.scripts import snake_case
from aqe.testgen.subject import Target

MOST_PER_NOTE, LONGEST_TEXT = 12, 300
REJECTED = "invalid "  # before the name of an input, for the values that it refused
VAGUE = {"", "value", "val", "text", "string", "s", "x", "v", "n", "number", "data", "input", "obj", "raw", "code"}
READING = {"is", "valid", "validate", "check", "parse", "verify", "normalize"}
DOING = {*READING, "from", "to", "get", "call", "format"}
_QUOTED = re.compile(r"""`([^`\n]{1,200})`|["“]([^"”\n]{1,200})["”]|(?<!\w)['‘]([^'’\n]{1,200})['’](?!\w)""")  # noqa: RUF001
_AFTER_CUE = re.compile(
    r"(?:looks? like|such as|for example|for instance|e\.g\.|\bis|\bare|\buse|[:=]),?\s+(\S+)", re.IGNORECASE
)
_UNUSUAL = re.compile(r"\d|[A-Z].*[A-Z]|\w[^\w\s']+\w")
_GROUPED = re.compile(r"\b[A-Z0-9+][A-Z0-9]+(?: [A-Z0-9]{2,})+\b")


@dataclass(frozen=True)
class Question:
    """What the generator asks about a module: its targets' descriptions, inputs' `meanings` and conditions' cues."""

    targets: Mapping[str, str]
    inputs: Sequence[str]
    cues: Sequence[str]


@dataclass(frozen=True)
class Remembered:
    """A value from earlier work. `source` is the id of the learned value or of the stored pattern that it is from."""

    value: Node
    source: str


@dataclass(frozen=True)
class Knowledge:
    """`values` are by an input's meaning, and `hints` by target.

    `formats` are texts for any input, each with the names of those that it was learned from.
    """

    policy: Policy = field(default_factory=lambda: Policy({}, LearningConfig().exploration_rate, LearningConfig()))
    values: Mapping[str, Sequence[Remembered]] = field(default_factory=dict)
    hints: Mapping[str, Sequence[Remembered]] = field(default_factory=dict)
    cases: Sequence[Node] = ()
    formats: Mapping[str, Sequence[str]] = field(default_factory=dict)
    precedents: Mapping[str, Mapping[Node, float]] = field(default_factory=dict)  # by cue, with their weights


class Precedent(NamedTuple):
    """A value that, given to the input `name`, turned a condition with these cues."""

    name: str
    value: Node
    cues: tuple[str, ...]
    weight: float


class Tally(NamedTuple):
    executions: int = 0
    found: int = 0  # places first reached, and mutants first killed

    def plus(self, found: int, executions: int = 1) -> "Tally":
        return Tally(self.executions + executions, self.found + found)


@dataclass(frozen=True)
class Lessons:
    """`sources` says of each remembered source that was tried how many places it reached first.

    `guided` counts the cases whose strategy the stored Q-values favoured.
    """

    steps: Sequence[Step]
    strategies: Mapping[str, Tally]
    guided: Tally
    values: Sequence[tuple[str, Node]]
    cases: Sequence[Node]
    sources: Mapping[str, int]
    precedents: Sequence[Precedent]


@functools.lru_cache(maxsize=4096)
def meanings(name: str, target: Target | None) -> tuple[str, ...]:
    """What an input stands for, in words. A vague name borrows from its function: `is_iban(value)` takes an iban.

    So does the first input of a function that reads or checks one: `parse_duration(stamp)` takes a duration too.
    """
    words = snake_case(name).split("_")
    if target is None:
        return (" ".join(words),)
    action, module = snake_case(target.name).split("_"), target.ref.partition(":")[0].rpartition(".")[2]
    telling = (
        " ".join(w for w in dict.fromkeys(each) if w and w not in DOING)
        for each in (action, snake_case(module).split("_"))
    )
    topic = next(filter(None, telling), "")
    if topic and VAGUE.issuperset(words):
        return (topic,)
    first = next((parameter.name for parameter in target.parameters if parameter is not target.receiver), None)
    is_read = topic and name == first and not READING.isdisjoint(action)
    return tuple(dict.fromkeys([" ".join(words), *([topic] if is_read else [])]))


def values_in(note: str, metadata: Mapping[str, Any] | None = None) -> list[Node]:
    """The example values in a sentence such as "valid voucher codes look like SAVE-2024-XK", or in its `values`."""
    words = [word.strip(".,;:!?()[]\"'`") for word in note.split()]
    found = ["".join(groups) for groups in _QUOTED.findall(note)] + _GROUPED.findall(note)
    listed = (metadata or {}).get("values")
    found[:0] = (
        [str(value) for value in listed if isinstance(value, str | int | float)] if isinstance(listed, list) else []
    )
    found += [word for word in words if _UNUSUAL.search(word)]
    found += [word.strip(".,;:!?()\"'`") for word in _AFTER_CUE.findall(note)]
    values = [literal(text) for text in dict.fromkeys(found) if text][:MOST_PER_NOTE]
    numbers = [text for text in dict.fromkeys(found) if re.fullmatch(r"-?\d{1,30}(\.\d{1,15})?", text)]
    return values + [literal(float(text) if "." in text else int(text)) for text in numbers[:MOST_PER_NOTE]]
