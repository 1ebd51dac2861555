"""Each cue keeps its heaviest values."""

import json
import random
from collections import Counter

from aqe.storage import precedents
from aqe.storage.precedents import KEPT_PER_CUE, add_precedents, load_precedents


def stored(store):
    with store.app.database.read() as connection:
        return {(cue, json.dumps(value)): weight for cue, value, weight in load_precedents(connection)}


def add(store, seen):
    with store.app.database.write() as connection:
        add_precedents(connection, [("size", ["int", number, []], cues, weight) for number, cues, weight in seen])


def test_weights_add_up_and_the_lightest_of_a_full_cue_go(store):
    rng, cues, expected = random.Random(0), ["not _", "_ < 0", "length", "größe"], Counter()
    for _ in range(12):
        seen = [
            (rng.randrange(60), rng.sample(cues, 2), rng.choice((0.25, 0.5, 1.0))) for _ in range(rng.randrange(30))
        ]
        add(store, seen)
        for number, own, weight in seen:
            expected.update({(cue, json.dumps(["int", number, []])): weight for cue in own})
        for cue in cues:
            ranked = sorted((-weight, key) for key, weight in expected.items() if key[0] == cue)
            for _, key in ranked[KEPT_PER_CUE:]:
                del expected[key]
        assert stored(store) == expected
    assert len(expected) == len(cues) * KEPT_PER_CUE


def test_a_full_table_sheds_its_lightest_tenth(store, monkeypatch):
    monkeypatch.setattr(precedents, "MOST_KEPT", 20)
    add(store, [(1, [f"cue {weight}"], weight) for weight in range(1, 21)])
    assert len(stored(store)) == 20
    add(store, [(1, ["one more"], 21)])
    assert sorted(stored(store).values()) == list(range(4, 22))
