"""Which files each Python or JavaScript file may load.

The text is scanned, not parsed: that is many times faster, works on a file with a syntax error, and errs only towards
seeing an import that is not one.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from aqe.analysis.tree import CODE, JAVASCRIPT, PYTHON, Tree
from aqe.runner.node import find_package

_PYTHON_IMPORT = re.compile(r"(?:from[ \t]*([\w.]+)[ \t]*import|import)[ \t]*(\([^)]{0,20000}\)|[\w., \t*]+)")
_COMMENT = re.compile(r"#.*")
_QUOTED_MODULE = re.compile(r"""["'](\w+(?:\.\w+)*)(?::\w+)?["']""")
_QUOTED_FILE = re.compile(r"""\.(?:py|[cm]?[jt]sx?)["'`]""")
_FILE_NAME = re.compile(r"[\w.-]+$")
_PYTHON_DYNAMIC = re.compile(
    r"import_module\(|__import__\(|spec_from_file_location|entry_points\(|_modules\(|walk_packages|runpy|subprocess"
    r"|os\.system|pytester|testdir\.|lazy_loader|django"
)
_JS_IMPORT = re.compile(r"""\b(?:from|import|require|requireActual|importActual|mock)\s*\(?\s*["']([^"'\n]+)["']""")
_JS_DYNAMIC = re.compile(r"""\b(?:import|require)\(\s*[^"'\s]|import\.meta\.glob|require\.context|child_process""")
_NODE_BUILTIN = re.compile(r"node:.*|(assert|buffer|crypto|events|fs|https?|net|os|path|stream|url|util|zlib)(/.*)?")


@dataclass(frozen=True)
class ImportGraph:
    """`importers` maps a file to those that load it. `unsure` files load code in ways that reading cannot follow."""

    importers: dict[str, set[str]]
    unsure: set[str]


def read_imports(tree: Tree, texts: dict[str, str], deleted: Collection[str]) -> ImportGraph:
    """`texts` has each code file's text. A deleted file still counts, since what imported it is now broken."""
    known = {path for path in (*tree.files, *deleted) if path.endswith(CODE)}
    modules: dict[str, set[str]] = defaultdict(set)
    by_name: dict[str, set[str]] = defaultdict(set)
    for path in known:
        by_name[posixpath.basename(path)].add(path)
        for name in _module_names(path):
            modules[name].add(path)
    graph = ImportGraph(defaultdict(set), set())
    for path, text in texts.items():
        if path.endswith(PYTHON):
            loaded = {file for name in _python_imports(path, text) for file in modules.get(name, ())}
            loaded |= _loaded_above(path, known)
            sure = not _PYTHON_DYNAMIC.search(text)
        else:
            targets = [_javascript_targets(tree, path, name, known) for name in set(_JS_IMPORT.findall(text))]
            loaded = {file for files in targets for file in files or ()}
            sure = None not in targets and not _JS_DYNAMIC.search(text)
        for quoted in _QUOTED_FILE.finditer(text):
            if named := _FILE_NAME.search(text, max(0, quoted.start() - 100), quoted.end() - 1):
                loaded |= by_name.get(named[0], set())
        for file in loaded - {path}:
            graph.importers[file].add(path)
        if not sure:
            graph.unsure.add(path)
    return graph


def _module_names(path: str) -> list[str]:
    """Every name that a file could have, since any folder above it may be on `sys.path`."""
    if not path.endswith(PYTHON):
        return []
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    return [".".join(parts[start:]) for start in range(len(parts))]


def _python_imports(path: str, text: str) -> Iterator[str]:
    package = path.split("/")[:-1]
    for origin, names in _PYTHON_IMPORT.findall(_COMMENT.sub("", text).replace("\\\n", " ")):
        if level := len(origin) - len(origin.lstrip(".")):
            origin = ".".join(filter(None, [*package[: len(package) - level + 1], origin[level:]]))
        yield origin
        for name in re.findall(r"[\w.]+", names):
            yield from _with_parents(f"{origin}.{name}".lstrip("."))
    # A dotted string may be for mock.patch. A bare word names a module only for these two.
    bare_words_count = "pytest_plugins" in text or "importorskip" in text
    for name in set(_QUOTED_MODULE.findall(text)):
        if "." in name or bare_words_count:
            yield from _with_parents(name)


def _with_parents(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:size]) for size in range(1, len(parts) + 1)]


def _loaded_above(path: str, known: set[str]) -> set[str]:
    """Python runs the `__init__.py` of each folder above a module, and pytest the `conftest.py` above a test."""
    folders = path.split("/")[:-1]
    names = ("__init__.py", "conftest.py")
    return {"/".join([*folders[:depth], name]) for depth in range(len(folders) + 1) for name in names} & known


def _javascript_targets(tree: Tree, path: str, specifier: str, known: set[str]) -> set[str] | None:
    """The project's files that an import names; None for an alias, a workspace package or a built file."""
    folder = posixpath.dirname(path)
    if not specifier.startswith("."):
        name = "/".join(specifier.split("/")[: 2 if specifier.startswith("@") else 1])
        package = find_package(tree.root / folder, name)
        installed = package is not None and "node_modules" in package.resolve().parts
        return set() if installed or _NODE_BUILTIN.fullmatch(specifier) else None
    target = posixpath.normpath(posixpath.join(folder, specifier.partition("?")[0]))
    # TypeScript imports x.ts as "./x.js".
    stems = (target, re.sub(r"\.[cm]?jsx?$", "", target), posixpath.normpath(f"{target}/index"))
    found = {stem + ending for stem in stems for ending in ("", *JAVASCRIPT)} & known
    is_data = target in tree.files and target.endswith((".json", ".css", ".svg", ".png"))
    return found if found or is_data else None
