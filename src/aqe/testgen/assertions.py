"""Chooses what a test asserts: its evident result and effects, and whatever else it takes to kill its mutants."""

from collections import Counter
from collections.abc import Iterable

from aqe.testgen.cases import NONE, walk
from aqe.testgen.scripts import RESULT
from aqe.testgen.trials import Fact, Trial

MOST_ABOUT_ONE, MOST_EFFECTS = 3, 3
# A view that shows a whole object at once.
WHOLE = (
    "str({0})",
    "list({0})",
    "dict({0})",
    "sorted({0})",
    "{0}.getvalue()",
    "{0}.tolist()",
    "repr({0})",
    "[...{0}]",
    "{0}.toString()",
)
ONLY_IF_NEEDED = ("caplog", "error")


def chosen_facts(trial: Trial, mutants: Iterable[int]) -> list[Fact]:
    chosen = {trial.facts.index(fact) for fact in _evident(trial)}
    unexposed = [
        exposing for mutant in mutants if min(exposing := trial.kills[mutant]) >= 0 and chosen.isdisjoint(exposing)
    ]
    while unexposed:
        best = Counter(number for exposing in unexposed for number in exposing).most_common(1)[0][0]
        chosen.add(best)
        unexposed = [exposing for exposing in unexposed if best not in exposing]
    return [trial.facts[number] for number in sorted(chosen)]


def _evident(trial: Trial) -> list[Fact]:
    by_root: dict[str, list[Fact]] = {}
    for fact in trial.facts:
        if fact.new:
            by_root.setdefault(fact.root, []).append(fact)
    if trial.run.error:
        codes = [fact for fact in by_root.get("error", ()) if str(fact.subject.label).endswith(".code")]
        cleaning_up = [fact for fact in trial.facts if fact.relation == "called_with" and len(fact.expected.parts) == 1]
        return codes + [fact for fact in cleaning_up if "return_value" not in _path(fact)][-1:]
    result = _telling(by_root.pop(RESULT, []))
    returns_nothing = all(fact.expected == NONE and fact.subject.kind == "local" for fact in result)
    answered = tuple(node.label.partition("return_value")[0] for node in walk(trial.case) if node.kind == "stub")
    effects = []
    for root, facts in by_root.items():
        if root not in ONLY_IF_NEEDED:
            calls = [fact for fact in facts if fact.relation == "called_with" or "call_" in str(fact.subject.label)]
            # A call whose answer the code goes on to use is a query; the result already speaks for it.
            commands = [
                fact for fact in calls if _path(fact) not in answered and "return_value" not in _path(fact)
            ] or (calls if returns_nothing else [])
            effects += commands if calls else _telling(facts)
    return (effects[:MOST_EFFECTS] if returns_nothing and effects else result + effects[:MOST_EFFECTS]) or trial.facts[
        :1
    ]


def _telling(facts: list[Fact]) -> list[Fact]:
    whole = [fact for fact in facts if fact.subject.label in WHOLE and fact.subject.parts[0].kind == "local"]
    values = [fact for fact in facts if fact.relation != "isinstance"]
    contents = [fact for fact in values if "exists" not in str(fact.subject.label)]
    if whole and not whole[0].subject.label.startswith("repr"):
        return whole[:1]
    return (contents or values or facts)[:MOST_ABOUT_ONE]


def _path(fact: Fact) -> str:
    names = [str(node.label).removeprefix("{0}.") for node in walk(fact.subject) if node.kind == "form"]
    return "".join(f"{name}." for name in reversed(names) if not name.startswith("call_"))
