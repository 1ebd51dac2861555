"""One timed run of a command, or of a benchmark suite, in the project or in a copy of it at another revision."""

import os
import resource
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aqe.analysis.suites import Plan, Suite, run_suites
from aqe.analysis.timing import Sample, typical
from aqe.analysis.tree import Tree
from aqe.errors import ProjectError
from aqe.runner.control import Control
from aqe.runner.process import Finished, run

COMMAND = "command"


@dataclass
class Pace:
    """How fast and how busy the machine is in this session, from a fixed loop that is timed beside each run.

    The runs took `seconds`, without the queueing that is known, and `cpu` seconds of processor time. For `exposed` of
    those, how long they queued is not known.
    """

    loops: list[float] = field(default_factory=list)
    loops_by_the_clock: float = 0.0
    seconds: float = 0.0
    cpu: float = 0.0
    exposed: float = 0.0

    def watching(self, sample: Sample) -> Sample:
        def watched() -> Mapping[str, float]:
            by_the_clock, computed = time_fixed_loop()
            self.loops.append(computed)
            self.loops_by_the_clock += by_the_clock
            return sample()

        return watched

    def of_command(self, finished: Finished) -> dict[str, float]:
        """Its time as it would be if no other process wanted the processors."""
        seconds = max(finished.seconds - finished.queued, finished.computed)
        self.seconds += seconds
        self.cpu += finished.cpu
        self.exposed += finished.cpu - finished.computed
        return {COMMAND: seconds}

    def of_suite(self, sample: Sample) -> Mapping[str, float]:
        began, before = time.perf_counter(), _children_cpu()
        times, cpu = sample(), _children_cpu() - before
        self.seconds += time.perf_counter() - began
        self.cpu += cpu
        self.exposed += cpu
        return times

    @property
    def stretch(self) -> float:
        """The most that other processes may have lengthened the times. It is squared, as the loop is a rough gauge."""
        load = max(1.0, self.loops_by_the_clock / sum(self.loops))
        return 1 / max(1 - max(0.0, self.exposed) * (load - 1) / self.seconds, 1 / load) ** 2

    def doubt(self, earlier_loop: float, earlier_stretch: float) -> tuple[float, float]:
        """The least and the most of a ratio that the machine may explain. Its speed does not count during a wait."""
        slowing = 1 + min(1.0, self.cpu / self.seconds) * (typical(self.loops) / earlier_loop - 1)
        return min(1.0, slowing) / earlier_stretch, max(1.0, slowing) * self.stretch


def time_fixed_loop() -> tuple[float, float]:
    """By the clock, and in processor time."""
    began, cpu = time.perf_counter(), time.thread_time()
    sum(number % 7 for number in range(300_000))
    return time.perf_counter() - began, time.thread_time() - cpu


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


def run_command(tree: Tree, argv: Sequence[str], environment: Mapping[str, str], control: Control) -> Finished:
    limit = tree.rules.tests.timeout_seconds
    finished = run(argv, cwd=tree.root, timeout=limit, control=control, env={**os.environ, **environment})
    if finished.code:
        how = f"ran for more than {limit:.0f} s" if finished.timed_out else f"exited with code {finished.code}"
        output = (finished.stdout + finished.stderr).strip()[-800:]
        raise ProjectError(f"The command {how} in {tree.root}:\n{output}\n", "Only one that succeeds can be timed.")
    return finished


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
