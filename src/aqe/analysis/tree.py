"""The project's files as they are now: which are tests, which are code, and one fingerprint for them all."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from aqe.analysis import git
from aqe.errors import InputError
from aqe.rules import RULES_FILE, Rules, read_rules

T = TypeVar("T")

PYTHON = (".py",)
JAVASCRIPT = (".ts", ".tsx", ".js", ".jsx", ".mts", ".cts", ".mjs", ".cjs")
CODE = PYTHON + JAVASCRIPT
MAX_SOURCE_BYTES = 2 * 2**20

_TOOL_FOLDERS = frozenset(
    {".git", ".agentic-qe", ".venv", "venv", ".tox", ".nox", "node_modules", "__pycache__", "htmlcov", "*.egg-info"}
    | {".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".benchmarks", ".nyc_output"}
    | {".claude", ".cursor", ".idea", ".vscode"}
)
# Writing a report or a log must not make the evidence in it stale.
_OUTPUT = re.compile(
    r"coverage/(?!.*\.py$).*|\.coverage(\..*)?|(.*/)?\.DS_Store|[^/]*\.(info|lcov|log|out|md)"
    r"|([^/]*[-_.])?(junit|cov|coverage|cobertura|jacoco|gate|reports?|results?|out|output)([-_.][^/]*)?\.(xml|json|html)"
    r"|(reports?|test-results)/.*\.(xml|json|html|info|log|md)"
)
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$|(\.(test|spec)|(^|/)__tests__/.*)\.[cm]?[jt]sx?$")
_DEFINES_TESTS = re.compile(r"def test|class Test|\b(pytest|unittest)\b\s*(import|$|\.\w)", re.MULTILINE)
_SAMPLES = ("doc/", "docs/", "example/", "examples/")
_TEST_SUPPORT = re.compile(r"(^|/)(tests?|__tests__|__mocks__)/|^(testing|spec|e2e)/|(^|/)conftest\.py$")
_NOT_PRODUCT = re.compile(
    r"^(docs?|examples?|benchmarks?|dist|build)/|(^|/)(\.[^/]*|vendor|_vendor)/|^(setup|noxfile)\.py$"
    r"|(^|/)\.[^/]*$|\.(d|min|config|setup)\.[cm]?[jt]s$"
)


@dataclass(frozen=True)
class Tree:
    """`files` maps each path, relative to `root`, to a hash of its content."""

    root: Path
    rules: Rules
    files: Mapping[str, str]

    @cached_property
    def state(self) -> str:
        """Equal for equal content, committed or not. A changed threshold leaves it alone; changed test rules do not."""
        listing = "\0".join(f"{path}\0{blob}" for path, blob in sorted(self.files.items()) if path != RULES_FILE)
        return hashlib.sha256(os.fsencode(listing + self.rules.tests.model_dump_json())).hexdigest()[:16]

    @cached_property
    def tests(self) -> frozenset[str]:
        return frozenset(path for path in self.files if self._is_test(path))

    def _is_test(self, path: str) -> bool:
        if path.endswith("/tests.py"):
            return "manage.py" in self.files  # Django's convention; elsewhere it is a module like any other.
        if not _TEST_FILE.search(path) or path.startswith(_SAMPLES):
            return False
        # Among the product's modules, a name such as test_runner.py does not make a test.
        return bool(path.endswith(JAVASCRIPT) or _TEST_SUPPORT.search(path) or _DEFINES_TESTS.search(self.text(path)))

    @cached_property
    def sources(self) -> list[str]:
        """The Python and JavaScript that the project ships."""
        return sorted(path for path in self.files if path.endswith(CODE) and self.is_product(path))

    def is_test_code(self, path: str) -> bool:
        """Tests and what supports them. A test folder such as `src` may hold the product too, so it is not enough."""
        return path in self.tests or bool(_TEST_SUPPORT.search(path))

    def is_product(self, path: str) -> bool:
        return not self.is_test_code(path) and not _NOT_PRODUCT.search(path)

    def text(self, path: str) -> str:
        """A file's text; empty for one that is gone, or too large to have been written by hand."""
        file = self.root / path
        if not file.is_file() or file.stat().st_size > MAX_SOURCE_BYTES:
            return ""
        return file.read_text(encoding="utf-8-sig", errors="replace")

    def code_in(self, places: Sequence[str]) -> list[str]:
        """The product and test code in some files and folders, or whatever code is there if it is neither."""
        code = within(sorted(path for path in self.files if path.endswith(CODE)), places)
        own = [path for path in code if self.is_product(path) or self.is_test_code(path) or path in places]
        if not code:
            where = ", ".join(places) or self.root
            raise InputError(f"There is no Python, JavaScript or TypeScript in {where}.", "Check the path.")
        return own or code

    def changes(self, since: str, until: str | None = None) -> dict[str, set[int]]:
        """The changed lines of each file since a user's revision. Without `until`, uncommitted work counts."""
        last = None if until is None else git.resolve(self.root, until)
        changes = _kept(git.changed_lines(self.root, git.resolve(self.root, since), last))
        if until is None:
            for path in self.files.keys() - git.indexed_files(self.root).keys():
                changes[path] = set(range(1, self.text(path).count("\n") + 2))
        return changes

    def at(self, revision: str) -> "Tree":
        """The listing of a commit, to find the evidence that was measured on it."""
        return Tree(self.root, self.rules, _kept(git.committed_files(self.root, git.resolve(self.root, revision))))


def read_tree(project: Path) -> Tree:
    root = project.resolve()
    if git.is_repository(root):
        files = _kept(git.indexed_files(root))
        edited = [path for path in git.modified_files(root) if path in files]
        new = git.untracked_files(root, _TOOL_FOLDERS)
    else:
        files, edited, new = {}, [], list(_walk(root))
    for path in [*edited, *(path for path in new if not _OUTPUT.fullmatch(path))]:
        if blob := _content_hash(root / path):
            files[path] = blob
        else:
            files.pop(path, None)
    return Tree(root, read_rules(root), files)


def within(paths: Iterable[str], places: Sequence[str]) -> list[str]:
    """The paths that are, or lie in, one of `places`; all of them when there is none."""
    if not places or "." in places:
        return list(paths)
    folders = tuple(f"{place}/" for place in places)
    return [path for path in paths if path in places or path.startswith(folders)]


def _kept(files: Mapping[str, T]) -> dict[str, T]:
    """Drop the committed files of editors and tools, which no test depends on."""
    return {path: value for path, value in files.items() if _TOOL_FOLDERS.isdisjoint(path.split("/"))}


def _walk(root: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in _TOOL_FOLDERS]
        if "pyvenv.cfg" in names:
            folders.clear()
        else:
            yield from (Path(folder, name).relative_to(root).as_posix() for name in names)


def _content_hash(file: Path) -> str | None:
    """Git's own hash of a file, so that committing it changes nothing."""
    if file.is_symlink():
        target = os.fsencode(file.readlink())
        return hashlib.sha1(b"blob %d\0%b" % (len(target), target), usedforsecurity=False).hexdigest()
    if (file / ".git").exists():
        return read_tree(file).state
    try:
        if not file.is_file():
            return None
        header = b"blob %d\0" % file.stat().st_size
        with file.open("rb") as content:
            return hashlib.file_digest(content, lambda: hashlib.sha1(header, usedforsecurity=False)).hexdigest()
    except OSError:
        return None
