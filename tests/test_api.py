import asyncio
import subprocess
import sys

import pytest

from aqe.api import AgenticQE, AsyncAgenticQE
from aqe.errors import InputError
from aqe.handlers import operations
from tests.files import write
from tests.server.test_tools import WAITING_TEST, has_ended, until

FIX = {"steps": [{"action": "set TZ=UTC", "result": "ok"}], "success": True, "lessons": ["Set TZ=UTC for date tests"]}


@pytest.mark.parametrize("client", [AgenticQE, AsyncAgenticQE])
def test_every_operation_is_offered(client):
    assert {getattr(method, "__name__", None) for method in vars(client).values()} >= set(operations())


def test_the_loop_recalls_what_an_earlier_task_taught(project):
    with AgenticQE(project) as qe:
        first = qe.run_task("The date tests fail in CI", lambda memories: FIX)
        recalled = qe.retrieve("date tests are failing").memories
        assert [memory.id for memory in recalled] == [memory.id for memory in first.new_memories] != []
        assert "TZ=UTC" in qe.format_memories(recalled)


def test_arguments_are_checked_and_paths_are_accepted(project):
    with AgenticQE(project) as qe:
        qe.store_pattern("Money is kept in cents", agent_id="qe-test-executor")
        assert qe.list_patterns().patterns[0].agent_id == "test-executor"
        assert qe.export_patterns(project / "all.jsonl").exported == 1
        with pytest.raises(InputError, match="did you mean domain"):
            qe.retrieve("money", domian="x")
        with pytest.raises(TypeError, match="by position: query"):
            qe.retrieve("money", 3)


async def record_ten(qe):
    await asyncio.gather(*(qe.record_outcome("me", {}, "a", {"success": True}) for _ in range(10)))


async def test_listeners_hear_learning_until_they_are_removed(project):
    heard = []
    async with AsyncAgenticQE(project) as qe:
        stop = qe.on("learning:training", heard.append)
        await record_ten(qe)
        stop()
        await record_ten(qe)
    assert [event.data["experiences"] for event in heard] == [10]


async def test_cancelling_a_coroutine_ends_its_processes(project):
    write(project, {"test_waits.py": WAITING_TEST})
    async with AsyncAgenticQE(project) as qe:
        running = asyncio.create_task(qe.execute_tests())
        await until((project / "pid").exists)
        running.cancel()
        await until(lambda: has_ended(int((project / "pid").read_text())))


@pytest.mark.packaging
def test_a_type_checker_sees_arguments_and_results(project):
    program = """
        from aqe.api import AgenticQE, AsyncAgenticQE

        async def main() -> float:
            AgenticQE().recommend(agnet="me")
            return (await AsyncAgenticQE().retrieve(query="x")).memories[0].score
    """
    write(project, {"user.py": program})
    said = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "user.py"], cwd=project, capture_output=True
    ).stdout
    assert b'Unexpected keyword argument "agnet"' in said and b"user.py:5" not in said
