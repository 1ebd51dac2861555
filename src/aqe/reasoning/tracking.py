"""Following a session's failing tests from red, through the changes made, to green."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from aqe.reasoning.changes import Change
from aqe.reasoning.console import Report
from aqe.reasoning.faults import Fault

_MOST_OPEN = 20
_MOST_CHANGES = 30
# A fix larger than this is new work and not a cure that someone could repeat.
_LARGEST_FIX, _MOST_FIX_CHANGES = 40, 4

_RUNNER = re.compile(
    r"(?:^|[\s/])(?:pytest|py\.test|jest|vitest|mocha|unittest|tox|nox|(?:npm|yarn|pnpm|bun)(?: run)? t(?:est\S*)?"
    r"|(?:cargo|go|make|just|manage\.py) (?:test|check)\S*)(?=\s|$)([^|;&>]*)"
)
_ONLY_SHOWS = re.compile(r"\s*(?:cat|tail|head|less|grep|rg|git|gh|echo|printf|ls|find|sed|awk|curl|which)\b[^&;]*$")
_NARROWS = re.compile(r"(?:^| )(-k|-m|-t|--testNamePattern|--deselect|--ignore\S*?|-run)[ =]+(\"[^\"]*\"|'[^']*'|\S+)")
_STOPS_EARLY = re.compile(r" (?:-[a-z]*x[a-z]*|--maxfail\S*|--bail\S*|--exitfirst)(?= |$)")
_VALUED_OPTION = re.compile(r" (?:-[pnWco]|--(?:tb|maxfail|config|reporter|cov|timeout|rootdir)) [^-\s]\S*")
_MISSING_NAME = re.compile(
    r"(?:name|attribute|named|module) ['\"](?:[\w./]*[./])?(\w+)['\"]"
    r"|(\w+)\)? is not (?:a function|defined|a constructor)"
)


@dataclass(frozen=True)
class OpenFailure:
    fault: Fault
    runner: str
    command: str
    changes: tuple[Change, ...] = ()
    """Those made since the fault was last seen."""
    tried: tuple[Change, ...] = ()
    """Those after which it was seen again."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "OpenFailure":
        changes, tried = (tuple(Change(**each) for each in stored[name]) for name in ("changes", "tried"))
        return cls(Fault(**stored["fault"]), stored["runner"], stored["command"], changes, tried)

    def to_json(self) -> dict[str, Any]:
        changes, tried = ([vars(change) for change in each] for each in (self.changes, self.tried))
        return vars(self) | {"fault": vars(self.fault), "changes": changes, "tried": tried}


@dataclass(frozen=True)
class Cure:
    fault: Fault
    fix: tuple[Change, ...]
    tried: tuple[Change, ...]


def is_test_run(command: str, report: Report) -> bool:
    """A summary counts only if the command ran the tests, and did not just print an old log."""
    if _ONLY_SHOWS.match(command):
        return False
    return report.tests_passed is not None or bool(_RUNNER.search(command) and report.exit_code and report.faults)


def after_change(failures: Sequence[OpenFailure], change: Change) -> list[OpenFailure]:
    return [dataclasses.replace(each, changes=(*each.changes, change)[-_MOST_CHANGES:]) for each in failures]


def after_run(
    failures: Sequence[OpenFailure], command: str, report: Report
) -> tuple[list[OpenFailure], list[OpenFailure]]:
    """The failures that are open after a test run, and those that it shows to be over."""
    failing = {(fault.test, fault.kind): fault for fault in report.faults}
    still_open, over = [], []
    for failure in failures:
        if failing.pop((failure.fault.test, failure.fault.kind), None):
            tried = (*failure.tried, *failure.changes)[-_MOST_CHANGES:]
            still_open.append(dataclasses.replace(failure, changes=(), tried=tried))
        elif _shows_passing(failure, command, report):
            over.append(failure)
        else:
            still_open.append(failure)
    new = [OpenFailure(fault, report.runner or "", command[:500]) for fault in failing.values()]
    return [*still_open, *new[:_MOST_OPEN]][-_MOST_OPEN:], over


def _shows_passing(failure: OpenFailure, command: str, report: Report) -> bool:
    test = failure.fault.test
    if test in report.passed:
        return True
    if failure.runner not in ("", report.runner) or not _covers(command, failure):
        return False
    if report.tests_passed:
        return True
    # In a run that is still red, a test has passed only if the run reached it and every failure was read.
    counted = re.findall(r"(\d+) failed", report.summary)
    read_all = bool(counted) and int(counted[-1]) == len(report.faults) and all("::" in f.test for f in report.faults)
    return read_all and not _STOPS_EARLY.search(command) and all(not f.test.startswith(test) for f in report.faults)


def _covers(command: str, failure: OpenFailure) -> bool:
    """Whether `command` runs the test that failed."""
    targets, filters = _selection(command)
    if (targets, filters) == _selection(failure.command):
        return True
    test = failure.fault.test
    for option, value in filters:
        if option not in ("-k", "-t", "--testNamePattern", "-run") or value.strip("'\"") not in test:
            return False
    return not targets or any(target in test or test.partition("::")[0] == target for target in targets)


def _selection(command: str) -> tuple[set[str], set[tuple[str, str]]]:
    """The files or tests that a command names, and its filters. An unknown script stands for itself."""
    match = _RUNNER.search(command[:2000])
    if match is None:
        return {command.partition("|")[0].strip()[:400]}, set()
    arguments = _VALUED_OPTION.sub(" ", _NARROWS.sub(" ", match[1]))
    words = (word.strip("'\"").removeprefix("./") for word in arguments.split())
    targets = {
        word for word in words if not word.startswith("-") and word not in ("", ".", "...", "2", "run", "discover")
    }
    return targets, set(_NARROWS.findall(match[1]))


def cures(over: Sequence[OpenFailure]) -> list[Cure]:
    """What is worth remembering of the failures that one run ended: one cure for each kind of fault."""
    by_kind = {failure.fault.kind: failure for failure in reversed(over)}
    found = []
    for failure in by_kind.values():
        fix = _bearing_on(failure.fault, failure.changes, only_named=len(by_kind) > 1)
        is_repeatable = 0 < len(fix) <= _MOST_FIX_CHANGES and sum(change.size for change in fix) <= _LARGEST_FIX
        if is_repeatable and not any(change.is_evasion or _only_implements(failure.fault, change) for change in fix):
            found.append(Cure(failure.fault, fix, _bearing_on(failure.fault, failure.tried, only_named=False)[-2:]))
    return found


def _bearing_on(fault: Fault, changes: Sequence[Change], *, only_named: bool) -> tuple[Change, ...]:
    """The changes that may have mattered. When several faults ended at once, those in files that this one names."""
    changes = [change for change in changes if change.size and not change.file.endswith((".md", ".rst"))]
    place = f"{fault.test} {fault.trace} {fault.message}"
    named = [change for change in changes if change.file and PurePath(change.file).name.partition(".")[0] in place]
    return tuple(named if (only_named and len(changes) > 1) or len(changes) > _MOST_FIX_CHANGES else changes)


def _only_implements(fault: Fault, change: Change) -> bool:
    """Writing the function that a new test asks for is test-driven work, and no lesson."""
    if "NotImplementedError" in fault.message:
        return True
    missing = [first or second for first, second in _MISSING_NAME.findall(fault.message)]
    return any(
        re.search(rf"(?:added|became) `.*\b(?:def|class|function) {name}\b", change.text)
        or (PurePath(change.file).stem == name and ", added `" in change.text)
        for name in missing
    )
