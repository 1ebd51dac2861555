import json

from tests.analysis.manual import run_example

CRASH = """2026-03-01 10:00:0{0} ERROR Request {0} failed
Traceback (most recent call last):
  File "/srv/app/shop/cart.py", line 5, in checkout
    return discount(sum(items))
  File "/srv/app/shop/prices.py", line 3, in discount
    return total - 10
  File "/usr/lib/python3.12/decimal.py", line 9, in __sub__
ValueError: order {0} has no total
"""
QUIET = "2026-03-01 10:00:00 INFO Started with 0 ERROR pages\n"


def test_an_incident_is_placed_then_known_and_returns_with_its_fix(shop):
    lcov = "SF:shop/prices.py\nDA:2,1\nDA:3,0\nend_of_record\n"
    shop.write({"app.log": QUIET + CRASH.format(1) + CRASH.format(2), "quiet.log": QUIET, "lcov.info": lcov})
    assert run_example("production-intelligence") == 1
    (known,) = shop.run("production-intelligence", paths=["app.log"])["incidents"]
    assert (known["status"], known["function"], known["count"]) == ("known", "discount", 2)

    shop.edit("shop/prices.py", "- 10", "- 10.0")
    shop.commit(message="Allow orders with no total")
    assert shop.run("production-intelligence", paths=["quiet.log"])["ok"]
    (back,) = shop.run("production-intelligence", paths=["app.log"])["incidents"]
    assert back["status"] == "returned" and back["fixedBy"][0].endswith("Allow orders with no total")


def test_short_messages_that_differ_in_numbers_are_one_incident(repo):
    repo.write({"app.log": "[error] child init 1 -2\n[notice] up\n[error] child init 3 -4\n"})
    for status in ("new", "known"):
        (found,) = repo.run("production-intelligence", paths=["app.log"])["incidents"]
        assert (found["template"], found["count"], found["status"]) == ("child init <*> <*>", 2, status)


def test_json_lines_and_node_traces_are_read_and_secrets_removed(repo):
    stack = "TypeError: cart is undefined\n    at total (/app/src/cart.js:2:9)\n    at node:internal/main:1:1"
    rows = [{"level": 50, "err": {"stack": stack}}, {"level": "error", "msg": "Login failed, password=hunter2x"}]
    repo.write({"src/cart.js": "function total(cart) {\n  return cart.sum;\n}\n"})
    repo.write({"app.log": "\r\n".join(map(json.dumps, [*rows, {"level": 30, "msg": "ok"}]))})
    result = repo.run("production-intelligence", paths=["app.log"])
    assert [(each["file"], each["line"]) for each in result["incidents"]] == [("src/cart.js", 2), (None, None)]
    assert "hunter2x" not in json.dumps(result)


def test_colours_hide_no_error_and_a_json_array_is_not_taken_for_a_quiet_log(repo):
    repo.write({"app.log": "\x1b[31mERROR\x1b[0m disk full\n", "app.json": json.dumps([{"level": "error"}], indent=1)})
    assert [each["example"] for each in repo.run("production-intelligence", paths=["app.log"])["incidents"]] == [
        "disk full"
    ]
    assert "one JSON array" in repo.refusal("production-intelligence", paths=["app.json"])
