"""What breaks the clients of one OpenAPI document when a service moves to another."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from aqe.analysis.documents import Json, parse_document, resolve, types_of
from aqe.errors import InputError

READING = ("GET", "HEAD", "OPTIONS")
METHODS = (*READING, "POST", "PUT", "PATCH", "DELETE")
_PLACEHOLDER = re.compile(r"\{([^}]*)\}")
_PATH_OR_METHOD = re.compile(
    r"""(?<![^\s"'{,])(?:(/[^\s"']{0,500}?)|(get|head|options|post|put|patch|delete))["']? ?:(?![\w/])"""
)
_BOUNDS = {"minimum": 1, "minLength": 1, "minItems": 1, "maximum": -1, "maxLength": -1, "maxItems": -1}

Break = tuple[str, str]  # rule, what happened


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    definition: Json
    parameters: dict[tuple[str, str], Json]

    @property
    def label(self) -> str:
        return f"{self.method} {self.path}"


def parse_api(text: str, name: str) -> Json:
    document = parse_document(text, name)
    if not (document.keys() & {"openapi", "swagger"} and isinstance(document.get("paths"), dict)):
        raise InputError(f"{name} is not an OpenAPI document.", "It needs `openapi` or `swagger`, and `paths`.")
    return document


def operations_of(document: Json) -> dict[str, Operation]:
    """By method and path. What a path's placeholders are called is nothing to a client, so they go by position."""
    found = {}
    for path, entry in document["paths"].items():
        item, placeholders = resolve(document, entry), _PLACEHOLDER.findall(path)
        for method in METHODS:
            if not isinstance(definition := item.get(method.lower()), dict):
                continue
            parameters = {}
            for listed in [*(item.get("parameters") or []), *(definition.get("parameters") or [])]:
                parameter = resolve(document, listed)
                place, name = parameter.get("in", ""), str(parameter.get("name"))
                if place == "path" and name in placeholders:
                    name = str(placeholders.index(name))
                parameters[place, {"header": name.lower(), "body": ""}.get(place, name)] = parameter
            found[f"{method} {_PLACEHOLDER.sub('{}', path)}"] = Operation(method, path, definition, parameters)
    return found


def lines_of(text: str) -> dict[str, int]:
    """The line on which a document first names each path, and each operation by its label."""
    lines: dict[str, int] = {}
    path, line, counted = "", 1, 0
    for key in _PATH_OR_METHOD.finditer(text):
        line, counted = line + text.count("\n", counted, key.start()), key.start()
        path = key[1] or path
        lines.setdefault(key[1] or f"{key[2].upper()} {path}", line)
    return lines


def breaking_changes(old: Json, new: Json) -> Iterator[tuple[Operation, Break]]:
    now = operations_of(new)
    for key, before in operations_of(old).items():
        if key not in now:
            yield before, ("operation-removed", "was removed")
            continue
        for change in dict.fromkeys(_Comparison(old, new).of_operations(before, now[key])):
            yield now[key], change


@dataclass
class _Comparison:
    old: Json
    new: Json
    seen: set[tuple[object, object, bool]] = field(default_factory=set)
    kept: list[Any] = field(default_factory=list)  # An id is unique only while its object lives.

    def of_operations(self, before: Operation, after: Operation) -> Iterator[Break]:
        if _is_open(self.old, before) and not _is_open(self.new, after):
            yield "now-secured", "now needs authentication"
        for key, parameter in after.parameters.items():
            where, earlier = f"{key[0]} parameter {parameter.get('name')}", before.parameters.get(key)
            if parameter.get("required") and key[0] != "path" and not (earlier or {}).get("required"):
                yield "now-required", f"{where} is now required"
            if earlier:
                was, now = (each.get("schema", each) for each in (earlier, parameter))
                yield from self.of_schemas(was, now, where, sent=True)
        was = resolve(self.old, before.definition.get("requestBody"))
        now = resolve(self.new, after.definition.get("requestBody"))
        if now.get("required") and not was.get("required"):
            yield "now-required", "the request body is now required"
        yield from self.of_bodies(was, now, "request body", sent=True)
        responses = after.definition.get("responses") or {}
        for status, response in (before.definition.get("responses") or {}).items():
            if status in responses:
                was, now = resolve(self.old, response), resolve(self.new, responses[status])
                yield from self.of_bodies(was, now, f"response {status}", sent=False)
            elif status.startswith("2"):
                yield "response-removed", f"response {status} was removed"

    def of_bodies(self, was: Json, now: Json, where: str, *, sent: bool) -> Iterator[Break]:
        if "schema" in was:  # Swagger 2 has no media types here.
            yield from self.of_schemas(was["schema"], now.get("schema"), where, sent=sent)
        for media, body in (was.get("content") or {}).items():
            if media not in (content := now.get("content") or {}):
                yield "media-type-removed", f"{where} is no longer {media}"
            elif body:
                yield from self.of_schemas(body.get("schema"), (content[media] or {}).get("schema"), where, sent=sent)

    def of_schemas(self, before: Any, after: Any, where: str, *, sent: bool) -> Iterator[Break]:
        """What a client sends must still be accepted, and what it receives must be no more than it was promised."""
        if (pair := (_identity(before), _identity(after), sent)) in self.seen:
            return
        self.seen.add(pair)
        self.kept += [before, after]
        was, now = resolve(self.old, before), resolve(self.new, after)
        if any(schema.keys() & {"oneOf", "anyOf"} for schema in (was, now)):
            yield from self.of_alternatives(was, now, where, sent=sent)
            return
        produced, accepted = (was, now) if sent else (now, was)
        types = {*types_of(accepted), *(["integer"] if "number" in types_of(accepted) else [])}
        if types and types_of(produced) and not types.issuperset(types_of(produced)):
            yield "type-changed", f"{where} changed from {' or '.join(types_of(was))} to {' or '.join(types_of(now))}"
            return
        if "enum" in accepted and (more := [v for v in produced.get("enum", ["others"]) if v not in accepted["enum"]]):
            yield "enum-changed", f"{where} {'no longer takes' if sent else 'may now be'} {', '.join(map(str, more))}"
        if sent:
            yield from _tightened(was, now, where)
        fields, earlier = now.get("properties") or {}, was.get("properties") or {}
        for name in sorted(_required(accepted) - _required(produced)):
            if sent and not resolve(self.new, fields.get(name)).get("readOnly"):
                yield "now-required", f"{where}.{name} is now required"
            elif not sent and name in fields:
                yield "now-optional", f"{where}.{name} may now be missing"
        for name, schema in earlier.items():
            if name in fields:
                yield from self.of_schemas(schema, fields[name], f"{where}.{name}", sent=sent)
            elif now.get("additionalProperties") is False if sent else not resolve(self.old, schema).get("writeOnly"):
                yield "property-removed", f"{where}.{name} was removed"
        if "items" in was and "items" in now:
            yield from self.of_schemas(was["items"], now["items"], f"{where}[]", sent=sent)

    def of_alternatives(self, was: Json, now: Json, where: str, *, sent: bool) -> Iterator[Break]:
        """Each form that is produced needs a form that accepts it. Without one, the nearest says what is wrong."""
        olds, news = (schema.get("oneOf") or schema.get("anyOf") or [schema] for schema in (was, now))
        for form in olds if sent else news:
            pairs = [(form, other) for other in news] if sent else [(other, form) for other in olds]
            nearest: list[Break] | None = None
            for pair in pairs:
                trial = _Comparison(self.old, self.new, set(self.seen), self.kept)
                if not (breaks := list(trial.of_schemas(*pair, where, sent=sent))):
                    self.seen, nearest = trial.seen, []
                    break
                nearest = min(nearest or breaks, breaks, key=lambda found: (found[0][0] == "type-changed", len(found)))
            yield from nearest or []


def _identity(schema: Any) -> object:
    return schema["$ref"] if isinstance(schema, dict) and schema.keys() == {"$ref"} else id(schema)


def _tightened(was: Json, now: Json, where: str) -> Iterator[Break]:
    for bound, sign in _BOUNDS.items():
        earlier = was.get(bound, 0 if bound in ("minLength", "minItems") else None)
        if bound in now and (earlier is None or sign * (float(now[bound]) - float(earlier)) > 0):
            yield "limit-tightened", f"{where} now has {bound} {now[bound]}"
    for rule in ("pattern", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"):
        if now.get(rule, False) is not False and now[rule] != was.get(rule):
            yield "limit-changed", f"{where} now has {rule} {now[rule]}"


def _required(schema: Json) -> set[str]:
    return set(names) if isinstance(names := schema.get("required"), list) else set()


def _is_open(document: Json, operation: Operation) -> bool:
    schemes = operation.definition.get("security", document.get("security"))
    return not schemes or {} in schemes
