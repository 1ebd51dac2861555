"""What an edit or a command changed, in a line that someone could act on."""

import difflib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from aqe.reasoning.lessons import clip
from aqe.storage.redaction import redact

_CHANGES_THINGS = re.compile(
    r"(?:^|&&|;|\|\|) *(?:sudo |python[\d.]* -m |uv )?(?:"
    r"(?:pip3?|uv|poetry|npm|yarn|pnpm|bun|apt|apt-get|brew|conda|cargo|go|bundle) "
    r"(?:install|uninstall|add|remove|update|upgrade|sync|ci|i|get|rebuild)\b"
    r"|sed -i|perl -p?i|patch |git (?:apply|revert|restore|checkout|stash pop|cherry-pick|pull|merge)\b"
    r"|(?:rm|mv|cp|mkdir|touch|chmod|ln) |docker[ -]compose up|alembic upgrade|\S*manage\.py migrate|cat >)"
)
_SECRET_FILE = re.compile(r"^\.env|\.env$|\.(?:pem|key|p12|pfx)$|^\.(?:npmrc|netrc|pypirc)$|^id_\w+$|secret|credential")
_WRITES_TEXT = re.compile(r"\b(?:cat|echo|printf) [^;&]{0,500}>(?!&)|sed -i|perl -p?i|\btee ")
_FILE = re.compile(r"(?<![^\s>])[\"']?([\w./~-]+)[\"']?(?![^\s;<&])")
_SKIPS_TEST = re.compile(r"mark\.(?:skip|xfail)|\.(?:skip|todo)\(|\bx(?:it|test|describe)\(")
_CHECKS = re.compile(r"\b(?:def test|assert|expect\(|it\(|test\()")
_CODE_TOKEN = re.compile(r"\w+|[^\w\s]+")
_LONGEST_TEXT = 100_000
_MOST_LINES = 1500


@dataclass(frozen=True)
class Change:
    text: str
    file: str = ""
    size: int = 1
    """The lines added and removed."""
    gist: str = ""
    """The tokens that it brought in and took out, by which the same fix is known in another file."""
    is_evasion: bool = False
    """It skips or removes a check, which turns a run green and cures nothing."""


def _is_secret_file(path: str) -> bool:
    return bool(_SECRET_FILE.search(PurePath(path).name.lower()))


def from_command(command: str) -> Change | None:
    """Commands that install, move or rewrite things can be a fix. All others only look or run."""
    if not _CHANGES_THINGS.search(command[:2000]):
        return None
    if _WRITES_TEXT.search(command) and (secret := next(filter(_is_secret_file, _FILE.findall(command)), None)):
        return Change(f"edited {clip(secret, 200)}")
    shown = clip(command, 200)
    return Change(f"ran `{shown}`", gist=" ".join(_CODE_TOKEN.findall(shown)))


def from_edit(file: str, tool_input: Mapping[str, Any], tool_response: Mapping[str, Any]) -> Change:
    """The change that Claude Code's Edit, MultiEdit or Write made."""
    if _is_secret_file(file):
        return Change(f"edited {file}", file)
    if isinstance(tool_input.get("content"), str):
        versions = [(tool_response.get("originalFile"), tool_input["content"])]
    else:
        edits = tool_input["edits"] if isinstance(tool_input.get("edits"), list) else [tool_input]
        versions = [(edit.get("old_string"), edit.get("new_string")) for edit in edits if isinstance(edit, dict)]
    removed: list[str] = []
    added: list[str] = []
    for versions_of_one in versions[:20]:
        old, new = (str(text or "")[:_LONGEST_TEXT].splitlines()[:_MOST_LINES] for text in versions_of_one)
        for action, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
            if action != "equal":
                removed += filter(str.strip, old[old_start:old_end])
                added += filter(str.strip, new[new_start:new_end])
    before, after = _on_one_line(removed), _on_one_line(added)
    if before and after:
        text = f"in {file}, `{before}` became `{after}`"
    else:
        text = f"in {file}, added `{after}`" if after else f"in {file}, removed `{before}`"
    was, now = Counter(_CODE_TOKEN.findall(before)), Counter(_CODE_TOKEN.findall(after))
    gist = " ".join([*(f"+{token}" for token in now - was), *(f"-{token}" for token in was - now)])
    is_evasion = len(_SKIPS_TEST.findall(after)) > len(_SKIPS_TEST.findall(before)) or len(
        _CHECKS.findall(after)
    ) < len(_CHECKS.findall(before))
    return Change(text, file, len(removed) + len(added), gist, is_evasion)


def _on_one_line(lines: Sequence[str]) -> str:
    """Secrets go while the lines are still lines: `password: swordfish` is known by where it ends."""
    text = redact("\n".join(line.strip() for line in lines)[:_LONGEST_TEXT])
    return clip(text.replace("\n", " \u23ce "), 240)
