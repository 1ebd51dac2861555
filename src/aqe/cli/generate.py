"""`aqe test generate`."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aqe.cli.frame import Json, perform, say, table, typed_path

if TYPE_CHECKING:
    from aqe.models.generation import Generated

GROUP = "test"
commands = typer.Typer()

UNCOVERED_SHOWN = 8


@commands.command()
def generate(
    file: Annotated[Path, typer.Argument(help="A source file, or a folder of them.")],
    budget: Annotated[
        float | None, typer.Option(help="Seconds for each file; 10 unless --executions is given.")
    ] = None,
    executions: Annotated[int | None, typer.Option(help="Stop after this many calls, so that a run repeats.")] = None,
    output: Annotated[Path | None, typer.Option(help="The test file, if not the usual place.")] = None,
    seed: Annotated[int | None, typer.Option(help="Seed of the search.")] = None,
    framework: Annotated[str | None, typer.Option(help="pytest, jest or vitest, if not the detected one.")] = None,
    gaps_only: Annotated[bool, typer.Option("--gaps-only", help="Write only what the project's tests miss.")] = False,
    candidate: Annotated[list[str] | None, typer.Option(help="A call to try. May be repeated.")] = None,
    accept_changes: Annotated[
        bool, typer.Option("--accept-changes", help="Replace generated tests that now fail.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write tests by running the code, and verify them. Exits 1 if an earlier generated test now fails."""
    from aqe.handlers import generation

    arguments = {
        "target_file": typed_path(file),
        "budget_seconds": budget,
        "budget_executions": executions,
        "output_file": typed_path(output),
        "seed": seed,
        "framework": framework,
        "gaps_only": gaps_only,
        "candidates": candidate,
        "accept_changes": accept_changes,
    }
    result = perform(generation.generate, arguments, as_json=as_json, show=_show)
    if any(not change.replaced for change in result.changed_behaviour):
        raise typer.Exit(1)


def _show(result: "Generated") -> None:
    if result.modules:
        rows = [
            (m.file, m.test_file, m.tests, f"{m.branch_coverage:.0%}", f"{m.mutation_score:.0%}")
            for m in result.modules
        ]
        table(("Module", "Test file", "Tests", "Branches", "Mutants killed"), rows)
    say(result.summary, "bold")
    sections = {
        "Earlier tests that now fail": [
            f"{c.test}{' (replaced)' if c.replaced else ''}: {c.message}" for c in result.changed_behaviour
        ],
        "Suspected bugs": [
            f"{b.file}{f':{b.line}' if b.line else ''}: {b.detail}\n{textwrap.indent(b.call, '  ')}"
            for b in result.suspected_bugs
        ],
        "Not covered": [f"{u.file}:{u.line}: {u.condition}" for u in result.uncovered[:UNCOVERED_SHOWN]],
        "Skipped": [f"{s.name}: {s.reason}" for s in result.skipped],
        "Candidates": [f"{number}. {c.reason}" for number, c in enumerate(result.candidates, 1)],
        "Reused": [f"{r.what}: {r.found} found in {r.executions:,} executions" for r in result.reused]
        + [f"Pattern {p.id} ({p.title}): {p.found} found" for p in result.patterns_used],
    }
    if more := len(result.uncovered[UNCOVERED_SHOWN:]) + result.left_out.get("uncovered", 0):
        sections["Not covered"].append(f"and {more} more")
    for title, lines in sections.items():
        if lines:
            say(f"\n{title}", "bold")
            say(textwrap.indent("\n".join(lines), "  "))


SHOW = {"test-generator": _show}
