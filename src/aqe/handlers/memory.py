"""Storing, finding, listing and forgetting memories."""

import dataclasses
from typing import TYPE_CHECKING

from aqe.app import App
from aqe.errors import InputError
from aqe.handlers.operation import operation
from aqe.models.memory import (
    ExportResult,
    FileRequest,
    ForgetRequest,
    ForgetResult,
    ImportResult,
    LinkedPattern,
    ListRequest,
    ListResult,
    Pattern,
    RecalledMemory,
    RetrieveRequest,
    RetrieveResult,
    ScoreParts,
    ShowRequest,
    ShowResult,
    StoreRequest,
    StoreResult,
)
from aqe.runner.control import Control

if TYPE_CHECKING:
    from aqe.reasoning.retrieve import Recalled


def learner(app: App, agent: str | None) -> str | None:
    return app.registry.learner(agent) if agent else None


def _unembedded_notice(app: App) -> str | None:
    problem = app.embedder.problem
    return problem and f"Found by its words alone until it can be embedded. {problem}"


@operation("learn_store_pattern", idempotent=True)
def store_pattern(app: App, request: StoreRequest, control: Control) -> StoreResult:
    """Remember a convention, a fix or valid test data for later sessions. test_generate and retrieval use it.
    Secrets are removed."""
    from aqe.reasoning.exchange import new_memory

    stored = app.bank.store(new_memory(request, agent_id=learner(app, request.agent_id)))
    return StoreResult(
        id=stored.id, created=stored.created, supersedes=list(stored.supersedes), notice=_unembedded_notice(app)
    )


@operation("learn_forget", destructive=True, idempotent=True)
def forget(app: App, request: ForgetRequest, control: Control) -> ForgetResult:
    """Delete memories that are wrong or unwanted, by id."""
    forgotten = app.bank.forget(request.ids)
    return ForgetResult(forgotten=forgotten, not_found=[key for key in request.ids if key not in forgotten])


def _as_prompt(result: RetrieveResult) -> str:
    from aqe.reasoning.prompt import NOTHING, format_memories

    return "\n\n".join(filter(None, [format_memories(result.memories) or NOTHING, result.notice]))


@operation("reasoningbank_retrieve", read_only=True, text=_as_prompt)
def retrieve(app: App, request: RetrieveRequest, control: Control) -> RetrieveResult:
    """Recall stored patterns and lessons before a task, or when an error appears. Returns nothing when nothing
    is relevant."""
    agent = learner(app, request.agent)
    recall = app.bank.retrieve(request.query, request.k, request.domain, agent, request.min_confidence)
    return RetrieveResult(memories=[recalled_memory(each) for each in recall.memories], notice=recall.notice)


def recalled_memory(memory: "Recalled") -> RecalledMemory:
    parts = ScoreParts(
        similarity=round(memory.similarity, 4),
        recency=round(memory.recency, 4),
        reliability=round(memory.confidence, 4),
    )
    return RecalledMemory.model_validate({**vars(memory), "score": round(memory.score, 4), "components": parts})


@operation("patterns_list", read_only=True, tool=False)
def list_patterns(app: App, request: ListRequest, control: Control) -> ListResult:
    """List what is remembered: stored patterns, distilled lessons, and what learning has discovered."""
    from aqe.storage import memories

    if not app.database.exists():
        return ListResult(patterns=[], total=0)
    agent = learner(app, request.agent)
    with app.database.read() as connection:
        found, total = memories.page(
            connection,
            types=[request.type] if request.type else [],
            agent_id=agent,
            **request.model_dump(exclude={"type", "agent"}),
        )
    return ListResult(patterns=[Pattern.model_validate(memory) for memory in found], total=total)


@operation("patterns_show", read_only=True, tool=False)
def show_pattern(app: App, request: ShowRequest, control: Control) -> ShowResult:
    """One memory in full, with where it came from and what it is linked to."""
    from aqe.storage import memories

    with app.database.read() as connection:
        memory = memories.resolve(connection, [request.id]).get(request.id)
        if memory is None:
            raise InputError(f"No memory has the id {request.id}.", "`aqe patterns list` shows the ids.")
        links = {
            each.dst_id if each.src_id == memory.id else each.src_id: each
            for each in memories.links_of(connection, memory.id)[:50]
        }
        others = memories.get(connection, links)
    linked = [
        LinkedPattern(id=key, heading=others[key].heading, relation=link.relation, weight=round(link.weight, 4))
        for key, link in links.items()
        if key in others
    ]
    return ShowResult(pattern=Pattern.model_validate(memory), links=linked)


@operation("patterns_import", idempotent=True, tool=False)
def import_patterns(app: App, request: FileRequest, control: Control) -> ImportResult:
    """Read memories from JSON Lines. The whole file is checked first, and importing it again doubles nothing."""
    from aqe.reasoning import exchange

    path = app.settings.project / request.file
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file.", "Save the rows in a file, which is read twice.")
    total, agents, successors = 0, set(), {}
    for row, successor in exchange.read_rows(path):
        total += 1
        agents.add(row.agent_id)
        if row.id and successor:
            successors[row.id] = successor
    learners = {agent: learner(app, agent) for agent in agents}
    rows = (dataclasses.replace(row, agent_id=learners.get(row.agent_id)) for row, _ in exchange.read_rows(path))
    imported = 0
    for done, stored in enumerate(exchange.store_all(app.bank.indexes, rows), 1):
        imported += stored.created
        control.progress(done, total, "Importing")
    exchange.mark_superseded(app.database, successors)
    notice = _unembedded_notice(app) if imported else None
    return ImportResult(imported=imported, already_present=total - imported, notice=notice)


@operation("patterns_export", tool=False)
def export_patterns(app: App, request: FileRequest, control: Control) -> ExportResult:
    """Write every memory as JSON Lines that `patterns_import` reads."""
    from aqe.reasoning import exchange

    path = app.settings.project / request.file
    if path.resolve() == app.settings.db_path:
        raise InputError(f"{path} is the database itself.", "Export to another file.")
    return ExportResult(exported=exchange.export(app.database, path), file=str(path))
