import os
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing, nullcontext

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from aqe.api import AgenticQE
from aqe.errors import InputError, StoreError
from aqe.storage import backups, migrations
from aqe.storage.schema import REVISION, VERSION_TABLE, complete_metadata
from benchmarks import durability
from tests.client import AQE
from tests.stores import NO_MODEL, change, empty_postgres, found, reopened, rows


def test_the_store_is_made_on_first_write_and_hides_from_git(client, project):
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    assert found(client, "anything") == [] and not (project / ".agentic-qe").exists()
    client.store_pattern("Something")
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=project) == b""


def test_a_folder_of_the_users_is_not_hidden_from_git(project):
    (project / "data").mkdir()
    with reopened(AQE_DB_PATH="data/team.db", **NO_MODEL) as client:
        client.store_pattern("Something")
    assert not (project / "data" / ".gitignore").exists()


@pytest.mark.parametrize("kind", ["belongs to another program", "is not an SQLite file"])
def test_a_file_that_is_not_ours_is_named_and_never_written(project, kind):
    path = project / "theirs.db"
    if "another" in kind:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("CREATE TABLE patterns (id)")
    else:
        path.write_text("name,price\n" * 100, encoding="utf-8")
    before = path.read_bytes()
    with reopened(AQE_DB_PATH="theirs.db", **NO_MODEL) as client, pytest.raises(StoreError, match=f"theirs.db {kind}"):
        client.store_pattern("Something")
    assert path.read_bytes() == before and list(project.iterdir()) == [path]


def test_a_newer_store_is_refused_even_by_a_process_that_had_it_open(store):
    store.store_pattern("Before")
    change(store, f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with reopened(**NO_MODEL) as later:
        for client in (store, later):
            with pytest.raises(StoreError, match=r"revision 9999.*Upgrade aqe"):
                client.store_pattern("After")
    assert rows(store, "SELECT pattern FROM patterns") == [("Before",)]


def test_the_revisions_make_the_schema_that_the_metadata_declares(engine):
    url = os.environ.get("AQE_DATABASE_URL", "sqlite://").replace("postgresql:", "postgresql+psycopg:")
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        migrations.upgrade(connection, nullcontext())
        connection.exec_driver_sql(
            "SELECT 1 FROM pattern_fts" if engine == "sqlite" else "SELECT lexemes FROM pattern_terms"
        )
        options = {
            "version_table": VERSION_TABLE,
            "include_name": lambda name, *_: not str(name).startswith(("pattern_fts", "lexemes")),
        }
        assert compare_metadata(MigrationContext.configure(connection, opts=options), complete_metadata()) == []
    assert ScriptDirectory.from_config(migrations.configuration()).get_current_head() == REVISION


def test_a_later_release_migrates_the_store_whole_after_a_backup(store, engine, tmp_path, monkeypatch):
    stored = store.store_pattern("Mock the clock in date tests")
    durability.use_next_revision(tmp_path / "revisions", monkeypatch.setattr)
    with reopened() as later:
        assert rows(later, "SELECT added FROM patterns") == [(stored.id,)]
        assert found(later, "how do I fake the time in a test?") == [stored.id]
        reasons = [backup.reason for backup in backups.list_backups(later.app.database)]
    assert reasons == (["before-migration"] if engine == "sqlite" else [])


@pytest.mark.parametrize("revision", ["0001", "0002"])
def test_a_store_of_an_earlier_revision_opens_whole(store, revision):
    stored = store.store_pattern("Mock the clock in date tests")
    change(store, "DROP TABLE precedents")
    if revision == "0002":
        change(store, "CREATE TABLE trait_weights (forecast text, trait text, pull float, evidence float)")
    change(store, f"UPDATE {VERSION_TABLE} SET version_num = '{revision}'")
    with reopened() as later:
        assert found(later, "how do I fake the time in a test?") == [stored.id]
        assert rows(later, "SELECT count(*) FROM precedents") == [(0,)]


def test_a_failed_write_leaves_nothing(store):
    with pytest.raises(ZeroDivisionError), store.app.database.write() as connection:
        connection.exec_driver_sql("INSERT INTO imported_rows VALUES ('a')")
        raise ZeroDivisionError
    assert rows(store, "SELECT * FROM imported_rows") == []


def test_a_writer_that_cannot_get_the_lock_says_so(store):
    with reopened() as other, store.app.database.write():
        assert rows(other, "SELECT * FROM patterns") == []
        with pytest.raises(StoreError, match="Nothing was written"), other.app.database.write(wait=0.01):
            pass


def test_writes_after_the_folder_is_deleted_go_to_a_new_store(client, project):
    client.store_pattern("The old note about invoices")
    shutil.rmtree(project / ".agentic-qe")
    stored = client.store_pattern("The new note about invoices")
    with reopened() as other:
        assert found(other, "invoices") == found(client, "invoices") == [stored.id]


@pytest.mark.parametrize("empty", [True, False])
def test_processes_writing_at_once_lose_nothing(engine, empty):
    environ = {name: value for name, value in os.environ.items() if name.startswith("AQE_")}
    assert durability.many_writers(environ, processes=4, writes=24, empty=empty) == []


def test_acknowledged_writes_survive_kills(project):
    faults, acknowledged = durability.kills({"AQE_PROJECT_DIR": str(project)}, rounds=5)
    assert faults == [] and acknowledged


def test_a_full_disk_is_a_clear_error_and_loses_nothing(project):
    with reopened(**NO_MODEL) as client:
        kept = [client.store_pattern("The first note").id]
        limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, limits[1]))
        try:
            with pytest.raises(StoreError, match=r"disk is full.*stored before is safe"):
                for number in range(100):
                    kept.append(client.store_pattern(f"Note {number} " + "filler " * 5000).id)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)
        kept.append(client.store_pattern("After space was freed").id)
        assert {key for (key,) in rows(client, "SELECT id FROM patterns")} == set(kept)
        assert durability.faults_of(client) == []


def test_a_read_only_folder_is_a_clear_error_and_loses_nothing(project):
    with reopened(**NO_MODEL) as client:
        client.store_pattern("Before")
    folder = project / ".agentic-qe"
    # Root ignores permissions unless it gives up that power.
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    command = [*unprivileged, *AQE, "patterns", "add", "After"]
    finished = subprocess.run(command, env={**os.environ, **NO_MODEL}, capture_output=True, encoding="utf-8")
    subprocess.run(["chmod", "-R", "u+w", folder], check=True)
    assert finished.returncode == 2 and "aqe.db cannot be opened for writing" in finished.stderr
    with reopened(**NO_MODEL) as client:
        assert rows(client, "SELECT pattern FROM patterns") == [("Before",)]


def test_a_url_of_another_kind_is_refused(project):
    with pytest.raises(InputError, match="not a PostgreSQL URL"):
        reopened(AQE_DATABASE_URL="mysql://localhost/x").store_pattern("Something")


@pytest.mark.postgres
def test_another_programs_postgres_tables_are_left_alone(project):
    with empty_postgres() as url:
        theirs = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
        with theirs.begin() as connection:
            connection.exec_driver_sql("CREATE TABLE patterns (name text)")
        secret = sa.make_url(url).set(password=sa.make_url(url).password or "hunter22")
        with pytest.raises(StoreError, match="another program") as refusal:
            reopened(AQE_DATABASE_URL=secret.render_as_string(hide_password=False), **NO_MODEL).store_pattern("A")
        assert secret.password not in str(refusal.value)
        assert sa.inspect(theirs).get_table_names() == ["patterns"]


@pytest.mark.postgres
def test_a_postgres_restart_fails_only_the_call_in_flight(project, request):
    if not (folder := os.environ.get("AQE_TEST_POSTGRES_DIR")):
        pytest.skip("AQE_TEST_POSTGRES_DIR is not set")
    with empty_postgres() as url, AgenticQE(environ={**os.environ, "AQE_DATABASE_URL": url}) as client:
        before = client.store_pattern("A note about invoices")
        with pytest.raises(StoreError, match="server is running"), client.app.database.write():
            subprocess.run([request.config.rootpath / ".ci" / "postgres", "restart", folder], check=True)
        after = client.store_pattern("Another remark on invoices")
        assert set(found(client, "invoices")) == {before.id, after.id}
