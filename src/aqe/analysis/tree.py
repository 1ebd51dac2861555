"""The project's files as they are now: which are tests, which are code, and one fingerprint for them all."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from aqe.analysis import git
from aqe.errors import InputError
from aqe.rules import RULES_FILE, Rules, read_rules

PYTHON = (".py",)
JAVASCRIPT = (".ts", ".tsx", ".js", ".jsx", ".mts", ".cts", ".mjs", ".cjs")
CODE = PYTHON + JAVASCRIPT
MAX_SOURCE_BYTES = 2 * 2**20

_TOOL_FOLDERS = frozenset(
    {".git", ".agentic-qe", ".venv", "venv", ".tox", ".nox", "node_modules", "__pycache__", "htmlcov", "*.egg-info"}
    | {".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".benchmarks", ".nyc_output"}
)
# Writing a report or a log must not make the evidence in it stale.
_OUTPUT = re.compile(
    r"(coverage|reports?|test-results)/(?!.*\.py$).*|\.coverage(\..*)?|(.*/)?\.DS_Store"
    r"|(?!package|tsconfig|requirements)[^/]*\.(xml|info|lcov|log|out|md|html)"
    r"|[^/]*(coverage|report|result|out)[^/]*\.json"
)
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$|(\.(test|spec)|(^|/)__tests__/.*)\.[cm]?[jt]sx?$")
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
    def tests(self) -> list[str]:
        return sorted(path for path in self.files if _TEST_FILE.search(path))

    @cached_property
    def sources(self) -> list[str]:
        """The Python and JavaScript that the project ships."""
        return sorted(path for path in self.files if path.endswith(CODE) and self.is_product(path))

    def is_test_code(self, path: str) -> bool:
        """Tests and what supports them. A test folder such as `src` may hold the product too, so it is not enough."""
        return bool(_TEST_FILE.search(path) or _TEST_SUPPORT.search(path))

    def is_product(self, path: str) -> bool:
        return not self.is_test_code(path) and not _NOT_PRODUCT.search(path)

    def text(self, path: str) -> str:
        """A file's text; empty for one that is gone, or too large to have been written by hand."""
        file = self.root / path
        if not file.is_file() or file.stat().st_size > MAX_SOURCE_BYTES:
            return ""
        return file.read_text(encoding="utf-8-sig", errors="replace")

    def relative(self, given: str) -> str:
        """A user's file or folder as a path from the root, which it may not leave."""
        try:
            place = (self.root / given.replace("\\", "/")).resolve()
            exists = place.exists()
        except (OSError, ValueError) as error:
            raise InputError(f"{given[:100]!r} is not a path.", "Give a file or folder of the project.") from error
        if not place.is_relative_to(self.root):
            raise InputError(f"{given} is outside the project {self.root}.", "Give a path inside it.")
        if not exists:
            raise InputError(f"{given} does not exist in {self.root}.", "Give a path relative to the project.")
        return place.relative_to(self.root).as_posix()

    def code_in(self, given: Sequence[str]) -> list[str]:
        """The product and test code in a user's files and folders, or whatever code is there if it is neither."""
        places = [self.relative(path) for path in given]
        code = within(sorted(path for path in self.files if path.endswith(CODE)), places)
        own = [path for path in code if self.is_product(path) or self.is_test_code(path) or path in places]
        if not code:
            where = ", ".join(places) or self.root
            raise InputError(f"There is no Python, JavaScript or TypeScript in {where}.", "Check the path.")
        return own or code

    def changes(self, since: str, until: str | None = None) -> dict[str, set[int]]:
        """The changed lines of each file since a user's revision. Without `until`, uncommitted work counts."""
        first = git.resolve(self.root, since)
        if until is not None:
            return git.changed_lines(self.root, first, git.resolve(self.root, until))
        changes = git.changed_lines(self.root, first)
        for path in self.files.keys() - git.indexed_files(self.root).keys():
            changes[path] = set(range(1, self.text(path).count("\n") + 2))
        return {path: lines for path, lines in changes.items() if path in self.files or not _is_output(path)}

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
    for path in [*edited, *(path for path in new if not _is_output(path))]:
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


def _is_output(path: str) -> bool:
    return bool(_OUTPUT.fullmatch(path)) or "__pycache__/" in path


def _kept(files: Mapping[str, str]) -> dict[str, str]:
    """Drop tools' files that were committed by mistake: they change with every run."""
    return {path: blob for path, blob in files.items() if _TOOL_FOLDERS.isdisjoint(path.split("/"))}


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
