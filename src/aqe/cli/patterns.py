"""`aqe patterns`: what is remembered."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aqe.cli.frame import Json, perform, say, table, typed_path

if TYPE_CHECKING:
    from aqe.models import memory as models

GROUP = "patterns"
commands = typer.Typer()

Domain = Annotated[str | None, typer.Option(help="A domain, such as debugging/backend.")]
Framework = Annotated[str | None, typer.Option(help="A test framework, such as pytest or jest.")]
Agent = Annotated[str | None, typer.Option(help="An agent's type or name.")]
Sort = Annotated[str, typer.Option(help="recent, confidence or usage.")]
Limit = Annotated[int, typer.Option(help="The most to show.")]


@commands.command("list")
def list_patterns(
    framework: Framework = None,
    domain: Domain = None,
    agent: Agent = None,
    kind: Annotated[
        str | None, typer.Option("--type", help="pattern, reasoning_memory, skill, strategy or failure_pattern.")
    ] = None,
    sort: Sort = "recent",
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """List stored patterns, distilled lessons and discovered strategies."""
    from aqe.handlers import memory

    arguments = {"framework": framework, "domain": domain, "agent": agent, "type": kind, "sort": sort, "limit": limit}
    perform(memory.list_patterns, arguments, as_json=as_json, show=show_list)


def show_list(result: "models.ListResult") -> None:
    if not result.patterns:
        say('No pattern matches. Add one with: aqe patterns add "TEXT"')
        return
    rows = (
        (
            each.id,
            each.type,
            each.heading + (" (superseded)" if each.superseded_by else ""),
            each.domain or each.framework,
            f"{each.confidence:.2f}",
            each.usage_count,
            None if each.success_rate is None else f"{each.success_rate:.0%}",
        )
        for each in result.patterns
    )
    table(("Id", "Type", "Pattern", "For", "Confidence", "Uses", "Success"), rows)
    if result.total > len(result.patterns):
        say(f"{len(result.patterns)} of {result.total:,}. Use --limit for more.", "dim")


@commands.command()
def search(
    query: Annotated[str, typer.Argument(help="A question, a task or an error.")],
    limit: Annotated[int | None, typer.Option("--limit", "-k", help="The most to show.")] = None,
    domain: Domain = None,
    agent: Agent = None,
    min_confidence: Annotated[float | None, typer.Option(help="From 0 to 1.")] = None,
    as_json: Json = False,
) -> None:
    """Find memories by meaning and by words."""
    from aqe.handlers import memory

    arguments = {"query": query, "k": limit, "domain": domain, "agent": agent, "min_confidence": min_confidence}
    perform(memory.retrieve, arguments, as_json=as_json, show=_show_recalled)


def _show_recalled(result: "models.RetrieveResult") -> None:
    for each in result.memories:
        status = f"  superseded by {each.superseded_by}" if each.superseded_by else ""
        say(f"{each.id}  score {each.score:.2f}  confidence {each.confidence:.2f}{status}", "dim")
        if not each.content.strip().startswith(each.title.removesuffix("...")):
            say(each.title, "bold")
        say(each.content + "\n")
    if not result.memories:
        say("No stored memory answers this.")
    show_notice(result.notice)


@commands.command()
def show(id: Annotated[str, typer.Argument(help="A memory's id.")], as_json: Json = False) -> None:
    """Show one memory, where it came from, and its links."""
    from aqe.handlers import memory

    perform(memory.show_pattern, {"id": id}, as_json=as_json, show=_show_one)


def _show_one(result: "models.ShowResult") -> None:
    memory = result.pattern
    if memory.title:
        say(memory.title, "bold")
    say("\n".join(filter(None, [memory.description, memory.pattern])) + "\n")
    status = f", superseded by {memory.superseded_by}" if memory.superseded_by else ""
    say(
        f"{memory.type} ({memory.origin}), confidence {memory.confidence:.2f}, {memory.usage_count} uses{status}", "dim"
    )
    if result.links:
        table(("Link", "Id", "Pattern"), ((link.relation, link.id, link.heading) for link in result.links))


@commands.command()
def add(
    text: Annotated[str, typer.Argument(help="What to remember.")],
    title: Annotated[str | None, typer.Option(help="A short name for it.")] = None,
    domain: Domain = None,
    framework: Framework = None,
    agent: Agent = None,
    confidence: Annotated[float | None, typer.Option(help="From 0 to 1; 0.7 by default.")] = None,
    ttl: Annotated[float | None, typer.Option(help="Seconds until it expires.")] = None,
    as_json: Json = False,
) -> None:
    """Remember something."""
    from aqe.handlers import memory

    arguments = {"pattern": text, "title": title, "domain": domain, "framework": framework, "agent_id": agent}
    arguments_with_figures = {**arguments, "confidence": confidence, "ttl": ttl}
    perform(memory.store_pattern, arguments_with_figures, as_json=as_json, show=_show_stored)


def _show_stored(result: "models.StoreResult") -> None:
    say(f"Stored as {result.id}." if result.created else f"Already stored as {result.id}.")
    if result.supersedes:
        say(f"It supersedes {', '.join(result.supersedes)}.")
    show_notice(result.notice)


@commands.command()
def forget(ids: Annotated[list[str], typer.Argument(help="The ids of memories.")], as_json: Json = False) -> None:
    """Delete memories."""
    from aqe.handlers import memory

    if perform(memory.forget, {"ids": ids}, as_json=as_json, show=_show_forgotten).not_found:
        raise typer.Exit(2)


def _show_forgotten(result: "models.ForgetResult") -> None:
    if result.forgotten:
        say(f"Forgot {', '.join(result.forgotten)}.")
    if result.not_found:
        say(f"No memory has the id {', '.join(result.not_found)}. `aqe patterns list` shows the ids.", "red")


@commands.command("import")
def import_patterns(
    file: Annotated[Path, typer.Argument(help="JSON Lines: the arguments of learn_store_pattern, one object a line.")],
    as_json: Json = False,
) -> None:
    """Read memories from a file. Importing it again doubles nothing."""
    from aqe.handlers import memory

    perform(memory.import_patterns, {"file": typed_path(file)}, as_json=as_json, show=_show_imported)


def _show_imported(result: "models.ImportResult") -> None:
    say(f"Imported {result.imported:,}; {result.already_present:,} already present.")
    show_notice(result.notice)


@commands.command()
def export(file: Annotated[Path, typer.Argument(help="The JSON Lines file to write.")], as_json: Json = False) -> None:
    """Write every memory to a file."""
    from aqe.handlers import memory

    perform(
        memory.export_patterns,
        {"file": typed_path(file)},
        as_json=as_json,
        show=lambda result: say(f"Wrote {result.exported:,} to {result.file}."),
    )


def show_notice(notice: str | None) -> None:
    if notice:
        say(notice, "yellow")
