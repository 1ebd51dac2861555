import json
import sys

import pytest

from aqe.errors import InputError, UnavailableError
from aqe.handlers.learning import feedback
from tests.analysis.manual import run_example

KEY = "AKIA" + "Q7RZ4M2XW9TB6KD3"
UNSAFE = "import subprocess\n\n\ndef archive(name):\n    subprocess.run(f'tar cf {name}', shell=True)\n"
SAFE = "import subprocess\n\n\ndef archive(name):\n    subprocess.run(['tar', 'cf', name])\n"


def places(result):
    return [(finding["file"], finding["line"], finding["rule"]) for finding in result["findings"]]


def test_faults_are_found_once_and_a_dismissed_one_goes_last(repo, node_modules):
    (repo.root / "node_modules").symlink_to(node_modules)
    script = "export const total = (text) =>\n  eval(text);\n"
    repo.commit({"backup.py": UNSAFE, "keys.py": f'secret = "{KEY}"\n', "sum.js": script, "broken.py": "def (\n"})
    first = repo.run("security-scanner", outputFile="scan.sarif")
    key, *others = places(first)
    assert (key, others) == (("keys.py", 1, "aws-access-key"), [("backup.py", 5, "S602"), ("sum.js", 2, "no-eval")])
    assert list(first["skipped"]) == ["broken.py"]
    sarif = (repo.root / "scan.sarif").read_text(encoding="utf-8")
    assert len(json.loads(sarif)["runs"][0]["results"]) == 3
    stored = b"".join(file.read_bytes() for file in repo.app.database.path.parent.glob("*.db*"))
    assert stored and KEY.encode() not in stored and KEY not in sarif + json.dumps(first)

    feedback.call(repo.app, {"id": first["findings"][0]["id"], "rating": 0})
    second = repo.run("security-scanner", paths=["backup.py", "keys.py"])
    assert places(second) == [others[0], key] and second["findings"][1]["dismissed"]


def test_the_example_and_its_clean_twin(repo):
    repo.commit({"backup.py": UNSAFE})
    assert run_example("security-scanner") == 1
    repo.write({"backup.py": SAFE})
    assert repo.run("security-scanner")["ok"]
    repo.commit({".vscode/swagger.json": json.dumps({"id": KEY})})
    assert places(repo.run("security-scanner")) == [(".vscode/swagger.json", 1, "aws-access-key")]
    with pytest.raises(InputError, match="not this agent's output"):
        repo.run("security-scanner", outputFile="backup.py")


def test_code_that_could_not_be_checked_is_no_pass(repo):
    repo.write({"sum.js": "eval(input);\n"})
    result = repo.run("security-scanner")
    assert not result["ok"] and "eslint is not installed" in result["skipped"]["sum.js"]


def test_a_missing_extra_is_named(repo, monkeypatch):
    monkeypatch.setitem(sys.modules, "detect_secrets", None)
    with pytest.raises(UnavailableError, match=r"agentic-qe\[security\]"):
        repo.run("security-scanner")
