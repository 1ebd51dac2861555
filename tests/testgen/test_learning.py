"""What is stored or learned changes a later run."""

import sqlite3
import zlib

from tests.client import in_memory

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
    ladder = "def rank(a: int, b: int):\n" + "".join(
        f"    if a * 3 + b == {n}731:\n        return {n}\n" for n in range(1, 6)
    )
    shop.write({"ladder.py": ladder})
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


def test_the_demo_measures_a_better_run_after_learning(aqe):
    runs = aqe.json("demo")["runs"]
    assert runs[0]["branchCoverage"] < runs[-1]["branchCoverage"] == 1.0
    assert list(aqe.project.iterdir()) == []
