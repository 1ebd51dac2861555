import shutil

import pytest

from aqe.errors import AqeError, StoreError
from aqe.handlers import database
from aqe.storage import backups
from tests.stores import NO_MODEL, empty_postgres, found, reopened, rows


def test_a_restore_brings_back_the_backup_and_keeps_what_it_replaced(store):
    kept = store.store_pattern("Invoices are numbered by year", metadata={"source": "wiki"})
    store.record_outcome(agent="mine", state={}, action="a", outcome={"success": True})
    database.backup.call(store.app, {})
    store.forget([kept.id])
    later = store.store_pattern("Invoices go out on Mondays")
    assert found(store, "invoices") == [later.id]

    with reopened() as other:
        former = database.restore.call(other.app, {}).former_contents
    assert found(store, "billing documents and their numbers") == [kept.id]
    assert rows(store, "SELECT update_count FROM q_values") == [(1,)]
    assert store.store_pattern("Something new").created and database.check.call(store.app, {}).ok

    database.restore.call(store.app, {"file": former})
    assert found(store, "invoices") == [later.id]


def test_a_store_removed_by_git_clean_is_reported_and_restored(aqe, project):
    stored = aqe.json("patterns", "add", "Invoices are numbered by year")
    shutil.rmtree(project / ".agentic-qe")
    assert "aqe db restore" in aqe("db", "check", code=1).stdout
    with reopened() as client:
        assert "aqe db restore" in client.retrieve("invoices").notice
        client.store_pattern("Written before anyone noticed")
    with reopened() as client:
        assert "aqe db restore" in client.retrieve("invoices").notice

    aqe("db", "restore")
    with reopened() as client:
        assert found(client, "invoices") == [stored["id"]]
        assert client.retrieve("the moons of Jupiter").notice is None


def test_a_damaged_store_is_set_aside_by_a_restore(project):
    with reopened(**NO_MODEL) as client:
        stored = client.store_pattern("Invoices are numbered by year")
    path = project / ".agentic-qe" / "aqe.db"
    damaged = path.read_bytes()[:8192] + b"\xff" * (path.stat().st_size - 8192)
    path.write_bytes(damaged)
    with reopened(**NO_MODEL) as client:
        assert not database.check.call(client.app, {}).ok
        with pytest.raises(StoreError, match="damaged"):
            database.backup.call(client.app, {})
        former = database.restore.call(client.app, {}).former_contents
        assert found(client, "invoices") == [stored.id]
    assert (project / former).read_bytes() == damaged


@pytest.mark.parametrize("content", [None, b"not a database" * 100])
def test_a_bad_backup_changes_nothing(client, project, content):
    stored = client.store_pattern("Invoices are numbered by year")
    if content:
        (project / "bad.db").write_bytes(content)
    with pytest.raises(AqeError, match=r"bad\.db"):
        database.restore.call(client.app, {"file": str(project / "bad.db")})
    assert found(client, "invoices") == [stored.id]


def test_backups_are_taken_when_due_and_rotate(client):
    client.store_pattern("Something")
    store = client.app.database
    assert backups.back_up_if_due(store, 24) and not backups.back_up_if_due(store, 24)
    taken = [backups.back_up_if_due(store, 1e-12) for _ in range(backups.KEPT + 1)]
    assert [backup.path for backup in backups.list_backups(store)] == taken[:0:-1]


@pytest.mark.postgres
def test_restoring_an_sqlite_store_into_postgres_moves_it(client):
    stored = client.store_pattern("Mock the clock in date tests")
    client.feedback(id=stored.id, rating=1, query="calendar trouble")
    with empty_postgres() as url, reopened(AQE_DATABASE_URL=url) as team:
        database.restore.call(team.app, {"file": str(client.app.settings.db_path)})
        assert found(team, "how do I fake the time in a test?") == found(team, "calendar trouble") == [stored.id]
        assert team.store_pattern("Something new").created and database.check.call(team.app, {}).ok
