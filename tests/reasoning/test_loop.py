import json
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from aqe.api import AsyncAgenticQE
from aqe.errors import InputError
from tests.client import in_memory
from tests.stores import reopened, rows

ERROR = "TypeError: can't compare offset-naive and offset-aware datetimes"
RED = (
    "pytest tests/test_a.py",
    f"E   {ERROR}\nFAILED tests/test_a.py::test_due - TypeError\n1 failed, 4 passed in 0.2s",
)
GREEN = ("pytest tests/test_a.py", "5 passed in 0.2s")
TRY = ("Convert the deadline with date()", "Edited due.py")
FIX = ("Use datetime.now(UTC) in due.py", "Edited due.py")


def steps(*pairs):
    return [{"action": action, "result": result} for action, result in pairs]


def task(*pairs, **more):
    return {"query": "Fix the overdue check", "trajectory": {"steps": steps(*pairs)}, **more}


@pytest.mark.parametrize(
    ("pairs", "success", "label", "sure", "quoted"),
    [
        ((RED, FIX, GREEN), None, "Success", True, "5 passed in 0.2s"),
        ((RED, FIX, GREEN), False, "Failure", True, "caller reported failure"),
        ((RED, FIX, RED), None, "Failure", True, ERROR),
        ((RED, FIX, RED), True, "Failure", False, "do not bear it out"),
        ((FIX, GREEN), None, "Success", False, "nothing failed before"),
        ((RED, GREEN), None, "Success", False, "flaky"),
        ((RED, FIX, GREEN, TRY), None, "Success", False, "never checked"),
        ((RED, FIX), None, "Failure", False, "never checked"),
        ((RED, FIX, ("pytest tests/test_b.py", "1 passed in 0.1s")), None, "Success", False, "may not cover"),
        ((("make", "Exit code 2"),), None, "Failure", True, "Exit code 2"),
        ((("cat log.txt", "ValueError: old news"),), None, "Success", False, "No step shows"),
        (
            (("Call the API", "401 error"), ("Send the token header", "No errors, it works")),
            None,
            "Success",
            True,
            "401",
        ),
        ((), True, "Success", True, "caller reported success"),
    ],
)
def test_the_verdict_follows_the_evidence_and_quotes_it(client, pairs, success, label, sure, quoted):
    verdict = client.judge(**task(*pairs, success=success))
    assert (verdict.label, verdict.confidence >= 0.65) == (label, sure)
    assert quoted in " ".join(verdict.reasons)


async def test_a_failure_and_its_fix_become_a_lesson_that_is_found_again(app):
    async with in_memory(app) as mcp:
        result = await mcp.call(
            "reasoningbank_record", **task(RED, ("Read due.py", "..."), TRY, RED, FIX, GREEN, domain="debugging")
        )
        again = await mcp.call("reasoningbank_record", **task(RED, TRY, RED, FIX, GREEN, domain="debugging"))
        recalled = await mcp.call("reasoningbank_retrieve", query="comparing datetimes with and without a time zone")
    (lesson,) = result["newMemories"]
    assert lesson == {
        "id": recalled["memories"][0]["id"],
        "title": ERROR,
        "description": "While working on: Fix the overdue check",
        "content": f"Symptom: {ERROR}\nFixed by: {FIX[0]}\nDid not fix it: {TRY[0]}",
        "confidence": 0.8,
    }
    assert again["newMemories"] == []
    assert [note.id for note in app.bank.past_failures(f"{ERROR}\nother.py:3")] == [lesson["id"]]


def test_a_dead_end_teaches_with_the_lower_prior(store):
    (lesson,) = store.record_task(**task(RED, TRY, RED)).new_memories
    assert (lesson.content, lesson.confidence) == (
        f"Symptom: {ERROR}\nDid not fix it: {TRY[0]}\nNo fix was found.",
        0.6,
    )
    assert rows(store, "SELECT judge_label FROM task_trajectories") == [("Failure",)]


@pytest.mark.parametrize(
    "arguments", [task(GREEN, success=True), task(RED), task(RED, GREEN), task(FIX, GREEN, lessons=["Guess"])]
)
def test_trivial_runs_and_weak_evidence_teach_nothing(client, arguments):
    assert client.record_task(**arguments).new_memories == []


def test_the_callers_lessons_come_first_up_to_the_limit(client):
    lessons = [
        {"title": "Zones", "content": "Keep every datetime aware"},
        "About giraffes",
        "About harbours",
        "About violins",
    ]
    result = client.record_task(**task(RED, FIX, GREEN, lessons=lessons))
    assert [lesson.title for lesson in result.new_memories] == ["Zones", "About giraffes", "About harbours"]
    assert "first 3" in result.notice


def test_run_task_hands_over_what_the_last_one_learned_and_credits_it(client):
    first = client.run_task(ERROR, lambda memories: {"steps": steps(RED, FIX, GREEN)})
    second = client.run_task(ERROR, lambda memories: {"steps": steps(FIX, GREEN), "success": bool(memories)})
    assert [each.id for each in second.used_memories] == [first.new_memories[0].id]
    assert client.show_pattern(first.new_memories[0].id).pattern.confidence > 0.8
    with pytest.raises(InputError, match="not a trajectory"):
        client.run_task("Anything", lambda memories: None)


async def test_run_task_takes_a_coroutine(project):
    async def execute(memories):
        return {"steps": steps(RED, FIX, GREEN)}

    async with AsyncAgenticQE() as client:
        assert (await client.run_task("Fix the overdue check", execute)).new_memories[0].title == ERROR


def test_the_commands_show_what_was_learned(client, aqe):
    client.record_task(**task(RED, FIX, GREEN))
    assert "1 Success" in aqe("reasoningbank", "status").stdout
    assert "offset-naive" in aqe("reasoningbank", "list").stdout


@pytest.mark.parametrize("name", ["adaptive_debugger", "adaptive_reviewer"])
def test_the_examples_do_better_with_experience(name, request, project):
    first, *_, last = runpy.run_path(str(request.config.rootpath / "examples" / f"{name}.py"))["main"]()
    assert last < first


@pytest.fixture
def provider(monkeypatch):
    """A loopback server that speaks chat completions. It gives `answers` in turn, and keeps what it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path, self.headers["Authorization"], body))
            answer = server.answers.pop(0)
            message = {"role": "assistant", "content": answer}
            reply = {
                "id": "1",
                "object": "chat.completion",
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            }
            self.send_response(200 if answer else 401)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply if answer else {"error": {"message": "Bad key the-key"}}).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answers = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("AQE_LLM_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "variable"),
    [("anthropic", "ANTHROPIC_API_KEY"), ("openrouter", "OPENROUTER_API_KEY"), ("gemini", "GOOGLE_GEMINI_API_KEY")],
)
def test_a_chosen_llm_judges_and_distills_and_sees_no_secret(project, provider, monkeypatch, name, variable):
    monkeypatch.setenv(variable, "the-key")
    provider.answers += [
        '```json\n{"label": "Success", "confidence": 0.9, "reasons": ["It passed."]}\n```',
        '{"lessons": [{"title": "Zones", "description": "Dates", "content": "Keep every datetime aware"}]}',
    ]
    with reopened(AQE_LLM_PROVIDER=name) as client:
        result = client.record_task(**task(RED, ("Set postgres://app:tr0ub4dor@db", ""), GREEN))
    assert (result.verdict.reasons, [each.title for each in result.new_memories]) == (["It passed."], ["Zones"])
    assert [request[:2] for request in provider.requests] == [("/v1/chat/completions", "Bearer the-key")] * 2
    assert ERROR in str(provider.requests[0][2]["messages"][1]["content"]) and "tr0ub4dor" not in str(provider.requests)


@pytest.mark.parametrize("answer", [None, "I think it went well."])
def test_when_the_llm_fails_the_evidence_answers_and_says_so(project, provider, monkeypatch, answer):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-key")
    provider.answers += [answer, answer]
    with reopened(AQE_LLM_PROVIDER="anthropic") as client:
        result = client.record_task(**task(RED, FIX, GREEN))
    assert "without the LLM" in result.verdict.reasons[-1] and "without the LLM" in result.notice
    assert result.new_memories[0].title == ERROR and "the-key" not in result.model_dump_json()


def test_a_key_alone_sends_nothing(client, provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-key")
    assert client.record_task(**task(RED, FIX, GREEN)).new_memories and provider.requests == []
