"""Optional libraries: saying what to install, and running the heaviest in a process of their own."""

import json
import sys
from collections.abc import Mapping
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from aqe.errors import ProjectError, UnavailableError
from aqe.runner.control import Control
from aqe.runner.process import run


def require(extra: str, *modules: str) -> None:
    """A name with a hyphen is that of a distribution that has only a program."""
    if missing := [name for name in modules if not (any(distributions(name=name)) if "-" in name else find_spec(name))]:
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
