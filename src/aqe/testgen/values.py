"""Builds arguments and calls that fit their shapes, in one of several styles."""

import json
import random
import re
from collections import defaultdict
from collections.abc import Sequence

from aqe.testgen import texts
from aqe.testgen.cases import NONE, NUMBERS, TEXTS, Node, as_data, holding, literal, pair, replaced, size, variables
from aqe.testgen.knowledge import Knowledge, Remembered, meanings
from aqe.testgen.slots import CONTENT, TEMPORARY_FOLDER, Slot, item_shape, matching, patch_name, stub_name
from aqe.testgen.subject import ANYTHING, Shape, Subject, Target

DEEPEST, POOL = 4, 40
SMALL = (0, 1, 1, 2, 2, 3, 5, 10, -1, 7, 42, 100)
FRACTIONS = (0.5, 1.5, 2.5, 0.0, 1.0, -1.5, 0.1, 10.0, 3.14, 99.99)
EDGE_INTEGERS = (0, 0, 1, -1, -1, 2, -2, 9, 10, 11, 99, 100, 101, 255, 256, 999, 1000, 1001, -100, -1000, 12345, 10**6)
HUGE_INTEGERS = (2**31, 10**9, 10**12, 10**18, -(10**9), 10**30)
EDGE_FRACTIONS = (0.0, -0.5, 0.001, 0.999, 1e-9, 999.999, 1234.5678, 1e6, -1e6, 1e15)
NUMBERS_BY_NAME = {
    "status_code": (200, 200, 201, 404, 500), "status": (200, 404), "returncode": (0, 0, 1), "year": (2024, 1999),
    "month": (1, 6, 12), "day": (1, 15, 31), "port": (80, 8080), "base": (2, 10, 16),
}  # fmt: skip
# What an input of which nothing else is known probably is, by its name.
KIND_BY_NAME = {
    "bool": "is has use allow ok enable enabled active strict verbose force debug",
    "int": "id n i k x y count index idx size limit num number age amount price quantity qty total width length start"
    " stop end step priority timeout returncode status port year",
    "str": "name text string s word email url key title message msg label prefix suffix token host stdout stderr user"
    " password line path error decode",
    "dict": "headers params options config settings kwargs json mapping",
    "list": "items values iterable seq rows children lines it",
}
_KIND_BY_WORD = {word: kind for kind, words in KIND_BY_NAME.items() for word in words.split()}
BODIES = ("read", "decode", "text", "content", "body", "stdout", "data")
ANY_KINDS = ("int", "int", "int", "str", "str", "str", "float", "none", "bool", "list", "list", "dict")
_PLAIN = {
    kind: Shape(
        kind, parts=(ANYTHING,) if kind == "list" else (Shape("str"), ANYTHING) if kind == "dict" else (), guessed=True
    )
    for kind in ANY_KINDS
}


class Values:
    """Styles: types (everyday values), literals, patterns, boundaries, remembered, and reuse (of what has worked).

    It learns as the search goes: which expressions make which objects, and which values each name has accepted.
    """

    def __init__(self, subject: Subject, knowledge: Knowledge, rng: random.Random) -> None:
        self.subject, self.knowledge, self.rng = subject, knowledge, rng
        self.worked: dict[str, list[Node]] = defaultdict(list)
        self.made: dict[str, list[Node]] = defaultdict(list)  # class -> expressions that gave one
        self.results: list[Node] = []  # plain values that the module has returned
        self.stateful: list[Target] = []  # functions that change the module's state
        self._building: Target | None = None  # the outermost call being built, which will read its mocks' answers
        self.wary: set[str] = set()  # targets that have been slow, and get no huge values
        self.makers: dict[str, list[Target]] = defaultdict(list)
        for target in subject.targets.values():
            if made := target.makes or target.may_make:
                self.note_maker(made, target)

    def note_maker(self, kind: str, target: Target) -> None:
        for ancestor in self.subject.ancestors(kind):
            if target not in self.makers[ancestor]:
                self.makers[ancestor].append(target)

    def note_object(self, kind: str, node: Node) -> None:
        if not variables(node) and size(node) < 40:
            for ancestor in self.subject.ancestors(kind):
                self._keep(self.made[ancestor], node)

    def note_success(self, slots: Sequence[Slot]) -> None:
        for slot in slots:
            if slot.node.kind == "call" and (made := self.subject.targets[slot.node.label].makes):
                self.note_object(made, slot.node)
            if slot.name and slot.shape.name != "fixed" and not variables(slot.node):
                self._keep(self.worked[slot.name], slot.node)

    def note_result(self, node: Node) -> None:
        self._keep(self.results, node)

    def _keep(self, pool: list[Node], node: Node) -> None:
        if node not in pool:
            pool.append(node)
            if len(pool) > POOL:
                del pool[self.rng.randrange(POOL // 4, POOL)]

    def call(self, target: Target, style: str, depth: int = 0, given: dict[str, Node] | None = None) -> Node:
        rng, arguments = self.rng, []
        outermost = self._building is None
        self._building = self._building or target
        optional = rng.choice((0.0, 0.15, 0.4, 0.8) if depth == 0 else (0.0, 0.0, 0.3, 0.7))
        for parameter in target.parameters:
            name = parameter.name
            if given and name in given:
                arguments.append(holding("arg", name, given[name]))
            elif parameter.required or rng.random() < optional + 0.5 * (parameter.passing == "rest"):
                own_style = style if style == "remembered" or rng.random() < 0.7 else "reuse"
                arguments.append(holding("arg", name, self.make(parameter.shape, name, target, own_style, depth)))
        self._building = None if outermost else self._building
        return Node("call", target.key, tuple(arguments))

    def patch(self, place: str, target: Target | None, style: str) -> Node:
        return holding("patch", place, self.make(self.subject.surroundings[place], patch_name(place), target, style))

    def make(self, shape: Shape, name: str, target: Target | None, style: str, depth: int = 0) -> Node:
        rng = self.rng
        if recalled := self._recalled(shape, name, target, style):
            return recalled
        if shape.choices and shape.kind not in ("mock", "argv") and (shape.kind == "choice" or rng.random() < 0.45):
            return rng.choice(shape.choices)
        if name in self.subject.fixtures and shape.kind in ("any", "mock") and rng.random() < 0.4:
            return Node("fixture", name)
        if shape.kind == "union":
            option = rng.choice(shape.parts)
            if option.kind == "none" and style != "boundaries":
                option = rng.choice(shape.parts)
            return self.make(option, name, target, style, depth)
        match shape.kind:
            case "bool":
                return literal(rng.random() < 0.5)
            case "int" | "float":
                return self.number(shape.kind, name, target, style)
            case "str" | "bytes":
                return self._text(shape, name, target, style)
            case "list" | "tuple" | "set" | "iterator" | "fixed":
                return self._sequence(shape, name, target, style, depth)
            case "dict":
                return self._mapping(shape, name, target, style, depth)
            case "object":
                return self.instance(shape.name, style, depth)
            case "mock":
                return self._mock(shape, self._building or target, style, depth)
            case "callable":
                return (
                    self.stock(f"function/{shape.name}" if rng.random() < 0.8 else "function")
                    or self.stock("function")
                    or NONE
                )
            case "path":
                return self._path(shape, name, target, style)
            case "typing":
                lines = (
                    self._text(Shape("str"), name, target, style).label
                    if rng.random() < 0.5
                    else rng.choice(texts.ANSWERS)
                    for _ in range(rng.choice((1, 1, 2, 3)))
                )
                return replaced(self.subject.stock["typing"][0], (1,), literal("".join(f"{line}\n" for line in lines)))
            case "argv":
                return self._argv(shape, target, style)
            case "any":
                return self._anything(name, target, style, depth)
        return NONE

    def stock(self, kind: str) -> Node | None:
        nodes = self.subject.stock.get(kind)
        return self.rng.choice(nodes) if nodes else None

    def remembered(self, name: str, target: Target | None) -> list[Remembered]:
        """Values for an input from earlier work: stored hints first, since someone wrote them for the purpose."""
        hints = self.knowledge.hints.get(target.key, ()) if target else ()
        return [
            *hints,
            *(item for meaning in meanings(name, target) for item in self.knowledge.values.get(meaning, ())),
        ]

    def _recalled(self, shape: Shape, name: str, target: Target | None, style: str) -> Node | None:
        pool: list[Node] = []
        if style == "remembered" and name != "self":
            pool = [fitted(shape, item.value) for item in self.remembered(name, target)]
        elif style == "reuse":
            pool = self.worked.get(name, [])
        for _ in range(3 if pool else 0):
            if matching(shape, node := self.rng.choice(pool)) and (name != "self" or node.kind != "call"):
                return node
        return None

    def number(self, kind: str, name: str, target: Target | None, style: str) -> Node:
        rng = self.rng
        value: float = rng.choice(NUMBERS_BY_NAME.get(name) or (SMALL if kind == "int" else FRACTIONS))
        if style in ("literals", "patterns") and target and target.numbers:
            value = rng.choice(target.numbers) + rng.choice((0, 0, 0, 1, -1))
            value *= rng.choice((1, 1, 1, 1, 1, 1, -1, 2, 1.5))
        elif style == "boundaries":
            roll = rng.random()
            if kind == "float" and roll < 0.15 and (special := self.stock("special float")):
                return special
            large = target is not None and max(map(abs, target.numbers), default=0) >= 1000
            huge = roll > (0.85 if large else 0.98) and (target is None or target.key not in self.wary)
            value = rng.choice(HUGE_INTEGERS if huge else EDGE_INTEGERS if kind == "int" else EDGE_FRACTIONS)
        return literal(int(value) if kind == "int" else float(value))

    def _text(self, shape: Shape, name: str, target: Target | None, style: str) -> Node:
        rng, known = self.rng, target.texts if target else ()
        parsed = shape.name == "json" or ((shape is CONTENT or name in BODIES) and rng.random() < 0.7)
        if parsed and target and target.documents:
            text = json.dumps(as_data(self.make(rng.choice(target.documents), "json", target, style, 1)))
        elif shape.name == "json" or (shape is CONTENT and rng.random() < 0.2):
            text = json.dumps(
                {key: rng.choice((1, "a", [1], None)) for key in rng.sample(known, min(len(known), rng.randrange(5)))}
            )
        elif shape is CONTENT and known and rng.random() < 0.4:
            text = rng.choice((texts.table, texts.settings))(rng, known)
        elif style == "literals":
            text = texts.joined(rng, known)
        elif style == "patterns" and target and (target.patterns or any(map(texts.is_template, known))):
            text = self._patterned(target)
        elif style == "boundaries":
            if rng.random() < 0.04 and shape.kind == "str" and (long := self.stock("long text")):
                return long
            text = rng.choice(texts.EDGES)
        else:
            usual = texts.CONTENTS if shape is CONTENT else texts.usual(name)
            text = rng.choice(
                usual if usual and rng.random() < 0.8 else texts.WORDS if rng.random() < 0.75 else texts.NUMERALS
            )
        return text_node(shape.kind, text)

    def _patterned(self, target: Target) -> str:
        rng, templates = self.rng, [text for text in target.texts if texts.is_template(text)]
        if not target.patterns or (templates and rng.random() < 0.2):
            template = rng.choice(templates)
            return template if rng.random() < 0.3 else texts.filled(rng, template)
        pieces = [texts.matching(rng, *rng.choice(target.patterns)) for _ in range(rng.choice((1, 1, 1, 1, 2, 3)))]
        if rng.random() < 0.25:
            pieces.insert(rng.choice((0, len(pieces))), texts.fragment(rng, target.texts))
        return rng.choice(("", "", " ", "\n")).join(pieces)

    def _sequence(self, shape: Shape, name: str, target: Target | None, style: str, depth: int) -> Node:
        rng, item = self.rng, item_shape(shape, 0)
        if shape.kind == "fixed":
            return Node("tuple", None, tuple(self.make(part, "", target, style, depth + 1) for part in shape.parts))
        large = style == "boundaries" and shape.kind == "list" and item.kind in ("any", "int") and rng.random() < 0.15
        if (large or (shape.kind == "iterator" and item.kind in ("any", "int"))) and (
            ready := self.stock("long list" if large else "iterator")
        ):
            return ready
        count = rng.choice(
            (0, 0, 1, 5) if style == "boundaries" else (0, 1, 1, 2, 2, 2, 3, 3, 4) if depth < 2 else (0, 1, 2)
        )
        if item.kind == "any" and not item.choices and rng.random() < 0.8:
            item = _PLAIN[rng.choice(("int", "int", "str"))]
        items = [
            self.make(item, name.removesuffix("s"), target, style, depth + 1)
            for _ in range(count if depth < DEEPEST else 0)
        ]
        return Node(
            "list" if shape.kind == "iterator" else shape.kind,
            None,
            tuple(dict.fromkeys(items) if shape.kind == "set" else items),
        )

    def _mapping(self, shape: Shape, name: str, target: Target | None, style: str, depth: int) -> Node:
        rng, (keys, values) = self.rng, shape.parts or (ANYTHING, ANYTHING)
        entries = {
            literal(key): self.make(wanted, key, target, style, depth + 1)
            for key, wanted in shape.fields.items()
            if rng.random() < wanted.chance and depth < DEEPEST + 2
        }
        extra = (
            0
            if shape.name == "closed" or depth >= DEEPEST
            else rng.choice((0, 0, 0, 1) if shape.fields else (0, 1, 1, 2, 3))
        )
        for _ in range(extra):
            key = self.make(keys, "key", target, style, DEEPEST)
            entries.setdefault(key, self.make(values, "", target, style, depth + 1))
        return Node("dict", None, tuple(pair(key, value) for key, value in entries.items()))

    def instance(self, kind: str, style: str, depth: int) -> Node:
        rng, made, makers = self.rng, self.made.get(kind), self.makers.get(kind)
        if made and (
            depth >= DEEPEST - 1 or rng.random() < (0.65 if makers else 0.3 if kind in self.subject.stock else 1)
        ):
            return rng.choice(made)
        if makers and depth < DEEPEST + 2:
            constructors = [maker for maker in makers if maker.makes]
            maker = rng.choice(constructors if constructors and (depth > 1 or rng.random() < 0.7) else makers)
            return self.call(maker, style if rng.random() < 0.4 else "types", depth + 1)
        return self.stock(kind) or NONE

    def _mock(self, shape: Shape, target: Target | None, style: str, depth: int) -> Node:
        stubs = (
            self.stub(shape, path, target, style, depth)
            for path, wanted in shape.fields.items()
            if self.rng.random() < wanted.chance
        )
        members = ",".join(node.label for node in shape.choices)
        return Node("mock", shape.name or (f"with {members}" if members else ""), tuple(stubs))

    def stub(self, shape: Shape, path: str, target: Target | None, style: str, depth: int = 0) -> Node:
        return holding("stub", path, self.make(shape.fields[path], stub_name(path), target, style, min(depth + 1, 2)))

    def _path(self, shape: Shape, name: str, target: Target | None, style: str) -> Node:
        rng = self.rng
        if shape.name == "str" and rng.random() < 0.25:
            return self._text(Shape("str"), name, target, style)
        is_folder = rng.random() < (0.7 if re.search("dir|folder|root", name) else 0.1)
        if is_folder and rng.random() < 0.3:
            return holding("file text", None, TEMPORARY_FOLDER) if shape.name == "str" else TEMPORARY_FOLDER
        endings = [text for text in (target.texts if target else ()) if re.fullmatch(r"\.\w{1,5}", text)]
        content = NONE if rng.random() < 0.25 else self._text(CONTENT, "content", target, style)
        stem = re.sub(r"\W|_?(path|file|name)", "", name) or "data"
        file_name = stem + rng.choice([".txt", *endings])
        if is_folder:
            named = [text for text in (target.texts if target else ()) if re.fullmatch(r"[\w-]+\.\w{1,5}", text)]
            file_name = rng.choice(("", "", "sub/")) + rng.choice([file_name, *named])
        return Node("file", f"{shape.name} folder" if is_folder else shape.name, (literal(file_name), content))

    def _argv(self, shape: Shape, target: Target | None, style: str) -> Node:
        rng, words = self.rng, [literal(shape.name)] if shape.name else []
        for _ in range(rng.choice((0, 1, 1, 2, 2, 3, 4))):
            if shape.choices and rng.random() < 0.5:
                words.append(rng.choice(shape.choices))
            elif rng.random() < 0.15:
                words.append(self._path(Shape("path", "str"), "input", target, style))
            else:
                words.append(
                    self._text(Shape("str"), "", target, style)
                    if rng.random() < 0.5
                    else literal(rng.choice(texts.NUMERALS))
                )
        return Node("list", None, tuple(words))

    def _anything(self, name: str, target: Target | None, style: str, depth: int) -> Node:
        rng, roll = self.rng, self.rng.random()
        by_name = _KIND_BY_WORD.get(name.rpartition("_")[2]) or _KIND_BY_WORD.get(name.partition("_")[0])
        if by_name and roll < 0.8:
            kind = by_name
        elif roll > 0.93 and depth < 2 and (classes := [*self.makers, *self.made]):
            return self.instance(rng.choice(classes), style, depth + 1)
        elif roll > 0.9 and depth < 2:
            return rng.choice(rng.choice(list(self.subject.stock.values())))
        else:
            kind = rng.choice(ANY_KINDS if depth < 3 else ANY_KINDS[:9])
        return self.make(_PLAIN[kind], name, target, style, depth)


def text_node(kind: str, text: str) -> Node:
    return Node(kind, text if kind == "str" else text.encode("latin-1", "replace").decode("latin-1"))


def fitted(shape: Shape, node: Node) -> Node:
    """A text as bytes, or bytes as a text, if only that fits."""
    if node.kind in TEXTS and not matching(shape, node):
        return text_node("bytes" if node.kind == "str" else "str", node.label)
    return node


def like(node: Node, value: str | float) -> Node | None:
    """The value as a literal of the node's own kind, where that makes sense."""
    if isinstance(value, str):
        return text_node(node.kind, value) if node.kind in TEXTS else None
    if not abs(value) < 1e120:
        return None
    if node.kind in NUMBERS:
        return literal(round(value) if node.kind == "int" else float(f"{value:.12g}"))
    return (
        text_node(node.kind, f"{value:g}" if isinstance(value, float) else str(value)) if node.kind in TEXTS else None
    )
