"""`aqe run`: any agent type, with options made from its input model."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from aqe.cli.frame import Json, open_app, perform, say, table, typed_path
from aqe.errors import InputError

commands = typer.Typer()

FILE_OPTIONS = {"report", "targetFile", "outputFile", "document", "previous", "source", "baselines"}


@commands.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, add_help_option=False)
def run(
    context: typer.Context,
    kind: Annotated[str | None, typer.Argument(metavar="TYPE", help="Leave it out to list the types.")] = None,
    as_json: Json = False,
    show_help: Annotated[bool, typer.Option("--help", "-h", help="Show the type's own options.")] = False,
) -> None:
    """Run an agent type, such as quality-gate. Exits 1 if its check fails."""
    from aqe.handlers import fleet

    with open_app() as app:
        found = fleet.status.call(app, {"type": kind})
    if kind is None:
        say("Usage: aqe run TYPE [OPTIONS]. `aqe run TYPE --help` shows a type's options.")
        table(["Type", "Its work"], ([entry.type, entry.description] for entry in found.types))
        return
    fields = (found.input_schema or {}).get("properties", {})
    if show_help:
        say(f"Usage: aqe run {found.types[0].type} [OPTIONS]\n\n{found.types[0].description}")
        rows = [
            [_option(name), _value(field), field.get("default"), field.get("description")]
            for name, field in fields.items()
        ]
        table(["Option", "Value", "Default", "Meaning"], [*rows, ["--json", "", None, "Print the result as JSON."]])
        return

    def show(result: Any) -> None:
        say(getattr(result, "summary", None) or result.model_dump_json(indent=2))

    options = read_options(context.args, fields)
    if "paths" in options:
        options["paths"] = [typed_path(Path(path)) for path in options["paths"]]
    for name in options.keys() & FILE_OPTIONS:
        options[name] = typed_path(Path(options[name]))
    arguments = {"type": kind, "input": options}
    if getattr(perform(fleet.run, arguments, as_json=as_json, show=show), "ok", True) is False:
        raise typer.Exit(1)


def read_options(words: Sequence[str], fields: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Read `--name value`, `--flag` and `--no-flag`. Bare words are `paths`. The model converts and checks values."""
    import argparse

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> Any:
            known = ", ".join(map(_option, fields)) or "none"
            raise InputError(f"{message[0].upper()}{message[1:]}.", f"The options are: {known}.")

    parser = Parser(add_help=False, allow_abbrev=False, argument_default=argparse.SUPPRESS)
    for name, field in fields.items():
        if field.get("type") == "boolean":
            parser.add_argument(_option(name), dest=name, action=argparse.BooleanOptionalAction)
        elif field.get("type") == "array":
            item = _json_or_text if field["items"].get("type") != "string" else str
            parser.add_argument(_option(name), dest=name, action="extend", nargs="+", type=item)
        else:
            parser.add_argument(_option(name), dest=name, type=_json_or_text if field.get("type") == "object" else str)
    if "paths" in fields:
        parser.add_argument("paths", action="extend", nargs="*")
    return vars(parser.parse_args(words))


def _json_or_text(word: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(word)
    return word


def _option(name: str) -> str:
    return "--" + "".join(f"-{letter.lower()}" if letter.isupper() else letter for letter in name)


def _value(field: Mapping[str, Any]) -> str:
    if "enum" in field:
        return "|".join(map(str, field["enum"]))
    kind: str = field.get("type", "string")
    return {"boolean": "", "array": "one or more", "object": "JSON"}.get(kind, kind)
