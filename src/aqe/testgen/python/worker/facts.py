"""What can be asserted about the values that a case leaves behind."""

import contextlib
import dataclasses
import functools
import inspect
import itertools
import keyword
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .doubles import Call, Double
from .nodes import SHOWN_SET, Node, construct, form, local, named, public_class, try_describe

# (relation, subject, expected): "==", "is", "isinstance", "called_with" or "not_called"
Fact = tuple[str, Node, Node]

DEEPEST, MOST_ATTRIBUTES, ITEMS_SHOWN = 2, 16, 3
NOTHING: Node = ("none", None, ())
OF_A_MOCK = ("return_value", "side_effect", "call_args_list")
PLUMBING = ("__enter__", "__exit__", "__aenter__", "__aexit__", "__getitem__")
# Other libraries' objects have attributes that are slow, deprecated or internal; these are the telling ones.
TELLING = {"Result": ("exit_code", "output"), "Response": ("status_code", "text"), "Pattern": ("pattern",)}


class Observer:
    def __init__(self, package: str, variables: Mapping[str, Any]) -> None:
        self._package = package
        self._variables = variables

    def of(self, subject: Node, value: Any, depth: int = 0) -> Iterator[Fact]:
        if type(value) is Double:
            if depth == 0 and subject != local("result"):
                yield from self._calls(subject, value)
            elif same := self._known(subject, value):
                yield "is", subject, same
        elif expected := try_describe(value, expected=True):
            by_identity = value is None or type(value) is bool or expected[0] == "ref"
            yield "is" if by_identity else "==", subject, expected
        elif same := self._known(subject, value):
            yield "is", subject, same
        elif depth <= DEEPEST:
            plain = (
                type(value) in (list, tuple, set, frozenset, dict, str, bytes)
                or type(value).__module__ == "collections"
            )
            yield from self._pieces(subject, value, depth) if plain else self._object(subject, value, depth)

    def files(self, folder: Path, known: set[Path]) -> Iterator[Fact]:
        root: Node = ("fixture", "tmp_path", ())
        for path in sorted(set(folder.rglob("*")) - known)[:ITEMS_SHOWN]:
            subject = form("{0} / {1}", root, ("str", str(path.relative_to(folder)), ()))
            yield from self.path(subject, path)

    def path(self, subject: Node, path: Path) -> Iterator[Fact]:
        yield "is", form("{0}.exists()", subject), ("bool", path.exists(), ())
        with contextlib.suppress(OSError, UnicodeError):
            text = path.read_text(encoding="utf-8")
            if "\0" not in text and (expected := try_describe(text, expected=True)):
                yield "==", form("{0}.read_text(encoding='utf-8')", subject), expected

    def _known(self, subject: Node, value: Any) -> Node | None:
        if subject[0] == "local" and subject[1] != "result":
            return None
        names = (name for name, other in self._variables.items() if other is value and name != "result")
        return next((local(name) for name in names), None)

    def _pieces(self, subject: Node, value: Any, depth: int) -> Iterator[Fact]:
        """A collection that is too large to write out, or that holds objects."""
        if isinstance(value, str | bytes):
            if depth:
                return
            if try_describe(value[:800]):
                yield from self.of(form("len({0})", subject), len(value))
            if len(value) > 40 and not SHOWN_SET.search(str(value[:800])):
                yield from self.of(form("{0}[:20]", subject), value[:20], DEEPEST + 1)
            return
        whole = subject[2][0] if subject[1] in ("list({0})", "dict({0})") else subject
        yield from self.of(form("len({0})", whole), len(value))
        if isinstance(value, Mapping):
            for key in itertools.islice(value, MOST_ATTRIBUTES):
                if written := try_describe(key):
                    yield from self.of(form("{0}[{1}]", subject, written), value[key], depth + 1)
        elif isinstance(value, list | tuple):
            for at in range(len(value)) if len(value) <= ITEMS_SHOWN else (0, 1, -1):
                yield from self.of(form(f"{{0}}[{at}]", subject), value[at], depth + 1)

    def _object(self, subject: Node, value: Any, depth: int) -> Iterator[Fact]:
        kind = type(value)
        if callable(value) and not self._is_ours(kind):
            yield "is", form("callable({0})", subject), ("bool", True, ())
            return
        if (name := public_class(kind)) != "builtins:object":
            yield "isinstance", subject, named(name)
        views: list[tuple[str, Any]] = []
        if hasattr(kind, "getvalue"):
            views.append(("{0}.getvalue()", kind.getvalue))
        elif hasattr(kind, "tolist"):
            views.append(("{0}.tolist()", kind.tolist))
        elif hasattr(kind, "__len__") and hasattr(kind, "__iter__") and not hasattr(kind, "__next__"):
            unordered = "sorted({0})" if isinstance(value, set | frozenset) else "list({0})"
            template = "dict({0})" if isinstance(value, Mapping) else unordered
            views.append((template, {"d": dict, "s": sorted, "l": list}[template[0]]))
        elif hasattr(kind, "__len__"):
            views.append(("len({0})", len))
        if self._defines(kind, "__bool__"):
            views.append(("bool({0})", bool))
        if self._defines(kind, "__str__") or (isinstance(value, BaseException) and subject[0] == "local"):
            views.append(("str({0})", str))
        views += [(f"{{0}}.{name}", functools.partial(_attribute, name)) for name in self._attributes(value)]
        if self._defines(kind, "__repr__") and not self._defines(kind, "__str__"):
            views.append(("repr({0})", repr))
        for template, view in views:
            with contextlib.suppress(Exception):
                seen = view(value)
                if not inspect.isroutine(seen):
                    yield from list(self.of(form(template, subject), seen, depth + 1))

    def _is_ours(self, kind: type) -> bool:
        return kind.__module__.partition(".")[0] == self._package

    def _defines(self, kind: type, method: str) -> bool:
        return any(method in vars(base) and self._is_ours(base) for base in kind.__mro__)

    def _attributes(self, value: Any) -> list[str]:
        kind = type(value)
        ours = [base for base in kind.__mro__ if self._is_ours(base)]
        if not ours and kind.__name__ in TELLING:
            return list(TELLING[kind.__name__])
        if not ours and kind.__name__ not in ("Namespace", "SimpleNamespace", "SystemExit"):
            return []
        names = ["code"] if isinstance(value, SystemExit) else list(getattr(value, "__dict__", ()))
        if dataclasses.is_dataclass(kind):
            names += [field.name for field in dataclasses.fields(kind)]
        names += getattr(kind, "_fields", ()) if isinstance(value, tuple) else ()
        for base in ours:
            names += [n for n, member in vars(base).items() if inspect.isdatadescriptor(member)]
        return [name for name in dict.fromkeys(names) if _is_name(name) and name[0] != "_"][:MOST_ATTRIBUTES]

    def _calls(self, subject: Node, double: Double, depth: int = 0) -> Iterator[Fact]:
        calls: list[Call] = double.call_args_list
        # On a called instance, `assert_called_once_with` binds the arguments to the constructor's signature.
        if len(calls) == 1 and not (isinstance(double._spec, type) and double._instance):
            yield "called_with", subject, self._arguments(calls[0])
            for at, value in [*enumerate(calls[0].args), *calls[0].kwargs.items()]:
                if not try_describe(value) and not self._known(NOTHING, value):
                    place = "{0}.call_args.args[{1}]" if isinstance(at, int) else "{0}.call_args.kwargs[{1}]"
                    yield from self.of(form(place, subject, (type(at).__name__, at, ())), value, 1)
        elif 0 < len(calls) <= ITEMS_SHOWN:
            expected = [self._arguments(call) for call in calls]
            yield "==", form("{0}.call_args_list", subject), ("list", None, expected)
        elif calls:
            yield "==", form("{0}.call_count", subject), ("int", len(calls), ())
        elif depth == 0 and inspect.isroutine(double._spec):
            yield "not_called", subject, NOTHING
        attributes = {name: value for name, value in vars(double).items() if _is_name(name)}
        for name, value in attributes.items():
            if name[0] != "_" and name not in OF_A_MOCK and type(value) is not Double:
                yield from self.of(form(f"{{0}}.{name}", subject), value, DEEPEST + 1)
        children = {name: child for name, child in attributes.items() if type(child) is Double}
        for name, child in children.items():
            facts = list(self._calls(form(f"{{0}}.{name}", subject), child, depth + 1)) if depth < 6 else []
            yield from facts[1:] if name in PLUMBING and child.call_args_list else facts
        if depth == 0:
            for name in _methods(double._spec):
                if name not in vars(double) or (name in children and not children[name].call_args_list):
                    yield "not_called", form(f"{{0}}.{name}", subject), NOTHING

    def _arguments(self, call: Call) -> Node:
        def written(value: Any) -> Node:
            return try_describe(value, expected=True) or self._known(NOTHING, value) or named("unittest.mock:ANY")

        if not all(map(_is_name, call.kwargs)):
            return named("unittest.mock:ANY")
        options = {name: written(value) for name, value in call.kwargs.items()}
        return construct(named("unittest.mock:call"), *map(written, call.args), **options)


def _is_name(name: object) -> bool:
    """Whether it can be written in code. `getattr` and `**` take any text."""
    return isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)


def _attribute(name: str, value: Any) -> Any:
    return getattr(value, name)


def _methods(spec: Any) -> list[str]:
    if isinstance(spec, type):
        spec = [name for name, member in vars(spec).items() if inspect.isfunction(member)]
    return (
        [name for name in spec if _is_name(name) and name[0] != "_"][:MOST_ATTRIBUTES] if isinstance(spec, list) else []
    )
