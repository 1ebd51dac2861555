"""Formats a test file with ruff, by the project's ruff or black settings."""

import tomllib
from pathlib import Path
from typing import Any

from ruff import find_ruff_bin  # type: ignore[import-untyped]

from aqe.runner.control import Control
from aqe.runner.process import run


def formatted(text: str, path: Path, project: Path, control: Control) -> str:
    for settings in (_black_settings(path, project), ["--isolated"]):  # the project's may be for another ruff
        result = text
        # UP017 would bring in `datetime.UTC`, which Python 3.10 lacks.
        for command in (["check", "--fix-only", "--extend-select=I,F401", "--ignore=UP017"], ["format"]):
            argv = [
                find_ruff_bin(),
                *command,
                "--no-cache",
                "--quiet",
                "--no-force-exclude",
                f"--stdin-filename={path}",
                *settings,
            ]
            done = run(argv, cwd=project, timeout=30, control=control, stdin=result.encode())
            if done.code:
                break
            result = done.stdout
        else:
            return result.replace("\r\n", "\n")
    return text


def _black_settings(path: Path, project: Path) -> list[str]:
    """ruff finds its own settings; black's are passed as overrides."""
    files = [folder / "pyproject.toml" for folder in path.parents if folder.is_relative_to(project)]
    for file in filter(Path.is_file, files):
        try:
            black: dict[str, Any] | None = (
                tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool", {}).get("black")
            )
        except ValueError:
            break
        if black is not None:
            black = {key.replace("_", "-"): value for key, value in black.items()}
            quotes = "preserve" if black.get("skip-string-normalization") else "double"
            return [f"--line-length={black.get('line-length', 88)}", f"--config=format.quote-style='{quotes}'"]
    return []
