"""`aqe init` and `aqe doctor`."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aqe.cli.frame import Json, open_app, progress, say
from aqe.errors import AqeError
from aqe.integrations import Client

if TYPE_CHECKING:
    from aqe.app import App
    from aqe.integrations.setup import Change

commands = typer.Typer()

_MARKS = {"ok": ("✓", None), "note": ("!", "yellow"), "fault": ("✗", "red")}


@commands.command()
def init(
    client: Annotated[list[Client] | None, typer.Option(help="Set up only this one. May be repeated.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take the set-up out again. The database stays.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show each change in full, and make none.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Set up Claude Code, VS Code and Cursor for this project."""
    from aqe.integrations import setup
    from aqe.storage.legacy import find_legacy_files

    with open_app() as app:
        changes = setup.plan(app.settings, client or list(Client), undo=undo)
        sources = [] if undo else find_legacy_files(app.settings.project)
        if not as_json:
            _show_plan(app, changes, sources, dry_run)
        imports = []
        if not dry_run and (changes or sources):
            if not (yes or as_json) and sys.stdin.isatty():
                typer.confirm("Go ahead?", default=True, abort=True)
            setup.apply(app.settings, changes)
            imports = [_import(app, source) for source in sources]
    if as_json:
        files = [{"file": change.name, "action": change.action} for change in changes]
        print(json.dumps({"changes": files, "imports": imports, "applied": not dry_run}, indent=2))
        return
    for done in imports:
        taken = f"{sum(done.get('taken', {}).values()):,} rows imported; `aqe db import` on it lists what was left"
        say(f"{done['file']}: {done.get('error', taken)}")
    if changes and not dry_run:
        say("Done." if undo else "Done. Restart your client and approve the agentic_qe server. `aqe doctor` checks it.")


def _show_plan(app: "App", changes: "Sequence[Change]", sources: Sequence[Path], in_full: bool) -> None:
    say(f"In {app.settings.project}:" if changes or sources else "There is nothing to change.", "bold")
    for change in changes:
        say(f"  {change.action:7}{change.name} ({change.purpose})")
        if in_full:
            say(change.diff() + "\n", "dim")
    for source in sources:
        say(f"  import {os.path.relpath(source, app.settings.project)} (another tool's memory, which stays as it is)")


def _import(app: "App", source: Path) -> dict[str, Any]:
    """One unreadable old store does not spoil the set-up."""
    from aqe.handlers.database import import_database

    try:
        with progress() as control:
            report = import_database.call(app, {"file": str(source)}, control).model_dump(mode="json")
    except AqeError as error:
        report = {"error": str(error)}
    return {**report, "file": os.path.relpath(source, app.settings.project)}


@commands.command()
def doctor(as_json: Json = False) -> None:
    """Check the installation.

    It checks the interpreter, runners, model, database and clients, and exits 1 on a fault.
    """
    from aqe.integrations.doctor import diagnose

    with open_app() as app:
        diagnosis = diagnose(app)
    if as_json:
        print(diagnosis.model_dump_json(indent=2))
    else:
        for check in diagnosis.checks:
            mark, style = _MARKS[check.state]
            say(f"{mark} {check.name:12}{check.detail}", style)
            if check.remedy:
                say(f"{'':14}{check.remedy}")
    if not diagnosis.ok:
        raise typer.Exit(1)
