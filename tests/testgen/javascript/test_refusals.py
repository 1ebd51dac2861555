import socket

import pytest

from aqe.errors import InputError, ProjectError
from tests.files import write

DOUBLE = "exports.double = (n) => n * 2;\n"


def own_files(project):
    return sorted(path.name for path in project.iterdir() if path.name != ".agentic-qe")


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("broken.ts", "export function f() {\n  return (1 +;\n}", "line 2 does not compile"),
        ("page.js", "const root = document.body;\n" + DOUBLE, "needs a browser"),
        ("endless.js", "while (true) {}\n" + DOUBLE, "never finishes"),
        ("needy.js", "require('not-installed');\n" + DOUBLE, "not-installed.*npm install"),
        ("waiting.mjs", "await new Promise(() => {});\nexport const f = () => 1;", "never finishes"),
        ("writer.js", "require('fs').writeFileSync(__dirname + '/log', '');\n" + DOUBLE, "changes files as it loads"),
        ("constants.js", "exports.limit = 3;", "exports no function"),
    ],
)
def test_a_module_that_cannot_be_tested_is_refused_and_nothing_is_left(shop, package, name, source, cause):
    package("jest", {name: source})
    before = own_files(shop.project)
    with pytest.raises(ProjectError, match=cause):
        shop.generate(name)
    assert own_files(shop.project) == before


def test_missing_tools_are_named(shop, monkeypatch, tmp_path):
    write(shop.project, {"double.js": DOUBLE})
    with pytest.raises(ProjectError, match="Neither jest nor vitest"):
        shop.generate("double.js")
    with pytest.raises(ProjectError, match="vitest is not installed"):
        shop.generate("double.js", framework="vitest")
    with pytest.raises(InputError, match="pytest cannot test"):
        shop.generate("double.js", framework="pytest")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ProjectError, match=r"Node\.js was not found"):
        shop.generate("double.js")


def test_calls_that_reach_outside_are_stopped_and_never_written(shop, package, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2")
    precious = write(tmp_path, {"precious.txt": "kept"}) / "precious.txt"
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"""
            const quietly = (work) => {{ try {{ work(); }} catch {{}} return "done"; }};
            exports.wipe = () => quietly(() => require("fs").rmSync("{precious}"));
            exports.shell = () => quietly(() => require("child_process").execSync("rm {precious}"));
            exports.ring = () => quietly(() => require("net").connect({server.getsockname()[1]}, "127.0.0.1"));
            exports.peek = () => require("fs").readFileSync(__dirname + "/.env", "utf8");
            exports.leave = () => process.exit(1);
            exports.spin = () => {{ for (;;) {{}} }};
            exports.token = () => ({{ ...process.env }}).SHOP_TOKEN ?? "unset";
            exports.double = (n) => n * 2;
        """
        package("jest", {"risky.js": source, ".env": "KEY=hunter2"})
        result = shop.generate("risky.js", budgetExecutions=150)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    text = shop.read(result)
    assert precious.read_text(encoding="utf-8") == "kept"
    assert {skipped.name for skipped in result.skipped} == {"wipe", "shell", "ring", "peek", "leave", "spin"}
    assert "double(" in text
    assert "hunter2" not in text


def test_the_verifying_run_cannot_write_in_the_project(shop, package):
    settings = "try { require('fs').writeFileSync(__dirname + '/trace', ''); } catch {}\nmodule.exports = {};"
    package("jest", {"double.js": DOUBLE, "jest.config.js": settings})
    assert shop.generate("double.js", budgetExecutions=50).tests == 1
    assert not (shop.project / "trace").exists()
