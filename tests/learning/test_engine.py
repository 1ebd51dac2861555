import contextlib
import math
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqe.app import App
from aqe.errors import InputError
from aqe.handlers import fleet, learning, memory
from aqe.learning.engine import Finished
from aqe.learning.qlearning import LearningConfig, Step, exploration_rate, update
from aqe.learning.states import similarity, state_key
from tests.client import rows


def record(app, action="a", success=True, agent="me", state=None, **outcome):
    arguments = {"agent": agent, "state": state or {}, "action": action, "outcome": {"success": success, **outcome}}
    return learning.record.call(app, arguments)


@pytest.mark.parametrize(
    ("outcome", "reward"),
    [
        ({}, 1),
        ({"success": False, "errors": ["one", "two"]}, -1.2),
        ({"executionTimeMs": 15_000, "coverage": 0.9, "rating": 0.25, "errors": 1}, 1 + 0.25 + 0.2 - 0.5 - 0.1),
        ({"executionTimeMs": 90_000}, 1),
        ({"rating": 1, "coverage": 1}, 2),
        ({"success": False, "coverage": 0}, -2),
    ],
)
def test_the_reward_counts_only_what_was_measured(app, outcome, reward):
    recorded = record(app, **outcome)
    assert (recorded.reward, recorded.q_value) == pytest.approx((reward, 0.1 * reward))


def test_a_spawns_own_learning_settings_apply(app):
    quick = fleet.spawn.call(app, {"spec": {"type": "quality-gate", "learningConfig": {"learningRate": 0.5}}})
    frozen = fleet.spawn.call(app, {"spec": {"type": "quality-gate", "enableLearning": False}})
    assert record(app, agent=quick.agent_id).q_value == 0.5
    assert record(app, agent=frozen.agent_id).q_value is None
    assert rows(app, "SELECT update_count FROM q_values") == [(1,)]


@pytest.mark.parametrize("later", [0, 5, 70])
def test_a_late_rating_gives_what_it_would_have_given_at_the_time(app, engine, later):
    task = record(app, agent="late").task_id
    record(app, agent="prompt", rating=0.25)
    for _ in range(later):
        record(app, agent="late")
        record(app, agent="prompt")
    learning.feedback.call(app, {"id": task, "rating": 0.25})
    late, prompt = rows(app, "SELECT q_value, mean FROM q_values ORDER BY agent_id")
    assert tuple(late) == pytest.approx(tuple(prompt))


def test_a_rating_respects_a_spawns_own_learning_rate(app):
    slow = fleet.spawn.call(app, {"spec": {"type": "quality-gate", "learningConfig": {"learningRate": 0.01}}})
    learning.feedback.call(app, {"id": record(app, agent=slow.agent_id).task_id, "rating": 1})
    assert rows(app, "SELECT q_value, mean FROM q_values") == [pytest.approx((0.02, 2))]


def test_a_nested_feature_gets_one_plain_error(app):
    with pytest.raises(InputError, match=r"arguments: state.contextFeatures.db: a feature is [^;]*$"):
        record(app, state={"contextFeatures": {"db": {"kind": "sqlite"}}})


def test_exploration_falls_to_its_floor():
    assert [exploration_rate(LearningConfig(), tasks) for tasks in (0, 10**9)] == [0.3, 0.01]


def test_a_pattern_is_discovered_once_moves_with_use_and_turns_with_the_evidence(app, engine):
    found = []
    app.events.on("learning:pattern_discovered", found.append)
    state = {"contextFeatures": {"framework": "jest"}}
    for success in [True] * 7 + [False]:
        record(app, "mock-timers", success, state=state)
    query = "SELECT type, pattern, framework, usage_count, success_rate FROM patterns"
    assert rows(app, query) == [("strategy", "mock-timers keeps succeeding for framework jest.", "jest", 8, 7 / 8)]
    for _ in range(20):
        record(app, "mock-timers", False, state=state, errors=["timer leaked"])
    status = learning.status.call(app, {})
    assert status.patterns == [] and "timer leaked" in status.failure_patterns[0].pattern
    assert [event.data["type"] for event in found] == ["strategy", "failure_pattern"]

    memory.forget.call(app, {"ids": [status.failure_patterns[0].id]})
    record(app, "mock-timers", False, state=state)
    assert rows(app, query) == []


def test_improvement_is_announced_only_when_it_is_beyond_noise(app, engine):
    events = []
    app.events.on("learning:improvement", events.append)
    app.events.on("learning:training", lambda event: 1 / 0)
    for task in range(64):
        record(app, agent="steady", success=task % 2 == 0)
        record(app, agent="learner", success=task % 2 == 0 or task >= 20)
    assert {event.agent for event in events} == {"learner"}
    status = learning.status.call(app, {"agent": "learner"})
    assert status.baseline == 0 and 0 < status.improvement.low < status.improvement.value == 1
    assert (status.curve[-1].tasks, status.curve[-1].reward) == (64, 1)


def test_old_experiences_are_pruned_and_their_counts_stay(app, engine, monkeypatch):
    monkeypatch.setattr("aqe.learning.engine.KEPT_EXPERIENCES", 300)
    steps = [Step("s", "a", 1.0, "s")] * 1200
    app.engine.record(Finished("task-1", "me", "test", True, 1, 1, steps=steps), LearningConfig())
    assert rows(app, "SELECT min(number), count(*) FROM learning_experiences") == [(901, 300)]
    assert rows(app, "SELECT update_count FROM q_values") == [(1200,)]


def test_writers_on_separate_connections_lose_no_update(app, engine):
    def writer(_):
        with contextlib.closing(App(app.settings)) as own:
            for _ in range(10):
                record(own)

    record(app)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(writer, range(4)))
    assert rows(app, "SELECT update_count, q_value FROM q_values") == [(41, pytest.approx(1 - 0.9**41))]


def test_a_secret_in_a_key_is_not_stored_and_the_key_still_matches(app):
    state = {"contextFeatures": {"url": "https://me:hunter2pass@example.com"}}
    for _ in range(2):
        record(app, "login password=hunter2pass", state=state)
    assert "hunter2pass" not in str(rows(app, "SELECT * FROM q_values"))
    assert "after 2 of its own" in learning.recommend.call(app, {"agent": "me", "state": state}).reasoning


@given(st.lists(st.floats(-2, 2), min_size=1, max_size=30), st.floats(0.01, 1))
def test_the_estimate_lies_among_the_rewards_from_the_first_one_on(rewards, rate):
    table = {}
    for reward in rewards:
        value = update(table, Step("s", "a", reward), LearningConfig(learning_rate=rate))
    assert min(rewards) - 1e-9 <= value.estimate <= max(rewards) + 1e-9


features = st.dictionaries(
    st.text(min_size=1),
    st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text() | st.lists(st.text()),
    max_size=6,
)


@given(features, features)
def test_state_keys_ignore_order_and_compare_symmetrically(first, second):
    ours, theirs = state_key(first), state_key(second)
    assert ours == state_key(dict(reversed(first.items()))) and len(ours) <= 600
    assert math.isclose(similarity(ours, theirs), similarity(theirs, ours)) and 0 <= similarity(ours, theirs) <= 1


def test_numbers_are_binned_and_text_cannot_pose_as_a_feature():
    assert state_key({"n": 0.61, "size": 1000}) == state_key({"n": 0.79, "size": 600.5}) == "n=0.6..0.8|size=512..1024"
    assert state_key({"a": "1|b=2"}) != state_key({"a": "1", "b": "2"})
