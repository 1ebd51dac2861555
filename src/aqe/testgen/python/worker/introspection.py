"""Finding the function, class and source behind a live object."""

import ast
import functools
import importlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any


def plain_function(member: Any) -> FunctionType | None:
    """The function as written, under whatever descriptors and decorators wrap it."""
    for _ in range(10):
        inner = (inspect.getattr_static(member, name, None) for name in ("__wrapped__", "__func__", "fget", "func"))
        if isinstance(member, staticmethod | classmethod) or inspect.ismethod(member):
            member = member.__func__
        elif isinstance(member, property):
            member = member.fget
        elif callable(wrapped := next(filter(callable, inner), None)) and not isinstance(member, type):
            member = wrapped
        else:
            break
    return member if type(member) is FunctionType else None


def subclasses(kind: type) -> list[type]:
    return list(type.__subclasses__(kind))


def owner_of(function: FunctionType) -> type | None:
    found: Any = None
    scope = function.__globals__
    for name in function.__qualname__.split(".")[:-1]:
        found = scope.get(name)
        scope = getattr(found, "__dict__", {})
    return found if isinstance(found, type) else None


@functools.cache
def source_tree(path: str) -> ast.Module:
    try:
        return ast.parse(Path(path).read_bytes())
    except (OSError, SyntaxError, ValueError):  # generated code has no file
        return ast.Module([], [])


def imported(statement: ast.Import | ast.ImportFrom, package: str | None) -> Iterator[tuple[str, Any]]:
    """Carry out an import statement, and yield the names that it binds."""
    for alias in statement.names:
        if isinstance(statement, ast.Import):
            module, top = importlib.import_module(alias.name), alias.name.partition(".")[0]
            yield (alias.asname, module) if alias.asname else (top, importlib.import_module(top))
        else:
            module = importlib.import_module("." * statement.level + (statement.module or ""), package)
            if alias.name == "*":
                yield from ((name, value) for name, value in vars(module).items() if name[0] != "_")
            elif hasattr(module, alias.name):
                yield alias.asname or alias.name, getattr(module, alias.name)
            else:
                yield alias.asname or alias.name, importlib.import_module(f"{module.__name__}.{alias.name}")
