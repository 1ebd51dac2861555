import random

from hypothesis import given
from hypothesis import strategies as st

from aqe.analysis.ordering import FailureModel, Record, learn
from aqe.analysis.results import CaseResult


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
