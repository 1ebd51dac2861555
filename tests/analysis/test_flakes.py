import random

import pytest

from aqe.analysis.flakes import CAUSES, hunt, schedule
from aqe.analysis.results import CaseResult, SuiteRun

PLANTED = """
    import os, pathlib, time

    SETTINGS = {}

    def test_chance():
        counter = pathlib.Path(os.environ["COUNTER"])
        with counter.open("a") as file:
            file.write(".")
        assert counter.stat().st_size % 5 != 0

    def test_victim(): assert not SETTINGS
    def test_steady(): assert True
    def test_polluter(): SETTINGS["debug"] = True
    def test_hash(): assert hash("a") % 2 == int(os.environ["PLAIN_PARITY"])
    def test_zone(): assert abs(time.localtime(10**9).tm_gmtoff) < 10 * 3600
    def test_broken(): assert False
"""


def test_names_each_cause_and_never_calls_a_broken_test_flaky(repo, monkeypatch, tmp_path):
    monkeypatch.setenv("COUNTER", str(tmp_path / "counter"))
    monkeypatch.setenv("PLAIN_PARITY", "1")
    monkeypatch.setenv("TZ", "UTC")
    repo.commit({"test_planted.py": PLANTED})
    result = repo.run("flaky-test-hunter", runs=13, seed=1)
    flakes = {flake["id"].partition("::")[2]: flake for flake in result["flaky"]}
    assert {name: flake["cause"] for name, flake in flakes.items()} == {
        "test_chance": "chance",
        "test_victim": "order",
        "test_hash": "hash-seed",
        "test_zone": "time-zone",
    }
    assert flakes["test_victim"]["polluter"] == "test_planted.py::test_polluter"
    assert flakes["test_chance"]["interval"][0] < 0.2 < flakes["test_chance"]["interval"][1]
    assert [test["id"] for test in result["alwaysFailing"]] == ["test_planted.py::test_broken"]
    assert repo.status == ""


def test_the_clean_twin_is_quiet(shop):
    result = shop.run("flaky-test-hunter", runs=5)
    assert (result["ok"], result["flaky"], result["alwaysFailing"], result["tests"]) == (True, [], [], 3)
    assert set(result["probes"]) == set(CAUSES)


def test_the_probe_that_exposed_a_flake_goes_first_next_time(repo, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    repo.commit({"test_zone.py": "import time\ndef test_zone(): assert time.localtime(10**9).tm_gmtoff == 0\n"})
    assert repo.run("flaky-test-hunter", runs=2)["flaky"] == []
    assert repo.run("flaky-test-hunter", runs=5)["flaky"]
    again = repo.run("flaky-test-hunter", runs=2)
    assert [flake["cause"] for flake in again["flaky"]] == ["time-zone"]


def test_javascript_pollution_is_traced(web, monkeypatch):
    monkeypatch.setattr("aqe.analysis.flakes.CONFIRMATIONS", 0)  # Each run of Node takes a second.
    file = f"test/state.test.{web.ending}"
    web.commit(
        {
            file: """
                let dirty = false;
                test("victim", () => expect(dirty).toBe(false));
                test("polluter", () => { dirty = true; });
            """
        }
    )
    (flake,) = web.run("flaky-test-hunter", paths=[file], runs=5, seed=1)["flaky"]
    assert (flake["id"], flake["cause"], flake["polluter"]) == (f"{file}::victim", "order", f"{file}::polluter")


def simulated_hunt(seed, fails):
    """`fails(test, earlier tests, condition, rng)` decides each outcome in a suite of 40 tests."""
    rng = random.Random(seed)

    def run_tests(condition, only):
        order = [f"t.py::{number}" for number in range(40)]
        if condition.shuffle == 0:
            order.reverse()
        elif condition.shuffle:
            random.Random(condition.shuffle).shuffle(order)
        order = [test for test in order if only is None or test in only]
        outcomes = (fails(test, order[:index], condition, rng) for index, test in enumerate(order))
        return SuiteRun(tuple(CaseResult(t, "failed" if f else "passed") for t, f in zip(order, outcomes, strict=True)))

    return hunt(run_tests, schedule(dict.fromkeys(CAUSES, 0.5), seed), 24, lambda: 0)


@pytest.mark.parametrize("rate", [0.2, 0.5, 0.8])
def test_chance_is_found_and_never_blamed_on_a_probe(rate):
    hunts = [
        simulated_hunt(seed, lambda test, _, __, rng: test == "t.py::7" and rng.random() < rate) for seed in range(100)
    ]
    causes = [flake.cause for found in hunts for flake in found.flakes]
    assert len(causes) >= 97
    assert set(causes) == {"chance"}


@pytest.mark.parametrize("culprit", ["t.py::3", "t.py::31"])
def test_the_polluter_or_the_needed_test_is_found_before_or_after(culprit):
    (victim,) = simulated_hunt(1, lambda test, earlier, *_: test == "t.py::20" and culprit in earlier).flakes
    assert (victim.cause, victim.polluter, victim.needs) == ("order", culprit, None)
    (needy,) = simulated_hunt(1, lambda test, earlier, *_: test == "t.py::20" and culprit not in earlier).flakes
    assert (needy.cause, needy.polluter, needy.needs) == ("order", None, culprit)
