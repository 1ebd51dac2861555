"""After the guard has stopped a case: what a test could replace so that the same call stays inside the process."""

import ast
import inspect
import sys
from collections.abc import Iterator
from types import FrameType, ModuleType

from .guard import HOME, INPUT, NETWORK, PROCESS
from .introspection import source_tree

STANDARD_INPUT, HOME_FOLDER = "attr:sys.stdin", "env:HOME"


def place_to_replace(why: str, stack: list[tuple[FrameType, int]], module: ModuleType) -> str | None:
    """`stack` is that of the denial, innermost first. For I/O, the place is the call by which it left the module."""
    if why in (INPUT, HOME):
        return STANDARD_INPUT if why == INPUT else HOME_FOLDER
    ours = next((at for at, (frame, _) in enumerate(stack) if frame.f_code.co_filename == module.__file__), None)
    if why not in (NETWORK, PROCESS) or ours is None:
        return None
    names = set(_called_on(stack[ours][1], module))
    for frame, _ in reversed(stack[:ours]):
        if (name := frame.f_code.co_name) in names and (owner := _owner(frame, name, module)):
            return f"attr:{owner}.{name}"
    return None


def _called_on(line: int, module: ModuleType) -> Iterator[str]:
    for node in ast.walk(source_tree(str(module.__file__))):
        if isinstance(node, ast.Call) and node.lineno <= line <= (node.end_lineno or 0):
            yield getattr(node.func, "attr", None) or getattr(node.func, "id", "")


def _owner(frame: FrameType, name: str, module: ModuleType) -> str | None:
    """The class or module in which the module under test finds the function that this frame runs."""
    receiver = frame.f_locals.get("self", frame.f_locals.get("cls"))
    if receiver is not None:
        for kind in (receiver if isinstance(receiver, type) else type(receiver)).__mro__:
            if name in vars(kind) and getattr(sys.modules.get(kind.__module__), kind.__name__, None) is kind:
                return f"{kind.__module__}.{kind.__name__}"
        return None
    function = frame.f_globals.get(name)
    homes = [module, *(value for value in vars(module).values() if inspect.ismodule(value))]
    return next((home.__name__ for home in homes if function and vars(home).get(name) is function), None)
