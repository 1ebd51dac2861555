"""`aqe demo`: the generator learning on a bundled project, in a temporary folder with a store of its own."""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import typer

from aqe.cli.frame import Json, say

commands = typer.Typer()

PROJECT = Path(__file__).with_name("demo_project")
EXECUTIONS = 1000
STEPS = [
    ("Cold: every fee lies behind an account number with a checksum.", "bank/transfers.py", []),
    (
        "Learning: one valid number is shown, for another module.",
        "bank/accounts.py",
        ["country('DE89370400440532013000')"],
    ),
    ("A fresh copy of the first module, with the same budget.", "bank/payments.py", []),
]


@commands.command()
def demo(as_json: Json = False) -> None:
    """Show a cold run, learning, and a better run on a bundled example. Your project is not touched."""
    from aqe.api import AgenticQE

    runs = []
    with tempfile.TemporaryDirectory() as folder:
        project = Path(shutil.copytree(PROJECT, Path(folder, "project")))
        shutil.copy(project / "bank/transfers.py", project / "bank/payments.py")
        model = {name: value for name, value in os.environ.items() if name == "AQE_EMBEDDING_MODEL"}
        with AgenticQE(project, environ={**model, "AQE_PYTHON": sys.executable}) as qe:
            for number, (story, target, candidates) in enumerate(STEPS, 1):
                if not as_json:
                    say(f"{number}. {story}", "bold")
                began = time.monotonic()
                result = qe.generate_tests(target_file=target, budget_executions=EXECUTIONS, candidates=candidates)
                runs.append(result.model_dump())
                if not as_json:
                    say(f"   {result.summary} ({time.monotonic() - began:.1f} s)")
                    for reused in result.reused:
                        say(f"   Reused {reused.what}: {reused.found} found in {reused.executions} executions.", "dim")
            written = (project / str(result.test_file)).read_text(encoding="utf-8")
    if as_json:
        print(json.dumps({"runs": runs}, indent=2))
    else:
        say(f"\n{written[written.index('import') :]}")
