"""The search's choices follow the rewards that it has seen."""

import random
from collections import Counter
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqe.learning.qlearning import LearningConfig, Policy, QValue
from aqe.testgen.policy import Chooser, Rates, State

STRATEGIES = ("types", "operands", "mutate")
FRESH = State.of("comparison", 0, 0, 1)


def chooser(table=None):
    return Chooser(Policy(table or {}, 0.01, LearningConfig()), random.Random(0))


def share_of(strategy, choosing, state):
    return Counter(next(choosing.choices(state, STRATEGIES, Counter())) for _ in range(300))[strategy] / 300


@given(st.integers(0, 10**6))
def test_a_count_lies_within_the_bin_that_names_it(count):
    for name in State.of("flag", count, count, count)[1:]:
        least, _, most = name.removesuffix("+").partition("-")
        assert int(least) <= count <= (count if name.endswith("+") else int(most or least))


def test_a_strategy_that_pays_is_chosen_more_in_other_states_too():
    learner = chooser()
    for _ in range(10):
        learner.learn(FRESH, {strategy: float(strategy == "operands") for strategy in STRATEGIES}, None)
    other = State.of("flag", 2, 20, 1)
    assert share_of("operands", chooser(), other) < 0.4 < 0.7 < share_of("operands", learner, other)


def test_what_passing_often_means_for_one_kind_of_goal_carries_to_another():
    learner = chooser()
    for _ in range(20):
        learner.learn(FRESH, {"types": 1.0}, None)
        learner.learn(State.of("comparison", 0, 500, 1), {"types": 0.0}, None)
    assert learner.promise(State.of("flag", 0, 0, 1)) > 4 * learner.promise(State.of("flag", 0, 500, 1))


def test_stored_values_steer_the_first_choices_and_stay_as_they_were():
    stored = {str(FRESH): {"mutate": QValue(1.5, 30, 0.95)}}
    resumed = chooser(stored)
    assert share_of("mutate", resumed, FRESH) > 0.6
    resumed.learn(FRESH, {"mutate": 0.0}, None)
    assert stored == {str(FRESH): {"mutate": QValue(1.5, 30, 0.95)}}


def test_a_strategy_that_paid_in_the_stored_states_is_favoured_in_a_new_one():
    paid = {name: QValue(1.0 if name == "operands" else 0.02, 30, 0.95) for name in STRATEGIES}
    resumed = chooser({str(State.of("comparison", misses, 0, 1)): paid for misses in (0, 1, 2, 4, 10)})
    new = State.of("comparison", 0, 500, 8)
    assert share_of("operands", chooser(), new) < 0.4 < 0.55 < share_of("operands", resumed, new)
    assert resumed.habits.of("comparison", "types") == 1, "one that did not pay there may still pay here"


def test_a_strategy_that_keeps_failing_on_a_goal_gives_way_to_the_others():
    choosing = chooser()
    chosen = Counter(next(choosing.choices(FRESH, STRATEGIES, Counter(types=20))) for _ in range(300))
    assert 0 < chosen["types"] < 40


def test_each_choice_counts_as_a_try():
    tries = Counter(types=200)
    chosen = Counter(islice(chooser().choices(FRESH, STRATEGIES, tries), 60))
    assert chosen["types"] < 10
    assert tries == chosen + Counter(types=200)


@given(st.lists(st.tuples(st.floats(0, 2), st.floats(0, 5)), max_size=30), st.floats(0.5, 20))
def test_a_rate_is_all_its_rewards_over_all_its_efforts(steps, prior):
    rates = Rates(prior, lambda _: 0.2)
    for reward, effort in steps:
        rates.add("key", reward, effort)
    rewards, efforts = (sum(step[at] for step in steps) for at in (0, 1))
    assert rates["key"] == pytest.approx((rewards + 0.2 * prior) / (efforts + prior))
