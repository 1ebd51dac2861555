"""The `aqe` command. Each module here offers `commands`, and `GROUP` when they belong under a group."""

import gc
import importlib
import logging
import pkgutil
import sys

import typer

from aqe.errors import AqeError

GROUPS = {
    "test": "Generate tests, run them, and import their history.",
    "coverage": "Measure coverage and rank its gaps.",
    "learn": "See, compare and carry over what the agents have learned.",
    "patterns": "Store, search and forget patterns.",
    "reasoningbank": "Inspect and tidy the lessons drawn from past work.",
    "db": "Check, back up, restore and import the database.",
}


def build() -> typer.Typer:
    root = typer.Typer(
        name="aqe",
        help="Quality-engineering agents that do measured work and learn from it.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    groups = {name: typer.Typer(help=text, no_args_is_help=True) for name, text in GROUPS.items()}
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if hasattr(module, "commands"):
            (groups[module.GROUP] if hasattr(module, "GROUP") else root).add_typer(module.commands)
    for name, group in groups.items():
        root.add_typer(group, name=name)

    @root.callback()
    def options(_: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version.")) -> None:
        pass

    return root


def main() -> None:
    """Exit 0 on success, 1 on a failed check, and 2 when the command could not do its work."""
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    # What imports make is no garbage, and looking through it as they go and at the exit is a quarter of a command.
    gc.set_threshold(50_000)
    try:
        build()()
    except AqeError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("agentic-qe"))
        raise typer.Exit
