"""Runs cases in the two workers, and decides which of them could be tests."""

import contextlib
import math
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence

from aqe.runner.control import Control
from aqe.testgen.cases import NONE, Node, from_json
from aqe.testgen.language import Language
from aqe.testgen.scripts import RESULT, Script, lay_out
from aqe.testgen.slots import misfit, slots_of
from aqe.testgen.subject import Target
from aqe.testgen.trials import Fact, Failure, Operands, Run, Trial
from aqe.testgen.workers import REPLY_SECONDS, Message, Worker

# How libraries turn down a value of the right type. A module that lets these through is rejecting its input.
REJECTIONS = {"ValueError", "InvalidOperation", "FileNotFoundError"}
SIMPLE_TYPES = re.compile(r"builtins:(int|float|str|bytes|bool|list|tuple|dict|set)$")


class Lab(contextlib.AbstractContextManager["Lab"]):
    def __init__(self, language: Language, control: Control, *, timed: bool) -> None:
        self.language = language
        self.timed = timed
        self.executions = 0
        self.disputed: set[Node] = set()  # calls whose result may be a bug, and so is never asserted
        self.contested: frozenset[int] = frozenset()  # places of which the same holds
        with contextlib.ExitStack() as stack:
            self.worker = stack.enter_context(contextlib.closing(Worker(language.launch(twin=False), control)))
            self._twin = stack.enter_context(contextlib.closing(Worker(language.launch(twin=True), control)))
            self.subject = language.accept(self.worker.greeting())
            self._stack = stack.pop_all()
        self.worker.constants = self._twin.constants = {"clock": self.subject.clock}

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def script(self, case: Node, named: Container[str] | None = None) -> Script:
        return lay_out(case, self.subject, self.language.reserved, named)

    def show(self, case: Node, run: Run | None = None) -> str:
        return self.language.show(self.script(case, ()), run.drives if run else ())

    def run(
        self,
        cases: Sequence[Node],
        mutants: Sequence[int] = (),
        *,
        seconds: float = math.inf,
        mixed: bool = True,
        patience: int = 1,
        demand: Iterable[int] | None = None,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> list[Run | None]:
        """None stands for a case that was passed over: for lack of time, or after its like hung (unless `mixed`).

        With a `demand`, a case must reach those places and expose every mutant, so the worker stops at a miss.
        """
        programs = [self.language.program(self.script(case, None if mutants else ())) for case in cases]
        options: Message = {"mutants": list(mutants), "mixed": mixed, "patience": patience}
        options |= {"seconds": min(seconds, 1e6), "demand": None if demand is None else list(demand)}
        replies = self.worker.begin("run", programs, **options)
        meanwhile()
        return [None if "passed_over" in reply else Run.read(reply) for reply in replies()]

    def examine(self, cases: Sequence[Node], *, afresh: bool = False) -> list[Trial]:
        """Observe each case in both workers, and keep only what they agree on.

        `afresh` gives the twin a new process first, to show up cases that lean on state which earlier ones left.
        """
        programs = [self.language.program(self.script(case)) for case in cases]
        if afresh:
            self._twin.ask_once("restart", REPLY_SECONDS)
        twin_replies = self._twin.begin("observe", programs)
        replies = self.worker.ask("observe", programs)
        return [self._trial(*three) for three in zip(cases, replies, twin_replies(), strict=True)]

    def judge(self, trial: Trial, mutants: Iterable[int], seconds: float = math.inf) -> list[int]:
        """Try the trial's assertions on the mutants that it reaches, once each. Returns those that it kills."""
        mutants = list(mutants)
        fresh = [m for m in mutants if m not in trial.judged and self.subject.mutants[m] in trial.run.hits]
        if fresh and trial.writable:
            run = trial.run
            program = self.language.program(self.script(trial.case)) | {
                "checks": [self.language.check(fact) for fact in trial.facts],
                "error": run.error and {"type": run.error.type, "message": trial.message},
                "warning": run.warning,
                "finished": len(run.types),
                "fuel": run.fuel,
                "seconds": run.seconds,
            }
            self._judge(trial, program, fresh, min(seconds, 1e6))
        return [mutant for mutant in mutants if mutant in trial.kills]

    def _judge(self, trial: Trial, program: Message, mutants: list[int], seconds: float) -> None:
        (reply,) = self.worker.ask(
            "judge", [program | {"mutants": mutants}], wait=REPLY_SECONDS + len(mutants), seconds=seconds
        )
        if "stopped" in reply and len(mutants) > 1:  # one of them took the worker down
            for half in (mutants[: len(mutants) // 2], mutants[len(mutants) // 2 :]):
                self._judge(trial, program, half, seconds)
            return
        trial.judged.update(mutants[: reply.get("tried")])
        trial.kills.update(reply.get("kills", ()))

    def own_places(self, hits: frozenset[int], target: Target | None) -> frozenset[int]:
        homes, wanted = self.subject.homes, (-1, target.entry if target else -1)
        return frozenset(hit for hit in hits if hit < len(homes) and homes[hit] in wanted)

    def _trial(self, case: Node, reply: Message, twin_reply: Message) -> Trial:
        run, twin = Run.read(reply), Run.read(twin_reply)
        slots = slots_of(case, self.subject)
        target, strays = self.subject.target_of(case.parts[-1]), misfit(slots, self.subject, run.improvised)
        places = frozenset(hit for hit in run.hits & twin.hits if hit < len(self.subject.places))
        chance = reply.get("chance", False)
        repeats = (
            not (run.stopped or twin.stopped)
            and (run.types, run.error and run.error.type, run.warning)
            == (twin.types, twin.error and twin.error.type, twin.warning)
            and not (chance and run.error)
        )
        facts = _agreed(reply, twin_reply, run) if repeats else []
        error = run.error
        pinned = (
            error
            and twin.error
            and error.deliberate
            and error.name != "SystemExit"
            and error.portable
            and error.message == twin.error.message
        )
        expected = error is None or (len(run.types) == len(case.parts) - 1 and is_expected(error, target, strays))
        says_something = error is not None or run.warning is not None or any(fact.new for fact in facts)
        undisputed = case.parts[-1].inner not in self.disputed and places.isdisjoint(self.contested)
        return Trial(
            case=case,
            run=run,
            target=target,
            slots=slots,
            misfit=strays,
            places=places,
            own_places=self.own_places(places, target).difference(
                reply.get("setup_hits", ()) if case.parts[1:] else ()
            ),
            facts=facts,
            operands=[Operands(*note) for note in reply.get("operands", ())],
            message=error.message if error and pinned else None,
            changed=reply.get("changed", []),
            uses_cwd=reply.get("uses_cwd", False),
            writable=repeats and expected and says_something and undisputed,
            repeats=repeats,
            seconds=min(run.seconds, twin.seconds) if self.timed else 0,
        )


def is_expected(error: Failure, target: Target | None, strays: float) -> bool:
    """Whether a test may require this error: it was meant, or it is the usual or documented answer to such input."""
    if error.deliberate:
        return True
    documented = target is not None and error.name in target.doc
    return not strays and (documented or not REJECTIONS.isdisjoint(error.bases)) and "unpack" not in error.message


def _agreed(reply: Message, twin_reply: Message, run: Run) -> list[Fact]:
    result = Node("local", RESULT)
    ours, theirs = (
        [Fact(r, from_json(s), from_json(e), new) for r, s, e, new in each["facts"]] for each in (reply, twin_reply)
    )
    confirmed = {fact[:3] for fact in theirs}
    facts = [
        f
        for f in ours
        if f[:3] in confirmed and (not reply["chance"] or f.relation == "isinstance" or f.expected == NONE)
    ]
    for one, other in zip(ours[:1], theirs[:1], strict=False):
        kinds = {part.kind for part in one.expected.parts}
        shuffled = (
            one != other
            and one.subject == result
            and one.expected.kind in ("list", "tuple")
            and kinds in ({"str"}, {"int"})
        )
        if shuffled and Counter(one.expected.parts) == Counter(other.expected.parts):
            facts.append(
                Fact(
                    "==",
                    Node("form", "sorted({0})", (result,)),
                    Node("list", None, tuple(sorted(one.expected.parts))),
                    True,
                )
            )
    if run.error is None and all(fact.root != RESULT for fact in facts) and SIMPLE_TYPES.match(run.types[-1]):
        facts.append(Fact("isinstance", result, Node("ref", run.types[-1]), True))
    return facts
