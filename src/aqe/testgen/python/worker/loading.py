"""Imports the module under test with probes in it, leaving its file alone."""

import ast
import importlib
import importlib.machinery
import importlib.util
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import CodeType, ModuleType

from .instrument import Instrumenter, parse
from .mutants import Mutants


class Subject(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str) -> None:
        super().__init__(name, path)
        source = Path(path).read_bytes()
        self.instrumenter = Instrumenter()
        tree = ast.fix_missing_locations(self.instrumenter.visit(parse(source, path)))
        self._code: CodeType = compile(tree, path, "exec", dont_inherit=True)
        self.mutants = Mutants(parse(source, path), path)

    def load(self) -> ModuleType:
        top = self.name.partition(".")[0]
        # The worker's own imports may have taken a name that the project also uses.
        for name in [name for name in sys.modules if name.partition(".")[0] == top]:
            del sys.modules[name]
        sys.meta_path.insert(0, self)
        importlib.import_module(self.name)
        self.mutants.find_functions()
        return self._module

    def exec_module(self, module: ModuleType) -> None:
        self._module = module  # it may put a proxy in its own place in `sys.modules`
        super().exec_module(module)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        return importlib.util.spec_from_file_location(name, self.path, loader=self) if name == self.name else None

    def get_code(self, fullname: str) -> CodeType:
        return self._code


def explain(error: BaseException, project: str) -> str:
    """The error, and the last line of the project's own code on the way to it."""
    if isinstance(error, SyntaxError):
        return f"a syntax error in {Path(error.filename or '').name}, line {error.lineno}: {error.msg}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(project)]
    where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {str(error)[:500]}{where}"
