"""What values a parameter takes, from its annotation where it has one and from its use where it has none."""

import collections.abc as abc
import contextlib
import datetime
import enum
import inspect
import io
import numbers
import os
import pathlib
import re
import sys
import types
import typing
from typing import Any

from . import hints, stock
from .hints import NO_HINT
from .introspection import subclasses
from .nodes import Node, construct, import_name, named, try_describe, type_name
from .usage import Reader
from .uses import Use, View

Shape = dict[str, Any]

DEEPEST = 4
# A value that flows through much of a package has more shapes than could be listed. Past this many, they stay shallow.
MOST_PARTS = 400
COLLABORATOR = re.compile(
    r"(repo|repository|client|session|gateway|service|store|storage|conn|connection|cursor|database|db|dao|mailer|api"
    r"|notifier|publisher|sender|bus|broker|provider|clock|backend|transport|socket|sock|engine|http|uow|logger)$",
    re.IGNORECASE,
)
SIMPLE = {bool: "bool", int: "int", float: "float", str: "str", bytes: "bytes", type(None): "none"}
BY_USE = {
    "number": ["int", "float"], "int": ["int"], "str": ["str"], "bytes": ["bytes"], "path": ["path"], "list": ["list"],
    "numeric text": ["int", "float", "str"], "json": ["json"], "dict": ["dict"], "callable": ["callable"],
    "iterator": ["iterator"],
}  # fmt: skip
BY_WEAK_USE = {
    "sized": ["str", "list"], "sequence": ["str", "list"], "indexed": ["list", "dict", "str"],
    "container": ["str", "list", "dict"], "addable": ["int", "str"],
}  # fmt: skip
BY_ATTRIBUTES = (
    str, list, dict, set, int, float, datetime.datetime, datetime.timedelta, pathlib.Path,
    io.StringIO, slice, bytes, re.Pattern,
)  # fmt: skip


def shape(kind: str, name: str = "", *parts: Shape, **more: Any) -> Shape:
    return {"kind": kind, "name": name, "parts": parts, **more}


def either(options: list[Shape]) -> Shape:
    flat = [
        part
        for option in options
        for part in (option["parts"] if option["kind"] == "union" and "choices" not in option else [option])
    ]
    distinct = [option for at, option in enumerate(flat) if option not in flat[:at]]
    return shape("any") if not distinct else distinct[0] if len(distinct) == 1 else shape("union", "", *distinct)


def choice(*values: Any) -> Shape:
    return shape("choice", choices=list(values))


class Shaper:
    """`wanted` collects the classes that shapes name, for which the catalogue then finds constructors."""

    def __init__(self, reader: Reader, module: types.ModuleType) -> None:
        self.wanted: list[type] = []
        self.errors: list[type] = []  # that the code catches, and so that mocks should raise
        self._reader = reader
        self._module = module
        self._stubbing: list[frozenset[Use]] = []  # the uses of each stub in the making, the outermost first
        self._nesting = self._parts = 0
        modules = [m for name, m in sorted(sys.modules.items()) if name.partition(".")[0] == reader.package]
        found = (c for m in [module, *modules] for c in list(vars(m).values()) if type(c) is not types.FunctionType)
        self._classes = list(dict.fromkeys(c for c in found if issubclass(type(c), type) and reader.is_ours(c)))

    def parameter(self, parameter: inspect.Parameter, home: str, view: View, doc: str) -> Shape:
        if (hint := hints.evaluate(parameter.annotation, home)) not in (NO_HINT, Any):
            declared = self.of(hint, home, view, parameter.name)
            special = [self.of(kind, home, view, parameter.name) for kind in view.classes if self._reader.is_ours(kind)]
            return either([declared, *special, *([shape("none")] if parameter.default is None else [])])
        default = None if parameter.default is parameter.empty else parameter.default
        stated = hints.documented(doc, re.escape(parameter.name))
        if type(default) in (*SIMPLE, list, dict, tuple, set) and default is not None:
            stated.append(type(default))
        elif callable(default):
            stated.append(type if isinstance(default, type) and not view.names("result") else abc.Callable)
        elif (default is not None and type_name(type(default)) in stock.VALUES) or isinstance(default, enum.Enum):
            stated.append(type(default))
        options = [self.of(kind, home, view, parameter.name) for kind in stated]
        if not stated or view.classes:
            options.append(self.of(NO_HINT, home, view, parameter.name))
        return either(options) | {"guessed": True}

    def of(self, hint: Any, home: str, view: View, name: str = "", depth: int = 0) -> Shape:
        self._parts = self._parts + 1 if self._nesting else 0
        if self._parts > MOST_PARTS and self._nesting > 2:
            return shape("any", guessed=True)
        self._nesting += 1
        try:
            made = self._declared(hints.evaluate(hint, home), home, view, name, depth)
        except Exception:  # looking into a class runs its metaclass's code; the search can do without the hint
            return shape("any", guessed=True)
        finally:
            self._nesting -= 1
        if made["kind"] in ("str", "int", "float", "any") and (choices := _choices(view, made["kind"])):
            return made | {"choices": choices}
        return made

    def _declared(self, hint: Any, home: str, view: View, name: str, depth: int) -> Shape:
        origin: Any = typing.get_origin(hint) or hint
        arguments = typing.get_args(hint)

        def inner(part: Any, part_view: View) -> Shape:
            return self.of(part, home, part_view, name, depth + 1)

        if depth > DEEPEST:
            return shape("any")
        if hint is None:
            return shape("none")
        if hint in (NO_HINT, Any, object, ...):
            return self._guess(view, name, depth) | {"guessed": True}
        if origin is typing.Union or origin is types.UnionType:
            return either([self.of(part, home, view, name, depth) for part in arguments])
        if origin is typing.Literal:
            return choice(*filter(None, map(try_describe, arguments)))
        if isinstance(hint, typing.TypeVar):
            bounds = hint.__constraints__ or [hint.__bound__ or Any]
            return either([self.of(bound, hint.__module__, view, name, depth + 1) for bound in bounds])
        if origin is typing.Annotated or not issubclass(type(origin), type):  # an alias, a NewType, Final[...]
            behind = getattr(origin, "__value__", None) or getattr(hint, "__supertype__", None)
            return inner(behind or (arguments[0] if arguments else Any), view)
        if origin in SIMPLE:
            return shape("path", "str") if origin is str and "path" in view.kinds else shape(SIMPLE[origin])
        if origin in (numbers.Number, numbers.Real, typing.SupportsFloat):
            return either([shape("int"), shape("float")])
        if origin in (numbers.Integral, typing.SupportsInt, typing.SupportsIndex):
            return shape("int")
        if origin is abc.Callable:
            arity = len(arguments[0]) if arguments and isinstance(arguments[0], list) else None
            return self._callable(view, arity, arguments[1] if arguments else NO_HINT, home, depth)
        if origin is type and arguments and isinstance(kind := hints.evaluate(arguments[0], home), type):
            family = (try_describe(member) for member in [kind, *subclasses(kind)[:3]])
            return choice(*filter(None, family)) if import_name(kind) else shape("object", "builtins:type")
        if origin is tuple and arguments and arguments[-1] is not ...:
            return shape("fixed", "", *(inner(part, view.part("key", at)) for at, part in enumerate(arguments)))
        if hasattr(origin, "__required_keys__"):
            fields = origin.__annotations__.items()
            chance = {key: 1.0 if key in origin.__required_keys__ else 0.5 for key, _ in fields}
            known = {
                k: self.of(h, origin.__module__, view.part("key", k), k, depth + 1) | {"chance": chance[k]}
                for k, h in fields
            }
            return shape("dict", "closed", shape("str"), shape("any"), fields=known)
        if origin in (dict, abc.Mapping, abc.MutableMapping) or self._is_foreign_mapping(origin):
            key, value = arguments if len(arguments) == 2 else (NO_HINT, NO_HINT)
            return self.mapping(view, key, value, home, depth)
        if origin in (list, tuple, set, frozenset) or (
            origin.__module__ == "collections.abc" and hasattr(origin, "__iter__")
        ):
            kind = (
                "set"
                if issubclass(origin, abc.Set)
                else "iterator"
                if hasattr(origin, "__next__")
                else "tuple"
                if origin is tuple
                else "list"
            )
            return shape(kind, "", inner(arguments[0] if arguments else NO_HINT, _items(view)))
        return self._instance(origin, arguments, view, name, depth)

    def _is_foreign_mapping(self, kind: Any) -> bool:
        """Another library's headers or ordered dict, for which a plain dict serves."""
        return issubclass(type(kind), type) and issubclass(kind, abc.Mapping) and not self._reader.is_ours(kind)

    def _instance(self, kind: type, arguments: tuple[Any, ...], view: View, name: str, depth: int) -> Shape:
        if issubclass(kind, enum.Enum):
            return choice(*filter(None, map(try_describe, list(kind)[:30])))
        if issubclass(kind, os.PathLike):
            return shape("path", "Path")
        if issubclass(kind, io.IOBase | typing.IO) and not self._reader.is_ours(kind):
            binary = bytes in arguments or re.search("Binary|Bytes|Buffered", kind.__name__)
            return shape("object", "_io:BytesIO" if binary else "_io:StringIO")
        if kind in (BaseException, abc.Hashable, abc.Sized):
            return shape("object", "builtins:Exception") if kind is BaseException else shape("str")
        if kind.__name__ == "Namespace":
            return self.mock(view, None, depth)
        options = [shape("object", type_name(kind))]
        abstract = inspect.isabstract(kind) or getattr(kind, "_is_protocol", False)
        if type_name(kind) not in stock.VALUES and kind not in self.wanted:
            self.wanted.append(kind)
        foreign = not self._reader.is_ours(kind) and type_name(kind) not in stock.VALUES
        is_data = hasattr(kind, "__dataclass_fields__") or hasattr(kind, "model_fields") or issubclass(kind, tuple)
        is_elsewhere = self._reader.is_ours(kind) and kind.__module__ != self._module.__name__
        injected = is_elsewhere and (COLLABORATOR.search(kind.__name__) or (view.names("attr") and not is_data))
        if (abstract or foreign or injected) and name != "self":
            options.append(self.mock(view, kind, depth))
        return either(options)

    def mapping(self, view: View, key: Any, value: Any, home: str, depth: int) -> Shape:
        optional, fields = view.names("member"), {}
        for name in dict.fromkeys(view.names("key") + optional):
            if isinstance(name, str) and depth < DEEPEST:
                made = self.of(value, home, view.part("key", name), name, depth + 1)
                fields[name] = made | {"chance": 0.6 if name in optional else 0.95}
        values = View(view.part("value").uses or view.part("item").uses)
        keys = shape("str") | {"guessed": True} if key is NO_HINT else self.of(key, home, View(), "key", depth + 1)
        return shape("dict", "", keys, self.of(value, home, values, "", depth + 1), fields=fields)

    def _callable(self, view: View, arity: int | None, returns: Any, home: str, depth: int) -> Shape:
        if arity is None:
            arity = max((use.arity for use in view.uses), default=1) if view.names("result") else 1
        double = self.recorder(view, returns, home, depth)
        return double if double["name"] else either([shape("callable", str(arity)), double])

    def recorder(self, view: View, returns: Any, home: str, depth: int) -> Shape:
        """A mock that is itself called."""
        fields: dict[str, Shape] = {}
        self._stub_call(fields, "", view, returns, home, depth)
        return shape("mock", "async" if "awaited" in view.part("result").kinds else "", fields=fields)

    def _guess(self, view: View, name: str, depth: int) -> Shape:
        if depth > DEEPEST:
            return shape("any")
        options = [self._declared(kind, "", view, name, depth + 1) for kind in view.classes if kind is not object]
        attributes = [a for a in view.names("attr") if not a.startswith("__") or a.endswith("enter__")]
        if attributes and COLLABORATOR.search(name):
            return self.mock(view, None, depth)
        if view.names("result"):
            options.append(self._callable(view, None, NO_HINT, "", depth))
        unexplained = [a for a in attributes if not any(hasattr(kind, a) for kind in view.classes)]
        if unexplained:
            options += self._having(unexplained, view, name, depth)
        kinds = [kind for use in view.kinds for kind in BY_USE.get(use, ())]
        kinds += [type(c).__name__ for c in view.constants if type(c) in (*SIMPLE, list, dict) and c is not None]
        positions = [key for key in view.names("key") if isinstance(key, int)]
        if len(positions) < len(view.names("key")):
            kinds.append("dict")
        if "unpacked" in view.kinds and positions and depth < DEEPEST:
            options.append(
                shape(
                    "fixed",
                    "",
                    *(self.of(NO_HINT, "", view.part("key", at), "", depth + 1) for at in range(max(positions) + 1)),
                )
            )
        elif (positions or view.names("item")) and not attributes and "dict" not in kinds:
            kinds += (
                ["list"] if _items(view).names("key") or "number" in _items(view).kinds else ["list", "list", "str"]
            )
        if not options and not kinds:
            kinds = [kind for use in view.kinds for kind in BY_WEAK_USE.get(use, ())]
        options += [self._plain(kind, view, name, depth) for kind in dict.fromkeys(kinds)]
        if options and any(constant is None for constant in view.constants):
            options.append(shape("none"))
        others = self._named_constants(view)
        return either(options + ([choice(*others)] if others else []))

    def _named_constants(self, view: View) -> list[Node]:
        """The enum members, classes and sentinels with which a value is compared."""
        special = [c for c in view.constants if type(c) not in (*SIMPLE, list, dict, tuple, set, frozenset)]
        names = {id(value): name for name, value in vars(self._module).items() if not name.startswith("_")}
        found = (
            try_describe(c) or (id(c) in names and named(f"{self._module.__name__}:{names[id(c)]}")) for c in special
        )
        return [node for node in found if node]

    def _plain(self, kind: str, view: View, name: str, depth: int) -> Shape:
        if kind == "callable":
            return self._callable(view, None, NO_HINT, "", depth)
        if kind in ("path", "json", "iterator"):
            return {"path": shape("path", "str"), "json": shape("str", "json")}.get(
                kind, shape("iterator", "", shape("any"))
            )
        return self.of({k.__name__: k for k in (*SIMPLE, list, dict)}[kind], "", view, name, depth)

    def _having(self, attributes: list[str], view: View, name: str, depth: int) -> list[Shape]:
        """Shapes for a value of which only some attributes are known."""
        builtin = [kind for kind in BY_ATTRIBUTES if all(hasattr(kind, a) for a in attributes)]
        if builtin:
            extra = [int] if slice in builtin else []
            return [
                self._declared(kind, "", view, name, depth) for kind in builtin[: 1 if str in builtin else 2] + extra
            ]
        ours = [kind for kind in self._classes if all(self._has(kind, a) for a in attributes)][:3]
        partly = [kind for kind in BY_ATTRIBUTES[:4] if any(hasattr(kind, a) for a in attributes)][:2]
        if not all(any(hasattr(kind, a) for kind in partly) for a in attributes):
            partly = []
        options = [self._declared(kind, "", view, name, depth + 1) for kind in ours + partly]
        return (
            options
            if partly or any(k.__module__ == self._module.__name__ for k in ours)
            else [*options, self.mock(view, None, depth)]
        )

    def _has(self, kind: type, attribute: str) -> bool:
        code = getattr(vars(kind).get("__init__"), "__code__", None)
        declared = hints.of_attribute(kind, attribute)[0] is not NO_HINT
        return (
            declared
            or any(attribute in vars(base) for base in kind.__mro__)
            or bool(code and attribute in code.co_names)
        )

    def mock(self, view: View, spec: Any, depth: int = 0, *, spec_name: str | None = None) -> Shape:
        """A stand-in for `spec`, with a field for each result that the code takes from it."""
        fields: dict[str, Shape] = {}
        name = spec_name or (spec and import_name(spec)) or ""
        if view.names("result"):
            called = spec if spec_name else inspect.getattr_static(spec, "__call__", None)
            self._stub_call(fields, "", view, *_returns(called), depth)
        for attribute in view.names("attr") if depth <= DEEPEST + 2 else ():
            used, member = view.part("attr", attribute), inspect.getattr_static(spec, attribute, None)
            if attribute.startswith("__") and not attribute.endswith("enter__"):
                continue
            if "set" in used.kinds and "read" not in used.kinds:
                continue
            if not used.names("result"):
                self._stub(fields, attribute, used, *hints.of_attribute(spec, attribute), depth, merge=not name)
                continue
            if "awaited" in used.part("result").kinds and not (name and member):
                fields[attribute] = choice(construct(named("unittest.mock:AsyncMock"))) | {"chance": 1.0}
            elif name and member is None:
                fields[attribute] = choice(construct(named("unittest.mock:MagicMock"))) | {"chance": 1.0}
            returns = (NO_HINT, "") if attribute.endswith("enter__") else _returns(member)
            self._stub_call(fields, f"{attribute}.", used, *returns, depth)
        if "__enter__" in view.names("attr") and not name:
            return shape("mock", "", fields=fields)
        members = [] if name else [("str", attribute, ()) for attribute in view.names("attr")]
        kind = "instance " if isinstance(spec, type) and not (spec_name and view.names("result")) else ""
        return shape("mock", kind + name if name else "", fields=fields, choices=members)

    def failing_functions(self) -> list[Node]:
        """Functions that raise what the code catches, for code that wraps or retries them."""
        return [construct(named("unittest.mock:MagicMock"), side_effect=error) for error in self._errors()]

    def _errors(self) -> list[Node]:
        return [error for error in map(_error, self.errors[:6]) if error]

    def _stub_call(self, fields: dict[str, Shape], path: str, view: View, hint: Any, home: str, depth: int) -> None:
        result = view.part("result")
        if "kept" in result.kinds or result.names("attr"):
            self._stub(fields, f"{path}return_value", result, hint, home, depth, merge=True)
        if (errors := self._errors()) and not path.endswith("enter__."):
            fields[f"{path}side_effect"] = choice(*errors) | {"chance": 0.12}

    def _stub(
        self, fields: dict[str, Shape], path: str, view: View, hint: Any, home: str, depth: int, *, merge: bool
    ) -> None:
        """Uses can form a loop, as in `node = node.parent()`. The stubs end where it closes."""
        uses = frozenset(view.uses)
        if uses and uses in self._stubbing:
            return
        self._stubbing.append(uses)
        try:
            self._add_stub(fields, path, view, hint, home, depth, merge=merge)
        finally:
            self._stubbing.pop()

    def _add_stub(
        self, fields: dict[str, Shape], path: str, view: View, hint: Any, home: str, depth: int, *, merge: bool
    ) -> None:
        label = next((word for word in reversed(path.split(".")) if word != "return_value"), "")
        hint = hints.evaluate(hint, home)
        optional = "tested" in view.kinds or any(constant is None for constant in view.constants)
        chained = any(
            view.part("attr", a).names("result") and not any(hasattr(k, a) for k in BY_ATTRIBUTES[:4])
            for a in view.names("attr")
        )
        foreign = (
            issubclass(type(hint), type)
            and not self._reader.is_ours(hint)
            and hint.__module__.partition(".")[0] not in sys.stdlib_module_names
        )
        if (chained and hint in (NO_HINT, Any)) or (foreign and not self._is_foreign_mapping(hint)):
            made = self.mock(view, None, depth + 1)
        else:
            made = self.of(hint, home, view, label, min(depth + 1, DEEPEST - 2))
        if merge and made["kind"] == "mock" and not made["name"]:
            fields.update({f"{path}.{below}": part for below, part in made["fields"].items()})
            if optional:
                fields[path] = shape("none", chance=0.15)
        else:
            fields[path] = either([made, shape("none")] if made.get("guessed") and optional else [made]) | {
                "chance": 0.95
            }


class _Client:
    """What a replaced class makes: a mock, however much like a dict its `get` may look."""


def _returns(member: Any) -> tuple[Any, str]:
    if isinstance(member, type):
        return _Client, ""
    function = getattr(member, "__func__", member)
    return getattr(function, "__annotations__", {}).get("return", NO_HINT), getattr(function, "__module__", None) or ""


def _error(kind: type) -> Any:
    """An expression for an error of this class, found by trying the usual arguments."""
    kind = RuntimeError if kind in (Exception, BaseException) else kind
    if (name := import_name(kind)) and issubclass(kind, Exception):
        for arguments in (
            ["failed"],
            [],
            [1, "failed"],
            ["failed", "", 0],
            ["http://example.com", 500, "failed", {}, None],
        ):
            with contextlib.suppress(Exception):
                kind(*arguments)
                return construct(named(name), *filter(None, map(try_describe, arguments)))
    return None


def _items(view: View) -> View:
    indexed = [use for key in view.names("key") if isinstance(key, int) for use in view.part("key", key).uses]
    return View(view.part("item").uses + indexed)


def _choices(view: View, kind: str) -> list[Any]:
    accepted = {"str": (str,), "int": (int,), "float": (int, float)}.get(kind, (str, int, float))
    values = dict.fromkeys(constant for constant in view.constants if type(constant) in accepted)
    return [node for value in list(values)[:40] if (node := try_describe(value))]
