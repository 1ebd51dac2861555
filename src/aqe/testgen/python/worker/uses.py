"""What code does with a value, and where else the value goes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Use:
    """Everything done with one value. `flows` are the other places where the same value goes.

    A part is an "attr", a "key" or a "member" (tested with `in`), each with its name; or any "item", any "value" of a
    mapping, or the "result" of calling it.
    """

    kinds: list[str] = field(default_factory=list)
    constants: list[Any] = field(default_factory=list)
    classes: list[Any] = field(default_factory=list)
    parts: dict[tuple[str, Any], "Use"] = field(default_factory=dict)
    flows: list["Use"] = field(default_factory=list)
    arity: int = 0

    def part(self, how: str, name: Any = None) -> "Use":
        return self.parts.setdefault((how, name), Use())


class View:
    """Several uses taken together, with all that they flow to."""

    def __init__(self, uses: Iterable[Use] = ()) -> None:
        self.uses = list(uses)
        seen = set(self.uses)
        for use in self.uses:
            fresh = [flow for flow in dict.fromkeys(use.flows) if flow not in seen]
            seen.update(fresh)
            self.uses += fresh
        self.kinds = [kind for use in self.uses for kind in use.kinds]
        self.constants = [constant for use in self.uses for constant in use.constants]
        self.classes = list(dict.fromkeys(kind for use in self.uses for kind in use.classes))

    def names(self, how: str) -> list[Any]:
        return list(dict.fromkeys(name for use in self.uses for way, name in use.parts if way == how))

    def part(self, how: str, name: Any = None) -> "View":
        return View(use.parts[how, name] for use in self.uses if (how, name) in use.parts)
