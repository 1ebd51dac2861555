import os
import subprocess
import sys

import pytest

from aqe.handlers import fleet, generation
from tests.files import write


class Workshop:
    """A project in which to generate tests, and then run them as their owner would."""

    def __init__(self, project, app):
        self.project, self.app = project, app

    def write(self, files):
        write(self.project, files)

    def generate(self, target, **arguments):
        return generation.generate.call(self.app, {"targetFile": target, "budgetExecutions": 600, **arguments})

    def forgetful_agent(self):
        return fleet.spawn.call(self.app, {"spec": {"type": "test-generator", "enableLearning": False}}).agent_id

    def read(self, result):
        return (self.project / result.test_file).read_text(encoding="utf-8")

    def pytest(self, *arguments, **env):
        """The exit code of a plain `pytest`, which does not put the working folder on the import path."""
        command = [sys.executable, "-P", "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
        return subprocess.run(command, cwd=self.project, env=os.environ | env, capture_output=True).returncode

    def edit(self, name, old, new):
        path = self.project / name
        text = path.read_text(encoding="utf-8")
        assert old in text
        path.write_text(text.replace(old, new), encoding="utf-8")


@pytest.fixture
def shop(project, app, monkeypatch):
    monkeypatch.setenv("AQE_DEBUG", "1")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # this environment's plugins only slow each run
    return Workshop(project, app)
