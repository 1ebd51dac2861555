import httpx2
import pytest

from aqe.web import RateLimit
from tests.client import connect, listening
from tests.files import write

TOKEN = "for-this-test"
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    project = tmp_path_factory.mktemp("served")
    write(project, {".claude/agents/private.md": "---\nreasoning_enabled: true\n---\nFor this project's eyes."})
    with listening(project, "serve", "--http", "--allow-host", "qe.example", AQE_TOKEN=TOKEN) as address:
        yield address


def post(url, headers=(), **body):
    headers = {"Accept": "application/json, text/event-stream", "Authorization": f"Bearer {TOKEN}", **dict(headers)}
    return httpx2.post(url, headers=headers, trust_env=False, **body or {"json": PING})


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "qe.example:8000"}, 200),
        ({"Origin": "http://localhost:6274"}, 200),
        ({"Authorization": ""}, 401),
        ({"Authorization": f"Bearer {TOKEN}x"}, 401),
        ({"Authorization": b"Bearer \xff"}, 401),
        ({"Host": "other.example"}, 421),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_token_host_and_origin_are_checked(url, headers, status):
    assert post(url, headers).status_code == status


def test_a_large_body_is_refused(url):
    assert post(url, {"Content-Type": "application/json"}, content=b" " * (4 * 2**20 + 1)).status_code == 413


def test_health_needs_no_token(url):
    assert httpx2.get(url.replace("/mcp", "/health"), trust_env=False).json() == {"status": "ok"}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_without_allow_exec_nothing_runs_code_or_reads_the_project(url, mode):
    async with connect(url, TOKEN, mode=mode) as mcp:
        names = {tool.name for tool in (await mcp.client.list_tools()).tools}
        assert "learn_record" in names and not names & {"test_generate", "test_execute", "task_run", "quality_analyze"}
        assert "--allow-exec" in await mcp.error("test_execute")
        assert "no agent type" in await mcp.error("agent_spawn", spec={"type": "private"})
        recorded = await mcp.call("learn_record", agent=mode, state={}, action="a", outcome={"success": True})
        assert recorded["qValue"] == pytest.approx(0.1)


@pytest.mark.parametrize("flags", [["--allow-exec"], ["--host", "0.0.0.0"], ["--allow-host", "qe.example"]])
def test_a_server_that_needs_a_token_does_not_start_without_one(aqe, flags):
    assert "Set AQE_TOKEN" in aqe("serve", "--http", *flags, code=2).stderr


def test_requests_past_the_rate_limit_are_refused(project):
    with listening(project, "serve", "--http", AQE_RATE_LIMIT="1") as url, httpx2.Client(trust_env=False) as http:
        answers = [http.get(url.replace("/mcp", "/health")) for _ in range(30)]
    assert answers[0].status_code == 200
    assert any(answer.status_code == 429 and answer.headers["Retry-After"] for answer in answers)


def test_the_rate_limit_refills_and_is_for_each_client():
    limit = RateLimit(per_second=1)
    assert [limit.allows("a", 0.0) for _ in range(3)] == [True, True, False]
    assert limit.allows("b", 0.0)
    assert [limit.allows("a", 1.0) for _ in range(2)] == [True, False]
