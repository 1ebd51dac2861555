"""Checking an installation. Each fault comes with its remedy, and nothing in the project is changed."""

import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from aqe.app import App
from aqe.errors import AqeError
from aqe.handlers import database
from aqe.integrations import Client, setup
from aqe.models.overview import Check, Diagnosis
from aqe.rules import read_rules
from aqe.runner import node, process
from aqe.runner.interpreter import find_python

_PROBE = """
import importlib.util, json, platform
print(json.dumps([platform.python_version(), importlib.util.find_spec("pytest") is not None]))
"""
_PYTHON_MARKS = ("*.py", "*/*.py", "src/*/*.py", "pyproject.toml")


def diagnose(app: App) -> Diagnosis:
    areas: dict[str, Callable[[App], Iterator[Check]]] = {
        "project": _project,
        "python": _python,
        "javascript": _javascript,
        "model": _model,
        "database": _database,
        "clients": _clients,
    }
    checks: list[Check] = []
    for name, examine in areas.items():
        try:
            checks.extend(examine(app))
        except AqeError as error:
            checks.append(Check(name=name, state="fault", detail=error.cause, remedy=error.remedy))
    return Diagnosis(ok=all(check.state != "fault" for check in checks), checks=checks)


def _project(app: App) -> Iterator[Check]:
    read_rules(app.settings.project)
    yield Check(name="project", state="ok", detail=str(app.settings.project))
    if not shutil.which("git"):
        yield Check(name="git", state="note", detail="git is not on PATH.", remedy="Install it to work on changes.")


def _python(app: App) -> Iterator[Check]:
    project = app.settings.project
    python = find_python(project, app.settings.python)
    # From the root folder, so that no module of the project stands in for one of the standard library.
    probe = process.run([python, "-c", _PROBE], cwd=Path(project.anchor), timeout=30)
    try:
        version, has_pytest = json.loads(probe.stdout.splitlines()[-1])
    except (IndexError, ValueError, TypeError):
        detail = f"{python} does not run as Python 3. {probe.stderr.strip()[-200:]}"
        yield Check(name="python", state="fault", detail=detail, remedy="Make the .venv again, or set AQE_PYTHON.")
        return
    yield Check(name="python", state="ok", detail=f"Python {version} at {python}")
    if has_pytest:
        yield Check(name="pytest", state="ok", detail="installed")
    else:
        needed = any(any(project.glob(mark)) for mark in _PYTHON_MARKS)
        yield Check(
            name="pytest",
            state="fault" if needed else "note",
            detail="pytest is not installed in that interpreter.",
            remedy=f"Run `{python} -m pip install pytest`, or set AQE_PYTHON to the project's interpreter.",
        )


def _javascript(app: App) -> Iterator[Check]:
    project = app.settings.project
    if not (project / "package.json").exists():
        return
    if framework := node.detect_js_framework(project):
        program = node.package_command(project, framework)[0]
        version = process.run([program, "--version"], cwd=project, timeout=30).stdout.strip()
        yield Check(name="javascript", state="ok", detail=f"{framework} on Node.js {version}")
    else:
        detail = "package.json names neither jest nor vitest."
        yield Check(name="javascript", state="note", detail=detail, remedy="Install one to test JavaScript.")


def _model(app: App) -> Iterator[Check]:
    (vector,) = app.embedder.embed(["Is the model working?"])
    yield Check(name="model", state="ok", detail=f"{app.embedder.name}, {len(vector)} dimensions")


def _database(app: App) -> Iterator[Check]:
    for check in database.check.call(app, {}).checks:
        yield Check(name=check.name, state="ok" if check.ok else "fault", detail=check.detail, remedy=check.remedy)


def _clients(app: App) -> Iterator[Check]:
    entries = {client: entry for client in Client if (entry := setup.configured_server(app.settings, client))}
    if not entries:
        remedy = "Run `aqe init`, unless you use the plugin or a set-up outside the project."
        yield Check(name="clients", state="note", detail="No file in the project starts the server.", remedy=remedy)
    for client, entry in entries.items():
        file, command = setup.SERVER_FILES[client][0], str(entry.get("command", ""))
        if command and "$" not in command and not shutil.which(command):
            detail = f"{file} starts {command}, which was not found."
            yield Check(name=client, state="fault", detail=detail, remedy="Run `aqe init`, or correct that entry.")
        else:
            yield Check(name=client, state="ok", detail=f"set up in {file}")
    if Client.CLAUDE in entries and not setup.has_hooks(app.settings):
        detail = f"{setup.HOOKS_FILE} lacks the current hooks, so lessons are not recalled by themselves."
        yield Check(name="hooks", state="note", detail=detail, remedy="Run `aqe init`.")
