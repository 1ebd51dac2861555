"""Lists what a test can call: the module's public functions and classes, and whatever builds their arguments."""

import contextlib
import enum
import functools
import inspect
import re
import sys
from types import FrameType, FunctionType, GenericAlias, ModuleType
from typing import Any

from . import hints, literals
from .introspection import plain_function, subclasses
from .nodes import import_name, type_name
from .remedies import place_to_replace
from .shapes import Shape, Shaper, either, shape
from .surroundings import CALENDAR, Surroundings
from .usage import Reader, Reading
from .uses import View

Target = dict[str, Any]

MOST_HELPERS, MOST_REACHED = 120, 60
_BINARY = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**", "matmul": "@",
    "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>",
}  # fmt: skip
_COMPARING = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
# How a test spells each special method; {0} is the object.
SPELLING = {
    **{f"__{name}__": f"{{0}} {symbol} {{1}}" for name, symbol in (_BINARY | _COMPARING).items()},
    **{f"__r{name}__": f"{{1}} {symbol} {{0}}" for name, symbol in _BINARY.items()},
    **{f"__{name}__": f"{name}({{0}})" for name in ("len", "str", "repr", "bool", "int", "float", "abs", "bytes")},
    **{f"__{name}__": f"{name}({{0}})" for name in ("iter", "next", "reversed", "round", "complex", "aiter")},
    "__neg__": "-{0}", "__pos__": "+{0}", "__invert__": "~{0}", "__contains__": "{1} in {0}", "__getitem__": "{0}[{1}]",
    "__hash__": "len({{{0}, {0}}})", "__format__": "format({0}, {1})", "__getattr__": "getattr({0}, {1})",
    "__missing__": "{0}[{1}]", "__divmod__": "divmod({0}, {1})", "__enter__": "{0}", "__aenter__": "{0}",
}  # fmt: skip
STATEMENTS = {
    "__setitem__": "{0}[{1}] = {2}",
    "__delitem__": "del {0}[{1}]",
    "__setattr__": "setattr({0}, {1}, {2})",
    "__delattr__": "delattr({0}, {1})",
}
NEVER_CALLED = {
    "__init__", "__new__", "__post_init__", "__del__", "__exit__", "__aexit__", "__anext__", "__init_subclass__",
    "__class_getitem__", "__getattribute__", "__set_name__", "__get__", "__set__", "__delete__", "__await__", "__dir__",
}  # fmt: skip
PASSING = {
    inspect.Parameter.POSITIONAL_ONLY: "position",
    inspect.Parameter.POSITIONAL_OR_KEYWORD: "either",
    inspect.Parameter.KEYWORD_ONLY: "keyword",
    inspect.Parameter.VAR_POSITIONAL: "rest",
    inspect.Parameter.VAR_KEYWORD: "options",
}


class Catalogue:
    """`functions` are all those defined in the module's file; `entries` gives the probe at the top of each."""

    def __init__(self, module: ModuleType, functions: list[FunctionType], entries: dict[int, int]) -> None:
        self.targets: dict[str, Target] = {}
        self.by_object: dict[int, str] = {}  # the identity of a function or class -> its target
        self.lineage: dict[str, list[str]] = {}
        self._module, self._entries = module, entries
        self._written = sorted(functions, key=lambda function: function.__code__.co_firstlineno)
        self._reader = Reader(module.__name__.partition(".")[0])
        self._shaper = Shaper(self._reader, module)
        self._surroundings = Surroundings(self._reader, self._shaper, module)
        self._readings = [self._reader.read(f) for f in self._written if "<" not in f.__qualname__]
        self._shaper.errors = list(dict.fromkeys(kind for reading in self._readings for kind in reading.caught))
        self._classes: list[type] = []

    def build(self) -> dict[str, Any]:
        members = list(vars(self._module).items())
        self._add_members([(name, value) for name, value in members if not name.startswith("_")], members)
        if not any(target["own"] for target in self.targets.values()):
            self._add_members([(name, value) for name, value in members if not name.startswith("__")], [])
        own = len(self.targets)
        for kind in self._shaper.wanted:  # grows as constructors want classes of their own
            if len(self.targets) < own + MOST_HELPERS:
                self._add_makers(kind)
        self._surroundings.finish()
        return {
            "targets": list(self.targets.values()),
            "lineage": self.lineage,
            "failing_functions": self._shaper.failing_functions(),
            "surroundings": self._surroundings.found,
            "reads_calendar": any(CALENDAR & set(r.attributes) for r in self._reached(self._readings, 10**6)),
        }

    def remedy(self, why: str, stack: list[tuple[FrameType, int]]) -> tuple[str, Shape] | None:
        place = place_to_replace(why, stack, self._module)
        return (place, self._surroundings.remedy(place, self._readings)) if place else None

    def _add_members(self, chosen: list[tuple[str, Any]], others: list[tuple[str, Any]]) -> None:
        by_name = {function.__qualname__: function for function in self._written}
        for name, value in sorted(chosen, key=lambda member: member[0] != _name_of(member[1])):
            reference = f"{self._module.__name__}:{name}"
            if issubclass(type(value), type):
                if self._is_written_here(value):
                    self._add_class(value, reference)
            elif id(value) not in self.by_object and callable(value):
                function = by_name.get(name) or plain_function(value)
                if function in self._written and function is not None:
                    if any(base.__module__.startswith("click.") for base in type(value).__mro__):
                        self._add_command(name, value, reference, function)
                    else:
                        self._add(name, value, function, ref=reference)
            elif type(value).__module__ == "typer.main" and type(value).__name__ == "Typer":
                self._add_command(name, value, reference, None)
        for _, value in others:  # private classes, whose objects public code may hand out
            if issubclass(type(value), type) and self._is_written_here(value):
                self._add_class(value, None)

    def _is_written_here(self, kind: type) -> bool:
        """A package may give the classes that it exports its own name as their module."""
        return kind.__module__ == self._module.__name__ or any(
            function.__qualname__.rpartition(".")[0] == kind.__qualname__
            for function in vars(kind).values()
            if type(function) is FunctionType and function in self._written
        )

    def _add_class(self, kind: type, reference: str | None) -> None:
        if kind in self._classes:
            return
        self._classes.append(kind)
        self.lineage[type_name(kind)] = [type_name(base) for base in kind.__mro__[:-1]]
        ours = self._reader.is_ours(kind)
        if ours:
            self._reader.instance(kind)
        abstract = inspect.isabstract(kind) or getattr(kind, "_is_protocol", False)
        if reference and not abstract and not issubclass(kind, enum.Enum):
            makers = (
                plain_function(inspect.getattr_static(kind, m, None)) for m in ("__init__", "__new__", "__post_init__")
            )
            written = [maker for maker in makers if maker and self._reader.is_ours(maker)]
            maker = next((m for m in written if m in self._written), next(iter(written), None))
            self._add(kind.__name__, kind, maker, ref=reference, makes=type_name(kind))
        elif abstract and kind not in self._shaper.wanted:
            self._shaper.wanted.append(kind)
        for base in kind.__mro__[:-1] if ours else ():
            for name, member in list(vars(base).items()):
                if inspect.getattr_static(kind, name, None) is member and name not in NEVER_CALLED:
                    self._add_method(kind, base, reference, name, member)

    def _add_method(self, kind: type, base: type, reference: str | None, name: str, member: Any) -> None:
        by_name = (f for f in self._written if f.__qualname__ == f"{base.__qualname__}.{name}")
        function = plain_function(member)
        if not isinstance(member, property):
            function = next(by_name, function)
        own, special = function in self._written, name.startswith("__") and name.endswith("__")
        if function is None or not self._reader.is_ours(function) or (name.startswith("_") and not (special and own)):
            return
        if getattr(base, "_is_protocol", False) or getattr(member, "__isabstractmethod__", False):
            return
        # An inherited method is tested on the class that wrote it, where that class has objects of its own.
        inherited = base is not kind and f"{base.__name__}.{name}" in self.targets
        label = f"{kind.__name__}.{name}"
        if isinstance(member, staticmethod | classmethod):
            if reference and not inherited:
                self._add(label, getattr(kind, name), function, ref=f"{reference}.{name}", may_make=kind)
            return
        if inherited:
            return
        receiver = self._shaper.of(kind, "", View(), "self")
        if isinstance(member, property | functools.cached_property):
            self._add(label, None, function, receiver=receiver, template=f"{{0}}.{name}")
            if (setter := plain_function(getattr(member, "fset", None))) is not None:
                self._add(
                    f"{label}=", setter, setter, receiver=receiver, template=f"{{0}}.{name} = {{1}}", statement=True
                )
        elif callable(member):
            template = SPELLING.get(name) or STATEMENTS.get(name, "")
            if len(set(re.findall(r"\{\d\}", template))) != len(_signature(member, function)):
                template = ""
            self._add(
                label,
                member,
                function,
                receiver=receiver,
                method=name,
                template=template,
                statement=bool(template) and name in STATEMENTS,
            )

    def _add_makers(self, kind: type) -> None:
        """Constructors and parsers for a class that some parameter wants, and for its subclasses."""
        family = [kind, *[child for child in subclasses(kind) if self._reader.is_ours(child)][:4]]
        for member in family:
            name = import_name(member)
            if name and ":_" not in name and (self._reader.is_ours(member) or _is_simple(member)):
                self._add_class(member, name)
        home = sys.modules.get(kind.__module__)
        for name, value in list(vars(home).items()) if home and self._reader.is_ours(kind) else ():
            function = plain_function(value)
            if function and name[0] != "_" and id(value) not in self.by_object and (reference := import_name(value)):
                returned = hints.evaluate(function.__annotations__.get("return"), function.__module__)
                if returned is kind or kind.__name__ in function.__code__.co_names:
                    self._add(name, value, function, ref=reference, may_make=kind)

    def _add(
        self,
        name: str,
        callee: Any,
        function: FunctionType | None,
        *,
        receiver: Shape | None = None,
        may_make: type | None = None,
        **more: Any,
    ) -> None:
        readings = self._reached([self._reader.read(function)], MOST_REACHED) if function else []
        doc = inspect.cleandoc(str((callee if isinstance(callee, type) else function).__doc__ or ""))
        parameters = self._parameters(callee, function, receiver, doc, bool(more.get("template")))
        key = name if name not in self.targets else more.get("ref", f"{name}#{len(self.targets)}")
        own = function in self._written
        target = {
            "key": key,
            "name": name,
            "own": own,
            "parameters": parameters,
            "doc": doc[:2000],
            "entry": self._entries.get(function.__code__.co_firstlineno, -1) if own and function else -1,
            "surroundings": self._surroundings.of(readings),
            "documents": [self._shaper.of(hints.NO_HINT, "", View([use])) for r in readings for use in r.documents],
            "may_make": type_name(may_make) if may_make else "",
            **literals.collect(readings, doc),
            **more,
        }
        manager = getattr(getattr(callee, "__code__", None), "co_filename", "").endswith("contextlib.py")
        if manager or more.get("method") in ("__enter__", "__aenter__"):
            target["drive"] = "enter"
            self.targets[f"{key}!"] = target | {"key": f"{key}!", "drive": "raise"}
        self.targets[key] = target
        if receiver is None:
            self.by_object[id(getattr(callee, "__func__", callee))] = key

    def _parameters(
        self, callee: Any, function: FunctionType | None, receiver: Shape | None, doc: str, by_position: bool
    ) -> list[dict[str, Any]]:
        found = [{"name": "self", "passing": "receiver", "required": True, "shape": receiver}] if receiver else []
        declared = _signature(callee, function)[bool(receiver) :]
        variables = self._reader.read(function).variables if function else {}
        home = getattr(function or callee, "__module__", "")
        if isinstance(callee, type) and function:
            doc += "\n" + (function.__doc__ or "")
        for parameter in declared:
            uses = [variables[parameter.name]] if parameter.name in variables else []
            if isinstance(callee, type) and self._reader.is_ours(callee) and not uses:  # a dataclass's field
                uses = [self._reader.instance(callee).part("attr", parameter.name)]
            view, passing = View(uses), PASSING[parameter.kind]
            if passing == "options":
                made = self._shaper.mapping(view, str, parameter.annotation, home, 0)
            elif passing == "rest":
                made = self._shaper.of(GenericAlias(list, parameter.annotation), home, view, parameter.name)
            else:
                made = self._shaper.parameter(parameter, home, view, doc)
                if (
                    receiver
                    and parameter.name in ("other", "rhs", "o")
                    and made.get("guessed")
                    and "int" not in view.kinds
                ):
                    made = either([receiver, made]) | {"guessed": True}
            required = by_position or (parameter.default is parameter.empty and passing not in ("rest", "options"))
            found.append({"name": parameter.name, "passing": passing, "required": required, "shape": made})
        return found

    def _add_command(self, name: str, command: Any, reference: str, function: FunctionType | None) -> None:
        """A click or Typer command is tested as its users run it."""
        library, parsed = "click", command
        if function is None:
            library, parsed = "typer", sys.modules["typer.main"].get_command(command)
        readings = self._reached([self._reader.read(function)], MOST_REACHED) if function else self._readings
        subcommands = {"": parsed} | getattr(parsed, "commands", {})
        for word, subcommand in subcommands.items():
            if word and function:
                continue  # each is a command of the module in its own right
            options = [
                ("str", text, ())
                for p in subcommand.params
                for text in (*p.opts[-1:], *p.secondary_opts)
                if not text.endswith("completion")
            ]
            options += [("str", str(c), ()) for p in subcommand.params for c in getattr(p.type, "choices", ())]
            key = f"{name} {word}".strip()
            self.targets[key] = {
                "key": key,
                "name": key,
                "own": True,
                "doc": subcommand.help or "",
                "entry": self._entries.get(function.__code__.co_firstlineno, -1) if function else -1,
                "parameters": [
                    {
                        "name": "args",
                        "passing": "position",
                        "required": True,
                        "shape": shape("argv", word, choices=options),
                    }
                ],
                "template": "{1}().invoke({2}, {0}, catch_exceptions=False)",
                "refs": [f"{library}.testing:CliRunner", reference],
                "surroundings": self._surroundings.of(readings),
                **literals.collect(readings, ""),
            }

    def _reached(self, start: list[Reading], limit: int) -> list[Reading]:
        """These functions and those they may call. A method is matched by name where its object is unknown."""
        readings, seen = list(start), {reading.function for reading in start}
        for reading in readings:
            named = [f for f in self._written if "." in f.__qualname__ and f.__name__ in reading.attributes]
            passed = [
                value for value, _ in reading.outer.values() if type(value) is FunctionType and value in self._written
            ]
            for function in reading.callees + named + passed:
                if function not in seen and len(readings) < limit:
                    seen.add(function)
                    readings.append(self._reader.read(function))
        return readings


def _name_of(value: Any) -> str:
    return value.__name__ if type(value) is FunctionType or issubclass(type(value), type) else ""


def _signature(callee: Any, function: FunctionType | None) -> list[inspect.Parameter]:
    """The parameters as callers see them, or as written where a decorator hides them."""
    parameters: list[inspect.Parameter] = []
    with contextlib.suppress(TypeError, ValueError):
        parameters = list(inspect.signature(callee).parameters.values())
    opaque = all(PASSING[p.kind] in ("rest", "options") for p in parameters if p.name != "self")
    if isinstance(callee, type):
        if opaque and not function and issubclass(callee, list | dict | set | tuple | str | int | Exception):
            base = next(b for b in (list, dict, set, tuple, int, str, object) if issubclass(callee, b))
            hint = str if base is object else base
            return [inspect.Parameter("content", inspect.Parameter.POSITIONAL_ONLY, default=(), annotation=hint)]
    elif opaque and function and callee is not None:
        return list(inspect.signature(function).parameters.values())[inspect.ismethod(callee) :]
    return parameters


def _is_simple(kind: type) -> bool:
    """Whether another library's class is data, which a test can build as it is."""
    return any(hasattr(kind, mark) for mark in ("__dataclass_fields__", "_fields", "model_fields", "__attrs_attrs__"))
