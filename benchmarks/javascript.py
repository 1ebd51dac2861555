"""Generate tests for JavaScript and TypeScript modules, and score them with the runner's own coverage and StrykerJS.

Usage: python benchmarks/javascript.py MODULES_JSON SOURCES NODE_MODULES [--peer PROGRAM] [--mutate PACKAGE ...]

Each entry of MODULES_JSON has a `package` (a folder in SOURCES, which is copied), a `file`, a `format` and, if its
imports use others than `{"@/": "./src/"}`, `aliases`. CommonJS is tested with jest, and the rest with vitest.
NODE_MODULES holds jest, vitest, @vitest/coverage-istanbul, typescript, Stryker with both its runners, and what the
modules import. PROGRAM is the `aqe` of agentic-qe from npm.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

from aqe.app import App
from aqe.errors import AqeError
from aqe.handlers.generation import generate
from aqe.settings import load_settings

ALIASES = {"@/": "./src/"}


class Copy:
    """A module's package, without its own tests, built code and scripts."""

    def __init__(self, entry, arguments, folder):
        self.file, self.root = entry["file"], folder
        self.runner = "jest" if entry["format"] == "cjs" else "vitest"
        unwanted = shutil.ignore_patterns("node_modules", "dist", "*.test.*", "*.spec.*")
        shutil.copytree(arguments.sources / entry["package"], folder, ignore=unwanted)
        manifest = {"type": "commonjs" if self.runner == "jest" else "module", "scripts": {"test": self.runner}}
        options = {"strict": True, "target": "es2022", "module": "preserve", "skipLibCheck": True, "types": ["node"]}
        aliases = entry.get("aliases", ALIASES)
        options["paths"] = {f"{prefix}*": [f"{place}*"] for prefix, place in aliases.items()}
        options["experimentalDecorators"] = True
        files = {"package.json": manifest, "tsconfig.json": {"compilerOptions": options}}
        for name, content in files.items():
            (folder / name).write_text(json.dumps(content), encoding="utf-8")
        if self.runner == "vitest":
            rules = ", ".join(
                f"{{ find: new RegExp({json.dumps(f'^{re.escape(prefix)}')}), replacement: '{folder / place}/' }}"
                for prefix, place in aliases.items()
            )
            settings = f"export default {{ resolve: {{ alias: [{rules}] }} }};\n"
            (folder / "vitest.config.js").write_text(settings, encoding="utf-8")
        (folder / "node_modules").symlink_to(arguments.node_modules.resolve())

    def tool(self, name, *arguments):
        command = [self.root / "node_modules/.bin" / name, *arguments]
        return subprocess.run(command, cwd=self.root, capture_output=True, encoding="utf-8", timeout=900)

    def run(self, test_file, *options):
        return self.tool(self.runner, *(["run"] if self.runner == "vitest" else []), test_file, *options)

    def coverage(self, test_file, *options):
        """Whether the file passes, and the share of branches that it takes, failing tests included."""
        if self.runner == "jest":
            options += ("--coverage", "--coverageReporters=json-summary", f"--collectCoverageFrom={self.file}")
        else:
            settings = ("enabled", "provider=istanbul", "reporter=json-summary", "reportOnFailure")
            options += tuple(f"--coverage.{setting}" for setting in (*settings, f"include={self.file}"))
        passed = self.run(test_file, *options).returncode == 0
        summary = self.root / "coverage/coverage-summary.json"
        branches = json.loads(summary.read_text(encoding="utf-8"))["total"]["branches"] if summary.exists() else {}
        return passed, branches.get("covered", 0) / max(branches.get("total", 0), 1)

    def type_errors(self, test_file):
        """Those of `tsc --strict` that are in the test file."""
        if not test_file.endswith(".ts"):
            return 0
        settings = {"extends": "./tsconfig.json", "files": [test_file], "compilerOptions": {"noEmit": True}}
        (self.root / "tsconfig.check.json").write_text(json.dumps(settings), encoding="utf-8")
        return sum(
            line.startswith(test_file) for line in self.tool("tsc", "-p", "tsconfig.check.json").stdout.split("\n")
        )

    def stryker(self):
        plugin = self.root / f"node_modules/@stryker-mutator/{self.runner}-runner/dist/src/index.js"
        settings = {"testRunner": self.runner, "mutate": [self.file], "reporters": ["json"], "plugins": [str(plugin)]}
        settings |= {"inPlace": True, "concurrency": os.cpu_count(), "timeoutMS": 1500}
        (self.root / "stryker.config.json").write_text(json.dumps(settings), encoding="utf-8")
        done = self.tool("stryker", "run")
        assert done.returncode == 0, done.stdout + done.stderr
        report = json.loads((self.root / "reports/mutation/mutation.json").read_text(encoding="utf-8"))
        counts = Counter(mutant["status"] for mutant in report["files"][self.file]["mutants"])
        caught = counts["Killed"] + counts["Timeout"]
        return caught / (caught + counts["Survived"] + counts["NoCoverage"])


def ours(copy, seconds):
    """The result of a generation from an empty store, and how long it took."""
    os.environ |= {"AQE_PROJECT_DIR": str(copy.root), "XDG_DATA_HOME": str(copy.root / ".data")}
    began = time.perf_counter()
    with contextlib.closing(App(load_settings())) as app:
        result = generate.call(app, {"targetFile": copy.file, "budgetSeconds": seconds})
    return result, time.perf_counter() - began


def checked(copy, test_file):
    passed, coverage = copy.coverage(test_file)
    return passed and all(copy.run(test_file).returncode == 0 for _ in range(2)), coverage, copy.type_errors(test_file)


def theirs(copy, program):
    """The coverage of the peer's tests, saved where it says that they belong."""
    command = [program, "test", "generate", copy.file, "-f", copy.runner, "-F", "json", "-o", "peer.json"]
    subprocess.run(command, cwd=copy.root, env=os.environ | {"HOME": str(copy.root)}, capture_output=True, timeout=300)
    if not (copy.root / "peer.json").exists():
        return 0.0  # it rejected its own output
    (test,) = json.loads((copy.root / "peer.json").read_text(encoding="utf-8"))["tests"]
    path = copy.root / test["testFile"]
    path.write_text(test["testCode"], encoding="utf-8")
    return copy.coverage(str(path), *(["--globals"] if copy.runner == "vitest" else []))[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("modules", "sources", "node_modules"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--peer")
    parser.add_argument("--mutate", nargs="*", default=[], help="packages to score with Stryker")
    parser.add_argument("--only", nargs="*", help="packages to run")
    parser.add_argument("--seconds", type=float, default=10)
    arguments = parser.parse_args()
    entries = json.loads(arguments.modules.read_text(encoding="utf-8"))
    rows, peers = [], []
    for entry in (entry for entry in entries if not arguments.only or entry["package"] in arguments.only):
        name = f"{entry['package']}/{Path(entry['file']).name}"
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as pool:
            copy, other = (Copy(entry, arguments, Path(scratch).resolve() / each) for each in ("ours", "theirs"))
            try:
                result, seconds = ours(copy, arguments.seconds)
            except AqeError as error:
                result = None
                print(f"{name}: {error}")
            peer = pool.submit(theirs, other, arguments.peer) if arguments.peer else None
            rows.append(checked(copy, result.test_file) if result and result.test_file else (False, 0.0, 0))
            line = f"{name:52} passes thrice {rows[-1][0]}  branches {rows[-1][1]:.2f}  type errors {rows[-1][2]}"
            if result:
                line += f"  (reported {result.branch_coverage:.2f}, mutants {result.mutation_score:.2f})"
                line += f"  {seconds:.0f} s"
            if peer:
                peers.append(peer.result())
                line += f"  peer {peers[-1]:.2f}"
            if entry["package"] in arguments.mutate and rows[-1][0]:
                line += f"  Stryker {copy.stryker():.2f} (target 0.70)"
            print(line, flush=True)
    coverage = fmean(row[1] for row in rows)
    print(f"{sum(row[0] for row in rows)} of {len(rows)} files pass three times running (target: all)")
    print(f"mean branch coverage {coverage:.3f} (target 0.85)")
    if peers:
        missed = (1 - coverage) / (1 - fmean(peers))
        print(f"peer {fmean(peers):.3f}; our missed branches are {missed:.2f} of its (target 0.5)")


if __name__ == "__main__":
    main()
