"""The test generator's memory: what it is told before a search, and what is kept afterwards."""

import functools
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aqe.agents.lifecycle import Task
from aqe.models.generation import PatternUsed, Reused
from aqe.storage import fulltext
from aqe.storage import generation as sql
from aqe.storage.generation import LearnedValue
from aqe.storage.precedents import add_precedents, precedents_of
from aqe.storage.schema.generation import input_name_embeddings
from aqe.testgen.cases import Node, from_json, is_portable
from aqe.testgen.knowledge import LONGEST_TEXT, REJECTED, Knowledge, Lessons, Question, Remembered, Tally, values_in
from aqe.testgen.reflection import reflection

SIMILAR_NAMES, SIMILAR_FROM, VALUES_PER_INPUT, MOST_TEXTS = 3, 0.7, 60, 5000
SHORTEST_PART, PATTERNS_PER_FUNCTION, MOST_QUERIES = 4, 3, 40


class GeneratorMemory:
    def __init__(self, task: Task, source: str) -> None:
        self._task, self._source = task, source
        self._cases_from = source
        self._functions: list[str] = []
        self._titles: dict[str, str] = {}
        self._knowledge = Knowledge()

    def prepare(self) -> None:
        """Do the part of `recall` that is the same for any module, and start loading the model if it will be needed."""
        if self._task.policy.table:
            self._task.embedder.ready(0)
            _ = self._formats

    @functools.cached_property
    def _formats(self) -> dict[str, list[str]]:
        with self._task.database.read() as connection:
            texts = sql.best_texts(connection, MOST_TEXTS)
        return {text: names for text, names in texts.items() if len(text) <= LONGEST_TEXT}

    def recall(self, question: Question) -> Knowledge:
        task = self._task
        if not task.learning:
            return Knowledge(task.policy)
        self._functions = list(question.targets)[:MOST_QUERIES]
        with task.database.read() as connection:
            has_patterns, _ = fulltext.totals(connection)
            targets = [(name, question.targets[name]) for name in self._functions if has_patterns]
            for text in (*question.inputs, *(description for _, description in targets)):
                if task.embedder.problem is None:  # embedded on other threads while the rest is read
                    task.embedder.start(text)
            precedents: dict[str, dict[Node, float]] = defaultdict(dict)
            node_of = functools.cache(lambda text: from_json(json.loads(text)))  # many cues share a value
            for cue, text, weight in precedents_of(connection, question.cues):
                precedents[cue][node_of(text)] = weight
        cases = self._cases_of(self._source) or self._borrowed_cases()
        values = recall_values(task, question.inputs)
        hints = self._hints(targets)
        self._knowledge = Knowledge(task.policy, values, hints, cases, self._formats, dict(precedents))
        return self._knowledge

    def _borrowed_cases(self) -> list[Node]:
        """Those of the most similar episode whose functions are mostly here: the module has moved, or has a sibling."""
        if not self._task.policy.table:  # with nothing learned there is no episode, and no reason to wait for the model
            return []
        for episode in self._task.episodes:
            source, functions = episode.metadata.get("source", ""), episode.metadata.get("functions", ())
            is_same_language = Path(source).suffix == Path(self._source).suffix
            is_mostly_here = 2 * len({*functions} & {*self._functions}) > len(functions)
            if is_same_language and is_mostly_here and (cases := list(filter(is_portable, self._cases_of(source)))):
                self._cases_from = source
                return cases
        return []

    def _cases_of(self, source: str) -> list[Node]:
        with self._task.database.read() as connection:
            return [_restored(case) for case in sql.load_cases(connection, self._cases_id(source))]

    def _cases_id(self, source: str) -> str:
        return sql.cases_id(self._task.settings.project_key, source)

    def _hints(self, targets: Sequence[tuple[str, str]]) -> dict[str, list[Remembered]]:
        hints: dict[str, list[Remembered]] = defaultdict(list)
        for target, description in targets:
            for memory in self._task.bank.retrieve(description, k=PATTERNS_PER_FUNCTION).memories:
                self._titles[memory.id] = (memory.title or memory.content)[:100]
                hints[target] += [Remembered(value, memory.id) for value in values_in(memory.content, memory.metadata)]
        return dict(hints)

    def keep(self, lessons: Lessons, framework: str) -> None:
        if self._task.learning:
            with self._task.database.write() as connection:
                sql.credit_values(
                    connection, {key: found > 0 for key, found in lessons.sources.items() if key not in self._titles}
                )
                sql.add_values(connection, [LearnedValue(name, value) for name, value in lessons.values])
                add_precedents(connection, lessons.precedents)
                if lessons.cases:
                    text = f"Start {self._source} from its {len(lessons.cases)} useful cases. "
                    text += reflection(lessons.strategies)
                    key = self._cases_id(self._source)
                    sql.save_cases(connection, key, lessons.cases, text, self._task.agent, framework)

    def credits(self, lessons: Lessons) -> dict[str, bool]:
        """Whether each pattern helped. One that was merely not needed is left out, so that it loses nothing."""
        helped = {pattern.id: True for pattern in self.patterns_used(lessons) if pattern.found}
        if lessons.strategies.get("earlier cases", Tally()).found:
            helped[self._cases_id(self._cases_from)] = True
        return helped

    def for_episode(self) -> dict[str, object]:
        """What a later task needs to know of this one, to borrow its cases."""
        return {"source": self._source, "functions": self._functions}

    def patterns_used(self, lessons: Lessons) -> list[PatternUsed]:
        used = [
            PatternUsed(id=key, title=self._titles[key], found=found)
            for key, found in lessons.sources.items()
            if key in self._titles
        ]
        return sorted(used, key=lambda pattern: -pattern.found)

    def reused(self, lessons: Lessons) -> list[Reused]:
        known = self._knowledge
        values = {item.source for items in known.values.values() for item in items}
        lender = "the last run" if self._cases_from == self._source else self._cases_from
        parts = [
            (len(known.cases), f"cases from {lender}", lessons.strategies.get("earlier cases", Tally())),
            (len(values), "learned values", lessons.strategies.get("remembered", Tally())),
            (len(known.formats), "learned text formats", lessons.strategies.get("formats", Tally())),
            (len(set().union(*known.precedents.values())), "precedents", lessons.strategies.get("precedents", Tally())),
            (sum(map(len, known.policy.table.values())), "learned strategy values", lessons.guided),
        ]
        return [Reused(what=f"{what} ({count})", **tally._asdict()) for count, what, tally in parts if count]


def recall_values(task: Task, inputs: Sequence[str]) -> dict[str, list[Remembered]]:
    """For each input, the values learned under its name, under names that mean much the same, and under its parts."""
    with task.database.read() as connection:
        if not (known := sql.value_names(connection)):
            return {}
    index, words = task.indexes[input_name_embeddings], [name for name in known if len(name) >= SHORTEST_PART]
    names = {
        name: [
            name,
            *(match.id for match in index.similar(name, SIMILAR_NAMES, None, SIMILAR_FROM)),
            *reversed(name.split()),
            *sorted((word for word in words if word in name), key=len, reverse=True),
            REJECTED + name,
        ]
        for name in inputs
    }
    by_name: dict[str, list[Remembered]] = defaultdict(list)
    with task.database.read() as connection:
        for learned in sql.values_named(connection, sorted({name for similar in names.values() for name in similar})):
            by_name[learned.name].append(Remembered(from_json(learned.value), learned.id))
    found = {
        name: [item for other in dict.fromkeys(similar) for item in by_name[other]] for name, similar in names.items()
    }
    return {name: items[:VALUES_PER_INPUT] for name, items in found.items() if items}


def _restored(stored: Any) -> Node:
    """The store keeps a NUL as U+FFFD, which among bytes can stand for nothing else."""
    kind, label, parts = stored
    return Node(kind, label.replace("\ufffd", "\0") if kind == "bytes" else label, tuple(map(_restored, parts)))
