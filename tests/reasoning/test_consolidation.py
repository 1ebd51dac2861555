import json

import pytest

from aqe.reasoning.statements import compare
from tests.stores import change, found, rows


@pytest.mark.parametrize(
    ("first", "second", "relation"),
    [
        ("Always mock the clock in tests", "Mock the clock in your tests.", "same"),
        ("Mock external APIs in unit tests", "In unit tests, mock external APIs", "same"),
        ("Don't commit generated files", "Do not commit generated files!", "same"),
        ("Use Redis for sessions", "Do not use Redis for sessions", "contradicts"),
        ("Use moment for dates", "Don't use moment for dates; it is deprecated", "contradicts"),
        ("Always retry failed uploads", "Never retry failed uploads", "contradicts"),
        ("Use sleep in tests", "Avoid sleep in tests", "contradicts"),
        ("The request timeout is 30 seconds", "The request timeout is 60 seconds", "contradicts"),
        ("The API listens on port 8080", "The API listens on port 9090", "contradicts"),
        ("Use npm to install packages", "Use pnpm to install packages", "contradicts"),
        ("The default branch is master", "The default branch is now main", "contradicts"),
        ("Enable caching in CI", "Disable caching in CI", "contradicts"),
        ("The timeout for service A is 30 s", "The timeout for service B is 30 s", None),
        ("Worker 1 handles the mail queue", "Worker 2 handles the mail queue", None),
        ("Alice owns the billing module", "Bob owns the billing module", None),
        ("The limit is 5 for uploads", "The limit is 5 for downloads", None),
        ("Run migrations before seeding", "Run seeding before migrations", None),
        ("Copy from staging to production", "Copy from production to staging", None),
        ("Reject when size < limit", "Reject when size > limit", None),
        ("Use Redis for sessions", "Do not use Redis for queues", None),
        ("Call getUser first", "Call getUsers first", None),
        ("Use fixtures in tests", "Use mocks in tests sparingly", None),
    ],
)
def test_statements_are_compared_by_what_they_say(first, second, relation):
    assert compare(first, second) == compare(second, first) == relation


def load(client, *lines):
    file = client.app.settings.project / "rows.jsonl"
    file.write_text("\n".join(json.dumps({"id": key, **row}) for key, row in lines), encoding="utf-8")
    client.import_patterns(file)


def test_the_newer_statement_comes_first_and_the_older_stays_in_history(store):
    old = store.store_pattern("Use Redis for sessions")
    new = store.store_pattern("Do not use Redis for sessions")
    assert new.supersedes == [old.id]
    recalled = store.retrieve("Use Redis for sessions").memories
    assert [(each.id, each.superseded_by) for each in recalled] == [(new.id, None), (old.id, new.id)]
    assert found(store, "Use Redis for sessions", k=1) == [new.id]

    assert store.store_pattern("Use Redis for sessions").supersedes == [new.id]
    assert store.consolidate().duplicates_found == 0
    assert found(store, "Do not use Redis for sessions") == [old.id, new.id]
    store.forget([old.id])
    assert store.retrieve("Redis").memories[0].superseded_by is None


def test_duplicates_merge_with_their_counts_and_near_ones_are_only_linked(store):
    load(
        store,
        ("kept", {"pattern": "Always mock the clock in date tests", "usageCount": 3, "successRate": 1}),
        ("copy", {"pattern": "Always mock the clock in date tests.", "usageCount": 1, "successRate": 0}),
        ("elsewhere", {"pattern": "Always mock the clock in date tests!", "domain": "web"}),
        ("new", {"pattern": "The request timeout is 60 seconds", "createdAt": "2025-02-01T00:00:00Z"}),
        ("old", {"pattern": "The request timeout is 30 seconds", "createdAt": "2025-01-01T00:00:00Z"}),
    )
    before = rows(store, "SELECT * FROM patterns ORDER BY id")
    counts = [store.consolidate(dry_run=True)]
    assert rows(store, "SELECT * FROM patterns ORDER BY id") == before
    counts += [store.consolidate(), store.consolidate()]
    assert [(c.items_processed, c.duplicates_found, c.contradictions_found) for c in counts] == [
        (5, 1, 1),
        (5, 1, 1),
        (0, 0, 0),
    ]
    assert rows(store, "SELECT usage_count, success_rate FROM patterns WHERE id IN ('kept', 'copy')") == [(4, 0.75)]
    links = rows(store, "SELECT src_id, relation, dst_id FROM pattern_links ORDER BY src_id")
    assert links == [("elsewhere", "similar_to", "kept"), ("new", "contradicts", "old")]
    assert found(store, "is the request timeout 30 seconds?") == ["new", "old"]
    assert store.show_pattern("copy").pattern.id == "kept"


def test_only_old_unused_unreliable_lessons_are_pruned(store):
    stale = {"type": "reasoning_memory", "confidence": 0.3, "createdAt": "2020-01-01T00:00:00Z"}
    load(
        store,
        ("stale", {**stale, "pattern": "About giraffes"}),
        ("used", {**stale, "pattern": "About invoices", "usageCount": 2}),
        ("reliable", {**stale, "pattern": "About harbours", "confidence": 0.8}),
        ("recent", {**stale, "pattern": "About compilers", "createdAt": None}),
        ("users", {**stale, "pattern": "About violins", "type": "pattern"}),
    )
    assert store.consolidate().items_pruned == 1
    assert {each.id for each in store.list_patterns().patterns} == {"used", "reliable", "recent", "users"}


def test_recording_consolidates_when_due(client):
    task = {"query": "Anything", "trajectory": {"steps": []}}
    assert not client.record_task(**task).consolidated
    change(client, "UPDATE store_state SET value = '1' WHERE name = 'created_at'")
    assert [client.record_task(**task).consolidated for _ in range(2)] == [True, False]


def test_feeding_recalled_notes_back_in_adds_no_copy(client):
    client.store_pattern("Mock the clock in date tests", title="Dates", domain="testing")
    client.store_pattern("Date tests need a fixed time zone\nSet TZ in the runner")
    recalled = client.retrieve("date tests").memories
    notes = client.format_memories(recalled)
    assert len(recalled) == 2 and not client.store_pattern(notes).created
    for memory in recalled:
        assert not client.store_pattern(memory.content).created
        assert not client.store_pattern(memory.content, title=memory.title).created
        assert not client.store_pattern(f"{memory.title}\n{memory.content}").created or memory.title in memory.content
    task = {"query": "Fix the date test", "trajectory": {"steps": []}, "success": True}
    contents, ids = [memory.content for memory in recalled], [memory.id for memory in recalled]
    assert client.record_task(**task, lessons=[notes, *contents]).new_memories == []
    assert client.record_task(**task, lessons=contents, used_memories=ids, domain="bugs").new_memories == []
