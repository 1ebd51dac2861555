"""Turns code that people wrote (docstring examples, tests, call sites, candidates) into cases."""

import ast
import builtins
import contextlib
import copy
import re
from types import ModuleType
from typing import Any

from .catalogue import Catalogue, Target
from .introspection import imported
from .nodes import Node, form, import_name, named, try_describe

Step = tuple[int, Node]

MOST_STEPS, MOST_ROWS, MOST_CASES = 12, 100, 3000
BINDING = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.JoinedStr)
_UNKNOWN = object()


class UnknownNameError(Exception):
    pass


class Converter:
    """Reads statements in order. `cases` gets one for each that calls something, with the steps that it needs."""

    def __init__(self, catalogue: Catalogue | None, scope: dict[str, Any], fixtures: list[str]) -> None:
        self.cases: list[list[Step]] = []
        self._catalogue, self._scope, self._fixtures = catalogue, dict(scope), fixtures
        self._known: dict[str, Node] = {}  # variables, as a step's number or as a constant
        self._verbatim: set[str] = set()  # names that a statement binds for itself
        self._steps: list[Step] = []
        self._tables: dict[str, ast.expr] = {}  # what variables were given, as written

    def fork(self, constants: dict[str, Node] | None = None) -> "Converter":
        """A converter for a block that sees what this one has read; its cases join this one's."""
        inner = copy.copy(self)
        inner._scope, inner._steps = dict(self._scope), list(self._steps)
        inner._known, inner._verbatim = self._known | (constants or {}), set(self._verbatim)
        inner._tables = dict(self._tables)
        return inner

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Import() | ast.ImportFrom():
                self._scope.update(imported(node, self._scope.get("__package__")))
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                self._tables[name] = value
                made = self.expression(value)
                self._known[name] = made if made[0] in ("str", "bytes", "int", "float", "ref") else self._add(made)
            case ast.Expr(value=ast.Call(func=ast.Name(id="print" | "pprint"), args=[value])):
                self._add(self.expression(value))
            case ast.Expr(value=ast.Call(func=ast.Attribute(attr=name), args=arguments)) if name.startswith("assert"):
                if name.startswith("assertRaises") and arguments[1:]:
                    self._add(self.expression(ast.Call(arguments[1], arguments[2:], [])))
                for argument in arguments[:2] if not name.startswith(("assertRaises", "assert_")) else ():
                    self._add(self.expression(argument))
            case (
                ast.Assert(test=ast.Compare(left=value) | ast.UnaryOp(operand=value))
                | ast.Expr(
                    value=ast.Compare(
                        left=ast.Call() as value,
                        ops=[ast.Eq()],
                        comparators=[ast.Constant() | ast.Tuple() | ast.List() | ast.Dict()],
                    )
                )
                | ast.Assert(test=value)
                | ast.Expr(value=value)
            ):
                self._add(self.expression(value))
            case ast.With(items=[first], body=body) if re.search("raises|warns", ast.unparse(first), re.IGNORECASE):
                for inner in body:
                    self.fork().statement(inner)
            case _:
                self._verbatim |= _bound(node)
                self._add(("do", *self._template(node, deep=not isinstance(node, ast.Assign | ast.Delete))))

    def leniently(self, body: list[ast.stmt]) -> None:
        """Take what can be taken from statements that were not written for this purpose."""
        for node in body:
            with contextlib.suppress(Exception):
                if isinstance(node, ast.For) and (rows := self._rows(ast.unparse(node.target), node.iter)):
                    for row in rows:
                        self.fork(row).leniently(node.body)
                elif isinstance(node, ast.If | ast.Try | ast.For | ast.While) or _is_subtest(node):
                    self.leniently(node.body)  # type: ignore[attr-defined]
                elif not isinstance(node, ast.Return):
                    self.statement(node)
                elif node.value:
                    self._add(self.expression(node.value))

    def file(self, body: list[ast.stmt]) -> None:
        for node in body:
            if isinstance(node, ast.ClassDef):
                self.fork().file(node.body)
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                marks = (mark for mark in node.decorator_list if isinstance(mark, ast.Call) and mark.args[1:])
                tables = [mark.args for mark in marks if ast.unparse(mark.func).endswith("parametrize")]
                for row in [row for each in tables for row in self._rows(ast.unparse(each[0]), each[1])] or [{}]:
                    self.fork(row).leniently(node.body)
            else:
                self.leniently([node])

    def _rows(self, columns: str, table: ast.expr) -> list[dict[str, Node]]:
        """The values that a loop or a parametrised test gives its variables, as far as they are written out."""
        names, rows = re.findall(r"\w+", columns), []
        items = self._items(table) if len(self.cases) < MOST_CASES else []
        for row in items[:: 1 + len(items) // MOST_ROWS]:
            wrapped = isinstance(row, ast.Call) and ast.unparse(row.func).endswith("param")
            cells = getattr(row, "args" if wrapped else "elts", ()) if wrapped or names[1:] else [row]
            values = {}
            for name, cell in zip(names, cells, strict=False):
                with contextlib.suppress(UnknownNameError):
                    values[name] = self.expression(cell)
            rows.append(values)
        return rows

    def _items(self, table: ast.expr) -> list[ast.expr]:
        is_of_pairs = isinstance(table, ast.Call) and getattr(table.func, "attr", "") == "items"
        table = table.func.value if is_of_pairs else table  # type: ignore[attr-defined]
        table = self._tables.get(getattr(table, "id", getattr(table, "attr", "")), table)
        if isinstance(table, ast.Dict):
            pairs = zip(table.keys, table.values, strict=True)
            return [ast.Tuple([key, value], ast.Load()) if is_of_pairs else key for key, value in pairs if key]
        return getattr(table, "elts", [])

    def _add(self, node: Node) -> Node:
        number = len(self._steps)
        self._steps.append((number, node))
        needed, steps = _variables(node), [(number, node)]
        for earlier, made in reversed(self._steps[:-1]):
            acts = made[0] == "call" or (made[0] == "form" and re.match(r"\{0\}\(", made[1]))
            if earlier in needed or (acts and _variables(made) & needed) or made[0] == "do" or _patches(made):
                needed |= _variables(made)
                steps.insert(0, (earlier, made))
        if len(steps) <= MOST_STEPS and node[0] in ("call", "form", "do"):
            self.cases.append(steps)
        return ("var", number, ())

    def expression(self, node: ast.expr) -> Node:
        match node:
            case ast.Constant() | ast.UnaryOp(operand=ast.Constant(), op=ast.USub()):
                return try_describe(ast.literal_eval(node)) or form(_escaped(ast.unparse(node)))
            case ast.Await(value=value):
                return self.expression(value)
            case ast.Name(id=name) if name in self._known:
                return self._known[name]
            case ast.Name(id=name) if name in self._verbatim:
                return form(name)
            case ast.Name(id=name) if name in self._fixtures:
                return ("fixture", name, ())
            case ast.Name() | ast.Attribute() if found := self._reference(node):
                return found
            case ast.Name(id=name):
                raise UnknownNameError(f"The name {name!r} is not defined.")
            case ast.List() | ast.Tuple() | ast.Set() if not any(isinstance(e, ast.Starred) for e in node.elts):
                return (type(node).__name__.lower(), None, [self.expression(item) for item in node.elts])
            case ast.Dict(keys=keys, values=values) if None not in keys:
                pairs = [(self.expression(k), self.expression(v)) for k, v in zip(keys, values, strict=True) if k]
                return ("dict", None, [("pair", None, pair) for pair in pairs])
            case ast.Call() if found := self._call(node):
                return found
        return ("form", *self._template(node, deep=isinstance(node, BINDING)))

    def _value(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name) and node.id not in self._known and node.id not in self._verbatim:
            return self._scope.get(node.id, getattr(builtins, node.id, _UNKNOWN))
        if isinstance(node, ast.Attribute) and isinstance(owner := self._value(node.value), ModuleType | type):
            return getattr(owner, node.attr, _UNKNOWN)
        return _UNKNOWN

    def _reference(self, node: ast.Name | ast.Attribute) -> Node | None:
        value = self._value(node)
        if value is _UNKNOWN or (isinstance(node, ast.Name) and node.id.startswith("__")):
            return None  # importing the module's `__file__` or `__name__` would replace the test file's own
        if isinstance(value, ModuleType):
            return named(f"{value.__name__}:")
        if name := import_name(value):
            return named(name)
        if isinstance(node, ast.Attribute) and (owner := self.expression(node.value))[0] == "ref":
            return named(f"{owner[1]}{'' if owner[1].endswith(':') else '.'}{node.attr}")
        home = self._scope.get("__name__")
        return try_describe(value) or (named(f"{home}:{node.id}") if home and isinstance(node, ast.Name) else None)

    def _call(self, node: ast.Call) -> Node | None:
        if (
            self._catalogue is None
            or any(isinstance(a, ast.Starred) for a in node.args)
            or not all(k.arg for k in node.keywords)
        ):
            return None
        callee, targets = self._value(node.func), self._catalogue.targets
        if key := self._catalogue.by_object.get(id(getattr(callee, "__func__", callee))):
            return self._bind(targets[key], node, [])
        if callee is _UNKNOWN and isinstance(node.func, ast.Attribute):
            methods = [t for t in targets.values() if t.get("method") == node.func.attr and not t.get("template")]
            receiver = self.expression(node.func.value)
            source = self._steps[receiver[1]][1] if receiver[0] == "var" else receiver
            if source[0] == "call" and (made := targets[source[1]].get("makes")):
                owners = self._catalogue.lineage[made]
                methods = [t for t in methods if t["parameters"][0]["shape"]["name"] in owners]
            if methods and source[0] in ("call", "fixture"):
                return self._bind(methods[-1], node, [receiver])
        return None

    def _bind(self, target: Target, node: ast.Call, values: list[Node]) -> Node | None:
        values = values + [self.expression(argument) for argument in node.args]
        options = {str(option.arg): self.expression(option.value) for option in node.keywords}
        arguments = []
        for parameter in target["parameters"]:
            name, passing = parameter["name"], parameter["passing"]
            value: Node | None = None
            if passing == "rest" and values:
                value, values = ("list", None, values), []
            elif passing == "options" and options:
                value = ("dict", None, [("pair", None, (("str", k, ()), v)) for k, v in options.items()])
                options = {}
            elif values and passing in ("receiver", "position", "either"):
                value = values.pop(0)
            elif name in options:
                value = options.pop(name)
            elif parameter["required"]:
                return None
            if value:
                arguments.append(("arg", name, [value]))
        return None if values or options or target.get("drive") else ("call", target["key"], arguments)

    def _template(self, node: ast.AST, *, deep: bool) -> tuple[str, list[Node]]:
        """Code with a slot for each operand or, where it binds names of its own (`deep`), for each free name."""
        parts: list[Node] = []
        own, outer = _bound(node) if deep else set(), self

        class Slots(ast.NodeTransformer):
            def visit(self, inner: ast.AST) -> Any:
                free = isinstance(inner, ast.Name) and inner.id not in own
                operand = isinstance(inner, ast.expr) and not isinstance(inner, ast.Slice | ast.Starred)
                sliced = isinstance(inner, ast.Tuple) and any(isinstance(e, ast.Slice) for e in inner.elts)
                stored = not isinstance(getattr(inner, "ctx", ast.Load()), ast.Load)
                if not (free if deep else operand) or stored or sliced:
                    return self.generic_visit(inner)
                parts.append(outer.expression(inner))  # type: ignore[arg-type]
                return ast.Name(f"ǂ{len(parts) - 1}ǂ", ast.Load())

        text = ast.unparse(Slots().generic_visit(copy.deepcopy(node)))
        return re.sub(r"ǂ(\d+)ǂ", r"{\1}", _escaped(text)), parts


def _is_subtest(node: ast.stmt) -> bool:
    return isinstance(node, ast.With) and ".subTest(" in ast.unparse(node.items[0])


def _escaped(code: str) -> str:
    return code.replace("{", "{{").replace("}", "}}")


def _bound(node: ast.AST) -> set[str]:
    inner = list(ast.walk(node))
    names = {n.id for n in inner if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}
    names |= {n.arg for n in inner if isinstance(n, ast.arg)}
    return names | {n.name for n in inner if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)}


def _variables(node: Node) -> set[int]:
    return {node[1]} if node[0] == "var" else {number for part in node[2] for number in _variables(part)}


def _patches(node: Node) -> bool:
    return (node[0], node[1]) == ("fixture", "monkeypatch") or any(map(_patches, node[2]))
