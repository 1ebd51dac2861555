import contextlib
import json

import pytest

from aqe.agents.custom import custom_agents
from aqe.app import App
from tests.client import in_memory
from tests.files import write

REVIEWER = """
    ---
    name: api-reviewer
    description: Use this agent when: an endpoint changes
    reasoning_enabled: true
    reasoning_domain: review/api
    capabilities:
      - openapi
    ---
    Check every status code.
"""
TANGLED = "def route(n):\n" + "".join(f"    if n == {n}:\n        return {n}\n" for n in range(40))


async def test_a_spawns_id_outlives_the_server_and_its_learning_outlives_the_spawn(app, engine, project):
    write(project, {"shop.py": "def total(a):\n    return a\n"})
    async with in_memory(app) as mcp:
        agent = (await mcp.call("agent_spawn", spec={"type": "code-complexity", "name": "counter"}))["agentId"]
    with contextlib.closing(App(app.settings)) as restarted:
        async with in_memory(restarted) as mcp:
            result = await mcp.call("task_run", agentId=agent)
            fleet = await mcp.call("fleet_status")
            assert [(each["agentId"], each["name"], each["tasks"]) for each in fleet["agents"]] == [
                (agent, "counter", 1)
            ]
            assert [task["id"] for task in fleet["recentTasks"]] == [result["taskId"]]
            assert "is a code-complexity" in await mcp.error("test_execute", agentId="counter")

            await mcp.call("agent_terminate", agentId=agent)
            assert (await mcp.call("fleet_status"))["agents"] == []
            assert "has been terminated" in await mcp.error("task_run", agentId=agent)
            assert "has no agent" in await mcp.error("task_run", agentId="agent-000000000000")
            assert (await mcp.call("learn_status", agent="qe-code-complexity"))["tasks"] == 1


async def test_every_type_can_be_spawned_and_describes_its_input(app):
    async with in_memory(app) as mcp:
        names = [entry["type"] for entry in (await mcp.call("fleet_status"))["types"]]
        assert len(names) == 18
        for name in names:
            assert (await mcp.call("agent_spawn", spec={"type": name}))["type"] == name
            assert (await mcp.call("fleet_status", type=name))["inputSchema"]["properties"]
        assert (await mcp.call("agent_spawn", spec={"type": "test-gen"}))["type"] == "test-generator"


async def test_a_custom_agent_is_spawned_with_its_instructions_and_what_it_learned(app, project):
    write(project, {".claude/agents/team/api.md": REVIEWER, ".claude/agents/plain.md": "---\nname: plain\n---\nHi"})
    async with in_memory(app) as mcp:
        agent = (await mcp.call("agent_spawn", spec={"type": "api-reviewer"}))["agentId"]
        await mcp.call("learn_store_pattern", pattern="A DELETE answers 204", agentId=agent)
        for _ in range(5):
            await mcp.call("learn_record", agent=agent, state={}, action="diff-the-spec", outcome={"success": True})
        spawned = await mcp.call("agent_spawn", spec={"type": "api-reviewer"})
        assert "no agent type" in await mcp.error("agent_spawn", spec={"type": "plain"})
        assert "custom agent" in await mcp.error("task_run", type="api-reviewer")
    assert spawned["instructions"] == "Check every status code."
    assert "'review/api'" in spawned["usage"]
    assert [memory["content"] for memory in spawned["memories"]] == ["A DELETE answers 204"]
    assert spawned["learned"]["patterns"] == ["diff-the-spec keeps succeeding for any task."]


@pytest.mark.parametrize(
    "change",
    [lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: text.replace("true", '"True"  # on')],
    ids=["windows", "quoted"],
)
def test_an_agent_file_is_read_however_it_was_saved(project, change):
    path = write(project, {".claude/agents/api.md": REVIEWER}) / ".claude/agents/api.md"
    clean = custom_agents(project)
    assert clean["api-reviewer"].capabilities == ("openapi",)
    path.write_bytes(change(path.read_text(encoding="utf-8")).encode())
    assert custom_agents(project) == clean


def test_aqe_run_makes_options_from_the_types_input(aqe, project):
    write(project, {"shop/routes.py": TANGLED, "other.py": "x = 1\n"})
    assert "--limit" in aqe("run", "code-complexity", "--help").stdout
    assert "The options are: --paths" in aqe("run", "code-complexity", "--lmit", "1", code=2).stderr
    found = json.loads(
        aqe("run", "code-complexity", "routes.py", "--limit", "1", "--json", cwd=project / "shop", code=1).stdout
    )
    assert "route" in found["summary"]
