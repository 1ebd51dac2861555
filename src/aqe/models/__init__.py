"""What callers send and receive. These modules import only pydantic, so that listing the tools stays quick."""

import difflib
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from aqe.errors import InputError

MAX_TEXT = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 200_000

Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"\S")]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Result(BaseModel):
    """snake_case in Python and camelCase in JSON."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        from_attributes=True,
        defer_build=True,
    )


class Request(BaseModel):
    """Like `Result`, but a misspelt argument is an error rather than a silently applied default."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        str_max_length=MAX_TEXT,
        defer_build=True,
    )


RequestT = TypeVar("RequestT", bound=Request)
ResultT = TypeVar("ResultT", bound=Result)


def parse(model: type[RequestT], arguments: Mapping[str, Any]) -> RequestT:
    """Check a caller's arguments, in either spelling. The error names each faulty one."""
    _check_size(arguments)
    try:
        return model.model_validate(arguments)
    except ValidationError as error:
        known = [field.alias or name for name, field in model.model_fields.items()]
        faults = "; ".join(_describe(fault, known) for fault in error.errors()[:5])
        raise InputError(f"Bad arguments: {faults}.", f"The arguments are: {', '.join(known) or 'none'}.") from None


def _describe(fault: ErrorDetails, known: list[str]) -> str:
    name = ".".join(map(str, fault["loc"]))[:100]
    if fault["type"] == "missing":
        return f"{name} is required"
    if fault["type"] == "extra_forbidden":
        close = difflib.get_close_matches(name, known, n=1)
        return f"{name} is unknown" + (f" (did you mean {close[0]}?)" if close else "")
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if fault["type"] == "string_pattern_mismatch" and not str(fault["input"]).strip():
        message = "it is blank"
    given = repr(fault["input"])
    return f"{name}: {message} (got {given if len(given) <= 60 else given[:60] + '...'})" if name else message


def _check_size(arguments: Mapping[str, Any]) -> None:
    """Free-form values are bounded here, level by level, before anything walks them recursively."""
    level: list[Any] = [arguments]
    seen = 0
    for _ in range(MAX_DEPTH + 1):
        below: list[Any] = []
        for value in level:
            if isinstance(value, Mapping):
                below += value.values()
            elif isinstance(value, list | tuple):
                below += value
        if not below:
            return
        seen += len(below)
        if seen > MAX_VALUES:
            raise InputError(f"The arguments hold more than {MAX_VALUES:,} values.", "Send less in one call.")
        level = below
    raise InputError(f"The arguments are nested more than {MAX_DEPTH} deep.", "Flatten them.")
