"""What instrumented code calls: it notes the places reached, how near each comparison came, and the operands."""

import builtins
import itertools
import operator
import re
import sys
from collections.abc import Callable, Iterator
from types import BuiltinMethodType, MethodType
from typing import Any

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, container: item in container,
    "not in": lambda item, container: item not in container,
}
# Features from this number up are comparisons': each has a block of STRIDE, for its result and its distance.
FIRST_FEATURE, STRIDE = 100_000, 16
NOTES_PER_SITE, LARGEST_TABLE, LONGEST_OPERAND = 4, 60, 300

hits: set[int] = set()
notes: dict[int, list[tuple[str, Any, Any]]] | None = None  # operands, kept only when asked for
fuel = sys.maxsize
backwards = False
on_error: Callable[[BaseException | None], None] = lambda error: None  # noqa: E731


class OutOfFuel(BaseException):
    """A loop ran longer than the case is allowed. Counting turns, unlike timing, repeats exactly."""


def install() -> None:
    """Publish the probes as built-ins, which leaves the module's own namespace as its author wrote it."""
    for probe in (turn, compare, lookup, call, caught, ordered):
        setattr(builtins, f"_aqe_{probe.__name__}", probe)
    builtins._aqe_hit = hits.add  # type: ignore[attr-defined]


def turn() -> None:
    global fuel
    fuel -= 1
    if fuel < 0:
        raise OutOfFuel


def caught() -> None:
    on_error(sys.exc_info()[1])


class _OrderedSet(set[Any]):
    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(super().__iter__(), key=repr, reverse=backwards))

    def __repr__(self) -> str:
        return "{" + ", ".join(map(repr, self)) + "}"


def ordered(value: Any) -> Any:
    """The two workers go through a set in opposite orders, so that a result which shows the order never agrees."""
    return _OrderedSet(value) if type(value) in (set, frozenset) and 1 < len(value) < 200 else value


def compare(site: int, symbol: str, left: Any, right: Any) -> Any:
    result = OPERATORS[symbol](left, right)
    if result is True or result is False:
        hits.add(site + result)
        kind, other = type(left), type(right)
        if (kind is int or kind is float) and (other is int or other is float):
            gap = abs(left - right) if kind is other else 0 if left == right else 2
            step = 0 if gap == 0 else 1 if gap <= 1 else 2 if gap < 10 else 3
            hits.add(site + 2 + (step if left >= right else 4 + step))
        elif kind is str and other is str and symbol[0] in "<>" and left == right:
            hits.add(site + 2)
        if notes is not None:
            _note(site, "in" if symbol.endswith("in") else "compare", left, right)
    return result


def lookup(site: int, container: Any, key: Any) -> Any:
    if notes is not None and isinstance(container, dict):
        _note(site, "in", key, container)
    return container[key]


def call(site: int, function: Any, /, *args: Any, **options: Any) -> Any:
    """Call a function that tests text against a pattern, a prefix or a table, and note whether it found anything."""
    owner: Any = function.__self__ if issubclass(type(function), (BuiltinMethodType, MethodType)) else None
    if notes is not None and args:
        name = getattr(function, "__name__", "")
        if isinstance(owner, re.Pattern):
            _note(site, "regex", args[1] if name.startswith("sub") and args[1:] else args[0], owner)
        elif getattr(function, "__module__", None) == "re" and args[1:]:
            _note(site, "regex", args[2] if name.startswith("sub") and args[2:] else args[1], re.compile(args[0]))
        elif isinstance(owner, dict):
            _note(site, "in", args[0], owner)
            _note(site, "key", args[0], None)
        elif isinstance(owner, str):
            for part in args[0] if isinstance(args[0], tuple) else args[:1]:
                _note(site, name if name.endswith("with") else "contains", owner, part)
        elif name == "strptime" and args[1:]:
            _note(site, "date", args[0], args[1])
        elif function is getattr and args[1:]:
            _note(site, "in", args[1], [known for known in dir(args[0]) if known[:2] == str(args[1])[:2]])
    is_present = args[0] in owner if args and type(args[0]) is str and type(owner) in (dict, str) else True
    result = function(*args, **options)
    hits.add(site + (is_present and result is not None and result is not False))
    return result


def _note(site: int, kind: str, left: Any, right: Any) -> None:
    assert notes is not None
    kept = notes.setdefault(site, [])
    if len(kept) >= (LARGEST_TABLE if kind == "regex" else NOTES_PER_SITE):
        return
    if kind == "regex":
        pairs = [(left, [right.pattern, right.flags])] if isinstance(right.pattern, str) else []
    elif kind == "in" and type(right) in (str, bytes) and type(left) is type(right):
        kind, pairs = "among", [(_plain(left), _plain(right))]
    elif kind == "in":
        if not isinstance(right, dict | set | frozenset | tuple | range) and type(right) is not list:
            return
        source = dict.keys(right) if isinstance(right, dict) else right
        members = [_plain(member) for member in itertools.islice(source, LARGEST_TABLE)]
        pairs = [(_plain(left), [member for member in members if member is not None])]
    elif type(left) is type(right) and type(left) in (tuple, list):
        pairs = [(_plain(a), _plain(b)) for a, b in zip(left[:4], right, strict=False)]
    else:
        pairs = [(_plain(left), _plain(right))]
    kept += [(kind, a, b) for a, b in pairs if _plain(a) is not None and (kind, a, b) not in kept]


def _plain(value: Any) -> Any:
    """The operand as text or a number, or None if it is neither."""
    kind = type(value)
    if kind is bytes:
        return _plain(value.decode("latin-1"))
    if kind is str:
        return value if len(value) <= LONGEST_OPERAND else None
    if kind is int or kind is float:
        return value if -1e120 < value < 1e120 else None
    if kind.__name__ in ("Decimal", "Fraction", "timedelta") and kind.__module__ in sys.stdlib_module_names:
        return _plain(value.total_seconds() if kind.__name__ == "timedelta" else float(value))
    return None
