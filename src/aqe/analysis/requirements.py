"""Requirements in Gherkin and Markdown, what makes one untestable, and the tests that they can be traced to."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

from aqe.analysis.findings import Finding
from aqe.analysis.tree import PYTHON, Tree
from aqe.analysis.weak_tests import JS_TEST, Definition
from aqe.errors import InputError

_TAG = re.compile(r"(?<![A-Za-z0-9])([A-Za-z]{1,10})[-_]?(\d+(?:\.\d+)*)(?![A-Za-z0-9])")
_LEADING_TAG = re.compile(r"\W*(?:\[[ x]\]\W*)?([A-Z]{1,10}[-_]?\d+(?:\.\d+)*)\b")
_BINDING = re.compile(r"\b(shall|must|should)\b|^as an? .* I (want|need|can)\b", re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"|`[^`]*`')
_UNMEASURED = re.compile(r"\b(fast|quick(ly)?|slow|soon|timely|scalable|responsive|large|many|reliable)\b", re.I)
_VAGUE = re.compile(
    r"\b(user[- ]friendly|intuitive(ly)?|eas(y|ily)|appropriate(ly)?|adequate(ly)?|reasonabl[ey]|efficient(ly)?|robust"
    r"|seamless(ly)?|properly|correctly|gracefully|as (needed|expected)|(if|where) possible|and so on|etc|TB[DC])\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Requirement:
    """`title` is its meaning in a sentence, and `text` all of its words."""

    file: str
    line: int
    title: str
    text: str
    tags: frozenset[str]
    has_outcome: bool = True

    def finding(self, rule: str, message: str, priority: float) -> Finding:
        message = f"{self.title[:80].rstrip('.')}: {message}"
        return Finding("requirement", rule, self.file, self.line, message, priority, self.title)


@dataclass(frozen=True)
class NamedTest:
    id: str
    words: str
    tags: frozenset[str]


def read_requirements(text: str, file: str) -> list[Requirement]:
    return list((_in_gherkin if file.lower().endswith(".feature") else _in_markdown)(text, file))


def flaws(requirement: Requirement) -> Iterator[Finding]:
    prose = _QUOTED.sub("", requirement.text)
    words = [match[0] for match in _VAGUE.finditer(prose)]
    if not re.search(r"\d", prose):
        words += [match[0] for match in _UNMEASURED.finditer(prose)]
    if words:
        yield requirement.finding("vague", f"say what {', '.join(map(repr, dict.fromkeys(words)))} means.", 2.0)
    if not requirement.has_outcome:
        yield requirement.finding("no-outcome", "it has no Then, so nothing can fail.", 3.0)


def steps_of(feature: str, tree: Tree) -> str | None:
    """The folder of step definitions, or the test file that names it, by which a feature file is itself a test."""
    if not feature.endswith(".feature"):
        return None
    path = PurePosixPath(feature)
    for folder in (parent / name for parent in path.parents for name in ("steps", "step_definitions")):
        if (tree.root / folder).is_dir():
            return str(folder)
    return next((test for test in sorted(tree.tests) if path.name in tree.text(test)), None)


def named_tests(tree: Tree) -> Iterator[NamedTest]:
    """Each test, with the tags in its name, its docstring, and the decorators and comments above it."""
    for path in sorted(tree.tests):
        if path.endswith(PYTHON):
            yield from _python_tests(path, tree.text(path))
            continue
        for match in JS_TEST.finditer(tree.text(path)):
            if match[2] != "describe":
                yield NamedTest(f"{path}::{match[5]}", match[5], _tags(match[5]))


def _python_tests(path: str, text: str) -> Iterator[NamedTest]:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return  # Its tests cannot run, so they show nothing.
    lines = text.split("\n")
    classes = [(f"{path}::{node.name}", node.body) for node in module.body if isinstance(node, ast.ClassDef)]
    for owner, body in [(path, module.body), *classes]:
        for node in body:
            if isinstance(node, Definition) and node.name.startswith("test"):
                start = min(each.lineno for each in [node, *node.decorator_list]) - 1
                while start and lines[start - 1].lstrip().startswith("#"):
                    start -= 1
                about = ast.get_docstring(node) or ""
                name = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", node.name.removeprefix("test"))
                tags = _tags(" ".join([*lines[start : node.lineno], about]))
                yield NamedTest(f"{owner}::{node.name}", " ".join(f"{name} {about[:200]}".split()), tags)


def _tags(text: str) -> frozenset[str]:
    """REQ-12, req_12 and REQ012 are one tag."""
    return frozenset(f"{letters.upper()}-{number.lstrip('0')}" for letters, number in _TAG.findall(text))


def _in_gherkin(text: str, file: str) -> Iterator[Requirement]:
    from gherkin.errors import ParserError
    from gherkin.parser import Parser

    def scenarios(parent: Any) -> Iterator[Any]:
        for child in parent["children"]:
            yield from [child["scenario"]] if "scenario" in child else scenarios(child.get("rule", {"children": []}))

    try:
        feature = Parser().parse(text + "\n").get("feature")
    except ParserError as error:
        raise InputError(f"{file} is not valid Gherkin: {' '.join(str(error).split())[:300]}.", "Mend it.") from error
    for scenario in scenarios(feature) if feature else ():
        steps = [step["text"] for step in scenario["steps"]]
        yield Requirement(
            file,
            scenario["location"]["line"],
            scenario["name"] or " ".join(steps),
            "\n".join(steps),
            _tags(" ".join(tag["name"] for tag in scenario["tags"])),
            any(step["keywordType"] in ("Outcome", "Unknown") for step in scenario["steps"]),
        )


def _in_markdown(text: str, file: str) -> Iterator[Requirement]:
    """A paragraph, list item or table row that has a tag, or says shall, must or should. A heading lends its tag."""
    from markdown_it import MarkdownIt

    heading: str | None = None
    cells: list[str] | None = None
    tokens = MarkdownIt().enable("table").parse(text)
    line = 0
    for before, token in pairwise(tokens):
        line = token.map[0] + 1 if token.map else line
        words = " ".join(token.content.split()) if token.type == "inline" else ""
        if token.type == "tr_open":
            cells = []
        elif token.type == "tr_close":
            words, cells = " ".join(cells or []), None
        if cells is not None:
            cells += [words] * bool(words)
            continue
        tagged = _LEADING_TAG.match(words)
        if before.type == "heading_open":
            heading = tagged[1] if tagged else None
        elif tagged or _BINDING.search(words):
            title = words[tagged.end() :].lstrip(" *_:.)]-") if tagged else words
            yield Requirement(file, line, title, title, _tags(tagged[1] if tagged else heading or ""))
