"""Reads functions to learn how each value is used, which is all that untyped code says about its inputs."""

import ast
import builtins
import contextlib
import functools
import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any

from .instrument import Function, is_docstring
from .introspection import imported, owner_of, plain_function, source_tree, subclasses
from .uses import Use

# What a well-known function says of its first argument.
TAKES = {
    "int": "numeric text", "float": "numeric text", "Decimal": "numeric text", "abs": "number", "round": "number",
    "range": "int", "chr": "int", "divmod": "number", "hex": "int", "bin": "int", "ord": "str", "open": "path",
    "Path": "path", "len": "sized", "strptime": "str", "fromisoformat": "str", "urlparse": "str",
    "urlsplit": "str", "callable": "callable", "b64encode": "bytes", "next": "iterator",
}  # fmt: skip
TAKES_BY_MODULE = {"math": "number", "posixpath": "path", "genericpath": "path", "shutil": "path", "posix": "path"}
SAME_ITEMS = {"list", "tuple", "set", "frozenset", "sorted", "reversed", "iter", "islice", "chain", "deque"}
REDUCING = {"sum": "number", "min": "", "max": "", "any": "", "all": "", "join": "str", "extend": "", "Counter": ""}
REGEX_CALLS = {"match", "fullmatch", "search", "sub", "subn", "findall", "finditer", "split", "compile"}


@dataclass
class Reading:
    """What one function's source says."""

    function: FunctionType
    variables: dict[str, Use] = field(default_factory=dict)
    returns: Use = field(default_factory=Use)
    outer: dict[str, tuple[Any, Use]] = field(default_factory=dict)  # globals and local imports: value and use
    callees: list[FunctionType] = field(default_factory=list)
    attributes: list[str] = field(default_factory=list)  # named on any object, so possibly methods that it calls
    calls: list[tuple[str, Use]] = field(default_factory=list)  # each callee's name and use
    documents: list[Use] = field(default_factory=list)  # what it parses as JSON or YAML
    constants: list[Any] = field(default_factory=list)
    patterns: list[tuple[str, int]] = field(default_factory=list)
    caught: list[type] = field(default_factory=list)
    environment: list[tuple[str, Use]] = field(default_factory=list)
    options: list[str] = field(default_factory=list)  # of a command line


class Reader:
    """Reads the functions of one package on demand, following calls between them."""

    def __init__(self, package: str) -> None:
        self.package = package
        self._readings: dict[CodeType, Reading] = {}
        self._instances: dict[type, Use] = {}
        self._classes_read: set[type] = set()
        self._depth = 0

    def is_ours(self, thing: Any) -> bool:
        return str(getattr(thing, "__module__", "")).partition(".")[0] == self.package

    def read(self, function: FunctionType) -> Reading:
        code = function.__code__
        if code not in self._readings:
            reading = self._readings[code] = Reading(function)
            definition = _definitions(code.co_filename).get(code.co_firstlineno)
            if definition and self._depth < 12:
                self._depth += 1
                with contextlib.suppress(Exception):  # a global may be a proxy that raises when it is looked at
                    _Walk(self, reading, definition).read()
                self._depth -= 1
        return self._readings[code]

    def instance(self, owner: type) -> Use:
        """The use of `self`, shared by a class and its relatives. Asking reads all the class's methods."""
        family = [base for base in owner.__mro__ if self.is_ours(base)] or [owner]
        use = self._instances.setdefault(family[-1], Use())
        for base in family:
            if base not in self._classes_read:
                self._classes_read.add(base)
                for member in list(vars(base).values()):
                    if function := plain_function(member):
                        self.read(function)
        return use


@functools.cache
def _definitions(path: str) -> dict[int, Function]:
    functions = (node for node in ast.walk(source_tree(path)) if isinstance(node, Function))
    return {min(part.lineno for part in (node, *node.decorator_list)): node for node in functions}


_UNKNOWN = object()


class _Walk:
    """One pass over a function. `use(expression)` notes what the expression does and returns its value's use."""

    def __init__(self, reader: Reader, reading: Reading, definition: Function) -> None:
        self._reader, self._reading, self._definition = reader, reading, definition
        self._owner = owner_of(reading.function)
        self._imports: dict[str, Any] = {}
        self._wording = False
        nodes = list(ast.walk(definition))
        self._locals = {node.arg for node in nodes if isinstance(node, ast.arg)}
        self._locals |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        self._locals -= {name for node in nodes if isinstance(node, ast.Global) for name in node.names}

    def read(self) -> None:
        arguments = self._definition.args
        first = next((a.arg for a in (*arguments.posonlyargs, *arguments.args)), "")
        for argument in ast.walk(arguments):
            if isinstance(argument, ast.arg):
                self._reading.variables[argument.arg] = Use()
        if self._owner and first == "self":
            self._reading.variables[first] = self._reader.instance(self._owner)
        for statement in self._definition.body:
            self._visit(statement)

    def _visit(self, node: ast.AST) -> None:
        match node:
            case ast.Expr() if is_docstring(node):
                pass
            case ast.Expr(value=value):
                self.use(value, kept=False)
            case ast.expr():
                self.use(node)
            case ast.Assign(targets=targets, value=value):
                source = self.use(value)
                for target in targets:
                    self._bind(target, source)
            case ast.AnnAssign(target=target, value=value):
                self._bind(target, self.use(value) if value else Use())
            case ast.AugAssign(target=target, op=op, value=value):
                self.use(ast.BinOp(target, op, value))
            case ast.Return(value=ast.expr() as value):
                self.use(value).flows.append(self._reading.returns)
            case ast.For() | ast.AsyncFor() | ast.comprehension():
                self._bind(node.target, self.use(node.iter).part("item"))
                for child in list(ast.iter_child_nodes(node))[2:]:
                    self._visit(child)
            case ast.With() | ast.AsyncWith():
                for item in node.items:
                    enter = "__enter__" if isinstance(node, ast.With) else "__aenter__"
                    entered = self.use(item.context_expr).part("attr", enter).part("result")
                    if item.optional_vars:
                        self._bind(item.optional_vars, entered)
                for child in node.body:
                    self._visit(child)
            case ast.Import() | ast.ImportFrom():
                with contextlib.suppress(Exception):
                    self._imports.update(imported(node, self._reading.function.__globals__.get("__package__")))
            case ast.Match(subject=subject):
                self.use(subject).constants += [n.value for n in ast.walk(node) if isinstance(n, ast.Constant)][:20]
                self._children(node)
            case ast.ExceptHandler(type=ast.expr() as kinds):
                self._reading.caught += self._classes(kinds)
                for child in node.body:
                    self._visit(child)
            case ast.If(test=test) | ast.While(test=test):
                self.use(test).kinds.append("tested")
                for child in [*node.body, *node.orelse]:
                    self._visit(child)
            case ast.Raise():
                self._wording = True
                self._children(node)
                self._wording = False
            case ast.arguments():
                pass
            case _:
                self._children(node)

    def _children(self, node: ast.AST) -> None:
        for child in ast.iter_child_nodes(node):
            self._visit(child)

    def _bind(self, target: ast.expr, source: Use) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            source.kinds.append("unpacked")
            for at, element in enumerate(target.elts):
                self._bind(element, source.part("key", at))
        else:
            source.flows.append(self.use(target))

    def use(self, node: ast.expr, *, kept: bool = True) -> Use:
        use = self._use(node, kept)
        if kept and isinstance(node, ast.Call | ast.Await):
            use.kinds.append("kept")
        return use

    def _use(self, node: ast.expr, kept: bool) -> Use:
        match node:
            case ast.Constant(value=value):
                self._reading.constants += [] if self._wording else [value]
            case ast.Name(id=name) if name in self._locals and name not in self._imports:
                return self._reading.variables.setdefault(name, Use())
            case ast.Name(id=name) if (value := self._value(node)) is not _UNKNOWN:
                return self._reading.outer.setdefault(name, (value, Use()))[1]
            case ast.Attribute(value=owner, attr=name):
                self._reading.attributes.append(name)
                attribute = self.use(owner).part("attr", name)
                attribute.kinds.append("read" if isinstance(node.ctx, ast.Load) else "set")
                return attribute
            case ast.Subscript():
                return self._subscript(node)
            case ast.Call():
                return self._call(node)
            case ast.Await(value=value):
                awaited = self.use(value, kept=kept)
                awaited.kinds.append("awaited")
                return awaited
            case ast.Compare():
                self._compare(node)
            case ast.BinOp():
                self._arithmetic(node)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                self.use(operand).kinds.append("number")
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                self.use(operand).kinds.append("tested")
            case ast.BoolOp() | ast.IfExp():
                either = Use()
                if isinstance(node, ast.IfExp):
                    self.use(node.test).kinds.append("tested")
                for value in node.values if isinstance(node, ast.BoolOp) else (node.body, node.orelse):
                    self.use(value).flows.append(either)
                return either
            case ast.JoinedStr(values=[ast.Constant(value=prefix), ast.FormattedValue(value=value)]):
                self.use(value).constants += self._dispatched(prefix)
            case ast.NamedExpr(target=target, value=value):
                self._bind(target, source := self.use(value))
                return source
            case ast.GeneratorExp() | ast.ListComp() | ast.SetComp():
                made = Use()
                self.use(node.elt).flows.append(made.part("item"))
                for loop in node.generators:
                    self._visit(loop)
                return made
            case _:
                self._children(node)
        return Use()

    def _subscript(self, node: ast.Subscript) -> Use:
        container, key = self.use(node.value), self._value(node.slice)
        if isinstance(node.slice, ast.Slice):
            container.kinds.append("sequence")
            for bound in filter(None, (node.slice.lower, node.slice.upper, node.slice.step)):
                self.use(bound).kinds.append("int")
            container.flows.append(piece := Use())
            return piece
        if isinstance(key, str | int):
            self.use(node.slice)
            return self._variable(node.value, key) or container.part("key", key)
        self._among(self.use(node.slice), self._value(node.value), indexed=True)
        container.kinds.append("indexed")
        return container.part("item")

    def _variable(self, mapping: ast.expr, key: object) -> Use | None:
        """The use of an environment variable, if that is what is being looked up."""
        if isinstance(key, str) and ast.unparse(mapping).rpartition(".")[2] in ("environ", "getenv"):
            self._reading.environment.append((key, use := Use()))
            return use
        return None

    def _among(self, item: Use, container: Any, *, indexed: bool = False) -> None:
        if indexed and isinstance(container, list | tuple | str):
            item.kinds.append("int")
        elif isinstance(container, dict | list | tuple | set | frozenset):
            members = sorted(container, key=repr) if isinstance(container, set | frozenset) else list(container)
            item.constants += members[:40]
        elif isinstance(container, str):
            item.kinds.append("str")

    def _compare(self, node: ast.Compare) -> None:
        operands = [node.left, *node.comparators]
        uses, values = [self.use(o) for o in operands], [self._value(o) for o in operands]
        match node.left:
            case ast.Call(func=ast.Name(id="type"), args=[subject]) | ast.Attribute(value=subject, attr="__class__"):
                self.use(subject).classes += self._classes(node.comparators[0])
        for at, op in enumerate(node.ops):
            if isinstance(op, ast.In | ast.NotIn):
                self._among(uses[at], values[at + 1])
                uses[at + 1].kinds.append("container")
                if isinstance(values[at], str):
                    uses[at + 1].part("member", values[at])
                continue
            for here, there in ((at, at + 1), (at + 1, at)):
                if values[there] is not _UNKNOWN:
                    uses[here].constants.append(values[there])
                elif not isinstance(op, ast.Eq | ast.NotEq | ast.Is | ast.IsNot):
                    uses[here].kinds.append("number")

    def _arithmetic(self, node: ast.BinOp) -> None:
        for operand, other in ((node.left, self._value(node.right)), (node.right, self._value(node.left))):
            use = self.use(operand)
            use.constants += self._dispatched(other)
            if isinstance(other, str | bytes | list):
                by_operator: dict[type, str] = {ast.Add: type(other).__name__, ast.Mult: "int"}
                use.kinds.append(by_operator.get(type(node.op), "shown"))
            elif isinstance(node.op, ast.LShift | ast.RShift | ast.BitAnd | ast.BitXor):
                use.kinds.append("int")
            elif isinstance(other, int | float) or not isinstance(node.op, ast.Add | ast.BitOr | ast.Mod):
                use.kinds.append("number")
            else:
                use.kinds.append("addable")

    def _dispatched(self, text: object) -> list[str]:
        """For `"on_" + kind`, the kinds for which the class, or one derived from it, has a method."""
        found = re.fullmatch(r"(\w+_)(%s)?", text) if isinstance(text, str) else None
        if not (found and self._owner):
            return []
        names = (name for kind in (self._owner, *subclasses(self._owner)) for name in vars(kind))
        return [name.removeprefix(found[1]) for name in names if name.startswith(found[1])]

    def _call(self, node: ast.Call) -> Use:
        if isinstance(node.func, ast.Attribute):
            receiver = self.use(node.func.value)
            callee = receiver.part("attr", node.func.attr)
            self._reading.attributes.append(node.func.attr)
        else:
            receiver = callee = self.use(node.func)
        called = self._value(node.func)
        callee.arity = len(node.args)
        uses = [self.use(argument) for argument in node.args]
        options = {option.arg: self.use(option.value) for option in node.keywords}
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        first = self._value(node.args[0]) if node.args else _UNKNOWN
        result = callee.part("result")
        self._reading.calls.append((name, callee))
        function = plain_function(vars(called).get("__init__") if isinstance(called, type) else called)
        if function and self._reader.is_ours(function):
            self._pass_on(function, node, uses, options, result)
        elif name == "add_argument":
            self._reading.options += [
                n.value
                for a in node.args
                for n in ast.walk(a)
                if isinstance(n, ast.Constant) and isinstance(n.value, str)
            ]
        elif name in ("get", "getenv", "pop", "setdefault") and isinstance(first, str):
            receiver.part("member", first)
            mapping = node.func if name == "getenv" else getattr(node.func, "value", node.func)
            entry = self._variable(mapping, first) or receiver.part("key", first)
            entry.constants += [self._value(default) for default in node.args[1:]]
            result.flows.append(entry)
            return entry
        elif uses and (found := self._known_call(node, name, called, first, uses)):
            result.flows.append(found)
            return found
        if name in ("items", "values"):
            value = result.part("item").part("key", 1) if name == "items" else result.part("item")
            receiver.part("value").flows.append(value)
        elif name in ("strip", "lower", "upper", "copy", "casefold"):
            receiver.flows.append(result)
        return result

    def _known_call(self, node: ast.Call, name: str, called: Any, first: Any, uses: list[Use]) -> Use | None:
        """Note what a call of the standard library says of its arguments; return the result's use if it is known."""
        receiver = node.func.value if isinstance(node.func, ast.Attribute) else node.func
        module = str(getattr(called, "__module__", ""))
        if name in ("load", "loads", "safe_load") and module.partition(".")[0] in ("json", "orjson", "ujson", "yaml"):
            text = uses[0].part("attr", "read").part("result") if name == "load" else uses[0]
            text.kinds += ["json", "kept"]
            self._reading.documents.append(document := Use())
            return document
        if name == "isinstance" and node.args[1:]:
            uses[0].classes += self._classes(node.args[1])
        elif (
            name in ("getattr", "hasattr") and node.args[1:] and isinstance(attribute := self._value(node.args[1]), str)
        ):
            return uses[0].part("attr", attribute)
        elif isinstance(called, type) and issubclass(called, Mapping):  # a copy has the original's keys
            uses[0].kinds.append("dict")
            uses[0].flows.append(made := Use())
            return made
        elif name == "get":
            self._among(uses[0], self._value(receiver))
        elif name in REGEX_CALLS and (module == "re" or isinstance(self._value(receiver), re.Pattern)):
            if module == "re" and isinstance(first, str):
                self._reading.patterns.append((first, 0))
            at = (module == "re") + name.startswith("sub")
            for subject in uses[at : at + 1]:
                subject.kinds.append("str")
        elif name in SAME_ITEMS or name in ("enumerate", "zip"):
            made = Use()
            for at, source in enumerate(uses if name in ("zip", "chain") else uses[:1]):
                item = made.part("item")
                source.part("item").flows.append(
                    item if name in SAME_ITEMS else item.part("key", at + (name == "enumerate"))
                )
            return made
        elif name in REDUCING and module != "posixpath":
            for use in uses if len(uses) > 1 else [uses[0].part("item")]:
                use.kinds.append(REDUCING[name] or ("number" if name in ("min", "max") else ""))
        elif kind := TAKES.get(name) or TAKES_BY_MODULE.get(module):
            for use in uses if kind in ("number", "int") else uses[:1]:
                use.kinds.append(kind)
        return None

    def _pass_on(
        self, function: FunctionType, node: ast.Call, uses: list[Use], options: dict[Any, Use], result: Use
    ) -> None:
        versions = [function]
        if self._owner and isinstance(node.func, ast.Attribute) and ast.unparse(node.func.value) == "self":
            overrides = (vars(child).get(node.func.attr) for child in subclasses(self._owner))
            versions += filter(None, map(plain_function, overrides))
        for version in versions:
            self._reading.callees.append(version)
            reading, code = self._reader.read(version), version.__code__
            names = list(code.co_varnames[: code.co_argcount])
            if names[:1] in (["self"], ["cls"]) and not (node.args and ast.unparse(node.args[0]) == "self"):
                del names[0]
            for name, use in [*zip(names, uses, strict=False), *options.items()]:
                if name in reading.variables and name != "self":
                    use.flows.append(reading.variables[name])
            reading.returns.flows.append(result)

    def _classes(self, node: ast.expr) -> list[type]:
        if isinstance(node, ast.BinOp):
            return self._classes(node.left) + self._classes(node.right)
        if isinstance(node, ast.Tuple):
            return [kind for part in node.elts for kind in self._classes(part)]
        value = self._value(node)
        return [kind for kind in (value if isinstance(value, tuple) else [value]) if isinstance(kind, type)]

    def _value(self, node: ast.expr) -> Any:
        """What an expression stands for, where that is known without running it."""
        match node:
            case ast.Name(id="self" | "cls") if self._owner:
                return _UNKNOWN if node.id == "self" else self._owner
            case ast.Name(id=name) if name in self._imports:
                return self._imports[name]
            case ast.Name(id=name) if name not in self._locals:
                return self._reading.function.__globals__.get(name, getattr(builtins, name, _UNKNOWN))
            case ast.Attribute(value=ast.Name(id="self"), attr=name) if self._owner:
                return inspect.getattr_static(self._owner, name, _UNKNOWN)
            case ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr=name) if self._owner:
                return next((vars(base)[name] for base in self._owner.__mro__[1:] if name in vars(base)), _UNKNOWN)
            case ast.Attribute(value=owner, attr=name) if (value := self._value(owner)) is not _UNKNOWN:
                with contextlib.suppress(Exception):
                    return getattr(value, name)
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
                values = [value for value in map(self._value, items) if value is not _UNKNOWN]
                return values if isinstance(node, ast.List) else tuple(values)
            case ast.Constant() | ast.UnaryOp() | ast.Dict():
                with contextlib.suppress(ValueError, TypeError):
                    return ast.literal_eval(node)
        return _UNKNOWN
