import contextlib
import json
import random

import pytest

from aqe.app import App
from aqe.cli.learn import draw_curve
from aqe.errors import InputError
from aqe.handlers import learning
from aqe.learning.experiments import compare
from aqe.learning.qlearning import Step
from aqe.models.learning import Snapshot
from aqe.settings import load_settings
from tests.client import rows


def outcomes(rng, *arms):
    """Each arm is a state, an action, its chance of success and its number of tries."""
    steps = [Step(s, a, 1 if rng.random() < chance else -1) for s, a, chance, tries in arms for _ in range(tries)]
    return rng.sample(steps, len(steps))


@pytest.mark.parametrize(
    ("arms", "verdict"),
    [
        ([("s", "a", 0.9, 50), ("s", "b", 0.4, 50)], "a is better"),
        ([("s", "a", 1, 3), ("s", "b", 0, 3)], "not enough data"),
        ([("s", "a", 1, 50), ("t", "b", 0, 50)], "not enough data"),
        ([("s", "a", 0.6, 2000), ("s", "b", 0.6, 2000)], "no real difference"),
        # Overall a succeeds far more often, but only because it was given the easy tasks.
        (
            [("easy", "a", 0.8, 400), ("easy", "b", 1, 60), ("hard", "a", 0.1, 60), ("hard", "b", 0.4, 400)],
            "b is better",
        ),
    ],
)
def test_the_verdict_follows_the_evidence_within_each_state(arms, verdict):
    assert compare("me", outcomes(random.Random(1), *arms), "a", "b").verdict == verdict


@pytest.mark.parametrize("a", ["a", "learned"])
def test_equal_strategies_are_seldom_told_apart(a):
    rng = random.Random(2)
    arms = [(state, action, 0.6, 20) for state in "st" for action in "abc"]
    verdicts = [compare("me", outcomes(rng, *arms), a, "b").verdict for _ in range(400)]
    assert sum("better" in verdict for verdict in verdicts) <= 0.07 * 400


def teach(app, action, success, times, kind="ui"):
    for _ in range(times):
        state = {"contextFeatures": {"kind": kind}}
        learning.record.call(app, {"agent": "me", "state": state, "action": action, "outcome": {"success": success}})


def test_the_learned_policy_beats_a_fixed_strategy_and_status_shows_it(app, engine, aqe):
    for kind, winner in (("ui", "a"), ("db", "b")):
        for action in "ab":
            teach(app, action, action == winner, 12, kind)
    assert aqe.json("learn", "compare", "learned", "a")["difference"]["value"] == 1
    assert [state.actions[0].action for state in learning.policy.call(app, {"agent": "me"}).states] == ["b", "a"]
    shown = aqe("learn", "status", "--agent", "me").stdout
    assert "learned is better than a." in shown and "b keeps succeeding for kind db." in shown and "█" in shown
    assert "No agent has used" in aqe("learn", "compare", "x", "y", code=2).stderr


def test_the_curve_is_drawn_to_scale():
    lines = draw_curve([Snapshot(tasks=1, reward=-1), Snapshot(tasks=9, reward=1)])
    assert (lines[0], lines[5]) == (" +1.00 │" + " " * 30 + "█" * 30, " -1.00 │" + "▁" * 30 + "█" * 30)


def test_an_export_merges_by_counts_and_only_once(app, tmp_path):
    file = str(tmp_path / "learned.json")
    teach(app, "a", True, 3)
    learning.export.call(app, {"file": file})
    assert learning.import_.call(app, {"file": file}).repeated
    (tmp_path / "other").mkdir()
    with contextlib.closing(App(load_settings(tmp_path / "other"))) as other:
        teach(other, "a", False, 1)
        assert [learning.import_.call(other, {"file": file}).repeated for _ in range(2)] == [False, True]
        (value,) = learning.policy.call(other, {"agent": "me"}).states[0].actions
        assert (value.update_count, value.expected_reward) == (4, 0.5)
        assert value.q_value == pytest.approx((3 * 0.271 - 0.1) / 4)


def test_stores_that_keep_exchanging_exports_count_each_experience_once(app, tmp_path):
    def send(source, target):
        file = {"file": str(tmp_path / "learned.json")}
        learning.export.call(source, file)
        learning.import_.call(target, file)
        return rows(
            target, "SELECT tasks, l.successes, experiences, update_count, q.successes FROM learners l, q_values q"
        )

    (tmp_path / "other").mkdir()
    with contextlib.closing(App(load_settings(tmp_path / "other"))) as other:
        teach(app, "a", True, 3)
        assert send(app, other) == [(3, 3, 3, 3, 3)]
        teach(app, "a", True, 2)
        teach(other, "a", False, 1)
        assert send(app, other) == send(other, app) == send(app, other) == [(6, 5, 6, 6, 5)]


def test_a_large_import_does_not_hide_our_own_outcomes_from_an_experiment(app, project):
    teach(app, "a", True, 12)
    teach(app, "b", False, 12)
    learning.export.call(app, {"file": "learned.json"})
    content = json.loads((project / "learned.json").read_text(encoding="utf-8"))
    content["agents"]["me"]["qValues"][0]["experiences"]["0" * 16] = [50_000, 0]
    (project / "learned.json").write_text(json.dumps(content), encoding="utf-8")
    assert not learning.import_.call(app, {"file": "learned.json"}).repeated
    assert learning.compare.call(app, {"a": "a", "b": "b"}).verdict == "a is better"


def test_other_files_are_neither_imported_nor_overwritten(app, project):
    (project / "package.json").write_text('{"name": "shop"}', encoding="utf-8")
    with pytest.raises(InputError, match="is not an export"):
        learning.import_.call(app, {"file": "package.json"})
    with pytest.raises(InputError, match="is not an earlier export"):
        learning.export.call(app, {"file": "package.json"})
