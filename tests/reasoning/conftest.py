from tests.stores import client, engine, store  # noqa: F401
