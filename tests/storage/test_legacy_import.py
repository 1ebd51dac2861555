import json
import sqlite3
from contextlib import closing

import pytest

from aqe.errors import InputError
from aqe.handlers import database
from tests.stores import found, rows

SPAWN = "qe-flaky-test-hunter-1731000000000-ab12"
MOMENT = 1_731_000_000_000
LESSON = {
    "title": "CSRF tokens",
    "description": "For login forms",
    "content": "Read the CSRF field first",
    "domain": "web",
}

FILES = {
    ".agentic-qe/memory.db": {
        "patterns(id, pattern, confidence, usage_count, metadata, ttl, expires_at, created_at)": [
            ("p1", "Mock the clock in date tests", 0.9, 4, '{"framework": "jest"}', 0, None, MOMENT),
            ("p2", "Long gone", 0.9, 0, None, 60, MOMENT, MOMENT),
            ("p3", None, "high", -1, "{broken", None, None, "yesterday"),
        ],
        "test_patterns(id, agent_id, pattern, confidence, domain, usage_count, success_rate, metadata, created_at)": [
            ("p1", SPAWN, "Retry only network calls", 0.8, "flaky", 2, 0.5, None, "2024-11-07 17:20:00")
        ],
        "q_values(id, agent_id, state_key, action_key, q_value, update_count, last_updated)": [
            (1, SPAWN, "0.5,0.1", "rerun", 1.0, 3, MOMENT),
            (2, "flaky-test-hunter-2", "0.5,0.1", "rerun", 0.0, 1, MOMENT),
        ],
        "learning_experiences(id, agent_id, task_id, task_type, state, action, reward, next_state, timestamp)": [
            (1, SPAWN, "t1", "detect", "{}", "rerun", 1.0, "{}", MOMENT // 1000)
        ],
        "learning_history(id, agent_id, state_representation, action, reward, next_state_representation, timestamp)": [
            (1, SPAWN, "s", "isolate", 0.5, "s2", "2024-11-07T17:20:00Z")
        ],
        "learning_metrics(id, agent_id, metric_type, metric_value, timestamp)": [(1, SPAWN, "accuracy", 0.8, MOMENT)],
        "workflow_state(id)": [(1,), (2,)],
    },
    ".agentic-qe/agentdb.db": {
        "episodes(id, ts, session_id, task, input, output, critique, reward, success, latency_ms, tags, metadata)": [
            (1, MOMENT // 1000, SPAWN, "Find flakes", None, "Two found", "Slow", 0.7, 1, 12, '["a"]', None)
        ],
        "skills(id, name, description, signature, code, success_rate, uses, created_at)": [
            (1, "paginate", "Walk every page of a REST listing", "{}", "while next: ...", 0.9, 10, MOMENT // 1000)
        ],
    },
    ".swarm/memory.db": {
        "pattern_links(src_id, dst_id, relation, weight)": [
            ("p1", "p2", "similar_to", 0.8),
            ("p1", "p9", "entails", 1),
        ],
        "patterns(id, type, pattern_data, confidence, usage_count, created_at)": [
            ("p1", "reasoning_memory", json.dumps(LESSON), 0.8, 1, "2024-11-07 17:20:00"),
            ("p2", "reasoning_memory", "Plain text, with password=hunter22", 0.7, 0, "2024-11-07 17:20:00"),
        ],
        "pattern_embeddings(id, vector)": [("p1", b"\0" * 8)],
        "task_trajectories(task_id, agent_id, query, trajectory_json, judge_label, judge_conf, judge_reasons)": [
            ("t1", "coder", "Log in", '{"steps": []}', "Success", 0.9, '["ok"]')
        ],
    },
}


@pytest.fixture
def files(project):
    for name, tables in FILES.items():
        (project / name).parent.mkdir(exist_ok=True)
        with closing(sqlite3.connect(project / name)) as connection, connection:
            connection.execute("PRAGMA journal_mode = WAL")
            for table, content in tables.items():
                connection.execute(f"CREATE TABLE {table}")
                connection.executemany(
                    f"INSERT INTO {table.partition('(')[0]} VALUES ({','.join('?' * len(content[0]))})", content
                )
    return [project / name for name in FILES]


def take(client, file):
    return database.import_database.call(client.app, {"file": str(file)})


def test_every_known_table_is_taken_once_and_the_rest_is_reported(store, files):
    originals = [file.read_bytes() for file in files]
    reports = [take(store, file) for file in files]
    learned = dict.fromkeys(
        ["patterns", "test_patterns", "learning_experiences", "learning_history", "learning_metrics"], 1
    )
    assert [report.taken for report in reports] == [
        {**learned, "q_values": 2},
        {"episodes": 1, "skills": 1},
        {"patterns": 2, "pattern_links": 1, "task_trajectories": 1},
    ]
    assert reports[0].left == {
        "patterns": "1 expired; 1 with no text",
        "workflow_state": "2 with no counterpart in aqe",
    }
    assert [(take(store, file).taken, take(store, file).already_present) for file in files] == [
        ({}, 7),
        ({}, 2),
        ({}, 4),
    ]
    assert [file.read_bytes() for file in files] == originals and list(files[2].parent.iterdir()) == files[2:]

    assert rows(store, "SELECT agent_id, q_value, update_count FROM q_values") == [("flaky-test-hunter", 0.75, 4)]
    times = "SELECT created_at FROM patterns UNION SELECT created_at FROM episodes"
    times += ' UNION SELECT "timestamp" FROM learning_experiences'
    assert rows(store, times) == [(MOMENT,)]
    (lesson,) = store.retrieve("login form is rejected for forgery protection, csrf", domain="web").memories
    assert (lesson.title, lesson.description, lesson.content, lesson.domain) == tuple(LESSON.values())
    assert found(store, "fetch all pages from an API") and store.list_patterns(framework="jest").total == 1
    assert store.learning_status(agent="flaky-test-hunter").total_experiences == 2
    assert database.check.call(store.app, {}).ok


def test_what_was_forgotten_does_not_come_back(client, files):
    take(client, files[0])
    client.forget(found(client, "mock the clock"))
    take(client, files[0])
    assert found(client, "mock the clock") == []


def test_learning_goes_on_from_what_was_imported(client, files, project):
    take(client, files[0])
    for _ in range(25):
        client.record_outcome(agent="flaky-test-hunter", state={}, action="rerun", outcome={"success": True})
    assert client.recommend(agent="flaky-test-hunter", state={}).strategy == "rerun"
    assert client.export_learning(project / "learned.json").q_values == 2


def test_files_that_are_no_such_database_are_refused(client, project):
    client.store_pattern("Something")
    (project / "notes.txt").write_text("words " * 100, encoding="utf-8")
    with closing(sqlite3.connect(project / "shop.db")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    refusals = {
        "none.db": "not a file",
        "notes.txt": "cannot be read",
        "shop.db": "has: orders",
        ".agentic-qe/aqe.db": "aqe's own",
    }
    for name, cause in refusals.items():
        with pytest.raises(InputError, match=cause):
            take(client, project / name)
