"""Claude Code's hook events, in its own spelling."""

import json
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict

from aqe.models import Request, Result

_COMMON = ("hook_event_name", "session_id", "cwd")
_TOOL = (*_COMMON, "tool_name", "tool_input")

SUBSCRIPTIONS: tuple[tuple[str, str | None, tuple[str, ...]], ...] = (
    ("UserPromptSubmit", None, (*_COMMON, "prompt")),
    ("SubagentStart", None, (*_COMMON, "agent_type")),
    ("PostToolUse", "Bash|Edit|MultiEdit|Write", (*_TOOL, "tool_response")),
    ("PostToolUseFailure", "Bash", (*_TOOL, "error", "is_interrupt")),
)
"""Each event that `hook_event` acts on, with its matcher and the fields that it reads."""


def _as_object(value: Any) -> Any:
    """An `mcp_tool` hook substitutes its fields into strings, so an object arrives as JSON text."""
    if isinstance(value, str):
        try:
            value = json.loads(value) if value.startswith("{") else {"stdout": value}
        except (ValueError, RecursionError):
            value = {"stdout": value}
    return value if isinstance(value, dict) else {}


Text = Annotated[str, BeforeValidator(lambda value: value if isinstance(value, str) else "")]
Object = Annotated[dict[str, Any], BeforeValidator(_as_object)]
Flag = Annotated[bool, BeforeValidator(lambda value: value in (True, "true"))]


class HookEvent(Request):
    """Nothing here is refused: Claude Code adds fields over time, and an error would show up in the user's work."""

    model_config = ConfigDict(alias_generator=None, extra="ignore", str_max_length=None)

    hook_event_name: Text = ""
    session_id: Text = ""
    cwd: Text = ""
    prompt: Text = ""
    agent_type: Text = ""
    tool_name: Text = ""
    tool_input: Object = {}  # noqa: RUF012  # pydantic copies it.
    tool_response: Object = {}  # noqa: RUF012
    error: Text = ""
    is_interrupt: Flag = False


class HookContext(Result):
    hook_event_name: str
    additional_context: str


class HookAnswer(Result):
    hook_specific_output: HookContext | None = None

    def as_hook_output(self) -> str:
        return self.model_dump_json(exclude_none=True)
