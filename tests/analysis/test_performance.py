"""The statistics are tested on simulated times, and the agent on durations that the benchmark itself states."""

import math
import random
from statistics import fmean

import pytest

from aqe.analysis.benchmarks import Pace
from aqe.analysis.timing import Noise, measure
from aqe.runner.process import Finished

# A hook of the benchmark's own project states each duration, so that no test here depends on the clock.
STATED = {
    "cost.py": "SECONDS = 1.0\n",
    "conftest.py": """
        import pytest, cost

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(item):
            report = yield
            report.duration = cost.SECONDS if item.name == "test_parse" else 2.0
            return report
    """,
    "test_speed.py": "def test_parse(): pass\ndef test_other(): pass\n",
}


def machine(seconds, spread, rng):
    """Log-normal noise, and one run in twenty disturbed by something else."""
    return lambda: {"b": seconds * math.exp(rng.gauss(0, spread)) * (1.6 if rng.random() < 0.05 else 1)}


def sessions(slowdown, spread, *, learned):
    for seed in range(200):
        rng = random.Random(seed)
        first = measure(machine(1, spread, rng), {}, {}, 0.1, lambda: False)
        noise = {"b": Noise().pooled(first.after["b"])} if learned else {}
        yield measure(machine(slowdown, spread, rng), first.after, noise, 0.1, lambda: False)


@pytest.mark.parametrize("learned", [False, True])
@pytest.mark.parametrize("spread", [0.02, 0.05])
def test_a_fifth_slower_is_found_and_equal_code_rarely_alarms(spread, learned):
    def alarms(slowdown):
        return fmean(s.comparisons["b"].verdict == "slower" for s in sessions(slowdown, spread, learned=learned))

    assert alarms(1.2) >= 0.9
    assert alarms(1.0) <= 0.02


def test_known_noise_halves_the_runs():
    cold, warm = (fmean(s.runs for s in sessions(1.0, 0.03, learned=learned)) for learned in (False, True))
    assert warm <= cold / 2


@pytest.mark.parametrize(
    ("ratio", "now", "earlier_stretch", "verdict"),
    [
        (1.3, Pace([0.013], 0.013, seconds=1.3, cpu=1.3), 1, "inconclusive"),  # A slower processor.
        (1.3, Pace([0.013], 0.013, seconds=1.3, cpu=0.0), 1, "slower"),  # The same, but the code only waits.
        (2.0, Pace([0.01], 0.018, seconds=2.0, cpu=1.0, exposed=1.0), 1, "inconclusive"),  # A busy machine.
        (1.2, Pace([0.01], 0.03, seconds=1.2, cpu=1.2, exposed=0.0), 1, "slower"),  # The same, its queueing known.
        (1.0, Pace([0.01], 0.01, seconds=1.0, cpu=1.0, exposed=1.0), 1.25, "inconclusive"),  # Busy for the baseline.
        (1.0, Pace([0.01], 0.01, seconds=1.0, cpu=1.0, exposed=1.0), 1, "unchanged"),
    ],
)
def test_the_machine_neither_makes_a_slowdown_nor_hides_one(ratio, now, earlier_stretch, verdict):
    doubt = now.doubt(0.01, earlier_stretch)
    session = measure(lambda: {"b": ratio}, {"b": [1.0] * 10}, {}, 0.1, lambda: False, lambda: doubt)
    assert session.comparisons["b"].verdict == verdict


def test_a_busy_machine_teaches_no_noise_and_a_baseline_from_it_passes_nothing(repo, monkeypatch):
    monkeypatch.setattr(Pace, "stretch", 2.0)
    finished = Finished(0, "", "", seconds=3.0, timed_out=False, cpu=1.0, computed=1.0, queued=2.0)
    monkeypatch.setattr("aqe.agents.types.performance_tester.run_command", lambda *_: finished)
    assert repo.run("performance-tester", command="true")["verdict"] == "baseline"
    monkeypatch.setattr(Pace, "stretch", 1.0)
    later = repo.run("performance-tester", command="true")
    assert (later["verdict"], later["ok"], later["learnedNoise"]) == ("inconclusive", False, False)
    assert later["benchmarks"][0]["seconds"] == 1


def test_a_slower_benchmark_is_named_in_fewer_runs_than_its_baseline_took(repo, monkeypatch):
    monkeypatch.setattr("aqe.analysis.benchmarks.time_fixed_loop", lambda: (0.01, 0.01))
    repo.commit(STATED | {"aqe.toml": "[gate]\nmax_slowdown = 10\n"})
    first = repo.run("performance-tester", paths=["test_speed.py"])
    assert (first["verdict"], first["runs"]) == ("baseline", 10)
    same = repo.run("performance-tester", paths=["test_speed.py"])
    assert (same["verdict"], same["runs"], same["ok"]) == ("unchanged", 4, True)
    assert repo.run("quality-gate")["checks"][-1]["status"] == "pass"

    repo.write({"cost.py": "SECONDS = 1.20\n"})
    slower = repo.run("performance-tester", paths=["test_speed.py"], against="HEAD")
    rows = [(row["name"], row["verdict"], row["ratio"]) for row in slower["benchmarks"]]
    assert rows == [("test_speed.py::test_parse", "slower", 1.2), ("test_speed.py::test_other", "unchanged", 1.0)]
    assert (slower["ok"], repo.status) == (False, " M cost.py\n")
    assert repo.run("quality-gate")["checks"][-1]["status"] == "fail"


def test_a_command_runs_in_each_revision_in_turn(repo, tmp_path):
    log = tmp_path / "log"
    repo.commit({"name": "old\n"})
    repo.write({"name": "new\n"})
    result = repo.run("performance-tester", command=["sh", "-c", 'cat name >> "$0"', str(log)], against="HEAD")
    runs = log.read_text(encoding="utf-8").split()
    assert runs[:6] == ["new", "old", "new", "old", "old", "new"]
    assert runs.count("old") == result["runs"] + 1


def test_what_cannot_be_timed_is_refused(repo):
    assert "exited with code 3" in repo.refusal("performance-tester", command="sh -c 'exit 3'")
    assert "without a shell" in repo.refusal("performance-tester", command="true && true")
    assert "either command or paths" in repo.refusal("performance-tester")
