"""What to generate, and which files can be generated for."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from aqe.errors import InputError

SCRIPT_ENDINGS = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
SOURCE_ENDINGS = (".py", *SCRIPT_ENDINGS)
LARGEST_SOURCE, MOST_SOURCES = 2**20, 2000
NOT_SOURCE = {"node_modules", "__pycache__", "site-packages", "build", "dist", "venv"}
NOT_A_SUBJECT = re.compile(
    r"/(tests?|testing|migrations|docs)/|/(test_[^/]*|[^/]*_test|tests|conftest|setup|noxfile|__main__)\.py$"
    r"|/(__tests__|__mocks__|coverage)/|\.(test|spec|d|config|min|stories)\.[cm]?[jt]sx?$"
)
DEFINITION = re.compile(rb"^\s*(async )?def ", re.MULTILINE)
SCRIPT_DEFINITION = re.compile(rb"\bfunction\b|\bclass\b|=>")


@dataclass(frozen=True)
class Order:
    """Paths are absolute. `scratch` is an empty folder that the caller removes. None lifts a limit."""

    project: Path
    source: Path
    scratch: Path
    python: str | None = None
    framework: str | None = None
    output: Path | None = None
    test_folders: Sequence[str] = ()
    seconds: float | None = 10.0
    executions: int | None = None
    seed: int = 0
    gaps_only: bool = False
    accept_changes: bool = False
    candidates: Sequence[str] = ()

    @property
    def name(self) -> str:
        return self.source.relative_to(self.project).as_posix()


def sources_in(folder: Path) -> list[Path]:
    """The files under a folder that define something to test, leaving out tests and scripts of the build."""
    sources = [
        path for path in files_in(folder, SOURCE_ENDINGS) if not NOT_A_SUBJECT.search(f"/{path.relative_to(folder)}")
    ]
    sources = [path for path in sources if path.stat().st_size > LARGEST_SOURCE or _has_functions(path)]
    if not 0 < len(sources) <= MOST_SOURCES:
        raise InputError(
            f"{folder.name} holds {len(sources)} source files with functions.",
            f"Give a folder that has from 1 to {MOST_SOURCES}.",
        )
    return sources


def _has_functions(path: Path) -> bool:
    text = path.read_bytes()
    return bool(
        DEFINITION.search(text) if path.suffix == ".py" else b"export" in text and SCRIPT_DEFINITION.search(text)
    )


def files_in(folder: Path, endings: tuple[str, ...]) -> Iterator[Path]:
    """In a steady order, leaving out links, hidden folders, environments, build output and our own drafts."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(
            f for f in folders if f[0] != "." and f not in NOT_SOURCE and not Path(parent, f, "pyvenv.cfg").exists()
        )
        paths = (
            Path(parent, name) for name in sorted(files) if name.endswith(endings) and not name.startswith("_draft")
        )
        yield from (path for path in paths if path.is_file() and not path.is_symlink())
