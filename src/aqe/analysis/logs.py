"""Reading the errors out of logs, finding their place in the code, and grouping them with Drain."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from aqe.analysis.tree import Tree
from aqe.errors import InputError

MAX_LINE = 20_000
MAX_EVENT_LINES = 400
MAX_GROUPS = 5000
_LEVEL = re.compile(
    r"\b(TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|SEVERE|CRITICAL|FATAL|PANIC)\b"
    r"|(?i:(?:\[(?:\w*:)?|level=\"?|^)(debug|info|notice|warn(?:ing)?|error|crit|alert|emerg|fatal)[\]\"\s:])"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_JSON_ARRAY = re.compile(r'\[\s*($|\{\s*("|$))')
_SERIOUS = ("err", "severe", "crit", "fatal", "panic", "alert", "emerg")
_EXCEPTION = re.compile(r"^(?:Uncaught )?[\w.$]*(?:Error|Exception)\b.*")
_TRACEBACK = "Traceback (most recent call last)"
_CHAINED = ("During handling of", "The above exception", "Caused by")
_PYTHON_FRAME = re.compile(r'File "([^"\n]+)", line (\d+)')
_NODE_FRAME = re.compile(r"^\s+at (?:[^\n(]*\()?([^\s()]+?):(\d+):\d+\)?$", re.MULTILINE)
# Drain counts its own wildcard as a mismatch, so short messages with two numbers would never be grouped.
_MASK = "<_>"
_VARYING = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|(?<!\S)(?![\w.]*(?:Error|Exception):)[^\s\d]*\d\S*""")


@dataclass(frozen=True)
class Event:
    message: str
    trace: str


def read_events(lines: Iterable[str]) -> Iterator[Event]:
    """Lines at the level of an error or above, and stack traces at any level."""
    block: list[str] = []
    in_traceback = False
    filled = filter(None, (_COLOUR.sub("", line).rstrip() for line in lines))
    for number, line in enumerate(filled):
        if number == 0 and _JSON_ARRAY.match(line):
            raise InputError("The log is one JSON array.", "Give it with a record a line, as `jq -c '.[]'` writes.")
        if (record := _as_json(line)) is not None:
            yield from _event(block)
            yield from _event(_lines_of(record))
            block, in_traceback = [], False
            continue
        opens = line.startswith(_TRACEBACK)
        has_trace = opens and any(row.startswith(_TRACEBACK) for row in block) and not block[-1].startswith(_CHAINED)
        follows = line[0].isspace() or in_traceback or line.startswith(_CHAINED) or (opens and not has_trace)
        if not (follows or (len(block) == 1 and _EXCEPTION.match(line) and not _EXCEPTION.match(block[0]))):
            yield from _event(block)
            block = []
        if len(block) >= MAX_EVENT_LINES:
            del block[MAX_EVENT_LINES // 2]
        block.append(line)
        in_traceback = opens or (in_traceback and line[0].isspace())
    yield from _event(block)


def place_of(event: Event, tree: Tree) -> tuple[str, int] | None:
    """The innermost frame in the project. A server's path is known by how it ends."""
    for path, line in [*reversed(_PYTHON_FRAME.findall(event.trace)), *_NODE_FRAME.findall(event.trace)]:
        parts = path.replace("\\", "/").split("/")
        is_library = not {"site-packages", "dist-packages", "node_modules"}.isdisjoint(parts) or "/lib/python" in path
        # In a library's path, a bare file name such as app.py is no sign that the file is ours.
        for start in range(len(parts) - is_library):
            for file in (ending := "/".join(parts[start:]), f"src/{ending}"):
                if file in tree.files and "node_modules" not in parts:
                    return file, int(line)
    return None


class Grouping:
    """Drain's groups of like messages. Those of `earlier` templates are there from the start."""

    def __init__(self, earlier: Sequence[str]) -> None:
        from drain3.drain import Drain

        self._drain = Drain(sim_th=0.7, max_clusters=MAX_GROUPS)
        self._groups: dict[int, Any] = {}
        self.earlier = [self.add(template) for template in earlier]

    def add(self, message: str) -> int:
        group, _ = self._drain.add_log_message(_VARYING.sub(_MASK, message).replace("<*>", _MASK))
        self._groups[group.cluster_id] = group
        return int(group.cluster_id)

    def template(self, group: int) -> str:
        return str(self._groups[group].get_template()).replace(_MASK, "<*>")


def _event(block: list[str]) -> Iterator[Event]:
    if not block:
        return
    trace, level = "\n".join(block), _LEVEL.search(block[0][:200])
    if _TRACEBACK in trace:
        last = next((row for row in reversed(block) if not row[0].isspace()), block[-1])
        yield Event(last, trace)
    elif raised := next(filter(None, map(_EXCEPTION.match, block)), None):
        yield Event(raised[0], trace)
    elif level and (level[1] or level[2]).lower().startswith(_SERIOUS):
        yield Event(block[0][level.end() :].lstrip(" :]-|") or block[0], trace)


def _as_json(line: str) -> dict[str, Any] | None:
    try:
        return dict(json.loads(line)) if line.startswith("{") else None
    except (ValueError, RecursionError):
        return None


def _lines_of(record: dict[str, Any]) -> list[str]:
    """A structured record as the lines that a plain log would have. Numbers are pino's and bunyan's levels."""

    def first(*names: str) -> Any:
        return next((record[name] for name in names if record.get(name)), "")

    level, stack = first("level", "levelname", "severity"), first("exc_info", "exception", "stack", "err", "error")
    level = ("ERROR" if level >= 50 else "INFO") if isinstance(level, int) else str(level).upper() or "INFO"
    stack = stack.get("stack", "") if isinstance(stack, dict) else stack
    text = f"{level} {first('message', 'msg', 'event')}\n{stack}"
    return [line for line in text.splitlines() if line.strip()]
