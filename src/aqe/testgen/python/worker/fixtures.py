"""pytest's fixtures as a case sees them: the few built-in ones that tests use, and the project's own."""

import contextlib
import importlib.util
import inspect
import io
import logging
import os
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .guard import Guard

BUILT_IN = ("tmp_path", "monkeypatch", "capsys", "caplog")
_MISSING = object()


class MonkeyPatch:
    def __init__(self, undo: contextlib.ExitStack, guard: Guard) -> None:
        self._undo = undo
        self._guard = guard

    def setattr(self, target: Any, name: Any, value: Any = _MISSING, raising: bool = True) -> None:
        if value is _MISSING:
            path, _, attribute = target.rpartition(".")
            target, name, value = pkgutil.resolve_name(path), attribute, name
        self._undo.callback(setattr, target, name, inspect.getattr_static(target, name))
        setattr(target, name, value)

    def setenv(self, name: str, value: str) -> None:
        self._undo.callback(self._put, name, os.environ.get(name))
        self._put(name, value)

    def delenv(self, name: str, raising: bool = True) -> None:
        self._undo.callback(self._put, name, os.environ.get(name))
        self._put(name, None)

    def chdir(self, path: object) -> None:
        """Cases already run in `tmp_path`."""

    def _put(self, name: str, value: str | None) -> None:
        with self._guard.trusted():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


class Output(logging.Handler):
    """Stands in for `capsys` and `caplog`."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._streams = [io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in "oe"]
        logging.getLogger().addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())

    def begin(self) -> None:
        self.messages = []
        for at, stream in enumerate(self._streams):
            if stream.closed or stream.buffer.tell():
                self._streams[at] = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
        sys.stdout, sys.stderr = self._streams

    def readouterr(self) -> SimpleNamespace:
        buffers: list[Any] = [stream.buffer for stream in self._streams]
        out, err = ("" if buffer.closed else buffer.getvalue().decode(errors="replace") for buffer in buffers)
        return SimpleNamespace(out=out, err=err)


class ProjectFixtures:
    """The function-style fixtures of the `conftest.py` files above the test file."""

    def __init__(self, conftests: list[str]) -> None:
        self.functions: dict[str, Callable[..., Any]] = {}
        self.automatic: list[str] = []
        for path in conftests:
            # One that cannot load here only loses its fixtures; pytest itself reports it if it is really broken.
            with contextlib.suppress(Exception):
                self._load(Path(path))
        self.functions = {name: function for name, function in self.functions.items() if self._can_make(name, ())}
        self.automatic = [name for name in self.automatic if name in self.functions]

    def _can_make(self, name: str, wanted_by: tuple[str, ...]) -> bool:
        """One that needs a plugin's fixture, or pytest's `request`, exists only under pytest."""
        if name in BUILT_IN or name in wanted_by or name not in self.functions:
            return name in BUILT_IN
        return all(self._can_make(need, (*wanted_by, name)) for need in _needs(self.functions[name]))

    def _load(self, path: Path) -> None:
        packages = [folder for folder in path.parents if (folder / "__init__.py").exists()]
        root = packages[-1].parent if packages else path.parent
        sys.path.append(str(root))
        spec = importlib.util.spec_from_file_location(".".join(path.relative_to(root).with_suffix("").parts), path)
        assert spec is not None and spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        for name, value in vars(module).items():
            marker = getattr(value, "_fixture_function_marker", None) or getattr(value, "_pytestfixturefunction", None)
            if type(marker).__name__ == "FixtureFunctionMarker" and marker is not None and not marker.params:
                function = inspect.unwrap(value)
                if not inspect.iscoroutinefunction(function) and not inspect.isasyncgenfunction(function):
                    self.functions[marker.name or name] = function
                    self.automatic += [marker.name or name] if marker.autouse and marker.scope == "function" else []

    def value(self, name: str, made: dict[str, Any], undo: contextlib.ExitStack) -> Any:
        """The fixture's value for one case; `made` starts with the built-in ones."""
        if name not in made:
            function = self.functions[name]
            result = function(**{need: self.value(need, made, undo) for need in _needs(function)})
            if inspect.isgenerator(result):
                undo.callback(next, result, None)
                result = next(result)
            made[name] = result
        return made[name]


def _needs(function: Callable[..., Any]) -> list[str]:
    return [p.name for p in inspect.signature(function).parameters.values() if p.default is p.empty]
