import contextlib
import json
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from aqe.errors import CancelledError
from aqe.handlers import database
from aqe.reasoning import remember
from aqe.runner.control import Control
from aqe.storage import vector_cache, vector_search
from aqe.storage.memories import NewMemory
from aqe.storage.schema.memory import pattern_embeddings, patterns
from tests.stores import NO_MODEL, change, found, reopened, rows

COUNT = 600


def fill(client, seed=0, start=0):
    vectors = np.random.default_rng(seed).normal(size=(COUNT, 16)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    memories = [NewMemory(f"note {n}", id=str(n), domain=f"d{n % 2}/{n % 100}") for n in range(start, start + COUNT)]
    with client.app.database.write() as connection:
        remember.write(connection, client.app.indexes, list(map(remember.Prepared.of, memories, vectors)))
    return vectors


def nearest(client, vector, k=5, scope=None):
    with client.app.database.read() as connection:
        index = client.app.indexes[pattern_embeddings]
        index.search.prepare(connection)
        return [int(match.id) for match in index.nearest(connection, vector, k, scope)]


def finish_building(client):
    search = client.app.indexes[pattern_embeddings].search
    with client.app.database.read() as connection:
        search.prepare(connection)
    if builder := getattr(search, "_builder", None):
        builder.join()


@pytest.fixture(autouse=True)
def _graph_for_small_stores(monkeypatch):
    monkeypatch.setattr(vector_search, "EXACT_LIMIT", 100)
    monkeypatch.setattr(vector_cache, "_SAVE_EVERY", 1)


@pytest.mark.parametrize(
    ("scope", "holds"),
    [
        (None, lambda n: True),
        (patterns.c.domain < "d1", lambda n: n % 2 == 0),
        (patterns.c.domain == "d1/7", lambda n: n % 100 == 7),
    ],
)
def test_search_agrees_with_an_exact_scan_under_any_filter(store, scope, holds):
    vectors = fill(store)
    finish_building(store)
    agreed = 0
    for query in vectors[:20]:
        exact = [n for n in np.argsort(-vectors @ query) if holds(n)][:5]
        got = nearest(store, query, 5, scope)
        assert len(got) == 5 and all(map(holds, got))
        agreed += len(set(got) & set(exact))
    assert agreed >= 97


def test_a_shortlist_by_signs_is_short_and_holds_the_nearest():
    chance = np.random.default_rng(0)
    subjects = chance.normal(size=(400, 100))
    vectors = (np.repeat(subjects, 20, axis=0) + chance.normal(size=(8000, 100))).astype(np.float32)
    held, even = vector_cache.VectorRows(100), np.arange(0, 8000, 2)
    for part in np.split(np.arange(8000), 4):
        held.append(part, vectors[part])
    for query in subjects[:20].astype(np.float32):
        shortlist = held.shortlist(query, even, 5)
        assert len(shortlist) == 250
        assert set(even[np.argsort(-vectors[even] @ query)[:5]]) <= set(shortlist) <= set(even)


def test_the_first_calls_need_only_one_free_connection(store):
    with contextlib.ExitStack() as held:
        for _ in range(19):  # PostgreSQL's pool has 20.
            held.enter_context(store.app.database.read())
        stored = store.store_pattern("Mock the clock in date tests")
        assert found(store, "how do I fake the time in a test?") == [stored.id]


def test_a_process_sees_what_another_adds_and_forgets(store):
    vectors, scope = fill(store), patterns.c.domain < "d1"
    finish_building(store)
    assert nearest(store, vectors[4], 1, scope) == [4]
    with reopened() as other:
        other.forget(["4"])
        more = fill(other, seed=1, start=COUNT)
    assert 4 not in nearest(store, vectors[4])
    assert nearest(store, more[8], 1, scope) == [COUNT + 8]


@pytest.mark.parametrize("damage", ["none", "missing", "cut off", "overwritten", "stale", "foreign"])
def test_a_bad_index_file_is_rebuilt_unnoticed(project, damage):
    file = project / ".agentic-qe" / "aqe.db.pattern_embeddings.hnsw"
    with reopened() as client:
        vectors, offset = fill(client), 0
        finish_building(client)
        if damage == "stale":
            vectors, offset = fill(client, seed=1, start=COUNT), COUNT
    saved, inode = file.read_bytes(), file.stat().st_ino
    if damage == "missing":
        file.unlink()
    elif damage in ("cut off", "overwritten"):
        file.write_bytes(saved[:5000] + (b"\xff" * (len(saved) - 5000) if damage == "overwritten" else b""))
    elif damage == "foreign":
        with reopened(AQE_DB_PATH="other/aqe.db") as other:
            fill(other, seed=2)
            finish_building(other)
        for theirs in (project / "other").glob("*embeddings.*"):
            theirs.replace(file.with_name(theirs.name))
    with reopened() as client:
        finish_building(client)
        assert [nearest(client, vectors[n], 1) for n in range(30)] == [[offset + n] for n in range(30)]
    assert file.stat().st_size >= len(saved)
    assert damage != "none" or file.stat().st_ino == inode


def test_a_new_model_re_embeds_with_progress_and_resumes(store, project, tmp_path):
    lines = [{"pattern": f"Filler {n}"} for n in range(99)] + [
        {"id": "clock", "pattern": "Mock the clock in date tests"}
    ]
    (project / "rows.jsonl").write_text("\n".join(map(json.dumps, lines)), encoding="utf-8")
    store.import_patterns(project / "rows.jsonl")
    for source, name in (("tokenizer.json", "tokenizer.json"), ("onnx/model_quantized.onnx", "model.onnx")):
        (tmp_path / name).symlink_to(Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", source)))

    def stop_after_one_batch(done, total, message):
        if message == "Embedding":
            assert (done, total) == (64, 100)
            raise CancelledError

    with reopened(AQE_EMBEDDING_MODEL=str(tmp_path)) as changed:
        with pytest.raises(CancelledError):
            database.rebuild_index.call(changed.app, {}, Control(stop_after_one_batch))
        assert database.rebuild_index.call(changed.app, {}).embedded == 36
        assert rows(changed, "SELECT DISTINCT model FROM pattern_embeddings") == [(str(tmp_path),)]
        assert found(changed, "how do I fake the time in a test?") == ["clock"]
    with reopened(**NO_MODEL) as without:
        assert found(without, "the clock") == ["clock"]


def test_check_finds_rows_changed_by_hand_and_rebuilding_mends_them(store):
    edited, unindexed = (store.store_pattern(text).id for text in ("About invoices", "About giraffes"))
    change(store, f"UPDATE patterns SET pattern = 'About harbours' WHERE id = '{edited}'")
    change(store, f"DELETE FROM pattern_terms WHERE id = '{unindexed}'")
    assert [check.name for check in database.check.call(store.app, {}).checks if not check.ok] == ["full text"]
    assert found(store, "invoices and giraffes") == [edited]

    database.rebuild_index.call(store.app, {})
    assert database.check.call(store.app, {}).ok
    assert (found(store, "harbours"), found(store, "giraffes"), found(store, "invoices")) == ([edited], [unindexed], [])
