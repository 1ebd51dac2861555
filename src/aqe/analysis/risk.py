"""Ranking a change's files by how likely each is to break something."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from aqe.analysis import git
from aqe.analysis.complexity import functions_in, heat
from aqe.analysis.impact import Impact
from aqe.analysis.tree import CODE, Tree
from aqe.runner.control import Control


@dataclass(frozen=True)
class FileRisk:
    """`risk` only ranks. `untested` means that the change touches a function in a file that no test can load."""

    file: str
    risk: float
    changed_lines: int
    untested: bool
    reasons: list[str]


def rank_files(
    tree: Tree, impact: Impact, broke: Mapping[str, Mapping[str, float]], control: Control
) -> list[FileRisk]:
    """The changed product code, and any other file whose change has broken a test before."""
    churn, ranked = git.churn(tree.root), []
    for path, changed in impact.changes.items():
        control.check()
        is_code = path.endswith(CODE) and tree.is_product(path)
        if not is_code and path not in broke:
            continue
        functions = functions_in(tree, path) if is_code else []
        touched = [f for f in functions if any(line in changed for line in range(f.line, f.end_line + 1))]
        complexity = max((function.complexity for function in touched), default=1)
        dependents, broken = impact.dependents.get(path, 0), broke.get(path, {})
        untested = bool(touched) and path not in impact.tested and not broken
        risk = math.log(2 + len(changed)) * math.sqrt(complexity) * (1 + math.log1p(dependents) / 2) * heat(churn, path)
        risk *= (1 + 2 * sum(broken.values())) * (2 if untested else 1)
        reasons = {
            "deleted": path not in tree.files,
            f"changed lines: {len(changed)}": changed,
            f"complexity: {complexity}": complexity > 1,
            f"files that load it: {dependents}": dependents,
            f"recent fixes: {churn.fixes[path]}": churn.fixes[path],
            f"a change of it has broken {', '.join(sorted(broken)[:3])}": broken,
            "no test loads it": untested,
        }
        holding = [reason for reason, holds in reasons.items() if holds]
        ranked.append(FileRisk(path, round(risk, 2), len(changed), untested, holding))
    return sorted(ranked, key=lambda file: (-file.risk, file.file))
