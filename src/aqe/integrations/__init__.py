"""Setting up Claude Code, VS Code and Cursor, and checking an installation."""
