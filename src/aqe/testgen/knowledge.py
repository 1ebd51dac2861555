"""What earlier work contributes to a generation, and what it hands on. All plain data: the store is the caller's."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from aqe.learning.qlearning import LearningConfig, Policy, Step
from aqe.testgen.cases import Node, literal

MOST_PER_NOTE = 12
_QUOTED = re.compile(r"""`([^`\n]{1,200})`|["“]([^"”\n]{1,200})["”]|(?<!\w)['‘]([^'’\n]{1,200})['’](?!\w)""")  # noqa: RUF001
_AFTER_CUE = re.compile(
    r"(?:looks? like|such as|for example|for instance|e\.g\.|\bis|\bare|\buse|[:=]),?\s+(\S+)", re.IGNORECASE
)
_UNUSUAL = re.compile(r"\d|[A-Z].*[A-Z]|\w[^\w\s']+\w")
_GROUPED = re.compile(r"\b[A-Z0-9+][A-Z0-9]+(?: [A-Z0-9]{2,})+\b")


@dataclass(frozen=True)
class Question:
    """What the generator asks once it knows the module: each input's name, and a description of the whole."""

    description: str
    inputs: Sequence[str]


@dataclass(frozen=True)
class Remembered:
    """A value from earlier work. `source` is the id of the learned value or of the stored pattern that it is from."""

    value: Node
    source: str


@dataclass(frozen=True)
class Knowledge:
    """`values` are by input name; `hints` may fit any input. `leanings` are strategies' yields on similar modules."""

    policy: Policy = field(default_factory=lambda: Policy({}, LearningConfig().exploration_rate, LearningConfig()))
    values: Mapping[str, Sequence[Remembered]] = field(default_factory=dict)
    hints: Sequence[Remembered] = ()
    cases: Sequence[Node] = ()
    leanings: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Tally:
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


def values_in(note: str) -> list[Node]:
    """The example values in a sentence such as "valid voucher codes look like SAVE-2024-XK"."""
    words = [word.strip(".,;:!?()[]\"'`") for word in note.split()]
    found = ["".join(groups) for groups in _QUOTED.findall(note)] + _GROUPED.findall(note)
    found += [word for word in words if _UNUSUAL.search(word)]
    found += [word.strip(".,;:!?()\"'`") for word in _AFTER_CUE.findall(note)]
    values = [literal(text) for text in dict.fromkeys(found) if text][:MOST_PER_NOTE]
    numbers = [text for text in dict.fromkeys(found) if re.fullmatch(r"-?\d{1,30}(\.\d{1,15})?", text)]
    return values + [literal(float(text) if "." in text else int(text)) for text in numbers[:MOST_PER_NOTE]]
