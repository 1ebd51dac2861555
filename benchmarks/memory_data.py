"""What the memory benchmarks share: the bug reports, a scratch project, and a client over stdio."""

import asyncio
import contextlib
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

AQE = [sys.executable, "-m", "aqe"]
TURN = 10


class RefusedError(Exception):
    """A tool answered with an error."""


def read_reports(folder):
    """The corpus and the queries."""

    def read(name):
        with gzip.open(Path(folder) / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
            return [json.loads(line) for line in file]

    return read("corpus"), read("queries")


def text_of(report):
    return f"{report['title']}\n{report['text']}".strip()


def as_rows(reports):
    return [{"id": report["id"], "pattern": text_of(report), "domain": report["group"]} for report in reports]


def lines_of(name):
    return (Path(__file__).parent / "data" / name).read_text(encoding="utf-8").splitlines()


@contextlib.contextmanager
def scratch_project(database_url=None):
    """The environment of an empty project with default settings."""
    with tempfile.TemporaryDirectory() as folder:
        environ = {name: value for name, value in os.environ.items() if not name.startswith(("AQE_", "REASONINGBANK_"))}
        environ |= {"AQE_PROJECT_DIR": folder, "XDG_DATA_HOME": f"{folder}/user-data"}
        yield environ | ({"AQE_DATABASE_URL": database_url} if database_url else {})


@contextlib.contextmanager
def kept_project(store):
    """The environment of a store that outlives the run: a project's folder, or a PostgreSQL URL."""
    with scratch_project(store if "://" in store else None) as environ:
        if "://" not in store:
            environ["AQE_PROJECT_DIR"] = str(Path(store).resolve())
        # The daily backup and consolidation would fall in some runs and not in others.
        config = {"database": {"backup_interval_hours": 0}, "consolidate": {"interval_hours": 0}}
        Path(environ["AQE_PROJECT_DIR"], ".reasoningbank.config.json").write_text(json.dumps(config), encoding="utf-8")
        yield environ


def import_rows(environ, rows):
    """Run `aqe patterns import`, and return the seconds that it took."""
    file = Path(environ["AQE_PROJECT_DIR"]) / "rows.jsonl"
    file.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    started = time.perf_counter()
    subprocess.run([*AQE, "patterns", "import", file], env=environ, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


@contextlib.asynccontextmanager
async def serving(environ, command=(*AQE, "serve")):
    """Yields `call(tool, **arguments)`, which gives the structured result, or else the text."""
    server = StdioServerParameters(command=command[0], args=[*command[1:]], env=environ, cwd=environ["AQE_PROJECT_DIR"])
    async with Client(server, mode="legacy") as client:
        await client.list_tools()

        async def call(tool, /, **arguments):
            result = await client.call_tool(tool, arguments)
            if result.is_error:
                raise RefusedError(result.content[0].text)
            return result.structured_content or result.content[0].text

        yield call


async def times_of(calls, *, may_refuse=False):
    """The milliseconds of some coroutines, run one after another. With `may_refuse`, refused ones are left out."""
    times = []
    for call in calls:
        started = time.perf_counter()
        with contextlib.suppress(*[RefusedError] * may_refuse):
            await call
            times.append((time.perf_counter() - started) * 1000)
    return times


async def median_ms(calls, *, may_refuse=False):
    return statistics.median(await times_of(calls, may_refuse=may_refuse))


async def in_turn(callers, inputs, *, may_refuse=False):
    """Each caller's median milliseconds on the inputs. They take turns, since a shared machine's speed drifts."""
    times = [[] for _ in callers]
    for start in range(0, len(inputs), TURN):
        for own, caller in zip(times, callers, strict=True):
            os.sync()  # Or else one server's commit waits for what another has left unwritten.
            await asyncio.sleep(0.2)  # A model's threads go on spinning for a while after their last call.
            own += await times_of(map(caller, inputs[start : start + TURN]), may_refuse=may_refuse)
    return [statistics.median(own) for own in times]


async def settle(*processes):
    """Wait until they have finished what they do in the background."""
    for process in processes:
        while process.cpu_percent(0.5) > 2:
            await asyncio.sleep(0.5)


def report(name, measured, target, holds):
    print(
        f"{name:<58} {measured:>14}   {target:<26} {'' if holds is None else 'ok' if holds else 'MISSED'}", flush=True
    )
