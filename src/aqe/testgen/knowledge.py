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

MOST_PER_NOTE = 12
VAGUE = {"", "value", "val", "text", "string", "s", "x", "v", "n", "number", "data", "input", "obj", "raw", "code"}
DOING = {"is", "valid", "validate", "check", "parse", "verify", "from", "to", "get", "call", "normalize", "format"}
_QUOTED = re.compile(r"""`([^`\n]{1,200})`|["“]([^"”\n]{1,200})["”]|(?<!\w)['‘]([^'’\n]{1,200})['’](?!\w)""")  # noqa: RUF001
_AFTER_CUE = re.compile(
    r"(?:looks? like|such as|for example|for instance|e\.g\.|\bis|\bare|\buse|[:=]),?\s+(\S+)", re.IGNORECASE
)
_UNUSUAL = re.compile(r"\d|[A-Z].*[A-Z]|\w[^\w\s']+\w")
_GROUPED = re.compile(r"\b[A-Z0-9+][A-Z0-9]+(?: [A-Z0-9]{2,})+\b")


@dataclass(frozen=True)
class Question:
    """What the generator asks once it knows the module: a description of each target, and each input's `meaning`."""

    targets: Mapping[str, str]
    inputs: Sequence[str]


@dataclass(frozen=True)
class Remembered:
    """A value from earlier work. `source` is the id of the learned value or of the stored pattern that it is from."""

    value: Node
    source: str


@dataclass(frozen=True)
class Knowledge:
    """`values` are by an input's meaning, and `hints` by target. `leanings` are strategies' yields on like modules."""

    policy: Policy = field(default_factory=lambda: Policy({}, LearningConfig().exploration_rate, LearningConfig()))
    values: Mapping[str, Sequence[Remembered]] = field(default_factory=dict)
    hints: Mapping[str, Sequence[Remembered]] = field(default_factory=dict)
    cases: Sequence[Node] = ()
    leanings: Mapping[str, float] = field(default_factory=dict)


class Tally(NamedTuple):
    executions: int = 0
    found: int = 0  # places first reached, and mutants first killed


@dataclass(frozen=True)
class Lessons:
    """`sources` says of each remembered source that was tried how many places it reached first."""

    steps: Sequence[Step]
    strategies: Mapping[str, Tally]
    values: Sequence[tuple[str, Node]]
    cases: Sequence[Node]
    sources: Mapping[str, int]


@functools.lru_cache(maxsize=4096)
def meaning(name: str, target: Target | None) -> str:
    """What an input stands for, in words. A vague name borrows from its function: `is_iban(value)` takes an iban."""
    words = snake_case(name).split("_")
    if target and VAGUE.issuperset(words):
        module = target.ref.partition(":")[0].rpartition(".")[2]
        for source in (target.name, module):
            if telling := [word for word in snake_case(source).split("_") if word and word not in DOING]:
                return " ".join(telling)
    return " ".join(words)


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
