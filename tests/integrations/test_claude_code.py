"""The set-up in the real Claude Code, whose model is a script."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from aqe.handlers import memory
from scripts.generate import ROOT
from tests.files import write
from tests.integrations.claude_code import session

pytestmark = pytest.mark.clients

SHOP = {
    "prices.py": "def label(cents):\n    return 'EUR ' + cents\n",
    "test_prices.py": "from prices import label\n\ndef test_label():\n    assert label(5) == 'EUR 5'\n",
    "stock.py": "def badge(count):\n    return 'left: ' + count\n",
    "test_stock.py": "from stock import badge\n\ndef test_badge():\n    assert badge(3) == 'left: 3'\n",
}


def plugin_flags(folder):
    """The real manifest, starting this environment's `aqe` where a user's would have `uvx` build one."""
    manifest = json.loads((ROOT / ".claude-plugin/plugin.json").read_text(encoding="utf-8"))
    manifest["mcpServers"]["agentic_qe"] = {"command": str(Path(sys.executable).with_name("aqe")), "args": ["serve"]}
    write(folder, {".claude-plugin/plugin.json": json.dumps(manifest)})
    shutil.copytree(ROOT / "src/aqe/integrations/subagents", folder / "src/aqe/integrations/subagents")
    return ["--plugin-dir", str(folder)]


@pytest.mark.parametrize("way", ["init", "plugin"])
def test_a_fix_comes_back_when_its_fault_recurs(app, aqe, project, tmp_path, way):
    write(project, SHOP)
    flags = plugin_flags(tmp_path / "plugin") if way == "plugin" else []
    if way == "init":
        aqe("init")
    claude = Path(os.environ["AQE_TEST_CLIENTS"]) / "claude"

    def pytest_on(file):
        return "Bash", {"command": f"{sys.executable} -B -m pytest {file}"}

    prices = str(project / "prices.py")
    fix = ("Edit", {"file_path": prices, "old_string": "+ cents", "new_string": "+ str(cents)"})
    calls = [pytest_on("test_prices.py"), ("Read", {"file_path": prices}), fix, pytest_on("test_prices.py")]
    first = session(claude, project, tmp_path / "home", "Fix the price test.", calls, *flags)
    assert "qe-debugger" in json.dumps(first[0])
    assert [lesson.type for lesson in memory.list_patterns.call(app, {}).patterns] == ["reasoning_memory"]

    later = session(claude, project, tmp_path / "home", "Run the stock test.", [pytest_on("test_stock.py")], *flags)
    assert "str(cents)" in json.dumps(later[-1]["messages"])
