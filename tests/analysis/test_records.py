import contextlib
import json
import sqlite3

import jsonschema
import pytest

from aqe.storage.generation import values_named
from tests.analysis.manual import run_example

TABLES = """
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id),
    quantity INTEGER NOT NULL CHECK (quantity BETWEEN 1 AND 9),
    shipped INTEGER CHECK (shipped >= 0 AND shipped <= 9),
    status TEXT NOT NULL CHECK (status IN ('open', 'paid')),
    CHECK (shipped <= quantity)
);
CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE);
"""
ORDER = {
    "type": "object",
    "required": ["voucherCode", "quantity"],
    "additionalProperties": False,
    "properties": {
        "voucherCode": {"type": "string", "pattern": "^[A-Z]{4}-[0-9]{2}$"},
        "quantity": {"type": "integer", "exclusiveMinimum": 0, "maximum": 9},
        "tags": {"type": "array", "maxItems": 2, "items": {"enum": ["gift", "rush"]}},
    },
}


def test_a_real_database_takes_the_valid_rows_and_refuses_the_invalid(repo):
    repo.write({"schema.sql": TABLES})
    assert run_example("test-data-architect") == 0
    records = json.loads((repo.root / "data.json").read_text(encoding="utf-8"))["records"]
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript("PRAGMA foreign_keys = ON;" + TABLES)

        def insert(table, row):
            database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", list(row.values()))

        for table, made in records.items():
            for row in made["valid"]:
                insert(table, row)
            database.commit()
            for variant in made["boundary"]:
                insert(table, variant["record"])
                database.rollback()
            for variant in made["invalid"]:
                with pytest.raises(sqlite3.IntegrityError):
                    insert(table, variant["record"])
    assert {"quantity is 10", "customer_id refers to no row of customers"} <= {v["why"] for v in made["invalid"]}


def test_patterns_in_javascript_syntax_are_met(repo):
    repo.write({"code.json": json.dumps({"type": "string", "pattern": r"^(?<head>\p{Lu})[\p{Ll}-]{2}$"})})
    valid = repo.run("test-data-architect", source="code.json")["records"]["code"]["valid"]
    assert [len(text) for text in valid if text[0].isupper()] == [3] * 5


def test_records_are_seeded_and_values_are_shared_by_name(repo):
    example = {"properties": {"voucher_code": {"type": "string", "examples": ["SAVE-20"]}}}
    repo.write({"order.json": json.dumps(ORDER), "voucher.json": json.dumps(example)})
    first, again, other = (repo.run("test-data-architect", source="order.json", seed=n)["records"] for n in (1, 1, 2))
    assert first == again != other
    made, fits = first["order"], jsonschema.Draft202012Validator(ORDER).is_valid
    assert all(map(fits, made["valid"] + [variant["record"] for variant in made["boundary"]]))
    assert not any(fits(variant["record"]) for variant in made["invalid"])
    assert {"quantity is 1", "quantity is 9"} <= {variant["why"] for variant in made["boundary"]}
    assert {"quantity is 0", "tags has length 3"} <= {variant["why"] for variant in made["invalid"]}

    repo.run("test-data-architect", source="voucher.json")
    with repo.app.database.read() as connection:
        assert [known.value[1] for known in values_named(connection, ["voucher code"])] == ["SAVE-20"]
    later = repo.run("test-data-architect", source="order.json", seed=1)
    assert later["records"]["order"]["valid"][0]["voucherCode"] == "SAVE-20" != made["valid"][0]["voucherCode"]
