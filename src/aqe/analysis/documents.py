"""Reading JSON Schema and OpenAPI documents, and following their references."""

import json
import re
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

from aqe.errors import InputError

MAX_BYTES = 20 * 2**20
MAX_VALUES = 2_000_000
MAX_DEPTH = 100

Json = dict[str, Any]


class _Loader(yaml.CSafeLoader):
    """OpenAPI is YAML 1.2, in which NO, on, 12:30, 010 and a date are not what PyYAML's YAML 1.1 makes of them."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9]\d*)|0x[\da-fA-F]+",
    "float": r"[-+]?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)


def _load_yaml(text: str) -> Any:
    # libyaml's loader recurses in C, where deep nesting would end the process. Its parser does not.
    events = yaml.parse(text, _Loader)
    steps = (isinstance(e, yaml.CollectionStartEvent) - isinstance(e, yaml.CollectionEndEvent) for e in events)
    if any(depth > MAX_DEPTH for depth in accumulate(steps)):
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    return yaml.load(text, _Loader)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path.name} is larger than 20 MiB.", "Split it.")
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path.name} cannot be read: {error}.", "Give a text file in UTF-8.") from error


def parse_document(text: str, name: str) -> Json:
    """JSON or YAML as plain JSON values, with every reference inside the document, so that none is ever fetched."""
    try:
        loaded = json.loads(text) if text.lstrip().startswith("{") else _load_yaml(text)
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"{name} is not valid JSON or YAML: {str(error)[:300]}.", "Mend it.") from error
    if not isinstance(loaded, dict):
        raise InputError(f"{name} does not hold an object.", "Give a JSON Schema or an OpenAPI document.")
    level, seen = [loaded], 0
    for _ in range(MAX_DEPTH):
        below: list[Any] = []
        for node in level:
            if isinstance(node, dict) and isinstance(target := node.get("$ref"), str) and not target.startswith("#"):
                raise InputError(f"{name} refers to another file, {target[:200]}.", "Bundle it into one document.")
            below += node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
            if seen + len(below) > MAX_VALUES:  # A few YAML aliases can stand for billions.
                raise InputError(f"{name} holds more than {MAX_VALUES:,} values.", "Split it.")
        level, seen = below, seen + len(below)
    if level:
        raise InputError(f"{name} is nested more than {MAX_DEPTH} deep.", "Use $ref for the inner parts.")
    document: Json = json.loads(json.dumps(loaded, default=str, skipkeys=True))
    return document


def resolve(document: Json, node: Any, depth: int = 0) -> Json:
    """A node with its `$ref` followed and its `allOf` merged."""
    if not isinstance(node, dict):
        return {}
    if depth > MAX_DEPTH:
        raise InputError("A $ref leads back to itself.", "Mend the document.")
    parts = list(node.get("allOf", []))
    if isinstance(reference := node.get("$ref"), str):
        target: Any = document
        try:
            for step in unquote(reference).split("/")[1:]:
                target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"The reference {reference} leads nowhere.", "Mend the document.") from error
        parts.append(target)
    if not parts:
        return node
    merged: Json = {}
    own = {key: value for key, value in node.items() if key not in ("$ref", "allOf")}
    for part in [*(resolve(document, part, depth + 1) for part in parts), own]:
        for key, value in part.items():
            if key == "properties":
                earlier = merged.get(key, {})
                value = earlier | {n: {"allOf": [earlier[n], s]} if n in earlier else s for n, s in value.items()}
            elif key == "required" and isinstance(value, list):
                value = [*merged.get(key, []), *value]
            merged[key] = value
    return merged


def types_of(schema: Json) -> list[str]:
    """The types that a schema names, with OpenAPI 3.0's `nullable`; none if it allows any."""
    named = schema.get("type") or []
    named = [named] if isinstance(named, str) else list(named)
    return [*named, "null"] if named and schema.get("nullable") else named
