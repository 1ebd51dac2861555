"""Groups logged errors into incidents and maps them to code, and learns which are new and what fixed the old ones."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from aqe.agents import history
from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.analysis import git
from aqe.analysis.complexity import functions_in
from aqe.analysis.extras import require
from aqe.analysis.gaps import in_project
from aqe.analysis.logs import MAX_LINE, Event, Grouping, place_of, read_events
from aqe.analysis.reports.coverage import read_coverage
from aqe.analysis.reports.reading import check_size, open_report
from aqe.errors import InputError
from aqe.models.analysis import Note
from aqe.models.specialists import Incident, Incidents, LogsRequest
from aqe.storage.redaction import redact

MAX_REMEMBERED = 1000
ADVISED = 5
_KNOWN = "incidents"

Key = tuple[int, str | None, str | None]  # group, file, function


def work(task: Task, request: LogsRequest) -> Outcome[Incidents]:
    require("logs", "drain3")
    for name in request.paths:
        check_size(task.settings.resolve(name))
    book = Notebook.open(task)
    remembered = (book.note(_KNOWN) or []) if task.learning else []
    grouping = Grouping([entry["template"] for entry in remembered])
    known = {(g, e["file"], e["function"]): e for g, e in zip(grouping.earlier, remembered, strict=True)}
    functions = cache(partial(functions_in, book.tree))
    counts: Counter[Key] = Counter()
    first: dict[Key, tuple[str, int | None]] = {}
    for event in _events(book, request):
        file, line = place_of(event, book.tree) or (None, 0)
        around = [f for f in functions(file) if f.line <= line <= f.end_line] if file else []
        message = redact(event.message)[:500]
        key = (grouping.add(message), file, max(around, key=lambda f: f.line).name if around else None)
        counts[key] += 1
        first.setdefault(key, (message, line or None))

    head = _head(book)
    for key, entry in known.items():
        # It has stopped, and its file has changed: those commits are the likely fix.
        if key not in counts and entry["file"] and entry["commit"] and not entry["stopped"]:
            fixes = git.commits_touching(book.tree.root, entry["commit"], entry["file"])
            entry |= {"stopped": True, "fixed_by": fixes} if fixes else {}
    untested, incidents = _gap_finder(book, request.report), []
    for key, count in counts.items():
        (group, path, function), (example, number), earlier = key, first[key], known.pop(key, {})
        found: dict[str, Any] = {"template": grouping.template(group), "file": path, "function": function}
        found["fixed_by"] = earlier.get("fixed_by", [])
        known[key] = found | {"commit": head, "stopped": False}
        status = "new" if not earlier else "returned" if earlier["stopped"] else "known"
        gap = untested(path, number) if path and number else None
        incidents.append(
            Incident(example=example, count=count, status=status, line=number, untested=gap, lessons=[], **found)
        )
    incidents.sort(key=lambda incident: (incident.status == "known", -incident.count))
    if task.learning:
        book.keep(_KNOWN, list(known.values())[-MAX_REMEMBERED:])
        for incident in incidents[:ADVISED]:
            memories = task.bank.retrieve(incident.example, k=2).memories
            incident.lessons = [Note(id=m.id, title=m.title, content=m.content[:400]) for m in memories]

    new = sum(incident.status != "known" for incident in incidents)
    headline = f"Errors: {counts.total()}, in {len(incidents)} incidents. New or returned: {new}."
    shown = incidents[: request.limit]
    result = Incidents(
        ok=not incidents,
        summary="\n".join([headline, *map(_in_words, shown[:10])]),
        incidents=shown,
        incidents_left_out=len(incidents) - len(shown),
        new=new,
        **book.stamp,
    )
    return Outcome(result, True, headline)


def _events(book: Notebook, request: LogsRequest) -> Iterator[Event]:
    def lines(name: str) -> Iterator[str]:
        with open_report(book.task.settings.resolve(name)) as text:
            while line := text.readline(MAX_LINE):
                book.task.control.check()
                yield line

    for name in request.paths:
        if name.endswith((".gz", ".zip", ".bz2", ".xz", ".zst")):
            raise InputError(f"{name} is compressed.", "Unpack it first.")
        yield from read_events(lines(name))


def _head(book: Notebook) -> str | None:
    try:
        return git.resolve(book.tree.root, "HEAD") if git.is_repository(book.tree.root) else None
    except InputError:  # Nothing is committed yet.
        return None


def _gap_finder(book: Notebook, report: str | None) -> Callable[[str, int], bool | None]:
    """Whether no test runs a line. Without a report, only the functions with gaps are known."""
    if report:
        files = in_project(book.tree, read_coverage(book.task.settings.resolve(report)))
        missed = {file.path: file.missed for file in files}
        return lambda path, line: line in missed[path] if path in missed else None
    gaps = book.note(history.OPEN_GAPS) or []
    return lambda path, line: any(k.startswith(f"{path}::") and a <= line <= b for k, a, b in gaps) or None


def _in_words(incident: Incident) -> str:
    place = f" at {incident.file}:{incident.line}" if incident.file else ""
    fix = f" It stopped after {incident.fixed_by[0]}." if incident.fixed_by else ""
    gap = " (a coverage gap)" if incident.untested else ""
    return f"{incident.status}, {incident.count} times{place}{gap}: {incident.template[:200]}{fix}"


AGENT = AgentType(
    name="production-intelligence",
    description="Groups logged errors into incidents, maps them to code and coverage gaps, and recalls earlier ones.",
    input=LogsRequest,
    describe=lambda request: f"Find the incidents in {', '.join(request.paths[:5])}",
    work=work,
    capabilities=("log-analysis", "incidents"),
)
