"""The store agrees with a dictionary, whatever the order of stores, updates, forgets, expiries and reopenings."""

import contextlib
import json
import time

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from aqe.api import AgenticQE
from aqe.embedding.embedder import Embedder
from aqe.storage import integrity

SUBJECTS = ("invoice", "giraffe", "compiler", "harbour")
TEXTS = st.builds(
    "{} {}".format, st.sampled_from(SUBJECTS), st.sampled_from(["alpha", 'O\'Brien "beta"', "日本語 100%"])
)


def test_the_store_agrees_with_a_dictionary(engine, project, monkeypatch):
    real_time, skipped = time.time_ns, [0]
    monkeypatch.setattr(time, "time_ns", lambda: real_time() + skipped[0])
    embedder = Embedder()

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.texts, self.mortal, self.client = {}, set(), None
            self.reopen()
            with self.client.app.database.read() as connection:
                if leftovers := connection.exec_driver_sql("SELECT id FROM patterns").scalars().all():
                    self.client.forget(leftovers)

        @rule()
        def reopen(self):
            self.teardown()
            self.client = AgenticQE()
            vars(self.client.app)["embedder"] = embedder

        @rule(text=TEXTS, mortal=st.booleans())
        def store(self, text, mortal):
            stored = self.client.store_pattern(text, ttl=3600 if mortal else None)
            assert stored.created == (text not in self.texts.values())
            if stored.created and mortal:
                self.mortal.add(stored.id)
            elif not mortal:
                self.mortal.discard(stored.id)
            assert self.texts.setdefault(stored.id, text) == text

        @precondition(lambda self: self.texts)
        @rule(place=st.integers(0, 20), text=TEXTS)
        def update(self, place, text):
            key = list(self.texts)[place % len(self.texts)]
            (project / "row.jsonl").write_text(json.dumps({"id": key, "pattern": text}), encoding="utf-8")
            assert self.client.import_patterns(project / "row.jsonl").imported == (self.texts[key] != text)
            if self.texts[key] != text:
                self.mortal.discard(key)
            self.texts[key] = text

        @precondition(lambda self: self.texts)
        @rule(place=st.integers(0, 20))
        def forget(self, place):
            key = list(self.texts)[place % len(self.texts)]
            assert self.client.forget([key]).forgotten == [key]
            del self.texts[key]

        @rule()
        def expire(self):
            skipped[0] += 3601 * 10**9
            self.texts = {key: text for key, text in self.texts.items() if key not in self.mortal}

        @invariant()
        def holds_and_finds_exactly_what_the_dictionary_does(self):
            assert {each.id: each.pattern for each in self.client.list_patterns(limit=100).patterns} == self.texts
            for subject in SUBJECTS:
                recalled = {each.id: each.content for each in self.client.retrieve(subject, k=50).memories}
                assert recalled.items() <= self.texts.items()
                assert recalled.keys() >= {key for key, text in self.texts.items() if subject in text}

        def teardown(self):
            if self.client:
                with contextlib.closing(self.client):
                    assert all(check.ok for check in integrity.check(self.client.app.indexes))

    run_state_machine_as_test(Machine, settings=settings(max_examples=10, stateful_step_count=15))
