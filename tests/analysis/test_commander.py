from aqe.storage.evidence import add_tallies
from tests.analysis.manual import run_example


def test_a_broken_change_gives_one_ranked_report_and_a_sound_one_none(shop):
    shop.edit("shop/prices.py", "total - 10", "eval('total - 1')")
    assert run_example("fleet-commander") == 1
    shop.edit("shop/prices.py", "eval('total - 1')", "-10 + total")
    sound = shop.run("fleet-commander")
    assert sound["ok"] and sound["agents"][-1]["agent"] == "coverage-analyzer", sound


def test_the_agent_that_paid_goes_first(shop):
    shop.write({"shop/extra.py": "def read(text):\n    return eval(text)\n"})
    with shop.app.database.write() as connection:
        # A long record of equal times, so that the order does not hang on this machine's speed.
        times = {"security-scanner": (11_000, 10_000), "quality-analyzer": (10_000, 10_000)}
        add_tallies(connection, shop.app.settings.project_key, "agents-seconds", times)
    first, second = (shop.run("fleet-commander", goal="lint and security")["agents"] for _ in range(2))
    assert [each["agent"] for each in first] == ["quality-analyzer", "security-scanner"]
    assert [each["agent"] for each in second] == ["security-scanner", "quality-analyzer"]


def test_a_spent_budget_is_no_pass(shop):
    shop.write({"tests/test_slow.py": "import threading\n\n\ndef test_waits():\n    threading.Event().wait()\n"})
    result = shop.run("fleet-commander", goal="run the tests", budgetSeconds=1)
    assert not result["ok"] and result["agents"][0]["status"] in ("out-of-time", "skipped")
