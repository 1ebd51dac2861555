"""A project with an input for every agent, of any size."""

import json
import subprocess

import yaml

FUNCTION = """
def rate_{n}(total, member):
    if total > {n} and member:
        return total - {m}
    if total < 0:
        raise ValueError("negative total")
    return total
"""
TEST = "\ndef test_rate_{n}_of_part_{m}():\n    assert part_{m}.rate_{n}(1000, True) == 1000 - {m}\n"
SAVE = 'def save(path):\n    path.write_text("order")\n'
CRASH = """2026-03-01 10:00:00 ERROR Request {n} failed
Traceback (most recent call last):
  File "/srv/shop/part_{m}.py", line 6, in rate_0
ValueError: order {n} has no total
"""
TABLE = """CREATE TABLE t{m} (
    id INTEGER PRIMARY KEY, email VARCHAR(80) NOT NULL UNIQUE, quantity INTEGER CHECK (quantity BETWEEN 1 AND 9),
    parent INTEGER REFERENCES t{parent} (id)
);
"""


def write_project(root, modules):
    """Each module brings 10 functions and tests, 10 operations, 3 requirements, a table and 1,000 lines of log."""
    parts = range(modules)
    files = {
        ".gitignore": "__pycache__\nuser-data\nbaselines\ngenerated\n*.out.json\n",
        "pytest.ini": "[pytest]\npythonpath = .\ntestpaths = tests\n",
        "shop/__init__.py": "",
        "shop/store.py": SAVE,
        "tests/test_store.py": "from shop.store import save\ndef test_it(tmp_path): assert not save(tmp_path / 'a')\n",
        "target.py": "".join(FUNCTION.format(n=n, m=1) for n in parts),
        "old.yaml": _openapi(10 * modules, ["s", "m"]),
        "openapi.yaml": _openapi(10 * modules, ["s"]),
        "schema.sql": "".join(TABLE.format(m=m, parent=m // 2) for m in parts),
        "app.log": "".join(
            CRASH.format(n=n, m=m) + f"2026-03-01 10:00:00 INFO Served {n}\n" * 6 for m in parts for n in range(100)
        ),
        "requirements.md": "".join(f"- Part {m} must lower rate {n} for a member.\n" for m in parts for n in range(3)),
        "lcov.info": "".join(
            f"SF:shop/part_{m}.py\n" + "".join(f"DA:{n},{n % 7}\n" for n in range(1, 71)) + "end_of_record\n"
            for m in parts
        ),
        "index.html": '<!doctype html><html lang="en"><title>Shop</title><main><h1>Shop</h1>'
        + "".join(f"<p>Rate {n}</p>" for n in range(5 * modules)),
        "memories.jsonl": "".join(
            json.dumps({"pattern": f"Error E{m}{n} in part {m} means that rate {n} met a negative total"}) + "\n"
            for m in parts
            for n in range(20)
        ),
    }
    for m in parts:
        files[f"shop/part_{m}.py"] = "".join(FUNCTION.format(n=n, m=m) for n in range(10))
        files[f"web/part_{m}.js"] = "".join(f"export const rate{n} = (total) => total - {m};\n" for n in range(10))
        files[f"tests/test_{m}.py"] = f"from shop import part_{m}\n" + "".join(TEST.format(n=n, m=m) for n in range(10))
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, encoding="utf-8")
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *arguments], cwd=root, check=True, capture_output=True)
    (root / "shop/part_0.py").write_text(files["shop/part_0.py"].replace("< 0", "<= -1"), encoding="utf-8")


def _openapi(operations, sizes):
    def operation():
        item = {"type": "object", "properties": {"price": {"type": "number"}, "name": {"type": "string"}}}
        return {
            "parameters": [{"name": "size", "in": "query", "schema": {"type": "string", "enum": list(sizes)}}],
            "responses": {"200": {"description": "An item", "content": {"application/json": {"schema": item}}}},
        }

    paths = {f"/items{n}": {"get": operation()} for n in range(operations)}
    return yaml.safe_dump({"openapi": "3.0.3", "info": {"title": "Shop", "version": "1"}, "paths": paths})
