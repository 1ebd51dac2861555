"""Optional libraries: saying what to install, and running the heaviest in a process of their own."""

import importlib.util
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aqe.errors import ProjectError, UnavailableError
from aqe.runner.control import Control
from aqe.runner.process import run


def require(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if importlib.util.find_spec(module) is None]:
        raise UnavailableError(
            f"This agent needs {', '.join(missing)}.", f"Install agentic-qe with its extra: agentic-qe[{extra}]."
        )


def run_job(module: str, job: Mapping[str, Any], folder: Path, timeout: float, control: Control) -> list[Any]:
    """Give a module of ours a job on stdin, and read the JSON lines that it had printed when it ended or timed out."""
    command = [sys.executable, "-P", "-u", "-m", module]
    finished = run(command, cwd=folder, timeout=timeout, control=control, stdin=json.dumps(job).encode())
    if finished.code and not finished.timed_out:
        raise ProjectError(f"The check could not run: {finished.stderr.strip()[-600:]}\n", "Mend that, and try again.")
    return [json.loads(row) for row in finished.stdout.split("\n")[:-1]]
