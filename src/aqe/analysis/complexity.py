"""The cyclomatic complexity of each function, by lizard, and the hot spots where it meets frequent change."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from aqe.analysis.findings import Finding
from aqe.analysis.git import Churn
from aqe.analysis.tree import Tree
from aqe.runner.control import Control

MAX_COMPLEXITY = 10
MAX_LINES = 80
MAX_PARAMETERS = 7
# lizard reads a file with an ending that it does not know as C.
_READ_AS = {"mts": "ts", "cts": "ts", "mjs": "js", "cjs": "js"}


@dataclass(frozen=True)
class Function:
    file: str
    name: str
    line: int
    end_line: int
    complexity: int
    lines: int
    parameters: int


def functions_in(tree: Tree, path: str) -> list[Function]:
    import lizard  # It compiles the patterns of every language, which takes a tenth of a second.

    ending = path.rpartition(".")[2]
    found = lizard.analyze_file.analyze_source_code(f"source.{_READ_AS.get(ending, ending)}", tree.text(path))
    return [
        Function(path, f.name, f.start_line, f.end_line, f.cyclomatic_complexity, f.nloc, f.parameter_count)
        for f in found.function_list
    ]


def measure_functions(tree: Tree, paths: list[str], control: Control) -> list[Function]:
    functions = []
    for done, path in enumerate(paths):
        control.progress(done, len(paths), f"Measuring {path}")
        functions += functions_in(tree, path)
    return functions


def heat(churn: Churn, path: str) -> float:
    """1 for a file that never changes. Commits raise it slowly, and fixes more."""
    return 1 + math.log1p(churn.commits[path]) / 2 + math.log1p(churn.fixes[path]) / 2


def hot_spots(functions: Iterable[Function], churn: Churn, limit: int | None) -> Iterator[Finding]:
    """Functions beyond a limit, weighed by how far beyond it they are and how often their file changes."""
    for function in functions:
        measures = (
            ("high-complexity", function.complexity, limit or MAX_COMPLEXITY, "a complexity of {}", 1.0),
            ("long-function", function.lines, MAX_LINES, "{} lines of code", 0.6),
            ("many-parameters", function.parameters, MAX_PARAMETERS, "{} parameters", 0.4),
        )
        for rule, value, most, wording, weight in measures:
            if value > most:
                message = f"{function.name} has {wording.format(value)} (limit {most})."
                if (commits := churn.commits[function.file]) > 1:
                    message += f" {commits} recent commits changed its file."
                # On a scale where even the worst ranks below a likely bug that a linter found.
                priority = weight * math.log2(1 + value / most * heat(churn, function.file)) / 2
                yield Finding("complexity", rule, function.file, function.line, message, priority, function.name)
