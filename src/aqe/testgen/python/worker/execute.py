"""Runs one case under the guard and its limits, and says what happened."""

import contextlib
import dis
import functools
import inspect
import itertools
import os
import random
import re
import shutil
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, SimpleNamespace
from typing import Any

from . import clock, nodes, probes
from .doubles import STAND_INS, Double, improvised
from .facts import Fact, Observer
from .fixtures import MonkeyPatch, Output, ProjectFixtures
from .guard import Guard
from .state import ModuleState

FUEL = 30_000
CPU_SECONDS, WALL_SECONDS, FATAL_CPU_SECONDS = 0.2, 0.6, 0.8
LONGEST_STREAM, STREAM_SHOWN = 500, 5
TOO_SLOW = "does not finish in time"
DECLINED = re.compile("not supported between|unsupported operand")
RAISE = dis.opmap["RAISE_VARARGS"]
WORKER_FOLDER = str(Path(__file__).parent)
PLAIN = (int, str, float, bool, list, dict, tuple, type(None))


class TooSlow(BaseException):
    pass


class Names(dict[str, Any]):
    """What a case's source calls `R`: importable things by `module:qualname`."""

    def __missing__(self, name: str) -> Any:
        self[name] = nodes.resolve(name)
        return self[name]


@dataclass
class Trial:
    """One execution. It can be inspected until the `with` block that made it ends."""

    scope: dict[str, Any]
    types: list[str] = field(default_factory=list)  # of each finished step's value
    drives: list[str] = field(default_factory=list)  # how each step's value was run: awaited, listed...
    error: BaseException | None = None
    stopped: str | None = None  # why the case cannot become a test
    hits: list[int] = field(default_factory=list)
    fuel: int = 0
    seconds: float = 0
    warnings: dict[int, list[str]] = field(default_factory=dict)  # each step's first
    changed: list[str] = field(default_factory=list)
    warning: list[str] | None = None  # the last step's, around which a test expects it


class Executor:
    def __init__(self, guard: Guard, module: Any, fixtures: ProjectFixtures, own_folders: tuple[str, ...]) -> None:
        self.guard = guard
        self.fixtures = fixtures
        self.folder = Path.cwd()
        self.clock: list[tuple[Any, str, Any, Any]] = []
        self.needs_restart = False
        self.at_import = sorted(place for place in probes.hits if place < probes.FIRST_FEATURE)
        self._path = module.__file__
        self._package = module.__name__.partition(".")[0]
        self._own_folders = own_folders
        self._state = ModuleState(module)
        self._names = Names(STAND_INS, **{f"datetime:{name}": kind for name, kind in clock.KINDS.items()})
        self._output = Output()
        self._trial = Trial({})
        self._threads = threading.active_count()
        probes.on_error = guard.notice
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", ResourceWarning)
        warnings.filterwarnings("ignore", category=SyntaxWarning)
        warnings.showwarning = self._warned
        for timer in (signal.SIGALRM, signal.SIGVTALRM):
            signal.signal(timer, _interrupt)
        signal.signal = self._forbidden(signal.signal, "changes signal handlers")
        sys.setrecursionlimit = self._forbidden(sys.setrecursionlimit, "changes the interpreter's settings")
        os.umask = self._forbidden(os.umask, "changes the interpreter's settings")

    @contextlib.contextmanager
    def run(self, source: str, *, fuel: int = FUEL, seconds: float = CPU_SECONDS) -> Iterator[Trial]:
        guard, undo = self.guard, contextlib.ExitStack()
        made = {"tmp_path": self.folder, "capsys": self._output, "caplog": self._output}
        made["monkeypatch"] = MonkeyPatch(undo, guard)
        scope = {"R": self._names, "step_": self._step, "fixture_": lambda name: self.fixtures.value(name, made, undo)}
        trial = self._trial = Trial(scope | made | {"__name__": "test"})
        guard.tripped, guard.used_cwd, guard.touched_files = None, False, False
        self._output.begin()
        improvised.clear()
        probes.hits.clear()
        probes.hits.update(self.at_import)
        probes.fuel = fuel
        if self.clock:
            undo.enter_context(clock.replaced(self.clock))
        # The last timer has no handler: it ends a process that is stuck in C code, where handlers never run.
        signal.setitimer(signal.ITIMER_PROF, seconds + FATAL_CPU_SECONDS)
        try:
            began = time.thread_time()
            trial.error = self.attempt(lambda: self._begin(source, made, undo), seconds)
            trial.seconds = time.thread_time() - began
            trial.hits, trial.fuel = list(probes.hits), fuel - probes.fuel
            trial.stopped = self._why_stopped(trial.error)
            trial.warning = trial.warnings.get(len(trial.types) - (trial.error is None))
            trial.scope["error"] = SimpleNamespace(value=trial.error)
            probes.fuel = 10 * FUEL
            yield trial
        finally:
            self.attempt(undo.close)
            guard.case = None
            signal.setitimer(signal.ITIMER_PROF, 0)
            trial.changed += self._state.restore()
            if guard.touched_files:
                self.forget_files()

    def attempt(self, work: Callable[[], object], seconds: float = CPU_SECONDS) -> BaseException | None:
        """Run user code within the time limits, and return whatever it raised."""
        try:
            # The timers repeat, because code may catch the first interruption and carry on.
            signal.setitimer(signal.ITIMER_VIRTUAL, seconds, 0.05)
            signal.setitimer(signal.ITIMER_REAL, seconds + WALL_SECONDS, 0.05)
            try:
                work()
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
                signal.setitimer(signal.ITIMER_REAL, 0)
        except BaseException as error:
            return error
        return None

    def facts(self, trial: Trial, watched: list[str]) -> list[Fact]:
        """Everything assertable after the case, or nothing if looking goes wrong."""
        found: list[Fact] = []
        return [] if self.attempt(lambda: found.extend(self._facts(trial, watched))) else found

    def failure(self, trial: Trial) -> dict[str, Any] | None:
        """The error that ended a case, and whether the project's own code meant to raise it."""
        error = trial.error
        if error is None or trial.stopped:
            return None
        frames = []
        trace = error.__traceback__
        while trace:
            frames.append(trace)
            trace = trace.tb_next
        injected = frames[-1].tb_frame.f_code is Double._answer.__code__
        last = next((f for f in reversed(frames) if not _file(f).startswith(WORKER_FOLDER)), frames[-1])
        raised = RAISE in last.tb_frame.f_code.co_code[last.tb_lasti : last.tb_lasti + 1]  # Cython frames have no code
        inside = _file(last).startswith(self._own_folders) and (
            "site-packages" not in _file(last) or _file(last).startswith(self._own_folders[0])
        )
        own_kind = type(error).__module__.partition(".")[0] == self._package
        meant = (raised and inside) or own_kind or isinstance(error, SystemExit)
        text: list[str] = []
        self.attempt(lambda: text.append(str(error)))
        # The module's operator returned NotImplemented. The wording is Python's own.
        declined = _file(last) == "<case>" and type(error) is TypeError and bool(DECLINED.search(str(error)))
        return {
            "type": nodes.public_class(type(error)),
            "bases": [base.__name__ for base in type(error).__mro__],
            "message": text[0][:1000] if text else "",
            "portable": bool(text) and not declined and len(text[0]) < 300 and nodes.is_steady(text[0]),
            "origin": "mock" if injected else "raise" if meant or declined else "own" if inside else "library",
            "line": next((f.tb_lineno for f in reversed(frames) if _file(f) == self._path), 0),
        }

    def drop_failing_fixtures(self) -> None:
        """An automatic fixture that cannot run here would fail every case. The verifying run still has it."""
        with self.run("pass") as trial:
            if trial.error or trial.stopped:
                self.fixtures.automatic = []

    def _begin(self, source: str, made: dict[str, Any], undo: contextlib.ExitStack) -> None:
        for name in self.fixtures.automatic:
            self.fixtures.value(name, made, undo)
        self.guard.case = source
        exec(compiled(source), self._trial.scope)

    def _why_stopped(self, error: BaseException | None) -> str | None:
        self.guard.notice(error)
        if self.guard.tripped:
            return self.guard.tripped
        if isinstance(error, TooSlow | probes.OutOfFuel) or probes.fuel < 0:
            return TOO_SLOW
        if isinstance(error, MemoryError):
            self.needs_restart = True
            return "runs out of memory"
        if threading.active_count() > self._threads:
            self.needs_restart = True
            return "leaves a thread running"
        return None

    def _step(self, value: Any, mode: str = "") -> Any:
        """Finish a step. `mode` is "last" for the call under test, or "enter" or "raise" for a context manager."""
        self._trial.drives.append("")
        if type(value) not in PLAIN and type(value) is not Double:
            value, self._trial.drives[-1] = self._drive(value, mode)
        self._trial.types.append("function" if inspect.isroutine(value) else nodes.type_name(type(value)))
        return value

    def _drive(self, value: Any, mode: str) -> tuple[Any, str]:
        drives = self._trial.drives  # set first, since an error may come out of the driving
        if mode in ("enter", "raise"):
            asynchronous = not hasattr(value, "__enter__")
            drives[-1] = f"async {mode}" if asynchronous else mode
            return (_wait(_enter_later(value, mode)) if asynchronous else _enter(value, mode)), drives[-1]
        if inspect.iscoroutine(value):
            drives[-1] = "await"
            return _wait(value), "await"
        if mode == "last" and inspect.isasyncgen(value):
            drives[-1] = "async list"
            return _wait(_collect(value)), "async list"
        if mode == "last" and hasattr(type(value), "__next__") and not hasattr(value, "read"):
            drives[-1] = "list"
            items = list(itertools.islice(value, LONGEST_STREAM))
            return (items, "list") if len(items) < LONGEST_STREAM else (items[:STREAM_SHOWN], "take")
        return value, ""

    def _facts(self, trial: Trial, watched: list[str]) -> Iterator[Fact]:
        variables = {name: trial.scope[name] for name in watched if name in trial.scope}
        observer = Observer(self._package, variables)
        if trial.error is not None:
            about_error = observer.of(nodes.form("{0}.value", nodes.local("error")), trial.error, 1)
            yield from (fact for fact in about_error if fact[0] != "isinstance" and fact[1][1] != "str({0})")
        for name, value in variables.items():
            if name != "result" and isinstance(value, Path) and value.is_relative_to(self.folder):
                yield from observer.path(nodes.local(name), value)
            else:
                yield from observer.of(nodes.local(name), value)
        if self.guard.touched_files:
            given = {value for value in variables.values() if isinstance(value, Path)}
            yield from observer.files(self.folder, given)
        printed = self._output.readouterr()
        if printed.out or printed.err:
            stream = "out" if printed.out else "err"
            subject = nodes.form(f"{{0}}.readouterr().{stream}", ("fixture", "capsys", ()))
            yield from observer.of(subject, getattr(printed, stream), 9)
        if self._output.messages:
            yield from observer.of(nodes.form("{0}.messages", ("fixture", "caplog", ())), self._output.messages, 9)

    def _warned(self, message: Any, category: type, *_: Any, **__: Any) -> None:
        self._trial.warnings.setdefault(len(self._trial.types), [nodes.public_class(category), str(message)])

    def _forbidden(self, function: Any, why: str) -> Any:
        def guarded(*args: Any) -> Any:
            # asyncio.run sets and restores a handler of its own.
            if not sys._getframe(1).f_globals.get("__name__", "").startswith("asyncio"):
                self.guard.forbid_in_cases(why)
            return function(*args)

        return staticmethod(guarded)

    def forget_files(self) -> None:
        with self.guard.trusted():
            if self.folder.exists():
                self.folder.chmod(0o700)
            shutil.rmtree(self.folder, ignore_errors=True)
            self.folder.mkdir(exist_ok=True)
            os.chdir(self.folder)


def forbid_sleep(guard: Guard) -> None:
    """A test should not wait. Call before the import, which may bind `sleep` by name."""
    real = time.sleep

    @functools.wraps(real)
    def sleep(seconds: float) -> None:
        if seconds > 0.005:
            guard.forbid_in_cases("sleeps")
        real(seconds)

    time.sleep = staticmethod(sleep)  # type: ignore[assignment]


def skip_certificates() -> None:
    """Each new HTTP client reads them, at a hundred times the cost of a case, and no connection will be made."""
    if ssl := sys.modules.get("ssl"):
        ssl.SSLContext.load_verify_locations = ssl.SSLContext.set_default_verify_paths = lambda *args, **options: None


@contextlib.contextmanager
def watching_chance() -> Iterator[list[bool]]:
    """Afterwards the list says whether the `random` module was drawn from."""
    state, drawn = random.getstate(), [False]
    yield drawn
    drawn[0] = random.getstate() != state


@functools.lru_cache(maxsize=2048)
def compiled(source: str) -> CodeType:
    return compile(source, "<case>", "exec", dont_inherit=True)


def _interrupt(*_: object) -> None:
    raise TooSlow


def _file(trace: Any) -> str:
    return str(trace.tb_frame.f_code.co_filename)


def _wait(coroutine: Any) -> Any:
    import asyncio  # slow to import, and few modules need it

    return asyncio.run(coroutine)


async def _collect(stream: Any) -> list[Any]:
    return [item async for item in stream]


def _fail(mode: str) -> None:
    if mode == "raise":
        Double(side_effect=RuntimeError("interrupted"))()


def _enter(manager: Any, mode: str) -> Any:
    with manager as entered:
        _fail(mode)
    return entered


async def _enter_later(manager: Any, mode: str) -> Any:
    async with manager as entered:
        _fail(mode)
    return entered
