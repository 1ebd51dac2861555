"""Memories as JSON Lines: what `patterns export` writes and `patterns import` reads."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from aqe.errors import InputError
from aqe.models import parse
from aqe.models.memory import MAX_MEMORY, PatternRow, StoreRequest
from aqe.reasoning.remember import Stored, store_batches
from aqe.storage import memories
from aqe.storage.database import Database
from aqe.storage.memories import Memory, NewMemory
from aqe.storage.redaction import without_secret_entries
from aqe.storage.semantic import Indexes

_LONGEST_LINE = 1_000_000
_BATCH = 128
_EXPORTED_ROW = re.compile(rb'\{"id": ".*?", "type": "(?:pattern|reasoning_memory|skill)", ')


def new_memory(request: StoreRequest, **overrides: Any) -> NewMemory:
    if request.metadata and len(json.dumps(request.metadata, default=_refuse_value)) > MAX_MEMORY:
        raise InputError(f"metadata is longer than {MAX_MEMORY:,} characters as JSON.", "Store less of it.")
    fields = {name: getattr(request, name) for name in StoreRequest.model_fields}
    return NewMemory(**fields | {"metadata": without_secret_entries(request.metadata)} | overrides)


def _refuse_value(value: object) -> None:
    raise InputError(f"metadata holds a {type(value).__name__}, which is not JSON.", "Convert it to text or a number.")


class Row(NamedTuple):
    memory: NewMemory
    superseded_by: str | None


def read_rows(path: Path) -> Iterator[Row]:
    number = 0
    texts: dict[str, int] = {}
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE + 1), ""), 1):  # noqa: B007
                if line.strip():
                    row = _from_line(line, f"import:{path.name}")
                    key, text = row.memory.id, hash(row.memory.pattern)
                    if key and texts.setdefault(key, text) != text:
                        raise InputError(f"An earlier line gives the id {key} to other text.", "Give each its own id.")
                    yield row
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text.", "Save it as UTF-8. Nothing was imported.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.", "Check the path.") from None
    except InputError as error:
        raise InputError(f"{path}, line {number}: {error.cause}", f"{error.remedy} Nothing was imported.") from None


def _from_line(line: str, origin: str) -> Row:
    remedy = 'Write one JSON object a line, such as {"pattern": "..."}.'
    if len(line) > _LONGEST_LINE:
        raise InputError(f"It is longer than {_LONGEST_LINE:,} characters.", remedy)
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not JSON ({error}).", remedy) from None
    if not isinstance(fields, dict):
        raise InputError("It is not a JSON object.", remedy)
    row = parse(PatternRow, fields)
    created = row.created_at and row.created_at.replace(tzinfo=row.created_at.tzinfo or UTC)
    memory = new_memory(
        row,
        id=None if row.id is None else str(row.id),
        created_at=round(created.timestamp() * 1000) if created else None,
        type=row.type,
        usage_count=row.usage_count,
        success_rate=row.success_rate,
        origin=origin,
    )
    return Row(memory, row.superseded_by)


def store_all(indexes: Indexes, rows: Iterable[NewMemory]) -> Iterator[Stored]:
    """Store rows in short transactions, so that other writers get their turn and an interrupted run can resume."""
    remaining = iter(rows)
    return store_batches(indexes, iter(lambda: list(itertools.islice(remaining, _BATCH)), []))


def mark_superseded(database: Database, successors: Mapping[str, str]) -> None:
    """Dates cannot tell which of two statements is current, since an old one may have been stated again.

    Where this store has already settled it the other way, its own word stands.
    """
    with database.write() as connection:
        found = memories.get(connection, {*successors, *successors.values()})
        for old, new in successors.items():
            if old != new and old in found and new in found and found[new].superseded_by != old:
                memories.supersede(connection, old, new, 1.0)


def export(database: Database, path: Path) -> int:
    """Write every live memory. The file appears whole or not at all, and replaces only an earlier export."""
    draft, count, last = path.parent / f".{path.name}.part", 0, ""
    try:
        if path.exists() and not _is_export(path):
            raise InputError(f"{path} exists, and is not an earlier export.", "Choose another name.")
        with draft.open("w", encoding="utf-8", newline="\n") as file, database.read() as connection:
            while batch := memories.after(connection, last, 1000):
                file.writelines(json.dumps(_to_row(memory), ensure_ascii=False) + "\n" for memory in batch)
                count, last = count + len(batch), batch[-1].id
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.", "Choose another place.") from None
    finally:
        draft.unlink(missing_ok=True)
    return count


def _is_export(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4096)
    return not start or bool(_EXPORTED_ROW.match(start))


def _to_row(memory: Memory) -> dict[str, Any]:
    row = {
        "id": memory.id,
        "type": memory.type,
        "title": memory.title,
        "description": memory.description,
        "pattern": memory.pattern,
        "domain": memory.domain,
        "framework": memory.framework,
        "agentId": memory.agent_id,
        "confidence": memory.confidence,
        "usageCount": memory.usage_count,
        "successRate": memory.success_rate,
        "supersededBy": memory.superseded_by,
        "metadata": memory.metadata,
        "createdAt": datetime.fromtimestamp(memory.created_at / 1000, UTC).isoformat(timespec="milliseconds"),
        "ttl": memory.expires_at and (memory.expires_at - memory.created_at) / 1000,
    }
    return {name: value for name, value in row.items() if value is not None}
