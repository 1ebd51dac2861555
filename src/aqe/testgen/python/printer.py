"""Prints scripts and facts as Python. The worker and the test file get the same code, and differ only in names."""

import keyword
from collections.abc import Callable

from aqe.testgen.cases import NONE, Node
from aqe.testgen.subject import Subject, Target

# Kinds whose text binds as tightly as anything around it.
TIGHT = {"none", "bool", "str", "bytes", "list", "tuple", "set", "dict", "ref", "local", "fixture"}


class Printer:
    """`refer` spells an importable name, and `fixture` a fixture's. Brackets are generous; the writer tidies them."""

    def __init__(self, subject: Subject, refer: Callable[[str], str], fixture: Callable[[str], str]) -> None:
        self._subject, self._refer, self._fixture = subject, refer, fixture

    def expression(self, node: Node) -> str:
        kind, label, parts = node
        match kind:
            case "str" | "int" | "bool" | "float" | "none":
                return repr(label)
            case "call":
                return self._call(self._subject.targets[label], parts)
            case "local":
                return str(label)
            case "ref":
                return self._refer(label)
            case "form" | "do":
                return str(label).format(*map(self._operand, parts))
            case "list":
                return f"[{self._items(parts)}]"
            case "tuple":
                return f"({self._items(parts)}{',' if len(parts) == 1 else ''})"
            case "set" | "dict":
                return f"{{{self._items(parts)}}}" if parts or kind == "dict" else "set()"
            case "pair":
                return f"{self._operand(parts[0])}: {self.expression(parts[1])}"
            case "bytes":
                return repr(label.encode("latin-1"))
            case "fixture":
                return self._fixture(label)
            case "file":
                return f"{self._fixture('tmp_path')} / {self.expression(parts[0])}"
            case "file text":
                return f"str({self.expression(parts[0])})"
            case "mock":
                return self._mock(label)
        raise ValueError(f"A {kind} node is not an expression.")

    def statement(self, node: Node) -> str:
        """Any statement of a script but a step."""
        value = self.expression(node.inner)
        match node.kind:
            case "let":
                return f"{node.label} = {value}"
            case "stub":
                return f"{node.parts[0].label}.{node.label} = {value}"
            case "write":
                path = node.parts[0].label
                folder = f"{path}.parent.mkdir(exist_ok=True)\n" if node.label else ""
                return f"{folder}{path}.write_text({value}, encoding='utf-8')"
        how, _, place = node.label.partition(":")
        monkeypatch = self._fixture("monkeypatch")
        if how == "attr":
            return f"{monkeypatch}.setattr({place!r}, {value})"
        unset = node.inner.kind == "none"
        return (
            f"{monkeypatch}.delenv({place!r}, raising=False)" if unset else f"{monkeypatch}.setenv({place!r}, {value})"
        )

    def is_statement(self, node: Node) -> bool:
        return node.kind == "do" or (node.kind == "call" and self._subject.targets[node.label].statement)

    def assertion(self, relation: str, subject: Node, expected: Node) -> str:
        if relation == "not_called":
            return f"{self._operand(subject)}.assert_not_called()"
        if relation == "called_with" and expected.parts:
            return str(expected.label).format(
                f"{self._operand(subject)}.assert_called_once_with", *map(self._operand, expected.parts[1:])
            )
        if relation == "called_with":
            return f"assert {self._operand(subject)}.call_count == 1"
        if relation == "isinstance":
            return f"assert isinstance({self.expression(subject)}, {self.expression(expected)})"
        return f"assert {self._operand(subject)} {relation} {self._operand(expected)}"

    def _operand(self, node: Node) -> str:
        return self.expression(node) if node.kind in TIGHT else f"({self.expression(node)})"

    def _items(self, parts: tuple[Node, ...]) -> str:
        return ", ".join([self.expression(part) for part in parts])

    def _mock(self, spec: str) -> str:
        how, _, name = spec.rpartition(" ")
        if how == "with":
            return f"{self._refer('unittest.mock:MagicMock')}(spec={name.split(',')!r})"
        if ":" not in name:
            return f"{self._refer('unittest.mock:AsyncMock' if name else 'unittest.mock:MagicMock')}()"
        return f"{self._refer('unittest.mock:create_autospec')}({self._refer(name)}{', instance=True' if how else ''})"

    def _call(self, target: Target, arguments: tuple[Node, ...]) -> str:
        if target.template:
            return target.template.format(*(self._operand(a.inner) for a in arguments), *map(self._refer, target.refs))
        given = {argument.label: argument.inner for argument in arguments}
        callee, in_order = "", True
        written: list[str] = []
        has_rest = any(p.passing == "rest" and p.name in given for p in target.parameters)
        for parameter in target.parameters:
            node, passing = given.get(parameter.name), parameter.passing
            if node is None:
                in_order = in_order and passing not in ("position", "either")
            elif passing == "receiver":
                callee = self._operand(node) + ("" if target.method == "__call__" else f".{target.method}")
            elif passing == "rest":
                written += map(self.expression, node.parts) if node.kind == "list" else [f"*{self._operand(node)}"]
            elif passing == "options":
                written += self._options(node, given)
            elif passing == "position" or (
                passing == "either"
                and in_order
                and (has_rest or not self._by_name(target, parameter.required, node, written))
            ):
                written.append(self.expression(node))
            else:
                written.append(f"{parameter.name}={self.expression(node)}")
                in_order = False
        return f"{callee or self._refer(target.ref)}({', '.join(written)})"

    @staticmethod
    def _by_name(target: Target, required: bool, node: Node, written: list[str]) -> bool:
        """Options read better with their names, but a call's first argument speaks for itself."""
        return not required and (bool(written) or node.kind == "bool" or len(target.parameters) > 2)

    def _options(self, node: Node, given: dict[str, Node]) -> list[str]:
        keys = [entry.parts[0] for entry in node.parts] if node.kind == "dict" else [NONE]
        names = [key.label for key in keys if key.kind == "str" and key.label.isidentifier() and key.label.isascii()]
        if len(set(names)) < len(keys) or any(
            keyword.iskeyword(name) or name in given or name == "__debug__" for name in names
        ):
            return [f"**{self._operand(node)}"]
        return [f"{name}={self.expression(entry.inner)}" for name, entry in zip(names, node.parts, strict=True)]
