"""From a change to the tests that it can affect, and how closely each is tied to it. When unsure, it selects more."""

import posixpath
import re
from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from aqe.analysis import git
from aqe.analysis.imports import ImportGraph, read_imports
from aqe.analysis.tree import CODE, JAVASCRIPT, PYTHON, Tree

CALL_DEPTH = 3
CALL_DECAY = 0.4

_PROSE = re.compile(
    r"\.(md|rst)$|^(docs?|\.github)/|(^|/)(LICEN[CS]E|AUTHORS|NOTICE|CODEOWNERS|\.gitignore|\.mcp\.json)[^/]*$"
)
_RUNNER_SETTINGS = re.compile(
    r"(^|/)(pyproject\.toml|pytest\.(ini|toml)|tox\.ini|setup\.cfg|package\.json|[^/]*\.config\.[cm]?[jt]s(on)?)$"
)
_LOADED_BY_RUNNER = re.compile(r"\.(config|setup|workspace)\.[cm]?[jt]s$|(^|/)(__mocks__/|setupTests\.|\.[^/]*rc\.)")
_DEFINITION = re.compile(
    r"^( {0,4}|\t)(?:(?:export|default|async) )*(def|class|function|const|let) (\w+)|^(\w+)(?:: [^=\n]+)? = ",
    re.MULTILINE,
)
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Impact:
    """`affected` holds every code file that the change can reach, unless `everything` gives a reason to run all tests.

    `dependents` counts the files that load each changed one, and `tested` holds those that a test may load. `related`
    scores test files and `file::function`s.
    """

    changes: Mapping[str, Collection[int]]
    affected: frozenset[str]
    everything: str | None
    dependents: Mapping[str, int]
    tested: frozenset[str]
    related: Mapping[str, float]

    def test_files(self, tree: Tree) -> list[str]:
        """The affected test files, the most closely tied first."""
        chosen = sorted(tree.tests if self.everything else tree.tests & self.affected)
        return sorted(chosen, key=lambda path: -self.related.get(path, 0))

    def unaffected(self, tree: Tree) -> list[str]:
        """What the runner may pass over. Whatever else it finds, by rules of its own, it runs."""
        if self.everything:
            return []
        return [
            path
            for path in tree.files
            if path.endswith(CODE) and path not in self.affected and not path.endswith("__init__.py")
        ]


def assess(tree: Tree, since: str, until: str | None, broke: Mapping[str, Mapping[str, float]]) -> Impact:
    """`broke` is what was learned: for a file, the test files that failed after it changed, and how often."""
    changes = tree.changes(since, until)
    texts = {path: tree.text(path) for path in tree.files if path.endswith(CODE)}
    graph = read_imports(tree, texts, changes.keys() - tree.files.keys())
    starts = {path: _entry_points(path, texts) for path in changes}
    distances = _distances(graph.importers, (file for files in starts.values() for file in files))
    affected = set(distances)
    if any(path.endswith(CODE) and path not in tree.tests for path in changes):
        affected |= _distances(graph.importers, graph.unsure).keys()

    related = _by_names(tree, texts, changes, affected)
    stems = {_stem(path) for path in changes}
    for test in affected.intersection(tree.tests):
        closeness = 0.1 / (1 + distances.get(test, 9)) + 0.1 * (_stem(test) in stems)
        related[test] = related.get(test, 0) + closeness
    for path in changes:
        for test, rate in broke.get(path, {}).items():
            affected.add(test)
            related[test] = related.get(test, 0) + rate
    outside = git.changed_outside(tree.root, git.resolve(tree.root, since))
    return Impact(
        changes,
        frozenset(affected),
        _reason_to_run_everything(tree, [*changes, *outside], affected, outside),
        {path: len(graph.importers.get(path, ())) for path in changes},
        frozenset(_loaded_by_tests(tree, graph)),
        related,
    )


def _entry_points(path: str, texts: Mapping[str, str]) -> list[str]:
    """Code affects what imports it; a document affects the code that names it."""
    if path.endswith(CODE):
        return [path]
    name = posixpath.basename(path)
    return [file for file, text in texts.items() if name in text]


def _loaded_by_tests(tree: Tree, graph: ImportGraph) -> Collection[str]:
    loads: dict[str, set[str]] = defaultdict(set)
    for file, importers in graph.importers.items():
        for importer in importers:
            loads[importer].add(file)
    loaded = _distances(loads, tree.tests)
    return loaded if graph.unsure.isdisjoint(loaded) else tree.files


def _distances(edges: Mapping[str, set[str]], starts: Iterable[str]) -> dict[str, int]:
    distances = dict.fromkeys(starts, 0)
    queue = deque(distances)
    while queue:
        file = queue.popleft()
        for following in edges.get(file, set()).difference(distances):
            distances[following] = distances[file] + 1
            queue.append(following)
    return distances


def _reason_to_run_everything(tree: Tree, changed: list[str], affected: set[str], outside: list[str]) -> str | None:
    for path in changed:
        is_prose = _PROSE.search(path) and not tree.is_test_code(path) and not path.startswith("src/")
        if path in outside and not is_prose:
            return f"{path} changed outside the project, and what uses it cannot be traced."
        if not is_prose and not path.endswith(CODE):
            return f"{path} is not code, so what reads it cannot be traced."
    settings = "\n".join(tree.text(path) for path in tree.files if _RUNNER_SETTINGS.search(path))
    plugins = " ".join(re.findall(r"-p[\s\"',]+([\w.]+)", settings) + re.findall(r"pytest11[^\[]*", settings))
    set_up = " ".join(re.findall(r"(?:setupFiles\w*|global\w+|Environment)\W+[^\]]*|moduleNameMapper[^}]*", settings))
    for path in sorted(affected.difference(tree.tests)):
        named = _stem(path) in _WORD.findall(plugins) if path.endswith(PYTHON) else _stem(path) in set_up
        if named or (path.endswith(JAVASCRIPT) and _LOADED_BY_RUNNER.search(path)):
            return f"The test runner itself loads {path}, which the change reaches."
    return None


def _stem(path: str) -> str:
    name = posixpath.basename(path.removesuffix("/__init__.py")).partition(".")[0]
    return name.removeprefix("test_").removesuffix("_test")


@dataclass(frozen=True)
class _Block:
    """A definition and the text up to the next. `owner` is the class of a method."""

    file: str
    line: int
    name: str
    owner: str
    words: frozenset[str]


def _blocks(file: str, text: str) -> list[_Block]:
    found, owner, line, position = [], "", 1, 0
    starts = []
    for match in _DEFINITION.finditer(text):
        if not match[1]:
            owner = match[3] if match[2] == "class" else ""
            starts.append((match.start(), match[3] or match[4], ""))
        elif owner:
            starts.append((match.start(), match[3], owner))
    for (start, name, owner), (end, _, _) in zip(starts, [*starts[1:], (len(text), "", "")], strict=False):
        line, position = line + text.count("\n", position, start), start
        found.append(_Block(file, line, name, owner, frozenset(_WORD.findall(text, start, end))))
    return found


def _by_names(
    tree: Tree, texts: Mapping[str, str], changes: Mapping[str, Collection[int]], affected: set[str]
) -> dict[str, float]:
    """Follow the changed definitions' names to their callers, and on to tests. This only orders; it never excludes."""
    tests = affected.intersection(tree.tests)
    blocks = {file: _blocks(file, texts[file]) for file in affected if file in texts}
    every = [block for each in blocks.values() for block in each]
    definitions = Counter(block.name for block in every)
    scores: dict[_Block, float] = {}
    for file in changes.keys() & blocks.keys():
        lines = [block.line for block in blocks[file]]
        scores |= {blocks[file][index - 1]: 1.0 for line in changes[file] if (index := bisect_right(lines, line))}
    names: dict[str, float] = defaultdict(float)
    for _ in range(CALL_DEPTH):
        for block, score in scores.items():
            if block.name.startswith("test"):
                continue
            # A special method is reached through its class, and a name that many define says little.
            special = block.name.startswith("__")
            names[block.owner] = max(names[block.owner], score * (1 if special else CALL_DECAY))
            names[block.name] = max(names[block.name], 0 if special else score / definitions[block.name])
        for block in every:
            if shared := (names.keys() & block.words) - {block.name}:
                tie = CALL_DECAY * min(1.5, sum(names[name] for name in shared))
                scores[block] = max(scores.get(block, 0), tie)
    related: dict[str, float] = defaultdict(float)
    for block, score in scores.items():
        if block.file in tests and block.name.startswith("test"):
            related["::".join(filter(None, [block.file, block.owner, block.name]))] = score
            related[block.file] = max(related[block.file], score / 4)
    for file in tests:
        if file.endswith(JAVASCRIPT):  # Its tests are calls, not definitions.
            related[file] = CALL_DECAY * max((names.get(word, 0) for word in _WORD.findall(texts[file])), default=0)
    return dict(related)
