"""Evaluates annotations, including those that name things imported only for type checkers, and docstring types."""

import ast
import contextlib
import functools
import inspect
import re
import sys
import typing
from typing import Any

from .introspection import source_tree

NO_HINT: Any = inspect.Parameter.empty
DOC_WORDS = {
    "int": int, "integer": int, "float": float, "number": float, "str": str, "string": str, "unicode": str,
    "bool": bool, "boolean": bool, "bytes": bytes, "list": list, "iterable": list, "sequence": list, "dict": dict,
    "mapping": dict, "tuple": tuple, "set": set, "callable": typing.Callable, "function": typing.Callable,
}  # fmt: skip


def evaluate(hint: Any, module: str) -> Any:
    """The annotation as an object; `NO_HINT` where it cannot be worked out."""
    for _ in range(3):
        hint = hint.__forward_arg__ if isinstance(hint, typing.ForwardRef) else hint
        if isinstance(hint, str):
            try:
                hint = eval(hint, _typing_scope(module))
            except Exception:
                return NO_HINT
    return hint


def of_attribute(owner: Any, name: str) -> tuple[Any, str]:
    """A class's annotation for an attribute, or a property's for its value, with the module that wrote it."""
    for base in getattr(owner, "__mro__", ()):
        if isinstance(member := vars(base).get(name), property):
            return getattr(member.fget, "__annotations__", {}).get("return", NO_HINT), base.__module__
        if name in (annotations := inspect.get_annotations(base)):
            return annotations[name], base.__module__
    return NO_HINT, ""


def documented(doc: str, name: str) -> list[Any]:
    """The types that a Sphinx, Google or NumPy docstring gives a parameter."""
    forms = (rf":type {name}:(.*)", rf":param ([^:]+) {name}:", rf"^\s*\**{name} \((.*?)\):", rf"^\s*{name} : (.*)")
    text = next((found[1] for form in forms if (found := re.search(form, doc, re.MULTILINE))), "")
    words = re.findall(r"[a-z]+", re.split(r"\[| of ", text.lower().replace("optional[", ""))[0])
    return list(dict.fromkeys(DOC_WORDS[word] for word in words if word in DOC_WORDS))


@functools.cache
def _typing_scope(name: str) -> dict[str, Any]:
    module = sys.modules.get(name)
    scope = vars(typing) | (vars(module) if module else {})
    for block in source_tree(getattr(module, "__file__", None) or "").body:
        if isinstance(block, ast.If) and "TYPE_CHECKING" in ast.unparse(block.test):
            for statement in block.body:
                with contextlib.suppress(Exception):
                    exec(compile(ast.Module([statement], []), "<types>", "exec"), scope)
    return scope
