"""What a coverage report says, whichever tool wrote it."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Ratio:
    found: int = 0
    hit: int = 0

    def __post_init__(self) -> None:
        if not 0 <= self.hit <= self.found:
            raise ValueError(f"it counts {self.hit} covered of {self.found}")

    def __add__(self, other: "Ratio") -> "Ratio":
        return Ratio(self.found + other.found, self.hit + other.hit)


@dataclass(frozen=True, slots=True)
class FileCoverage:
    """Line numbers, in order. A line is in a list of branches once for each such branch that leaves it."""

    path: str
    hit: Sequence[int]
    missed: Sequence[int]
    branches_hit: Sequence[int]
    branches_missed: Sequence[int]


@dataclass(frozen=True)
class CoverageReport:
    """`roots` are the folders that the report says its paths are relative to."""

    format: str
    files: list[FileCoverage]
    lines: Ratio
    branches: Ratio
    roots: tuple[str, ...] = ()


def file_coverage(path: str, lines: Mapping[int, bool], branches: Iterable[tuple[int, bool]]) -> FileCoverage:
    """Pack a file's (line, covered) records: as Python objects, a large report's would take gigabytes."""
    line_records, branch_records = sorted(lines.items()), sorted(branches)
    return FileCoverage(
        path.replace("\\", "/"),
        array("q", [line for line, covered in line_records if covered]),
        array("q", [line for line, covered in line_records if not covered]),
        array("q", [line for line, covered in branch_records if covered]),
        array("q", [line for line, covered in branch_records if not covered]),
    )


def count_lines(files: Sequence[FileCoverage]) -> Ratio:
    return sum((Ratio(len(file.hit) + len(file.missed), len(file.hit)) for file in files), Ratio())


def count_branches(files: Sequence[FileCoverage]) -> Ratio:
    each = (Ratio(len(file.branches_hit) + len(file.branches_missed), len(file.branches_hit)) for file in files)
    return sum(each, Ratio())
