"""The file that tests go into: whether it is ours to change, and saving it."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from aqe.errors import InputError

_SEAL = re.compile(r"^(?:#|//) aqe: (?P<source>.+) (?P<digest>[0-9a-f]{12})\n", re.MULTILINE)


@dataclass(frozen=True)
class Destination:
    """`earlier` is the text that a previous run left there, without its seal; empty for a new file."""

    path: Path
    earlier: str


def destination(places: Sequence[Path], source: str) -> Destination:
    """The place that already holds this source's untouched tests, or else the first that is free."""
    texts = {place: _own_text(place, source) for place in places}
    for place in sorted(places, key=lambda place: not texts[place]):
        if (text := texts[place]) is not None:
            return Destination(place, text)
    raise InputError(
        f"{places[0].name} exists, and was not written by aqe for {source} or has been edited since.",
        "It will not be overwritten: give another outputFile, or move that file away.",
    )


def save(to: Destination, text: str, source: str, comment: str) -> None:
    if _own_text(to.path, source) != to.earlier:
        raise InputError(
            f"{to.path.name} changed while tests were being generated.", "It was left as it is: call again."
        )
    with draft_beside(to.path) as draft:
        draft.write_text(f"{comment} aqe: {source} {_digest(text)}\n{text}", encoding="utf-8")
        draft.replace(to.path)


@contextlib.contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """A file in the real folder, where the runner's settings apply. It goes, with any folders made only for it."""
    made = [folder for folder in path.parents if not folder.exists()]
    draft = path.with_name(f"_draft{os.getpid()}_{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for other in path.parent.glob("_draft*"):  # left by a run that was killed
            if (owner := re.match(r"_draft(\d+)_", other.name)) and not psutil.pid_exists(int(owner[1])):
                other.unlink(missing_ok=True)
        yield draft
    except OSError as error:
        raise InputError(
            f"Cannot write {path.name}: {error.strerror}.", "Give an outputFile in a writable folder."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink(missing_ok=True)
            for folder in made:
                folder.rmdir()


def _own_text(path: Path, source: str) -> str | None:
    if not os.path.lexists(path):
        return ""
    if not path.is_file() or path.is_symlink():
        return None
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    seal = _SEAL.match(text)
    body = text[seal.end() :] if seal else ""
    return body if seal and (seal["source"], seal["digest"]) == (source, _digest(body)) else None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
