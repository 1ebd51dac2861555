"""What is known about a case that has been run."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from aqe.testgen.cases import NONE, Node, size, walk
from aqe.testgen.slots import Slot
from aqe.testgen.subject import Target

# What exposed a mutant, where it is not the fact with that number.
OUTCOME, MESSAGE = -1, -2


class Failure(NamedTuple):
    """`origin` is raise (the project's code meant it), mock (the case injected it), own or library."""

    type: str
    bases: list[str]
    message: str
    portable: bool
    origin: str
    line: int

    @property
    def name(self) -> str:
        return self.type.rpartition(":")[2].rpartition(".")[2]

    @property
    def deliberate(self) -> bool:
        return self.origin in ("raise", "mock")


class Run(NamedTuple):
    """`hits` are places and comparison features. `types` has one entry for each step that finished."""

    hits: frozenset[int]
    types: list[str]
    fuel: int
    seconds: float
    drives: list[str]
    error: Failure | None
    warning: list[str] | None
    stopped: str | None
    suspects: list[int]
    remedy: tuple[str, dict[str, Any]] | None  # a place and its shape, which if patched would avoid the stop
    improvised: list[str]  # paths on mocks that were read without having been set

    @classmethod
    def read(cls, reply: dict[str, Any]) -> "Run":
        get, error = reply.get, reply.get("error")
        return cls(
            frozenset(get("hits", ())),
            get("types", []),
            get("fuel", 0),
            get("seconds", 0),
            get("drives", []),
            Failure(**error) if error else None,
            get("warning"),
            get("stopped"),
            get("suspects", []),
            get("remedy"),
            get("improvised", []),
        )


class Fact(NamedTuple):
    """An assertion that holds: ==, is, isinstance, called_with or not_called. `new` if the last step made it so."""

    relation: str
    subject: Node
    expected: Node
    new: bool

    @property
    def root(self) -> str:
        """The variable or fixture that it is about."""
        return next(str(node.label) for node in walk(self.subject) if node.kind in ("local", "fixture"))


class Operands(NamedTuple):
    """Two values that the code set against each other: by compare, in, among, regex, startswith, key..."""

    site: int
    relation: str
    left: Any
    right: Any


@dataclass(eq=False)
class Trial:
    """A case that the search keeps. It is `writable` if it repeats, asserts something and enshrines no accident."""

    case: Node
    run: Run
    target: Target | None
    slots: list[Slot]
    misfit: float
    places: frozenset[int]
    own_places: frozenset[int]  # those that it is about: not reached on the way, nor in another public function
    facts: list[Fact]
    operands: list[Operands]
    message: str | None  # of the error, where a test may rely on it
    changed: list[str]  # module state that it leaves altered
    uses_cwd: bool
    writable: bool
    repeats: bool
    seconds: float  # zero where nothing may depend on time
    origin: str = ""
    kills: dict[int, list[int]] = field(default_factory=dict)  # mutant -> the facts that expose it
    judged: set[int] = field(default_factory=set)

    @cached_property
    def is_idle(self) -> bool:
        """Whether it is a method's call that returns nothing and changes nothing, such as sorting an empty list."""
        is_method = self.target is not None and self.target.receiver is not None
        return is_method and self.run.error is None and all(fact.expected == NONE for fact in self.facts if fact.new)

    @cached_property
    def effort(self) -> float:
        """Its running time, in about the time of a loop's turn: from its turns, its data and its measured seconds."""
        sizes = (
            abs(part.label)
            for node in walk(self.case)
            if node.kind == "form"
            for part in node.parts
            if part.kind == "int"
        )
        return self.run.fuel + min(max(sizes, default=0), 10**6) / 10 + self.seconds * 200_000

    @cached_property
    def cost(self) -> float:
        """Lower for a case that a reader would prefer."""
        error = self.run.error
        dullness = 10 * self.is_idle if error is None else 10 if error.deliberate else 30
        written_by_people = self.origin in ("documented", "candidate")
        return (
            (4 + size(self.case)) * (0.6 if written_by_people else 1) + 30 * self.misfit + dullness + self.effort / 200
        )


class Result(NamedTuple):
    """What one execution brought. It has a `trial` if it was kept. `entered` is for a place that no case had run."""

    run: Run
    trial: Trial | None = None
    covered: int = 0
    killed: int = 0
    entered: bool = False

    @property
    def found(self) -> int:
        return self.covered + self.killed

    @property
    def reward(self) -> float:
        """From 0 to 1. A branch is worth more than a kill, since it opens the way to others of both."""
        if self.covered:
            return min(1.0, math.sqrt(self.covered) / 2)
        return 0.25 if self.entered else 0.08 if self.killed else 0.0
