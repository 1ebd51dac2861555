"""`aqe learn`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aqe.cli.frame import Json, perform, say, table, typed_path

if TYPE_CHECKING:
    from aqe.models.learning import Experiment, Interval, Snapshot, Status, Transferred

GROUP = "learn"
commands = typer.Typer()

Agent = Annotated[str | None, typer.Option(help="A type such as test-gen, a spawn's id, or a name of your own.")]

CURVE_ROWS = 6
_EIGHTHS = " ▁▂▃▄▅▆▇█"


@commands.command()
def status(agent: Agent = None, as_json: Json = False) -> None:
    """Show what has been learned, with a learning curve."""
    from aqe.handlers import learning

    perform(learning.status, {"agent": agent}, as_json=as_json, show=_show_status)


@commands.command()
def compare(
    a: Annotated[str, typer.Argument(help="A strategy, or `learned` for the learned policy.")],
    b: Annotated[str, typer.Argument(help="The strategy to compare it with.")],
    agent: Agent = None,
    as_json: Json = False,
) -> None:
    """Compare two strategies on recorded outcomes."""
    from aqe.handlers import learning

    perform(learning.compare, {"a": a, "b": b, "agent": agent}, as_json=as_json, show=_show_experiment)


@commands.command()
def export(file: Path, agent: Agent = None, as_json: Json = False) -> None:
    """Write policies and learned values to a file, for another project."""
    from aqe.handlers import learning

    arguments = {"file": typed_path(file), "agent": agent}
    perform(learning.export, arguments, as_json=as_json, show=lambda done: say(f"Wrote {_contents(done)} to {file}."))


@commands.command("import")
def import_(file: Path, as_json: Json = False) -> None:
    """Merge an exported file into this project's learning."""
    from aqe.handlers import learning

    def show(done: "Transferred") -> None:
        say(f"This store already holds what is in {file}." if done.repeated else f"Merged {_contents(done)}.")

    perform(learning.import_, {"file": typed_path(file)}, as_json=as_json, show=show)


def _contents(done: "Transferred") -> str:
    return f"{done.q_values:,} Q-values ({', '.join(done.agents) or 'no agents'}) and {done.values:,} learned values"


def _show_status(status: "Status") -> None:
    if not status.tasks:
        say(f"{status.agent or 'This project'} has learned nothing yet. Try `aqe test generate FILE`, or `aqe demo`.")
        return
    table(
        ["Agent", "Tasks", "Experiences", "Success", "Exploration", "Reward gained (95% interval)"],
        (
            [
                agent.agent,
                f"{agent.tasks:,}",
                f"{agent.total_experiences:,}",
                f"{agent.success_rate or 0:.0%}",
                f"{agent.exploration_rate:.3f}",
                _interval(agent.improvement) if agent.improvement else "too few tasks to tell",
            ]
            for agent in status.agents
        ),
    )
    if len(status.curve) > 1:
        say(f"Mean reward of {status.agent}", "bold")
        say("\n".join(draw_curve(status.curve)) + "\n")
    for title, patterns in (("What works", status.patterns), ("What fails", status.failure_patterns)):
        if patterns:
            rows = (
                [p.pattern, p.usage_count, None if p.success_rate is None else f"{p.success_rate:.0%}"]
                for p in patterns
            )
            table(["Pattern", "Uses", "Success"], rows, title)
    if status.patterns_left_out:
        say(f"{status.patterns_left_out} more patterns are left out; `aqe patterns list` shows them.")
    for experiment in status.experiments:
        _show_experiment(experiment)


def draw_curve(curve: "Sequence[Snapshot]") -> list[str]:
    low, high = min(point.reward for point in curve), max(point.reward for point in curve)
    span, width = max(high - low, 0.1), max(1, 60 // len(curve))
    heights = [1 + round((point.reward - low) / span * (8 * CURVE_ROWS - 1)) for point in curve]
    labels = {CURVE_ROWS - 1: f"{low + span:+.2f}", 0: f"{low:+.2f}"}
    rows = [
        f"{labels.get(row, ''):>6} │"
        + "".join(_EIGHTHS[max(0, min(8, height - 8 * row))] * width for height in heights)
        for row in reversed(range(CURVE_ROWS))
    ]
    first = f"task {curve[0].tasks:,}"
    return [*rows, f"{'':8}{first}{curve[-1].tasks:>{max(width * len(curve) - len(first), 8)},}"]


def _show_experiment(experiment: "Experiment") -> None:
    say(f"{experiment.agent}: {experiment.summary}", "bold")
    counts = f"{experiment.samples_a:,} and {experiment.samples_b:,} outcomes; states compared: {experiment.states}"
    gap = f"{_interval(experiment.difference)} in reward, from " if experiment.difference else ""
    say(f"  {experiment.a} against {experiment.b}: {gap}{counts}.")


def _interval(interval: "Interval") -> str:
    return f"{interval.value:+.2f} ({interval.low:+.2f} to {interval.high:+.2f})"
