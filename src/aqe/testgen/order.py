"""What to generate, and which language's part does it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from aqe.runner.control import Control

if TYPE_CHECKING:
    from aqe.testgen.language import Language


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


def language_for(order: Order, control: Control) -> "Language":
    from aqe.testgen.python.language import Python

    return Python(order, control)
