"""What git knows of a project. Paths are relative to the project, which may be a folder of a larger repository."""

import codecs
import contextlib
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from aqe.errors import InputError, ProjectError
from aqe.runner.process import Finished, run

HISTORY_COMMITS = 500
_HUNK = re.compile(r"@@ -\S+ \+(\d+)(?:,(\d+))? @@")
_FIX = re.compile(r"\b(fix(e[sd])?|bug(fix)?|hotfix|regression|revert)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Churn:
    """For each file, how many recent commits touched it, and how many of those say that they fix something."""

    commits: Counter[str] = field(default_factory=Counter)
    fixes: Counter[str] = field(default_factory=Counter)


def _run(project: Path, *arguments: str, **variables: str) -> Finished:
    environment = os.environ | {"GIT_OPTIONAL_LOCKS": "0"} | variables
    return run(["git", "-c", "core.quotePath=false", *arguments], cwd=project, timeout=300, env=environment)


def _output(project: Path, *arguments: str, **variables: str) -> str:
    finished = _run(project, *arguments, **variables)
    if finished.code:
        raise ProjectError(f"git {arguments[0]} failed: {finished.stderr.strip()[:300]}", "Check the repository.")
    return finished.stdout


def _entries(project: Path, command: str, *arguments: str) -> list[str]:
    return _output(project, command, "-z", *arguments).split("\0")[:-1]


def is_repository(project: Path) -> bool:
    """Whether git follows the project: a folder that an enclosing repository ignores is on its own."""
    if not shutil.which("git"):
        return False
    if (project / ".git").exists():
        return (project / ".git").is_file() or (project / ".git" / "HEAD").exists()
    return _run(project, "check-ignore", "-q", ".").code == 1


def would_show(project: Path, path: str) -> bool:
    """Whether a new file at `path` would appear in `git status`."""
    return is_repository(project) and _run(project, "check-ignore", "-q", "--", path).code == 1


def resolve(project: Path, revision: str) -> str:
    """The commit that a user's revision names. Only its hash goes on to other commands."""
    if not is_repository(project):
        raise InputError(f"{project} is not in a git repository.", "Commit it to git to compare revisions.")
    if revision.isprintable() and len(revision) < 1000:
        found = _run(project, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        if found.code == 0 and found.stdout.strip().isalnum():
            return found.stdout.strip()
    raise InputError(
        f"{revision[:100]!r} is not a commit in this repository.",
        "Give one branch, tag or commit, such as HEAD or main. A shallow clone may need `git fetch`.",
    )


def indexed_files(project: Path) -> dict[str, str]:
    """Each tracked file's blob hash."""
    rows = (entry.partition("\t") for entry in _entries(project, "ls-files", "--stage"))
    return {path: details.split()[1] for details, _, path in rows}


def committed_files(project: Path, commit: str) -> dict[str, str]:
    rows = (entry.partition("\t") for entry in _entries(project, "ls-tree", "-r", commit))
    return {path: details.split()[2] for details, _, path in rows}


def read_blob(project: Path, blob: str) -> str | None:
    """The text with this hash, if it was ever staged."""
    found = _run(project, "cat-file", "blob", blob) if is_repository(project) else None
    return found.stdout if found and found.code == 0 else None


def modified_files(project: Path) -> list[str]:
    return _entries(project, "ls-files", "--modified")


def untracked_files(project: Path, skipped_folders: frozenset[str]) -> list[str]:
    skips = [f"--exclude={name}" for name in skipped_folders]
    return _entries(project, "ls-files", "--others", "--exclude-standard", *skips)


def changed_lines(project: Path, since: str, until: str | None = None) -> dict[str, set[int]]:
    """The tracked files that differ between two commits, or from the working tree, with their new line numbers.

    A deletion counts as a change of the line before it. A rename is a deleted file and a new one.
    """
    span = ["--no-renames", "--relative", "--no-ext-diff", "--no-textconv", since, *([until] if until else []), "--"]
    changes: dict[str, set[int]] = {path: set() for path in _entries(project, "diff", "--name-only", *span)}
    lines: set[int] = set()
    style = ["-U0", "--inter-hunk-context=0", "--no-color", "--no-prefix", "--output-indicator-new=>"]
    for row in _output(project, "diff", *style, *span).split("\n"):
        if row.startswith("+++ "):
            lines = changes.get(_unquote(row[4:].removesuffix("\t")), set())
        elif hunk := _HUNK.match(row):
            first = max(1, int(hunk[1]))
            lines.update(range(first, first + max(1, int(hunk[2] or 1))))
    return changes


def changed_outside(project: Path, since: str) -> list[str]:
    """Changed files of the repository that lie outside the project."""
    prefix = _output(project, "rev-parse", "--show-prefix").rstrip("\n")
    if not prefix:
        return []
    paths = _entries(project, "diff", "--name-only", "--no-relative", "--no-renames", since, "--")
    return [path for path in paths if not path.startswith(prefix)]


def commits_touching(project: Path, since: str, path: str) -> list[str]:
    """The short hash and subject of the commits after `since` that changed a file, the newest first."""
    return _run(project, "log", "-5", "--format=%h %s", f"{since}..HEAD", "--", path).stdout.splitlines()


def _unquote(path: str) -> str:
    if not path.startswith('"'):
        return path
    return codecs.decode(path[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")


def churn(project: Path) -> Churn:
    found = Churn()
    if is_repository(project):
        options = [f"-{HISTORY_COMMITS}", "--no-merges", "--no-renames", "--relative", "--name-only"]
        # A repository with no commit yet makes this fail, and has no churn.
        for commit in _run(project, "log", *options, "--format=%x00%s", "--", ".").stdout.split("\0")[1:]:
            subject, *rows = commit.split("\n")
            paths = [_unquote(row) for row in rows if row]
            found.commits.update(paths)
            if _FIX.search(subject):
                found.fixes.update(paths)
    return found


@contextlib.contextmanager
def checked_out(project: Path, commit: str) -> Iterator[Path]:
    """The project at a commit, in a temporary folder. The repository's own index and worktrees are not touched."""
    top, prefix = _output(project, "rev-parse", "--show-toplevel", "--show-prefix").split("\n")[:2]
    with tempfile.TemporaryDirectory(prefix="aqe-revision-") as scratch:
        index = f"{scratch}/index"
        _output(Path(top), "read-tree", commit, GIT_INDEX_FILE=index)
        _output(Path(top), "checkout-index", "--all", f"--prefix={scratch}/tree/", GIT_INDEX_FILE=index)
        copy = Path(scratch, "tree", prefix)
        copy.mkdir(parents=True, exist_ok=True)
        for name in ("node_modules", ".venv", "venv"):
            if (project / name).exists() and not os.path.lexists(copy / name):
                (copy / name).symlink_to(project / name)
        yield copy
