"""`aqe db`: looking after the store."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aqe.cli.frame import Json, perform, say, table, typed_path
from aqe.cli.patterns import show_notice

if TYPE_CHECKING:
    from aqe.models import database as models

GROUP = "db"
commands = typer.Typer()


@commands.command()
def check(as_json: Json = False) -> None:
    """Check the database, its indexes and its backups."""
    from aqe.handlers import database

    if not perform(database.check, {}, as_json=as_json, show=_show_checks).ok:
        raise typer.Exit(1)


def _show_checks(result: "models.CheckResult") -> None:
    for each in result.checks:
        say(
            f"{'ok' if each.ok else 'FAIL':4}  {each.name:9}  {each.detail} {each.remedy or ''}".rstrip(),
            None if each.ok else "red",
        )


@commands.command()
def backup(
    file: Annotated[Path | None, typer.Argument(help="Where to write it; by default, your data folder.")] = None,
    list_only: Annotated[bool, typer.Option("--list", help="List the backups, and take none.")] = False,
    as_json: Json = False,
) -> None:
    """Copy the store to an SQLite file. It is safe while servers are running."""
    from aqe.handlers import database

    if list_only:
        perform(database.list_backups, {}, as_json=as_json, show=_show_backups)
    else:
        arguments = {"file": typed_path(file)}
        perform(database.backup, arguments, as_json=as_json, show=lambda result: say(f"Backed up to {result.file}"))


def _show_backups(result: "models.BackupList") -> None:
    for each in result.backups:
        say(f"{each.made_at.astimezone():%Y-%m-%d %H:%M}  {each.bytes / 1e6:7.1f} MB  {each.file}")
    if not result.backups:
        say("There is no backup yet. `aqe db backup` takes one.")


@commands.command()
def restore(
    file: Annotated[Path | None, typer.Argument(help="A backup or an aqe.db; by default, the latest backup.")] = None,
    as_json: Json = False,
) -> None:
    """Replace the store's contents with a backup's. What it held is backed up first."""
    from aqe.handlers import database

    perform(database.restore, {"file": typed_path(file)}, as_json=as_json, show=_show_restored)


def _show_restored(result: "models.RestoreResult") -> None:
    say(f"Restored {result.restored_from}")
    if result.former_contents:
        say(f"What the store held before is in {result.former_contents}")


@commands.command("rebuild-index")
def rebuild_index(as_json: Json = False) -> None:
    """Make the indexes again, and embed what a new model has not. If stopped, it resumes."""
    from aqe.handlers import database

    perform(database.rebuild_index, {}, as_json=as_json, show=_show_rebuilt)


def _show_rebuilt(result: "models.RebuildResult") -> None:
    say(f"Indexed {result.memories:,} memories, and made {result.embedded:,} vectors.")
    show_notice(result.notice)


@commands.command("import")
def import_database(
    file: Annotated[Path, typer.Argument(help="Such as .agentic-qe/memory.db or .swarm/memory.db.")],
    as_json: Json = False,
) -> None:
    """Copy in a database of the TypeScript agentic-qe, claude-flow or AgentDB."""
    from aqe.handlers import database

    perform(database.import_database, {"file": typed_path(file)}, as_json=as_json, show=_show_imported)


def _show_imported(result: "models.LegacyImportResult") -> None:
    names = dict.fromkeys([*result.taken, *result.left])
    if names:
        table(("Table", "Taken", "Left"), ((name, result.taken.get(name, 0), result.left.get(name)) for name in names))
    say(f"Took {sum(result.taken.values()):,} rows; {result.already_present:,} had been taken before.")
