"""What is stored or learned changes a later run."""

import contextlib
import json
import random
import sqlite3
import zlib

import pytest

from aqe.app import App
from aqe.errors import InputError
from aqe.handlers import learning
from aqe.settings import load_settings
from tests.client import in_memory
from tests.stores import rows

VOUCHER = f'''
    import zlib

    def redeem_voucher(code: str) -> int:
        """Return the discount that a voucher code gives."""
        if zlib.crc32(code.encode()) == {zlib.crc32(b"SAVE-2024-XK")}:
            return 20
        return 0
'''
IBAN = "GB82WEST12345698765432"
BANKING = """
    def _is_valid(text):
        digits = "".join(str(int(c, 36)) for c in text[4:] + text[:4] if c.isascii() and c.isalnum())
        return len(digits) == 28 and int(digits) % 97 == 1 and sum(map(ord, text)) == {total}

    def {function}({name}: str) -> str:
        if not _is_valid({name}):
            raise ValueError("invalid")
        return {name}[:2]
"""
LADDER = "def rank(a: int, b: int):\n" + "".join(
    f"    if a * 3 + b == {n}731:\n        return {n}\n" for n in range(1, 6)
)


def banking(function, name):
    return BANKING.format(function=function, name=name, total=sum(map(ord, IBAN)))


async def test_a_stored_hint_opens_a_branch_that_a_cold_run_misses(shop):
    shop.write({"vouchers.py": VOUCHER})
    async with in_memory(shop.app) as mcp:
        cold = await mcp.call("test_generate", targetFile="vouchers.py", budgetExecutions=300)
        hint = await mcp.call("learn_store_pattern", pattern="valid voucher codes look like SAVE-2024-XK")
        await mcp.call("learn_store_pattern", pattern="The staging database is reset at 03:00 UTC")
        warm = await mcp.call("test_generate", targetFile="vouchers.py", budgetExecutions=300)
    assert (cold["branchCoverage"], cold["patternsUsed"]) == (0.5, [])
    assert (warm["branchCoverage"], [pattern["id"] for pattern in warm["patternsUsed"]]) == (1.0, [hint["id"]])
    with sqlite3.connect(shop.project / ".agentic-qe/aqe.db") as database:
        assert database.execute("select usage_count from patterns where id = ?", [hint["id"]]).fetchone() == (1,)
        for table in ("episodes", "learning_experiences", "q_values"):
            assert database.execute(f"select distinct agent_id from {table}").fetchall() == [("test-generator",)]


def test_a_value_shown_once_serves_other_modules_by_name_and_by_meaning(shop):
    modules = {
        "a.py": banking("country", "iban"),
        "b.py": banking("pay", "payee_iban"),
        "c.py": banking("parse_iban", "text"),
    }
    shop.write(modules)
    without_learning = shop.forgetful_agent()
    taught = shop.generate("a.py", candidates=[f"country({IBAN!r})"], budgetExecutions=100)
    assert taught.branch_coverage == 1.0
    assert shop.generate("b.py", agentId=without_learning, outputFile="test_cold.py").branch_coverage == 0.5
    for module in ("b.py", "c.py"):
        result = shop.generate(module, budgetExecutions=20)
        assert result.branch_coverage == 1.0
        assert any("learned values" in reused.what and reused.found for reused in result.reused)


def test_a_run_after_an_edit_starts_from_the_last_runs_cases(shop, aqe):
    shop.write({"ladder.py": LADDER})
    first = shop.generate("ladder.py", budgetExecutions=1500)
    assert "ladder.py" in aqe("learn", "status").stdout
    (shop.project / first.test_file).unlink()
    shop.edit("ladder.py", "return 3", "return 33")
    assert first.branch_coverage == shop.generate("ladder.py", budgetExecutions=30).branch_coverage == 1.0
    listed = aqe.json("patterns", "list", "--framework", "pytest")["patterns"]
    (pattern,) = [pattern for pattern in listed if "ladder.py" in pattern["pattern"]]
    assert (pattern["usageCount"], pattern["successRate"]) == (1, 1.0)
    aqe("patterns", "forget", pattern["id"])
    forgotten = shop.generate("ladder.py", budgetExecutions=5, outputFile="test_again.py")
    assert not any("cases" in reused.what for reused in forgotten.reused)


def test_a_remembered_case_keeps_its_zero_bytes(shop):
    check = f"    if zlib.crc32(data) == {zlib.crc32(bytes([0, 7, 0]))}:\n        return 1\n    return 0\n"
    shop.write({"frames.py": f"import zlib\ndef kind(data: bytes):\n{check}"})
    first = shop.generate("frames.py", candidates=[f"kind({bytes([0, 7, 0])!r})"], budgetExecutions=10)
    (shop.project / first.test_file).unlink()
    assert shop.generate("frames.py", budgetExecutions=10).branch_coverage == 1.0


def test_a_module_that_has_moved_starts_from_the_cases_of_its_episode(shop):
    shop.write({"ladder.py": LADDER, "ladders.py": LADDER.replace("rank", "grade")})
    (shop.project / shop.generate("ladder.py", budgetExecutions=1500).test_file).unlink()
    (shop.project / "ladder.py").unlink()
    shop.write({"games/__init__.py": "", "games/rank_ladder.py": LADDER})
    moved = shop.generate("games/rank_ladder.py", budgetExecutions=12)
    assert moved.branch_coverage == 1.0
    assert any(reused.what.startswith("cases from ladder.py") and reused.found for reused in moved.reused)
    unlike = shop.generate("ladders.py", budgetExecutions=12)
    assert unlike.branch_coverage < 1.0
    assert not any("cases" in reused.what for reused in unlike.reused)


def test_the_demo_measures_a_better_run_after_learning(aqe):
    runs = aqe.json("demo")["runs"]
    assert runs[0]["branchCoverage"] < runs[-1]["branchCoverage"] == 1.0
    assert list(aqe.project.iterdir()) == []


def guarded(letter):
    """A function with a branch behind each of eight inputs, whose names no other letter's function has."""
    names = [letter + ending for ending in ("ab", "ed", "ig", "om", "un", "yr", "ax", "ez")]
    checks = "".join(f"    if not {name}:\n        return {name!r}\n" for name in names)
    return f"def check_{letter}({', '.join(f'{name}: str' for name in names)}):\n{checks}    return None\n"


def test_what_other_modules_taught_picks_better_cases_and_can_be_carried_to_another_store(shop, tmp_path):
    shop.write({f"{letter}.py": guarded(letter) for letter in "bcdfh"})
    cold = shop.generate("h.py", agentId=shop.forgetful_agent(), budgetExecutions=30, outputFile="test_cold.py")
    for letter in "bcdf":
        shop.generate(f"{letter}.py", budgetExecutions=200)
    file = {"file": str(tmp_path / "learned.json")}
    learning.export.call(shop.app, file)
    with contextlib.closing(App(load_settings(shop.project, {"AQE_DB_PATH": "other/aqe.db"}))) as shop.app:
        assert [learning.import_.call(shop.app, file).repeated for _ in range(2)] == [False, True]
        assert ("not _", '["str", "", []]') in rows(shop, "SELECT cue, value FROM precedents")
        assert shop.generate("h.py", budgetExecutions=30).branch_coverage > cold.branch_coverage


def test_a_learned_format_is_tried_where_no_name_matches(shop):
    shop.write({"a.py": banking("country", "iban"), "b.py": banking("settle", "counterparty")})
    shop.generate("a.py", candidates=[f"country({IBAN!r})"], budgetExecutions=50)
    assert shop.generate("b.py", budgetExecutions=300).branch_coverage == 1.0


def test_what_one_projects_tests_wrote_is_tried_elsewhere(shop):
    """Neither the names nor the modules are alike, and a checksum hides each wanted text from the search."""
    spans = ["P3DT4H", "P1Y2M3D", "PT0.5S", "P2W", "-P1DT2M"]
    noise = [f"{word}{mark}{word}" for word in ("x", "12", "QRS") for mark in "!#$%&*,/:;<=>?@^|~"]
    checks = "".join(
        f"    if crc32(raw.encode()) == {zlib.crc32(each.encode())}:\n        return 1\n" for each in spans
    )
    own_tests = f"""
        from echo import repeat, shout
        def test_it():
            for each in {spans}:
                assert repeat(each)
            for each in {noise}:
                assert shout(each)
    """
    echo = "def repeat(period: str):\n    return period * 2\ndef shout(phrase: str):\n    return phrase + '!'\n"
    plan = f"from zlib import crc32\ndef weigh(raw: str):\n    '''>>> weigh('P1DT1M')\n    0'''\n{checks}    return 0"
    shop.write({"echo.py": echo, "test_own.py": own_tests, "plan.py": plan})
    cold = shop.generate("plan.py", agentId=shop.forgetful_agent(), outputFile="test_cold.py")
    shop.generate("echo.py")
    (shop.project / "test_own.py").unlink()
    warm = shop.generate("plan.py")
    assert cold.branch_coverage == 0.5 and warm.branch_coverage >= 0.8
    assert any("formats" in reused.what and reused.found for reused in warm.reused)


@pytest.mark.parametrize(
    "clue", ['"""Look up a freight waybill."""', "if raw.startswith('~~'):\n        raw = raw.strip()"]
)
def test_the_one_text_that_suits_the_code_is_found_among_thousands(shop, tmp_path, clue):
    """A word of the name that it was learned under, or a literal that it contains, is all that tells it apart."""
    wanted, rng = "~~4471/0093", random.Random(0)
    noise = [
        (f"field {n % 40}", rng.choice("-./:").join(map(str, rng.sample(range(9999), rng.randint(2, 5)))))
        for n in range(4000)
    ]
    values = [{"name": name, "value": ["str", text, []]} for name, text in [*noise, ("waybill", wanted)]]
    content = {"format": "aqe-learning", "version": 1, "agents": {}, "values": values}
    (tmp_path / "learned.json").write_text(json.dumps(content), encoding="utf-8")
    learning.import_.call(shop.app, {"file": str(tmp_path / "learned.json")})
    check = f"    if crc32(raw.encode()) == {zlib.crc32(wanted.encode())}:\n        return 1\n    return 0\n"
    shop.write({"depot.py": f"from zlib import crc32\ndef locate(raw: str):\n    {clue}\n{check}"})
    result = shop.generate("depot.py", budgetExecutions=200)
    assert result.branch_coverage == 1.0
    assert any("formats" in reused.what and reused.found for reused in result.reused)


def test_stored_strategy_values_are_credited_only_with_the_cases_that_they_steered(shop):
    def steered(result):
        (reused,) = [reused for reused in result.reused if "strategy" in reused.what]
        return reused.executions

    shop.write({"vouchers.py": VOUCHER, "ladder.py": LADDER, "steps.py": LADDER.replace("rank", "climb")})
    assert shop.generate("vouchers.py", budgetExecutions=300).reused == []
    assert steered(shop.generate("ladder.py", budgetExecutions=300)) == 0, "no strategy had paid yet"
    result = shop.generate("steps.py", budgetExecutions=300)
    assert 0 < steered(result) < result.executions


def test_a_learned_value_serves_an_attribute_of_a_collaborator(shop):
    check = f"    if zlib.crc32(account.iban.encode()) == {zlib.crc32(IBAN.encode())}:\n        return 1\n"
    shop.write({"a.py": banking("country", "iban"), "b.py": f"import zlib\ndef pay(account):\n{check}"})
    shop.generate("a.py", candidates=[f"country({IBAN!r})"], budgetExecutions=50)
    result = shop.generate("b.py", budgetExecutions=100)
    assert result.branch_coverage == 1.0
    assert any("learned values" in reused.what and reused.found for reused in result.reused)


def test_a_value_that_turned_a_condition_is_tried_on_a_like_one_in_another_module(shop):
    """The search of the second module alone cannot tell what `unicodedata.combining` wants."""
    source = """
        import unicodedata
        def {function}({name}: str):
            if unicodedata.combining({name}[0]){clause}:
                return 1
            return 0
    """
    first = source.format(function="width", name="glyph", clause=" or glyph == '\\u0301'")
    shop.write({"a.py": first, "b.py": source.format(function="is_accent", name="mark", clause="")})
    cold = shop.generate("b.py", agentId=shop.forgetful_agent(), outputFile="test_cold.py")
    shop.generate("a.py")
    warm = shop.generate("b.py")
    assert (cold.branch_coverage, warm.branch_coverage) == (0.5, 1.0)
    assert any("precedents" in reused.what and reused.found for reused in warm.reused)


@pytest.mark.parametrize("value", [["form", "__import__('os')", []], ["list", None, [["stock", "any", []]]], "text"])
def test_an_imported_precedent_must_be_plain_data(shop, tmp_path, value):
    content = {"format": "aqe-learning", "version": 1, "agents": {}, "values": [], "weights": [["case", "a", 1, 1]]}
    content["precedents"] = [["_", value, 1]]
    (tmp_path / "learned.json").write_text(json.dumps(content), encoding="utf-8")
    with pytest.raises(InputError, match="precedent 1 is not plain data"):
        learning.import_.call(shop.app, {"file": str(tmp_path / "learned.json")})


def test_a_record_is_kept_and_a_mapping_of_made_up_keys_is_not(shop):
    total = "def total(order: dict):\n    return order['quantity'] * order['unit_price']\n"
    shop.write({"sums.py": total + "def is_busy(counts: dict[str, int]):\n    return len(counts) > 1\n"})
    shop.generate("sums.py", candidates=["is_busy({'a': 1, 'b': 2})", "total({'quantity': 2, 'unit_price': 3})"])
    kept = [value for name, value in rows(shop, "SELECT name, value FROM learned_values") if value.startswith('["dict')]
    assert any("unit_price" in value for value in kept)
    assert json.dumps(["str", "b", []]).replace(" ", "") not in "".join(kept).replace(" ", "")


def test_a_password_that_turned_a_condition_is_not_kept(shop):
    gate = "def enter(password: str, tries: int):\n    if password == 'swordfish42' or tries < 0:\n        return 1\n"
    shop.write({"gate.py": gate})
    assert shop.generate("gate.py").branch_coverage == 1.0
    learned = str(rows(shop, "SELECT * FROM precedents") + rows(shop, "SELECT * FROM learned_values"))
    assert "tries" in learned and "swordfish42" not in learned


def test_a_learned_text_serves_an_input_of_bytes(shop):
    check = zlib.crc32(IBAN.encode())
    as_bytes = f"import zlib\ndef pay(iban: bytes):\n    if zlib.crc32(iban) == {check}:\n        return 1\n"
    shop.write({"a.py": banking("country", "iban"), "b.py": as_bytes})
    shop.generate("a.py", candidates=[f"country({IBAN!r})"], budgetExecutions=50)
    assert shop.generate("b.py", budgetExecutions=20).branch_coverage == 1.0
