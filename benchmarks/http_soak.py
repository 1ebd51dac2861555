"""Many HTTP clients against two servers that share one PostgreSQL: errors, lost writes, and the servers' memory.

Each client sends alternate calls to each server, as a load balancer would. Give it a throwaway database.
"""

import argparse
import asyncio
import contextlib
import random
import secrets
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from statistics import median, quantiles

import httpx2
import psutil
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from servers import AQE, call, environment

TOKEN = secrets.token_hex(16)
PARTS = ["parser", "scheduler", "cache", "login form", "invoice export", "search index", "upload queue", "router"]
FAULTS = ["times out", "leaks memory", "drops rows", "deadlocks", "returns stale data", "rejects valid input"]
CAUSES = ["after a restart", "under load", "at midnight", "on an empty list", "with two writers", "on Windows"]


@contextlib.contextmanager
def server(database_url):
    with tempfile.TemporaryDirectory() as project:
        env = environment(project, AQE_DATABASE_URL=database_url, AQE_TOKEN=TOKEN)
        with subprocess.Popen([AQE, "serve", "--http", "--port", "0"], env=env, stdout=subprocess.PIPE) as process:
            try:
                yield process.stdout.readline().decode().split()[-1], psutil.Process(process.pid)
            finally:
                process.terminate()


@contextlib.asynccontextmanager
async def connected(urls):
    async with contextlib.AsyncExitStack() as stack:
        headers = {"Authorization": f"Bearer {TOKEN}"}
        http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False))
        yield [await stack.enter_async_context(Client(streamable_http_client(url, http_client=http))) for url in urls]


def next_call(rng, agent):
    text = f"The {rng.choice(PARTS)} {rng.choice(FAULTS)} {rng.choice(CAUSES)}"
    asked = {"agent": agent, "state": {"taskComplexity": rng.random()}}
    calls = [
        ("reasoningbank_retrieve", {"query": text}),
        ("learn_store_pattern", {"pattern": f"{text}. See ticket {rng.getrandbits(40):x}."}),
        ("learn_recommend", {**asked, "strategies": list("abc")}),
        ("learn_record", {**asked, "action": rng.choice("abc"), "outcome": {"success": rng.random() < 0.6}}),
    ]
    return rng.choices(calls, weights=(4, 1, 2, 3))[0]


async def work(urls, rng, agent, deadline, times, errors):
    async with connected(urls) as clients:
        while (began := time.monotonic()) < deadline:
            tool, arguments = next_call(rng, agent)
            clients.reverse()
            try:
                await call(clients[0], tool, **arguments)
                times[tool].append(1000 * (time.monotonic() - began))
            except Exception as error:
                errors[f"{tool}: {error}"[:200]] += 1


async def main(options):
    agent, times, errors, memory = f"soak-{secrets.token_hex(4)}", defaultdict(list), Counter(), []
    with server(options.database_url) as first, server(options.database_url) as second:
        urls, processes = zip(first, second, strict=True)
        deadline = time.monotonic() + options.seconds
        async with asyncio.TaskGroup() as group:
            for seed in range(options.clients):
                group.create_task(work(urls, random.Random(seed), agent, deadline, times, errors))
            for _ in range(5):
                await asyncio.sleep(options.seconds / 5)
                memory.append([process.memory_info().rss / 2**20 for process in processes])
        async with connected(urls) as clients:
            kept = (await call(clients[0], "learn_status", agent=agent))["totalExperiences"]
    total = sum(map(len, times.values()))
    print(f"{options.clients} clients, {options.seconds} s: {total:,} calls, {errors.total()} errors (target: none)")
    for error, count in errors.most_common(5):
        print(f"  {count} x {error}")
    for tool, values in sorted(times.items()):
        print(f"  {tool}: median {median(values):.0f} ms, 99th percentile {quantiles(values, n=100)[-1]:.0f} ms")
    print(f"Experiences kept: {kept:,} of {len(times['learn_record']):,} acknowledged (target: all)")
    for number, series in enumerate(zip(*memory, strict=True), 1):
        print(f"Server {number}, MB after each fifth: {' '.join(f'{size:.0f}' for size in series)} (target: flat)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("database_url")
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--seconds", type=int, default=300)
    asyncio.run(main(parser.parse_args()))
