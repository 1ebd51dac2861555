"""Lays a case out as a flat list of statements with named variables, ready for a language to print.

A statement is a `let` (a name for a value), a `stub` (a mock's result), a `write` (a file's content, labelled true if
its folder must be made), a `patch`, or a `step` (a call, with the name of its value if that is needed). `local` nodes
refer to the names.
"""

import re
from collections.abc import Container
from dataclasses import dataclass

from aqe.testgen.cases import Node, holding, walk
from aqe.testgen.slots import TEMPORARY_FOLDER, patch_name, stub_name
from aqe.testgen.subject import Subject

RESULT = "result"
MUTABLE = ("list", "set", "dict", "call", "form", "fixture")


@dataclass(frozen=True)
class Script:
    """`watched` are the variables about which a test may assert."""

    statements: list[Node]
    watched: list[str]


def snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)
    return "_".join(re.findall(r"[a-z0-9]+", spaced.lower()))


def lay_out(case: Node, subject: Subject, reserved: Container[str], named: Container[str] | None = None) -> Script:
    """The last call's changeable arguments get variables: all of them, or only those in `named`.

    A value has the same name either way, so facts observed on the first layout hold on the second.
    """
    return _Layout(subject, reserved, named).of(case)


class _Layout:
    def __init__(self, subject: Subject, reserved: Container[str], named: Container[str] | None) -> None:
        self._subject, self._reserved, self._named = subject, reserved, named
        self._statements: list[Node] = []
        self._names: list[str] = []
        self._steps: dict[int, str] = {}

    def of(self, case: Node) -> Script:
        *setup, last = case.parts
        used = {node.label for node in walk(case) if node.kind == "var"} if setup else ()
        for step in setup:
            node = step.inner
            if node.kind == "patch":
                self._statements.append(holding("patch", node.label, self._value(node.inner, patch_name(node.label))))
                self._statements.append(Node("step", ""))
            else:
                value = self._value(node, "value")
                name = self._steps[step.label] = self._name(self._noun(node)) if step.label in used else ""
                self._statements.append(holding("step", name, value))
        act = last.inner
        act = act.with_parts(map(self._argument, act.parts)) if act.kind == "call" else self._value(act, "value")
        is_statement = act.kind == "do" or (act.kind == "call" and self._subject.targets[act.label].statement)
        self._statements.append(holding("step", "" if is_statement else RESULT, act))
        return Script(self._statements, self._names if is_statement else [RESULT, *self._names])

    def _argument(self, argument: Node) -> Node:
        node = argument.inner
        hint = self._noun(node) if argument.label == "self" else argument.label
        value = self._value(node, hint)
        if node.kind in MUTABLE and argument.label not in ("args", "kwargs"):
            name = self._name(hint)
            if self._named is None or name in self._named:
                self._statements.append(holding("let", name, value))
                value = Node("local", name)
        return holding("arg", argument.label, value)

    def _value(self, node: Node, hint: str) -> Node:
        if node.kind == "var":
            return Node("local", self._steps[node.label])
        if node.kind == "mock":
            return self._mock(node, hint)
        if node.kind == "file":
            return self._file(node, hint)
        if not node.parts:
            return node
        key = node.parts[0] if node.kind == "pair" else node
        hint = key.label if key.kind in ("arg", "str") and key.label.isidentifier() else hint
        return Node(node.kind, node.label, tuple([self._value(part, hint) for part in node.parts]))

    def _mock(self, node: Node, hint: str) -> Node:
        mock = Node("local", self._name(hint))
        self._statements.append(holding("let", mock.label, Node("mock", node.label)))
        whole = tuple(f"{stub.label}." for stub in node.parts if stub.inner.kind != "form")
        for stub in sorted(node.parts, key=lambda stub: str(stub.label)):
            if not stub.label.startswith(whole):  # nothing can be set below a plain value
                value = self._value(stub.inner, stub_name(stub.label))
                self._statements.append(Node("stub", stub.label, (mock, value)))
        return mock

    def _file(self, node: Node, hint: str) -> Node:
        as_text, in_folder = node.label.startswith("str"), node.label.endswith("folder")
        path, (name, content) = Node("local", self._name("inside" if in_folder else hint)), node.parts
        self._statements.append(holding("let", path.label, holding("file", None, name)))
        if content.kind != "none":
            self._statements.append(Node("write", "/" in name.label, (path, content)))
        path = TEMPORARY_FOLDER if in_folder else path
        return holding("file text", None, path) if as_text else path

    def _noun(self, node: Node) -> str:
        if node.kind != "call":
            return "value"
        target = self._subject.targets[node.label]
        made = (target.makes or target.may_make).rpartition(":")[2]
        short = snake_case(made).rpartition("_")[2] or "value"
        return snake_case(made) if short in self._reserved else short

    def _name(self, hint: str) -> str:
        base = name = hint if hint.isidentifier() and hint.islower() else snake_case(hint) or "value"
        if name in self._reserved or name in self._subject.names or name[0].isdigit():
            base = name = f"given_{name}"
        count = 1
        while name in self._names:
            count += 1
            name = f"{base}_{count}"
        self._names.append(name)
        return name
