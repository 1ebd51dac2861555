"""The speed of storing and retrieving through MCP, beside two other memory servers.

python benchmarks/memory_speed.py BUG_REPORTS --agentdb "COMMAND" --memory-service "COMMAND" [--keep FOLDER]
"""

import argparse
import asyncio
import random
import shlex
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from memory_data import AQE, import_rows, median_ms, read_reports, report, scratch_project, serving, text_of

from aqe.embedding.embedder import Embedder

WARMING, TIMED = 50, 100
TARGETS = {"Storing": 2, "Retrieval by title": 3, "Retrieval by whole text": 3}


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


def storing(call, name, reports):
    calls = (call(TOOLS[name].store, **{TOOLS[name].text: text_of(each)}) for each in reports)
    return median_ms(calls, may_refuse=name != "aqe")  # agentdb refuses text like code.


def searching(call, name, queries):
    calls = (call(TOOLS[name].search, query=query, **{TOOLS[name].limit: 3}) for query in queries)
    return median_ms(calls, may_refuse=name != "aqe")


def bulk_import(environ, reports):
    rate = len(reports) / import_rows(environ, [{"pattern": text_of(each)} for each in reports])
    embedder = Embedder()
    sample = [text_of(each) for each in random.Random(0).sample(reports, min(1000, len(reports)))]
    embedder.ready()
    started = time.perf_counter()
    embedder.embed(sample)
    alone = len(sample) / (time.perf_counter() - started)
    report("Bulk import, start-up included", f"{rate:.0f}/s", f"the model's {alone:.0f}/s", rate >= 0.8 * alone)


async def fill_peer(name, command, environ, reports, keep):
    """A peer is filled one call at a time, which takes minutes. So a copy of its store may be kept for later runs."""
    folder, kept = environ["AQE_PROJECT_DIR"], keep and Path(keep) / f"{name}-{len(reports)}"
    if kept and kept.exists():
        shutil.copytree(kept, folder, dirs_exist_ok=True)
        return
    async with serving(environ, command) as call:
        await storing(call, name, reports)
    if kept:
        shutil.copytree(folder, kept)


async def time_server(name, command, corpus, queries, keep):
    filled, warming, timed = corpus[: -WARMING - TIMED], corpus[-WARMING - TIMED : -TIMED], corpus[-TIMED:]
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
            await storing(call, name, warming)
            await searching(call, name, [each["title"] for each in warming])
            early = next(each["title"] for each in filled if each["title"].replace(" ", "").isalnum())
            answer = await call(TOOLS[name].search, query=early, **{TOOLS[name].limit: 10})
            assert early in str(answer), f"{name} does not find what it was filled with"
            times = (
                await storing(call, name, timed),
                await searching(call, name, [each["title"] for each in queries]),
                await searching(call, name, [text_of(each) + "." for each in queries]),
            )
    print("{}: store {:.1f} ms, search by title {:.1f}, by text {:.1f}".format(name, *times), flush=True)
    return times


async def main(options):
    corpus, queries = read_reports(options.bug_reports)
    corpus = corpus[: options.size]
    ours = await time_server("aqe", [*AQE, "serve"], corpus, queries, None)
    commands = {"agentdb": options.agentdb, "mcp-memory-service": options.memory_service}
    peers = [
        await time_server(name, shlex.split(command), corpus, queries, options.keep)
        for name, command in commands.items()
        if command
    ]
    for (name, target), own, *others in zip(TARGETS.items(), ours, *peers, strict=True) if peers else ():
        ratio = min(others) / own
        report(f"{name}, against the faster peer", f"{ratio:.1f}x", f"at least {target}x", ratio >= target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("bug_reports")
    parser.add_argument("--size", type=int, help="how many memories")
    parser.add_argument("--agentdb", help="the command that serves it over stdio")
    parser.add_argument("--memory-service", help="the command that serves it over stdio")
    parser.add_argument("--keep", help="a folder in which the peers' filled stores are kept")
    asyncio.run(main(parser.parse_args()))
