"""Setting up Claude Code, VS Code and Cursor, and checking an installation."""

from enum import StrEnum


class Client(StrEnum):
    CLAUDE = "claude"
    VSCODE = "vscode"
    CURSOR = "cursor"
