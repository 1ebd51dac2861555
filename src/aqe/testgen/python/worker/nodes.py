"""Live Python values as the engine's expression trees: (kind, label, parts)."""

import dataclasses
import datetime
import enum
import functools
import importlib
import math
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType
from typing import Any

Node = tuple[str, Any, Sequence[Any]]

MOST_PARTS, LONGEST_TEXT = 80, 800
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+|<Double")
# Braces around several items with no colon outside them, not all of them numbers.
SHOWN_SET = re.compile(r"""\{(?=[^{}]*, )(?=[^{}]*(?:['"<(]|None))(?:'[^']*'|"[^"]*"|<[^<>]*>|[^{}:'"<])+\}""")
BY_TEXT = {"decimal.Decimal", "uuid.UUID", "fractions.Fraction"} | {
    f"ipaddress.IPv{version}{kind}" for version in "46" for kind in ("Address", "Network")
}

subject_module = ""  # its names are imported from it, even where its package offers them too
temporary_folder = "\0"
machine_paths: tuple[str, ...] = ()


class InexpressibleError(Exception):
    """The value cannot be written down so that it is the same on every run and machine."""


def form(template: str, *parts: Node) -> Node:
    return ("form", template, parts)


def named(name: str) -> Node:
    return ("ref", name, ())


def local(name: str) -> Node:
    return ("local", name, ())


def construct(callee: Node, /, *args: Node, **options: Node) -> Node:
    slots = [f"{{{i + 1}}}" for i in range(len(args))]
    slots += [f"{name}={{{len(args) + i + 1}}}" for i, name in enumerate(options)]
    return form(f"{{0}}({', '.join(slots)})", callee, *args, *options.values())


def type_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def resolve(name: str) -> Any:
    module, _, path = name.partition(":")
    return functools.reduce(getattr, path.split(".") if path else (), importlib.import_module(module))


def import_name(thing: Any) -> str | None:
    """`module:qualname` by the shortest public route, or None if it cannot be imported."""
    home, path = getattr(thing, "__module__", None), getattr(thing, "__qualname__", None)
    if not isinstance(home, str) or not isinstance(path, str):
        return None
    parts = home.split(".")
    routes = [home] if home == subject_module else [".".join(parts[: n + 1]) for n in range(len(parts))]
    for module in [home.lstrip("_"), *routes] if home.startswith("_") else routes:
        found: Any = sys.modules.get(module)
        for step in path.split("."):
            found = getattr(found, "__dict__", {}).get(step)
        if found is thing and module != "conftest":
            return f"{module}:{path}"
    return None


def public_class(kind: type) -> str:
    """The nearest class of an object that a test may name."""
    names = (import_name(base) for base in kind.__mro__ if not base.__name__.startswith("_"))
    return next(name for name in names if name)


def is_portable(text: str) -> bool:
    return not ADDRESS.search(text) and not any(path in text for path in machine_paths)


def is_steady(text: str) -> bool:
    """Whether it is the same on every run. Two runs may show a set in the same order by chance."""
    return is_portable(text) and not SHOWN_SET.search(text)


def describe(value: Any, *, expected: bool = False) -> Node:
    """An expression equal to the value. In an `expected` one, floats are approximate and texts are steady."""
    return _Describer(is_steady if expected else is_portable).node(value, expected)


def try_describe(value: Any, *, expected: bool = False) -> Node | None:
    try:
        return describe(value, expected=expected)
    except InexpressibleError:
        return None


class _Describer:
    def __init__(self, allows: Callable[[str], bool]) -> None:
        self._left, self._allows = MOST_PARTS, allows

    def node(self, value: Any, loose: bool) -> Node:
        self._left -= 1
        kind: Any = type(value)
        if self._left < 0:
            raise InexpressibleError
        if value is None:
            return ("none", None, ())
        if kind is bool or (kind is int and abs(value) < 10**120):
            return (kind.__name__, value, ())
        if kind is float:
            return self._float(value, loose)
        if isinstance(value, enum.Enum):
            return self._member(value)
        if isinstance(value, str | bytes | bytearray) and kind.__eq__ in (str.__eq__, bytes.__eq__, bytearray.__eq__):
            return self._text(value)
        if isinstance(value, tuple) and hasattr(value, "_fields") and not loose and (name := import_name(kind)):
            return construct(named(name), *(self.node(item, loose) for item in value))
        if kind is list or (isinstance(value, tuple) and kind.__eq__ is tuple.__eq__):
            return ("list" if kind is list else "tuple", None, [self.node(item, loose) for item in value])
        if kind is set or kind is frozenset:
            return ("set", None, sorted((self.node(item, False) for item in value), key=repr))
        if isinstance(value, dict) and kind.__module__ in ("builtins", "collections"):
            pairs = [(self.node(key, False), self.node(item, loose)) for key, item in value.items()]
            return ("dict", None, [("pair", None, pair) for pair in pairs])
        return self._object(value, loose)

    def _float(self, value: float, loose: bool) -> Node:
        if math.isfinite(value):
            exact: Node = ("float", float(f"{value:.9g}") if loose else value, ())
            return construct(named("pytest:approx"), exact) if loose else exact
        special = form(f"float('{value}')")
        if loose and math.isnan(value):
            return construct(named("pytest:approx"), special, nan_ok=("bool", True, ()))
        return special

    def _text(self, value: str | bytes | bytearray) -> Node:
        text = str.__str__(value) if isinstance(value, str) else value.decode("latin-1")
        if isinstance(value, str) and text.startswith(temporary_folder) and "\n" not in text:
            path = PurePath(text)
            if not text.startswith(str(path)) or not path.is_relative_to(temporary_folder):
                raise InexpressibleError
            whole, rest = form("str({0})", self._object(path, False)), text.removeprefix(str(path))
            return form("{0} + {1}", whole, self._text(rest)) if rest else whole
        if len(text) > LONGEST_TEXT or not self._allows(text):
            raise InexpressibleError
        return ("str" if isinstance(value, str) else "bytes", "".join(text), ())

    def _member(self, value: enum.Enum) -> Node:
        owner = import_name(type(value))
        if owner and value.name in type(value).__members__ and value.name.isidentifier():
            return named(f"{owner}.{value.name}")
        raise InexpressibleError

    def _object(self, value: Any, loose: bool) -> Node:
        kind = type(value)
        if isinstance(value, type | FunctionType | BuiltinFunctionType):
            name = import_name(value)
            if name and ":_" not in name:
                return named(name)
        elif value is NotImplemented:
            return form("NotImplemented")
        elif isinstance(value, PurePath):
            if value.is_relative_to(temporary_folder):
                inner, root = str(value.relative_to(temporary_folder)), ("fixture", "tmp_path", ())
                return root if inner == "." else form("{0} / {1}", root, self._text(inner))
            return construct(named("pathlib:Path"), self._text(str(value)))
        elif f"{kind.__module__}.{kind.__name__}" in BY_TEXT:
            return construct(named(type_name(kind)), self._text(str(value)))
        elif kind.__module__ == "datetime":
            return self._moment(value)
        elif kind in (range, slice):
            return construct(
                named(type_name(kind)), *(self.node(n, False) for n in (value.start, value.stop, value.step))
            )
        elif dataclasses.is_dataclass(kind) and _is_rebuildable(kind) and (name := import_name(kind)):
            fields = [(f, getattr(value, f.name, None)) for f in dataclasses.fields(kind)]
            given = {f.name: self.node(item, loose) for f, item in fields if item is not f.default}
            return construct(named(name), **given)
        raise InexpressibleError

    def _moment(self, value: Any) -> Node:
        kind, options = type(value).__name__, {}
        if value is datetime.timezone.utc:
            return named("datetime:timezone.utc")
        if kind == "timezone":
            numbers = [value.utcoffset(None)]
        elif kind == "timedelta":
            numbers = []
            options = {
                n: self.node(getattr(value, n), False) for n in ("days", "seconds", "microseconds") if getattr(value, n)
            }
        else:
            date, time = ["year", "month", "day"], ["hour", "minute", "second", "microsecond"]
            numbers = [getattr(value, field) for field in date + time if hasattr(value, field)]
            while len(numbers) > (1 if kind == "time" else 3) and not numbers[-1]:
                numbers.pop()
            if getattr(value, "tzinfo", None):
                options = {"tzinfo": self.node(value.tzinfo, False)}
        return construct(named(f"datetime:{kind}"), *(self.node(number, False) for number in numbers), **options)


def _is_rebuildable(kind: Any) -> bool:
    """Whether its constructor only stores its arguments, and equality compares them all."""
    plain = all(field.init and field.compare for field in dataclasses.fields(kind))
    generated = all(
        getattr(getattr(kind, m), "__code__", None) and getattr(kind, m).__code__.co_filename[0] == "<"
        for m in ("__init__", "__eq__")
    )
    return plain and generated and not hasattr(kind, "__post_init__") and not kind.__name__.startswith("_")
