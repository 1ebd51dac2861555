"""How quickly input past a limit is refused, by a server over stdio whose data may take at most 1 GB."""

import asyncio
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters
from servers import AQE, call, environment


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


CASES = {
    "a 20 MB memory": ("learn_store_pattern", {"pattern": "x" * 20_000_000}),
    "a 20 MB query": ("reasoningbank_retrieve", {"query": "x " * 10_000_000}),
    "metadata 60 deep": ("learn_store_pattern", {"pattern": "x", "metadata": nested(60)}),
    "500,000 ids": ("learn_forget", {"ids": ["x"] * 500_000}),
    "50,000 steps": ("reasoningbank_record", {"query": "x", "trajectory": {"steps": [{"action": "x"}] * 50_000}}),
    "100,000 features": (
        "learn_recommend",
        {"agent": "x", "state": {"contextFeatures": {str(n): n for n in range(100_000)}}},
    ),
    "100,000 unknown arguments": ("learn_status", {str(n): n for n in range(100_000)}),
    "a 2 GB source file": ("test_generate", {"targetFile": "huge.py"}),
    "a 2 GB report": ("coverage_analyze", {"report": "huge.xml"}),
}


async def main():
    with tempfile.TemporaryDirectory() as project:
        for name in ("huge.py", "huge.xml"):
            with Path(project, name).open("wb") as sparse:
                sparse.truncate(2 * 2**30)
        capped = ["-c", 'ulimit -d 1048576 && exec "$0" serve', AQE]
        async with Client(StdioServerParameters(command="sh", args=capped, env=environment(project))) as client:
            await call(client, "learn_store_pattern", pattern="The model has loaded once this returns.")
            await call(client, "fleet_status")
            for name, (tool, arguments) in CASES.items():
                began = time.perf_counter()
                result = await client.call_tool(tool, arguments)
                seconds, answer = time.perf_counter() - began, result.content[0].text[:90]
                print(
                    f"{name}: {'refused' if result.is_error else 'ACCEPTED'} in {seconds:.2f} s (target: 1): {answer}"
                )
            await call(client, "learn_status")


if __name__ == "__main__":
    asyncio.run(main())
