"""Where things are in a JavaScript project: a file's package, its tests, and its users."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from aqe.testgen.order import LARGEST_SOURCE, SCRIPT_ENDINGS, files_in

TEST_FILE = re.compile(r"\.(test|spec)\.[cm]?[jt]sx?$|/__tests__/")
TEST_FOLDERS = ("__tests__", "tests", "test", "spec")
MOST_CALL_SITES, MOST_TEST_FILES = 10, 30


@dataclass(frozen=True)
class Layout:
    project: Path
    source: Path
    test_folders: Sequence[str]

    @cached_property
    def packages(self) -> list[Path]:
        """The folders with a package.json around the source, the nearest first."""
        inside = [folder for folder in self.source.parents if folder.is_relative_to(self.project)]
        return [folder for folder in inside if (folder / "package.json").is_file()] or [self.project]

    @cached_property
    def _files(self) -> list[Path]:
        return list(files_in(self.packages[0], SCRIPT_ENDINGS))

    @cached_property
    def _tests(self) -> list[Path]:
        return [path for path in self._files if TEST_FILE.search(f"/{path.relative_to(self.packages[0])}")]

    def test_files(self, ending: str) -> list[Path]:
        """Named and placed like most of the package's tests; without any, as its runner's settings suggest."""
        spec = sum(".spec." in path.name for path in self._tests)
        says_spec = "spec" in self._settings and not re.search(r"[.(|{,]test\b(?!/)", self._settings)
        word = "spec" if spec > len(self._tests) / 2 or (says_spec and not self._tests) else "test"
        endings = ("", ".generated", *(f".generated-{number}" for number in range(2, 10)))
        return [self._folder() / f"{self.source.stem}{each}.{word}{ending}" for each in endings]

    @cached_property
    def _settings(self) -> str:
        """What the runner's configuration says about where tests are."""
        root = self.packages[0]
        files = [root / "package.json", *root.glob("jest.config.*"), *root.glob("vite*.config.*")]
        text = "".join(path.read_text(encoding="utf-8-sig", errors="replace") for path in files if path.is_file())
        return " ".join(re.findall(r"\b(?:testMatch|testRegex|roots|include)\W*:\s*(\[[^\]]*|.*)", text))

    def _folder(self) -> Path:
        root = self.packages[0]
        inner = self.source.parent.relative_to(root).parts
        mirrored = inner[1:] if inner[:1] in (("src",), ("lib",)) else inner
        if self.test_folders:
            return self.project.joinpath(self.test_folders[0], *mirrored)
        homes = Counter(_home(path.relative_to(root)) for path in self._tests)
        named = next((name for name in TEST_FOLDERS if re.search(rf"[/'\"]{name}[/'\"]", self._settings)), "")
        home = homes.most_common(1)[0][0] if homes else named
        if home == "__tests__" and not (root / home).is_dir():
            return self.source.parent / home
        return root.joinpath(home, *mirrored) if home else self.source.parent

    def existing_tests(self) -> list[Path]:
        return self._importing(self._tests)[:MOST_TEST_FILES]

    def call_sites(self) -> list[Path]:
        others = sorted(set(self._files) - {self.source, *self._tests})
        return self._importing(others)[:MOST_CALL_SITES]

    def _importing(self, paths: list[Path]) -> list[Path]:
        names = [re.escape(self.source.stem)]
        if self.source.stem == "index":
            names += [re.escape(self.source.parent.name), r"\.\.?"]
        statement = re.compile(rf"""(from|require\(|import\()\s*["'](.*/)?({"|".join(names)})(\.\w+|/)?["']""".encode())
        return [path for path in paths if path.stat().st_size < LARGEST_SOURCE and statement.search(path.read_bytes())]


def _home(test: Path) -> str:
    """The folder of tests that holds the file, or nothing if it lies beside its source."""
    for depth, name in enumerate(test.parts, 1):
        if name in TEST_FOLDERS:
            is_unit = test.parts[depth : depth + 1] == ("unit",)
            return name if name == "__tests__" else "/".join(test.parts[: depth + is_unit])
    return ""
