"""Coverage reports: coverage.py JSON, Istanbul JSON, LCOV, Cobertura and JaCoCo, told apart by their content."""

import json
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from aqe.analysis.reports.covered import CoverageReport, FileCoverage, Ratio, count_branches, count_lines, file_coverage
from aqe.analysis.reports.reading import CHUNK, Event, open_report, xml_events
from aqe.errors import InputError

MAX_BRANCHES_ON_A_LINE = 10_000
_CONDITIONS = re.compile(r"\((\d+)/(\d+)\)")
_LCOV_START = re.compile(r"^\s*(TN|SF):", re.MULTILINE)


def read_coverage(path: Path) -> CoverageReport:
    with open_report(path) as text:
        head = text.read(CHUNK).lstrip()
        text.seek(0)
        report = None
        if not head:
            raise ValueError("it is empty")
        if head.startswith("<"):
            report = _read_xml(xml_events(text))
        elif head.startswith("{"):
            report = _read_json(text)
        elif _LCOV_START.search(head):
            report = _read_lcov(text)
    if report is None:
        raise InputError(
            f"{path.name} is not a coverage report that can be read.",
            "Give coverage.py JSON, LCOV, Cobertura XML, JaCoCo XML or Istanbul's coverage-final.json.",
        )
    return report


def _counted(name: str, files: list[FileCoverage]) -> CoverageReport:
    return CoverageReport(name, files, count_lines(files), count_branches(files))


def _branches(line: int, taken: int, total: int) -> list[tuple[int, bool]]:
    if not 0 <= taken <= total <= MAX_BRANCHES_ON_A_LINE:
        raise ValueError(f"line {line} has {taken} of {total} branches covered")
    return [(line, True)] * taken + [(line, False)] * (total - taken)


def _read_lcov(text: TextIO) -> CoverageReport:
    # A file has one record for each test name or merged run. They are joined, so that no line counts twice.
    records: dict[str, list[tuple[array[int], array[int]]]] = defaultdict(list)
    source, unfinished = None, False
    lines, branches = array("q"), array("q")
    for row in text:
        key, _, value = row.strip().partition(":")
        if key == "DA":
            line, count = value.split(",")[:2]
            lines.extend((int(line), float(count) > 0))
        elif key == "BRDA":
            line, _, rest = value.partition(",")
            branch, _, count = rest.rpartition(",")
            branches.extend((int(line), hash(branch), count != "-" and float(count) > 0))
        elif key == "SF":
            if source is not None:
                raise ValueError(f"the record of {source} has no end_of_record")
            source = value.replace("\\", "/")
        elif key == "end_of_record" and source is not None:
            records[source].append((lines, branches))
            source, lines, branches = None, array("q"), array("q")
        if key and not key.startswith("#"):
            unfinished = key != "end_of_record"
    if unfinished:
        raise ValueError("its last record has no end_of_record")
    return _counted("lcov", [_join_records(path, records.pop(path)) for path in list(records)])


def _join_records(path: str, records: "list[tuple[array[int], array[int]]]") -> FileCoverage:
    lines: dict[int, bool] = defaultdict(bool)
    branches: dict[tuple[int, int], bool] = defaultdict(bool)
    for pairs, triples in records:
        for line, covered in zip(pairs[::2], pairs[1::2], strict=True):
            lines[line] |= bool(covered)
        for line, branch, covered in zip(triples[::3], triples[1::3], triples[2::3], strict=True):
            branches[line, branch] |= bool(covered)
    return file_coverage(path, lines, ((line, covered) for (line, _), covered in branches.items()))


def _read_xml(events: Iterator[Event]) -> CoverageReport | None:
    _, root, attributes = next(events)
    if root == "coverage" and ("line-rate" in attributes or "lines-valid" in attributes):
        return _read_cobertura(attributes, events)
    return _read_jacoco(events) if root == "report" else None


def _read_cobertura(header: dict[str, str], events: Iterator[Event]) -> CoverageReport:
    files, roots = [], []
    path, opened, in_method = "", "", False
    lines: dict[int, bool] = {}
    branches: list[tuple[int, bool]] = []
    for kind, value, attributes in events:
        if kind == "text":
            if opened == "source":
                roots.append(value.strip().replace("\\", "/"))
            continue
        opened = value if kind == "start" else ""
        if value == "method":  # A method repeats the lines of its class.
            in_method = kind == "start"
        elif opened == "class":
            path, lines, branches = attributes["filename"], {}, []
        elif value == "class":
            files.append(file_coverage(path, lines, branches))
        elif opened == "line" and not in_method:
            line = int(attributes["number"])
            lines[line] = lines.get(line, False) or float(attributes["hits"]) > 0
            if conditions := _CONDITIONS.search(attributes.get("condition-coverage", "")):
                branches += _branches(line, int(conditions[1]), int(conditions[2]))

    # The header is preferred: Istanbul leaves branches out of its line records.
    def stated(name: str, counted: Ratio) -> Ratio:
        found, hit = header.get(f"{name}-valid"), header.get(f"{name}-covered")
        return Ratio(int(found), int(hit)) if found and hit else counted

    totals = stated("lines", count_lines(files)), stated("branches", count_branches(files))
    return CoverageReport("cobertura", files, *totals, roots=tuple(roots))


def _read_jacoco(events: Iterator[Event]) -> CoverageReport | None:
    files = []
    package, path, depth = "", "", 0
    lines: dict[int, bool] = {}
    branches: list[tuple[int, bool]] = []
    totals: dict[str, Ratio] = {}
    for kind, tag, attributes in events:
        if kind == "end":
            depth -= 1
            if tag == "sourcefile":
                files.append(file_coverage(path, lines, branches))
        elif kind == "start":
            depth += 1
            if tag == "line":
                line, taken = int(attributes["nr"]), int(attributes.get("cb", 0))
                lines[line] = int(attributes.get("ci", 0)) > 0
                branches += _branches(line, taken, taken + int(attributes.get("mb", 0)))
            elif tag == "package":
                package = attributes["name"]
            elif tag == "sourcefile":
                path, lines, branches = f"{package}/{attributes['name']}".lstrip("/"), {}, []
            elif tag == "counter" and depth == 1:
                covered = int(attributes["covered"])
                totals[attributes["type"]] = Ratio(covered + int(attributes["missed"]), covered)
    if not files and not totals:
        return None
    return CoverageReport(
        "jacoco", files, totals.get("LINE", count_lines(files)), totals.get("BRANCH", count_branches(files))
    )


def _read_json(text: TextIO) -> CoverageReport | None:
    document = json.load(text, object_hook=_shrink)
    if isinstance(document, dict) and "meta" in document and "files" in document:
        entries = document["files"].items()
        return CoverageReport(
            "coveragepy",
            [replace(file, path=path.replace("\\", "/")) for path, (file, _, _) in entries],
            sum((lines for _, (_, lines, _) in entries), Ratio()),
            sum((branches for _, (_, _, branches) in entries), Ratio()),
        )
    if isinstance(document, dict) and all(isinstance(file, FileCoverage) for file in document.values()):
        return _counted("istanbul", [replace(file, path=path.replace("\\", "/")) for path, file in document.items()])
    return None


def _shrink(entry: dict[str, Any]) -> Any:
    """Pack each file's record as soon as it is parsed, so that the whole tree is never in memory."""
    if "statementMap" in entry:
        return _istanbul_file(entry)
    if "executed_lines" in entry:
        return _coveragepy_file(entry)
    return entry["data"] if isinstance(entry.get("data"), FileCoverage) else entry


def _istanbul_file(entry: dict[str, Any]) -> FileCoverage:
    lines: dict[int, bool] = defaultdict(bool)
    for key, count in entry["s"].items():
        lines[entry["statementMap"][key]["start"]["line"]] |= count > 0
    branches = []
    for key, counts in entry["b"].items():
        branch = entry["branchMap"][key]
        branches += [(branch.get("line") or branch["loc"]["start"]["line"], (count or 0) > 0) for count in counts]
    return file_coverage("", lines, branches)


def _coveragepy_file(entry: dict[str, Any]) -> tuple[FileCoverage, Ratio, Ratio]:
    """The totals come from the summary, because `executed_lines` also lists docstrings."""
    lines = dict.fromkeys(entry["executed_lines"], True) | dict.fromkeys(entry["missing_lines"], False)
    branches = [(line, True) for line, _ in entry.get("executed_branches", ())]
    branches += [(line, False) for line, _ in entry.get("missing_branches", ())]
    summary = entry["summary"]
    return (
        file_coverage("", lines, branches),
        Ratio(summary["num_statements"], summary["covered_lines"]),
        Ratio(summary.get("num_branches", 0), summary.get("covered_branches", 0)),
    )
