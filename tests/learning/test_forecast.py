import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aqe.learning.forecast import LOCAL, Forecast, Weight


def chance(forecast, *traits):
    return 1 / (1 + math.exp(-forecast.log_odds(traits)))


def test_it_learns_each_traits_rate_and_ignores_one_that_means_nothing():
    forecast, rng = Forecast({}), random.Random(0)
    for _ in range(20_000):
        kind, noise = rng.choice(["rich", "poor"]), rng.choice(["heads", "tails"])
        forecast.learn(["any", kind, noise], rng.random() < {"rich": 0.2, "poor": 0.02}[kind])
    for noise in ("heads", "tails"):
        assert chance(forecast, "any", "rich", noise) == pytest.approx(0.2, abs=0.03)
        assert chance(forecast, "any", "poor", noise) == pytest.approx(0.02, abs=0.01)


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.floats(0, 1)), max_size=30))
def test_adding_a_tasks_gains_gives_the_forecast_that_it_ended_with(outcomes):
    known = {"a": Weight(3.0, 10.0)}
    task = Forecast(known)
    for trait, reward in outcomes:
        task.learn([trait, LOCAL + trait], reward)
    for trait, (pull, evidence) in task.gains().items():
        before = known.get(trait, Weight())
        known = known | {trait: Weight(before.pull + pull, before.evidence + evidence)}
    assert set(known) <= set("abc")
    assert Forecast(known).log_odds("abc") == pytest.approx(task.log_odds("abc"))
