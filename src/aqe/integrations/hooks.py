"""The Claude Code hooks that call `hook_event` on the running server."""

from typing import Any

from aqe.models.hooks import SUBSCRIPTIONS

TOOL = "hook_event"
TIMEOUT_SECONDS = 10


def hook_groups(server: str) -> dict[str, list[dict[str, Any]]]:
    """The `hooks` object of a settings file or a plugin, for the server of this name."""
    groups: dict[str, list[dict[str, Any]]] = {}
    for event, matcher, fields in SUBSCRIPTIONS:
        hook = {
            "type": "mcp_tool",
            "server": server,
            "tool": TOOL,
            "input": {field: f"${{{field}}}" for field in fields},
            "timeout": TIMEOUT_SECONDS,
        }
        groups.setdefault(event, []).append({"matcher": matcher, "hooks": [hook]} if matcher else {"hooks": [hook]})
    return groups
