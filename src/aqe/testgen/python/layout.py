"""Where things are in a Python project: a file's module name and import root, its tests, and its users."""

import ast
import configparser
import contextlib
import functools
import operator
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from aqe.errors import InputError
from aqe.testgen.order import LARGEST_SOURCE, NOT_SOURCE, files_in

TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|tests\.py|conftest\.py")
PYTEST_SETTINGS = [
    ("pytest.toml", "pytest"),
    ("pytest.ini", "pytest"),
    ("pyproject.toml", "tool.pytest"),
    ("tox.ini", "pytest"),
    ("setup.cfg", "tool:pytest"),
]
MOST_CALL_SITES, MOST_TEST_FILES = 10, 30


def is_test(path: Path) -> bool:
    return bool(TEST_FILE.fullmatch(path.name))


@dataclass(frozen=True)
class Layout:
    project: Path
    source: Path
    test_folders: Sequence[str]

    @cached_property
    def root(self) -> Path:
        """The folder from which the module is imported."""
        root = self.source.parent
        while (root / "__init__.py").exists() and root.name.isidentifier() and root.name != "src":
            root = root.parent
        # Folders without `__init__.py` are packages too, if the file's imports treat them so.
        text = self.source.read_bytes()
        dots = max((len(found) for found in re.findall(rb"^\s*from\s+(\.+)", text, re.MULTILINE)), default=0)
        imported = set(re.findall(rb"^\s*(?:from|import)\s+(\w+)[. ]", text, re.MULTILINE))
        for depth, folder in enumerate(self.source.parents, 1):
            inside = folder.is_relative_to(self.project) and folder != self.project and root.is_relative_to(folder)
            named = (
                folder.name.encode() in imported
                and not (root / folder.name).exists()
                and not (root / f"{folder.name}.py").exists()
            )
            if inside and (depth <= dots or named or (folder.parent.name == "src" and folder.name.isidentifier())):
                root = folder.parent
        return root

    @cached_property
    def module(self) -> str:
        parts = self.source.relative_to(self.root).with_suffix("").parts
        parts = parts[:-1] if parts[-1] == "__init__" and len(parts) > 1 else parts
        if not all(part.isidentifier() for part in parts) or not _parses(f"import {'.'.join(parts)}"):
            raise InputError(
                f"{self.source.name} cannot be imported, since {'.'.join(parts)!r} is no module name.",
                "Rename it with letters, digits and underscores only.",
            )
        return ".".join(parts)

    @property
    def roots(self) -> list[Path]:
        return list(dict.fromkeys([self.root, *(f for f in (self.project / "src", self.project) if f.is_dir())]))

    @cached_property
    def _files(self) -> list[Path]:
        return list(files_in(self.project, (".py",)))

    @cached_property
    def test_folder(self) -> Path:
        """The configured folder, else the nearest that exists beside or above the package, else `tests`."""
        if self.test_folders:
            return self.project / self.test_folders[0]
        above = [
            folder
            for folder in (self.root, *self.root.parents)
            if folder.is_relative_to(self.project) and NOT_SOURCE.isdisjoint(folder.relative_to(self.project).parts)
        ]
        return next(
            (f / name for f in above for name in ("tests", "test") if (f / name).is_dir()), self.project / "tests"
        )

    def test_files(self) -> list[Path]:
        """pytest by default cannot hold two test files of one name, so a shared name gains its folders."""
        inner = self.module.split(".")
        folder = self.test_folder.joinpath(*(inner[1:-1] if len(inner) > 1 else ()))
        outer = self.source.relative_to(self.project).with_suffix("").parts if len(inner) == 1 else inner
        short, long = (
            inner[-1].strip("_"),
            "_".join(re.sub(r"\W", "", part).strip("_") for part in outer if part not in ("src", "__init__")),
        )
        namesakes = [
            p
            for p in self._files
            if p != self.source and (p.parent.name if p.stem == "__init__" else p.stem.strip("_")) == short
        ]
        stem = long if namesakes else short
        places = [
            folder / f"test_{stem}{ending}.py"
            for ending in ("", "_generated", *(f"_generated_{n}" for n in range(2, 10)))
        ]
        elsewhere = {path.name for path in self._files if path.parent != folder}
        return [place for place in places if place.name not in elsewhere]

    def conftests(self, test_file: Path) -> list[Path]:
        above = [
            folder / "conftest.py" for folder in reversed(test_file.parents) if folder.is_relative_to(self.project)
        ]
        return [path for path in above if path.is_file()]

    def pytest_paths(self, test_file: Path) -> list[Path]:
        """What pytest puts on the import path: its `pythonpath` setting, and the base of each file that it loads."""
        bases = []
        for path in [*self.conftests(test_file), test_file]:
            bases.append(next(folder for folder in path.parents if not (folder / "__init__.py").exists()))
        folders = [folder for folder in test_file.parents if folder.is_relative_to(self.project)]
        found = ((folder, options) for folder in folders if (options := _pytest_options(folder)) is not None)
        folder, options = next(found, (self.project, {}))
        configured = options.get("pythonpath", [])
        entries = configured.split() if isinstance(configured, str) else configured
        return [(folder / entry).resolve() for entry in entries] + (
            [] if "importlib" in str(options.get("addopts")) else bases
        )

    def existing_tests(self) -> list[Path]:
        """Test files that name the module first, then those that only name its package."""
        tests = [path for path in self._files if is_test(path) and path.name != "conftest.py"]
        direct = self._mentioning(tests, self.module.rpartition(".")[2])
        return list(dict.fromkeys(direct + self._mentioning(tests, self.module.partition(".")[0])))[:MOST_TEST_FILES]

    def call_sites(self) -> list[Path]:
        others = [path for path in self._files if not is_test(path) and path != self.source]
        return self._mentioning(others, self.module.rpartition(".")[2])[:MOST_CALL_SITES]

    def _mentioning(self, paths: list[Path], name: str) -> list[Path]:
        statement = re.compile(rb"^\s*(from|import) .*\b" + re.escape(name.encode()) + rb"\b", re.MULTILINE)
        return [p for p in paths if p.stat().st_size < LARGEST_SOURCE and statement.search(p.read_bytes())]


def _pytest_options(folder: Path) -> Mapping[str, Any] | None:
    for name, section in PYTEST_SETTINGS:
        with contextlib.suppress(OSError, ValueError, KeyError, configparser.Error):
            text = (folder / name).read_text(encoding="utf-8-sig")
            if name.endswith(".toml"):
                options = functools.reduce(operator.getitem, section.split("."), tomllib.loads(text))
                return dict(options.get("ini_options", options))
            parser = configparser.ConfigParser(interpolation=None)
            parser.read_string(text)
            return parser[section]
    return None


def _parses(code: str) -> bool:
    try:
        ast.parse(code)
    except SyntaxError:
        return False
    return True
