"""Seeded problems with a known answer, put to the tools."""

import contextlib
import random

import pytest

from aqe.app import App
from tests.client import in_memory

STRATEGIES = ["a", "b", "c"]


def state(kind):
    return {"contextFeatures": {"kind": kind}}


async def play(mcp, agent, chances, records, rng):
    for _ in range(records):
        kind = rng.choice(list(chances))
        asked = {"agent": agent, "state": state(kind)}
        advice = await mcp.call(
            "learn_recommend", **asked, strategies=STRATEGIES, explore=True, seed=rng.getrandbits(30)
        )
        success = rng.random() < chances[kind][STRATEGIES.index(advice["strategy"])]
        await mcp.call("learn_record", **asked, action=advice["strategy"], outcome={"success": success})


async def test_the_best_strategy_of_each_state_is_found_across_a_restart_and_a_new_spawn(app):
    chances = {"ui": [0.8, 0.4, 0.3], "api": [0.3, 0.8, 0.5], "db": [0.4, 0.4, 0.8]}
    rng, rates = random.Random(1), []
    for _ in range(2):
        with contextlib.closing(App(app.settings)) as restarted:
            async with in_memory(restarted) as mcp:
                spawned = await mcp.call("agent_spawn", spec={"type": "quality-gate"})
                rates.append(spawned["learned"]["explorationRate"])
                await play(mcp, spawned["agentId"], chances, 150, rng)
    async with in_memory(app) as mcp:
        advice = [await mcp.call("learn_recommend", agent="quality-gate", state=state(kind)) for kind in chances]
    assert [each["strategy"] for each in advice] == STRATEGIES
    assert rates == pytest.approx([0.3, 0.3 * 0.995**150])


@pytest.mark.parametrize(("chances", "sure"), [([0.9, 0.3, 0.3], True), ([0.6, 0.6, 0.6], False), ([1, 1, 1], False)])
async def test_confidence_is_high_only_when_one_strategy_is_clearly_best(app, chances, sure):
    async with in_memory(app) as mcp:
        await play(mcp, "me", {"ui": chances}, 100, random.Random(2))
        advice = await mcp.call("learn_recommend", agent="me", state=state("ui"))
    assert (advice["confidence"] > 0.7) == sure


async def test_the_recommendation_follows_a_change_and_listeners_hear_of_it(app):
    events, rng = [], random.Random(3)
    async with in_memory(app) as mcp:
        await play(mcp, "me", {"ui": [0.9, 0.2, 0.3]}, 150, rng)
        app.events.on("learning:strategy_changed", events.append)
        await play(mcp, "me", {"ui": [0.2, 0.9, 0.3]}, 80, rng)
        assert (await mcp.call("learn_recommend", agent="me", state=state("ui")))["strategy"] == "b"
    assert (events[0].data["previous"], events[-1].data["strategy"]) == ("a", "b")


async def test_q_values_converge_to_those_worked_out_by_hand(app):
    """Investigating fails twice before it pays, so only the future term can prefer it to a guess that always fails."""
    moves = [
        ("start", "guess", {"success": False}, None, -1),
        ("start", "investigate", {"success": False}, "clue", -1 + 0.95 * 0.9),
        ("clue", "investigate", {"success": False}, "cause", -1 + 0.95 * 2),
        ("cause", "fix", {"success": True, "rating": 1}, None, 2),
    ]
    async with in_memory(app) as mcp:
        for _ in range(90):
            values = []
            for here, action, outcome, there, _ in moves:
                step = {"state": state(here), "action": action, "nextState": there and state(there)}
                values.append((await mcp.call("learn_record", agent="me", outcome=outcome, **step))["qValue"])
        assert (await mcp.call("learn_recommend", agent="me", state=state("start")))["strategy"] == "investigate"
        assert (await mcp.call("learn_status", agent="me"))["totalExperiences"] == 360
    assert values == pytest.approx([move[-1] for move in moves], abs=0.002)


async def test_a_new_state_or_agent_borrows_with_less_confidence(app, engine):
    easy, hard = ({"taskComplexity": level, "requiredCapabilities": ["sql"]} for level in (0.1, 0.9))
    async with in_memory(app) as mcp:
        for _ in range(15):
            for where, winner in ((easy, "a"), (hard, "b")):
                for action in "ab":
                    outcome = {"success": action == winner}
                    await mcp.call("learn_record", agent="sql-reviewer", state=where, action=action, outcome=outcome)
        known = await mcp.call("learn_recommend", agent="sql-reviewer", state=hard)
        near = await mcp.call("learn_recommend", agent="sql-reviewer", state={**hard, "taskComplexity": 0.7})
        namesake = await mcp.call("learn_recommend", agent="api-reviewer", state=hard)
        stranger = await mcp.call("learn_recommend", agent="gardener", state=hard)
    assert [each["strategy"] for each in (known, near, namesake, stranger)] == ["b", "b", "b", None]
    assert known["confidence"] > 0.7 > near["confidence"] > 0 and 0.7 > namesake["confidence"] > 0
    assert "similar state" in near["reasoning"] and "sql-reviewer" in namesake["reasoning"]
