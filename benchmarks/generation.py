"""Generate tests for real modules through MCP, from an empty store, and score them beside Pynguin's.

Usage: python benchmarks/generation.py TEST_GENERATION_FOLDER --env FOLDER [--modules JSON] [--pynguin]

The folder holds `score_tests.py`, and the `modules.json` that is used unless another is given.
"""

import argparse
import ast
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, median

from servers import aqe_client, call
from subjects import environment, lay_out, listed

from aqe.runner.control import Control
from aqe.runner.process import run
from aqe.testgen.archive import Archive
from aqe.testgen.generate import explore
from aqe.testgen.knowledge import Knowledge
from aqe.testgen.lab import Lab
from aqe.testgen.languages import language_for
from aqe.testgen.order import Order
from aqe.testgen.search import Budget, Search

PYNGUIN = "pynguin==0.48.0"
PYNGUIN_SECONDS, PYNGUIN_PATIENCE = 30, 60
COUNTED = """
import os, sys, time
from pynguin.cli import main
from pynguin.testcase.execution import TestCaseExecutor
log, execute = os.open("executions", os.O_WRONLY | os.O_CREAT | os.O_APPEND), TestCaseExecutor.execute
TestCaseExecutor.execute = lambda *args: (os.write(log, b"%f\\n" % time.time()), execute(*args))[1]
sys.exit(main())
"""
CONFINED = """
import os, sys
from aqe.testgen.python.worker.landlock import confine
confine([sys.argv[1], "/dev/shm"], ["/"])
os.execv(sys.argv[2], sys.argv[2:])
"""


async def generate(project, target, python, budget):
    async with aqe_client(project, AQE_PYTHON=str(python)) as client:
        began = time.perf_counter()
        result = await call(client, "test_generate", targetFile=target, **({"budgetSeconds": budget} if budget else {}))
        return result, time.perf_counter() - began


def pynguin(module, python, project):
    """Its test file, if it wrote one in time."""
    lay_out(module, python, project)
    command = [python, "-c", COUNTED, "--project-path", project, "--module-name", module, "--seed", "1"]
    command += ["--output-path", project / "out", "--maximum-search-time", str(PYNGUIN_SECONDS)]
    command += ["--assertion-generation", "SIMPLE", "--report-dir", project / "report"]
    # Pynguin runs the module with no guard, so it gets a home of its own and the kernel's confinement.
    env = {"PYNGUIN_DANGER_AWARE": "1", "PYTHONHASHSEED": "0", "HOME": str(project), "TMPDIR": str(project), "PATH": ""}
    run([sys.executable, "-c", CONFINED, project, *command], cwd=project, env=env, timeout=PYNGUIN_PATIENCE)
    return next((project / "out").glob("test_*.py"), None)


def pynguin_rate(project):
    """Its executions a second, in the first ten seconds of its search."""
    log = project / "executions"
    times = [float(line) for line in log.read_bytes().split()] if log.exists() else []
    early = [moment for moment in times if moment < times[0] + 10]
    return len(early) / (early[-1] - early[0]) if len(early) > 20 else None


def worker_rate(source, project, python):
    """Executions a second of a warm worker, on the cases that a search proposes."""
    with tempfile.TemporaryDirectory() as scratch:
        order = Order(project, source, Path(scratch), str(python), executions=500)
        with Lab(language_for(order, Control()), Control(), timed=True) as lab:
            search = Search(lab, Archive(lab.subject), Knowledge(), Budget(time.monotonic() + 1, 500), 0)
            explore(lab, search, order, Knowledge(), [], None, Control())
            cases = [trial.case for trial in search.archive.trials] * 10
            began = time.perf_counter()
            return sum(map(bool, lab.run(cases, seconds=0.5))) / (time.perf_counter() - began)


def score(scorer, python, module, tests, mutants):
    if tests is None:
        return {}
    done = subprocess.run(
        [python, scorer, "--module", module, "--tests", tests, "--mutants", str(mutants)], capture_output=True
    )
    return json.loads(done.stdout or "{}")


def lengths(path):
    tests = [node for node in ast.parse(path.read_bytes()).body if getattr(node, "name", "").startswith("test_")]
    return [test.end_lineno - test.lineno + 1 for test in tests]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--env", type=Path, required=True)
    parser.add_argument("--python", default="3.11", help="Pynguin does best on 3.10")
    parser.add_argument("--modules", type=Path)
    parser.add_argument("--budget", type=float)
    parser.add_argument("--mutants", type=int, default=40)
    parser.add_argument("--pynguin", action="store_true")
    parser.add_argument("--keep", type=Path, help="leave the projects and their tests here")
    options = parser.parse_args()
    entries = listed(options.modules or options.folder / "modules.json")
    python = environment(options.env, entries, options.python, *([PYNGUIN] if options.pynguin else []))
    modules, scorer = [entry["module"] for entry in entries], options.folder.resolve() / "score_tests.py"
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        root, made = (options.keep or Path(scratch)).resolve(), {}
        for module in modules:
            target = lay_out(module, python, root / module)
            try:
                result, seconds = asyncio.run(generate(root / module, target, python, options.budget))
            except* RuntimeError as error:
                result, seconds = {"testFile": None, "error": repr(error)}, 0
            (root / module / "result.json").write_text(json.dumps(result, indent=1), encoding="utf-8")
            tests = result["testFile"] and root / module / result["testFile"]
            made[module] = (result, seconds, tests, root / module / target)
        ours = list(pool.map(lambda m: score(scorer, python, m, made[m][2], options.mutants), modules))
        report(made, ours)
        if options.pynguin:
            theirs = pool.map(
                lambda m: score(scorer, python, m, pynguin(m, python, root / f"pynguin-{m}"), options.mutants), modules
            )
            compare(modules, ours, list(theirs))
            rates = [
                (worker_rate(made[m][3], root / m, python), pynguin_rate(root / f"pynguin-{m}"))
                for m in modules
                if made[m][2]
            ]
            us, them = zip(*((one, other) for one, other in rates if other), strict=True)
            ratio = median(one / other for one, other in zip(us, them, strict=True))
            print(f"executions a second: {median(us):.0f} against {median(them):.0f}; ratio {ratio:.1f} (target 10)")


def report(made, scores):
    sizes, ratios = [], []
    for (module, (result, seconds, tests, source)), scored in zip(made.items(), scores, strict=True):
        if not tests or "tests" not in scored:
            print(f"{module:34}no tests: {result.get('error') or scored.get('error') or ''}"[:300])
            continue
        sizes += lengths(tests)
        lines, source_lines = (len(path.read_bytes().splitlines()) for path in (tests, source))
        ratios += [lines / source_lines] if source_lines >= 100 else []
        sound = scored["passed"] == scored["tests"] and scored["stable"]
        print(
            f"{module:34}branches {scored['branch_coverage']:.2f} (reported {result['branchCoverage']:.2f})  "
            f"mutants {scored['mutation_score']:.2f} ({result['mutationScore']:.2f})  {scored['tests']:3} tests  "
            f"{result['executions']:6} executions  {seconds:4.1f} s  {len(result['suspectedBugs'])} suspected"
            f"{'' if sound else '  FAILING OR UNSTABLE'}"
        )
    branches, killed = means(scores)
    print(f"mean branch coverage {branches:.3f} (target 0.90), mutation score {killed:.3f} (target 0.78)")
    print(f"slowest {max(seconds for _, seconds, *_ in made.values()):.1f} s (target 15)", end="; ")
    print(
        f"median test {median(sizes)} lines (target 6); longest file {max(ratios):.2f} of its module (target 2)",
        flush=True,
    )


def means(scores):
    return [fmean(scored.get(key, 0) for scored in scores) for key in ("branch_coverage", "mutation_score")]


def compare(modules, ours, theirs):
    for module, scored in zip(modules, theirs, strict=True):
        figures = (
            f"branches {scored['branch_coverage']:.2f}  mutants {scored['mutation_score']:.2f}"
            if "tests" in scored
            else "no tests"
        )
        print(f"Pynguin {module:34}{figures}")
    finished = [at for at, scored in enumerate(theirs) if "tests" in scored]
    for label, chosen in (("all", range(len(modules))), ("those that Pynguin finished", finished)):
        us, them = (means([scores[at] for at in chosen]) for scores in (ours, theirs))
        left = [(1 - one) / (1 - other) for one, other in zip(us, them, strict=True)]
        print(
            f"{label} ({len(chosen)}): ours {us[0]:.3f} and {us[1]:.3f}, Pynguin {them[0]:.3f} and {them[1]:.3f};",
            end=" ",
        )
        print(f"we leave {left[0]:.2f} of its missed branches and {left[1]:.2f} of its survivors (targets 0.5)")


if __name__ == "__main__":
    main()
