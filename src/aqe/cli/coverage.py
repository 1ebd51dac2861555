"""`aqe coverage`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aqe.cli.frame import Json, perform, say, table, typed_path

if TYPE_CHECKING:
    from aqe.models.analysis import Coverage, Covered

GROUP = "coverage"
commands = typer.Typer()


@commands.command("analyze")
def analyze(
    report: Annotated[Path | None, typer.Option(help="Read this report instead of running the tests.")] = None,
    changed_since: Annotated[str | None, typer.Option(metavar="REV", help="Only the lines changed since.")] = None,
    gaps_only: Annotated[bool, typer.Option("--gaps-only", help="Leave out the figures of each file.")] = False,
    limit: Annotated[int, typer.Option(help="How many gaps and files to list.")] = 10,
    as_json: Json = False,
) -> None:
    """Measure coverage, and list the gaps where a fault would do most harm."""
    from aqe.handlers.analysis import analyze_coverage

    arguments = {"report": typed_path(report), "changed_since": changed_since, "gaps_only": gaps_only, "limit": limit}
    perform(analyze_coverage, arguments, as_json=as_json, show=_show)


def _show(result: "Coverage") -> None:
    say(result.summary.partition("\n")[0], "bold")
    for note in result.notes:
        say(note, "yellow")
    if result.files:
        table(("File", "Lines", "Branches"), ((f.file, _ratio(f.lines), _ratio(f.branches)) for f in result.files))
    if result.gaps:
        rows = ((gap.risk, gap.file, gap.function, gap.uncovered, "; ".join(gap.reasons)) for gap in result.gaps)
        title = f"The riskiest {len(result.gaps)} of {len(result.gaps) + result.gaps_left_out} gaps"
        table(("Risk", "File", "Function", "Uncovered", "Why"), rows, title)
    for gap in result.gaps:
        for pattern in gap.suggestions:
            say(f"For {gap.function or gap.file}: {pattern.content}", "cyan")


def _ratio(covered: "Covered") -> str:
    return f"{covered.hit}/{covered.found}"
