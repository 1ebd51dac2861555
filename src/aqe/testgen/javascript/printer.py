"""Prints scripts and facts as JavaScript. The worker and the test file get the same expressions."""

import functools
import json
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from aqe.testgen.cases import NONE, Node
from aqe.testgen.subject import Subject, Target

KEYWORDS = frozenset(
    "arguments await break case catch class const continue debugger default delete do else enum eval export extends"  # noqa: SIM905
    " false finally for function if implements import in instanceof interface let new null package private protected"
    " public return static super switch this throw true try typeof undefined var void while with yield"
    " describe it test expect jest vi collect fetch process require module exports call promise"
    " afterTimers window document navigator location localStorage sessionStorage console".split()
)
NAME = re.compile(r"[A-Za-z_$][\w$]*", re.ASCII)
FAILURE = re.compile(r'(Object\.assign\()?new \w*(Error|Exception)\(|"failed"')
TYPE_NAMES = {"str": "string", "int": "number", "float": "number", "bool": "boolean", "function": "function"}
EXACT = {"undefined": "toBeUndefined()", "null": "toBeNull()", "NaN": "toBeNaN()"}
LARGEST_EXACT = 2**53


class Printer:
    """`imported` are the names that the module's tests import, and `api` is `jest` or `vi`."""

    def __init__(self, subject: Subject, imported: Container[str], api: str) -> None:
        self._subject, self._imported, self._api = subject, imported, api

    def variable(self, name: str) -> str:
        if (camel := _camel_case(name)) in KEYWORDS or camel in self._imported:
            return _camel_case(f"given_{name}")
        return camel

    def expression(self, node: Node) -> str:
        kind, label, parts = node
        match kind:
            case "str":
                return json.dumps(label, ensure_ascii=not label.isprintable())
            case "int" | "float":
                return str(int(label)) if abs(label) < LARGEST_EXACT and label == int(label) else repr(float(label))
            case "bool":
                return "true" if label else "false"
            case "none":
                return "undefined"
            case "call":
                return self._call(self._subject.targets[label], {a.label: a.inner for a in parts})
            case "local":
                return self.variable(label)
            case "ref":
                return str(label).partition(":")[2]
            case "fixture":
                return str(label)
            case "form" if label.startswith("{0}.mock.") and parts[0].kind == "fixture":
                return str(label).format(f"{self._api}.mocked({parts[0].label})")
            case "form" | "do":
                return str(label).format(*map(self._operand, parts))
            case "list" | "tuple":
                return f"[{self._items(parts)}]"
            case "set":
                return f"new Set([{self._items(parts)}])" if parts else "new Set()"
            case "dict":
                entries = {self._key(entry.parts[0]): self.expression(entry.inner) for entry in parts}
                return _object(entries)
            case "bytes":
                return f"Buffer.from({json.dumps(label)}, 'latin1')"
        raise ValueError(f"A {kind} node is not an expression.")

    def statements(self, nodes: Sequence[Node]) -> Iterator[Node | str]:
        """Code for each statement but the steps, which are passed on. A mock is written whole, after its last stub."""
        ends = {node.parts[0].label: at for at, node in enumerate(nodes) if node.kind == "stub"}
        mocks = {node.label: node.inner.label for node in nodes if node.kind == "let" and node.inner.kind == "mock"}
        for at, node in enumerate(nodes):
            name = node.parts[0].label if node.kind == "stub" else node.label
            if node.kind == "step":
                yield node
            elif node.kind == "patch":
                yield self.patch(node.label, node.inner)
            elif name not in mocks:
                if node.inner != Node("local", name):
                    yield f"const {self.variable(name)} = {self.expression(node.inner)};"
            elif ends.get(name, at) == at:
                stubs = {n.label: n.inner for n in nodes if n.kind == "stub" and n.parts[0].label == name}
                yield f"const {self.variable(name)} = {self._mock(mocks[name], stubs)};"

    def matchers(self, relation: str, expected: Node) -> list[str]:
        """What follows `expect(subject).` to assert a fact."""
        if relation == "not_called":
            return ["not.toHaveBeenCalled()"]
        if relation == "called_with":
            given = self._items(expected.parts[1:])
            return ["toHaveBeenCalledTimes(1)", f"toHaveBeenCalledWith({given})"][: 1 + bool(given)]
        value = self.expression(expected)
        if relation == "isinstance":
            builtin = {"list": "Array", "dict": "Object", **{k: v.title() for k, v in TYPE_NAMES.items()}}.get(value)
            return [f"toEqual(expect.any({builtin}))" if builtin else f"toBeInstanceOf({value})"]
        if value.startswith("expect.closeTo("):
            return [value.replace("expect.closeTo", "toBeCloseTo")]
        is_primitive = expected.kind in ("str", "int", "float", "bool") or value in ("Infinity", "-Infinity", "-0")
        return [EXACT.get(value) or f"{'toBe' if is_primitive or relation == 'is' else 'toEqual'}({value})"]

    def _operand(self, node: Node) -> str:
        text = self.expression(node)
        return f"({text})" if node.kind in ("int", "float", "dict", "form") else text

    def _items(self, parts: Sequence[Node]) -> str:
        return ", ".join([self.expression(part) for part in parts])

    def _key(self, key: Node) -> str:
        if key.kind != "str" or key.label == "__proto__":
            return f"[{self.expression(key)}]"
        return str(key.label) if NAME.fullmatch(key.label) else self.expression(key)

    def _call(self, target: Target, given: Mapping[str, Node]) -> str:
        if target.template:
            return target.template.format(*(self._operand(given.get(p.name, NONE)) for p in target.parameters))
        written: list[str] = []
        count = 0
        for parameter in target.parameters:
            node = given.get(parameter.name, NONE)
            if parameter.passing == "position":
                written.append(self.expression(node))
            elif parameter.passing == "rest" and node != NONE:
                written += map(self.expression, node.parts) if node.kind == "list" else [f"...{self._operand(node)}"]
            count = len(written) if parameter.name in given else count
        if target.receiver:
            callee = f"{self._operand(given['self'])}.{target.method}".removesuffix(".")
        else:
            callee = f"{target.method} {target.ref.partition(':')[2]}".lstrip()
        return f"{callee}({', '.join(written[:count])})"

    def _mock(self, members: str, stubs: Mapping[str, Node]) -> str:
        """`members` is a list such as `count(),async user.find(),this where()`; a lone `()` is a function."""
        tree: dict[str, Any] = {}
        for member in members.split(","):
            path = member.rpartition(" ")[2].removesuffix("()")
            prefix = f"{path}." if path else ""
            effect, answer = stubs.get(f"{prefix}side_effect"), stubs.get(f"{prefix}return_value")
            awaited, function = member.startswith("async "), f"{self._api}.fn()"
            if effect and effect.kind == "list" and effect.parts:  # it fails first, and answers next
                function += self._answer(effect.parts[0], awaited, fails=True, once="Once")
                answer, effect = effect.inner, None
            if member.startswith("this "):
                function += ".mockReturnThis()"
            elif given := effect or answer:
                function += self._answer(given, awaited, fails=effect is not None)
            if not path:
                return function
            *outer, name = path.split(".")
            functools.reduce(lambda branch, step: branch.setdefault(step, {}), outer, tree)[name] = function
        data = {name: node for name, node in stubs.items() if not name.endswith(("return_value", "side_effect"))}
        return _object(tree | {self._key(Node("str", name)): self.expression(node) for name, node in data.items()})

    def _answer(self, node: Node, awaited: bool, *, fails: bool, once: str = "") -> str:
        builder, value = str(node.label) if node.kind == "call" else "", self.expression(node)
        if builder.startswith("builtins:in turn") and node.inner.inner.kind == "tuple":
            return "".join(self._answer(turn, awaited, fails=False, once="Once") for turn in node.inner.inner.parts)
        if builder.startswith("builtins:calling back"):
            return f".mockImplementation{once}({value})"
        if awaited:
            return f".mock{'Rejected' if fails else 'Resolved'}Value{once}({value})"
        return f".mockImplementation{once}(() => {{ throw {value}; }})" if fails else f".mockReturnValue{once}({value})"

    def patch(self, place: str, node: Node) -> str:
        how, _, name = place.partition(":")
        api, value = self._api, self.expression(node)
        if how == "env":
            if api == "vi":
                return f'vi.stubEnv("{name}", {value});'
            return f'jest.replaceProperty(process, "env", {{ ...process.env, {name}: {value} }});'
        if how == "global":
            return f'{"vi." if api == "vi" else ""}stubGlobal("{name}", {value});'
        if how == "random":
            return f'{api}.spyOn(Math, "random").mockReturnValue({value});'
        if how == "console":
            return f'{api}.spyOn(console, "{name}").mockImplementation(() => {{}});'
        if how == "value":
            owner, _, key = name.rpartition(".")
            if api == "vi":
                return f'vi.spyOn({owner}, "{key}", "get").mockReturnValue({value});'
            return f'jest.replaceProperty({owner}, "{key}", {value});'
        mock = f'{api}.spyOn(globalThis, "fetch")' if how == "fetch" else f"{api}.mocked({name})"
        fails = node.kind in ("form", "call") and bool(FAILURE.match(value))
        if value.startswith("new Response("):  # a body can be read only once
            return f"{mock}.mockImplementation(async () => {value});"
        return f"{mock}{self._answer(node, how != 'returns', fails=fails)};"


def _object(entries: Mapping[str, Any]) -> str:
    values = {key: value if isinstance(value, str) else _object(value) for key, value in entries.items()}
    is_short = {key for key, value in values.items() if key == value and NAME.fullmatch(key) and key not in KEYWORDS}
    return f"{{ {', '.join(key if key in is_short else f'{key}: {value}' for key, value in values.items())} }}"


@functools.lru_cache(maxsize=4096)
def _camel_case(name: str) -> str:
    return re.sub(r"(?<=.)_+(.)", lambda found: found[1].upper(), name)
