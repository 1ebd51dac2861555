"""The project's own agents: Claude Code subagent files that ask for a memory."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

log = logging.getLogger(__name__)

FOLDER = ".claude/agents"
LARGEST_FILE = 200_000

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)(.*)", re.DOTALL)
_ENTRY_START = re.compile(r"^(?=[\w-]+[ \t]*:)", re.MULTILINE)


@dataclass(frozen=True)
class CustomAgent:
    """The client's model does its work, by `instructions`. We keep its memories and its policy."""

    name: str
    description: str
    instructions: str
    domain: str
    capabilities: tuple[str, ...]


def custom_agents(project: Path) -> dict[str, CustomAgent]:
    """Read afresh each time, so that a new or edited file needs no restart."""
    found: dict[str, CustomAgent] = {}
    for path in sorted((project / FOLDER).rglob("*.[mM][dD]")):
        try:
            if not path.is_file() or not path.resolve().is_relative_to(project):
                continue
            if path.stat().st_size > LARGEST_FILE:
                raise ValueError(f"it is larger than {LARGEST_FILE:,} bytes")
            if agent := _parse(path.read_text(encoding="utf-8-sig"), path.stem):
                found.setdefault(agent.name, agent)
        except (OSError, ValueError) as error:
            log.warning("%s is not offered as an agent: %s.", path, error)
    return found


def _parse(text: str, file_name: str) -> CustomAgent | None:
    match = _FRONT_MATTER.match(text)
    if not match:
        return None
    fields = dict(_entry(entry) for entry in _ENTRY_START.split(match[1]))
    if _text(fields.get("reasoning_enabled")).lower() not in ("true", "yes", "on"):
        return None
    name = _text(fields.get("name")) or file_name
    return CustomAgent(
        name=name,
        description=_text(fields.get("description")),
        instructions=match[2].strip(),
        domain=_text(fields.get("reasoning_domain")) or _text(fields.get("domain")) or name,
        capabilities=_words(fields.get("capabilities")),
    )


def _entry(entry: str) -> tuple[str, object]:
    """Each entry is parsed alone: descriptions often hold an unquoted colon, which Claude Code accepts and YAML not."""
    key, _, raw = entry.partition(":")
    try:
        return key.strip().lower(), yaml.load(f"value: {raw}", yaml.BaseLoader)["value"]
    except (yaml.YAMLError, RecursionError):
        return key.strip().lower(), raw


def _text(value: object) -> str:
    return value.strip() if isinstance(value, str) else ""


def _words(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list) else _text(value).split(",")
    return tuple(word for item in items if (word := _text(item)))
