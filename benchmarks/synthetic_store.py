"""Fill a store with synthetic memories, by bulk SQL, and keep it for `memory_scale.py`.

python benchmarks/synthetic_store.py BUG_REPORTS FOLDER_OR_POSTGRES_URL --size 100000

Each memory splices two real reports, and its vector blends theirs with some noise. The rows, terms and indexes are
those that storing each one would have made.
"""

import argparse
import contextlib
import time
from pathlib import Path

import numpy as np
from memory_data import kept_project, read_reports, text_of

from aqe.app import App
from aqe.settings import load_settings
from aqe.storage import fulltext, memories
from aqe.storage.database import batches, write_state
from aqe.storage.schema.columns import now_ms
from aqe.storage.schema.memory import FULL_TEXT_DDL, pattern_embeddings

BURST = 25  # Memories arrive in runs on one subject.
PATTERN_COLUMNS = "id, type, pattern, confidence, usage_count, domain, created_at, updated_at, origin, fingerprint"


def insert(connection, table, columns, rows):
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"INSERT INTO {table} ({columns}) VALUES ({','.join('?' * len(rows[0]))})", rows)
        return
    cursor = connection.connection.driver_connection.cursor()
    types = [column.type_code for column in cursor.execute(f"SELECT {columns} FROM {table} LIMIT 0").description]
    with cursor.copy(f"COPY {table} ({columns}) FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(["bytea" if isinstance(cell, bytes) else oid for cell, oid in zip(rows[0], types, strict=True)])
        for row in rows:
            copy.write_row(row)


def packed(vector, is_postgres):
    """pgvector's binary form is the width, two spare bytes, and big-endian floats."""
    if is_postgres:
        return len(vector).to_bytes(2) + bytes(2) + vector.astype(">f4").tobytes()
    return vector.astype("<f4").tobytes()


def add_memories(app, corpus, vectors, numbers, length):
    chance, now, dims = np.random.default_rng(numbers[0]), now_ms(), vectors.shape[1]
    firsts = np.repeat(chance.integers(len(corpus), size=len(numbers)), BURST)[: len(numbers)]
    seconds = chance.integers(len(corpus), size=len(numbers))
    blends = vectors[firsts] + 0.6 * vectors[seconds] + chance.normal(0, 0.02, (len(numbers), dims))
    blends /= np.linalg.norm(blends, axis=1, keepdims=True)
    patterns, terms, embeddings = [], [], []
    for number, first, second, blend in zip(numbers, firsts, seconds, blends, strict=True):
        key, domain = f"m{number:07}", f"{corpus[first]['group']}/team{number % 50}"
        text = f"{corpus[first]['title']} in case{number}\n{text_of(corpus[second])[:length]}"
        at = now - int(chance.integers(30 * 86_400_000))
        patterns.append((key, memories.STORED, text, 0.7, 0, domain, at, at, "stored", memories.fingerprint(text)))
        terms.append((key, " ".join(fulltext.weighted_terms(text))))
        embeddings.append((key, app.embedder.name, dims, packed(blend, app.database.is_postgres)))
    with app.database.write() as connection:
        insert(connection, "patterns", PATTERN_COLUMNS, patterns)
        insert(connection, "pattern_terms", "id, terms", terms)
        insert(connection, "pattern_embeddings", "id, model, dims, vector", embeddings)


def fill(app, corpus, size, length):
    started, database = time.perf_counter(), app.database
    vectors = app.embedder.embed([text_of(each)[:length] for each in corpus])
    with database.write() as connection:
        assert not fulltext.totals(connection)[0], "The store must be empty."
        if database.is_postgres:
            connection.exec_driver_sql("DROP INDEX pattern_fts")
    for numbers in batches(range(size), 20_000):
        add_memories(app, corpus, vectors, numbers, length)
        print(f"{numbers[-1] + 1:,} rows after {time.perf_counter() - started:.0f} s", flush=True)
    with database.write() as connection:
        if database.is_postgres:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            connection.exec_driver_sql(FULL_TEXT_DDL["postgresql"][-1])
        fulltext.recount(connection)
        write_state(connection, "consolidated_at", now_ms())
    search = app.indexes[pattern_embeddings].search
    with database.read() as connection:
        if database.is_postgres:
            # The first search builds pgvector's index, which crawls if it does not fit in memory.
            connection.exec_driver_sql("SET maintenance_work_mem = '4GB'")
            connection.exec_driver_sql("VACUUM ANALYZE")
            search.nearest(connection, vectors[0], 1, None)
            connection.exec_driver_sql("ANALYZE")
        else:
            search.prepare(connection, rebuild=True)
    print(f"Indexed after {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("bug_reports")
    parser.add_argument("store", help="a new folder for SQLite, or the URL of an empty PostgreSQL database")
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--length", type=int, default=600, help="the characters of body in each memory")
    parser.add_argument("--stride", type=int, default=1, help="make the memories from every Nth report")
    options = parser.parse_args()
    if "://" not in options.store:
        Path(options.store).mkdir(parents=True)
    with kept_project(options.store) as environ, contextlib.closing(App(load_settings(environ=environ))) as opened:
        fill(opened, read_reports(options.bug_reports)[0][:: options.stride], options.size, options.length)
