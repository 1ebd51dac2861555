import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqe.analysis.ordering import FailureModel, Priority, Record, learn
from aqe.analysis.plugins.aqe_schedule import Schedule
from aqe.analysis.results import CaseResult, file_of


def replay(runs):
    model, history = FailureModel(), {}
    for failed in runs:
        model, records = learn(model, history, [CaseResult(t, "failed" if f else "passed") for t, f in failed.items()])
        history |= records
    return model, history


def test_a_project_whose_failures_are_mended_at_once_stops_putting_the_last_failure_first():
    rng, runs = random.Random(1), [{}]
    for _ in range(300):
        runs.append({str(n): n < 10 and not runs[-1].get(str(n)) and rng.random() < 0.6 for n in range(30)})
    model, _ = replay(runs)
    just_failed, just_passed = Record(50, 20, True, 0.5, 0.4), Record(50, 20, False, 0.3, 0.4)
    assert FailureModel().risk(just_failed) > FailureModel().risk(just_passed)
    assert model.risk(just_failed) < model.risk(just_passed)


@given(st.lists(st.dictionaries(st.sampled_from("abcde"), st.booleans()), max_size=40))
def test_any_history_is_counted_exactly_and_gives_probabilities(runs):
    model, history = replay(runs)
    for test, record in history.items():
        outcomes = [run[test] for run in runs if test in run]
        assert (record.runs, record.failures, record.failed_last) == (len(outcomes), sum(outcomes), outcomes[-1])
        assert 0 < model.risk(record) < 1


@given(
    st.dictionaries(
        st.from_regex(r"[abc]::[a-f]", fullmatch=True),
        st.tuples(st.sampled_from([0, 0.1, 1]), st.sampled_from([0, 0.5, 100]), st.booleans()),
    ),
    st.sampled_from([1, 50, math.inf]),
)
def test_every_test_is_scheduled_once_and_a_file_that_shares_state_is_never_split(tests, budget):
    risk, seconds, failed = ({test: row[column] for test, row in tests.items()} for column in range(3))
    schedule, ran = Schedule(list(tests), vars(Priority(risk, 0, seconds)), {"a"}, budget), []
    fixed = schedule.fixed_order()
    while batch := schedule.peek(budget):
        batch.taken = True
        ran += batch.tests
        schedule.observe(batch, any(map(failed.get, batch.tests)))
    for order in (fixed, ran):
        assert sorted(order) == sorted(tests)
        assert " ".join(test for test in tests if file_of(test) == "a") in " ".join(order)


def test_under_a_tight_budget_a_slow_test_gives_way_unless_it_is_much_likelier_to_fail():
    def first(risk, budget):
        priority = Priority({"slow": risk}, 0.1, {"slow": 8} | {str(n): 1 for n in range(20)})
        return Schedule(list(priority.seconds), vars(priority), (), budget).peek(budget).tests

    assert first(0.2, 100) == first(0.9, 10) == ["slow"]
    assert first(0.2, 10) == ["0"]


# Each fixture notes when it starts and ends.
NOTING = """
    import os, pytest

    def note(text):
        with open(os.environ["NOTES"], "a") as file:
            print(text, file=file)

    @pytest.fixture(scope="session", autouse=True)
    def session():
        note("+session")
        yield
        note("-session")

    @pytest.fixture(scope="module", autouse=True)
    def module(request):
        note(f"+{request.path.stem}")
        yield
        note(f"-{request.path.stem}")
        assert request.path.stem != os.environ.get("LEAKS")

    @pytest.fixture(autouse=True)
    def function(request):
        note(request.node.name)
"""


@pytest.fixture
def run_noted(repo, tmp_path, monkeypatch):
    """Runs a project in which `a1` is the likeliest to fail, then `a2`, `z` and `b`. Gives the result and the notes."""
    notes = tmp_path / "notes"
    monkeypatch.setenv("NOTES", str(notes))
    monkeypatch.setattr("aqe.agents.history.learned_priority", lambda *_: Priority(risk, 0, {}))
    risk = {"test_a.py::test_a1": 0.3, "test_z.py::test_z": 0.21, "test_a.py::test_a2": 0.22, "test_b.py::test_b": 0.2}
    files = {f"test_{name}.py": f"def test_{name}(): pass\n" for name in "bz"} | {"conftest.py": NOTING}

    def run(first_passes, **more):
        repo.write(files | more | {"test_a.py": f"def test_a2(): pass\ndef test_a1(): assert {first_passes}\n"})
        notes.write_text("", encoding="utf-8")
        result = repo.run("test-executor", budgetSeconds=600)
        return result, notes.read_text(encoding="utf-8").replace("test_", "").split()

    return run


def test_a_real_run_turns_towards_a_failure_and_away_from_a_pass_with_every_fixture_closed(run_noted):
    assert " ".join(run_noted(False)[1]) == "+session +a a1 a2 -a +z z -z +b b -b -session"
    assert " ".join(run_noted(True)[1]) == "+session +a a1 -a +z z -z +a a2 -a +b b -b -session"


def test_a_teardown_that_fails_is_reported_and_the_run_goes_on(run_noted, monkeypatch):
    monkeypatch.setenv("LEAKS", "test_a")
    result, notes = run_noted(True)
    assert (result["passed"], result["errors"], notes[-1]) == (2, 2, "-session")


def test_xdist_gets_one_order_fixed_in_advance(run_noted):
    result, notes = run_noted(False, **{"pytest.ini": "[pytest]\naddopts = -p xdist -n 1\n"})
    assert [name for name in notes if name[0] not in "+-"] == ["a1", "a2", "z", "b"]
    assert (result["passed"], result["failed"]) == (3, 1)
