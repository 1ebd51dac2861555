"""Tests that cannot catch a fault: they assert nothing, assert a constant, or never run."""

import ast
import re
import warnings
from collections.abc import Iterator

from aqe.analysis.findings import Finding
from aqe.analysis.tree import PYTHON, Tree

_RULES = {
    "no-assertion": ("asserts nothing, so it fails only if the code raises", 1.5),
    "constant-assertion": ("asserts only what is always true", 2.0),
    "skipped-test": ("is always skipped", 1.2),
    "focused-test": ("is marked .only, which turns off the other tests of its file", 2.5),
}
_CHECKING_NAME = re.compile(r"assert|expect|verify|check|^(raises|warns|deprecated_call|fail|benchmark)$|match", re.I)
JS_TEST = re.compile(
    r"""^[ \t]*([xf]?)(it|test|describe)((?:\.\w+)*)(?:(?:\((?s:.{0,4000}?)\)|`[^`]*`))??\(\s*(["'`])(.*?)\4""",
    re.MULTILINE,
)
_JS_CHECK = re.compile(r"(expect|assert|verify|check)\w*\s*[.(<]|\.should\b|\bthrow\b|\b(get|find)(All)?By", re.I)
_JS_CONSTANT = re.compile(r"expect\((true|false|\d+)\)\.to(?:Be|Equal)\(\1\)|expect\(true\)\.toBeTruthy\(\)")
_JS_COMMENT = re.compile(r"^[ \t]*(//[^\n]*|/\*.*?\*/)", re.MULTILINE | re.DOTALL)
_JS_HELPER = re.compile(r"^[ \t]*(?:async )?(?:function|const) (\w+)", re.MULTILINE)

Definition = ast.FunctionDef | ast.AsyncFunctionDef


def find_weak_tests(tree: Tree, path: str) -> list[Finding]:
    weak = _in_python if path.endswith(PYTHON) else _in_javascript
    return [
        Finding("weak-test", rule, path, line, f"{name} {_RULES[rule][0]}.", _RULES[rule][1], name)
        for rule, name, line in weak(tree.text(path))
    ]


def _in_python(text: str) -> Iterator[tuple[str, str, int]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return  # The linter and the test run both report it.
    functions = [node for node in ast.walk(module) if isinstance(node, Definition)]
    helpers: set[str] = set()
    while more := {f.name for f in functions if not f.name.startswith("test") and _checks(f, helpers)} - helpers:
        helpers |= more
    owners: list[ast.Module | ast.ClassDef] = [module, *(c for c in module.body if isinstance(c, ast.ClassDef))]
    for owner in owners:
        for test in owner.body:
            if not isinstance(test, Definition) or not test.name.startswith("test"):
                continue
            marks = {_last_name(mark) for mark in (*test.decorator_list, *getattr(owner, "decorator_list", ()))}
            if "fixture" in marks:
                continue
            checks = _checks(test, helpers)
            calls = {_last_name(step.value) for step in test.body if isinstance(step, ast.Expr)}
            if {"skip", "skipTest"} & (marks | calls):
                yield "skipped-test", test.name, test.lineno
            elif not checks:
                yield "no-assertion", test.name, test.lineno
            elif all(map(_is_always_true, checks)):
                yield "constant-assertion", test.name, test.lineno


def _last_name(node: ast.AST) -> str:
    target = node.func if isinstance(node, ast.Call) else node
    return str(getattr(target, "attr", None) or getattr(target, "id", ""))


def _checks(function: Definition, helpers: set[str]) -> list[ast.AST]:
    return [
        node
        for node in ast.walk(function)
        if isinstance(node, ast.Assert | ast.Raise)
        or (isinstance(node, ast.Call) and (_last_name(node) in helpers or _CHECKING_NAME.search(_last_name(node))))
    ]


def _is_always_true(check: ast.AST) -> bool:
    match check:
        case ast.Assert(test=ast.Constant(value=value)):
            return bool(value)
        case ast.Call(func=ast.Attribute(attr="assertTrue"), args=[ast.Constant(value=value)]):
            return bool(value)
        case ast.Assert(test=ast.Tuple(elts=[_, *_])):
            return True
        case ast.Assert(
            test=ast.Compare(left=ast.Constant(value=a), ops=[ast.Eq()], comparators=[ast.Constant(value=b)])
        ):
            return a == b
    return False


def _in_javascript(text: str) -> Iterator[tuple[str, str, int]]:
    """A test's body is taken to run up to the next test, which errs towards finding an assertion."""
    code = _JS_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    tests, definitions = list(JS_TEST.finditer(code)), list(_JS_HELPER.finditer(code))
    starts = sorted(match.start() for match in (*tests, *definitions))
    ends = dict(zip(starts, [*starts[1:], len(code)], strict=False))
    helpers = {
        helper[1]
        for helper in definitions
        # A function with variables of its own is cut short by them, so it is given the benefit of the doubt.
        if "function" in helper[0] or _JS_CHECK.search(code, helper.end(), ends[helper.start()])
    }
    line, position = 1, 0
    for test, end in zip(tests, [*(test.start() for test in tests[1:]), len(code)], strict=False):
        line, position = line + code.count("\n", position, test.start()), test.start()
        prefix, function, modifiers, name = test[1], test[2], test[3].split("."), test[5]
        body = code[test.end() : end]
        if prefix == "x" or "skip" in modifiers or "todo" in modifiers:
            yield "skipped-test", name, line
        elif prefix == "f" or "only" in modifiers:
            yield "focused-test", name, line
        elif function != "describe" and not helpers.intersection(re.findall(r"(\w+)[()]", body)):
            if not _JS_CHECK.search(body):
                yield "no-assertion", name, line
            elif not _JS_CHECK.search(_JS_CONSTANT.sub("", body)):
                yield "constant-assertion", name, line
