"""Names a test after the behaviour that it shows."""

import builtins
import itertools
import keyword
import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence

from aqe.testgen.cases import NUMBERS, Node, act_of, walk
from aqe.testgen.scripts import RESULT, snake_case
from aqe.testgen.subject import Subject
from aqe.testgen.trials import Trial

LONGEST = 66
SYMBOLS = {
    "==": "is", "!=": "is not", "<=": "at most", ">=": "at least", "<": "below", ">": "above", " -": " minus ",
    "===": "is", "!==": "is not", "&&": "and", "||": "or",
}  # fmt: skip
NOUNS = {
    "str": "text", "int": "a number", "float": "a number", "list": "a list", "dict": "a dict", "tuple": "a tuple",
    "set": "a set", "bool": "whether it holds", "bytes": "bytes", "function": "a function",
    "Double": "what it was given",
}  # fmt: skip
OPERATORS = {
    "eq": "equality", "ne": "inequality", "lt": "less than", "le": "at most", "gt": "greater than", "ge": "at least",
    "getitem": "indexing", "setitem": "item assignment", "delitem": "item deletion", "contains": "membership",
    "len": "length", "iter": "iteration", "bool": "truth", "enter": "context", "aenter": "context",
}  # fmt: skip
VERBS = {
    "add", "apply", "build", "calculate", "check", "compare", "compute", "convert", "count", "create", "decode",
    "delete", "determine", "encode", "extract", "fetch", "filter", "find", "format", "generate", "get", "insert",
    "join", "load", "make", "merge", "normalize", "parse", "raise", "read", "remove", "render", "replace", "return",
    "save", "send", "set", "sort", "split", "strip", "take", "turn", "update", "validate", "write", "yield",
}  # fmt: skip
TRAILING = {
    "a", "an", "the", "of", "to", "in", "for", "and", "or", "with", "by", "from", "is", "be", "if", "as", "that", "its",
    "not", "on", "at", "into", "than", "which", "when", "are", "must", "no", "got", "but",
}  # fmt: skip
OPPOSITES = {
    " is not ": " is ", " not in ": " in ", " is ": " is not ", " in ": " not in ", " at most ": " above ",
    " at least ": " below ", " below ": " at least ", " above ": " at most ",
}  # fmt: skip


class Namer:
    def __init__(self, subject: Subject, chosen: Sequence[Trial], taken: Sequence[str]) -> None:
        self._subject, self._taken = subject, set(taken)
        self._counts = Counter(place for trial in chosen for place in trial.places)

    def column(self, name: str, used: Container[str]) -> str:
        unusable = (
            keyword.iskeyword(name)
            or hasattr(builtins, name)
            or name in (*self._subject.names, "request", RESULT, "self")
        )
        base = f"given_{name}" if unusable or not name.isidentifier() else name
        return next(n for n in itertools.chain([base], (f"{base}_{k}" for k in itertools.count(2))) if n not in used)

    def words(self, trials: Sequence[Trial], body: Node) -> list[str]:
        """The test's name, as words: first the target's, then the behaviour's."""
        subject, outcome = self._title(trials[0]), self._outcome(trials, body)
        qualifiers = list(itertools.islice(self._qualifiers(trials), 8))
        options = [f"{outcome} {qualifier}" for qualifier in qualifiers]
        # Where the outcome says no more than the result's type, the docstring says it better.
        if not trials[0].run.error and outcome == self._by_type(trials[0]) and (summary := self._summary(trials[0])):
            plain = not any(qualifier.startswith(("with ", "after ")) for qualifier in qualifiers)
            alone = [summary] if plain and (len(trials) > 1 or not qualifiers) else []
            options = [*alone, *(f"{summary} {qualifier}" for qualifier in qualifiers[:2]), *options]
        if said := _message_words(trials):
            options.insert(
                sum(q.startswith("when ") and not q.endswith(" set") for q in qualifiers[:1]), f"raises {said}"
            )
        options.append(outcome)
        options += [f"{outcome} {a} {b}" for a, b in itertools.combinations(qualifiers, 2)]
        fitting = (o for o in options if len(subject) + len(o) <= LONGEST or o == outcome)
        for option in itertools.chain(fitting, (f"{outcome} case {n}" for n in itertools.count(2))):
            if (name := snake_case(f"{subject} {option}")) not in self._taken:
                self._taken.add(name)
                return [subject, _spoken(option)]
        raise AssertionError

    def _title(self, trial: Trial) -> str:
        if trial.target is None:
            return _spoken(next((self._subject.places[p].function for p in sorted(trial.places)), "module"))
        owner, _, member = trial.target.name.rpartition(".")
        member = OPERATORS.get(member.strip("_"), member) if member.startswith("__") else member
        return _spoken(f"{owner} {'setting ' if member.endswith('=') else ''}{member}")

    def _summary(self, trial: Trial) -> str:
        """The docstring's first sentence, if it starts with a verb and is short."""
        first = re.split(r"[.:;,(]\s|\n\n|\.$", trial.target.doc if trial.target else "")[0]
        verb, *rest = _spoken(re.sub(r":\w+:", "", first)).split() or [""]
        verb = verb if verb in VERBS else verb.removesuffix("s")
        third_person = verb[:-1] + "ies" if verb.endswith("y") else verb + ("es" if verb.endswith("ch") else "s")
        return f"{third_person} {' '.join(rest)}" if verb in VERBS and rest and rest[-1] not in TRAILING else ""

    def _outcome(self, trials: Sequence[Trial], body: Node) -> str:
        trial = trials[0]
        if error := trial.run.error:
            return (
                "exits"
                if error.name == "SystemExit"
                else f"{'passes on' if error.origin == 'mock' else 'raises'} {error.name}"
            )
        if trial.run.warning:
            return "warns"
        facts = [node for node in body.parts if node.kind == "fact"]
        roots = [next(n.label for n in walk(fact.parts[0]) if n.kind in ("local", "fixture")) for fact in facts]
        for fact, root in zip(facts, roots, strict=True):
            attribute = str(fact.parts[0].label).partition("{0}.")[2].partition("(")[0] if fact.parts[0].parts else ""
            if fact.label == "called_with" and RESULT not in roots:
                return f"calls {attribute.strip('_') or root}"
            if root != RESULT and RESULT not in roots:
                written = attribute in ("read_text", "exists")
                return (
                    "prints"
                    if root == "capsys"
                    else "changes the file"
                    if written
                    else f"updates {attribute or 'the ' + root}"
                )
        if trial.target and trial.target.drive:
            return "enters and leaves"
        if trial.target and trial.target.makes:
            return "is built"
        if facts and facts[0].parts[0].kind == "local" and facts[0].label != "isinstance":
            values = {f.expected for t in trials for f in t.facts if f.subject == facts[0].parts[0]}
            if len(values) == 1 and (value := _literal_words(facts[0].inner)):
                return f"returns {value}"
        return self._by_type(trial)

    def _by_type(self, trial: Trial) -> str:
        kind = trial.run.types[-1].rpartition(":")[2]
        if kind == "bool":
            return "tells true from false"
        if trial.run.drives[-1:] in (["list"], ["take"], ["async list"]):
            return "yields its items"
        noun = kind.rpartition(".")[2].lstrip("_")
        return f"returns {NOUNS.get(kind) or ('an ' if noun[:1] in 'AEIOU' else 'a ') + noun}"

    def _qualifiers(self, trials: Sequence[Trial]) -> Iterator[str]:
        """What sets these cases apart: a condition that only they meet, the calls before, the options given."""
        shared = frozenset.intersection(*(trial.own_places for trial in trials))
        places, target = self._subject.places, trials[0].target
        function = places[target.entry].function if target and target.entry >= 0 else ""
        rarest = sorted(shared, key=lambda place: (self._counts[place], -place))
        for place in [p for p in rarest if self._counts[p] <= len(trials) + 1 and places[p].function == function][:3]:
            repeats_error = trials[0].run.error and places[place].condition.endswith("raised")
            if not repeats_error and (condition := _condition_words(places[place].condition)):
                yield f"when {condition}"
        case, act = trials[0].case, act_of(trials[0].case)
        before = [self._subject.targets[s.inner.label] for s in case.parts[:-1] if s.inner.kind == "call"]
        if methods := list(dict.fromkeys(t.name.rpartition(".")[2].strip("_=") for t in before if not t.makes)):
            yield "after " + " and ".join(OPERATORS.get(method, method) for method in methods[-2:])
        if any(
            node.kind == "stub" and node.label.endswith("side_effect") and node.inner.kind == "form"
            for node in walk(case)
        ):
            yield "when a dependency fails"
        if act.kind == "call":
            target = self._subject.targets[act.label]
            if target.drive == "raise":
                yield "when the block fails"
            if options := [a.label for a in act.parts if not target.by_name[a.label].required]:
                yield "with " + " and ".join(options[:3])
            given = [(a.label, _literal_words(a.inner)) for a in act.parts if len(trials) == 1 and a.label != "self"]
            yield from (
                f"when {name} is {value}"
                for name, value in given
                if value in ("none", "empty", "zero", "true", "false", "negative")
            )
        helpers = (places[p] for p in rarest if self._counts[p] <= len(trials) and places[p].function != function)
        yield from (f"when {words}" for place in helpers if (words := _condition_words(place.condition)))


def _spoken(text: str) -> str:
    return snake_case(text).replace("_", " ")


def _message_words(trials: Sequence[Trial]) -> str:
    """The start that the cases' error messages share, without the values in it."""
    heads = {
        re.split(r"[:;(\n]|\. ", re.sub(r"'[^']*'|\"[^\"]*\"|\S*\d\S*", "", trial.message or ""))[0] for trial in trials
    }
    said = _clipped(heads.pop(), 6) if len(heads) == 1 else ""
    return said if " " in said else ""


def _clipped(text: str, most: int) -> str:
    words = [word for word in _spoken(text).split() if not word.isdigit() or len(word) < 5][:most]
    while words and words[-1] in TRAILING:
        words.pop()
    return " ".join(words)


def _literal_words(node: Node) -> str:
    if node.kind in ("none", "bool"):
        return str(node.label).lower()
    if node.kind == "ref":
        return str(node.label).rpartition(":")[2].rpartition(".")[2]
    if node.kind in NUMBERS:
        return "zero" if node.label == 0 else "negative" if node.label < 0 else ""
    if node.kind in ("str", "bytes", "list", "tuple", "dict", "set") and not (node.label or node.parts):
        return "empty"
    return node.label if node.kind == "str" and re.fullmatch(r"[A-Za-z][a-z _]{2,18}", node.label) else ""


def _condition_words(condition: str) -> str:
    """A simple condition in words; nothing for one that would not read."""
    if re.search(r" is called$|^this line|^the loop| has items$|^nothing is", condition):
        return ""
    negated = condition.startswith("not (") and condition.endswith(")")
    text = re.sub(r"\b(self|this)\.", "", condition[5:-1] if negated else condition)
    if text.startswith("not "):
        negated, text = not negated, text[4:]
    text = re.sub(r"isinstance\((\w+), ([\w.]+)\)", r"\1 is \2", text)
    text = re.sub(r"len\(([\w.]+)\)", r"\1 length", text)
    if re.search(r"[\[%*+/&]|\band\b|\bor\b|\(.+\)|(['\"])\W*\1", text.replace("&&", " and ")):
        return ""
    words = re.sub(
        "|".join(sorted(map(re.escape, SYMBOLS), key=len, reverse=True)), lambda m: f" {SYMBOLS[m[0]]} ", text
    )
    words = _spoken(words)
    flip = next((phrase for phrase in OPPOSITES if phrase in words), None)
    if len(re.findall("[<>=]=?", text)) > 1:
        return ""
    if flip is None and re.fullmatch(r"[\w.]+", text):
        words += " is not set" if negated else " is set"
    elif negated:
        words = words.replace(flip, OPPOSITES[flip], 1) if flip else f"not {words}"
    return words if len(words.split()) <= 6 else ""
