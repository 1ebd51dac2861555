"""What a search asks of memory, and what it gives back."""

from collections import Counter
from collections.abc import Iterator, Sequence

from aqe.testgen import texts
from aqe.testgen.cases import TEXTS, Node, is_data, size
from aqe.testgen.knowledge import Lessons, Question, meanings
from aqe.testgen.scripts import snake_case
from aqe.testgen.search import Search
from aqe.testgen.subject import Shape, Subject
from aqe.testgen.trials import Trial

MOST_PER_NAME, MOST_CASES, MOST_INPUTS = 6, 300, 80
EVERYDAY = {*texts.WORDS, *texts.NUMERALS, *texts.EDGES, *(text for usual in texts.BY_NAME.values() for text in usual)}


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
    return Question(targets, list(filter(None, dict.fromkeys(inputs)))[:MOST_INPUTS])


def _names(name: str, shape: Shape) -> Iterator[str]:
    for option in shape.options():
        if option.kind in ("str", "bytes", "any", "list", "dict", "int", "float"):
            yield name
        if option.kind == "dict":
            for key, wanted in option.fields.items():
                yield from _names(key, wanted)


def of(search: Search, chosen: Sequence[Trial]) -> Lessons:
    by_people = [trial for trial in search.archive.trials if trial.origin in ("candidate", "project", "documented")]
    accepted = [trial for trial in (*by_people, *chosen) if trial.writable and not trial.run.error and not trial.misfit]
    values: dict[tuple[str, Node], None] = {}
    counts: Counter[str] = Counter()
    # The values that get furthest are the ones that passed validation.
    for trial in sorted(accepted, key=lambda trial: (trial.origin != "candidate", -len(trial.places))):
        for slot in trial.slots:
            for name in meanings(slot.name, slot.target) if slot.name and _is_particular(slot.node) else ():
                if counts[name] < MOST_PER_NAME and (name, slot.node) not in values:
                    values[name, slot.node] = None
                    counts[name] += 1
    useful = [*chosen, *search.archive.best.values(), *search.archive.killers.values()]
    cases = list(dict.fromkeys(trial.case for trial in useful))[:MOST_CASES]
    steps = search.steering.chooser.experiences()
    weights = {name: forecast.gains() for name, forecast in search.steering.forecasts.items()}
    return Lessons(steps, search.tallies, list(values), cases, dict(search.sources), weights)


def _is_particular(node: Node) -> bool:
    """Whether a value is one that the search would be unlikely to make up again."""
    if node.kind in TEXTS:
        return len(node.label) >= 3 and node.label not in EVERYDAY
    if node.kind == "int":
        return bool(abs(node.label) >= 10**4 and node.label % 100)
    return node.kind == "dict" and len(node.parts) > 1 and is_data(node) and size(node) < 40
