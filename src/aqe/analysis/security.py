"""Security findings from ruff's Bandit rules, ast-grep, ESLint and detect-secrets, merged. None quotes the code."""

import hashlib
import json
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from aqe.analysis.findings import Finding
from aqe.analysis.linters import Linter, Row, eslint_rows, ruff_rows, run_linter
from aqe.analysis.tree import JAVASCRIPT, MAX_SOURCE_BYTES, PYTHON, Tree
from aqe.errors import ProjectError
from aqe.runner.control import Control
from aqe.runner.node import find_package, package_command

SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_PASSWORD_RULES = ("S105", "S106", "S107")
_GUESSED_SECRETS = ("secret-keyword", "basic-auth-credentials", *_PASSWORD_RULES)
_SEVERE = re.compile(r"S(102|301|307|323|501|506|602|605|608|701)|.*-injection|.*child-process|tls-unverified")
# These fire on every assert, subprocess or random number, whatever it is used for.
_NOISY = "S101,S110,S112,S311,S603,S606,S607"
_NOISY_DETECTORS = ("Base64HighEntropyString", "HexHighEntropyString", "IPPublicDetector")
_SCRIPT_RULES = Path(__file__).with_name("security_rules.yml")
# Those of eslint-plugin-security that add to ours and seldom fire on sound code.
_PLUGIN_RULES = [
    f"security/detect-{name}"
    for name in ("non-literal-require", "unsafe-regex", "pseudoRandomBytes", "bidi-characters", "child-process")
]
_SAME_AS = {"security/detect-child-process": "command-injection"}
_ESLINT_CONFIG = """
const {{ files, rules, plugin, parser }} = {};
module.exports = [{{
  files, rules,
  plugins: {{ security: require(plugin) }},
  languageOptions: {{
    ...(parser && {{ parser: require(parser) }}),
    parserOptions: {{ ecmaFeatures: {{ jsx: true }} }},
  }},
}}];
"""


@dataclass
class Scan:
    """`skipped` says of each file what it was not checked for, and why."""

    findings: list[Finding] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)


def scan(tree: Tree, paths: Sequence[str], control: Control) -> Scan:
    result = Scan(skipped={path: reason for path in paths if (reason := _unreadable(tree.root / path))})
    paths = [path for path in paths if path not in result.skipped]
    secrets = [replace(f, kind="secret") for f in run_linter(tree, _secret_finder(), paths, control)]
    code = list(run_linter(tree, _bandit(), [path for path in paths if path.endswith(PYTHON)], control))
    if scripts := [path for path in paths if path.endswith(JAVASCRIPT)]:
        with tempfile.TemporaryDirectory(prefix="aqe-scan-") as folder:
            code += run_linter(tree, _script_scanner(Path(folder)), scripts, control)
            try:
                code += _plugin_findings(tree, scripts, Path(folder), control)
            except ProjectError as error:
                result.skipped |= dict.fromkeys(scripts, f"Not checked by eslint-plugin-security. {error}")
    merged: dict[tuple[str, int, str], Finding] = {}
    # Of two reports of one secret, the one that names its issuer says more.
    for finding in [*sorted(secrets, key=lambda f: f.rule == "secret-keyword"), *code]:
        if finding.rule == "invalid-syntax":
            result.skipped[finding.file] = f"Searched in part only: line {finding.line} cannot be parsed."
            continue
        if finding.rule in _PASSWORD_RULES:
            finding = replace(finding, kind="secret", message="Possible hardcoded password.")
        topic = "secret" if finding.kind == "secret" else _SAME_AS.get(finding.rule, finding.rule)
        merged.setdefault((finding.file, finding.line, topic), finding)
    lines = {path: tree.text(path).split("\n") for path in {finding.file for finding in merged.values()}}
    for finding in merged.values():
        line = "".join(lines[finding.file][finding.line - 1 : finding.line]).strip()
        # Even a hash of a line would let a weak password be guessed, so a secret is known by its place.
        has_secret = (finding.file, finding.line, "secret") in merged
        subject = str(finding.line) if has_secret else hashlib.sha256(line.encode()).hexdigest()[:12]
        kind = "secret" if finding.kind == "secret" else "security"
        result.findings.append(replace(finding, kind=kind, subject=subject, priority=_priority(tree, finding)))
    return result


def as_sarif(findings: Sequence[Finding]) -> dict[str, Any]:
    results = [
        {
            "ruleId": finding.rule,
            "level": "error" if finding.priority >= 4 else "warning",
            "message": {"text": finding.message},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(finding.file)},
                        "region": {"startLine": finding.line},
                    }
                }
            ],
        }
        for finding in findings
    ]
    driver = {"name": "Agentic QE", "rules": [{"id": rule} for rule in sorted({f.rule for f in findings})]}
    return {"$schema": SARIF_SCHEMA, "version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results}]}


def _priority(tree: Tree, finding: Finding) -> float:
    if finding.kind == "secret" and finding.rule not in _GUESSED_SECRETS:
        return 5.0
    return (4.0 if _SEVERE.fullmatch(finding.rule) else 2.0) * (0.25 if tree.is_test_code(finding.file) else 1)


def _unreadable(file: Path) -> str | None:
    if file.is_symlink() or not file.is_file():
        return "A link or a submodule."
    if file.stat().st_size > MAX_SOURCE_BYTES:
        return "Larger than 2 MiB."
    try:
        file.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError):
        return "Not readable as UTF-8 text."
    return None


def _bandit() -> Linter:
    options = ["--isolated", "--exit-zero", "--no-cache", "--select=S", f"--ignore={_NOISY}", "--output-format=json"]
    return Linter("ruff", [sys.executable, "-P", "-m", "ruff", "check", *options], ruff_rows)


def _secret_finder() -> Linter:
    # Without --no-verify it would send each key to its issuer.
    command = [sys.executable, "-P", "-X", "utf8", "-m", "detect_secrets", "scan", "--no-verify"]
    # These would pass over whole files without a word.
    for kind in ("non_text", "lock", "swagger"):
        command.append(f"--disable-filter=detect_secrets.filters.heuristic.is_{kind}_file")
    return Linter("detect-secrets", command + [f"--disable-plugin={name}" for name in _NOISY_DETECTORS], _secret_rows)


def _secret_rows(output: str) -> Iterator[Row]:
    for file, secrets in json.loads(output)["results"].items():
        for secret in secrets:
            rule = secret["type"].lower().replace(" ", "-")
            yield file, secret["line_number"], rule, f"Possible secret ({secret['type']}). If it is real, revoke it."


def _script_scanner(folder: Path) -> Linter:
    """The project's own ast-grep settings are not read. Every script is parsed as TSX, but for TypeScript's own."""
    written = yaml.safe_load(_SCRIPT_RULES.read_text(encoding="utf-8"))
    shared = ({"language": language, "utils": written["utils"]} for language in ("tsx", "typescript"))
    rules = (rule | each | {"id": f"{rule['id']}.{each['language']}"} for each in shared for rule in written["rules"])
    (folder / "rules").mkdir()
    (folder / "rules/all.yml").write_text("\n---\n".join(map(json.dumps, rules)), encoding="utf-8")
    settings = {"ruleDirs": ["rules"], "languageGlobs": {"tsx": ["*.js", "*.jsx", "*.mjs", "*.cjs"]}}
    (folder / "sgconfig.yml").write_text(json.dumps(settings), encoding="utf-8")
    (program,) = (file.locate() for file in files("ast-grep-cli") or [] if file.name == "ast-grep")
    options = [f"--config={folder / 'sgconfig.yml'}", "--json=stream", "--off=unused-suppression"]
    return Linter("ast-grep", [str(program), "scan", *options], _script_rows)


def _script_rows(output: str) -> Iterator[Row]:
    for row in map(json.loads, output.split("\n")[:-1]):
        yield row["file"], row["range"]["start"]["line"] + 1, row["ruleId"].partition(".")[0], row["message"]


def _plugin_findings(tree: Tree, scripts: list[str], folder: Path, control: Control) -> list[Finding]:
    """Those of eslint-plugin-security, if the project has it. TypeScript needs the project's parser too."""
    plugin, parser = (find_package(tree.root, name) for name in ("eslint-plugin-security", "@typescript-eslint/parser"))
    if plugin is None:
        return []
    settings = {
        "files": [f"**/*{ending}" for ending in JAVASCRIPT],
        "rules": dict.fromkeys(_PLUGIN_RULES, "error"),
        "plugin": str(plugin),
        "parser": parser and str(parser / "dist"),
    }
    config = folder / "eslint.config.cjs"
    config.write_text(_ESLINT_CONFIG.format(json.dumps(settings)), encoding="utf-8")
    command = [*package_command(tree.root, "eslint"), f"--config={config}", "--format=json"]
    # Comments in the code may name other rules, which ESLint then reports as unknown.
    found = run_linter(tree, Linter("eslint", command, eslint_rows), scripts, control)
    return [finding for finding in found if finding.rule in _PLUGIN_RULES]
