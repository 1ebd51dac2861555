import json
import subprocess
import sys

import anyio
import psutil
import pytest

from tests.client import in_memory, over_http, over_stdio
from tests.files import write

TOOLS = """agent_spawn agent_terminate coverage_analyze fleet_status hook_event learn_feedback learn_forget
learn_recommend learn_record learn_status learn_store_pattern quality_analyze reasoningbank_consolidate
reasoningbank_record reasoningbank_retrieve task_run test_execute test_generate""".split()  # noqa: SIM905

WAITING_TEST = """
    import os, pathlib, time

    def test_waits():
        print("not JSON-RPC")
        pathlib.Path("draft").write_text(str(os.getpid()))
        pathlib.Path("draft").rename("pid")
        time.sleep(120)
"""


async def until(condition):
    with anyio.fail_after(60):
        while not condition():
            await anyio.sleep(0.05)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_tool_list_is_complete_short_and_creates_nothing(app, project, mode):
    async with in_memory(app, mode=mode) as mcp:
        listed = await mcp.client.list_tools()
    assert [tool.name for tool in listed.tools] == TOOLS
    assert all(tool.description and tool.output_schema["properties"] and tool.annotations for tool in listed.tools)
    wire = listed.model_dump_json(by_alias=True, exclude_none=True)
    assert len(wire) < 20_000 and "$ref" not in wire
    assert not any(project.iterdir())


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("learn_stats", {}, "no tool 'learn_stats'"),
        ("learn_status", {"agnet": "x"}, "agnet is unknown (did you mean agent?)"),
        ("agent_spawn", {}, "spec is required"),
        ("agent_spawn", {"spec": {"type": "test-executor", "learning": False}}, "spec.learning is unknown"),
        ("agent_spawn", {"spec": {"type": 7}}, "spec.type: Input should be a valid string (got 7)"),
        ("agent_spawn", {"spec": {"type": "wizard"}}, "The types are: api-contract-validator, chaos-engineer"),
        ("learn_store_pattern", {"pattern": " \n"}, "it is blank"),
        ("learn_store_pattern", {"pattern": "x" * 2_000_000}, "at most 50000 characters"),
        ("learn_store_pattern", {"pattern": "x", "metadata": nested(40)}, "nested more than 32 deep"),
        ("learn_store_pattern", {"pattern": "x", "metadata": {"a": [0] * 300_000}}, "more than 200,000 values"),
        ("learn_feedback", {"id": "nothing", "rating": 1}, "No memory or task has the id nothing"),
        ("task_run", {}, "type or agentId is required"),
        ("task_run", {"type": "code-complexity", "input": {"pahts": []}}, "did you mean paths?"),
        ("task_run", {"type": "code-complexity", "input": {"paths": ["../x"]}}, "outside the project"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
async def test_bad_input_is_named_and_the_next_call_works(app, tool, arguments, cause):
    async with in_memory(app) as mcp:
        message = await mcp.error(tool, **arguments)
        assert cause in message and len(message) < 1000
        assert (await mcp.call("learn_status"))["totalExperiences"] == 0


@pytest.mark.parametrize(
    "connect",
    [
        over_stdio,
        lambda project: over_http(project, "--allow-exec", AQE_TOKEN="for-this-test"),
        lambda project: over_http(project, "--allow-exec", mode="legacy", AQE_TOKEN="for-this-test"),
    ],
    ids=["stdio", "http", "http-handshake"],
)
async def test_long_work_blocks_nothing_and_ends_when_cancelled(project, connect):
    write(project, {"test_waits.py": WAITING_TEST})
    async with connect(project) as mcp:
        async with anyio.create_task_group() as calls:
            calls.start_soon(mcp.call, "test_execute")
            await until((project / "pid").exists)
            assert (await mcp.call("learn_status"))["tasks"] == 0
            calls.cancel_scope.cancel()
        await until(lambda: has_ended(int((project / "pid").read_text())))
        assert (await mcp.call("learn_status"))["tasks"] == 0


async def test_a_client_that_goes_away_leaves_no_process_and_output_is_only_json_rpc(project):
    write(project, {"test_waits.py": WAITING_TEST})
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "test_execute"}},
    ]
    command = [sys.executable, "-m", "aqe", "serve"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as server:
        server.stdin.writelines(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
        server.stdin.flush()
        await until((project / "pid").exists)
        output, _ = server.communicate(timeout=60)
    assert server.returncode == 0
    assert {json.loads(line)["jsonrpc"] for line in output.splitlines()} == {"2.0"}
    await until(lambda: has_ended(int((project / "pid").read_text())))


async def test_progress_only_rises(project):
    write(project, {"test_quick.py": "def test_passes():\n    assert True\n"})
    seen = []

    async def note(done, total, message):
        seen.append(done)

    async with over_stdio(project) as mcp:
        arguments = {"type": "flaky-test-hunter", "input": {"runs": 4}}
        assert not (await mcp.client.call_tool("task_run", arguments, progress_callback=note)).is_error
    assert len(seen) > 1 and seen == sorted(set(seen))


async def test_first_calls_may_all_arrive_at_once(project):
    async with over_stdio(project) as mcp, anyio.create_task_group() as calls:
        for _ in range(3):
            calls.start_soon(mcp.call, "fleet_status")
            calls.start_soon(mcp.call, "learn_status")
            calls.start_soon(lambda: mcp.call("learn_forget", ids=["none"]))
            calls.start_soon(
                lambda: mcp.call("learn_record", agent="a", state={}, action="b", outcome={"success": True})
            )
    async with over_stdio(project) as mcp:
        assert (await mcp.call("learn_status"))["totalExperiences"] == 3


@pytest.mark.parametrize(
    ("code", "also_unwanted"),
    [
        ("from aqe.cli import build; build()(['--help'], standalone_mode=False)", {"mcp", "pydantic"}),
        (
            "from aqe.server.tools import *; import aqe.server.stdio; [as_tool(op) for op in operations().values()]",
            set(),
        ),
    ],
    ids=["help", "tools-list"],
)
def test_starting_imports_no_heavy_library(code, also_unwanted):
    listing = f"{code}; import sys; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", listing], encoding="utf-8").splitlines()[-1].split()
    heavy = {"alembic", "coverage", "hnswlib", "huggingface_hub", "lizard", "numpy", "onnxruntime", "sqlalchemy"}
    assert "aqe" in imported and not set(imported) & (heavy | also_unwanted)
