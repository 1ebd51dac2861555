"""`aqe test run` and `aqe test import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aqe.cli.frame import Json, perform, say, typed_path

if TYPE_CHECKING:
    from aqe.models.analysis import Executed, Imported

GROUP = "test"
commands = typer.Typer()


@commands.command("run")
def run(
    paths: Annotated[list[str] | None, typer.Argument(help="Test files, folders or FILE::TEST ids.")] = None,
    changed_since: Annotated[
        str | None, typer.Option(metavar="REV", help="Only tests that changes can affect.")
    ] = None,
    budget: Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop after this long.")] = None,
    fail_fast: Annotated[bool, typer.Option("--fail-fast", "-x", help="Stop at the first failure.")] = False,
    as_json: Json = False,
) -> None:
    """Run the project's tests. With --budget or --fail-fast, the likeliest to fail go first."""
    from aqe.handlers.analysis import execute

    ids = (path.partition("::") for path in paths or ())
    arguments = {
        "paths": [f"{typed_path(Path(file))}{separator}{name}" for file, separator, name in ids],
        "changed_since": changed_since,
        "budget_seconds": budget,
        "fail_fast": fail_fast,
    }
    if not perform(execute, arguments, as_json=as_json, show=_show_run).ok:
        raise typer.Exit(1)


@commands.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="JUNIT...", help="JUnit XML reports, oldest first.")],
    as_json: Json = False,
) -> None:
    """Add CI results to the history from which the test order is learned."""
    from aqe.handlers.analysis import import_history

    perform(import_history, {"files": [typed_path(file) for file in files]}, as_json=as_json, show=_show_import)


def _show_run(result: "Executed") -> None:
    for failure in result.failures:
        say(f"FAILED {failure.id}" + (f" (at {failure.raised_at})" if failure.raised_at else ""), "bold red")
        say(failure.message)
        if failure.flaky:
            say(f"This test is known to be flaky ({failure.flaky}).", "yellow")
        for note in failure.similar_failures:
            say(f"Seen before: {note.content}", "cyan")
        say()
    if result.failures_left_out:
        say(f"... and {result.failures_left_out} more.")
    say(result.summary.partition("\n")[0], "green" if result.ok else "red")


def _show_import(result: "Imported") -> None:
    counts = f"{result.passed} passed, {result.failed} failed, {result.errors} errors, {result.skipped} skipped"
    say(f"Read {result.tests} tests: {counts}.")
    say(f"Reports added to the history: {result.reports - result.already_imported} of {result.reports}.")
