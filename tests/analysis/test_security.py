import json
import sys

from tests.analysis.manual import run_example

KEY = "AKIA" + "Q7RZ4M2XW9TB6KD3"
UNSAFE = "import subprocess\n\n\ndef archive(name):\n    subprocess.run(f'tar cf {name}', shell=True)\n"
SAFE = "import subprocess\n\n\ndef archive(name):\n    subprocess.run(['tar', 'cf', name])\n"


def places(result):
    return [(finding["file"], finding["line"], finding["rule"]) for finding in result["findings"]]


def test_faults_are_found_once_and_a_dismissed_one_goes_last(repo):
    script = "export const total = (text) =>\n  eval(text);\n"
    repo.commit({"backup.py": UNSAFE, "keys.py": f'secret = "{KEY}"\n', "sum.js": script, "broken.py": "def (\n"})
    first = repo.run("security-scanner", outputFile="scan.sarif")
    key, *others = places(first)
    assert (key, others) == (
        ("keys.py", 1, "aws-access-key"),
        [("backup.py", 5, "S602"), ("sum.js", 2, "code-injection")],
    )
    assert list(first["skipped"]) == ["broken.py"]
    sarif = (repo.root / "scan.sarif").read_text(encoding="utf-8")
    assert len(json.loads(sarif)["runs"][0]["results"]) == 3
    stored = b"".join(file.read_bytes() for file in repo.app.database.path.parent.glob("*.db*"))
    assert stored and KEY.encode() not in stored and KEY not in sarif + json.dumps(first)

    repo.call("learn_feedback", id=first["findings"][0]["id"], rating=0)
    second = repo.run("security-scanner", paths=["backup.py", "keys.py"])
    assert places(second) == [others[0], key] and second["findings"][1]["dismissed"]


def test_the_example_and_its_clean_twin(repo):
    repo.commit({"backup.py": UNSAFE})
    assert run_example("security-scanner") == 1
    repo.write({"backup.py": SAFE})
    assert repo.run("security-scanner")["ok"]
    repo.commit({".vscode/swagger.json": json.dumps({"id": KEY})})
    assert places(repo.run("security-scanner")) == [(".vscode/swagger.json", 1, "aws-access-key")]
    assert "not this agent's output" in repo.refusal("security-scanner", outputFile="backup.py")


SCRIPTS = [
    ("code-injection", "eval(text)", "page.eval(text)"),
    ("code-injection", "new Function('a', body)", "new Function('return this')"),
    ("code-injection", "setTimeout('go(' + id + ')', 1)", "setTimeout(() => go(id), 1)"),
    ("command-injection", "execSync(`tar cf ${name}`)", "execFileSync('tar', ['cf', name])"),
    ("command-injection", "cp.exec('ls ' + name, done)", "/a/.exec('ls ' + name)"),
    ("command-injection", "spawn(name, [], { shell: true })", "spawn(name, [], { shell: false })"),
    ("sql-injection", "db.query(`SELECT * FROM t WHERE id = ${id}`)", "db.query('SELECT * FROM t ' + 'LIMIT ?', [n])"),
    ("sql-injection", "db.run('DELETE FROM t WHERE id = ' + id)", "db.query(sql`DELETE FROM t WHERE id = ${id}`)"),
    ("unescaped-html", "node.innerHTML = text", "node.innerHTML = ''"),
    ("tls-unverified", "get(url, { rejectUnauthorized: false })", "get(url, { rejectUnauthorized: true })"),
    ("weak-hash", "crypto.createHash('md5')", "crypto.createHash('sha256')"),
]


def test_scripts_are_checked_with_no_set_up_of_the_project(repo):
    unsafe, safe = ("".join(f"{row[column]};\n" for row in SCRIPTS) for column in (1, 2))
    repo.write({"safe.js": safe + "eval(text); // ast-grep-ignore\n", "safe.ts": safe + "const n = <number>m;\n"})
    assert repo.run("security-scanner")["ok"]
    page = "const a = <p dangerouslySetInnerHTML={{ __html: text }} />;\n"
    repo.write({"a.cjs": unsafe, "a.mts": unsafe, "page.jsx": page, "sgconfig.yml": "not: [valid"})
    expected = [(file, line, row[0]) for file in ("a.cjs", "a.mts") for line, row in enumerate(SCRIPTS, 1)]
    assert sorted(places(repo.run("security-scanner", limit=50))) == [*expected, ("page.jsx", 1, "unescaped-html")]


def test_the_projects_eslint_plugin_adds_its_rules_and_repeats_no_finding(repo, node_modules):
    (repo.root / "node_modules").symlink_to(node_modules)
    repo.write({"a.cjs": "const cp = require('child_process');\ncp.exec('ls ' + name);\n/(a+)+$/.test(name);\n"})
    assert places(repo.run("security-scanner")) == [
        ("a.cjs", 2, "command-injection"),
        ("a.cjs", 3, "security/detect-unsafe-regex"),
    ]


def test_code_that_could_not_be_checked_is_no_pass(repo):
    repo.write({"sum.js": "this is ) not JavaScript\n"})
    result = repo.run("security-scanner")
    assert not result["ok"] and "cannot be parsed" in result["skipped"]["sum.js"]


def test_a_missing_extra_is_named(repo, monkeypatch):
    monkeypatch.setitem(sys.modules, "detect_secrets", None)
    assert "agentic-qe[security]" in repo.refusal("security-scanner")
