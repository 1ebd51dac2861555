"""JUnit XML. Totals are counted from the cases, since tools disagree on what their headers count."""

import math
from collections.abc import Collection, Iterator
from pathlib import Path

from aqe.analysis.reports.reading import Event, open_report, xml_events
from aqe.analysis.results import CaseResult, Outcome
from aqe.errors import InputError

MESSAGE_LIMIT = 500
_OUTCOMES: dict[str, Outcome] = {"failure": "failed", "error": "error", "skipped": "skipped"}
_RETRIES = ("flakyFailure", "flakyError")


def read_junit(path: Path, files: Collection[str] = ()) -> Iterator[CaseResult]:
    """Each case of a report. A test in one of the project's `files` gets the id that a local run gives it."""
    with open_report(path) as text:
        events = xml_events(text)
        _, root, _ = next(events)
        if root not in ("testsuites", "testsuite"):
            raise InputError(f"{path.name} is not JUnit XML: its root is <{root}>.", "Give a JUnit test report.")
        for kind, tag, attributes in events:
            if kind == "start" and tag == "testcase":
                yield _read_case(attributes, events, files)


def _read_case(case: dict[str, str], events: Iterator[Event], files: Collection[str]) -> CaseResult:
    outcome: Outcome = "passed"
    message, in_verdict, retried = "", False, False
    for kind, value, attributes in events:
        if kind == "start":
            retried |= value in _RETRIES
            in_verdict = value in _OUTCOMES and outcome in ("passed", "skipped")
            if in_verdict:
                outcome, message = _OUTCOMES[value], attributes.get("message", "")
        elif kind == "text":
            if in_verdict and not message:
                message = value.strip()
        elif value == "testcase":
            break
        else:
            in_verdict = False
    return CaseResult(
        _test_id(case, files),
        outcome,
        _seconds(case.get("time", "")),
        message[:MESSAGE_LIMIT],
        passed_on_retry=retried and outcome == "passed",
    )


def _test_id(case: dict[str, str], files: Collection[str]) -> str:
    name, owner = case.get("name", ""), case.get("classname", "").replace("\\", "/")
    parts = owner.split(".")
    # pytest writes tests/test_a.py::TestB as tests.test_a.TestB.
    for size in range(min(len(parts), 20), 0, -1):
        if (file := "/".join(parts[:size]) + ".py") in files:
            return "::".join([file, *parts[size:], name])
    return f"{owner}::{name}" if owner else name


def _seconds(text: str) -> float:
    """A duration only steers the order, so one that cannot be read counts as unknown. Some tools write 1,234.5."""
    try:
        seconds = float(text.replace(",", "" if "." in text else "."))
    except ValueError:
        return 0.0
    return seconds if math.isfinite(seconds) and seconds > 0 else 0.0
