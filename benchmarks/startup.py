"""The time from spawning the server to its answer to tools/list, beside a bare echo server on the same SDK."""

import argparse
import asyncio
import tempfile
import time
from statistics import median

from servers import aqe_client, call, echo_client


async def time_to_list(client):
    began = time.perf_counter()
    async with client:
        listed = await client.list_tools()
        return time.perf_counter() - began, listed


async def main(runs):
    with tempfile.TemporaryDirectory() as used, tempfile.TemporaryDirectory() as fresh:
        async with aqe_client(used) as client:
            await call(client, "learn_store_pattern", pattern="This puts a database and the model on disk.")
        servers = {
            "echo": echo_client,
            "aqe, with a database and the model": lambda: aqe_client(used),
            "aqe, with neither": lambda: aqe_client(fresh, HF_HOME=f"{fresh}/models", HF_HUB_OFFLINE="1"),
        }
        times = {name: [] for name in servers}
        for _ in range(runs):
            for name, client in servers.items():
                seconds, listed = await time_to_list(client())
                times[name].append(seconds)
    floor = median(times.pop("echo"))
    print(f"echo: {1000 * floor:.0f} ms")
    for name, seconds in times.items():
        print(f"{name}: {1000 * median(seconds):.0f} ms, {median(seconds) / floor:.2f} times echo (target: 1.25)")
    size = len(listed.model_dump_json(by_alias=True, exclude_none=True))
    print(f"tools/list: {len(listed.tools)} tools in {size:,} bytes (target: under 20,000)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    asyncio.run(main(parser.parse_args().runs))
