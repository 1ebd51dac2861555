"""Blocks of code that appear twice, apart from indentation, blank lines and comments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from aqe.analysis.findings import Finding
from aqe.analysis.tree import Tree

MIN_LINES = 6
MIN_CHARACTERS = 100
_PROSE = re.compile(r'""".*?"""|\'\'\'.*?\'\'\'|^[ \t]*/\*.*?\*/', re.DOTALL | re.MULTILINE)
# Imports, and the lines that hold only a name, a parameter or brackets, repeat without being copies.
_TRIVIAL = re.compile(r"""(#|//|@|import |from |export \{|export \*).*|[\w"'*]*(: [^(]*)?,|\W*""")


@dataclass(frozen=True)
class Duplication:
    """`percent` is the share of the significant lines that repeat an earlier block."""

    findings: list[Finding]
    percent: float


def find_duplicates(tree: Tree, paths: Iterable[str]) -> Duplication:
    first_seen: dict[int, tuple[str, int, int]] = {}
    findings, total, repeated = [], 0, 0
    for path in paths:
        numbers, lines = _significant_lines(tree.text(path))
        copies: list[tuple[int, int, str, int]] = []
        for start in range(len(lines) - MIN_LINES + 1):
            window, end = lines[start : start + MIN_LINES], start + MIN_LINES
            if sum(map(len, window)) < MIN_CHARACTERS:
                continue
            file, line, index = first_seen.setdefault(hash(tuple(window)), (path, numbers[start], start))
            if file == path and start < index + MIN_LINES:
                continue
            if copies and start < copies[-1][1]:
                copies[-1] = (copies[-1][0], end, *copies[-1][2:])
            else:
                copies.append((start, end, file, line))
        for start, end, file, line in copies:
            message = f"Lines {numbers[start]}-{numbers[end - 1]} repeat {file}:{line}."
            priority = min(3.0, (end - start) / MIN_LINES)
            findings.append(Finding("duplication", "duplicate", path, numbers[start], message, priority, lines[start]))
            repeated += end - start
        total += len(lines)
    return Duplication(findings, round(100 * repeated / max(1, total), 2))


def _significant_lines(text: str) -> tuple[list[int], list[str]]:
    code = _PROSE.sub(lambda prose: "\n" * prose[0].count("\n"), text)
    rows = ((number, " ".join(row.split())) for number, row in enumerate(code.split("\n"), 1))
    kept = {number: row for number, row in rows if not _TRIVIAL.fullmatch(row)}
    return list(kept), list(kept.values())
