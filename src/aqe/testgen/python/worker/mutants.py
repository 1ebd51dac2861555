"""Small faults planted in the module's functions, each compiled on first use and switched on by swapping code."""

import ast
import contextlib
import copy
import gc
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from .instrument import Function, is_docstring, probe_statement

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
        self._path = path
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

    @contextlib.contextmanager
    def active(self, index: int) -> Iterator[None]:
        if index not in self._swaps:
            self._swaps[index] = [
                (function, function.__code__, code)
                for code in _nested(self._compile(self.all[index]))
                for function in self._functions.get((code.co_name, code.co_firstlineno), ())
                if function.__code__.co_freevars == code.co_freevars and code.co_name != "<lambda>"
            ]
        for function, _, mutated in self._swaps[index]:
            function.__code__ = mutated
        try:
            yield
        finally:
            for function, original, _ in self._swaps[index]:
                function.__code__ = original

    def _compile(self, mutant: Mutant) -> CodeType:
        # The classes stay around the function, for `super()` and private names.
        *classes, holder = mutant.scopes
        for owner in reversed(classes):
            shell = copy.copy(owner)
            shell.body, holder = [holder], shell
        original = getattr(mutant.node, mutant.field)
        setattr(mutant.node, mutant.field, mutant.value)
        try:
            return compile(ast.Module([*self._futures, holder], []), self._path, "exec", dont_inherit=True)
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
