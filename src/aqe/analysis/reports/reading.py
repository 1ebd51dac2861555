"""Opening a report, and walking its XML without holding it in memory."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TextIO
from xml.parsers import expat

from aqe.errors import InputError

MAX_BYTES = 2**30
MAX_DEPTH = 100
CHUNK = 2**16
_DAMAGE = (expat.ExpatError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)

Event = tuple[Literal["start", "end", "text"], str, dict[str, str]]


def check_size(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no file at {path}.", "Give the path of the report or log itself.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is larger than 1 GiB.", "Split it into smaller files.")


@contextlib.contextmanager
def open_report(path: Path) -> Iterator[TextIO]:
    """The report's text. Whatever its reader cannot make sense of becomes an error that names the file."""
    check_size(path)
    try:
        with path.open("rb") as raw:
            encoding = json.detect_encoding(raw.read(4))
        with path.open(encoding=encoding, errors="replace") as text:
            yield text
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.", "Check its permissions.") from error
    except _DAMAGE as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{path.name} is cut off or damaged: {detail[:200]}.", "Write the report again, and let the tool finish."
        ) from error


def xml_events(text: TextIO) -> Iterator[Event]:
    """("start", tag, attributes), ("text", characters, {}) and ("end", tag, {}), in document order."""
    events: list[Event] = []
    depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise ValueError(f"its elements nest more than {MAX_DEPTH} deep")
        events.append(("start", tag, attributes))

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        events.append(("end", tag, {}))

    def refuse_entity(*_: object) -> None:
        raise ValueError("it declares an XML entity, which no report needs")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = lambda characters: events.append(("text", characters, {}))
    parser.EntityDeclHandler = refuse_entity
    chunk = text.read(CHUNK).lstrip()
    while chunk:
        parser.Parse(chunk, False)
        yield from events
        # Expat rescans an unfinished tag with each chunk, so a huge attribute must arrive in few of them.
        chunk = text.read(CHUNK if events else 2 * len(chunk))
        events.clear()
    parser.Parse("", True)
    yield from events
