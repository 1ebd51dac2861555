"""Other tools' patterns and skills, as memories. A table is known by its columns, since the tools reuse names."""

from collections.abc import Callable
from typing import Any

from aqe.models.memory import MAX_MEMORY
from aqe.storage.legacy import Row
from aqe.storage.memories import DISTILLED, SKILL, STORED, NewMemory
from aqe.storage.schema.columns import now_ms


class UnusableError(Exception):
    """A row that cannot be taken. The message follows a count in the report."""


def _memory(row: Row, text: str, **fields: Any) -> NewMemory:
    if not text.strip():
        raise UnusableError("with no text")
    if len(text) > MAX_MEMORY:
        raise UnusableError(f"longer than {MAX_MEMORY:,} characters")
    created, expires = row.time("created_at") or now_ms(), row.time("expires_at")
    if expires is not None and expires <= now_ms():
        raise UnusableError("expired")
    metadata = row.object("metadata")
    usual = {
        "confidence": row.fraction("confidence"),
        "usage_count": row.count("usage_count", "uses"),
        "success_rate": row.fraction("success_rate"),
        "domain": row.text("domain") or metadata.text("domain"),
        "framework": row.text("framework") or metadata.text("framework"),
        "agent_id": row.text("agent_id") or metadata.text("agent_id", "agentId"),
        "metadata": {**metadata.values, "legacyId": row.text("id")},
        "created_at": created,
        "ttl": None if expires is None else (expires - created) / 1000,
    }
    fields = usual | {name: value for name, value in fields.items() if value not in (None, "")}
    for name, length in (("domain", 200), ("framework", 200), ("agent_id", 200), ("title", 500), ("description", 5000)):
        fields[name] = str(fields.get(name) or "")[:length] or None
    return NewMemory(text, **fields)


def _plain_pattern(row: Row) -> NewMemory:
    return _memory(row, row.text("pattern"))


def _reasoning_memory(row: Row) -> NewMemory:
    data = row.object("pattern_data")
    # What a person stored with `claude-flow memory store` has an `original_key`, and must never be pruned.
    is_lesson = row.text("type") == DISTILLED and not data.text("original_key")
    return _memory(
        row,
        data.text("content", "description", "title") or row.text("pattern_data"),
        title=data.text("title"),
        description=data.text("description") if data.text("content") else None,
        domain=data.text("domain"),
        type=DISTILLED if is_lesson else STORED,
    )


def _skill(row: Row) -> NewMemory:
    signature = row.text("signature") and f"Signature: {row.text('signature')}"
    parts = (row.text("description", "name"), signature, row.text("code"))
    confidence = row.fraction("success_rate") if row.count("uses") else None
    return _memory(row, "\n".join(filter(None, parts)), title=row.text("name"), type=SKILL, confidence=confidence)


def _named_template(row: Row) -> NewMemory:
    template = row.object("template_json", "test_template").text("content") or row.text(
        "template_json", "test_template"
    )
    text = "\n".join(filter(None, [row.text("description") or row.object("metadata").text("description"), template]))
    return _memory(row, text, title=row.text("name") or row.object("metadata").text("name") or row.text("pattern_type"))


def _solution(row: Row) -> NewMemory:
    return _memory(row, row.text("solution"), title=row.text("problem"), description=row.text("rationale"))


READERS: tuple[tuple[set[str], Callable[[Row], NewMemory]], ...] = (
    ({"pattern_data", "confidence"}, _reasoning_memory),
    ({"pattern", "confidence"}, _plain_pattern),
    ({"name", "signature", "uses"}, _skill),
    ({"pattern_type", "template_json"}, _named_template),
    ({"pattern_type", "test_template"}, _named_template),
    ({"problem", "solution", "confidence"}, _solution),
)
