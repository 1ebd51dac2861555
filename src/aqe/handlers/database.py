"""Looking after the store. None of these is a tool: they are for the person who owns the data."""

from aqe.app import App
from aqe.errors import InputError
from aqe.handlers.operation import operation
from aqe.models.database import (
    BackupEntry,
    BackupList,
    BackupResult,
    Check,
    CheckResult,
    LegacyImportResult,
    NoArguments,
    OptionalFile,
    RebuildResult,
    RestoreResult,
)
from aqe.models.memory import FileRequest
from aqe.runner.control import Control


@operation("db_check", read_only=True, tool=False)
def check(app: App, request: NoArguments, control: Control) -> CheckResult:
    """Check the database, its indexes and its backups."""
    from aqe.storage import integrity

    checks = [Check.model_validate(each) for each in integrity.check(app.indexes)]
    return CheckResult(ok=all(each.ok for each in checks), checks=checks)


@operation("db_backup", tool=False)
def backup(app: App, request: OptionalFile, control: Control) -> BackupResult:
    """Copy the store, from either engine, to an SQLite file: by default a new one in the backup folder."""
    from aqe.storage import backups

    if not app.database.exists():
        raise InputError(f"{app.database.name} does not exist yet.", "There is nothing to back up.")
    if request.file is None:
        return BackupResult(file=str(backups.back_up(app.database, "manual")))
    target = app.settings.project / request.file
    if target.exists():
        raise InputError(f"{target} already exists.", "Give the backup a new name.")
    backups.copy_to(app.database, target)
    return BackupResult(file=str(target))


@operation("db_backups", read_only=True, tool=False)
def list_backups(app: App, request: NoArguments, control: Control) -> BackupList:
    """The backups of this store, newest first."""
    from aqe.storage import backups

    return BackupList(
        backups=[
            BackupEntry(file=str(each.path), made_at=each.made_at, reason=each.reason, bytes=each.path.stat().st_size)
            for each in backups.list_backups(app.database)
        ]
    )


@operation("db_restore", destructive=True, tool=False)
def restore(app: App, request: OptionalFile, control: Control) -> RestoreResult:
    """Replace the store's contents with a backup's, by default the latest. What it held is kept."""
    from aqe.storage import backups

    if request.file is not None:
        source = app.settings.project / request.file
    elif latest := backups.latest(app.database):
        source = latest.path
    else:
        raise InputError(f"There is no backup in {backups.folder_of(app.database)}.", "Name the file to restore.")
    former = backups.restore(app.database, source)
    return RestoreResult(restored_from=str(source), former_contents=str(former) if former else None)


@operation("db_rebuild_index", idempotent=True, tool=False)
def rebuild_index(app: App, request: NoArguments, control: Control) -> RebuildResult:
    """Make the indexes again from the stored text, and embed what lacks a vector from the current model."""
    from aqe.storage import integrity

    indexed, embedded = integrity.rebuild_full_text(app.database, control), 0
    for index in app.indexes.all().values():
        if app.embedder.ready(wait=None):
            embedded += index.embed_waiting(lambda done, total: control.progress(done, total, "Embedding"))
        control.progress(0, None, "Building the vector index")
        with app.database.read() as connection:
            index.search.prepare(connection, rebuild=True)
    return RebuildResult(memories=indexed, embedded=embedded, notice=app.embedder.problem)


@operation("db_import", idempotent=True, tool=False)
def import_database(app: App, request: FileRequest, control: Control) -> LegacyImportResult:
    """Copy in a database of the TypeScript agentic-qe, claude-flow or AgentDB. The file itself is never written."""
    from aqe.reasoning.legacy_import import LegacyImport

    types = [kind.name for kind in app.registry.types()]
    source = app.settings.project / request.file
    report = LegacyImport(app.bank.indexes, app.settings.project_key, types, control).run(source)
    left: dict[str, list[str]] = {}
    for (table, reason), count in report.left.items():
        left.setdefault(table, []).append(f"{count:,} {reason}")
    return LegacyImportResult(
        taken=dict(report.taken),
        already_present=report.already_present,
        left={table: "; ".join(reasons) for table, reasons in left.items()},
    )
