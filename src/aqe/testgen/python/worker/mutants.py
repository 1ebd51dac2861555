"""Small faults planted in the module's functions, each compiled on first use and switched on by swapping code."""

import ast
import contextlib
import copy
import gc
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

from . import probes
from .instrument import Function, is_docstring, probe_statement

Attempt = Callable[[Callable[[], object]], BaseException | None]

PLAIN = (bool, int, float, str, bytes, list, tuple, dict, set, frozenset, re.Pattern)
_EXCHANGED: list[tuple[type, type]] = [
    (ast.Lt, ast.LtE), (ast.Gt, ast.GtE), (ast.Eq, ast.NotEq), (ast.Is, ast.IsNot), (ast.In, ast.NotIn),
    (ast.And, ast.Or), (ast.Add, ast.Sub), (ast.Mult, ast.Div), (ast.LShift, ast.RShift), (ast.BitAnd, ast.BitOr),
]  # fmt: skip
REPLACEMENT: dict[type, type] = {
    **dict(_EXCHANGED),
    **{second: first for first, second in _EXCHANGED},
    ast.FloorDiv: ast.Mult,
    ast.Pow: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.BitXor: ast.BitAnd,
}


@dataclass(frozen=True)
class Mutant:
    """`node.field = value`, inside the last of `scopes`: a function, after the classes that hold it."""

    scopes: tuple[ast.ClassDef | Function, ...]
    node: Any
    field: str
    value: object


class Mutants:
    def __init__(self, tree: ast.Module, path: str) -> None:
        self.all = list(_in_scope(tree, ()))
        self._tree, self._path = tree, path
        self._scope: dict[str, Any] = {}
        self._tables: dict[int, dict[str, Any] | None] = {}
        self._at_import: Container[int] = ()
        self._attempt: Attempt = lambda work: None
        self._futures = [n for n in tree.body if isinstance(n, ast.ImportFrom) and n.module == "__future__"]
        self._functions: dict[tuple[str, int], list[FunctionType]] = defaultdict(list)
        self._swaps: dict[int, list[tuple[FunctionType, CodeType, CodeType]]] = {}
        for loop in ast.walk(tree):
            if isinstance(loop, ast.While | ast.For):
                loop.body.insert(0, ast.fix_missing_locations(probe_statement("turn", loop)))

    @property
    def functions(self) -> list[FunctionType]:
        return [function for same_place in self._functions.values() for function in same_place]

    def find_functions(self) -> None:
        """Call after the import. The collector also knows the functions that decorators have hidden."""
        for found in gc.get_objects():
            if type(found) is FunctionType and found.__code__.co_filename == self._path:
                self._functions[found.__code__.co_name, found.__code__.co_firstlineno].append(found)

    def watch_import(self, module: ModuleType, mutants: list[int], attempt: Attempt) -> None:
        """These mutants are in functions that run during the import, so they may also change the module's tables."""
        self._scope, self._at_import, self._attempt = vars(module), set(mutants), attempt

    def breaks_import(self, index: int) -> bool:
        return self._tables.get(index, {}) is None

    def _changed_tables(self, index: int) -> dict[str, Any] | None:
        """The module's plain data where the mutant makes it differ, or None if the import then fails."""
        if index in self._at_import and index not in self._tables:
            if -1 not in self._tables:
                self._tables[-1] = self._reimport(compile(self._tree, self._path, "exec", dont_inherit=True))
            usual = self._tables[-1]
            if usual is None:  # it cannot run twice in one process
                return {}
            changed = self._reimport(self._compile(self.all[index], self._tree))
            # Data that shows an address, or that differs with no mutant at all, holds more than plain values.
            steady = (name for name in usual if repr(usual[name]) == repr(self._scope.get(name)))
            self._tables[index] = changed and {
                n: changed.get(n) for n in steady if repr(changed.get(n)) != repr(usual[n])
            }
        return self._tables.get(index, {})

    def _reimport(self, code: CodeType) -> dict[str, Any] | None:
        scope = {name: value for name, value in self._scope.items() if name.startswith("__")}
        probes.fuel = 10**6
        if self._attempt(lambda: exec(code, scope)):
            return None
        return {name: value for name, value in scope.items() if type(value) in PLAIN and not name.startswith("__")}

    @contextlib.contextmanager
    def active(self, index: int) -> Iterator[None]:
        if index not in self._swaps:
            self._swaps[index] = [
                (function, function.__code__, code)
                for code in _nested(self._compile(self.all[index], self._alone(self.all[index])))
                for function in self._functions.get((code.co_name, code.co_firstlineno), ())
                if function.__code__.co_freevars == code.co_freevars and code.co_name != "<lambda>"
            ]
        tables = self._changed_tables(index) or {}
        usual = {name: self._scope[name] for name in tables}
        self._scope.update(tables)
        for function, _, mutated in self._swaps[index]:
            function.__code__ = mutated
        try:
            yield
        finally:
            self._scope.update(usual)
            for function, original, _ in self._swaps[index]:
                function.__code__ = original

    def _alone(self, mutant: Mutant) -> ast.Module:
        """The mutant's function, still inside its classes for the sake of `super()` and private names."""
        *classes, holder = mutant.scopes
        for owner in reversed(classes):
            shell = copy.copy(owner)
            shell.body, holder = [holder], shell
        return ast.Module([*self._futures, holder], [])

    def _compile(self, mutant: Mutant, tree: ast.Module) -> CodeType:
        original = getattr(mutant.node, mutant.field)
        setattr(mutant.node, mutant.field, mutant.value)
        try:
            return compile(tree, self._path, "exec", dont_inherit=True)
        finally:
            setattr(mutant.node, mutant.field, original)


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _in_scope(node: ast.AST, scopes: tuple[ast.ClassDef, ...]) -> Iterator[Mutant]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            for statement in child.body:
                yield from (Mutant((*scopes, child), *change) for change in _changes(statement, wording=False))
        else:
            yield from _in_scope(child, (*scopes, child) if isinstance(child, ast.ClassDef) else scopes)


def _changes(node: ast.AST, *, wording: bool) -> Iterator[tuple[ast.AST, str, object]]:
    """Every change to a piece of code. Text inside a `raise` is wording, not behaviour, and is left alone."""
    if is_docstring(node) or isinstance(node, ast.pattern | ast.arguments):
        return
    match node:
        case ast.Constant(value=bool(flag)):
            yield node, "value", not flag
        case ast.Constant(value=int(number) | float(number)):
            yield node, "value", number + 1
        case ast.Constant(value=str(text)) if not wording:
            yield node, "value", text + "X"
        case ast.Compare(ops=ops):
            for at, op in enumerate(ops):
                yield node, "ops", [REPLACEMENT[type(op)]() if i == at else other for i, other in enumerate(ops)]
        case ast.BoolOp(op=op) | ast.BinOp(op=op) | ast.AugAssign(op=op) if type(op) in REPLACEMENT:
            yield node, "op", REPLACEMENT[type(op)]()
        case ast.If(test=test) | ast.IfExp(test=test) | ast.While(test=test):
            yield node, "test", ast.copy_location(ast.UnaryOp(ast.Not(), test), test)
        case ast.Return(value=ast.expr() as value) if getattr(value, "value", value) is not None:
            yield node, "value", None
    annotations = (getattr(node, "annotation", None), getattr(node, "returns", None))
    for child in ast.iter_child_nodes(node):
        if child not in annotations:
            yield from _changes(child, wording=wording or isinstance(node, ast.Raise))
