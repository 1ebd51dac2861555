"""`aqe reasoningbank`: the lessons drawn from past work."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from aqe.cli.frame import Json, perform, say, table
from aqe.cli.patterns import Agent, Domain, Limit, Sort, show_list, show_notice

if TYPE_CHECKING:
    from aqe.models import memory as memory_models
    from aqe.models import reasoning as models

GROUP = "reasoningbank"
commands = typer.Typer()


@commands.command()
def status(as_json: Json = False) -> None:
    """Count the memories, links and judged tasks."""
    from aqe.handlers import reasoning

    perform(reasoning.status, {}, as_json=as_json, show=_show_status)


def _show_status(result: "models.BankStatus") -> None:
    def counted(counts: dict[str, int]) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"

    consolidated = result.consolidated_at and datetime.fromtimestamp(result.consolidated_at / 1000)
    waiting = f" ({result.waiting_for_vectors:,} not yet embedded)" if result.waiting_for_vectors else ""
    rows = [
        ("Memories", counted(result.memories)),
        ("Superseded", result.superseded),
        ("Mean confidence", None if result.mean_confidence is None else f"{result.mean_confidence:.2f}"),
        ("Links", counted(result.links)),
        ("Judged tasks", counted(result.trajectories)),
        ("Judge", result.judge),
        ("Embedding model", result.embedding_model + waiting),
        ("Last consolidated", f"{consolidated:%Y-%m-%d %H:%M}" if consolidated else "never"),
    ]
    table(("ReasoningBank", ""), rows)
    show_notice(result.notice)


@commands.command("list")
def list_lessons(
    domain: Domain = None, agent: Agent = None, sort: Sort = "recent", limit: Limit = 20, as_json: Json = False
) -> None:
    """List the distilled lessons."""
    from aqe.handlers import memory

    arguments = {"type": "reasoning_memory", "domain": domain, "agent": agent, "sort": sort, "limit": limit}
    perform(memory.list_patterns, arguments, as_json=as_json, show=_show_lessons)


def _show_lessons(result: "memory_models.ListResult") -> None:
    if result.patterns:
        show_list(result)
    else:
        say("No lessons yet. They come from the hooks that `aqe init` sets up, and from reasoningbank_record.")


@commands.command()
def consolidate(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and change nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Merge duplicates, mark contradictions and prune stale lessons."""
    from aqe.handlers import reasoning

    def show(result: "models.ConsolidateResult") -> None:
        say(
            f"Compared {result.items_processed:,} new memories. Duplicates: {result.duplicates_found:,}."
            f" Contradictions: {result.contradictions_found:,}. Pruned: {result.items_pruned:,}."
            + (" Nothing was changed." if dry_run else "")
        )
        show_notice(result.notice)

    perform(reasoning.consolidate, {"dry_run": dry_run}, as_json=as_json, show=show)
