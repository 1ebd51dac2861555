"""The speed of storing, retrieving and hook events through MCP, beside two other memory servers and at scale.

python benchmarks/memory_speed.py peers BUG_REPORTS --agentdb "COMMAND" --memory-service "COMMAND"
python benchmarks/memory_speed.py scale BUG_REPORTS [--size 100000] [--database-url EMPTY_POSTGRES]
"""

import argparse
import asyncio
import contextlib
import dataclasses
import functools
import random
import shlex
import time
from pathlib import Path

import numpy as np
import psutil
from memory_data import as_rows, import_rows, median_ms, read_reports, report, scratch_project, serving, text_of

from aqe.app import App
from aqe.reasoning import remember
from aqe.settings import load_settings
from aqe.storage.database import batches, write_state
from aqe.storage.memories import NewMemory
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.memory import pattern_embeddings

RED_RUN = "E   {error}\nFAILED tests/test_a.py::test_{n} - {error}\n1 failed in 0.1s"


async def beside_peers(options):
    corpus, queries = read_reports(options.bug_reports)
    corpus = corpus[: options.size]
    filled, timed = corpus[:-100], corpus[-100:]
    # Each server is filled in its own quickest way, and then timed on the same calls.
    servers = {
        "aqe": (None, "learn_store_pattern", "pattern", "reasoningbank_retrieve", {"k": 3}),
        "agentdb": (options.agentdb, "agentdb_insert", "text", "agentdb_search", {"k": 3}),
        "mcp-memory-service": (options.memory_service, "memory_store", "content", "memory_search", {"limit": 3}),
    }
    times = {}
    for name, (command, store, field, search, limit) in servers.items():
        if name != "aqe" and not command:
            continue
        with scratch_project() as environ:
            folder = environ["AQE_PROJECT_DIR"]
            environ |= {"AGENTDB_PATH": f"{folder}/agentdb.db", "MCP_MEMORY_BASE_DIR": folder}
            if name == "aqe":
                await bulk_import(environ, filled)
            async with serving(environ, shlex.split(command)) if command else serving(environ) as call:
                if name == "agentdb":
                    assert '"mock"' not in str(await call("agentdb_capabilities")), "agentdb has no model"
                timing = functools.partial(median_ms, may_refuse=bool(command))  # agentdb refuses text like code.
                if command:
                    await timing(call(store, **{field: text_of(each)}) for each in filled)
                await call(search, query="warm up", **limit)
                times[name] = (
                    await timing(call(store, **{field: text_of(each)}) for each in timed),
                    await timing(call(search, query=each["title"], **limit) for each in queries),
                    await timing(call(search, query=text_of(each) + ".", **limit) for each in queries),
                )
        print(
            f"{name}: store {times[name][0]:.1f} ms, search by title {times[name][1]:.1f}, by text {times[name][2]:.1f}"
        )
    ours = times.pop("aqe")
    for place, (name, target) in enumerate((("Storing", 2), ("Retrieval by title", 3), ("Retrieval by whole text", 3))):
        if times:
            ratio = min(peer[place] for peer in times.values()) / ours[place]
            report(f"{name}, against the faster peer", f"{ratio:.1f}x", f"at least {target}x", ratio >= target)


async def bulk_import(environ, reports):
    rate = len(reports) / import_rows(environ, as_rows(reports))
    with contextlib.closing(App(load_settings(environ=environ))) as app:
        sample = [text_of(each) for each in random.Random(0).sample(reports, min(500, len(reports)))]
        app.embedder.ready()
        started = time.perf_counter()
        app.embedder.embed(sample)
        alone = len(sample) / (time.perf_counter() - started)
    report("Bulk import, start-up included", f"{rate:.0f}/s", f"the model's {alone:.0f}/s", rate >= 0.8 * alone)


def fill(environ, corpus, vectors, start, end, length):
    """Add synthetic memories. Each splices two real reports, and its vector blends theirs with some noise."""
    chance = np.random.default_rng(start)
    with contextlib.closing(App(load_settings(environ=environ))) as app:
        for numbers in batches(range(start, end), 2000):
            firsts, seconds = chance.integers(len(corpus), size=(2, len(numbers)))
            blends = vectors[firsts] + 0.6 * vectors[seconds] + chance.normal(0, 0.02, (len(numbers), vectors.shape[1]))
            blends = (blends / np.linalg.norm(blends, axis=1, keepdims=True)).astype(np.float32)
            rows = []
            for number, first, second in zip(numbers, firsts, seconds, strict=True):
                text = f"{corpus[first]['title']} in case{number}\n{corpus[second]['text'][:length]}"
                domain = f"{corpus[first]['group']}/team{number % 50}"
                rows.append(dataclasses.replace(NewMemory(text), id=f"m{number}", domain=domain))
            with app.database.write() as connection:
                remember.write(connection, app.indexes, rows, list(blends))
                write_state(connection, "consolidated_at", now_ms())
        with app.database.read() as connection:
            search = app.indexes[pattern_embeddings].search
            if app.database.is_postgres:
                # The first search builds pgvector's index, which crawls if it does not fit in memory.
                with app.database.write() as writer:
                    writer.exec_driver_sql("SET maintenance_work_mem = '4GB'")
                search.nearest(connection, vectors[0], 1, None)
                connection.exec_driver_sql("ANALYZE")
            else:
                search.prepare(connection, rebuild=True)


async def time_calls(environ, queries):
    starts = []
    for _ in range(3):
        started = time.perf_counter()
        async with serving(environ):
            starts.append(time.perf_counter() - started)
    size = time.time_ns()  # Keeps one round's texts apart from the next one's.
    prompts = [{"hook_event_name": "UserPromptSubmit", "prompt": f"Look at this: {each['title']}"} for each in queries]
    failure = {"hook_event_name": "PostToolUseFailure", "tool_name": "Bash", "tool_input": {"command": "pytest"}}
    errors = [RED_RUN.format(error=f"RuntimeError: {each['title']}", n=n) for n, each in enumerate(queries)]
    async with serving(environ) as call:

        def retrievals(suffix, **filters):
            return (call("reasoningbank_retrieve", query=each["title"] + suffix, **filters) for each in queries)

        await call("hook_event", **prompts[0])
        loading = await median_ms(call("hook_event", **event) for event in prompts[:15])
        await call("reasoningbank_retrieve", query="warm up")
        await asyncio.sleep(4)  # The server takes its first backup, and loads its index, in the background.
        times = {
            "Retrieve": await median_ms(retrievals("")),
            "Retrieve in half of the store": await median_ms(retrievals(".", domain="seamonkey")),
            "Retrieve in 1% of the store": await median_ms(retrievals("?", domain="hadoop/team7")),
            "Store": await median_ms(call("learn_store_pattern", pattern=f"{text_of(q)} {size}") for q in queries),
            "Hook: a prompt": await median_ms(call("hook_event", **event) for event in prompts[15:]),
            "Hook: a failed test": await median_ms(call("hook_event", **failure, error=error) for error in errors),
            "Hook: while the model loads": loading,
            "Start to tools/list": min(starts) * 1000,
        }
        return times, max(child.memory_info().rss for child in psutil.Process().children()) / 1e6


async def at_scale(options):
    corpus, queries = read_reports(options.bug_reports)
    corpus, small, large = corpus[:: options.stride], min(3500, options.size or 3500), options.size or 100_000
    with scratch_project(options.database_url) as environ:
        with contextlib.closing(App(load_settings(environ=environ))) as app:
            vectors = app.embedder.embed([text_of(each) for each in corpus])
        fill(environ, corpus, vectors, 0, small, options.length)
        before, _ = await time_calls(environ, queries)
        if options.database_url:  # Building pgvector's index once is many times quicker than growing it.
            with contextlib.closing(App(load_settings(environ=environ))) as app, app.database.write() as connection:
                connection.exec_driver_sql(f"DROP INDEX hnsw_pattern_embeddings_{vectors.shape[1]}")
        fill(environ, corpus, vectors, small, large, options.length)
        after, megabytes = await time_calls(environ, queries)
        on_disk = sum(file.stat().st_size for file in Path(environ["AQE_PROJECT_DIR"]).glob(".agentic-qe/*")) / 1e6
    for name, time_ms in after.items():
        limit = 2 * after["Retrieve"] if name.startswith("Hook") else (1.2 if "Start" in name else 2) * before[name]
        measured = f"{before[name]:.1f}, {time_ms:.1f} ms"
        report(f"{name}, at {small:,} and {large:,}", measured, f"at most {limit:.1f} ms", time_ms <= limit)
    report(f"The server's memory at {large:,}", f"{megabytes:.0f} MB", "under 600 MB", megabytes < 600)
    report("The store's files", f"{on_disk:.0f} MB", "", None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", choices=("peers", "scale"))
    parser.add_argument("bug_reports")
    parser.add_argument("--size", type=int, help="how many memories")
    parser.add_argument("--agentdb", help="the command that serves it over stdio")
    parser.add_argument("--memory-service", help="the command that serves it over stdio")
    parser.add_argument("--database-url", help="an empty PostgreSQL database")
    parser.add_argument("--stride", type=int, default=1, help="make the synthetic memories from every Nth report")
    parser.add_argument("--length", type=int, default=600, help="the characters of body in a synthetic memory")
    options = parser.parse_args()
    asyncio.run(beside_peers(options) if options.part == "peers" else at_scale(options))
