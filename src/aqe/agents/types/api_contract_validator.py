"""Finds breaking changes and services that depart from their document, and learns which operations fail."""

import re
import tempfile
from pathlib import Path

from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.agents.reporting import report
from aqe.analysis import git
from aqe.analysis.contracts import READING, Operation, breaking_changes, lines_of, operations_of, parse_api
from aqe.analysis.documents import Json, read_text
from aqe.analysis.extras import require, run_job
from aqe.analysis.findings import Finding, Tally, ranked
from aqe.analysis.network import allowed_host
from aqe.errors import InputError, ProjectError
from aqe.models.specialists import Contract, ContractRequest
from aqe.storage.redaction import redact

# Few clients read the body of an error.
_ERROR_BODY = re.compile(r"response ([45]|default)")

Fault = tuple[Operation, tuple[str, str]]


def work(task: Task, request: ContractRequest) -> Outcome[Contract]:
    if not (request.previous or request.changed_since or request.url):
        raise InputError("There is nothing to check the document against.", "Give previous, changedSince or url.")
    book = Notebook.open(task)
    name = book.paths([request.document])[0]
    text = read_text(book.tree.root / name)
    document = parse_api(text, name)
    try:
        operations = list(operations_of(document).values())
        earlier = _earlier(book, request, name)
        faults = list(breaking_changes(earlier, document)) if earlier else []
    except (AttributeError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"A document is not valid OpenAPI: {error}.", "Check it with an OpenAPI linter.") from error
    headline = f"Breaking changes: {len(faults)}. " if earlier else ""
    tried: list[str] = []
    notes: list[str] = []
    if request.url:
        failures, tried, notes = _check_service(book, request, name, document, operations)
        faults += failures
        headline += f"Departures from the document: {len(failures)}, in {len(tried)} of {len(operations)} operations."
    named = lines_of(text)
    lines = {at.label: named.get(at.label) or named.get(at.path, 1) for at, _ in faults}
    findings = [
        Finding("contract", rule, name, lines[at.label], f"{at.label}: {what}", 2 if _ERROR_BODY.match(what) else 4)
        for at, (rule, what) in faults
    ]
    complete = bool(tried or not request.url)
    fields = report(book, headline.strip(), ranked(findings, {}), request.limit, notes, complete=complete)
    return Outcome(Contract(operations=len(operations), tried=tried, **fields), True, headline)


def _earlier(book: Notebook, request: ContractRequest, name: str) -> Json | None:
    if request.previous:
        return parse_api(read_text(book.task.settings.resolve(request.previous)), request.previous)
    if not request.changed_since:
        return None
    blob = book.tree.at(request.changed_since).files.get(name)
    if not (blob and (text := git.read_blob(book.tree.root, blob))):
        raise InputError(f"{request.changed_since} does not hold {name}.", "Give the earlier document as previous.")
    return parse_api(text.removeprefix("\ufeff"), f"{name} at {request.changed_since}")


def _check_service(
    book: Notebook, request: ContractRequest, name: str, document: Json, operations: list[Operation]
) -> tuple[list[Fault], list[str], list[str]]:
    allowed_host(request.url or "", book.tree.rules)
    require("api", "schemathesis")
    kind = f"failing-operations {name}"
    failed = book.tallies(kind)
    chosen = [operation for operation in operations if request.writes or operation.method in READING]
    chosen.sort(key=lambda operation: -failed.get(operation.label, Tally()).rate)
    job = request.model_dump(include={"url", "headers", "examples", "seed"})
    job |= {"document": document, "operations": [(operation.method, operation.path) for operation in chosen]}
    with tempfile.TemporaryDirectory(prefix="aqe-probe-") as folder:
        rows = run_job("aqe.analysis.service_probe", job, Path(folder), request.budget_seconds, book.task.control)
    results = list(zip(chosen, rows, strict=False))
    tried = [(operation, row) for operation, row in results if "problem" not in row]
    if tried and not any(row["statuses"] for _, row in tried):
        raise ProjectError(f"Nothing answered at {redact(request.url or '')}.", "Start the service, or check the URL.")
    book.count(kind, {operation.label: (bool(row["failures"]), 1) for operation, row in tried})

    notes = [f"{operation.label} was not tried: {row['problem']}" for operation, row in results if "problem" in row]
    if len(chosen) < len(operations):
        notes.append(f"Operations that change data, and need `writes`: {len(operations) - len(chosen)}.")
    if len(rows) < len(chosen):
        notes.append(f"Operations that the budget did not reach: {len(chosen) - len(rows)}.")
    if refused := [operation.label for operation, row in tried if min(row["statuses"], default=0) >= 400]:
        notes.append(f"No request succeeded for {', '.join(refused[:5])}. Check the URL and `headers`.")
    faults = [
        (operation, (re.sub(r"\W+", "-", title.lower()), redact(detail)))
        for operation, row in tried
        for title, detail in row["failures"].items()
    ]
    return faults, [operation.label for operation, _ in tried], notes


AGENT = AgentType(
    name="api-contract-validator",
    description="Finds breaking changes between OpenAPI documents, and checks a running service against its own.",
    input=ContractRequest,
    describe=lambda request: f"Check the API contract {request.document}",
    work=work,
    capabilities=("openapi", "breaking-changes", "api-fuzzing"),
)
