"""Rewrites a module's functions so that running them reports to `probes`."""

import ast
from typing import Any

from .probes import FIRST_FEATURE, STRIDE

Function = ast.FunctionDef | ast.AsyncFunctionDef

SYMBOLS: dict[type, str] = {
    ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=",
    ast.In: "in", ast.NotIn: "not in",
}  # fmt: skip
TESTING_CALLS = {
    "startswith", "endswith", "find", "rfind", "index", "count", "split", "rsplit", "partition", "rpartition",
    "replace", "match", "fullmatch", "search", "sub", "subn", "findall", "finditer", "get", "pop", "strptime",
}  # fmt: skip
ITERATING_CALLS = {
    "list", "tuple", "iter", "enumerate", "zip", "map", "filter", "join", "extend", "fromkeys", "deque", "chain", "str",
    "repr", "format", "min", "max", "sorted", "Counter",
}  # fmt: skip
COMPOUND = (ast.If, ast.For, ast.AsyncFor, ast.While, ast.Try, ast.With, ast.AsyncWith, ast.Match)


def parse(source: bytes, path: str) -> ast.Module:
    """Parse with a serial number on each node, by which two parses of one file find each other's nodes."""
    tree = ast.parse(source, path)
    for serial, node in enumerate(ast.walk(tree)):
        node.serial = serial  # type: ignore[attr-defined]
    return tree


def probe_call(name: str, at: ast.AST, *args: ast.expr | int | str) -> ast.expr:
    values = [arg if isinstance(arg, ast.expr) else ast.Constant(arg) for arg in args]
    return ast.copy_location(ast.Call(ast.Name(f"_aqe_{name}", ast.Load()), values, []), at)


def probe_statement(name: str, at: ast.AST, *args: int) -> ast.stmt:
    return ast.copy_location(ast.Expr(probe_call(name, at, *args)), at)


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


class Instrumenter(ast.NodeTransformer):
    """Afterwards `places` describes each probe, and `place_of` says under which probe each original node runs."""

    def __init__(self) -> None:
        self.places: list[dict[str, Any]] = []
        self.place_of: dict[int, int] = {}
        self.comparisons: dict[int, int] = {}  # site -> place
        self.entries: dict[int, int] = {}  # a function's first line, decorators included -> place
        self._current = -1
        self._function = ""

    def visit(self, node: ast.AST) -> Any:
        if self._current < 0 and not isinstance(node, Function):
            return self.generic_visit(node)
        self.place_of[getattr(node, "serial", -1)] = self._current
        return super().visit(node)

    def visit_FunctionDef(self, node: Function) -> Function:
        outer, self._function = self._function, self._function or node.name
        lead = 1 if is_docstring(node.body[0]) else 0
        does_something = any(not is_docstring(part) and not isinstance(part, ast.Pass) for part in node.body)
        self.entries[min(part.lineno for part in (node, *node.decorator_list))] = len(self.places)
        node.body[lead:] = self._block(node.body[lead:], node, f"{node.name} is called" if does_something else "")
        self._function = outer
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.value = node.value and self.visit(node.value)
        return node

    def visit_If(self, node: ast.If) -> ast.AST:
        text = ast.unparse(node.test)
        node.test = self.visit(node.test)
        node.body = self._block(node.body, node, text)
        node.orelse = self._block(node.orelse, node, f"not ({text})")
        return node

    def visit_While(self, node: ast.While) -> ast.AST:
        text, endless = ast.unparse(node.test), isinstance(node.test, ast.Constant)
        node.test = self.visit(node.test)
        node.body = [probe_statement("turn", node), *self._block(node.body, node, text)]
        if not endless:
            node.orelse = self._block(node.orelse, node, f"not ({text})")
        return node

    def visit_For(self, node: ast.For | ast.AsyncFor) -> ast.AST:
        text = ast.unparse(node.iter)
        node.iter = _ordered(self.visit(node.iter))
        node.body = [probe_statement("turn", node), *self._block(node.body, node, f"{text} has items")]
        node.orelse = self._block(node.orelse, node, f"the loop over {text} runs to its end")
        return node

    visit_AsyncFor = visit_For

    def visit_Try(self, node: ast.Try) -> ast.AST:
        node.body = self._statements(node.body)
        for handler in node.handlers:
            text = f"{ast.unparse(handler.type) if handler.type else 'an error'} is raised"
            handler.body = [probe_statement("caught", handler), *self._block(handler.body, handler, text)]
        if node.orelse:
            node.orelse = self._block(node.orelse, node, "nothing is raised")
        node.finalbody = self._statements(node.finalbody)
        return node

    def visit_With(self, node: ast.With | ast.AsyncWith) -> ast.AST:
        node.items = [self.visit(item) for item in node.items]
        node.body = self._statements(node.body)
        return node

    visit_AsyncWith = visit_With

    def visit_Match(self, node: ast.Match) -> ast.AST:
        node.subject = self.visit(node.subject)
        last = node.cases[-1]
        exhaustive = isinstance(last.pattern, ast.MatchAs) and last.pattern.pattern is None and last.guard is None
        for case in node.cases:
            case.guard = case.guard and self.visit(case.guard)
            case.body = self._block(case.body, case.pattern, f"case {ast.unparse(case.pattern)}")
        if not exhaustive:
            node.cases.append(ast.match_case(ast.MatchAs(), None, self._block([], last.pattern, "no case matches")))
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        node.test = self.visit(node.test)
        node.body, node.orelse = self._operand(node.body), self._operand(node.orelse)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        node.values = [self.visit(node.values[0]), *map(self._operand, node.values[1:])]
        return node

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> ast.AST:
        node.generators = [self.visit(loop) for loop in node.generators]
        node.elt = _after(probe_call("turn", node), self._operand(node.elt))
        return node

    visit_SetComp = visit_GeneratorExp = visit_ListComp

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = _ordered(node.iter)
        return node

    def visit_FormattedValue(self, node: ast.FormattedValue | ast.Starred) -> ast.AST:
        self.generic_visit(node)
        if isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            node.value = _ordered(node.value)
        return node

    visit_Starred = visit_FormattedValue

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Mod) and isinstance(getattr(node.left, "value", None), str):
            node.right = _ordered(node.right)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        repeatable = all(isinstance(middle, ast.Name | ast.Attribute) for middle in node.comparators[:-1])
        if not repeatable or any(type(op) not in SYMBOLS for op in node.ops):
            return node
        links = [
            probe_call("compare", node, self._site(), SYMBOLS[type(op)], left, right)
            for op, left, right in zip(node.ops, [node.left, *node.comparators], node.comparators, strict=False)
        ]
        return links[0] if len(links) == 1 else ast.copy_location(ast.BoolOp(ast.And(), links), node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load) and not isinstance(node.slice, ast.Slice | ast.Tuple | ast.Constant):
            return probe_call("lookup", node, self._site(), node.value, node.slice)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if getattr(node.func, "attr", getattr(node.func, "id", "")) in ITERATING_CALLS:
            node.args = [_ordered(argument) for argument in node.args]
        if getattr(node.func, "attr", "") in TESTING_CALLS or getattr(node.func, "id", "") == "getattr":
            node.args = [ast.Constant(self._site()), node.func, *node.args]
            node.func = ast.Name("_aqe_call", ast.Load())
        return node

    def _site(self) -> int:
        site = FIRST_FEATURE + STRIDE * len(self.comparisons)
        self.comparisons[site] = self._current
        return site

    def _open(self, at: Any, condition: str) -> int:
        """Start a place under the current one. One without a condition guides the search, but earns no test."""
        self.places.append(
            {"line": at.lineno, "parent": self._current, "condition": condition, "function": self._function}
        )
        self._current = len(self.places) - 1
        return self._current

    def _block(self, body: list[ast.stmt], at: ast.AST, condition: str) -> list[ast.stmt]:
        outer = self._current
        probed = [probe_statement("hit", at, self._open(at, condition)), *self._statements(body)]
        self._current = outer
        return probed

    def _statements(self, body: list[ast.stmt]) -> list[ast.stmt]:
        outer, probed = self._current, []
        for before, statement in zip([None, *body], body, strict=False):
            if isinstance(before, COMPOUND) or (before and statement is body[-1] and _may_leave(body[:-1])):
                probed.append(probe_statement("hit", statement, self._open(statement, "this line is reached")))
            probed.append(self.visit(statement))
        self._current = outer
        return probed

    def _operand(self, node: ast.expr) -> ast.expr:
        outer = self._current
        probed = _after(probe_call("hit", node, self._open(node, "")), self.visit(node))
        self._current = outer
        return probed


def _may_leave(statements: list[ast.stmt]) -> bool:
    return any(isinstance(node, ast.Call | ast.Yield) for statement in statements for node in ast.walk(statement))


def _ordered(node: ast.expr) -> ast.expr:
    return node if isinstance(node, ast.Constant | ast.Starred) else probe_call("ordered", node, node)


def _after(probe: ast.expr, value: ast.expr) -> ast.expr:
    """`probe or value`: a probe returns None, so this is the value, with its truth never asked."""
    return ast.copy_location(ast.BoolOp(ast.Or(), [probe, value]), value)
