"""Looking after the store."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from aqe.models import Request, Result


class NoArguments(Request):
    pass


class OptionalFile(Request):
    file: Annotated[str, Field(min_length=1)] | None = None


class Check(Result):
    name: str
    ok: bool
    detail: str
    remedy: str | None


class CheckResult(Result):
    ok: bool
    checks: list[Check]


class BackupResult(Result):
    file: str


class BackupEntry(Result):
    file: str
    made_at: datetime
    reason: str
    bytes: int


class BackupList(Result):
    backups: list[BackupEntry]


class RestoreResult(Result):
    restored_from: str
    former_contents: str | None


class RebuildResult(Result):
    memories: int
    embedded: int
    notice: str | None


class LegacyImportResult(Result):
    taken: dict[str, int]
    already_present: int
    left: dict[str, str]
