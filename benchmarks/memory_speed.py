"""The speed of storing and retrieving through MCP, beside two other memory servers.

python benchmarks/memory_speed.py BUG_REPORTS --agentdb "COMMAND" --memory-service "COMMAND" [--keep FOLDER]
"""

import argparse
import asyncio
import contextlib
import random
import shlex
import shutil
import time
from pathlib import Path
from typing import NamedTuple

import psutil
from memory_data import (
    AQE,
    import_rows,
    in_turn,
    read_reports,
    report,
    scratch_project,
    serving,
    settle,
    text_of,
    times_of,
)

from aqe.embedding.embedder import Embedder

WARMING, TIMED = 50, 100


class Tools(NamedTuple):
    store: str
    text: str
    search: str
    limit: str


TOOLS = {
    "aqe": Tools("learn_store_pattern", "pattern", "reasoningbank_retrieve", "k"),
    "agentdb": Tools("agentdb_insert", "text", "agentdb_search", "k"),
    "mcp-memory-service": Tools("memory_store", "content", "memory_search", "limit"),
}


def storing(name, call):
    return lambda text: call(TOOLS[name].store, **{TOOLS[name].text: text})


def searching(name, call, limit=3):
    return lambda query: call(TOOLS[name].search, query=query, **{TOOLS[name].limit: limit})


def bulk_import(environ, reports):
    rows = [{"pattern": text_of(each)} for each in reports]
    starting, whole = import_rows(environ, rows[:1]), import_rows(environ, rows[1:])
    rate = len(rows) / (whole - starting)
    embedder = Embedder()
    sample = [text_of(each) for each in random.Random(0).sample(reports, min(1000, len(reports)))]
    embedder.ready()
    started = time.perf_counter()
    embedder.embed(sample)
    alone = len(sample) / (time.perf_counter() - started)
    report(
        f"Bulk import, after a start-up of {starting:.1f} s",
        f"{rate:.0f}/s",
        f"the model's {alone:.0f}/s",
        rate >= 0.8 * alone,
    )


async def fill_peer(name, command, environ, reports, keep):
    """A peer is filled one call at a time, which takes minutes. So a copy of its store may be kept for later runs."""
    folder, kept = environ["AQE_PROJECT_DIR"], keep and Path(keep) / f"{name}-{len(reports)}"
    if kept and kept.exists():
        shutil.copytree(kept, folder, dirs_exist_ok=True)
        return
    async with serving(environ, command) as call:
        await times_of(map(storing(name, call), map(text_of, reports)), may_refuse=True)
    if kept:
        shutil.copytree(folder, kept)


@contextlib.asynccontextmanager
async def filled_and_warm(name, command, filled, warming, keep):
    with scratch_project() as environ:
        folder = environ["AQE_PROJECT_DIR"]
        environ |= {"AGENTDB_PATH": f"{folder}/agentdb.db", "MCP_MEMORY_BASE_DIR": folder}
        if name == "aqe":
            bulk_import(environ, filled)
        else:
            await fill_peer(name, command, environ, filled, keep)
        async with serving(environ, command) as call:
            if name == "agentdb":
                assert '"mock"' not in str(await call("agentdb_capabilities")), "agentdb has no model"
            may_refuse = name != "aqe"  # agentdb refuses text like code.
            await times_of(map(storing(name, call), map(text_of, warming)), may_refuse=may_refuse)
            await times_of(map(searching(name, call), [each["title"] for each in warming]), may_refuse=may_refuse)
            early = next(each["title"] for each in filled if each["title"].replace(" ", "").isalnum())
            assert early in str(await searching(name, call, 10)(early)), f"{name} does not find what it was filled with"
            yield call


async def main(options):
    corpus, queries = read_reports(options.bug_reports)
    corpus = corpus[: options.size]
    filled, warming, timed = corpus[: -WARMING - TIMED], corpus[-WARMING - TIMED : -TIMED], corpus[-TIMED:]
    commands = {
        "aqe": shlex.join([*AQE, "serve"]),
        "agentdb": options.agentdb,
        "mcp-memory-service": options.memory_service,
    }
    async with contextlib.AsyncExitStack() as stack:
        calls = {
            name: await stack.enter_async_context(
                filled_and_warm(name, shlex.split(command), filled, warming, options.keep)
            )
            for name, command in commands.items()
            if command
        }
        await settle(*psutil.Process().children())
        for title, target, caller, inputs in (
            ("Storing", 2, storing, [text_of(each) for each in timed]),
            ("Retrieval by title", 3, searching, [each["title"] for each in queries]),
            ("Retrieval by whole text", 3, searching, [text_of(each) + "." for each in queries]),
        ):
            times = await in_turn([caller(name, call) for name, call in calls.items()], inputs, may_refuse=True)
            print(f"{title}: " + ", ".join(f"{name} {ms:.1f} ms" for name, ms in zip(calls, times, strict=True)))
            if times[1:]:
                ratio = min(times[1:]) / times[0]
                report(f"{title}, against the faster peer", f"{ratio:.1f}x", f"at least {target}x", ratio >= target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("bug_reports")
    parser.add_argument("--size", type=int, help="how many memories")
    parser.add_argument("--agentdb", help="the command that serves it over stdio")
    parser.add_argument("--memory-service", help="the command that serves it over stdio")
    parser.add_argument("--keep", help="a folder in which the peers' filled stores are kept")
    asyncio.run(main(parser.parse_args()))
