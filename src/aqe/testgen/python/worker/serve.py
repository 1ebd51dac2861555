"""The worker's main loop: import once, then answer requests (one JSON object a line) from a forked child.

A child that crashes or is spoilt is replaced by another fork, which costs milliseconds and no new import.
"""

import ast
import contextlib
import gc
import importlib.machinery
import importlib.util
import json
import os
import random
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from . import clock, nodes, probes, stock
from .catalogue import Catalogue
from .examples import Converter, UnknownNameError
from .execute import TOO_SLOW, Executor, forbid_sleep, skip_certificates
from .fixtures import ProjectFixtures
from .guard import Guard, limit_memory
from .introspection import source_tree
from .loading import Subject, explain
from .trials import Message, Trials

FINISHED, REPLACE = 101, 102  # how a child exits at the end of input, and when it wants a fresh start


def main(settings: dict[str, Any]) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)

    def send(message: Message) -> None:
        replies.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
        replies.flush()

    guard = Guard(settings["scratch"], settings["project"])
    try:
        worker = Worker(settings, guard)
    except BaseException as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name
        send({"failed": explain(error, settings["project"]), "blocked": guard.tripped, "missing": missing})
        os._exit(0)
    send({} if settings["twin"] else worker.discover())
    gc.freeze()
    while True:
        with guard.trusted():
            child = os.fork()
        if child == 0:
            os.dup2(nowhere, 2)
            os._exit(worker.serve(requests, send))
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code == FINISHED:
            os._exit(0)
        stuck = code == -signal.SIGPROF
        send({"replaced": "" if code == REPLACE else TOO_SLOW if stuck else "ends the interpreter"})


class Worker:
    def __init__(self, settings: dict[str, Any], guard: Guard) -> None:
        self._settings, self._guard = settings, guard
        top = settings["module"].partition(".")[0]
        self._has_pytest = importlib.util.find_spec("pytest") is not None
        found = importlib.machinery.PathFinder.find_spec(top) if top in sys.modules else importlib.util.find_spec(top)
        homes = [*(found.submodule_search_locations or [found.origin or ""])] if found else []
        self._installed = any(Path(settings["path"]).is_relative_to(Path(home).resolve()) for home in homes)
        if not self._installed:
            sys.path.insert(0, settings["roots"][0])
        sys.path += settings["roots"]
        nodes.subject_module, nodes.temporary_folder = settings["module"], str(Path.cwd())
        nodes.machine_paths = (Path(settings["scratch"]).parent.name, settings["project"], sys.prefix + "/lib")
        probes.install()
        warnings.simplefilter("ignore")
        if settings["twin"]:
            clock.shift_time()
            probes.backwards = True
        forbid_sleep(guard)
        guard.install()
        self._subject = Subject(settings["module"], settings["path"])
        self._module = self._subject.load()
        skip_certificates()
        self._fixtures = ProjectFixtures(settings["conftests"])
        package = str(Path(settings["roots"][0], top)) if "." in settings["module"] else settings["path"]
        self._executor = Executor(
            guard, self._module, self._fixtures, (package.removesuffix("__init__.py"), settings["project"])
        )
        self._trials = Trials(self._subject, self._executor)
        self._subject.mutants.watch_import(
            self._module,
            [m for m, place in enumerate(self._trials.places) if place in self._executor.at_import],
            self._executor.attempt,
        )
        self._catalogue: Catalogue | None = None

    def discover(self) -> Message:
        instrumenter = self._subject.instrumenter
        self._catalogue = Catalogue(self._module, self._subject.mutants.functions, instrumenter.entries)
        found = self._catalogue.build()
        reads_calendar = found.pop("reads_calendar")
        converter = Converter(None, {}, [])
        converter.leniently(ast.parse(stock.SCOPE).body)
        values = {
            kind: [converter.expression(ast.parse(source, mode="eval").body) for source in sources]
            for kind, sources in stock.VALUES.items()
        }
        values["function"] += found.pop("failing_functions")
        return found | {
            "has_pytest": self._has_pytest,
            "installed": self._installed,
            "places": instrumenter.places,
            "comparisons": list(instrumenter.comparisons.items()),
            "at_import": self._executor.at_import,
            "mutants": self._trials.places,
            "fixtures": [name for name in self._fixtures.functions if name not in self._fixtures.automatic],
            "names": [name for name in vars(self._module) if not name.startswith("__")],
            "clock": clock.places(self._module) if reads_calendar else {},
            "stock": values,
        }

    def serve(self, requests: IO[bytes], send: Callable[[Message], None]) -> int:
        limit_memory()
        self._executor.forget_files()
        self._executor.drop_failing_fixtures()
        for line in requests:
            request = json.loads(line)
            random.seed(self._settings["twin"])
            self._set_clock(request["clock"])
            try:
                for reply in getattr(self, f"_{request['do']}")(request):
                    if self._executor.needs_restart:
                        send(reply | {"last": True})
                        return REPLACE
                    send(reply)
            except Exception:
                send({"fault": traceback.format_exc(), "last": True})
                return REPLACE
        return FINISHED

    def _set_clock(self, stopped: dict[str, str]) -> None:
        """Stop the clock where the tests will; in the twin, move it everywhere else."""
        if self._executor.clock or not (stopped or self._settings["twin"]):
            return
        moved: dict[str, str] = {}
        if self._settings["twin"]:
            package = self._module.__name__.partition(".")[0]
            for name, module in list(sys.modules.items()):
                if name.partition(".")[0] == package and isinstance(module, ModuleType) and _tells_time(module):
                    moved |= clock.places(module)
        self._executor.clock = clock.stand_ins(moved, clock.shifted_now()) + clock.stand_ins(stopped, clock.NOW)

    def _run(self, request: Message) -> Iterator[Message]:
        """Cases in one batch are alike, so after one that ran out of time the rest are passed over."""
        deadline = time.monotonic() + request["seconds"]
        for program in request["programs"]:
            reply: Message = (
                self._trials.run(program, request) if time.monotonic() < deadline else {"passed_over": True}
            )
            deadline = 0 if reply.get("stopped") == TOO_SLOW and not request["mixed"] else deadline
            if self._catalogue and "stopped" in reply:
                reply["remedy"] = self._catalogue.remedy(reply["stopped"], self._guard.stack)
            yield reply

    def _observe(self, request: Message) -> Iterator[Message]:
        return (self._trials.observe(program, request) for program in request["programs"])

    def _judge(self, request: Message) -> Iterator[Message]:
        return (self._trials.judge(program, request) for program in request["programs"])

    def _restart(self, request: Message) -> Iterator[Message]:
        self._executor.needs_restart = True
        yield {}

    def _survey(self, request: Message) -> Iterator[Message]:
        from .suite import survey  # imports pytest

        self._executor.needs_restart = True
        yield survey(self._subject, self._executor, self._trials.places, request)

    def _examples(self, request: Message) -> Iterator[Message]:
        documented, elsewhere, claims = self._converter(vars(self._module)), self._converter({}), []
        if any(
            ">>>" in str(node.value)
            for node in ast.walk(source_tree(self._subject.path))
            if isinstance(node, ast.Constant)
        ):
            from . import docs  # doctest is slow to import

            docs.read(self._module, documented)
            claims = list(docs.disagreements(self._module, self._executor, self._converter(vars(self._module))))
        for path in request["files"]:
            self._executor.attempt(lambda path=path: elsewhere.fork().file(source_tree(path).body), 2.0)  # type: ignore[misc]
        self._executor.needs_restart = True
        yield {
            "documented": documented.cases,
            "elsewhere": elsewhere.cases,
            "disagreements": claims,
            "candidates": [self._candidate(code) for code in request["candidates"]],
        }

    def _candidate(self, code: str) -> Message:
        converter = self._converter(vars(self._module))

        def read() -> None:
            for statement in ast.parse(code).body:
                test = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef) and statement.name.startswith(
                    "test"
                )
                for inner in statement.body if test else [statement]:  # type: ignore[attr-defined]
                    converter.statement(inner)

        error = self._executor.attempt(read, 2.0)
        problem = (
            str(error) if isinstance(error, UnknownNameError) else error and explain(error, self._settings["project"])
        )
        return {"cases": [] if error else converter.cases, "problem": problem}

    def _converter(self, scope: dict[str, Any]) -> Converter:
        top = self._module.__name__.partition(".")[0]
        around: dict[str, Any] = {top: sys.modules[top], self._module.__name__.rpartition(".")[2]: self._module}
        around |= {
            name: sys.modules[name] for name in ("datetime", "math", "re", "json") if scope and name in sys.modules
        }
        fixtures = [*self._fixtures.functions, "tmp_path", "monkeypatch"]
        return Converter(self._catalogue, around | scope, fixtures)


def _tells_time(module: ModuleType) -> bool:
    with contextlib.suppress(OSError):
        source = Path(getattr(module, "__file__", None) or "").read_bytes()
        return any(word in source for word in (b".now", b".utcnow", b".today"))
    return False
