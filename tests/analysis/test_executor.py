import os
import time
import venv
from pathlib import Path

import pytest

from aqe.storage.evidence import read_history
from tests.client import in_memory

LARGE = "tests/test_cart.py::test_large_order"
INITIALS = "tests/test_names.py::test_initials"


def failing(result):
    return [failure["id"] for failure in result["failures"]]


async def test_reports_a_planted_fault_with_its_place_and_passes_its_clean_twin(shop):
    async with in_memory(shop.app) as mcp:
        clean = await mcp.call("test_execute")
        assert (clean["status"], clean["tests"], clean["passed"], clean["failures"]) == ("passed", 3, 3, [])
        assert shop.status == ""

        shop.edit("shop/prices.py", "total - 10", "total - int('ten')")
        broken = await mcp.call("test_execute")
    assert (broken["ok"], broken["passed"], broken["failed"]) == (False, 2, 1)
    assert broken["codeState"] != clean["codeState"]
    (failure,) = broken["failures"]
    assert (failure["id"], failure["line"], failure["raisedAt"]) == (LARGE, 9, "shop/prices.py:3")
    assert failure["message"].startswith("ValueError: invalid literal")


def test_a_test_that_failed_runs_first_next_time_unless_learning_is_off(shop):
    shop.edit("shop/names.py", "word[0]", "word[-1]")
    assert shop.run("test-executor", failFast=True)["tests"] == 3
    again = shop.run("test-executor", failFast=True)
    assert (again["tests"], again["notRun"], failing(again)) == (1, 2, [INITIALS])
    assert again["failures"][0]["earlierFailures"] == 1
    forgetful = shop.app.registry.spawn("test-executor", None, [], False, {})
    assert shop.run(forgetful.id, failFast=True)["tests"] == 3


def test_imported_history_orders_the_first_local_run_and_counts_once(shop, aqe, tmp_path):
    report = tmp_path / "ci.xml"
    report.write_text(
        '<testsuite><testcase classname="tests.test_cart" name="test_small_order"/>'
        '<testcase classname="tests.test_names" name="test_initials"><failure message="no"/></testcase></testsuite>',
        encoding="utf-8",
    )
    (tmp_path / "cut.xml").write_text("<testsuite><testcase name='a'/>", encoding="utf-8")
    assert "cut.xml is cut off" in aqe("test", "import", report, tmp_path / "cut.xml", code=2).stderr
    imported = aqe.json("test", "import", report, report)
    assert (imported["reports"], imported["alreadyImported"], imported["failed"]) == (2, 1, 2)
    shop.edit("shop/names.py", "word[0]", "word[-1]")
    result = aqe.json("test", "run", "--fail-fast", code=1)
    assert (result["tests"], result["failures"][0]["earlierFailures"]) == (1, 1)


@pytest.mark.parametrize("committed", [True, False])
def test_a_failure_comes_with_the_edit_that_fixed_one_like_it(shop, committed):
    def lookup(name, key):
        return {
            f"shop/{name}.py": f"def read(row):\n    return row['{key}']\n",
            f"tests/test_{name}.py": f"from shop.{name} import read\ndef test_{name}(): assert not read({{}})\n",
        }

    (shop.commit if committed else shop.write)(lookup("users", "email"))
    assert shop.run("test-executor")["failures"][0]["similarFailures"] == []
    shop.edit("shop/users.py", "row['email']", "row.get('email')")
    assert shop.run("test-executor")["ok"]

    shop.write(lookup("orders", "coupon"))
    (note,) = shop.run("test-executor")["failures"][0]["similarFailures"]
    assert "`return row['email']` became `return row.get('email')`" in note["content"]


def test_a_file_that_loads_again_and_a_renamed_test_leave_the_history(shop):
    shop.run("test-executor")
    shop.edit("tests/test_names.py", "import names", "import nothing")
    shop.run("test-executor")
    shop.edit("tests/test_names.py", "import nothing", "import names")
    shop.edit("tests/test_cart.py", "test_small_order", "test_tiny")
    shop.run("test-executor")
    with shop.app.database.read() as connection:
        assert set(read_history(connection, "local")) == {LARGE, INITIALS, "tests/test_cart.py::test_tiny"}


def test_tests_that_share_state_keep_their_order(repo):
    repo.commit(
        {
            "test_steps.py": """
                rows = []
                def test_create(): rows.append(1)
                def test_read(): assert rows == [1]
            """
        }
    )
    repo.edit("test_steps.py", "rows == [1]", "rows == [1], 'empty'")
    assert repo.run("test-executor", changedSince="HEAD", failFast=True)["passed"] == 2


def test_a_change_runs_only_what_it_can_affect_and_the_closest_first(shop):
    assert shop.run("test-executor", changedSince="HEAD")["tests"] == 0
    shop.edit("shop/prices.py", ">= 100", "> 100")
    result = shop.run("test-executor", changedSince="HEAD")
    assert (result["tests"], failing(result)) == (2, [LARGE])
    assert (result["selection"]["testFiles"], result["selection"]["ofTestFiles"]) == (1, 2)


def test_among_many_affected_files_the_test_that_names_the_change_runs_first(shop):
    others = {f"tests/test_a{n}.py": "import shop.names\ndef test_other(): assert shop\n" for n in range(10)}
    shop.commit(others)
    shop.edit("shop/names.py", "word[0]", "word[:1]")
    assert shop.run("test-executor", changedSince="HEAD", failFast=True)["passed"] == 11
    shop.edit("shop/names.py", "word[:1]", "word[1]")
    result = shop.run("test-executor", changedSince="HEAD", failFast=True)
    assert (result["tests"], failing(result)) == (1, [INITIALS])


def test_a_budget_ends_a_slow_test_which_then_gives_way_to_those_that_fit(repo):
    repo.commit(
        {"test_slow.py": "import time\ndef test_a(): pass\ndef test_slow(): time.sleep(600)\ndef test_z(): pass"}
    )
    result = repo.run("test-executor", budgetSeconds=3)
    assert (result["status"], result["stoppedBy"], result["passed"], result["notRun"]) == ("incomplete", "budget", 1, 2)
    assert "during test_slow.py::test_slow" in result["summary"]
    assert repo.run("test-executor", budgetSeconds=2.5)["passed"] == 2


def test_an_edit_of_the_same_size_in_the_same_second_is_not_hidden_by_bytecode(shop, monkeypatch):
    monkeypatch.setattr("aqe.analysis.suites.RECENT_EDIT_SECONDS", 600)  # However slow this machine is.
    shop.commit({".gitignore": "__pycache__\n"})
    prices, second = shop.root / "shop/prices.py", time.time()
    os.utime(prices, (second, second))
    assert shop.run("test-executor")["ok"]
    shop.edit("shop/prices.py", "total - 10", "total + 10")
    os.utime(prices, (second, second))
    assert failing(shop.run("test-executor")) == [LARGE]


def test_every_kind_of_outcome_is_counted(repo):
    repo.commit(
        {
            "test_broken_import.py": "import nowhere_to_be_found\n",
            "test_kinds.py": """
                import os, pytest
                @pytest.fixture
                def leaky():
                    yield
                    raise OSError("in teardown")
                def test_teardown(leaky): pass
                @pytest.mark.skip
                def test_skipped(): pass
                @pytest.mark.xfail
                def test_expected(): assert 0
                def test_parts(subtests):
                    for n in range(3):
                        with subtests.test(n): assert n != 1
                def test_crash(): os._exit(0)
                def test_never_reached(): pass
            """,
        }
    )
    result = repo.run("test-executor")
    assert [result[name] for name in ("passed", "failed", "errors", "skipped", "notRun")] == [0, 1, 3, 2, 1]
    messages = {failure["id"]: failure["message"] for failure in result["failures"]}
    assert "nowhere_to_be_found" in messages["test_broken_import.py"]
    assert "ended the test process" in messages["test_kinds.py::test_crash"]


def test_the_projects_own_options_neither_write_reports_nor_hide_results(shop):
    shop.commit({"pytest.ini": "[pytest]\npythonpath = .\naddopts = -p xdist -n 2 -x --junitxml=made/junit.xml\n"})
    shop.edit("shop/prices.py", "return total\n", "return None\n")
    result = shop.run("test-executor")
    assert (result["passed"], result["failed"]) == (2, 1)
    assert shop.status == " M shop/prices.py\n"


def test_paths_and_revisions_are_never_options(shop):
    shop.commit({"--version/test_odd.py": "def test_odd(): pass\n"})
    assert shop.run("test-executor", paths=["--version", INITIALS])["passed"] == 2
    for arguments, cause in [
        ({"paths": ["--collect-only"]}, "does not exist"),
        ({"paths": ["../elsewhere"]}, "outside the project"),
        ({"changedSince": "--output=written"}, "not a commit"),
        ({"changedSince": "no-such-branch"}, "not a commit"),
    ]:
        assert cause in shop.refusal("test-executor", **arguments)
    assert shop.status == ""


def test_a_runner_that_cannot_start_is_an_error_and_no_tests_is_not_a_pass(repo, tmp_path):
    assert "No pytest, jest or vitest tests" in repo.refusal("test-executor")
    repo.commit({"tool.py": "x = 1\n"})
    empty = repo.run("test-executor")
    assert (empty["status"], empty["ok"]) == ("no-tests", False)
    repo.commit({"conftest.py": "import missing_helper\n"})
    assert "missing_helper" in repo.refusal("test-executor")


def test_a_missing_pytest_is_named(shop, aqe, tmp_path):
    venv.create(tmp_path / "empty", symlinks=True)
    finished = aqe("test", "run", env={"AQE_PYTHON": str(tmp_path / "empty/bin/python")}, code=2)
    assert "pytest is not installed" in finished.stderr


def test_coverage_is_measured_in_an_interpreter_that_has_only_pytest(shop, aqe, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    packages = next((tmp_path / "bare/lib").glob("*/site-packages"))
    for pattern in ("pytest", "_pytest", "py.py", "pluggy*", "iniconfig", "packaging", "pygments"):
        for ours in Path(pytest.__file__).parent.parent.glob(pattern):
            (packages / ours.name).symlink_to(ours)
    result = aqe.json("coverage", "analyze", env={"AQE_PYTHON": os.fspath(tmp_path / "bare/bin/python")})
    assert result["lines"] == {"found": 9, "hit": 9}
    assert shop.status == ""


def test_javascript_runs_selects_and_learns(web):
    prices = f"test/prices.test.{web.ending}"
    clean = web.run("test-executor")
    assert (clean["frameworks"], clean["passed"], clean["ok"], web.status) == ([web.framework], 3, True, "")
    assert web.run("test-executor", paths=[f"{prices}::discount > small (1+1)"])["passed"] == 1

    web.edit(f"src/prices.{web.ending}", ">= 100", "> 100")
    broken = web.run("test-executor", changedSince="HEAD")
    (failure,) = broken["failures"]
    assert (broken["tests"], failure["id"], failure["line"]) == (2, f"{prices}::discount > large", 4)
    assert "90" in failure["message"]
    assert failing(web.run("test-executor", failFast=True)) == [failure["id"]]
    web.commit()
    web.write({"README.md": "", "src/unused.js": ""})
    assert web.run("test-executor", changedSince="HEAD")["tests"] == 0

    web.write({f"src/names.{web.ending}": "this is not JavaScript"})
    assert failing(web.run("test-executor", paths=[f"test/names.test.{web.ending}"])) == [
        f"test/names.test.{web.ending}"
    ]
