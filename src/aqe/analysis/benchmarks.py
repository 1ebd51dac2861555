"""One timed run of a command, or of a benchmark suite, in the project or in a copy of it at another revision."""

import os
import resource
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from aqe.analysis.suites import Plan, Suite, run_suites
from aqe.analysis.timing import Sample, typical
from aqe.analysis.tree import Tree
from aqe.errors import ProjectError
from aqe.runner.control import Control
from aqe.runner.process import run

COMMAND = "command"


@dataclass
class Pace:
    """How fast the machine is in this session, from a fixed loop that is timed beside each run."""

    loops: list[float] = field(default_factory=list)
    cpu_shares: list[float] = field(default_factory=list)

    def watching(self, sample: Sample) -> Sample:
        def watched() -> Mapping[str, float]:
            self.loops.append(time_fixed_loop())
            began, cpu = time.perf_counter(), _children_cpu()
            times = sample()
            self.cpu_shares.append(min(1.0, (_children_cpu() - cpu) / (time.perf_counter() - began)))
            return times

        return watched

    def slowing(self, earlier_loop: float) -> float:
        """The factor that the machine alone may explain. It does not stretch the time that a benchmark only waits."""
        return 1 + median(self.cpu_shares) * (typical(self.loops) / earlier_loop - 1)


def time_fixed_loop() -> float:
    began = time.perf_counter()
    sum(number % 7 for number in range(300_000))
    return time.perf_counter() - began


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fair_environment(root: Path, bytecode: Path) -> dict[str, str]:
    """Both revisions import their own code, whatever is installed, and neither starts with the other's bytecode."""
    path = [str(root / "src"), str(root), os.environ.get("PYTHONPATH", "")]
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, path)),
        "PYTHONPYCACHEPREFIX": str(bytecode),
        "PYTHONDONTWRITEBYTECODE": "",
    }


def time_command(tree: Tree, argv: Sequence[str], environment: Mapping[str, str], control: Control) -> dict[str, float]:
    limit = tree.rules.tests.timeout_seconds
    finished = run(argv, cwd=tree.root, timeout=limit, control=control, env={**os.environ, **environment})
    if finished.code:
        how = f"ran for more than {limit:.0f} s" if finished.timed_out else f"exited with code {finished.code}"
        output = (finished.stdout + finished.stderr).strip()[-800:]
        raise ProjectError(f"The command {how} in {tree.root}:\n{output}\n", "Only one that succeeds can be timed.")
    return {COMMAND: finished.seconds}


def time_suite(
    tree: Tree, suites: Sequence[Suite], paths: Sequence[str], environment: Mapping[str, str], control: Control
) -> dict[str, float]:
    """Each test is a benchmark, timed without its fixtures."""
    result = run_suites(tree, suites, Plan(paths=paths, serial=True, timing=True, environment=environment), control)
    for case in result.failures:
        raise ProjectError(f"{case.id} fails in {tree.root}: {case.message[:300]}", "Mend it before timing it.")
    times = {case.id: case.seconds for case in result.cases if case.outcome == "passed"}
    if not times:
        raise ProjectError(f"No benchmark ran in {', '.join(paths)}.", "Give test files that the runner collects.")
    return times
