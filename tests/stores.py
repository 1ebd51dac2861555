"""Running a test on each engine, and looking into a store from outside."""

import contextlib
import os
import uuid

import pytest
import sqlalchemy as sa

from aqe.api import AgenticQE

NO_MODEL = {"AQE_EMBEDDING_MODEL": "/no/such/model"}


@contextlib.contextmanager
def empty_postgres():
    """The URL of a new database on the server that AQE_TEST_DATABASE_URL names."""
    if not (server := os.environ.get("AQE_TEST_DATABASE_URL")):
        pytest.skip("AQE_TEST_DATABASE_URL is not set")
    name, url = f"aqe_test_{uuid.uuid4().hex}", sa.make_url(server)
    admin = sa.create_engine(
        url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool
    )
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    try:
        yield url.set(database=name).render_as_string(hide_password=False)
    finally:
        with admin.connect() as connection:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def engine(request, project, monkeypatch):
    """Points the environment at an empty store on each engine in turn."""
    with contextlib.ExitStack() as stack:
        if request.param == "postgres":
            monkeypatch.setenv("AQE_DATABASE_URL", stack.enter_context(empty_postgres()))
        yield request.param


@pytest.fixture
def store(engine):
    """A client on each engine."""
    with AgenticQE() as client:
        yield client


@pytest.fixture
def client(project):
    """A client on SQLite."""
    with AgenticQE() as client:
        yield client


def reopened(**variables):
    return AgenticQE(environ={**os.environ, **variables})


def rows(client, sql):
    with client.app.database.read() as connection:
        return [tuple(row) for row in connection.exec_driver_sql(sql)]


def change(client, sql):
    with client.app.database.write() as connection:
        connection.exec_driver_sql(sql)


def found(client, query, **options):
    return [memory.id for memory in client.retrieve(query, **options).memories]
