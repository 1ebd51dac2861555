"""JavaScript and TypeScript with jest or vitest, as the generator sees them."""

import dataclasses
import json
import re
from collections.abc import Container, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from aqe.errors import InputError, ProjectError
from aqe.runner.control import Control
from aqe.runner.node import JsFramework, detect_js_framework, find_package, package_command, uses_es_modules
from aqe.runner.process import run
from aqe.testgen.cases import Node
from aqe.testgen.javascript.imports import Dialect
from aqe.testgen.javascript.layout import Layout
from aqe.testgen.javascript.printer import Printer
from aqe.testgen.javascript.tools import PACKAGES, NodeJs, installed
from aqe.testgen.javascript.verify import Runner
from aqe.testgen.javascript.writer import Writer, blocks_in
from aqe.testgen.language import Verdict
from aqe.testgen.order import SCRIPT_ENDINGS, Order
from aqe.testgen.plan import PlannedTest
from aqe.testgen.scripts import RESULT, Script
from aqe.testgen.subject import Subject
from aqe.testgen.trials import Fact
from aqe.testgen.workers import Launch, Message

HERE = Path(__file__).parent
COMPILER_SECONDS = 90


class JavaScript:
    comment = "//"
    reserved: Container[str] = frozenset((RESULT, "error", "expected", "message"))

    def __init__(self, order: Order, control: Control) -> None:
        if order.output and order.output.suffix not in SCRIPT_ENDINGS:
            raise InputError(f"{order.output.name} is no script.", "Give an outputFile such as tests/x.test.ts.")
        self._order, self._control = order, control
        self._layout = Layout(order.project, order.source, order.test_folders)
        self._node = NodeJs.find(order.project, control)
        framework, folder = self._find_runner()
        self.framework: str = framework
        self.module = order.source.parent.name if order.source.stem == "index" else order.source.stem.replace(".", "-")
        self._typed = "ts" in order.source.suffix
        self._runner = Runner(framework, folder, self._node, self._runs_es_modules(folder), control)
        self._tools = installed(PACKAGES, control)

    def _find_runner(self) -> tuple[JsFramework, Path]:
        wanted, packages = self._order.framework, self._layout.packages
        if wanted not in (None, "jest", "vitest"):
            raise InputError(
                f"{wanted} cannot test {self._order.name}.", "Leave framework out, or give jest or vitest."
            )
        named = [(found, folder) for folder in packages if (found := detect_js_framework(folder))]
        usable: tuple[JsFramework, ...] = ("vitest", "jest")
        named += [(name, packages[0]) for name in usable if name == wanted or find_package(packages[0], name)]
        for framework, folder in named:
            if wanted in (None, framework):
                package_command(folder, framework)  # says so if it is not installed
                return framework, folder
        raise ProjectError(
            f"Neither jest nor vitest is set up for {self._order.name}.",
            "Install one of them (`npm install --save-dev vitest`), then call again.",
        )

    def _runs_es_modules(self, folder: Path) -> bool:
        """Whether the source runs as an ES module, and is not first compiled to CommonJS."""
        if self._typed:
            files = [folder / "package.json", *folder.glob("jest.config.*")]
            return any(re.search(rb"useESM|-esm\b|Esm|vm-modules", f.read_bytes()) for f in files if f.is_file())
        return uses_es_modules(self._order.source)

    def _script(self, name: str, request: Message) -> str:
        """Run one of the reader's scripts, under guard: they load the module's imports and Prettier's settings."""
        launch = self._node.guarded(self._order.scratch, 0)
        argv = [*launch.argv, "--max-old-space-size=4096", HERE / "reader" / name]
        done = run(
            argv,
            cwd=self._runner.folder,
            env={**launch.env, "NODE_PATH": str(self._tools)},
            timeout=COMPILER_SECONDS,
            control=self._control,
            stdin=json.dumps(request).encode(),
        )
        if done.code:
            why = f"it took more than {COMPILER_SECONDS} s" if done.timed_out else done.stderr.strip()[:800]
            raise ProjectError(f"The compiler failed on {self._order.name}: {why}", "Check that it compiles.")
        return done.stdout

    @cached_property
    def _reading(self) -> dict[str, Any]:
        order = self._order
        ours = [path for path in ([order.output] if order.output else self.test_files()) if path.is_file()]
        request = {
            "source": str(order.source),
            "framework": self.framework,
            "nativeModules": self._runner.native_modules,
            "tests": [str(path) for path in dict.fromkeys([*ours, *self.existing_tests()])],
            "callSites": [str(path) for path in self.call_sites()],
            "candidates": list(order.candidates),
        }
        text = self._script("read.cjs", request)
        (order.scratch / "reading.json").write_text(text, encoding="utf-8")
        reading: dict[str, Any] = json.loads(text)
        if "failed" in reading:
            raise ProjectError(f"Cannot load {order.name}: {reading['failed']}", "Fix that, then call again.")
        return reading

    def launch(self, *, twin: bool) -> Launch:
        assert self._reading
        launch, order = self._node.guarded(self._order.scratch, int(twin)), self._order
        paths = [order.scratch.name, str(order.project)]
        settings = {"reading": str(order.scratch / "reading.json"), "twin": twin, "machinePaths": paths}
        argv = [*launch.argv, HERE / "worker" / "serve.cjs", json.dumps(settings)]
        return Launch(argv, launch.cwd, {**launch.env, "NODE_PATH": str(self._tools)})

    def accept(self, greeting: Message) -> Subject:
        name = self._order.name
        if failure := greeting.get("failed"):
            remedy = "Fix that, then call again."
            if greeting["blocked"]:
                failure, remedy = f"it {greeting['blocked']} as it loads", "Move that work into a function."
            elif greeting["browser"]:
                failure, remedy = f"it needs a browser ({failure})", "Only code that loads in Node can be tested."
            elif "Cannot find" in failure:
                remedy = "Install the project's packages (`npm install`), or add the alias to tsconfig's paths."
            raise ProjectError(f"Cannot load {name}: {failure}.", remedy)
        self._subject = Subject.read(self._reading["subject"] | greeting)
        if not self._subject.own:
            raise ProjectError(f"{name} exports no function or class to test.", "Choose a file that does.")
        self._printer = Printer(self._subject, self._dialect.imports, self._dialect.api)
        return self._subject

    @cached_property
    def _dialect(self) -> Dialect:
        reading, is_jest = self._reading, self.framework == "jest"
        has_types = find_package(self._runner.folder, "@types/jest") and "jest" in (reading["ambientTypes"] or ["jest"])
        has_globals = is_jest and not self._runner.native_modules and (has_types or not self._typed)
        return Dialect(
            api="jest" if is_jest else "vi",
            requires=is_jest and reading["commonJs"],
            extensions=reading["needsExtensions"] if self._typed else self._runner.native_modules,
            runner_package="" if has_globals else "@jest/globals" if is_jest else "vitest",
            imports=reading["imports"],
            mocks=reading["mocks"],
            environment=reading["environment"],
            native_mocks=is_jest and self._runner.native_modules and bool(reading["mocks"]),
        )

    def test_files(self) -> list[Path]:
        ending = self._order.source.suffix
        # jest looks for no .cjs tests before version 30, and vitest cannot be required.
        return self._layout.test_files({".cjs": ".js", ".cts": ".ts"}.get(ending, ending))

    def existing_tests(self) -> list[Path]:
        return self._layout.existing_tests()

    def call_sites(self) -> list[Path]:
        return self._layout.call_sites()

    def program(self, script: Script) -> Message:
        printer, lines = self._printer, []
        for each in printer.statements(script.statements):
            if isinstance(each, str):
                line = re.sub("^const ", "var ", each)
                # In a test, the making of a mock lies outside `toThrow`.
                lines.append(
                    f"try {{ {line} }} catch {{ $unusable(); }}" if re.search(r"\.(mock|replaceP)", line) else line
                )
            elif not each.parts:
                lines.append("yield [];")
            else:
                makes = self._subject.targets[each.inner.label].makes if each.inner.kind == "call" else ""
                step = f"yield [{printer.expression(each.inner)}, {int(each is script.statements[-1])}, {makes!r}];"
                lines.append(f"var {printer.variable(each.label)} = {step}" if each.label else step)
        watched = {name: printer.variable(name) for name in script.watched}
        return {"setup": "\n".join(lines[:-1]), "act": lines[-1], "watched": watched}

    def check(self, fact: Fact) -> str:
        return json.dumps(fact[:3])

    def show(self, script: Script, drives: Sequence[str]) -> str:
        return Writer(self._subject, self._dialect, self._order.source).snippet(script.statements, drives)

    def round_trip(self, original: Node, restored: Node) -> Node:
        return Node("form", "JSON.stringify({1}) === JSON.stringify({0})", (original, restored))

    def test_names(self, text: str) -> list[str]:
        return [block.name for block in blocks_in(text)]

    def write(self, tests: Sequence[PlannedTest], path: Path, earlier: str, dropped: Container[str]) -> str:
        writer = Writer(self._subject, self._dialect, self._order.source)
        text = writer.file(tests, path, earlier, dropped)
        self._merged = writer.merged
        prettier = find_package(self._runner.folder, "prettier") or self._tools / "prettier"
        request = {"text": text, "file": str(path), "source": str(self._order.source), "prettier": str(prettier)}
        return self._script("finish.cjs", request)

    def verify(self, draft: Path, beside: Sequence[Path]) -> Verdict:
        verdict = self._runner.verify([draft, *beside], self._order.source, self._order.scratch)
        return dataclasses.replace(verdict, merged=self._merged)
