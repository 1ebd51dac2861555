"""Whether acknowledged writes survive many writers at once, and being killed.

    python benchmarks/durability.py writers [--processes 12] [--writes 500] [--database-url EMPTY_POSTGRES]
    python benchmarks/durability.py kills [--rounds 200]

The test suite runs both at a small size.
"""

import argparse
import contextlib
import itertools
import json
import multiprocessing
import os
import random
import shutil
import tempfile
import time
from pathlib import Path

import sqlalchemy as sa

from aqe.api import AgenticQE
from aqe.handlers import database as care
from aqe.storage import database, migrations, vector_cache, vector_search
from aqe.storage.schema.learning import q_values
from aqe.storage.schema.memory import pattern_embeddings, patterns

# Workers fork from a process that has imported everything and has no threads, so that each starts at once.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [__name__, "aqe.reasoning.bank", "aqe.storage.migrations", "huggingface_hub.file_download"]
)

NEXT_REVISION = """
import time
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9999", "{current}"

def upgrade():
    recreate = "always" if op.get_bind().dialect.name == "sqlite" else "auto"
    with op.batch_alter_table("patterns", recreate=recreate) as table:
        table.add_column(sa.Column("added", sa.Text))
    time.sleep(0.1)
    op.execute("UPDATE patterns SET added = id")
"""


def note(name):
    return f"The worker wrote entry{name} before it stopped"


def finds(client, name):
    return any(memory.content == note(name) for memory in client.retrieve(f"entry{name}", k=5).memories)


def stored_texts(client):
    with client.app.database.read() as connection:
        return set(connection.scalars(sa.select(patterns.c.pattern)))


def faults_of(client):
    return [check.detail for check in care.check.call(client.app, {}).checks if not check.ok]


def mixed_writes(environ, me, processes, writes, shared, barrier):
    """A third each of stores, Q updates and ratings; with searches, and in one process consolidations, among them."""
    with AgenticQE(environ=environ) as client:
        barrier.wait(120)
        shared = shared or client.store_pattern("Every process rates this note").id
        for number in range(writes):
            if number % 3 == 0:
                client.store_pattern(note(f"{me}x{number}"))
            elif number % 3 == 1:
                client.record_outcome(agent="stress", state={}, action="same", outcome={"success": True})
            else:
                client.feedback(id=shared, rating=1)
            if number % 10 == 0:
                assert finds(client, f"{me}x{number - number % 3}")
            if me == 0 and number % 50 == 4:
                client.consolidate()
        barrier.wait(600)
        assert all(finds(client, f"{other}x{(writes - 1) // 3 * 3}") for other in range(processes))


def many_writers(environ, processes, writes, *, empty):
    """Returns what went wrong. With `empty`, the processes also race to create the store."""
    shared = None
    if not empty:
        with AgenticQE(environ=environ) as client:
            shared = client.store_pattern("Every process rates this note").id
    barrier = PROCESSES.Barrier(processes)
    workers = [
        PROCESSES.Process(target=mixed_writes, args=(environ, me, processes, writes, shared, barrier))
        for me in range(processes)
    ]
    for worker in workers:
        worker.start()
    while any(worker.is_alive() for worker in workers):
        if any(worker.exitcode for worker in workers):
            barrier.abort()
        time.sleep(0.05)
    faults = [f"process {me} failed" for me, worker in enumerate(workers) if worker.exitcode]
    with AgenticQE(environ=environ) as client, client.app.database.read() as connection:
        counted = {
            "stores": len(stored_texts(client) & {note(f"{p}x{n}") for p in range(processes) for n in range(writes)}),
            "Q updates": connection.scalar(sa.select(sa.func.sum(q_values.c.update_count))),
            "ratings": connection.scalar(
                sa.select(sa.func.max(patterns.c.usage_count)).where(patterns.c.type == "pattern")
            ),
        }
        for offset, (name, count) in enumerate(counted.items()):
            if count != (expected := processes * len(range(offset, writes, 3))):
                faults.append(f"{count} {name} of {expected}")
        return faults + faults_of(client)


def use_next_revision(folder, patch=setattr):
    """Make this process a later release, whose one new migration rewrites the `patterns` table."""
    folder.mkdir(exist_ok=True)
    (folder / "next.py").write_text(NEXT_REVISION.format(current=database.REVISION), encoding="utf-8")
    released = migrations.configuration

    def configuration(connection=None):
        config = released(connection)
        config.set_main_option("path_separator", "newline")
        config.set_main_option("version_locations", f"{Path(migrations.__file__).parent / 'versions'}\n{folder}")
        return config

    patch(migrations, "configuration", configuration)
    patch(database, "REVISION", "9999")


def use_graph_early():
    vector_search.EXACT_LIMIT, vector_cache._SAVE_EVERY = 16, 1


def work_until_killed(environ, activity, round_, acknowledge):
    folder = Path(environ["AQE_PROJECT_DIR"])
    use_graph_early()
    client = AgenticQE(environ=environ)
    if activity == "migration":
        use_next_revision(folder / "revisions")
        acknowledge.send([])
        stored_texts(client)
        time.sleep(60)
    client.app.embedder.ready()
    acknowledge.send([])
    for number in itertools.count():
        names = [f"{round_}x{number}x{part}" for part in range(20 if activity == "import" else 1)]
        if activity == "import":
            (folder / "rows.jsonl").write_text(
                "\n".join(json.dumps({"pattern": note(n)}) for n in names), encoding="utf-8"
            )
            client.import_patterns(folder / "rows.jsonl")
        else:
            client.store_pattern(note(names[0]))
        acknowledge.send(names)
        if activity == "index":
            with client.app.database.read() as connection:
                client.app.indexes[pattern_embeddings].search.prepare(connection, rebuild=number % 4 == 3)
        elif activity == "consolidation":
            client.store_pattern(note(names[0]) + ".")
            client.consolidate()


def verify(environ, acknowledged, latest, results):
    use_graph_early()
    try:
        AgenticQE(environ=environ).list_patterns()
    except database.StoreError:  # The migration had committed.
        use_next_revision(Path(environ["AQE_PROJECT_DIR"]) / "revisions")
    with AgenticQE(environ=environ) as client:
        lost = {note(name) for name in acknowledged} - stored_texts(client)
        hidden = [name for name in latest if not finds(client, name)]
        results.send(
            [*(f"lost: {text}" for text in lost), *(f"not found: {name}" for name in hidden), *faults_of(client)]
        )


def kills(environ, rounds):
    """Returns what went wrong, and how many writes were acknowledged."""
    chance, acknowledged, faults = random.Random(0), [], []
    for round_ in range(rounds):
        activity = ("writes", "index", "consolidation", "import", "migration")[round_ % 5]
        used, latest = environ, []
        if activity == "migration":  # On a copy, since there is no way back from it.
            used = {**environ, "AQE_DB_PATH": "copy/aqe.db"}
            folder = Path(environ["AQE_PROJECT_DIR"])
            shutil.rmtree(folder / "copy", ignore_errors=True)
            shutil.copytree(folder / ".agentic-qe", folder / "copy")
        reader, writer = PROCESSES.Pipe(duplex=False)
        worker = PROCESSES.Process(target=work_until_killed, args=(used, activity, round_, writer))
        worker.start()
        writer.close()
        reader.recv()
        for _ in range(0 if activity == "migration" else chance.randrange(3)):  # Even a slow machine gets some done.
            latest += reader.recv()
        time.sleep(chance.uniform(0, 0.3))
        if not worker.is_alive():
            faults.append(f"round {round_}: the worker failed by itself")
        worker.kill()
        worker.join()
        with contextlib.suppress(EOFError):
            while True:
                latest += reader.recv()
        acknowledged += latest
        reader, writer = PROCESSES.Pipe(duplex=False)
        checker = PROCESSES.Process(target=verify, args=(used, acknowledged, acknowledged[-3:] + latest[:3], writer))
        checker.start()
        writer.close()
        faults += [f"round {round_} ({activity}): {fault}" for fault in reader.recv()]
        checker.join()
    return faults, len(acknowledged)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("part", choices=("writers", "kills"))
    parser.add_argument("--processes", type=int, default=12)
    parser.add_argument("--writes", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--database-url", help="an empty PostgreSQL database")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_DATA_HOME"] = scratch
        if options.part == "kills":
            faults, count = kills({"AQE_PROJECT_DIR": scratch}, options.rounds)
            print(f"{options.rounds} kills, {count:,} acknowledged writes: {faults or 'none lost'} (target: none)")
            return
        for empty in (True,) if options.database_url else (False, True):
            environ = {"AQE_PROJECT_DIR": tempfile.mkdtemp(dir=scratch), "AQE_DATABASE_URL": options.database_url}
            started = time.monotonic()
            faults = many_writers(environ, options.processes, options.writes, empty=empty)
            print(
                f"{options.processes} processes, {options.writes} writes each, {'no' if empty else 'a'} store:"
                f" {faults or 'no error, nothing lost'} in {time.monotonic() - started:.0f} s (target: no loss)"
            )


if __name__ == "__main__":
    main()
