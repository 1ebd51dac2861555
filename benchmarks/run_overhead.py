"""How much test_execute, called through MCP over stdio, adds to pytest's own time.

Usage: python benchmarks/run_overhead.py PROJECT --python PYTHON

PROJECT is a git checkout; it is cloned, never changed. PYTHON has pytest and the project's dependencies.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from mcp import Client, StdioServerParameters


async def measure(root, python, runs):
    environment = {**os.environ, "AQE_PROJECT_DIR": str(root), "AQE_PYTHON": python, "PYTHONPATH": str(root / "src")}
    server = StdioServerParameters(command=sys.executable, args=["-m", "aqe", "serve"], env=environment)
    plain, through_mcp = [], []
    async with Client(server) as client:
        for _ in range(runs + 1):
            began = time.perf_counter()
            subprocess.run([python, "-m", "pytest"], cwd=root, env=environment, capture_output=True, check=False)
            plain.append(time.perf_counter() - began)
            began = time.perf_counter()
            result = await client.call_tool("test_execute", {})
            through_mcp.append(time.perf_counter() - began)
            assert not result.is_error, result.content
    # The first pair compiles bytecode and creates the database.
    own, added = (
        median(plain[1:]),
        median(ours - theirs for ours, theirs in zip(through_mcp[1:], plain[1:], strict=True)),
    )
    print(f"{result.structured_content['tests']} tests: pytest takes {own:.2f} s")
    print(f"test_execute adds {added:.2f} s, {added / own:.0%} (target: at most 0.3 s or 10%)")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("project", type=Path)
    parser.add_argument("--python", required=True)
    parser.add_argument("--runs", type=int, default=9)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project").resolve()
        subprocess.run(["git", "clone", "--quiet", "--", options.project, root], check=True)
        asyncio.run(measure(root, options.python, options.runs))


if __name__ == "__main__":
    main()
