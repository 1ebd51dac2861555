"""The Claude Code hooks that call `hook_event` on the running server."""

from typing import Any

TOOL = "hook_event"
TIMEOUT_SECONDS = 10

_ALWAYS = ("hook_event_name", "session_id", "agent_id", "agent_type")
_COMMAND = ("tool_name", "tool_input", "duration_ms")

# Each event, the tools that it is wanted for, and its fields. An edit's response holds the whole file, so it stays out.
_HOOKS = (
    ("UserPromptSubmit", None, ("prompt",)),
    ("SubagentStart", None, ()),
    ("PostToolUse", "Bash", (*_COMMAND, "tool_response")),
    ("PostToolUse", "Edit|Write|MultiEdit", ("tool_name", "tool_input")),
    ("PostToolUseFailure", "Bash", (*_COMMAND, "error", "is_interrupt")),
    ("Stop", None, ()),
)


def hook_groups(server: str) -> dict[str, list[dict[str, Any]]]:
    """The `hooks` object of a settings file or a plugin, for the server of this name."""
    groups: dict[str, list[dict[str, Any]]] = {}
    for event, matcher, fields in _HOOKS:
        hook = {
            "type": "mcp_tool",
            "server": server,
            "tool": TOOL,
            "input": {field: f"${{{field}}}" for field in (*_ALWAYS, *fields)},
            "timeout": TIMEOUT_SECONDS,
        }
        groups.setdefault(event, []).append({"matcher": matcher, "hooks": [hook]} if matcher else {"hooks": [hook]})
    return groups
