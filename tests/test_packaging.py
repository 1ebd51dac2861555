"""The package as users get it: installed outside the checkout, and run on a project of their own."""

import json
import os
import subprocess
import sys

import psutil
import pytest

from scripts.generate import ROOT
from tests.client import over_stdio
from tests.files import write

pytestmark = pytest.mark.packaging

SHIPPING = """
    def shipping(weight: float, express: bool = False) -> float:
        if weight <= 0:
            raise ValueError("weight must be positive")
        return (12 if weight > 20 else 5) * (2 if express else 1)
"""


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


@pytest.fixture(params=["wheel", "git"])
def installed(request, tmp_path):
    """The path of `aqe` in an environment that holds nothing but the package and its dependencies."""
    source = f"git+{ROOT.resolve().as_uri()}"
    if request.param == "wheel":
        run("uv", "build", "-q", "--out-dir", tmp_path / "dist", ROOT)
        (source,) = (tmp_path / "dist").glob("*.whl")
    run("uv", "venv", "-q", "--python", sys.executable, tmp_path / "tool")
    run("uv", "pip", "install", "-q", "--python", tmp_path / "tool/bin/python", source, cwd=tmp_path)
    return str(tmp_path / "tool/bin/aqe")


async def test_it_generates_remembers_through_a_kill_and_leaves_only_the_tests(installed, project):
    write(project, {"shop/__init__.py": "", "shop/shipping.py": SHIPPING})
    run("git", "init", "-q", cwd=project)
    run("git", "add", ".", cwd=project)
    async with over_stdio(project, command=[installed]) as mcp:
        generated = await mcp.call("test_generate", targetFile="shop/shipping.py", budgetExecutions=500, seed=1)
        stored = await mcp.call("learn_store_pattern", pattern="Prices are stored as whole cents, never as floats")
        (server,) = (child for child in psutil.Process().children() if installed in child.cmdline())
        server.kill()
    assert generated["branchCoverage"] == 1
    assert run("git", "ls-files", "--others", "--exclude-standard", cwd=project).split() == [generated["testFile"]]

    async with over_stdio(project, command=[installed]) as mcp:
        found = await mcp.call("reasoningbank_retrieve", query="how is money represented in a price?")
        assert [memory["id"] for memory in found["memories"]] == [stored["id"]]
        assert (await mcp.call("test_execute"))["ok"]
    unset = {name: value for name, value in os.environ.items() if name != "AQE_PROJECT_DIR"}
    status = subprocess.check_output([installed, "learn", "status", "--json"], cwd=project / "shop", env=unset)
    assert json.loads(status)["totalExperiences"] > 0
    run(installed, "init", cwd=project)
    assert (project / ".claude/agents/qe-debugger.md").exists()
