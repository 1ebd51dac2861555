"""Seed faults in a real project, and time the first failure: test_execute, `pytest -x` and pytest-testmon.

Usage: python benchmarks/selection.py PROJECT --python PYTHON

PROJECT is a git checkout whose tests pass; it is cloned, never changed. PYTHON has its dependencies and pytest-testmon.
"""

import argparse
import ast
import contextlib
import os
import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

from aqe.analysis.tree import read_tree
from aqe.app import App
from aqe.handlers.analysis import execute
from aqe.settings import load_settings

SWAPS = {ast.Eq: ("==", "!="), ast.NotEq: ("!=", "=="), ast.Lt: ("<", ">="), ast.Gt: (">", "<=")}
SWAPS |= {ast.Add: ("+", "-"), ast.Sub: ("-", "+"), ast.And: (" and ", " or "), ast.Or: (" or ", " and ")}


def possible_faults(root):
    """(file, line number, faulty line) for each operator inside a function that can be swapped for its opposite."""
    faults = set()
    for path in (path for path in read_tree(root).sources if path.endswith(".py")):
        source = (root / path).read_text(encoding="utf-8")
        rows = source.split("\n")
        functions = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
        for node in (node for function in functions for node in ast.walk(function)):
            operator = type(node.ops[0] if isinstance(node, ast.Compare) else getattr(node, "op", None))
            if operator in SWAPS and node.lineno == node.end_lineno:
                row = rows[node.lineno - 1]
                faulty = row[: node.col_offset] + row[node.col_offset :].replace(*SWAPS[operator], 1)
                faults.add((path, node.lineno, faulty))
    return sorted(faults)


@contextlib.contextmanager
def seeded(root, path, line, faulty):
    file = root / path
    source, modified = file.read_text(encoding="utf-8"), file.stat().st_mtime
    rows = source.split("\n")
    rows[line - 1] = faulty
    # Python trusts its bytecode when a file's size and second of change are the same.
    file.write_text("\n".join(rows), encoding="utf-8")
    os.utime(file, (modified + 1, modified + 1))
    yield
    file.write_text(source, encoding="utf-8")
    os.utime(file, (modified + 2, modified + 2))


def timed_pytest(root, python, timeout, *options):
    """Whether a test failed, and after how long; None if the fault made one hang."""
    began = time.perf_counter()
    try:
        done = subprocess.run([python, "-m", "pytest", "-q", *options], cwd=root, capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        return None, timeout
    return done.returncode not in (0, 5), time.perf_counter() - began


def timed_execute(root, python, arguments):
    with contextlib.closing(App(load_settings(root, {"AQE_PYTHON": python}))) as app:
        began = time.perf_counter()
        return bool(execute.call(app, arguments).failures), time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("project", type=Path)
    parser.add_argument("--python", required=True)
    parser.add_argument("--faults", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root, python = Path(scratch, "project").resolve(), options.python
        subprocess.run(["git", "clone", "--quiet", "--", options.project, root], check=True)
        (root / ".git/info/exclude").write_text(".testmondata*\n__pycache__\n", encoding="utf-8")
        os.environ["PYTHONPATH"] = str(root / "src")
        # Each tool sees one passing run, and goes back to what it knew then before every fault.
        failed, _ = timed_pytest(root, python, None, "--testmon")
        assert not failed, "The project's tests must pass."
        _, whole = timed_execute(root, python, {})
        shutil.copytree(root / ".agentic-qe", Path(scratch, "known/.agentic-qe"))
        shutil.copy(root / ".testmondata", Path(scratch, "known"))

        faults, limit = possible_faults(root), 3 * whole + 5
        random.Random(options.seed).shuffle(faults)
        results = {"pytest -x": [], "test_execute": [], "pytest-testmon": []}
        while faults and len(results["pytest -x"]) < options.faults:
            with seeded(root, *faults.pop()):
                plain = timed_pytest(root, python, limit, "-x")
                if plain[0]:
                    shutil.copytree(Path(scratch, "known"), root, dirs_exist_ok=True)
                    arguments = {"changedSince": "HEAD", "failFast": True, "budgetSeconds": limit}
                    results["pytest -x"].append(plain)
                    results["test_execute"].append(timed_execute(root, python, arguments))
                    results["pytest-testmon"].append(timed_pytest(root, python, limit, "-x", "--testmon"))

    print(f"{len(results['pytest -x'])} faults that the full suite ({whole:.1f} s) catches")
    base = fmean(seconds for _, seconds in results["pytest -x"])
    for tool, runs in results.items():
        times = [seconds for _, seconds in runs]
        print(
            f"{tool}: missed {sum(not caught for caught, _ in runs)}; first failure after {fmean(times):.2f} s"
            f" (median {median(times):.2f}), {fmean(times) / base:.2f} of pytest -x"
        )
    print("Target for test_execute: none missed, and at most 0.50 of pytest -x")


if __name__ == "__main__":
    main()
