"""The fields of a result that is a list of findings, and the file that holds all of it."""

import json
from collections.abc import Sequence
from typing import Any

from aqe.agents.notebook import Notebook
from aqe.analysis.findings import Finding
from aqe.errors import InputError
from aqe.models.specialists import RatedFinding


def report(
    book: Notebook,
    headline: str,
    findings: Sequence[Finding],
    limit: int,
    notes: Sequence[str] = (),
    *,
    complete: bool = True,
) -> dict[str, Any]:
    """A check that is not `complete` has not passed, even with no finding."""
    shown = findings[:limit]
    return book.stamp | {
        "ok": complete and not findings,
        "summary": "\n".join([headline, *notes, *map(str, shown[:10])]),
        "findings": [RatedFinding.model_validate(finding) for finding in shown],
        "findings_left_out": len(findings) - len(shown),
        "notes": list(notes),
    }


def write_json(book: Notebook, name: str, content: Any, mark: str) -> None:
    """Write an output file. One that is there is replaced only if it begins as ours do, with `mark`."""
    path = book.task.settings.resolve(name, must_exist=False)
    try:
        if path.exists():
            with path.open(encoding="utf-8", errors="replace") as earlier:
                if (start := earlier.read(300)) and mark not in start:
                    raise InputError(f"{name} exists, and is not this agent's output.", "Give another outputFile.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"{name} cannot be written: {error.strerror}.", "Give another outputFile.") from error
