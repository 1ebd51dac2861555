import contextlib
import json
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqe.errors import InputError
from aqe.integrations import Client, jsonc, setup
from tests.files import write

THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./audit.sh"}]}
THEIRS = {
    ".mcp.json": json.dumps({"mcpServers": {"docs": {"url": "http://localhost:1/a//b"}}}, indent=4),
    ".vscode/mcp.json": '\ufeff{\r\n\t// A\r\n\t"servers": {\r\n\t\t"db": {"command": "db"}, // b\r\n\t},\r\n}\r\n',
    ".claude/settings.json": json.dumps({"model": "opus", "hooks": {"PostToolUse": [THEIR_HOOK]}}, indent=2) + "\n",
    ".claude/agents/qe-debugger.md": "My own debugger.",
}


def contents(project):
    return {
        path.relative_to(project).as_posix(): path.read_bytes().decode()
        for path in project.rglob("*")
        if path.is_file()
    }


def init(app, undo=False):
    changes = setup.plan(app.settings, list(Client), undo=undo)
    setup.apply(app.settings, changes)
    return changes


def test_init_shows_its_changes_can_be_repeated_and_can_be_undone(aqe, project):
    assert '+    "agentic_qe": {' in aqe("init", "--dry-run").stdout and contents(project) == {}
    assert "create .mcp.json" in aqe("init").stdout
    assert json.loads(contents(project)[".vscode/mcp.json"])["servers"]["agentic_qe"]["args"] == ["serve"]
    assert aqe.json("init")["changes"] == []
    aqe("init", "--undo")
    assert not any(project.iterdir())


def test_the_users_own_settings_survive_to_the_byte(app, project):
    for name, text in THEIRS.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(text.encode())
    init(app)
    merged = contents(project)
    assert list(json.loads(merged[".mcp.json"])["mcpServers"]) == ["docs", "agentic_qe"]
    assert list(jsonc.read(merged[".vscode/mcp.json"])["servers"]) == ["db", "agentic_qe"]
    assert json.loads(merged[".claude/settings.json"])["hooks"]["PostToolUse"][0] == THEIR_HOOK
    assert init(app) == []
    init(app, undo=True)
    assert contents(project) == THEIRS


def test_a_file_on_one_line_gains_no_runaway_indentation(app, project):
    write(project, {".claude/settings.json": json.dumps({"hooks": {"PostToolUse": [THEIR_HOOK]}})})
    init(app)
    lines = contents(project)[".claude/settings.json"].splitlines()
    assert max(len(line) - len(line.lstrip()) for line in lines) <= 16


def test_an_entry_that_the_user_set_up_is_left_alone(app, project):
    theirs = json.dumps({"mcpServers": {"agentic_qe": {"type": "http", "url": "http://qe.example/mcp"}}})
    write(project, {".mcp.json": theirs})
    init(app)
    init(app, undo=True)
    assert contents(project) == {".mcp.json": theirs}


@pytest.mark.parametrize("text", ["{", "[]", '{"hooks": []}', '{"hooks": {"PostToolUse": [1]}}'])
def test_a_file_that_cannot_be_merged_stops_everything(app, project, text):
    write(project, {".claude/settings.json": text})
    with pytest.raises(InputError, match=r"settings\.json .* Nothing was changed"):
        init(app)
    assert contents(project) == {".claude/settings.json": text}


def test_a_link_out_of_the_project_is_not_written_through(app, project):
    (project.parent / "elsewhere").mkdir()
    (project / ".claude").symlink_to(project.parent / "elsewhere")
    with pytest.raises(InputError, match="outside the project"):
        init(app)


def test_another_tools_memory_is_imported_once_and_a_broken_one_spoils_nothing(aqe, project):
    old = project.parent / "old.db"
    with contextlib.closing(sqlite3.connect(old)) as theirs:
        theirs.execute("CREATE TABLE patterns (id, pattern, confidence, usage_count, metadata, ttl, expires_at)")
        theirs.execute("INSERT INTO patterns (id, pattern, confidence) VALUES ('p', 'Mock the clock', 0.9)")
        theirs.commit()
    write(project, {".swarm/memory.db": "not a database" * 20})
    original = old.read_bytes()
    for _ in range(2):
        imports = {done["file"]: done for done in aqe.json("init", env={"CLAUDE_FLOW_DB_PATH": str(old)})["imports"]}
        assert "error" in imports[".swarm/memory.db"] and "error" not in imports["../old.db"]
    assert [found["pattern"] for found in aqe.json("patterns", "list")["patterns"]] == ["Mock the clock"]
    assert old.read_bytes() == original and (project / ".mcp.json").exists()


texts = st.text('ab/*,"\\{} \ufeff')
values = st.recursive(st.none() | texts, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=6)


@given(st.dictionaries(texts, values, min_size=1), values, st.sampled_from([None, 2, "\t"]))
def test_putting_a_member_and_removing_it_restores_the_text(document, value, indent):
    text = json.dumps(document, indent=indent, ensure_ascii=False)
    changed = jsonc.put(text, ("new", "key"), value)
    assert json.loads(changed) == jsonc.read(changed) == {**document, "new": {"key": value}}
    assert jsonc.remove(changed, ("new", "key")) == text
    first = next(iter(document))
    assert json.loads(jsonc.remove(text, (first,))) == {key: document[key] for key in document if key != first}
