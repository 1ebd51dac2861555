"""The engine's two questions about a case: what does it do, and which mutants does it expose?"""

import functools
import time
from typing import Any

from . import probes
from .doubles import improvised
from .execute import CPU_SECONDS, FUEL, TOO_SLOW, Executor, Trial, compiled, watching_chance
from .loading import Subject

Message = dict[str, Any]

# What exposed a mutant, where it is not the check with that number.
OUTCOME, MESSAGE = -1, -2
MUTANT_SECONDS = 0.03


class Trials:
    def __init__(self, subject: Subject, executor: Executor) -> None:
        self._executor = executor
        self._mutants = subject.mutants
        self.places = [subject.instrumenter.place_of.get(mutant.node.serial, -1) for mutant in subject.mutants.all]

    def run(self, program: Message, request: Message) -> Message:
        """Run a case. `suspects` are the mutants among `request["mutants"]` that seem to change what it does."""
        source, executor = _source(program), self._executor
        patience = request.get("patience", 1)
        with executor.run(source, fuel=FUEL * patience, seconds=CPU_SECONDS * min(patience, 4)) as trial:
            reply = self._outcome(trial)
            reached = [m for m in request.get("mutants", ()) if self.places[m] in trial.hits]
            accident = reply.get("error", {}).get("origin", "raise") not in ("raise", "mock")
            if trial.stopped or (accident and request["demand"] is None):
                reached = []
            demand = request["demand"]
            if demand is not None and (len(reached) < len(request["mutants"]) or not set(demand) <= set(trial.hits)):
                reached = []
            original = self._behaviour(trial, program) if reached else None
        for mutant in reached:
            with self._mutants.active(mutant), executor.run(source, **_allowance(reply)) as changed:
                if self._mutants.breaks_import(mutant) or (
                    _exposes(changed) and self._behaviour(changed, program) != original
                ):
                    reply.setdefault("suspects", []).append(mutant)
                elif demand is not None:
                    break
        return reply

    def observe(self, program: Message, request: Message) -> Message:
        """Run a case, and also report its operands and its facts, each marked if the last step brought it about."""
        executor, probes.notes = self._executor, {}
        try:
            with watching_chance() as drawn, executor.run(_source(program)) as trial:
                notes, probes.notes = probes.notes, None
                reply = self._outcome(trial) | {"uses_cwd": executor.guard.used_cwd}
                facts = [] if trial.stopped else executor.facts(trial, program["watched"])
        finally:
            probes.notes = None
        before = []
        if program["setup"] and not trial.stopped:
            with executor.run(program["setup"]) as earlier:
                before, reply["setup_hits"] = executor.facts(earlier, program["watched"]), earlier.hits
        reply["facts"] = [(*fact, fact not in before) for fact in facts]
        reply["operands"] = [(site, *note) for site, kept in notes.items() for note in kept]
        return reply | {"chance": drawn[0], "changed": trial.changed}

    def judge(self, program: Message, request: Message) -> Message:
        """For each mutant that the program's checks expose, which of them do."""
        source, kills = _source(program), []
        deadline, tried = time.monotonic() + request["seconds"], 0
        for mutant in program["mutants"]:
            if time.monotonic() > deadline:
                break
            tried += 1
            with self._mutants.active(mutant), self._executor.run(source, **_allowance(program)) as trial:
                failing = self._failing(trial, program) if _exposes(trial) else []
            if self._mutants.breaks_import(mutant):
                failing = [OUTCOME]
            if failing:
                kills.append((mutant, failing))
        return {"kills": kills, "tried": tried}

    def _failing(self, trial: Trial, program: Message) -> list[int]:
        expected, error = program["error"], trial.error
        if trial.stopped or len(trial.types) != program["finished"] or (error is None) != (expected is None):
            return [OUTCOME]
        if expected and not isinstance(error, trial.scope["R"][expected["type"]]):
            return [OUTCOME]
        if program["warning"] and trial.warning != program["warning"]:
            return [OUTCOME]
        failing: list[int] = []

        def check() -> None:
            if expected and expected["message"] is not None and str(error) != expected["message"]:
                failing.append(MESSAGE)
            for number, source in enumerate(program["checks"]):
                try:
                    exec(compiled(source), trial.scope)
                except Exception:
                    failing.append(number)

        return [OUTCOME] if self._executor.attempt(check) else failing

    def _outcome(self, trial: Trial) -> Message:
        reply: Message = {
            "hits": trial.hits,
            "types": trial.types,
            "fuel": trial.fuel,
            "seconds": round(trial.seconds, 4),
        }
        if any(trial.drives):
            reply["drives"] = trial.drives
        if trial.stopped:
            reply["stopped"] = trial.stopped
        elif trial.error is not None:
            reply["error"] = self._executor.failure(trial)
        if improvised:
            reply["improvised"] = improvised[:50]
        if trial.warning:
            reply["warning"] = trial.warning
        return reply

    def _behaviour(self, trial: Trial, program: Message) -> object:
        if trial.stopped:
            return trial.stopped
        described: list[str] = []
        if trial.error is not None:
            self._executor.attempt(functools.partial(_describe, trial.error, described))
        return described, trial.warning, self._executor.facts(trial, program["watched"])


def _describe(error: BaseException, into: list[str]) -> None:
    into += [type(error).__name__, str(error)]


def _source(program: Message) -> str:
    return f"{program['setup']}\n{program['act']}"


def _allowance(original: Message) -> Message:
    """Far more than the original needed, yet little enough that an endless mutant costs a few milliseconds."""
    return {"fuel": 2000 + 20 * original["fuel"], "seconds": MUTANT_SECONDS + 10 * original["seconds"]}


def _exposes(trial: Trial) -> bool:
    """A mutant that the guard stopped might pass where there is no guard."""
    return trial.stopped in (None, TOO_SLOW, "runs out of memory")
