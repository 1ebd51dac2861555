"""The speed of retrieving, storing and hook events through MCP in a large store, and the accuracy of its index.

python benchmarks/memory_scale.py BUG_REPORTS STORE [--against SMALL_STORE]

A store is a folder or a PostgreSQL URL that `synthetic_store.py` has filled. What a run stores, it forgets again.
"""

import argparse
import asyncio
import contextlib
import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import psutil
import sqlalchemy as sa
from memory_data import in_turn, kept_project, median_ms, read_reports, report, serving, settle, text_of

from aqe.app import App
from aqe.settings import load_settings
from aqe.storage import fulltext, memories
from aqe.storage.schema.memory import pattern_embeddings, patterns
from aqe.storage.scopes import owner_join

RED_RUN = "E   {error}\nFAILED tests/test_a.py::test_{n} - {error}\n1 failed in 0.1s"
FAILURE = {"hook_event_name": "PostToolUseFailure", "tool_name": "Bash", "tool_input": {"command": "pytest"}}
DOMAINS = {"": None, " in a third of the store": "seamonkey", " in 1% of the store": "hadoop/team7"}
CLOSE = 0.45  # At a million memories, a lower cosine alone does not get a memory returned.


async def time_to_start(environ):
    began = time.perf_counter()
    async with serving(environ):
        return (time.perf_counter() - began) * 1000


class Server(NamedTuple):
    call: Callable
    process: psutil.Process
    size: int
    times: dict[str, float]


@contextlib.asynccontextmanager
async def started(store, prompts):
    """A warm server, with the times that can only be taken as it starts."""
    with kept_project(store) as environ:
        with opened(environ) as app, app.database.read() as connection:
            size = fulltext.totals(connection)[0]
        times = {"Start to tools/list": min([await time_to_start(environ) for _ in range(3)])}
        async with serving(environ) as call:
            process = max(psutil.Process().children(), key=psutil.Process.create_time)
            await call("hook_event", **prompts[0])
            times["Hook: while the model loads"] = await median_ms(call("hook_event", **each) for each in prompts[1:])
            await call("reasoningbank_retrieve", query="warm up")
            await settle(process)
            yield Server(call, process, size, times)


async def time_calls(servers, queries, prompts):
    """Add the median milliseconds of each kind of call to each server's times."""
    stored = {server.call: [] for server in servers}

    async def timed(name, tool, inputs):
        async def perform(call, arguments):
            answer = await call(tool, **arguments)
            stored[call] += [answer["id"]] if tool == "learn_store_pattern" else []

        medians = await in_turn([functools.partial(perform, server.call) for server in servers], inputs)
        for server, median in zip(servers, medians, strict=True):
            server.times[name] = median

    for (name, domain), mark in zip(DOMAINS.items(), ("", ".", "?"), strict=True):  # No query comes from the cache.
        asked = [{"query": each["title"] + mark, "domain": domain} for each in queries]
        await timed(f"Retrieve{name}", "reasoningbank_retrieve", asked)
    await timed("Store", "learn_store_pattern", [{"pattern": f"{text_of(each)} {time.time_ns()}"} for each in queries])
    for call, ids in stored.items():
        await call("learn_forget", ids=ids)
    await timed("Hook: a prompt", "hook_event", prompts)
    errors = [RED_RUN.format(error=f"RuntimeError: {each['title']}", n=n) for n, each in enumerate(queries)]
    session = {**FAILURE, "session_id": str(time.time_ns())}
    await timed("Hook: a failed test", "hook_event", [{**session, "error": error} for error in errors])


def exact_cosines(connection, queries):
    """Each stored vector's label and domain, and its cosine with every query."""
    is_postgres, column = connection.dialect.name == "postgresql", pattern_embeddings.c
    packed = sa.func.vector_send(column.vector) if is_postgres else sa.type_coerce(column.vector, sa.LargeBinary)
    page = sa.select(column.seq, patterns.c.domain, packed).select_from(owner_join(pattern_embeddings))
    labels, domains, cosines = [0], [], []
    while rows := connection.execute(page.where(column.seq > labels[-1]).order_by(column.seq).limit(20_000)).all():
        vectors = np.frombuffer(b"".join(row[2] for row in rows), ">f4" if is_postgres else "<f4").reshape(
            len(rows), -1
        )
        cosines.append(queries @ vectors[:, -queries.shape[1] :].astype(np.float32).T)  # Past pgvector's header.
        labels += (row.seq for row in rows)
        domains += (f"{row.domain}/" for row in rows)
    return np.array(labels[1:]), np.array(domains), np.concatenate(cosines, axis=1)


async def check_index(app, queries):
    """How much of an exact scan's top 10 is among the 30 vectors that a retrieval asks the index for."""
    search, vectors = app.indexes[pattern_embeddings].search, app.embedder.embed([each["title"] for each in queries])
    with app.database.read() as connection:
        search.prepare(connection)
        labels, domains, cosines = exact_cosines(connection, vectors)
        await settle(psutil.Process())  # Until its graph is loaded, the index would scan too.
        for name, domain in DOMAINS.items():
            inside, scope = (
                np.char.startswith(domains, f"{domain}/" if domain else ""),
                domain and memories.in_domain(domain),
            )
            hits, closeness = [], []
            for vector, exact in zip(vectors, cosines[:, inside], strict=True):
                best = np.argpartition(-exact, 10)[:10]
                found = [label for label, _ in search.nearest(connection, vector, 30, scope)]
                hits.extend(np.isin(labels[inside][best], found))
                closeness.extend(exact[best])
            close = np.mean(np.array(hits)[np.array(closeness) >= CLOSE])
            report(f"Of the exact top 10, found{name}", f"{np.mean(hits):.3f}", f"{close:.3f} of the close ones", None)


def opened(environ):
    return contextlib.closing(App(load_settings(environ=environ)))


async def main(options):
    _, queries = read_reports(options.bug_reports)
    prompts = [{"hook_event_name": "UserPromptSubmit", "prompt": f"Look at this: {each['title']}"} for each in queries]
    async with contextlib.AsyncExitStack() as stack:
        stores = filter(None, [options.against, options.store])
        servers = [await stack.enter_async_context(started(store, prompts[:16])) for store in stores]
        await time_calls(servers, queries, prompts[16:])
        megabytes = servers[-1].process.memory_info().rss / 1e6
    small, before = servers[0][2:] if options.against else (None, None)
    large, after = servers[-1][2:]
    for name, time_ms in after.items():
        if before is None:
            report(f"{name}, at {large:,}", f"{time_ms:.1f} ms", "", None)
            continue
        limit = 2 * after["Retrieve"] if name.startswith("Hook") else (1.2 if "Start" in name else 2) * before[name]
        measured = f"{before[name]:.1f}, {time_ms:.1f} ms"
        report(f"{name}, at {small:,} and {large:,}", measured, f"at most {limit:.1f} ms", time_ms <= limit)
    target = ("under 600 MB", megabytes < 600) if before else ("", None)
    report(f"The server's memory at {large:,}", f"{megabytes:.0f} MB", *target)
    if not options.times_only:
        with kept_project(options.store) as environ, opened(environ) as app:
            await check_index(app, queries[::2])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("bug_reports")
    parser.add_argument("store")
    parser.add_argument("--against", help="a store of 3,500 memories, which sets the targets for 100,000")
    parser.add_argument("--times-only", action="store_true", help="leave out the exact scan")
    asyncio.run(main(parser.parse_args()))
