import pytest

from aqe.storage.evidence import FlakyTest, mark_flaky


def statuses(result):
    return {check["name"]: check["status"] for check in result["checks"]}


def test_the_gate_passes_only_on_evidence_about_this_very_code(shop):
    assert shop.run("quality-gate")["verdict"] == "unknown"
    shop.run("test-executor", paths=["tests/test_names.py"])
    assert statuses(shop.run("quality-gate")) == {"tests": "unknown", "line coverage": "unknown"}
    assert shop.run("quality-gate", measure=True)["verdict"] == "pass"

    shop.edit("shop/prices.py", "total - 10", "total - 100")
    stale = shop.run("quality-gate")
    assert (stale["verdict"], stale["ok"], stale["checks"][0]["detail"][:5]) == ("unknown", False, "Stale")
    shop.run("test-executor", changedSince="HEAD")
    assert statuses(shop.run("quality-gate")) == {"tests": "fail", "line coverage": "unknown"}

    shop.git("checkout", "--", ".")
    shop.write({"junit.xml": "", "gate.md": ""})
    assert shop.run("quality-gate")["verdict"] == "pass"


def test_ci_gets_markdown_and_an_exit_code(shop, aqe):
    shop.commit(
        {
            "aqe.toml": "[gate]\nmin_line_coverage = 100\nmin_branch_coverage = 90\nmax_weak_tests = 0\n",
            "shop/spare.py": "x = 1\n",
            "tests/test_odd.py": "import pytest\n@pytest.mark.parametrize('a', ['<b>|'])\ndef test_x(a): assert not a",
        }
    )
    assert aqe("run", "quality-gate", "--measure", code=1).stdout.splitlines() == [
        "## Quality gate: fail",
        "",
        "| Check | Result | Detail |",
        "|---|---|---|",
        r"| tests | fail | 1 failing: tests/test_odd.py::test_x\[\<b\>\|\]. |",
        "| line coverage | fail | 90% (9 of 10); at least 100% is needed. |",
        "| branch coverage | pass | 100% (2 of 2); at least 90% is needed. |",
        "| weak tests | pass | 0; at most 0 allowed. |",
    ]


def test_a_suite_in_which_nothing_passed_is_no_evidence(repo):
    repo.commit({"test_a.py": "import pytest\n@pytest.mark.skip\ndef test_a(): pass\n"})
    repo.run("test-executor")
    assert statuses(repo.run("quality-gate"))["tests"] == "unknown"


@pytest.mark.parametrize(
    ("agent", "arguments"), [("quality-gate", {}), ("deployment-readiness", {"changedSince": "HEAD"})]
)
def test_wrong_verdicts_are_recorded_and_only_ever_make_it_stricter(shop, agent, arguments):
    blocked = shop.run(agent, **arguments)
    shop.app.engine.rate(blocked["taskId"], 0)
    again = shop.run(agent, **arguments)
    assert (again["ok"], again["record"]["wrongBlocks"]) == (False, 1)

    passed = shop.run(agent, measure=True, **arguments)
    assert passed["ok"]
    shop.app.engine.rate(passed["taskId"], 0)
    after = shop.run(agent, **arguments)
    assert (after["ok"], statuses(after)["earlier verdict"]) == (False, "fail")
    assert after["record"] == {"verdicts": 3, "wrongPasses": 1, "wrongBlocks": 1}


def test_a_test_that_fails_after_a_pass_of_the_same_code_shows_that_pass_wrong(shop, monkeypatch):
    shop.commit({"tests/test_env.py": "import os\ndef test_env(): assert 'BREAK' not in os.environ\n"})
    assert shop.run("quality-gate", measure=True)["ok"]
    monkeypatch.setenv("BREAK", "1")
    shop.run("test-executor", paths=["tests/test_env.py"])
    result = shop.run("quality-gate")
    assert (result["verdict"], result["record"]["wrongPasses"]) == ("fail", 1)


def test_a_release_is_judged_on_its_own_revision_with_reasons(shop):
    shop.git("tag", "v1")
    shop.edit("shop/prices.py", ">= 100", "> 99")
    assert shop.run("deployment-readiness", changedSince="v1", measure=True)["decision"] == "go"
    shop.commit()
    shop.git("tag", "v2")

    shop.commit({"shop/tax.py": "def tax(x):\n    return x\n"})
    untested = shop.run("deployment-readiness", changedSince="v1", measure=True)
    assert (untested["decision"], untested["reasons"]) == ("no-go", ["untested changes: No test loads shop/tax.py."])
    earlier = shop.run("deployment-readiness", changedSince="v1", until="v2")
    assert (earlier["decision"], earlier["notMeasured"]) == ("go", ["flakes", "performance"])
    assert shop.run("deployment-readiness", changedSince="v1", until="v1")["decision"] == "no-go"

    with shop.app.database.write() as connection:
        flaky = FlakyTest("tests/test_cart.py::test_small_order", "chance", 1, 5, "")
        mark_flaky(connection, shop.app.settings.project_key, [flaky])
    (reason,) = shop.run("deployment-readiness", changedSince="v1", until="v2")["reasons"]
    assert "relies on flaky tests: tests/test_cart.py::test_small_order" in reason
