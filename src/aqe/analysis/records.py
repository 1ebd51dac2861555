"""Valid, boundary and invalid records for a JSON Schema. A validator confirms that each is what it is said to be."""

import math
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from fractions import Fraction
from typing import Any

from faker import Faker
from jsonschema import Draft202012Validator, FormatChecker, validators
from rstr.xeger import Xeger

from aqe.analysis.documents import Json, resolve, types_of
from aqe.errors import InputError

ATTEMPTS = 60
OPTIONAL_DEPTH = 3
MAX_DEPTH = 12
MAX_LENGTH = 10_000
SPREAD = 100_000
_EPOCH = datetime(2024, 1, 1)
_FAKES = {
    **{name: name for name in ("email", "first_name", "last_name", "city", "country", "company", "iban", "url")},
    **{name: name for name in ("ipv4", "ipv6", "hostname", "state", "name")},
    **dict.fromkeys(("phone", "telephone", "phone_number"), "msisdn"),
    **dict.fromkeys(("zip", "postal_code", "postcode"), "postcode"),
    **dict.fromkeys(("description", "comment", "title"), "sentence"),
    "address": "street_address",
    "currency": "currency_code",
    "uri": "url",
    "username": "user_name",
    "uuid": "uuid4",
}
_CATEGORIES = {"L": "A-Za-z", "Lu": "A-Z", "Ll": "a-z", "N": "0-9", "Nd": "0-9", "Z": " ", "Zs": " "}
_PATTERN_PART = re.compile(r"\\p\{\w+\}|\\.|\[(?:\\.|[^\]\\])*\]|\(\?<(?=\w)")
_MOMENTS = {"date": "%Y-%m-%d", "date-time": "%Y-%m-%dT%H:%M:%SZ", "time": "%H:%M:%SZ"}


def as_json_schema(node: Any) -> Any:
    """OpenAPI 3.0's `nullable`, and the boolean exclusive bounds of it and of draft 4, in today's words."""
    if isinstance(node, list):
        return [as_json_schema(item) for item in node]
    if not isinstance(node, dict):
        return node
    schema = {key: as_json_schema(value) for key, value in node.items()}
    if schema.get("nullable") is True and isinstance(schema.get("type"), str):
        schema["type"] = types_of(schema)
    if isinstance(schema.get("pattern"), str):
        schema["pattern"] = _PATTERN_PART.sub(_for_python, schema["pattern"])
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(flag), bool) and schema.pop(flag) and bound in schema:
            schema[flag] = schema.pop(bound)
    return schema


def _for_python(part: re.Match[str]) -> str:
    """Python has no Unicode categories, so the common ones are narrowed to their ASCII part."""
    if part[0] == "(?<":
        return "(?P<"
    text = re.sub(r"\\p\{(\w+)\}", lambda found: _CATEGORIES.get(found[1], found[0]), part[0])
    return f"[{text}]" if part[0].startswith("\\p") else text


class Maker:
    """Values for the schemas of one document. `known` has values to try first, by the name of their field."""

    def __init__(self, document: Json, seed: int, known: Mapping[str, Sequence[Any]], words: Callable[[str], str]):
        self.document, self.words = document, words
        self.random = random.Random(seed)
        self.fake = Faker()
        self.fake.seed_instance(seed)
        self.unused = {name: list(values) for name, values in known.items()}
        self.reused = 0
        dialect = validators.validator_for(document, Draft202012Validator)
        # Draft 4's own words for bounds were replaced above.
        dialect = Draft202012Validator if "draft-04" in str(document.get("$schema")) else dialect
        self._validator = dialect({k: v for k, v in document.items() if k != "$schema"}, format_checker=FormatChecker())

    def fits(self, schema: Json, value: Any) -> bool:
        return bool(self._validator.evolve(schema=schema).is_valid(value))

    def valid(self, schema: Json, name: str, depth: int = 0) -> Any:
        waiting = self.unused.get(self.words(name), []) if depth else []
        for at, value in enumerate(waiting):
            if value is not None and self.fits(schema, value):
                self.reused += 1
                return waiting.pop(at)
        for _ in range(ATTEMPTS if depth <= MAX_DEPTH else 0):
            if self.fits(schema, value := self._draw(resolve(self.document, schema), name, depth)):
                return value
        raise InputError(f"No valid value was found for {name}.", "Check that its rules agree, or give it `examples`.")

    def variants(self, schema: Json, record: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
        """The record with one thing changed, on or just past a limit, and what that is."""
        schema = resolve(self.document, schema)
        yield from _edges(schema, record)
        if isinstance(record, dict) and depth < OPTIONAL_DEPTH:
            for name in record:
                yield f".{name} is missing", {key: value for key, value in record.items() if key != name}
                for why, value in self.variants(schema.get("properties", {}).get(name, {}), record[name], depth + 1):
                    yield f".{name}{why}", record | {name: value}
            if schema.get("additionalProperties") is False:
                yield " has an unknown field", record | {"unknown field": 1}
        elif isinstance(record, list) and record and depth < OPTIONAL_DEPTH:
            for why, value in self.variants(schema.get("items", {}), record[0], depth + 1):
                yield f"[0]{why}", [value, *record[1:]]

    def _draw(self, schema: Json, name: str, depth: int) -> Any:
        if "const" in schema:
            return schema["const"]
        if schema.get("enum"):
            return self.random.choice(schema["enum"])
        if (examples := examples_of(schema)) and self.random.random() < 0.2:
            return self.random.choice(examples)
        if forms := schema.get("oneOf") or schema.get("anyOf"):
            rest = {key: value for key, value in schema.items() if key not in ("oneOf", "anyOf")}
            if depth >= OPTIONAL_DEPTH and {"type": "null"} in forms:
                return None
            return self._draw(resolve(self.document, {"allOf": [rest, self.random.choice(forms)]}), name, depth)
        implied = "object" if "properties" in schema else "array" if "items" in schema else "string"
        match self.random.choice([kind for kind in types_of(schema) if kind != "null"] or [implied]):
            case _ if types_of(schema) == ["null"]:
                return None
            case "object":
                fields, needed = schema.get("properties", {}), schema.get("required", [])
                optional = [n for n in fields if depth < OPTIONAL_DEPTH and self.random.random() < 0.9]
                chosen = [n for n in dict.fromkeys([*fields, *needed]) if n in needed or n in optional]
                return {n: self.valid(fields.get(n, {}), n, depth + 1) for n in chosen if fields.get(n) is not False}
            case "array":
                least = schema.get("minItems", 0)
                count = min(max(least, self.random.randint(1, 2) * (depth < OPTIONAL_DEPTH)), MAX_LENGTH)
                items = schema.get("items", {})
                slots = items if isinstance(items, list) else schema.get("prefixItems") or [items] * count
                return [self.valid(slot, name, depth + 1) for slot in slots[: schema.get("maxItems")]]
            case "integer" | "number":
                step = _step(schema)
                low, high = _range(schema, step)
                high = max(low or 0, 0) + SPREAD if high is None else high
                low = (1 if high > 0 else high - SPREAD) if low is None or (low < 0 and high > SPREAD) else low
                return _number(self.random.randint(low, max(low, min(low + SPREAD, high))) * step)
            case "boolean":
                return self.random.random() < 0.5
        return self._text(schema, name)

    def _text(self, schema: Json, name: str) -> str:
        if pattern := _MOMENTS.get(schema.get("format", "")):
            return (_EPOCH + timedelta(seconds=self.random.randrange(10**8))).strftime(pattern)
        words = self.words(name).split() or [""]
        names = (schema.get("format", ""), "_".join(words[-2:]), words[-1])
        text = str(getattr(self.fake, next((_FAKES[n] for n in names if n in _FAKES), "bs"))())
        text = text[: schema.get("maxLength")].ljust(min(schema.get("minLength", 0), MAX_LENGTH), "x")
        if "pattern" in schema and not re.search(schema["pattern"], text):
            return str(Xeger(self.random).xeger(schema["pattern"]))
        return text


def examples_of(schema: Json) -> list[Any]:
    listed = schema.get("examples")
    return [*(listed if isinstance(listed, list) else []), *([schema["example"]] if "example" in schema else [])]


def _step(schema: Json) -> Fraction:
    return Fraction(str(schema.get("multipleOf", 1 if "integer" in types_of(schema) else 0.01)))


def _range(schema: Json, step: Fraction) -> tuple[int | None, int | None]:
    """The least and the greatest valid number, in steps."""
    limits = {key: Fraction(str(value)) / step for key, value in schema.items() if key.lower().endswith("imum")}
    lows = [math.ceil(v) if k == "minimum" else math.floor(v) + 1 for k, v in limits.items() if "min" in k.lower()]
    highs = [math.floor(v) if k == "maximum" else math.ceil(v) - 1 for k, v in limits.items() if "max" in k.lower()]
    return max(lows, default=None), min(highs, default=None)


def _number(value: Fraction) -> int | float:
    return int(value) if value.denominator == 1 else float(value)


def _edges(schema: Json, value: Any) -> Iterator[tuple[str, Any]]:
    if types_of(schema):
        yield " is null", None
        yield " has the wrong type", 1 if "string" in types_of(schema) else "text"
    if "enum" in schema:
        yield " is not one of its values", "none of these"
    elif isinstance(value, int | float) and not isinstance(value, bool):
        low, high = _range(schema, step := _step(schema))
        for steps in [*([] if low is None else [low, low - 1]), *([] if high is None else [high, high + 1])]:
            yield f" is {_number(steps * step)}", _number(steps * step)
    elif isinstance(value, str | list) and value:
        unit = "Length" if isinstance(value, str) else "Items"
        least, most = schema.get(f"min{unit}", 0), schema.get(f"max{unit}", MAX_LENGTH)
        for size in sorted(size for size in {least - 1, least, most, most + 1} if 0 <= size < MAX_LENGTH):
            yield f" has length {size}", (value * size)[:size]
        if isinstance(value, str) and ("pattern" in schema or "format" in schema):
            yield " has another form", "? ?"
