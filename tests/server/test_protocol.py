"""The protocol as the MCP project's own Inspector and conformance suite see it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.client import listening
from tests.files import write

pytestmark = pytest.mark.clients

TOKEN = "for-this-test"
SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "prompts-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]


def client(name, *arguments, cwd):
    program = Path(os.environ["AQE_TEST_CLIENTS"]) / name
    done = subprocess.run([program, *arguments], cwd=cwd, capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(params=["stdio", "http"])
def inspect(request, project):
    def run(*arguments):
        return client("mcp-inspector", "--cli", *target, *arguments, cwd=project)

    if request.param == "stdio":
        passed_on = [name for name in os.environ if name.startswith(("AQE_P", "XDG_DATA", "HF_", "SSL_CERT"))]
        target = [Path(sys.executable).with_name("aqe"), "serve"]
        target += [word for name in passed_on for word in ("-e", f"{name}={os.environ[name]}")]
        yield run
    else:
        with listening(project, "serve", "--http", "--allow-exec", AQE_TOKEN=TOKEN) as url:
            target = [url, "--transport", "http", "--header", f"Authorization: Bearer {TOKEN}"]
            yield run


def test_the_inspector_lists_strictly_and_calls_the_main_tools(inspect, project):
    def call(tool, **arguments):
        done = inspect("--method", "tools/call", "--tool-name", tool, "--tool-args-json", json.dumps(arguments))
        return json.loads(done.stdout)["structuredContent"]

    listed = inspect("--method", "tools/list", "--strict")
    assert len(json.loads(listed.stdout)["tools"]) == 18 and "warning" not in listed.stderr.lower()

    write(project, {"sign.py": "def sign(n: int) -> int:\n    if n < 0:\n        return -1\n    return 1\n"})
    agent = call("agent_spawn", spec={"type": "test-generator"})["agentId"]
    assert call("test_generate", targetFile="sign.py", agentId=agent, budgetExecutions=200)["branchCoverage"] == 1
    stored = call("learn_store_pattern", pattern="Freeze the clock in tests of token expiry")
    assert call("reasoningbank_retrieve", query="testing when tokens expire")["memories"][0]["id"] == stored["id"]


def test_the_generic_conformance_scenarios_pass(project):
    with listening(project, "serve", "--http") as url:
        for scenario in SCENARIOS:
            assert (
                "0 failed" in client("conformance", "server", "--url", url, "--scenario", scenario, cwd=project).stdout
            )
