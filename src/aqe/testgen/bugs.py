"""Suspected bugs: accidents on fitting input, hangs, docstring examples that disagree, and broken round trips."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aqe.testgen.archive import Archive
from aqe.testgen.cases import (
    LITERALS,
    NUMBERS,
    Node,
    act_of,
    case_of,
    extended,
    from_json,
    holding,
    is_data,
    literal,
    replaced,
    size,
    walk,
)
from aqe.testgen.incidents import KEPT, Incidents
from aqe.testgen.lab import Lab, is_expected
from aqe.testgen.scripts import snake_case
from aqe.testgen.search import Budget
from aqe.testgen.shrinking import shrunk
from aqe.testgen.slots import Slot, matching, misfit, slots_of
from aqe.testgen.subject import Target
from aqe.testgen.trials import Failure, Run
from aqe.testgen.workers import TOO_SLOW, Message

ALWAYS_A_FAULT = {"UnboundLocalError", "NameError", "ReferenceError"}
FAULT_IF_INPUT_FITS = {
    "IndexError",
    "KeyError",
    "ZeroDivisionError",
    "AttributeError",
    "TypeError",
    "RecursionError",
    "StopIteration",
}
# A container that is asked for what it does not hold answers with these errors by convention.
LOOKING_UP = re.compile(
    r"__(get|set|del)item__|__next__|\b(pop|remove|peek|delete|discard|swap|shift|index)|(get|lookup|find)(_|$)"
)
INVERSES = [
    ("encode", "decode"), ("dumps", "loads"), ("to", "from"), ("serialize", "deserialize"), ("pack", "unpack"),
    ("compress", "decompress"), ("escape", "unescape"), ("quote", "unquote"), ("encrypt", "decrypt"),
    ("format", "parse"), ("stringify", "parse"),
]  # fmt: skip
MOST_ROUND_TRIPS, MODEST = 30, 1000


@dataclass(frozen=True)
class SuspectedBug:
    """`kind` is crash, hang, docstring or round-trip. `call` reproduces it."""

    kind: str
    function: str
    line: int | None
    call: str
    detail: str


def disagreements(lab: Lab, claims: Sequence[Message]) -> list[SuspectedBug]:
    """Docstring examples that are steadily wrong. The lab is told never to assert their results."""
    cases = [case_of(holding("step", number, from_json(node)) for number, node in claim["case"]) for claim in claims]
    bugs = []
    for claim, trial in zip(claims, lab.examine(cases), strict=True):
        steady = any(fact.subject.kind == "local" and fact.relation in ("==", "is") for fact in trial.facts)
        if steady and trial.places and not lab.subject.clock:
            lab.disputed.add(act_of(trial.case))
            detail = f"The docstring says {claim['documented']}, but the result is {claim['actual']}."
            bugs.append(SuspectedBug("docstring", claim["function"], claim["line"], lab.show(trial.case), detail))
    return bugs


class Suspicions:
    def __init__(self, lab: Lab, incidents: Incidents, budget: Budget) -> None:
        self._lab, self._subject, self._incidents, self._budget = lab, lab.subject, incidents, budget

    def crashes(self) -> Iterator[SuspectedBug]:
        for (name, line), similar in self._incidents.crashes.items():
            if line and name in ALWAYS_A_FAULT | FAULT_IF_INPUT_FITS:
                ranked = sorted(similar.values(), key=lambda found: size(found[0]))
                if found := next((pair for pair in ranked[: 20 * KEPT] if self._is_fault(*pair)), None):
                    yield self._crash(*found)

    def _crash(self, case: Node, run: Run) -> SuspectedBug:
        error = run.error
        assert error is not None

        def holds(cases: Sequence[Node]) -> list[bool]:
            runs = self._lab.run(cases) if self._budget.seconds_left > 0 else []
            return [
                bool(
                    r
                    and r.error
                    and (r.error.type, r.error.line) == (error.type, error.line)
                    and len(r.types) == len(c.parts) - 1
                    and self._is_fault(c, r)
                )
                for c, r in zip(cases, runs, strict=False)
            ]

        case = shrunk(case, self._subject, holds)
        run = self._lab.run([case])[0] or run
        target = self._subject.target_of(case.parts[-1])
        detail = f"{error.name}: {(run.error or error).message[:200]}"
        return SuspectedBug("crash", target.name if target else "", error.line, self._lab.show(case, run), detail)

    def _is_fault(self, case: Node, run: Run) -> bool:
        error, act = run.error, act_of(case)
        target, slots = self._subject.target_of(act), slots_of(case, self._subject)
        strays = misfit(slots, self._subject, run.improvised)
        if error is None or target is None or strays >= 1 or is_expected(error, target, strays):
            return False
        if error.name in ALWAYS_A_FAULT:
            return not strays
        if strays or error.origin != "own" or not self._is_ordinary(slots, act):
            return False
        return not _is_callers_mistake(error, target, slots)

    def _is_ordinary(self, slots: list[Slot], act: Node) -> bool:
        """Whether the types are known to be right: declared throughout, or seen to work with other values."""
        if any(
            s.node.kind == "form"
            and not any(p.kind == "ref" and ":" in p.label and "builtins" not in p.label for p in s.node.parts)
            for s in slots
        ):
            return False  # a stock function, an infinity, a bare object
        undeclared = [
            s
            for s in slots
            if len(s.path) > 2 and s.shape.name != "fixed" and (matching(s.shape, s.node) or s.shape).guessed
        ]
        earlier = any(slot.path[0] != slots[-1].path[0] and slot.node.kind not in ("str", "int") for slot in undeclared)
        return not undeclared or (self._incidents.usually_works(act) and not earlier)

    def hangs(self) -> Iterator[SuspectedBug]:
        for key, reasons in self._incidents.blocked.items():
            case = reasons.get(TOO_SLOW)
            if case is None or not key or self._budget.seconds_left < 0.5:
                continue
            case = _with_modest_numbers(case)
            slots = slots_of(case, self._subject)
            plain = all(node.kind not in ("mock", "patch", "form") for node in walk(case))
            takes_input = len(slots) > len(case.parts)
            if plain and takes_input and not misfit(slots, self._subject):
                (run,) = self._lab.run([case], patience=30)
                if run and run.stopped == TOO_SLOW:
                    name = self._subject.targets[key].name
                    yield SuspectedBug("hang", name, None, self._lab.show(case), "The call does not return.")

    def round_trips(self, archive: Archive) -> Iterator[SuspectedBug]:
        for forward in self._subject.own:
            for backward in self._subject.own:
                if _are_inverse(forward, backward) and self._budget.seconds_left > 0:
                    yield from self._round_trip(forward, backward, archive)

    def _round_trip(self, forward: Target, backward: Target, archive: Archive) -> Iterator[SuspectedBug]:
        acts = [
            act_of(t.case)
            for t in archive.by_target.get(forward.key, ())
            if t.writable and not t.run.error and not t.misfit
        ]
        calls = [act for act in acts if act.kind == "call" and len(act.parts) == 1 and is_data(act.parts[0].inner)]
        calls = sorted(dict.fromkeys(calls), key=size)[:MOST_ROUND_TRIPS]
        # What the decoder treats as special is where an encoder that does not escape it goes wrong.
        textual = [call for call in calls if call.parts[0].inner.kind == "str"][:1]
        calls += [replaced(call, (0, 0), literal(f"a{text}b")) for call in textual for text in backward.texts[:10]]
        accepted = self._lab.run([extended(case_of(()), call) for call in calls])
        calls = [call for call, run in zip(calls, accepted, strict=True) if run and not (run.error or run.stopped)]
        back = [Node("call", backward.key, (holding("arg", backward.parameters[0].name, call),)) for call in calls]
        cases = [
            extended(case_of(()), self._lab.language.round_trip(c.parts[0].inner, b))
            for c, b in zip(calls, back, strict=True)
        ]
        trials = [trial for trial in self._lab.examine(cases) if trial.repeats]
        good = [trial for trial in trials if any(fact.expected == literal(True) for fact in trial.facts)]
        kinds = {act_of(trial.case).parts[0].kind for trial in good}
        broken = [t for t in trials if t not in good and act_of(t.case).parts[0].kind in kinds]
        if broken and len(good) >= len(broken):
            error = broken[0].run.error
            detail = f"{backward.name} does not undo {forward.name} here, though it does for {len(good)} other values"
            yield SuspectedBug(
                "round-trip",
                backward.name,
                None,
                self._lab.show(broken[0].case),
                f"{detail} ({error.name})." if error else f"{detail}.",
            )


def _is_callers_mistake(error: Failure, target: Target, slots: list[Slot]) -> bool:
    given = [slot.node for slot in slots]
    if error.name in ("IndexError", "KeyError", "StopIteration") and LOOKING_UP.search(target.name):
        return True
    if error.name == "ZeroDivisionError":
        return bool(re.search("div|mod", target.method))
    if error.name == "KeyError":  # a key that the caller chose, or that the caller's mapping lacks
        chosen = any(
            error.message.strip("'").lower() in str(node.label).lower() for node in given if node.kind in LITERALS
        )
        return chosen or any(node.kind in ("dict", "mock", "file") for node in given)
    if error.name == "IndexError":
        if any(slot.node.kind == "dict" and slot.shape.guessed for slot in slots):
            return True  # a made-up structure, whose lists may be shorter than any real one's
        return "Replacement index" in error.message or any(
            re.search("ind(ex|ices)|idx|pos|^[ijk]$", slot.name) and slot.node.kind == "int" for slot in slots
        )
    if error.name in ("AttributeError", "TypeError"):
        # Nearly all of these come from an ill-suited argument. A None that the caller did not pass is the code's own.
        passed = any(slot.node.kind == "none" and (slot.shape.guessed or slot.name == "content") for slot in slots)
        mocked = any(node.kind == "mock" for node in given) and not any(node.kind == "none" for node in given)
        if re.search("required positional|left operand|format", error.message):
            return True
        if re.search("NoneType|undefined|null", error.message):
            return passed or mocked
        return any(node.kind not in ("str", "int", "float", "bool") for node in given[1:]) or any(
            s.shape.guessed for s in slots[1:]
        )
    return False


def _are_inverse(forward: Target, backward: Target) -> bool:
    if forward.receiver or backward.receiver or sum(p.required for p in backward.parameters) != 1:
        return False
    there, back = snake_case(forward.name), snake_case(backward.name)
    halves = there.split("_to_")
    swapped = [re.sub(rf"(?<![a-z]){one}(?![a-z])", other, there) for one, other in INVERSES]
    return there != back and (back in swapped or (len(halves) == 2 and back == "_to_".join(reversed(halves))))


def _with_modest_numbers(node: Node) -> Node:
    """A large number may only mean a long job, so it is cut down to its sign and its last digit."""
    if node.kind in NUMBERS and not abs(node.label) <= MODEST:
        return Node(node.kind, abs(node.label) % 10 * (1 if node.label > 0 else -1))
    return node.with_parts(map(_with_modest_numbers, node.parts))
