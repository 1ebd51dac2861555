"""Running the examples of docs/specialists.md."""

import re
import shlex

from typer.testing import CliRunner

from aqe.cli.run import commands
from scripts.generate import ROOT


def run_example(agent, url=""):
    """Run the page's command for an agent in the current project, and check that it prints what the page shows."""
    page = (ROOT / "docs/specialists.md").read_text(encoding="utf-8")
    command, shown = re.search(rf"\$ aqe run ({agent}.*)\n([^`$]*)", page).groups()
    done = CliRunner().invoke(commands, shlex.split(command.replace("http://localhost:8000", url)))
    assert shown.strip() and " ".join(shown.split()) in " ".join(done.output.split()), done.output or done.exception
    return done.exit_code
