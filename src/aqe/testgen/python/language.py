"""Python and pytest, as the generator sees them."""

import ast
import builtins
import importlib.util
import json
import keyword
import os
import tempfile
from collections.abc import Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from aqe.errors import InputError, ProjectError
from aqe.runner.control import Control
from aqe.runner.interpreter import find_python
from aqe.runner.process import run
from aqe.testgen.cases import Node, walk
from aqe.testgen.environment import guarded_environment
from aqe.testgen.language import Verdict
from aqe.testgen.order import Order
from aqe.testgen.plan import PlannedTest
from aqe.testgen.python.formatting import formatted
from aqe.testgen.python.layout import Layout
from aqe.testgen.python.printer import Printer
from aqe.testgen.python.worker.fixtures import BUILT_IN as BUILT_IN_FIXTURES
from aqe.testgen.python.writer import Writer
from aqe.testgen.scripts import RESULT, Script
from aqe.testgen.subject import Subject
from aqe.testgen.trials import Fact
from aqe.testgen.workers import Launch, Message

BOOT = Path(__file__).with_name("worker") / "boot.py"
VERIFY_SECONDS = 120
RESERVED = frozenset((
    *keyword.kwlist, *dir(builtins), *BUILT_IN_FIXTURES, RESULT, "error", "expected", "message", "request", "self",
    "pytest", "call", "collect", "enter", "stopped", "date", "datetime", "time", "timedelta", "timezone",
))  # fmt: skip
PASSED_ON = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "DJANGO_SETTINGS_MODULE", "PYTEST_DISABLE_PLUGIN_AUTOLOAD")


class Python:
    framework = "pytest"
    comment = "#"
    reserved: Container[str] = RESERVED

    def __init__(self, order: Order, control: Control) -> None:
        if order.framework not in (None, self.framework):
            raise InputError(f"{order.framework} cannot test a Python file.", "Leave framework out, or give pytest.")
        if order.output and (order.output.suffix != ".py" or not order.output.stem.isidentifier()):
            raise InputError(
                f"pytest could not import {order.output.name}.", "Give an outputFile such as tests/test_x.py."
            )
        self._order, self._control = order, control
        self._layout = Layout(order.project, order.source, order.test_folders)
        self.module = self._layout.module
        self._python = find_python(order.project, order.python)
        self._pool = ThreadPoolExecutor(2)

    def launch(self, *, twin: bool) -> Launch:
        place = self._order.output or self.test_files()[0]
        conftests = [str(path) for path in self._layout.conftests(place)]
        return self._launch("serve", int(twin), twin=twin, conftests=conftests)

    def _launch(self, entry: str, variant: int, **settings: Any) -> Launch:
        scratch = Path(tempfile.mkdtemp(dir=self._order.scratch)).resolve()
        env = guarded_environment(scratch, variant, PASSED_ON) | {"PYTHONHASHSEED": str(variant), "PYTHONUTF8": "1"}
        env.setdefault("PYTHONUSERBASE", str(Path.home() / ".local"))
        settings |= {
            "module": self.module,
            "path": str(self._order.source),
            "project": str(self._order.project),
            "roots": [str(root) for root in self._layout.roots],
            "scratch": str(scratch),
        }
        return Launch([self._python, BOOT, entry, json.dumps(settings)], scratch / "work", env)

    def accept(self, greeting: Message) -> Subject:
        name = self._order.name
        if failure := greeting.get("failed"):
            remedy = "Fix that, then call again."
            if greeting["blocked"]:
                failure, remedy = (
                    f"it {greeting['blocked']} as it loads",
                    "That is blocked here: move it into a function.",
                )
            elif greeting["missing"]:
                remedy = (
                    f"Install {greeting['missing']} for {self._python}, or set AQE_PYTHON to the project's interpreter."
                )
            raise ProjectError(f"Cannot import {name}: {failure}.", remedy)
        if not greeting["has_pytest"]:
            raise ProjectError(
                f"pytest is not installed for {self._python}.",
                "Install it there, or set AQE_PYTHON to an interpreter that has it.",
            )
        self._subject = Subject.read(greeting)
        if not self._subject.own:
            raise ProjectError(f"{name} defines no function or method to test.", "Choose a file that does.")
        self._printer = Printer(
            self._subject, lambda ref: f"R[{ref!r}]", lambda n: n if n in BUILT_IN_FIXTURES else f"fixture_({n!r})"
        )
        self._installed = greeting["installed"]
        return self._subject

    def test_files(self) -> list[Path]:
        return self._layout.test_files()

    def existing_tests(self) -> list[Path]:
        return self._layout.existing_tests()

    def call_sites(self) -> list[Path]:
        return self._layout.call_sites()

    def program(self, script: Script) -> Message:
        printer, lines = self._printer, []
        for node in script.statements:
            if node.kind != "step":
                lines.append(printer.statement(node))
            elif not node.parts or printer.is_statement(node.inner):
                lines.append(f"{printer.expression(node.inner)}\nstep_(None)" if node.parts else "step_(None)")
            else:
                mode = self._subject.targets[node.inner.label].drive if node.inner.kind == "call" else ""
                mode = mode or ("last" if node is script.statements[-1] else "")
                lines.append(f"{node.label or '_'} = step_({printer.expression(node.inner)}, {mode!r})")
        return {"setup": "\n".join(lines[:-1]), "act": lines[-1], "watched": script.watched}

    def check(self, fact: Fact) -> str:
        return self._printer.assertion(fact.relation, fact.subject, fact.expected)

    def show(self, script: Script, drives: Sequence[str]) -> str:
        return Writer(self._subject, self.module, "", script.watched).snippet(script.statements, drives)

    def round_trip(self, original: Node, restored: Node) -> Node:
        return Node("form", "{1} == {0}", (original, restored))

    def test_names(self, text: str) -> list[str]:
        return [
            node.name
            for node in ast.parse(text).body
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
        ]

    def write(self, tests: Sequence[PlannedTest], path: Path, earlier: str, dropped: Container[str]) -> str:
        variables = [str(n.label) for test in tests for n in walk(test.body) if n.kind in ("local", "fixture", "let")]
        paths = [] if self._is_importable(path) else [os.path.relpath(self._layout.root, path.parent)]
        text = Writer(self._subject, self.module, earlier, variables).file(tests, dropped, paths)
        return formatted(text, path, self._order.project, self._control)

    def _is_importable(self, test_file: Path) -> bool:
        """Whether a plain `pytest` finds the module: installed, or on the path that pytest itself sets up."""
        return self._installed or self._layout.root in self._layout.pytest_paths(test_file)

    def verify(self, draft: Path, beside: Sequence[Path]) -> Verdict:
        """Two runs at once, in opposite orders and with other hash seeds and time zones than the search had."""
        ours = importlib.util.find_spec("coverage")
        assert ours is not None
        forwards = self._pool.submit(self._pytest, 2, [draft, *beside], coverage=ours.origin, backwards=False)
        backwards = self._pool.submit(self._pytest, 3, [draft], coverage=None, backwards=True)
        first, second = forwards.result(), backwards.result()
        outcomes = {**first["outcomes"], **{test: why for test, why in second["outcomes"].items() if why}}
        failures = {(test.partition("/")[0], int(test.partition("/")[2])): why for test, why in outcomes.items() if why}
        summary = first["coverage"]["summary"]
        share = (
            summary["covered_branches"] / summary["num_branches"] if summary["num_branches"] else float(bool(outcomes))
        )
        return Verdict(len(outcomes), failures, share, first["coverage"]["missing_branches"])

    def _pytest(self, variant: int, files: list[Path], **settings: Any) -> Message:
        launch = self._launch("verify", variant, files=[str(file) for file in files], **settings)
        done = run(launch.argv, cwd=self._order.project, env=launch.env, timeout=VERIFY_SECONDS, control=self._control)
        result: Message = json.loads(done.stdout or "{}")
        if not result or result["broken"] or result["code"] not in (0, 1, 5):
            said = "\n".join(result.get("broken", ())) or done.stderr[-1500:]
            how = f"did not finish in {VERIFY_SECONDS} s" if done.timed_out else "could not run the tests"
            raise ProjectError(
                f"pytest {how}:\n{said.strip()}\n",
                "Check that pytest works in this project without the network, and call again.",
            )
        return result
