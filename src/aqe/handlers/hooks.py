"""Claude Code's hooks: recall at the right moments, and learn from test runs without being asked."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from aqe.app import App
from aqe.handlers.operation import operation
from aqe.models.hooks import HookAnswer, HookContext, HookEvent
from aqe.runner.control import Control

if TYPE_CHECKING:
    from aqe.reasoning.console import Report
    from aqe.reasoning.retrieve import Recalled

log = logging.getLogger(__name__)

_NOTE_LENGTH = 700
_RECALL_SECONDS = 1.0
_LESSON_SECONDS = 0.1


@operation("hook_event", text=HookAnswer.as_hook_output)
def hook_event(app: App, request: HookEvent, control: Control) -> HookAnswer:
    """Called by Claude Code's hooks with a hook's fields. Not for the model."""
    return answer(app, request)


def answer(app: App, event: HookEvent, model_wait: float = 0.0) -> HookAnswer:
    """Whatever goes wrong, the answer is only empty: a hook must never stand in the user's way."""
    try:
        notes = _notes(app, event, model_wait) if app.settings.reasoning_enabled else None
    except Exception:
        log.exception("The %s hook failed.", event.hook_event_name)
        notes = None
    if not notes:
        return HookAnswer()
    from aqe.reasoning.prompt import format_memories

    text = format_memories(notes, _NOTE_LENGTH)
    return HookAnswer(hook_specific_output=HookContext(hook_event_name=event.hook_event_name, additional_context=text))


def _notes(app: App, event: HookEvent, model_wait: float) -> "list[Recalled] | None":
    deadline = _RECALL_SECONDS + model_wait
    match event.hook_event_name, event.tool_name:
        case "UserPromptSubmit", _:
            return app.bank.recalling.run(lambda: app.bank.watcher.notes_for_prompt(event.prompt, model_wait), deadline)
        case "SubagentStart", _ if event.agent_type:
            agent = event.agent_type.rpartition(":")[2][:200]  # A plugin's agents are named `plugin:agent`.
            return app.bank.recalling.run(
                lambda: app.bank.watcher.notes_for_agent(app.registry.learner(agent)), deadline
            )
        case "PostToolUse", "Edit" | "MultiEdit" | "Write":
            app.bank.recording.run(lambda: _record_edit(app, event), wait=0)
        case "PostToolUse" | "PostToolUseFailure", "Bash" if not event.is_interrupt:
            return _after_command(app, event, model_wait)
    return None


def _after_command(app: App, event: HookEvent, model_wait: float) -> "list[Recalled] | None":
    from aqe.reasoning import changes, console, tracking

    bank, command = app.bank, str(event.tool_input.get("command", ""))[:5000]
    failed = event.hook_event_name == "PostToolUseFailure"
    streams = (event.error, event.tool_response.get("stdout"), event.tool_response.get("stderr"))
    report = console.read("\n".join(stream for stream in streams if isinstance(stream, str)))
    is_test_run = tracking.is_test_run(command, report)
    if (is_test_run or not failed) and (change := changes.from_command(command)):
        bank.recording.run(lambda: bank.watcher.saw_change(_session(event), change), wait=0)
    notes = None
    # A red run that is piped through `tail` exits with 0.
    if report.faults and (failed or is_test_run):
        deadline = _RECALL_SECONDS + model_wait
        notes = bank.recalling.run(lambda: bank.watcher.notes_for_faults(report.faults, model_wait), deadline)
    if is_test_run:
        # A green run may complete a lesson, which the very next call should find.
        bank.recording.run(
            lambda: _record_run(app, event, command, report), _LESSON_SECONDS if report.tests_passed else 0
        )
    return notes


def _record_edit(app: App, event: HookEvent) -> None:
    from aqe.reasoning import changes

    file = _in_project(app, event, str(event.tool_input.get("file_path", "")))
    app.bank.watcher.saw_change(_session(event), changes.from_edit(file, event.tool_input, event.tool_response))


def _record_run(app: App, event: HookEvent, command: str, report: "Report") -> None:
    from aqe.agents.history import record_run
    from aqe.analysis.results import CaseResult
    from aqe.storage.schema.memory import pattern_embeddings

    with app.database.write() as connection:
        recovered = app.bank.watcher.saw_run(connection, _session(event), command, report)
        cases = {test: CaseResult(test, "passed") for test in (*report.passed, *recovered)}
        cases |= {fault.test: CaseResult(fault.test, "failed", message=fault.message) for fault in report.faults}
        if named := [case for case in cases.values() if "::" in case.id and case.file]:
            record_run(connection, app.settings.project_key, named)
    if recovered and app.embedder.problem is None:
        app.bank.recording.run(app.indexes[pattern_embeddings].catch_up, wait=0)


def _session(event: HookEvent) -> str:
    return event.session_id[:200] or "unnamed"


def _in_project(app: App, event: HookEvent, file: str) -> str:
    """A path as a lesson should show it: not with the user's home folder in it."""
    path = Path(file[:1000])
    for root in (app.settings.project, Path(event.cwd or app.settings.project)):
        if path.is_relative_to(root):
            return path.relative_to(root).as_posix()
    return path.name if path.is_absolute() else path.as_posix()
