"""A generation's measurements in words, for its episode."""

from collections.abc import Mapping, Sequence

from aqe.testgen.knowledge import Tally
from aqe.testgen.report import Uncovered


def reflection(tallies: Mapping[str, Tally]) -> str:
    best = sorted((item for item in tallies.items() if item[1].found), key=lambda item: -item[1].found)[:4]
    told = [f"{name} ({tally.found} from {tally.executions} tried)" for name, tally in best]
    return f"New branches and kills came from: {', '.join(told)}." if told else "Nothing new was reached."


def critique(tallies: Mapping[str, Tally], uncovered: Sequence[Uncovered]) -> str:
    wasted = [
        f"{name} ({tally.executions} tried)" for name, tally in tallies.items() if tally.executions and not tally.found
    ]
    missed = [f"line {gap.line} ({gap.condition[:60]})" for gap in uncovered[:3]]
    sentences = [f"Nothing came from: {', '.join(wasted)}."] if wasted else []
    return " ".join(
        sentences + ([f"{len(uncovered)} branches stayed uncovered, first {', '.join(missed)}."] if missed else [])
    )
