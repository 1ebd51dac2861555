"""What `aqe init` changes in a project, and how it takes that out again. Planning writes nothing."""

import contextlib
import difflib
import os
import shutil
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from aqe.errors import InputError
from aqe.integrations import Client, hooks, jsonc
from aqe.settings import Settings

SERVER = "agentic_qe"
HOOKS_FILE = ".claude/settings.json"
LARGEST_FILE = 2**20


SERVER_FILES = {
    Client.CLAUDE: (".mcp.json", "mcpServers"),
    Client.VSCODE: (".vscode/mcp.json", "servers"),
    Client.CURSOR: (".cursor/mcp.json", "mcpServers"),
}


@dataclass(frozen=True)
class Change:
    """None stands for a file that does not exist."""

    name: str
    path: Path
    purpose: str
    before: str | None
    after: str | None

    @property
    def action(self) -> str:
        return "create" if self.before is None else "delete" if self.after is None else "update"

    def diff(self) -> str:
        before, after = ((text or "").splitlines() for text in (self.before, self.after))
        return "\n".join(difflib.unified_diff(before, after, self.name, self.name, n=2, lineterm=""))


def plan(settings: Settings, clients: Collection[Client], *, undo: bool) -> list[Change]:
    """Every file is read first, so one that cannot be merged stops the set-up before anything has changed."""
    changes = [
        _json_change(settings, SERVER_FILES[client][0], "the MCP server", _server_edit(client, undo))
        for client in dict.fromkeys(clients)
    ]
    if Client.CLAUDE in clients:
        purpose = "hooks that recall and record lessons"
        changes.append(_json_change(settings, HOOKS_FILE, purpose, lambda text: _edit_hooks(text, undo)))
        for source in sorted(files(__package__).joinpath("subagents").iterdir(), key=lambda source: source.name):
            name, ours = f".claude/agents/{source.name}", source.read_text(encoding="utf-8")
            path, before = _read(settings, name)
            if before == (ours if undo else None):  # A subagent that the user has edited is theirs.
                changes.append(Change(name, path, "a subagent", before, None if undo else ours))
    return [change for change in changes if change.before != change.after]


def apply(settings: Settings, changes: Collection[Change]) -> None:
    for change in changes:
        try:
            if change.after is None:
                change.path.unlink()
                _remove_empty_folders(change.path.parent, settings.project)
            else:
                _write(change.path, change.after)
        except OSError as error:
            raise InputError(f"{change.name} cannot be changed: {error.strerror}.", "Check its permissions.") from None


def configured_server(settings: Settings, client: Client) -> dict[str, Any] | None:
    name, section = SERVER_FILES[client]
    _, text = _read(settings, name)
    with _understood(name):
        entry = jsonc.read(_or_empty(text)).get(section, {}).get(SERVER)
        return None if entry is None else dict(entry)


def has_hooks(settings: Settings) -> bool:
    _, text = _read(settings, HOOKS_FILE)
    with _understood(HOOKS_FILE):
        return _edit_hooks(_or_empty(text), undo=False) == text


def _server_edit(client: Client, undo: bool) -> Callable[[str], str]:
    section = SERVER_FILES[client][1]
    ours: dict[str, Any] = {"type": "stdio", "command": _launcher(), "args": ["serve"]}
    if client is not Client.CLAUDE:  # Only Claude Code tells a server where the project is.
        ours["env"] = {"AQE_PROJECT_DIR": "${workspaceFolder}"}

    def edit(text: str) -> str:
        entry = jsonc.read(text).get(section, {}).get(SERVER)
        if entry is None:
            return text if undo else jsonc.put(text, (section, SERVER), ours)
        # An entry with a URL, a token or settings of its own is the user's.
        if {**entry, "command": ours["command"]} != ours:
            return text
        if undo:
            return jsonc.remove(text, (section, SERVER))
        return text if entry == ours or shutil.which(entry["command"]) else jsonc.put(text, (section, SERVER), ours)

    return edit


def _launcher() -> str:
    """Plain `aqe` suits a file that a team shares, unless only this shell's virtual environment puts it on PATH."""
    script = Path(sysconfig.get_path("scripts")) / "aqe"
    elsewhere = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder) != script.parent)
    found = shutil.which("aqe", path=elsewhere)
    is_global = found and Path(found).resolve() == script.resolve()
    return "aqe" if is_global or sys.prefix == sys.base_prefix else str(script)


def _edit_hooks(text: str, undo: bool) -> str:
    for event, ours in hooks.hook_groups(SERVER).items():
        present = jsonc.read(text).get("hooks", {}).get(event, [])
        if not undo and all(group in present for group in ours):
            continue
        kept = []
        for group in present:
            theirs = [hook for hook in group["hooks"] if (hook.get("server"), hook.get("tool")) != (SERVER, hooks.TOOL)]
            if theirs or not group["hooks"]:
                kept.append({**group, "hooks": theirs})
        wanted = kept if undo else kept + ours
        if wanted != present:
            text = jsonc.put(text, ("hooks", event), wanted) if wanted else jsonc.remove(text, ("hooks", event))
    return text


def _json_change(settings: Settings, name: str, purpose: str, edit: Callable[[str], str]) -> Change:
    path, before = _read(settings, name)
    with _understood(name):
        after = edit(_or_empty(before))
    if after == _or_empty(before):
        return Change(name, path, purpose, before, before)
    return Change(name, path, purpose, before, None if "".join(after.split()) == "{}" else after)


def _or_empty(text: str | None) -> str:
    return text if text and text.strip() else "{}\n"


@contextlib.contextmanager
def _understood(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}.", "Correct it. Nothing was changed.") from None
    except (AttributeError, KeyError, TypeError):
        raise InputError(f"{name} does not have the usual layout.", "Correct it. Nothing was changed.") from None


def _read(settings: Settings, name: str) -> tuple[Path, str | None]:
    path = settings.resolve(name, must_exist=False)
    if not path.exists():
        return path, None
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{name} is larger than 1 MB.", "Check that it is a settings file. Nothing was changed.")
    try:
        return path, path.read_bytes().decode()  # Not as text, which would change its line ends.
    except (OSError, UnicodeError) as error:
        raise InputError(f"{name} cannot be read: {error}.", "Save it as UTF-8. Nothing was changed.") from None


def _write(path: Path, text: str) -> None:
    """By renaming, so that a full disk cannot leave a user's settings half written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch()
        if path.exists():
            shutil.copymode(path, draft)
        draft.write_bytes(text.encode())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _remove_empty_folders(folder: Path, project: Path) -> None:
    while folder != project and not any(folder.iterdir()):
        folder.rmdir()
        folder = folder.parent
