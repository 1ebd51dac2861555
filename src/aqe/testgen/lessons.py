"""What a search asks of memory, and what it gives back."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from aqe.testgen import texts
from aqe.testgen.cases import TEXTS, Node, is_data, size
from aqe.testgen.conditions import read_condition
from aqe.testgen.knowledge import LONGEST_TEXT, REJECTED, Lessons, Question, meanings
from aqe.testgen.scripts import snake_case
from aqe.testgen.search import BY_PEOPLE, Search
from aqe.testgen.slots import Slot, slots_of, stub_name
from aqe.testgen.subject import Shape, Subject
from aqe.testgen.trials import Trial

MOST_FOUND, MOST_WRITTEN, MOST_CASES, MOST_INPUTS = 6, 60, 300, 80
EVERYDAY = {*texts.WORDS, *texts.NUMERALS, *texts.EDGES, *(text for usual in texts.BY_NAME.values() for text in usual)}
_RUNS = re.compile(r"(\d+)|([a-z]+|[A-Z][a-z]+)|[A-Z]{3,}|([^\x00-\x7f])+")


def question(subject: Subject, module: str) -> Question:
    inputs = [
        meaning
        for target in subject.targets.values()
        for parameter in target.parameters
        if parameter is not target.receiver
        for name in _names(parameter.name, parameter.shape)
        for meaning in meanings(name, target)
    ]
    targets = {}
    for target in subject.own:
        if names := [parameter.name for parameter in target.parameters if parameter is not target.receiver]:
            words = " ".join(
                snake_case(word).replace("_", " ") for word in (module.rpartition(".")[2], target.name, *names)
            )
            targets[target.key] = (
                f"{' '.join(dict.fromkeys(words.split()))}\n{target.doc.partition(chr(10))[0]}".strip()
            )
    cues = {cue for place in subject.places if place.condition for cue in read_condition(place.condition).cues}
    return Question(targets, list(filter(None, dict.fromkeys(inputs)))[:MOST_INPUTS], sorted(cues))


def _names(name: str, shape: Shape) -> Iterator[str]:
    for option in shape.options():
        if option.kind in ("str", "bytes", "any", "list", "dict", "int", "float"):
            yield name
        if option.kind in ("dict", "mock"):
            for key, wanted in option.fields.items():
                yield from _names(stub_name(key) if option.kind == "mock" else key, wanted)


def of(search: Search, chosen: Sequence[Trial]) -> Lessons:
    useful = [*chosen, *search.archive.best.values(), *search.archive.killers.values()]
    cases = list(dict.fromkeys(trial.case for trial in useful))[:MOST_CASES]
    steering = search.steering
    return Lessons(
        steps=steering.chooser.experiences(),
        strategies=search.tallies,
        guided=steering.guided,
        values=_values(search, chosen),
        cases=cases,
        sources=dict(search.sources),
        precedents=steering.turns.precedents(),
    )


def _values(search: Search, chosen: Sequence[Trial]) -> list[tuple[str, Node]]:
    """Best first: those of the cases that get furthest, and then one of each other layout that people wrote."""
    by_people = [trial for trial in search.archive.trials if trial.origin in BY_PEOPLE]
    accepted = [trial for trial in (*by_people, *chosen) if trial.writable and not trial.run.error and not trial.misfit]
    values: dict[str, dict[object, Node]] = defaultdict(dict)

    def keep(slots: Sequence[Slot], most: int, prefix: str = "") -> None:
        for slot in slots:
            node = slot.node
            for name in filter(None, meanings(slot.name, slot.target)) if _is_particular(node) else ():
                if len(kept := values[prefix + name]) < most:
                    is_by_layout = node.kind == "str" and len(kept) >= MOST_FOUND
                    kept.setdefault(_layout_of(node.label) if is_by_layout else node, node)

    for trial in sorted(accepted, key=lambda trial: (trial.origin != "candidate", -len(trial.places))):
        keep(trial.slots, MOST_FOUND)
    for case, is_accepted in search.examples.items():
        keep(slots_of(case, search.archive.subject), MOST_WRITTEN, "" if is_accepted else REJECTED)
    return list(dict.fromkeys((name, node) for name, kept in values.items() for node in kept.values()))


def _layout_of(text: str) -> str:
    """Numbers and words by their kind, and the marks between them as they are: "2024-W07" is "9-W9"."""
    return _RUNS.sub(lambda run: unicodedata.category(run[3]) if run[3] else "A9a"[run.lastindex or 0], text)


def _is_particular(node: Node) -> bool:
    """Whether a value is one that the search would be unlikely to make up again."""
    if node.kind in TEXTS:
        return 3 <= len(node.label) <= LONGEST_TEXT and node.label not in EVERYDAY
    if node.kind == "int":
        return bool(abs(node.label) >= 10**4 and node.label % 100)
    is_record = node.kind == "dict" and len(node.parts) > 1 and is_data(node) and size(node) < 40
    return is_record and any(_is_particular(entry.parts[0]) for entry in node.parts)
