"""JSON Schemas that are short and portable: every client pays for them in tokens, and some cannot follow `$ref`."""

from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]

# Limits on size are enforced, and stated in the error and the docs. A model gains nothing by reading them.
_UNSAID = {"title", "minLength", "maxLength", "maxItems", "maxProperties", "pattern", "propertyNames", "$defs"}
_UNSAID_IN_RESULTS = _UNSAID | {"description", "default", "required", "minimum", "maximum"}
_ANY_VALUE = [{"type": name} for name in ("object", "array", "string", "number", "boolean", "null")]


def input_schema(model: type[BaseModel]) -> Schema:
    """An optional argument is one to leave out, so null is not offered, although it is accepted."""
    schema = model.model_json_schema()
    return _simplify({**schema, "description": None}, schema.get("$defs", {}), result=False)


def output_schema(model: type[BaseModel], depth: int = 99) -> Schema:
    """Objects nested deeper than `depth` are given as objects, without their fields."""
    schema = model.model_json_schema(mode="serialization")
    return _simplify(schema, schema.get("$defs", {}), result=True, depth=depth)


def _simplify(schema: Schema, definitions: Schema, *, result: bool, depth: int = 99) -> Schema:
    if "$ref" in schema:
        definition = definitions[schema["$ref"].rpartition("/")[2]]
        # A class's docstring is for readers of the code. A field's description is for the caller.
        schema = {**definition, "description": None, **schema}
        del schema["$ref"]
    unsaid = _UNSAID_IN_RESULTS if result else _UNSAID
    simple = {key: value for key, value in schema.items() if key not in unsaid and value not in (None, [], {})}
    if simple.get("default") in (False, ""):
        del simple["default"]
    if isinstance(simple.get("additionalProperties"), dict):
        simple["additionalProperties"] = _simplify(simple["additionalProperties"], definitions, result=result, depth=0)
    if "items" in simple:
        simple["items"] = _simplify(simple["items"], definitions, result=result, depth=depth)
    if (fields := simple.pop("properties", None)) and (depth > 0 or not result):
        simple["properties"] = {
            name: _simplify(field, definitions, result=result, depth=depth - 1) for name, field in fields.items()
        }
    if choices := simple.pop("anyOf", None):
        kept = [choice for choice in choices if result or choice.get("type") != "null"]
        kept = [_simplify(choice, definitions, result=result, depth=depth) for choice in kept]
        return {**kept[0], **simple} if len(kept) == 1 else {"anyOf": kept, **simple}
    return simple if simple.keys() & {"type", "enum", "const"} else {"anyOf": _ANY_VALUE, **simple}
