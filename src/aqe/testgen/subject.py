"""What a language's worker discovers about the module under test."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from aqe.testgen.cases import Node, from_json, walk


@dataclass(frozen=True, eq=False)
class Shape:
    """The values that fit somewhere.

    `kind` is a literal's or a collection's; or any, union, fixed (a tuple), choice, object (of the class `name`),
    callable, iterator, path, argv or mock. `fields` are a dict's known keys or a mock's stubs, each present with its
    `chance`. `choices` are values that the code mentions. A `guessed` shape comes from use, not from a declaration.
    """

    kind: str
    name: str = ""
    parts: tuple["Shape", ...] = ()
    fields: Mapping[str, "Shape"] = field(default_factory=dict)
    choices: tuple[Node, ...] = ()
    guessed: bool = False
    chance: float = 1.0

    @classmethod
    def read(cls, data: Mapping[str, Any], *, guessed: bool = False) -> "Shape":
        guessed = guessed or data.get("guessed", False)
        return cls(
            data["kind"],
            data.get("name", ""),
            tuple(cls.read(part, guessed=guessed) for part in data.get("parts", ())),
            {name: cls.read(part, guessed=guessed) for name, part in data.get("fields", {}).items()},
            tuple(map(from_json, data.get("choices", ()))),
            guessed,
            data.get("chance", 1.0),
        )

    @property
    def required(self) -> set[str]:
        """The fields that a value must have."""
        return {name for name, wanted in self.fields.items() if wanted.chance > 0.9}

    def options(self) -> Iterator["Shape"]:
        if self.kind == "union":
            for part in self.parts:
                yield from part.options()
        else:
            yield self


ANYTHING = Shape("any", guessed=True)


@dataclass(frozen=True)
class Parameter:
    """`passing` is receiver, position, either, keyword, rest (`*args`) or options (`**kwargs`)."""

    name: str
    passing: str
    required: bool
    shape: Shape


@dataclass(frozen=True, eq=False)
class Target:
    """Something that a case can call. One that is not the module's `own` only builds arguments.

    It is spelt by its `template`, or as a `method` of its first argument, or as a call of `ref`. `drive` is "enter"
    or "raise" for a context manager, whose block does nothing or fails. `entry` is the place at its top.
    """

    key: str
    name: str
    own: bool
    parameters: tuple[Parameter, ...]
    doc: str = ""
    entry: int = -1
    ref: str = ""
    refs: tuple[str, ...] = ()
    method: str = ""
    template: str = ""
    statement: bool = False
    drive: str = ""
    makes: str = ""
    may_make: str = ""
    surroundings: tuple[str, ...] = ()
    documents: tuple[Shape, ...] = ()  # of what it parses from JSON
    texts: tuple[str, ...] = ()
    numbers: tuple[int | float, ...] = ()
    patterns: tuple[tuple[str, int], ...] = ()

    @classmethod
    def read(cls, data: Mapping[str, Any]) -> "Target":
        parameters = tuple(Parameter(**p | {"shape": Shape.read(p["shape"])}) for p in data["parameters"])
        fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in data.items()}
        fields |= {"parameters": parameters, "patterns": tuple(map(tuple, data.get("patterns", ())))}
        fields["documents"] = tuple(map(Shape.read, data.get("documents", ())))
        return cls(**fields)

    @cached_property
    def by_name(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.parameters}

    @cached_property
    def receiver(self) -> Parameter | None:
        return next((parameter for parameter in self.parameters if parameter.passing == "receiver"), None)


@dataclass(frozen=True)
class Place:
    """A probe in the code: under `parent`, where `condition` holds. One without a condition is inside a line."""

    line: int
    parent: int
    condition: str
    function: str


@dataclass(frozen=True)
class Subject:
    """Places are numbered from 0, and `comparisons` far above them. `mutants` gives the place of each."""

    targets: dict[str, Target]
    places: list[Place]
    comparisons: dict[int, int]
    at_import: frozenset[int]
    mutants: list[int]
    lineage: dict[str, list[str]]
    surroundings: dict[str, Shape]
    stock: dict[str, list[Node]]
    fixtures: list[str]
    names: frozenset[str]
    clock: dict[str, str]

    @classmethod
    def read(cls, data: Mapping[str, Any]) -> "Subject":
        return cls(
            targets={target["key"]: Target.read(target) for target in data["targets"]},
            places=[Place(**place) for place in data["places"]],
            comparisons=dict(data["comparisons"]),
            at_import=frozenset(data["at_import"]),
            mutants=data["mutants"],
            lineage=data["lineage"],
            surroundings={place: Shape.read(shape) for place, shape in data["surroundings"].items()},
            stock={kind: [from_json(node) for node in nodes] for kind, nodes in data["stock"].items()},
            fixtures=data["fixtures"],
            names=frozenset(data["names"]),
            clock=data["clock"],
        )

    @cached_property
    def own(self) -> list[Target]:
        return [target for target in self.targets.values() if target.own]

    @cached_property
    def homes(self) -> list[int]:
        """For each place, the entry of the function that it is in, or -1 if no test can call that directly."""
        entries, homes = {target.entry for target in self.own}, list[int]()
        for at, place in enumerate(self.places):
            homes.append(homes[place.parent] if place.parent >= 0 else at if at in entries else -1)
        return homes

    @cached_property
    def children(self) -> list[list[int]]:
        """For each place, those directly under it."""
        children: list[list[int]] = [[] for _ in self.places]
        for at, place in enumerate(self.places):
            if place.parent >= 0:
                children[place.parent].append(at)
        return children

    @cached_property
    def stock_kinds(self) -> dict[Node, str]:
        return {node: kind for kind, nodes in self.stock.items() for node in nodes}

    def ancestors(self, kind: str) -> list[str]:
        return self.lineage.get(kind) or [kind]

    def target_of(self, node: Node) -> Target | None:
        """The outermost of the module's own calls in an expression, or failing that any call."""
        called = [self.targets[part.label] for part in walk(node) if part.kind == "call"]
        return next((target for target in called if target.own), called[0] if called else None)

    def knows(self, case: Node) -> bool:
        """Whether a case from an earlier version of the module can still be spelt."""
        for node in walk(case):
            if node.kind == "call":
                target, given = self.targets.get(node.label), {argument.label for argument in node.parts}
                if (
                    target is None
                    or not {p.name for p in target.parameters if p.required} <= given <= target.by_name.keys()
                ):
                    return False
            elif node.kind == "patch" and node.label not in self.surroundings:
                return False
        return True
