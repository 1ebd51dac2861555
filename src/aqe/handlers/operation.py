"""One thing that a caller can ask for, declared once for MCP, the command line and Python."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, get_type_hints

from aqe.app import App
from aqe.models import RequestT, ResultT, parse
from aqe.runner.control import Control


@dataclass(frozen=True)
class Operation(Generic[RequestT, ResultT]):
    name: str
    description: str
    request: type[RequestT]
    result: type[ResultT]
    run: Callable[[App, RequestT, Control], ResultT]
    read_only: bool
    destructive: bool
    idempotent: bool
    executes: bool
    tool: bool
    text: Callable[[ResultT], str] | None

    def call(self, app: App, arguments: Mapping[str, Any], control: Control | None = None) -> ResultT:
        """Check the arguments, then run."""
        request = parse(self.request, arguments)
        # Two threads that enter SQLAlchemy's circular imports at different modules get them half made. This opens
        # nothing, but imports it under the app's lock before any handler does.
        _ = app.database
        return self.run(app, request, control or Control())


def operation(
    name: str,
    *,
    read_only: bool = False,
    destructive: bool = False,
    idempotent: bool = False,
    executes: bool = False,
    tool: bool = True,
    text: Callable[[Any], str] | None = None,
) -> Callable[[Callable[[App, RequestT, Control], ResultT]], Operation[RequestT, ResultT]]:
    """Declare `function(app, request, control)` as an operation. Its docstring tells a model when to use it.

    `executes` marks one that runs code or reads project files, which HTTP offers only with `--allow-exec`.
    `tool=False` keeps it to the command line and Python. `text` renders a tool result's text, in place of JSON.
    """

    def declare(function: Callable[[App, RequestT, Control], ResultT]) -> Operation[RequestT, ResultT]:
        hints = get_type_hints(function)
        return Operation(
            name=name,
            description=" ".join((inspect.getdoc(function) or "").split()),
            request=hints["request"],
            result=hints["return"],
            run=function,
            read_only=read_only,
            destructive=destructive,
            idempotent=idempotent or read_only,
            executes=executes,
            tool=tool,
            text=text,
        )

    return declare
