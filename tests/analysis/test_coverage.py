import os

from tests.client import in_memory

REFUNDS = """
    def refund(total, days, opened):
        if days > 30:
            return 0
        if opened and days > 14:
            return total / 2
        return total


    def label(code):
        return code.upper()
"""


def places(result):
    return [(gap["file"], gap["function"]) for gap in result["gaps"]]


async def test_ranks_the_gaps_of_code_that_no_test_loads_and_finds_none_in_the_clean_twin(shop):
    async with in_memory(shop.app) as mcp:
        clean = await mcp.call("coverage_analyze")
        assert (clean["lines"], clean["branches"]) == ({"found": 9, "hit": 9}, {"found": 2, "hit": 2})
        assert (clean["gaps"], shop.status) == ([], "")

        shop.write({"src/refunds.py": REFUNDS})
        hint = "Testing refund: try totals after 14 and 30 days, opened and unopened"
        stored = await mcp.call("learn_store_pattern", pattern=hint)
        result = await mcp.call("coverage_analyze", gapsOnly=True)
    assert (result["lines"], result["files"]) == ({"found": 17, "hit": 9}, [])
    assert places(result) == [("src/refunds.py", "refund"), ("src/refunds.py", "label")]
    gap = result["gaps"][0]
    assert (gap["uncovered"], gap["missedBranches"]) == ("1-6", 4)
    assert gap["closeWith"] == {
        "tool": "test_generate",
        "arguments": {"targetFile": "src/refunds.py", "gapsOnly": True},
    }
    assert [note["id"] for note in gap["suggestions"]] == [stored["id"]]


def test_a_diff_is_covered_by_its_changed_lines_alone(shop):
    shop.commit({"shop/refunds.py": REFUNDS})
    shop.edit("shop/prices.py", "    return total\n", "    if total < 0:\n        return 0\n    return total\n")
    result = shop.run("coverage-analyzer", changedSince="HEAD")
    assert result["changed"] == {"lines": {"found": 2, "hit": 1}, "branches": {"found": 2, "hit": 1}}
    assert [(gap["function"], gap["uncovered"]) for gap in result["gaps"]] == [("discount", "4-5")]


def test_a_gap_in_which_a_test_later_failed_rises(shop):
    twin = "def first(x):\n    return 1 / x\n\n\ndef second(x):\n    return 1 / x\n"
    shop.commit({"shop/twins.py": twin, "tests/test_twins.py": "import shop.twins\n"})
    assert [name for _, name in places(shop.run("coverage-analyzer"))] == ["first", "second"]
    shop.write({"tests/test_bug.py": "from shop.twins import second\ndef test_zero(): second(0)\n"})
    shop.run("test-executor")
    (shop.root / "tests/test_bug.py").unlink()
    result = shop.run("coverage-analyzer")
    assert [name for _, name in places(result)] == ["second", "first"]
    assert "test failures inside this gap: 1" in result["gaps"][0]["reasons"]


def test_a_report_from_another_machine_is_mapped_and_counts_only_while_it_is_newer_than_the_code(shop):
    shop.write({"lcov.info": "SF:C:\\ci\\shop\\prices.py\nDA:1,1\nDA:2,1\nDA:3,0\nDA:4,1\nend_of_record\n"})
    fresh = shop.run("coverage-analyzer", report="lcov.info")
    assert (fresh["stale"], places(fresh)) == (False, [("shop/prices.py", "discount")])
    assert shop.run("quality-gate")["checks"][1]["value"] == 75

    shop.edit("shop/prices.py", "100", "1000")
    os.utime(shop.root / "lcov.info", (0, 0))
    assert shop.run("coverage-analyzer", report="lcov.info")["stale"]
    assert shop.run("quality-gate")["checks"][1]["status"] == "unknown"


def test_javascript_coverage_counts_a_file_that_no_test_loads(web):
    web.commit({f"src/idle.{web.ending}": "function idle(x) {\n  return x ? 1 : 2;\n}\nidle(1);\n"})
    result = web.run("coverage-analyzer")
    assert places(result) == [(f"src/idle.{web.ending}", "idle"), (f"src/idle.{web.ending}", None)]
    assert (result["branches"], web.status) == ({"found": 4, "hit": 2}, "")
