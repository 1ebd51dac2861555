import pytest

from aqe.analysis.tree import read_tree
from aqe.analysis.weak_tests import find_weak_tests
from tests.client import in_memory
from tests.files import write


def tangled(name, branches):
    return f"def {name}(x):\n" + "".join(f"    if x == {n}: return '{name}'\n" for n in range(branches))


def found(result):
    return [(finding["rule"], finding["file"], finding["line"]) for finding in result["findings"]]


def test_complexity_is_measured_and_the_file_that_changes_most_is_the_hot_spot(shop):
    clean = shop.run("code-complexity")
    assert (clean["ok"], clean["findings"], clean["functionCount"], clean["maxComplexity"]) == (True, [], 3, 2)

    shop.commit({"shop/calm.py": tangled("calm", 13), "shop/hot.py": tangled("hot", 11)})
    shop.commit({"shop/hot.py": tangled("hot", 12)}, "Fix a missing case")
    result = shop.run("code-complexity")
    assert [(function["name"], function["complexity"]) for function in result["functions"][:2]] == [
        ("calm", 14),
        ("hot", 13),
    ]
    assert found(result) == [("high-complexity", "shop/hot.py", 1), ("high-complexity", "shop/calm.py", 1)]


def test_a_hot_spot_that_outlives_edits_of_its_file_sinks_and_stays_listed(shop):
    shop.write({"shop/kept.py": tangled("kept", 13), "shop/other.py": tangled("other", 12)})
    assert [file for _, file, _ in found(shop.run("code-complexity"))] == ["shop/kept.py", "shop/other.py"]
    shop.edit("shop/kept.py", "def kept", "# It is a table.\ndef kept")
    assert [file for _, file, _ in found(shop.run("code-complexity"))] == ["shop/other.py", "shop/kept.py"]


async def test_quality_finds_each_planted_defect_with_the_trend_and_nothing_in_the_clean_twin(shop):
    shop.commit({"ruff.toml": "fix = true\n[lint]\nselect = ['F']\n"})
    block = "".join(f"    total = total * {n} + compute(total, {n})\n" for n in range(7))
    async with in_memory(shop.app) as mcp:
        clean = await mcp.call("quality_analyze")
        assert (clean["ok"], clean["findings"], clean["trend"], clean["linters"]) == (True, [], None, ["ruff"])
        shop.commit(
            {
                "shop/a.py": f"def a(total, compute):\n{block}",
                "shop/b.py": f"import os\n\n\ndef b(total, compute):\n    # The same again.\n{block}",
                "shop/c.py": tangled("c", 11),
                "tests/test_weak.py": "def test_nothing():\n    print(1)\n",
            }
        )
        result = await mcp.call("quality_analyze")
    assert sorted(found(result)) == [
        ("F401", "shop/b.py", 1),
        ("duplicate", "shop/b.py", 6),
        ("high-complexity", "shop/c.py", 1),
        ("no-assertion", "tests/test_weak.py", 1),
    ]
    trend = result["trend"]
    assert (trend["lintFindings"], trend["weakTests"], trend["maxComplexity"], shop.status) == (1, 1, 10, "")


def test_the_rule_that_people_act_on_rises(shop):
    unused, formatted = "import os\n", "x = f'plain'\n"
    shop.write({"shop/a.py": unused, "shop/b.py": formatted, "shop/c.py": formatted})
    assert [rule for rule, _, _ in found(shop.run("quality-analyzer"))] == ["F401", "F541", "F541"]
    shop.write({"shop/c.py": "x = 'plain'\n"})
    assert [rule for rule, _, _ in found(shop.run("quality-analyzer"))] == ["F541", "F401"]


def test_a_linter_that_cannot_run_leaves_lint_unknown(shop):
    shop.commit({"ruff.toml": "no-such-setting = 1\n", "aqe.toml": "[gate]\nmax_lint_findings = 0\n"})
    result = shop.run("quality-analyzer")
    assert result["metrics"]["lintFindings"] is None
    assert "ruff could not run" in result["notes"][0]
    assert shop.run("quality-gate")["checks"][-1]["status"] == "unknown"


@pytest.mark.parametrize("web", ["jest"], indirect=True)
def test_the_projects_eslint_is_run(web):
    web.commit({"eslint.config.js": 'module.exports = [{ rules: { eqeqeq: "error" } }];\n'})
    assert web.run("quality-analyzer")["findings"] == []
    web.edit("src/prices.js", ">= 100", "== 100")
    assert found(web.run("quality-analyzer")) == [("eqeqeq", "src/prices.js", 2)]


def test_weak_tests_are_told_from_sound_ones(project):
    files = {
        "test_a.py": """
            def same(a, b): assert a == b
            def test_helper(): same(f(), 1)
            def test_raises():
                with pytest.raises(KeyError): f()
            def test_mock(): m.assert_called_once()
            @pytest.mark.skipif(WINDOWS, reason="")
            def test_sometimes(): assert f()
            def test_empty(): f()
            def test_true(): assert True
            def test_tuple(): assert (f(), "message")
            @pytest.mark.skip(reason="")
            def test_off(): assert f()
            class TestB:
                def test_method(self): self.assertEqual(f(), 1)
                def test_idle(self): pass
        """,
        "a.test.ts": """
            const same = (a, b) => expect(a).toBe(b);
            test("helper", () => { same(f(), 1); });
            it.each([[1, 2]])("table", (a, b) => { expect(f(a)).toBe(b); });
            it("empty", () => {
              const x = f(x);
              // expect(x).toBe(1);
            });
            it("true", () => { expect(true).toBe(true); });
            it.skip("off", () => { expect(f()).toBe(1); });
            test.only("alone", () => { expect(f()).toBe(1); });
        """,
    }
    tree = read_tree(write(project, files))
    assert {finding.subject: finding.rule for path in files for finding in find_weak_tests(tree, path)} == {
        **dict.fromkeys(["test_empty", "test_idle", "empty"], "no-assertion"),
        **dict.fromkeys(["test_true", "test_tuple", "true"], "constant-assertion"),
        **dict.fromkeys(["test_off", "off"], "skipped-test"),
        "alone": "focused-test",
    }
