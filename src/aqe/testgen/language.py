"""What a language supplies to the generator. The search, selection, shrinking and learning are not its concern."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from aqe.testgen.cases import Node
from aqe.testgen.plan import PlannedTest
from aqe.testgen.scripts import Script
from aqe.testgen.subject import Subject
from aqe.testgen.trials import Fact
from aqe.testgen.workers import Launch, Message


@dataclass(frozen=True)
class Verdict:
    """A real runner's word on a file. `failures` are by (test, row); `missing` branches are (line, next line)."""

    tests: int
    failures: Mapping[tuple[str, int], str]
    branch_coverage: float
    missing: Sequence[tuple[int, int]]
    merged: int = 0  # new cases that share a test with another


class Language(Protocol):
    framework: str
    module: str
    comment: str
    """What starts a comment line."""
    reserved: Container[str]
    """Names that a test's variables must not take."""

    def launch(self, *, twin: bool) -> Launch:
        """A worker. The twin differs in all that a test must not rely on: clock, time zone, paths and hash order."""

    def accept(self, greeting: Message) -> Subject:
        """Read a worker's greeting, or raise `ProjectError` with the reason that the module did not load."""

    def test_files(self) -> list[Path]:
        """Where the module's tests may go, the best place first."""

    def existing_tests(self) -> list[Path]:
        """The project's test files that may exercise the module."""

    def call_sites(self) -> list[Path]:
        """Other source files that use the module."""

    def program(self, script: Script) -> Message:
        """The script as the worker runs it."""

    def check(self, fact: Fact) -> str:
        """The fact as code that the worker runs after a program."""

    def show(self, script: Script, drives: Sequence[str]) -> str:
        """The script as a person would type it."""

    def round_trip(self, original: Node, restored: Node) -> Node:
        """An expression that is true if the two are equal."""

    def write(self, tests: Sequence[PlannedTest], path: Path, earlier: str, dropped: Container[str]) -> str:
        """The formatted file: the tests of the `earlier` text that are not `dropped`, and then the new ones."""

    def test_names(self, text: str) -> list[str]:
        """The tests in a file that `write` made."""

    def verify(self, draft: Path, beside: Sequence[Path]) -> Verdict:
        """Run the file with the project's own runner, in fresh processes. Coverage counts the files `beside` it."""
