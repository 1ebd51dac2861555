"""Running the linter that a project has configured: ruff, flake8, pylint or ESLint. None may change a file."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from aqe.analysis.findings import Finding
from aqe.analysis.tree import JAVASCRIPT, PYTHON, Tree
from aqe.errors import ProjectError
from aqe.runner.control import Control
from aqe.runner.interpreter import find_python
from aqe.runner.node import package_command
from aqe.runner.process import run

FILES_IN_A_COMMAND = 500
_LIKELY_BUG = re.compile(r"F(8[23]|[67])|E9|E\d{4}|B\d|invalid-syntax|no-undef")
_FLAKE8_ROW = re.compile(r"^(.+?):(\d+):\d+: (\w+) (.*)$", re.MULTILINE)

Row = tuple[str, int, str, str]  # file, line, rule, message


@dataclass(frozen=True)
class Linter:
    name: str
    command: list[str]
    read: Callable[[str], Iterable[Row]]


@dataclass
class Lint:
    """`problems` says why some code was not linted, in which case the findings are not all there are."""

    findings: list[Finding] = field(default_factory=list)
    linters: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def lint(tree: Tree, paths: list[str], python: str | None, control: Control) -> Lint:
    result = Lint()
    for endings in (PYTHON, JAVASCRIPT):
        if files := [path for path in paths if path.endswith(endings)]:
            try:
                linter = _python_linter(tree, python) if endings is PYTHON else _eslint(tree)
                result.findings += run_linter(tree, linter, files, control)
                result.linters.append(linter.name)
            except ProjectError as error:
                result.problems.append(str(error))
    return result


def run_linter(tree: Tree, linter: Linter, files: list[str], control: Control) -> Iterator[Finding]:
    for start in range(0, len(files), FILES_IN_A_COMMAND):
        yield from _run(tree, linter, files[start : start + FILES_IN_A_COMMAND], control)


def _run(tree: Tree, linter: Linter, files: list[str], control: Control) -> Iterator[Finding]:
    command = linter.command + [f"./{file}" for file in files]
    finished = run(command, cwd=tree.root, timeout=tree.rules.tests.timeout_seconds, control=control)
    if finished.code and not (linter.name == "eslint" and finished.code == 1 and finished.stdout.startswith("[")):
        output = (finished.stderr or finished.stdout).strip()[-400:]
        raise ProjectError(f"{linter.name} could not run: {output}\n", "Install it, or mend its configuration.")
    try:
        rows = list(linter.read(finished.stdout))
    except ValueError as error:
        raise ProjectError(f"The output of {linter.name} cannot be read: {error}.", "Run it by hand.") from error
    for file, line, rule, message in rows:
        path = (tree.root / file).relative_to(tree.root).as_posix()
        yield Finding("lint", rule, path, line, message[:300], 2.5 if _LIKELY_BUG.match(rule) else 1.0, message[:80])


def _python_linter(tree: Tree, chosen: str | None) -> Linter:
    settings = "\n".join(tree.text(name) for name in ("pyproject.toml", "setup.cfg", "tox.ini"))

    def configured(name: str, *files: str) -> bool:
        return bool(re.search(rf"^\[(tool\.)?{name}\b", settings, re.MULTILINE)) or any(f in tree.files for f in files)

    python = find_python(tree.root, chosen)
    uses_ruff = configured("ruff", "ruff.toml", ".ruff.toml")
    if not uses_ruff and configured("flake8", ".flake8"):
        return Linter("flake8", [str(python), "-B", "-m", "flake8", "--exit-zero", "--format=default"], _flake8_rows)
    if not uses_ruff and configured("pylint", ".pylintrc", "pylintrc"):
        options = ["--exit-zero", "--output-format=json", "--persistent=n"]
        return Linter("pylint", [str(python), "-B", "-m", "pylint", *options], _pylint_rows)
    own = Path(python).with_name("ruff")
    # -P keeps a ruff.py in the project from standing in for ours.
    command = [str(own)] if own.exists() else [sys.executable, "-P", "-m", "ruff"]
    command += ["check", "--exit-zero", "--no-fix", "--no-fix-only", "--no-cache", "--force-exclude"]
    command.append("--output-format=json")
    if uses_ruff:
        return Linter("ruff", command, ruff_rows)
    return Linter("ruff (no linter is configured: errors only)", [*command, "--isolated", "--select=E9,F"], ruff_rows)


def _eslint(tree: Tree) -> Linter:
    flat = any(tree.root.glob("eslint.config.*"))
    if not (flat or any(tree.root.glob(".eslintrc*")) or "eslintConfig" in tree.text("package.json")):
        raise ProjectError("JavaScript was not linted: ESLint is not configured.", "Add an eslint.config.js.")
    return Linter("eslint", [*package_command(tree.root, "eslint"), "--format=json"], eslint_rows)


def ruff_rows(output: str) -> Iterator[Row]:
    for row in json.loads(output):
        yield row["filename"], row["location"]["row"], row["code"] or "invalid-syntax", row["message"]


def _flake8_rows(output: str) -> Iterator[Row]:
    for file, line, rule, message in _FLAKE8_ROW.findall(output):
        yield file, int(line), rule, message


def _pylint_rows(output: str) -> Iterator[Row]:
    for row in json.loads(output):
        yield row["path"], row["line"], row["message-id"], row["message"]


def eslint_rows(output: str) -> Iterator[Row]:
    for file in json.loads(output):
        for row in file["messages"]:
            # A message with no line only says that the configuration leaves the file out.
            if row.get("line"):
                rule = row.get("ruleId") or ("invalid-syntax" if row.get("fatal") else "unused-directive")
                yield file["filePath"], row["line"], rule, row["message"]
