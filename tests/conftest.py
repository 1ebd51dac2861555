"""No test sees the developer's own settings or data: each has a temporary project and user data folder."""

import contextlib
import json
import os
import subprocess
import sys

import pytest
from hypothesis import settings

from aqe.app import App
from aqe.settings import load_settings
from tests.stores import engine  # noqa: F401

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


def pytest_runtest_setup(item):
    for marker, variable in (("clients", "AQE_TEST_CLIENTS"), ("packaging", "AQE_TEST_PACKAGING")):
        if item.get_closest_marker(marker) and not os.environ.get(variable):
            pytest.skip(f"{variable} is not set; .ci/run sets it")


@pytest.fixture(autouse=True, scope="session")
def _private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("AQE_", "REASONINGBANK_", "CLAUDE_PROJECT_DIR")) and not name.startswith("AQE_TEST_"):
                patch.delenv(name)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("user-data")))
        patch.setenv("AQE_PROJECT_DIR", str(tmp_path_factory.mktemp("no-project")))
        patch.setenv("AQE_PYTHON", sys.executable)
        # The extras bring pytest plugins that would slow the start of every sample project's tests.
        patch.setenv("PYTEST_ADDOPTS", "-p no:faker -p no:schemathesis")
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project, whose code runs in this interpreter."""
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    monkeypatch.setenv("AQE_PROJECT_DIR", str(folder))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "user-data"))
    return folder


@pytest.fixture
def app(project, request):
    """On SQLite, or on each engine in turn for a test that also uses the `engine` fixture."""
    if "engine" in request.fixturenames:
        request.getfixturevalue("engine")
    with contextlib.closing(App(load_settings())) as app:
        yield app


class CommandLine:
    """The real `aqe` command, in a process of its own."""

    def __init__(self, project):
        self.project = project

    def __call__(self, *arguments, cwd=None, stdin="", code=0, env=None):
        finished = subprocess.run(
            [sys.executable, "-P", "-m", "aqe", *map(str, arguments)],
            cwd=cwd or self.project,
            input=stdin,
            env={**os.environ, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        assert finished.returncode == code, finished.stdout + finished.stderr
        return finished

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


@pytest.fixture
def aqe(project):
    return CommandLine(project)
