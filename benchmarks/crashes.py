"""Plant one crash in each of ten real modules, and count those that come back in `suspectedBugs`.

Usage: python benchmarks/crashes.py MODULES_JSON --env FOLDER

A crash is planted in a branch picked at random from those that the module's generated tests reach, so that it can be
reached at all. It is one of four slips, and the generator then starts again from nothing.
"""

import argparse
import ast
import json
import random
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from subjects import environment, lay_out, listed

from aqe.api import AgenticQE

SLIPS = {
    "IndexError": "planted = []\nplanted = planted[0]",
    "UnboundLocalError": "planted += 1",
    "ZeroDivisionError": "planted = []\nplanted = sum(planted) / len(planted)",
    "AttributeError": "planted = {}.get('name')\nplanted = planted.strip()",
}


def generate(project, target, python, seconds):
    with AgenticQE(project, environ={"AQE_PYTHON": str(python), "XDG_DATA_HOME": str(project / ".data")}) as qe:
        return qe.generate_tests(target, budget_seconds=seconds)


def plant_and_seek(number, module, python, seconds):
    with tempfile.TemporaryDirectory() as clean, tempfile.TemporaryDirectory() as faulty:
        target = lay_out(module, python, Path(clean))
        generate(Path(clean), target, python, 1)
        for command in (["run", f"--include={target}", "-m", "pytest"], ["json"]):
            subprocess.run([python, "-m", "coverage", *command], cwd=clean, capture_output=True)
        reached = json.loads(Path(clean, "coverage.json").read_bytes())["files"][target]["executed_lines"]
        source = Path(faulty, lay_out(module, python, Path(faulty)))
        tree = ast.parse(source.read_bytes())
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        branches = [node for function in functions for node in ast.walk(function) if isinstance(node, ast.If)]
        branches = [b for b in branches if b.body[0].lineno in reached and not isinstance(b.body[0], ast.Raise)]
        branch, error = random.Random(module).choice(branches), list(SLIPS)[number % len(SLIPS)]
        branch.body[:0] = ast.parse(SLIPS[error]).body
        source.write_text(ast.unparse(tree), encoding="utf-8")
        lines = source.read_text(encoding="utf-8").splitlines()
        bugs = generate(Path(faulty), target, python, seconds).suspected_bugs
        found = next((bug for bug in bugs if bug.line and "planted" in lines[bug.line - 1]), None)
    print(f"{module}: {error} under `{ast.unparse(branch.test)[:60]}`: {found.call if found else 'MISSED'}", flush=True)
    return found is not None


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("modules", type=Path)
    parser.add_argument("--env", type=Path, required=True)
    parser.add_argument("--python", default="3.11")
    parser.add_argument("--budget", type=float, default=10)
    options = parser.parse_args()
    entries = listed(options.modules)
    python = environment(options.env, entries, options.python)
    with ThreadPoolExecutor(2) as pool:
        jobs = [
            pool.submit(plant_and_seek, n, entry["module"], python, options.budget)
            for n, entry in enumerate(entries[:10])
        ]
        print(f"{sum(job.result() for job in jobs)} of {len(jobs)} found (target 8)")


if __name__ == "__main__":
    main()
