"""The top of a test file: its imports and module mocks, worked out from the names that its tests use."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

RUNNER_NAMES = ("afterEach", "beforeEach", "describe", "expect", "it", "jest", "vi")
STRING = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")
WHOLE = ("=", "*")  # all of `module.exports`, and a namespace
COMPILED = {".ts": ".js", ".tsx": ".js", ".mts": ".mjs", ".cts": ".cjs"}


@dataclass(frozen=True)
class Dialect:
    """How the project's tests are written. `runner_package` is where `expect` and the like come from, if anywhere."""

    api: str
    requires: bool
    extensions: bool
    runner_package: str
    imports: Mapping[str, Mapping[str, str]]
    mocks: Mapping[str, Mapping[str, Any]]
    environment: Mapping[str, str]  # what must be set before the module is imported
    native_mocks: bool  # jest does not hoist these, so the module must be imported after them

    def specifier(self, source: str, test_file: Path) -> str:
        if not source.startswith("/"):
            return json.dumps(source)
        path = Path(source)
        if path.suffix in (".js", ".jsx", ".ts", ".tsx") and not self.extensions:
            is_below = path.stem == "index" and not test_file.is_relative_to(path.parent)
            path = path.parent if is_below else path.with_suffix("")
        else:
            path = path.with_suffix(COMPILED.get(path.suffix, path.suffix))
        relative = os.path.relpath(path, test_file.parent)
        return json.dumps(relative if relative.startswith("../") else f"./{relative}", ensure_ascii=False)

    def heading(self, body: str, test_file: Path, *, reloads: bool) -> list[str]:
        used = _names_in(body)
        mocks = [self._mock(source, mock, test_file) for source, mock in self.mocks.items()]
        runner = {name: name for name in RUNNER_NAMES if name in used or (mocks and name == self.api)}
        lines = self._statements(json.dumps(self.runner_package), runner) if self.runner_package else []
        sources = sorted(self._by_source(() if reloads else used).items(), key=lambda item: item[0].startswith("/"))
        lines += [
            line for source, names in sources for line in self._statements(self.specifier(source, test_file), names)
        ]
        # Without a compiler to hoist them, mocks must come before the `require` calls.
        return ["\n".join(part) for part in ((mocks, lines) if self.requires else (lines, mocks)) if part]

    def reloading(self, body: str, test_file: Path, *, typed: bool) -> tuple[list[str], list[str]]:
        """In place of imports: the declarations of the names, and the statements that load them afresh."""
        declarations, loads = [], []
        for source, names in self._by_source(_names_in(body)).items():
            module = self.specifier(source, test_file)
            load = f"require({module})" if self.requires else f"await import({module})"
            whole = WHOLE if self.requires else ("*",)
            exports = {"default" if name == "=" else name: local for name, local in names.items() if name not in whole}
            for name, local in names.items():
                member = "" if name in WHOLE else f".{name}"
                declarations.append(f"let {local}: typeof import({module}){member};" if typed else f"let {local};")
                loads += [f"{local} = {load};"] if name in whole else []
            if exports:
                loads.append(f"({{ {_bindings(exports, ': ')} }} = {load});")
        return declarations, loads

    def _by_source(self, wanted: Container[str]) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = defaultdict(dict)
        for local, entry in sorted(self.imports.items()):
            if local in wanted:
                found[entry["from"]][entry["name"]] = local
        return found

    def _statements(self, specifier: str, names: Mapping[str, str]) -> list[str]:
        alone = (*WHOLE, *(() if self.requires else ("default",)))
        named = _bindings({n: local for n, local in names.items() if n not in alone}, ": " if self.requires else " as ")
        clauses = [f"* as {local}" if name == "*" else local for name, local in names.items() if name in alone]
        clauses += [f"{{ {named} }}"] if named else []
        if self.requires:
            return [f"const {clause} = require({specifier});" for clause in clauses]
        if len(clauses) == 2 and named and "*" not in names:
            clauses = [", ".join(clauses)]
        return [f"import {clause} from {specifier};" for clause in clauses]

    def _mock(self, source: str, mock: Mapping[str, Any], test_file: Path) -> str:
        specifier, value, start = self.specifier(source, test_file), mock["value"], "()"
        members = ["__esModule: true"] if self.api == "jest" and re.search(r"[{,] ?default:", value) else []
        if mock["partial"]:
            generic = "<object>" if "ts" in test_file.suffix else ""
            actual = f"jest.requireActual{generic}({specifier})"
            if self.api == "vi":
                actual, start = f"(await importOriginal{generic}())", "async (importOriginal)"
            members.insert(0, f"...{actual}")
        if members and value.startswith("{") and not self.native_mocks:
            value = f"{{ {', '.join(members)}, {value[1:]}"
        body = f"{{ {' '.join(mock['locals'])} return {value}; }}" if mock["locals"] else f"({value})"
        options = ", { virtual: true }" if self.api == "jest" and mock["absent"] else ""
        method = "unstable_mockModule" if self.native_mocks else "mock"
        return f"{self.api}.{method}({specifier}, {start} => {body}{options});"


def _bindings(names: Mapping[str, str], link: str) -> str:
    return ", ".join(name if name == local else f"{name}{link}{local}" for name, local in names.items())


def _names_in(code: str) -> set[str]:
    """The words that are neither inside a string nor after a member's dot."""
    return set(re.findall(r"(?<![\w$])(?<![^.]\.)[\w$]+", STRING.sub('""', code)))
