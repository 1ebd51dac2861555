"""The names that a test file imports, chosen so that none hides another or gets collected as a test."""

import ast
import builtins
import itertools
import re
from collections.abc import Iterable

# Used through their modules, as people do.
QUALIFIED = {
    "pytest", "re", "io", "os", "sys", "time", "json", "math", "copy", "asyncio", "itertools", "logging", "sqlite3",
    "socket", "subprocess", "requests", "httpx", "threading",
}  # fmt: skip
NOTICED_BY_PYTEST = re.compile(r"test|Test|(setup|teardown|setUp|tearDown)(_?(module|function|Module))?$|pytest")


class Imports:
    def __init__(self, earlier: Iterable[ast.Import | ast.ImportFrom], variables: Iterable[str]) -> None:
        self._variables = set(variables)
        self._bound: dict[str, tuple[str, str]] = {}  # a name in the file -> (module, its name there or "")
        for statement in earlier:
            for alias in statement.names:
                origin = (
                    (statement.module or "", alias.name) if isinstance(statement, ast.ImportFrom) else (alias.name, "")
                )
                self._bound[alias.asname or alias.name] = origin

    def refer(self, reference: str) -> str:
        module, _, path = reference.partition(":")
        top = path.partition(".")[0]
        if module == "builtins":
            return path
        if top and module not in QUALIFIED and not NOTICED_BY_PYTEST.match(top) and self._bind(top, (module, top)):
            return path
        package, _, short = module.rpartition(".")
        origin = (package, short) if package else (module, "")
        names = itertools.chain([short, f"{short}_module"], (f"{short}_{n}" for n in itertools.count(2)))
        name = next(name for name in names if self._bind(name, origin))
        return f"{name}.{path}" if path else name

    def _bind(self, name: str, origin: tuple[str, str]) -> bool:
        if name not in self._bound and (name in self._variables or hasattr(builtins, name)):
            return False
        return self._bound.setdefault(name, origin) == origin

    def lines(self) -> list[tuple[str, str]]:
        """Each import with its top-level package. The formatter sorts and joins them."""
        found = []
        for name, (module, inner) in sorted(self._bound.items(), key=lambda item: item[1]):
            statement = f"from {module} import {inner}" if inner else f"import {module}"
            found.append((module.partition(".")[0], statement + ("" if name == (inner or module) else f" as {name}")))
        return found
