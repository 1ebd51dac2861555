import json

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from aqe.storage.redaction import redact, redact_json
from aqe.storage.schema import complete_metadata
from aqe.storage.schema.columns import Json, Text, Vector

# Made here from parts, so that no scanner takes this file for a leak.
RANDOM = "q7Zr2LmX9vTb4KcW8nYd3HsF6gJp1AeU5oRi"
PLANTED = [
    ("{}", "AKIA" + "Q7ZR2LMX9VTB4KCW"),
    ("pushed with {} today", "ghp_" + RANDOM),
    ("x-api-key {}", "sk-ant-" + "api03-" + RANDOM),
    ("'{}'", "sk_live_" + RANDOM),
    ("{}", "xoxb-" + "1234567890-" + RANDOM),
    ("?{}", "AIza" + RANDOM),
    ("Cookie {};", "eyJhbGciOiJIUzI1NiJ9." + "eyJzdWIiOiIxMjM0In0." + RANDOM),
    ("-----BEGIN RSA " + "PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", RANDOM),
    ("postgresql://app:{}@db.internal:5432/shop", "tr0ub4dor"),
    ("redis://:{}@cache", "swordfish"),
    ("https://me:{}@example.com/path", "p@ss/w0rd"),
    ("https://{}@github.com/a/b.git", RANDOM),
    ("curl -H 'Authorization: Bearer {}' localhost", RANDOM),
    ("curl -s -u admin:{} localhost", "letmein"),
    ("mysql -u root -p{} shop", "letmein"),
    ("DB_PASSWORD={}", "correcthorse"),
    ("export AWS_SECRET_ACCESS_KEY={}", RANDOM + "/+"),
    ('{{"client_secret": "{}"}}', "abcdefghij"),
    ('{{\\"password\\": \\"{}\\"}}', "open sesame"),
    ("password: {}", "hunter22"),
    ("  password: {}\n", "swordfish"),
    ("the password is {}.", "hunter22"),
    ("deploy --password {} now", "opensesame"),
    ("apiKey = '{}'", RANDOM),
    ("https://api.example.com/v1?user=7&token={}&page=2", RANDOM),
]


@pytest.mark.parametrize(("place", "secret"), PLANTED)
def test_secrets_are_removed(place, secret):
    cleaned = redact(place.format(secret))
    assert "[REDACTED]" in cleaned and secret[-6:] not in cleaned and secret[:8] not in cleaned
    assert redact(cleaned) == cleaned


@pytest.mark.parametrize(
    "text",
    [
        "The token is expired, so refresh the token first",
        "token = next_token(stream)",
        "password = request.form.password",
        "password=${DB_PASSWORD} and postgres://app:$PASSWORD@db",
        "def login(user: str, password: str) -> Token:",
        "assert password == stored",
        "SyntaxError: Unexpected token 'export'",
        "tests/test_token.py::test_secret_rotation FAILED",
        "max_tokens=512",
        "Valid IBANs look like GB82WEST12345698765432, and vouchers like SAVE-2024-XY",
        "commit 751bff37182d3f1213fa05d7196b954e230abad9 at http://localhost:8080/users/a@b.io",
        "Reset password: click the link in the mail",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_whatever_metadata_keeps_under_a_secret_name_is_cleaned(aqe, project):
    metadata = {"api_key": ["one"], "db": {"password": 123456, "port": 5432}, "has_secret": True}
    (project / "in.jsonl").write_text(json.dumps({"pattern": "staging", "metadata": metadata}), encoding="utf-8")
    aqe("patterns", "import", "in.jsonl")
    aqe("patterns", "export", "out.jsonl")
    kept = json.loads((project / "out.jsonl").read_bytes())["metadata"]
    assert kept == {"api_key": "[REDACTED]", "db": {"password": "[REDACTED]", "port": 5432}, "has_secret": True}


def test_json_is_cleaned_by_key_and_by_content():
    value = {"db": {"password": "plain", "port": 5432}, "urls": ["ftp://a:b1@c"], "tokens": "12"}
    assert redact_json(value) == {
        "db": {"password": "[REDACTED]", "port": 5432},
        "urls": ["ftp://a:[REDACTED]@c"],
        "tokens": "12",
    }


PIECES = [
    "password",
    "token",
    "=",
    ": ",
    " ",
    '"',
    "'",
    "://",
    "u:",
    "@",
    "abc12345",
    "\0",
    "\ud800",
    "\n",
    "--",
    "Bearer ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_the_result_is_storable_and_stable(text):
    cleaned = redact(text)
    assert b"\0" not in cleaned.encode() and redact(cleaned) == cleaned


def test_no_column_takes_text_unredacted():
    columns = [column for table in complete_metadata().tables.values() for column in table.c]
    allowed = (Text, Json, Vector, sa.Integer, sa.Float, sa.Boolean)
    assert [str(column) for column in columns if not isinstance(column.type, allowed)] == []


def test_planted_secrets_reach_no_file_by_any_way_in(client, project):
    text = "\n".join(place.format(secret) for place, secret in PLANTED)
    url = "postgresql://app:tr0ub4dor@db"
    stored = client.store_pattern(
        text, title=url, description=text, domain=url, agent_id=url, metadata={"a": [text], url: 1}
    )
    client.feedback(id=stored.id, rating=1, query=text)
    client.record_outcome(agent=url, state={"contextFeatures": {"db": url}}, action=url, outcome={"success": True})
    steps = [{"action": f"run {url}", "result": f"OSError: {text}"}, {"action": f"set {text}", "result": "passed"}]
    assert client.record_task(query=text, trajectory={"steps": steps}, success=True).new_memories
    run = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": f"DB={url} pytest"}}
    client.hook_event(**run, tool_response={"stdout": f"FAILED t.py::a - OSError: {url}\n1 failed in 1s"})
    edit = {"file_path": "db.py", "old_string": "x", "new_string": text}
    client.hook_event(hook_event_name="PostToolUse", tool_name="Edit", tool_input={**edit, "new_string": url})
    client.hook_event(hook_event_name="PostToolUse", tool_name="Edit", tool_input=edit)
    client.hook_event(**run, tool_response={"stdout": "1 passed in 1s"})
    client.app.bank.recording.drain(30)

    written = b"".join(file.read_bytes() for file in (project / ".agentic-qe").iterdir()).lower()
    assert written.count(b"[redacted]") > len(PLANTED)
    assert [secret for _, secret in PLANTED if secret[-8:].lower().encode() in written] == []
