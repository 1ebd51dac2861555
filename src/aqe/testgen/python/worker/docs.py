"""The module's docstring examples: as cases, and as claims to check."""

import ast
import contextlib
import doctest
import functools
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from .examples import Converter
from .execute import Executor
from .instrument import Function
from .introspection import source_tree

LENIENT = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def examples(module: ModuleType) -> Iterator[tuple[str, int, list[doctest.Example]]]:
    """For each docstring that has examples: whose it is, its first line, and the examples."""
    for node in ast.walk(source_tree(str(module.__file__))):
        if isinstance(node, ast.Module | ast.ClassDef | Function) and (text := ast.get_docstring(node, clean=False)):
            with contextlib.suppress(ValueError):  # badly indented examples
                if found := doctest.DocTestParser().get_examples(text):
                    yield getattr(node, "name", module.__name__), node.body[0].lineno, found


def read(module: ModuleType, converter: Converter) -> None:
    for _, _, found in examples(module):
        block = converter.fork()
        for example in found:
            with contextlib.suppress(SyntaxError):
                block.leniently(ast.parse(example.source).body)


def disagreements(module: ModuleType, executor: Executor, converter: Converter) -> Iterator[dict[str, Any]]:
    """Examples whose documented value is not the one that the code gives."""
    for name, line, found in examples(module):
        scope, block = dict(vars(module)), converter.fork()
        with executor.run("pass") as trial:
            for example in found:
                values: list[Any] = []
                before = len(block.cases)
                with contextlib.suppress(SyntaxError):
                    block.leniently(ast.parse(example.source).body)
                error = executor.attempt(functools.partial(_evaluate, example.source, scope, values))
                if executor.guard.tripped or (error and not example.exc_msg):
                    break  # the example lacks some set-up, and so may those after it
                skipped = example.options.get(doctest.SKIP) or example.exc_msg or trial.stopped
                if values and not skipped and block.cases[before:] and _differs(example.want, values[0]):
                    claim = {"documented": example.want.strip(), "actual": repr(values[0])[:200]}
                    yield {"function": name, "line": line + example.lineno, "case": block.cases[-1], **claim}


def _evaluate(source: str, scope: dict[str, Any], values: list[Any]) -> None:
    tree = ast.parse(source)
    if len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr):
        values.append(eval(source, scope))
    else:
        exec(source, scope)


def _differs(want: str, value: Any) -> bool:
    want = re.sub(r"\n\s*```.*", "", want, flags=re.DOTALL).strip()
    if value is None or not want:
        return False
    checker = doctest.OutputChecker()
    if any(checker.check_output(want + "\n", f"{text}\n", LENIENT) for text in (repr(value), str(value))):
        return False
    try:
        documented = ast.literal_eval(want)
    except (ValueError, SyntaxError):
        return False  # prose, or a way of printing that has changed: no evidence about behaviour
    if isinstance(documented, float) and isinstance(value, float):
        return abs(documented - value) > 1e-3 * abs(value)
    return type(value) in (bool, int, float, str, bytes, list, tuple, dict, set) and bool(documented != value)
