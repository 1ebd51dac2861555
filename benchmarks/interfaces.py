"""Time every tool and agent type through MCP, the command line and Python, on a small and a large project.

Usage: python benchmarks/interfaces.py [WORD ...]

Words keep only the rows that hold one. MCP and Python are timed in a running process, and a command from its start.
"""

import argparse
import asyncio
import contextlib
import functools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from generated_project import write_project
from servers import AQE, aqe_client, call, environment

from aqe.api import AgenticQE
from aqe.handlers import operations

QUERY = "why does a rate meet a negative total"
STATE = {"taskComplexity": 0.5}
PROMPT = {"hook_event_name": "UserPromptSubmit", "prompt": QUERY}
STEPS = {"steps": [{"action": "pytest", "result": "1 passed"}]}
SPEC = {"spec": {"type": "test-executor"}}
# The projects' tests need none of the pytest plugins that are installed beside aqe.
SETTINGS = {"AQE_PYTHON": sys.executable, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def tools(aqe):
    """For each tool, its command, and its arguments or a function that makes fresh ones."""

    def note():
        return {"pattern": f"Retry job {uuid.uuid4()} after a timeout"}

    def stored():
        return aqe.store_pattern(**note()).id

    generate = {"targetFile": "target.py", "outputFile": "generated/test_target.py", "budgetSeconds": 1, "seed": 1}
    return {
        "agent_spawn": (None, SPEC),
        "agent_terminate": (None, lambda: {"agentId": aqe.spawn_agent(**SPEC).agent_id}),
        "fleet_status": ("run", {}),
        "hook_event": ("hook", PROMPT),
        "learn_store_pattern": ("patterns add '{pattern}'", note),
        "learn_feedback": (None, lambda: {"id": stored(), "rating": 1}),
        "learn_forget": ("patterns forget {ids[0]}", lambda: {"ids": [stored()]}),
        "learn_record": (None, {"agent": "mine", "state": STATE, "action": "a", "outcome": {"success": True}}),
        "learn_recommend": (None, {"agent": "mine", "state": STATE, "strategies": ["a", "b"]}),
        "learn_status": ("learn status", {}),
        "reasoningbank_retrieve": ("patterns search '{query}'", {"query": QUERY}),
        "reasoningbank_record": (None, {"query": QUERY, "trajectory": STEPS}),
        "reasoningbank_consolidate": ("reasoningbank consolidate --dry-run", {"dryRun": True}),
        "test_generate": ("test generate {targetFile} --output {outputFile} --budget 1 --seed 1", generate),
        "test_execute": ("test run", {}),
        "coverage_analyze": ("coverage analyze", {}),
        "quality_analyze": ("run quality-analyzer", {}),
    }


def agents(url):
    """The input of each type that has no tool of its own."""
    return {
        "api-contract-validator": {"document": "openapi.yaml", "previous": "old.yaml"},
        "chaos-engineer": {"experiments": 1},
        "code-complexity": {},
        "deployment-readiness": {"changedSince": "HEAD"},
        "flaky-test-hunter": {"runs": 2},
        "fleet-commander": {},
        "performance-tester": {"command": "wc -w app.log", "against": "HEAD"},
        "production-intelligence": {"paths": ["app.log"], "report": "lcov.info"},
        "quality-gate": {},
        "regression-risk-analyzer": {},
        "requirements-validator": {},
        "security-scanner": {},
        "test-data-architect": {"source": "schema.sql", "outputFile": "data.out.json"},
        "visual-tester": {"urls": [url]},
    }


def cases(aqe, url):
    for tool, (command, arguments) in tools(aqe).items():
        yield tool, tool, command, arguments
    for kind, given in agents(url).items():
        words = ["run", kind]
        for name, value in given.items():
            words += [
                "--" + re.sub("[A-Z]", r"-\g<0>", name).lower(),
                *(value if isinstance(value, list) else [str(value)]),
            ]
        yield kind, "task_run", shlex.join(words), {"type": kind, "input": given}


async def least_time(perform, arguments, calls):
    times = []
    for _ in range(calls):
        given = arguments() if callable(arguments) else arguments
        began = time.perf_counter()
        await perform(given)
        times.append(time.perf_counter() - began)
        if len(times) > 1 and sum(times) > 0.5:
            break
    return min(times)


@contextlib.contextmanager
def serving(root):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


async def measure(root, words):
    """For each row, the seconds through MCP, the command line and Python."""
    env, rows = environment(root), {}
    methods = {method.__name__: method for method in vars(AgenticQE).values() if callable(method)}

    async def through_mcp(tool, given):
        await call(client, tool, **given)

    async def through_cli(command, given):
        argv = [AQE, *shlex.split(command.format(**given))]
        done = subprocess.run(argv, cwd=root, env=env, input=json.dumps(given), capture_output=True, text=True)
        assert done.returncode < 2 and "Traceback" not in done.stderr, done.stderr

    async def through_python(tool, given):
        methods[tool](aqe, **given)

    with AgenticQE(root, environ=env) as aqe, serving(root) as url:
        offered = {name for name, operation in operations().items() if operation.tool}
        offered |= {kind.type for kind in aqe.fleet_status().types if "task_run" in kind.usage}
        assert offered == {"task_run", *tools(aqe), *agents(url)}, "A tool or an agent type has no row."
        aqe.import_patterns(root / "memories.jsonl")
        async with aqe_client(root) as client:
            for row, tool, command, arguments in cases(aqe, url):
                if not words or any(word in row for word in words):
                    rows[row] = [
                        await least_time(functools.partial(through_mcp, tool), arguments, 5),
                        command and await least_time(functools.partial(through_cli, command), arguments, 1),
                        await least_time(functools.partial(through_python, tool), arguments, 5),
                    ]
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--modules", type=int, nargs=2, default=[2, 100], metavar=("SMALL", "LARGE"))
    options = parser.parse_args()
    os.environ.update(SETTINGS)
    tables = []
    for modules in options.modules:
        with tempfile.TemporaryDirectory() as folder:
            write_project(root := Path(folder).resolve(), modules)
            tables.append(asyncio.run(measure(root, options.words)))
    print("Milliseconds, with {} modules / with {}".format(*options.modules))
    print("| | MCP | Command line | Python |\n|---|---|---|---|")
    for row in tables[0]:
        pairs = zip(*(table[row] for table in tables), strict=True)
        cells = (f"{1000 * small:,.0f} / {1000 * large:,.0f}" if small else "" for small, large in pairs)
        print(f"| {row} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
