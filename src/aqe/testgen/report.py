"""What a generation tells its caller about the work that is left."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aqe.testgen.archive import Archive
from aqe.testgen.incidents import Incidents
from aqe.testgen.lab import Lab
from aqe.testgen.language import Verdict
from aqe.testgen.trials import Trial

# What a reader should know was never done for real, even where the function has tests.
EFFECT = re.compile("network|process|changes files|denied|standard input|secrets|ends the interpreter")


@dataclass(frozen=True)
class Uncovered:
    """A branch that no test takes: what must hold at `line`, and the call that came closest."""

    line: int
    function: str
    condition: str
    nearest_input: str | None


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


def uncovered(lab: Lab, archive: Archive, chosen: Sequence[Trial], verdict: Verdict) -> list[Uncovered]:
    """Those that a test comes up to are first, since they are the ones that a candidate can open."""
    places = lab.subject.places
    covered = archive.given_places.union(*(trial.places for trial in chosen))
    lines = {line for line, _ in verdict.missing}
    missing = [at for at, place in enumerate(places) if at not in covered and place.condition]
    missing = [at for at in missing if places[at].line in lines or places[at].condition.endswith(("raised", "called"))]
    found = []
    for at in sorted(missing, key=lambda at: places[at].parent not in covered):
        place = places[at]
        near = archive.by_place.get(at) or archive.by_place.get(place.parent) or ()
        nearest = min(near, key=lambda trial: (trial.misfit, _gap(trial, lab, place.parent), trial.cost), default=None)
        found.append(
            Uncovered(
                place.line,
                place.function,
                place.condition[:200],
                lab.show(nearest.case, nearest.run)[:400] if nearest else None,
            )
        )
    return found


def _gap(trial: Trial, lab: Lab, place: int) -> float:
    numeric = (
        o for o in trial.operands if lab.subject.comparisons[o.site] == place and isinstance(o.left, int | float)
    )
    return min((abs(o.left - o.right) for o in numeric if isinstance(o.right, int | float)), default=0.0)


def skipped(lab: Lab, archive: Archive, incidents: Incidents) -> Iterator[Skipped]:
    """The module's functions that have no test, or only tests with stand-ins, and why."""
    for target in lab.subject.own:
        blocked = [reason for reason in incidents.blocked.get(target.key, ()) if EFFECT.search(reason)]
        tested = target.entry in archive.covered or any(t.writable for t in archive.by_target.get(target.key, ()))
        if target.drive == "raise" or target.name.startswith("_"):
            continue
        if tested:
            if blocked:
                yield Skipped(
                    target.name,
                    f"Calls in which it {' or '.join(blocked)} were left out; its tests use mocks or other inputs.",
                )
        elif reasons := list(incidents.blocked.get(target.key, ())):
            yield Skipped(target.name, f"It {' or '.join(reasons)}.")
        elif any(not trial.repeats for trial in archive.by_target.get(target.key, ())):
            yield Skipped(target.name, "Its outcome differs from run to run.")
        elif target.key in incidents.last_error:
            yield Skipped(
                target.name,
                f"No call worked ({incidents.last_error[target.key]}). Send one in candidates.",
            )
        else:
            yield Skipped(target.name, "The budget ran out before a call worked. Raise it, or send one in candidates.")
