"""What every command shares: `--json`, a progress bar, and printing text as text."""

import contextlib
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aqe.runner.control import Control

if TYPE_CHECKING:
    from rich.console import Console

    from aqe.app import App
    from aqe.handlers.operation import Operation
    from aqe.models import RequestT, ResultT

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def perform(
    operation: "Operation[RequestT, ResultT]",
    arguments: Mapping[str, Any],
    *,
    as_json: bool,
    show: "Callable[[ResultT], None]",
) -> "ResultT":
    """Run an operation on the current project and print its result. Arguments that are None are left out."""
    with open_app() as app, progress() as control:
        result = operation.call(app, {name: value for name, value in arguments.items() if value is not None}, control)
    if as_json:
        print(result.model_dump_json(indent=2))
    else:
        show(result)
    return result


def open_app() -> "contextlib.closing[App]":
    from aqe.app import App
    from aqe.settings import load_settings

    return contextlib.closing(App(load_settings()))


def typed_path(path: Path | None) -> str | None:
    """A path typed in a shell is relative to the working folder, where a tool's is relative to the project."""
    return None if path is None else str(path.absolute())


@contextlib.contextmanager
def progress() -> Iterator[Control]:
    """A control whose progress is a bar on standard error, when that is a terminal."""
    if not sys.stderr.isatty():
        yield Control()
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None, visible=False)

        def report(done: float, total: float | None, message: str) -> None:
            bar.update(task, completed=done, total=total, description=plain(message), visible=True)

        yield Control(on_progress=report)


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(
        stderr=stderr, markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160
    )


def plain(text: object) -> str:
    """Stored text without the control characters that would drive a terminal."""
    return _CONTROL_CHARACTERS.sub("", str(text))


def say(text: object = "", style: str | None = None) -> None:
    """Print a line, in a Rich style such as "bold" or "red"."""
    console().print(plain(text), style=style, soft_wrap=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print a table. None is shown as a dash."""
    from rich import box
    from rich.table import Column, Table

    columns = (Column(header, overflow="fold") for header in headers)
    grid = Table(*columns, title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        grid.add_row(*("-" if cell is None else plain(cell) for cell in row))
    console().print(grid)
