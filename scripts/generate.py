"""Write the files that are made from the code: the tool and command references, and the plugin's manifest.

Run `uv run python scripts/generate.py` after changing an operation, a command or a hook. A test fails on drift.
"""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from importlib.metadata import metadata
from pathlib import Path
from typing import Any

import typer.main

from aqe import cli
from aqe.agents.lifecycle import AgentType
from aqe.app import App
from aqe.handlers import operations
from aqe.integrations.hooks import hook_groups
from aqe.integrations.setup import SERVER
from aqe.models.schemas import Schema, input_schema, output_schema
from aqe.settings import load_settings

ROOT = Path(__file__).parent.parent
NOTICE = "<!-- Made by scripts/generate.py. Edit the code, not this file. -->"
PLUGIN = "agentic-qe"


def tool_reference() -> Iterator[str]:
    yield f"# Tools\n\n{NOTICE}\n"
    yield "Arguments in **bold** are required. An unknown argument is an error. [Limits](limits.md) has the sizes.\n"
    for operation in operations().values():
        if operation.tool:
            notes = (
                " It changes nothing." * operation.read_only
                + " Over HTTP it needs `--allow-exec`." * operation.executes
            )
            yield f"## `{operation.name}`\n\n{operation.description}{notes}\n"
            yield from arguments(input_schema(operation.request))
            yield f"Returns {fields(output_schema(operation.result))}.\n"
    yield "## Inputs of `task_run`\n"
    with tempfile.TemporaryDirectory() as empty, contextlib.closing(App(load_settings(empty, {}))) as app:
        for kind in app.registry.types():
            if isinstance(kind, AgentType) and not kind.tool:
                yield f"### `{kind.name}`\n\n{kind.description}\n"
                yield from arguments(input_schema(kind.input))


def arguments(schema: Schema) -> Iterator[str]:
    yield "| Argument | Type | Default | Meaning |\n|---|---|---|---|"
    yield from argument_rows(schema, "")
    yield ""


def argument_rows(schema: Schema, prefix: str) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        shown = f"**`{prefix}{name}`**" if name in schema.get("required", ()) else f"`{prefix}{name}`"
        default = f"`{json.dumps(field['default'])}`" if "default" in field else ""
        meaning = field.get("description", "").replace("|", "\\|")
        yield f"| {shown} | {type_of(field)} | {default} | {meaning} |"
        yield from argument_rows(field, f"{prefix}{name}.")
        items = field.get("items", {})
        for item in items.get("anyOf", [items]):
            yield from argument_rows(item, f"{prefix}{name}[].")


def type_of(field: Schema) -> str:
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"])
    if "anyOf" in field:
        return "any" if len(field["anyOf"]) > 4 else " or ".join(map(type_of, field["anyOf"]))
    if "items" in field:
        return f"list of {type_of(field['items'])}"
    bounds = f", {field['minimum']:,} to {field['maximum']:,}" if field.keys() >= {"minimum", "maximum"} else ""
    return f"{field['type']}{bounds}"


def fields(schema: Schema) -> str:
    shown = []
    for name, field in schema.get("properties", {}).items():
        field = field.get("anyOf", [field])[0]
        inner = fields(field.get("items", field))
        shown.append(f"`{name}{'[]' * ('items' in field)}`" + (f" ({inner})" if inner else ""))
    return ", ".join(shown)


def command_reference() -> Iterator[str]:
    yield f"# Commands\n\n{NOTICE}\n"
    yield "A command exits 0 on success, 1 when a check fails, and 2 when it cannot do its work, as on bad input."
    yield "Paths are relative to the working folder. `aqe run TYPE` takes the"
    yield "[type's input](tools.md#inputs-of-task_run) as options: `budgetSeconds` is `--budget-seconds`.\n"
    yield from help_pages(typer.main.get_command(cli.build()), "aqe")


def help_pages(command: Any, name: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for word, child in sorted(command.commands.items()):
            yield from help_pages(child, f"{name} {word}")
    else:
        context = command.context_class(command, info_name=name, terminal_width=110, max_content_width=110)
        yield f"## `{name}`\n\n```text\n{command.get_help(context)}\n```\n"


def plugin_manifest() -> dict[str, Any]:
    package = metadata("agentic-qe")
    subagents = sorted((ROOT / "src/aqe/integrations/subagents").glob("*.md"))
    return {
        "name": PLUGIN,
        "version": package["Version"],
        "description": package["Summary"],
        "author": {"name": "Agentic QE"},
        "license": "MIT",
        "mcpServers": {SERVER: {"command": "uvx", "args": ["--from", "${CLAUDE_PLUGIN_ROOT}", "aqe", "serve"]}},
        "agents": [f"./{path.relative_to(ROOT).as_posix()}" for path in subagents],
        "hooks": hook_groups(f"plugin:{PLUGIN}:{SERVER}"),
    }


def generated() -> dict[Path, str]:
    return {
        ROOT / "docs/tools.md": "\n".join(tool_reference()),
        ROOT / "docs/cli.md": "\n".join(command_reference()),
        ROOT / ".claude-plugin/plugin.json": json.dumps(plugin_manifest(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
