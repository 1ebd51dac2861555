"""What the agents measure and learn is kept in the same way by each database engine."""

ODD = f"import time\ndef test_{'x' * 3000}(): assert time.localtime(10**9).tm_gmtoff == 0\n"


def test_history_tallies_notes_and_evidence_change_later_results(engine, shop):
    assert shop.run("quality-gate", measure=True)["verdict"] == "pass"
    shop.edit("shop/names.py", "word[0]", "word[-1]")
    assert shop.run("quality-gate")["verdict"] == "unknown"
    first, again = (shop.run("test-executor", failFast=True) for _ in range(2))
    assert (first["tests"], again["tests"], again["failures"][0]["earlierFailures"]) == (3, 1, 1)
    (risky,) = shop.run("regression-risk-analyzer")["files"]
    assert "tests/test_names.py" in str(risky["reasons"])

    blocked = shop.run("quality-gate")
    shop.call("learn_feedback", id=blocked["taskId"], rating=0)
    assert (blocked["verdict"], shop.run("quality-gate")["record"]["wrongBlocks"]) == ("fail", 1)


def test_a_flaky_test_with_a_very_long_id_keeps_its_cause_and_history(engine, repo, monkeypatch):
    monkeypatch.setattr("aqe.analysis.flakes.CONFIRMATIONS", 0)
    monkeypatch.setenv("TZ", "UTC")
    repo.commit({"test_odd.py": ODD})
    assert [flake["cause"] for flake in repo.run("flaky-test-hunter", runs=5)["flaky"]] == ["time-zone"]
    monkeypatch.setenv("TZ", "XXX-9")
    (before,), (after,) = (repo.run("test-executor")["failures"] for _ in range(2))
    assert (after["flaky"], after["earlierFailures"]) == ("time-zone", before["earlierFailures"] + 1)
