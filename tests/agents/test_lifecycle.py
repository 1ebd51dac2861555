import pytest

from aqe.agents.lifecycle import AgentType, Outcome
from aqe.errors import ProjectError
from aqe.handlers import fleet, learning, memory
from aqe.learning.qlearning import Step
from aqe.models import Request, Result
from aqe.runner.control import Control
from aqe.storage import episodes
from tests.client import rows


class Job(Request):
    text: str = "tidy the invoices module"


class Done(Result):
    task_id: str
    seen: list = []  # noqa: RUF012


def agent_type(work):
    return AgentType("test-executor", "", Job, lambda job: job.text, work, strategies=("slow", "quick"))


def run(app, work, agent=None, **job):
    return app.registry.run(agent_type(work), Job(**job), Control(), agent)


def choosing(task, job):
    strategy = task.choose("size=small")
    return Outcome(Done(task_id=task.id, seen=[strategy]), success=strategy == "quick", summary=strategy)


def recalling(task, job):
    return Outcome(Done(task_id=task.id, seen=[episode.task for episode in task.episodes]), True, "done")


def test_a_new_spawn_chooses_by_what_an_earlier_one_learned(app, engine):
    spec = {"type": "qe-test-executor", "learningConfig": {"explorationRate": 0}}
    first = fleet.spawn.call(app, {"spec": spec}).agent_id
    assert [run(app, choosing, first).seen for _ in range(2)] == [["slow"], ["quick"]]
    second = fleet.spawn.call(app, {"spec": spec})
    assert second.learned.total_experiences == 2
    assert run(app, choosing, second.agent_id).seen == ["quick"]
    assert rows(app, "SELECT DISTINCT agent_id FROM q_values") == [("test-executor",)]


def test_only_the_agents_own_similar_episodes_are_recalled(app, engine):
    run(app, recalling, text="Write tests for the invoice parser")
    run(app, recalling, text="Time the video encoder")
    run(app, recalling, "someone-else", text="Write tests for the invoice reader")
    assert run(app, recalling, text="Test the parser of invoices").seen == ["Write tests for the invoice parser"]


def test_steps_patterns_and_the_episode_are_recorded_together(app):
    pattern = memory.store_pattern.call(app, {"pattern": "Voucher codes look like AB-1234"}).id
    steps = [Step("start", "probe", 0.5, "end"), Step("end", "probe", -1.0)]

    def work(task, job):
        return Outcome(Done(task_id=task.id), True, "done", reward=1.25, steps=steps, patterns={pattern: True})

    task = run(app, work).task_id
    assert rows(app, "SELECT id, reward FROM episodes") == [(task, 1.25)]
    assert rows(app, "SELECT state, reward, next_state, episode_id FROM learning_experiences ORDER BY number") == [
        ("start", 0.5, "end", task),
        ("end", -1.0, None, task),
    ]
    assert rows(app, "SELECT usage_count, success_rate FROM patterns") == [(1, 1.0)]


def test_a_rating_replaces_the_last_and_moves_the_choices_value(app, engine):
    def work(task, job):
        task.choose("any")
        return Outcome(Done(task_id=task.id), True, "done", reward=1.0)

    task = run(app, work).task_id
    rewards = [learning.feedback.call(app, {"id": task, "rating": rating}).reward for rating in (1, 0, 0)]
    assert rewards == [2.0, 0.0, 0.0]
    assert rows(app, "SELECT q_value FROM q_values") == [(pytest.approx(0.0),)]


def test_with_learning_off_nothing_is_read_or_written_even_by_a_helper(app):
    run(app, choosing)
    agent = fleet.spawn.call(app, {"spec": {"type": "test-executor", "enableLearning": False}}).agent_id

    def work(task, job):
        assert (task.policy.table, task.episodes) == ({}, [])
        return Outcome(task.run(agent_type(choosing), job), True, "done")

    assert run(app, work, agent).seen == ["slow"]
    assert rows(app, "SELECT count(*) FROM episodes UNION ALL SELECT count(*) FROM learning_experiences") == [
        (1,),
        (1,),
    ]


def test_work_that_raises_teaches_nothing(app):
    def work(task, job):
        task.choose("any")
        raise ProjectError("No pytest.", "Install it.")

    with pytest.raises(ProjectError):
        run(app, work)
    assert rows(app, "SELECT * FROM q_values") == []


def test_old_episodes_are_dropped(app, engine, monkeypatch):
    monkeypatch.setattr(episodes, "KEPT_EPISODES", 2)
    tasks = [run(app, choosing).task_id for _ in range(4)]
    assert {key for (key,) in rows(app, "SELECT id FROM episode_embeddings")} == set(tasks[2:])
