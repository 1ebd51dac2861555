"""Reading what a command printed: its test summary, its exit code and its faults."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from aqe.reasoning.faults import Fault

_HEAD, _TAIL, _LINE = 12_000, 18_000, 500
_MOST_FAULTS = 50

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_EXIT_CODE = re.compile(r"\bexit(?:ed with)?[ _]?(?:code|status)[ :=]+(-?\d{1,3})\b", re.IGNORECASE)
_SUMMARY = re.compile(
    r"""^(?P<pytest>[=\ ]*\d+\ (?:passed|failed|errors?)\b.*\ in\ [\d.]+\ ?s.*)
    | ^(?P<jest>(?:Tests|Test\ Suites):\ +\d+\ \w+.*total)
    | ^\ *(?P<vitest>(?:Tests|Test\ Files)\ +\d+\ \w+.*\(\d+\))
    | ^(?P<unittest>Ran\ [1-9]\d*\ tests?\ in\ .*\n\n(?:OK|FAILED).*)
    | ^(?P<cargo>test\ result:\ (?:ok|FAILED)\..*)
    | ^(?P<go>(?:ok\ *|FAIL)\t\S+[\t\ ].*)
    | ^\ *(?P<mocha>\d+\ (?:passing|failing)\b.*)""",
    re.VERBOSE | re.MULTILINE,
)
_RED = re.compile(r"\b[1-9]\d* (?:failed|failing|errors?)\b|\bFAIL")
_GREEN = re.compile(r"\b[1-9]\d* (?:passed|passing)\b|^OK\b|^ok\b", re.MULTILINE)

_PYTEST_SECTION = re.compile(r"^_+ (?!_ )(?:ERROR (?:collecting|at \w+ of) )?(.+?) _+$", re.MULTILINE)
_PYTEST_LISTED = re.compile(r"^(?:FAILED|ERROR) (\S+\.py(?:::.+?)?)(?: - (.*))?$", re.MULTILINE)
_PYTEST_PASSED = re.compile(r"^(\S+\.py::.+?) PASSED\b|^PASSED (\S+\.py::.+)$", re.MULTILINE)
_PYTEST_END = re.compile(r"^(?:[=!]{3,} |-{3,} Captured )", re.MULTILINE)
_JEST_SECTION = re.compile(r"^ ?FAIL +(\S+)(?: \(.*\))?$|^  ● (.+)$", re.MULTILINE)
_VITEST_SECTION = re.compile(r"^ FAIL +(?:\|\S+\| +)?(\S+)(?: > (.+)| \[.*\])$", re.MULTILINE)
_UNITTEST_SECTION = re.compile(r"^(?:FAIL|ERROR): \w+ \(([\w.]+)\).*$", re.MULTILINE)
_RAISED = re.compile(r"(?:[\w.]+\.)?(?:[A-Z]\w*)?(?:Error|Exception|Warning|Failed)(?: \[\w+\])?(?::|$)")
_NAMED_ERROR = re.compile(r"\b(?:[A-Z]\w*)?(?:Error|Exception)(?: \[\w+\])?: \S.*|\b[A-Z]\w+(?:Error|Exception)\b.*")
_OTHER_ERROR = re.compile(
    r"\b(?:error(?:\[\w+\]| TS\d+)?|ERROR|fatal|panic): \S.*|\bpanicked at .*"
    r"|\bE(?:CONN|ADDR|NOENT|ACCES|PERM|TIMEDOUT|RESOLVE|MFILE|NOSPC|NOTFOUND)[A-Z]*\b.*"
    r"|(?<!\S)\S+: (?:command not found|No such file or directory|Permission denied)"
)


@dataclass(frozen=True)
class Report:
    runner: str | None
    """The test runner whose summary was printed, if any."""
    summary: str
    tests_passed: bool | None
    exit_code: int | None
    faults: tuple[Fault, ...]
    passed: tuple[str, ...]
    """The tests that the output names as passing."""


def read(output: str) -> Report:
    """Read the start and the end of `output`, where runners put what matters."""
    if len(output) > _HEAD + _TAIL:
        output = f"{output[:_HEAD]}\n{output[-_TAIL:]}"
    text = "\n".join(line[:_LINE].rstrip() for line in _COLOUR.sub("", output).splitlines())
    summaries = list(_SUMMARY.finditer(text))
    summary = "; ".join(" ".join(match[0].strip("= ").split()) for match in summaries[-3:])
    every = "\n".join(match[0] for match in summaries)
    tests_passed = False if _RED.search(every) else True if _GREEN.search(every) else None
    faults: list[Fault] = []
    if not tests_passed:
        for reader in (_pytest_faults, _vitest_faults, _jest_faults, _unittest_faults, _command_fault):
            if faults := list(itertools.islice(reader(text), _MOST_FAULTS)):
                break
    exit_code = _EXIT_CODE.search(text)
    return Report(
        runner=summaries[-1].lastgroup if summaries else None,
        summary=summary,
        tests_passed=tests_passed,
        exit_code=int(exit_code[1]) if exit_code else None,
        faults=tuple(faults),
        passed=tuple(first or second for first, second in _PYTEST_PASSED.findall(text)),
    )


def fault_in_message(text: str) -> Fault:
    """The fault in one failure's message and trace, as a runner's report file has them."""
    text = _COLOUR.sub("", text[:_HEAD]).strip()
    message = _jest_message(re.sub(r"^Error: (?=expect\(|thrown: )", "", text))
    return Fault(message[:_LINE], trace=text.partition("\n")[2][-1000:])


def _sections(heading: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str]]:
    matches = list(heading.finditer(text))
    for match, following in zip(matches, [*matches[1:], None], strict=False):
        yield match, text[match.end() : following.start() if following else None]


def _pytest_faults(text: str) -> Iterator[Fault]:
    bodies = {match[1]: _PYTEST_END.split(body)[0] for match, body in _sections(_PYTEST_SECTION, text)}
    listed = dict(_PYTEST_LISTED.findall(text))
    if not listed and "\nE  " in text:  # The short summary was turned off or cut off.
        listed, bodies = dict.fromkeys(bodies or [""], ""), bodies or {"": text}
    for test, short_message in listed.items():
        name = test.partition("::")[2].replace("::", ".") or test
        # A single failure may have lost its heading to `| tail`.
        body = bodies.get(name, _PYTEST_END.split(text)[0] if len(listed) == 1 else "")
        trace = "\n".join(line for line in body.splitlines() if re.match(r">|E +\+|\S+\.py:\d+|  File ", line))
        yield Fault(_pytest_message(body) or short_message or "The test failed.", test, trace[-1000:])


def _pytest_message(body: str) -> str:
    """The last exception in a chain, or the assertion."""
    marked = [line[1:].strip() for line in body.splitlines() if line.startswith("E  ")]
    if not marked:
        return _last_raised(body)
    telling = [line for line in marked if line.startswith("assert ") or _RAISED.match(line)]
    return (telling or marked)[-1 if telling else 0]


def _last_raised(body: str) -> str:
    return next((line for line in reversed(body.splitlines()) if _RAISED.match(line)), "")


def _jest_faults(text: str) -> Iterator[Fault]:
    file, seen = "", set()
    for match, body in _sections(_JEST_SECTION, text):
        if match[1]:
            file = match[1].removeprefix("./")
        elif not match[2].startswith(("Console", "Validation", "Deprecation")):
            name = match[2].replace(" \u203a ", " > ")
            test = file if name == "Test suite failed to run" else f"{file}::{name}"
            if test not in seen:  # Jest repeats its failures at the end of a long run.
                seen.add(test)
                yield Fault(_jest_message(body), test, _js_trace(body))


def _jest_message(body: str) -> str:
    lines = [line.strip() for line in body.splitlines() if line.strip()]
    if not lines:
        return "The test failed."
    if lines[0].startswith("Jest encountered"):
        return next((line for line in lines if _RAISED.match(line)), lines[0])
    if not lines[0].startswith("expect("):
        return lines[0]
    values = [line for line in lines[1:8] if re.match(r"(?:Expected|Received)[\w ]*: ", line)]
    return " ".join([lines[0].partition(" //")[0], *values[:2]])


def _vitest_faults(text: str) -> Iterator[Fault]:
    waiting = []  # Tests that failed alike are listed together, above one error.
    for match, body in _sections(_VITEST_SECTION, text):
        waiting.append(f"{match[1]}::{match[2]}" if match[2] else match[1])
        if body.strip():
            yield from (Fault(body.strip().partition("\n")[0], test, _js_trace(body)) for test in waiting)
            waiting = []


def _js_trace(body: str) -> str:
    lines = (line.strip() for line in body.splitlines())
    frames = (line for line in lines if line.startswith((">", "at ", "\u276f")) and "node_modules" not in line)
    return "\n".join(frames)[:1000]


def _unittest_faults(text: str) -> Iterator[Fault]:
    for match, body in _sections(_UNITTEST_SECTION, text):
        yield Fault(_last_raised(body) or "The test failed.", match[1], body.strip("\n=-")[-1000:])


def _command_fault(text: str) -> Iterator[Fault]:
    if "Traceback (most recent call last)" in text and (raised := _last_raised(text)):
        yield Fault(raised, trace=text[: text.rindex(raised)][-600:])
    elif match := _NAMED_ERROR.search(text) or _OTHER_ERROR.search(text):
        yield Fault(match[0].strip(), trace=text[max(0, match.start() - 200) : match.end() + 400])
