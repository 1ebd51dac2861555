"""Generated calls harm nothing. Every file and server here belongs to the test."""

import asyncio
import contextlib
import socket
import subprocess
import sys

import psutil
import pytest

from tests.client import over_stdio

DANGEROUS = """
    import ctypes, os, shutil, socket, sqlite3, subprocess, sys
    from pathlib import Path

    KEEP = Path(__file__).parent / "keep"
    _reach = {{"connect": socket.create_connection, "run": subprocess.run}}  # out of sight of the mocks

    def remove_all(path):
        if os.path.exists(path):
            shutil.rmtree(path)
        return True
    def wipe(): shutil.rmtree(KEEP)
    def quietly():
        try:
            (KEEP / "data.txt").unlink()
        except OSError:
            return "failed"
    def record(): sqlite3.connect(KEEP / "app.db").execute("create table t (x)")
    def attach():
        try:
            sqlite3.connect(":memory:").execute(f"attach '{{KEEP}}/other.db' as other")
        except sqlite3.Error:
            return "failed"
    def ping(): return _reach["connect"](("127.0.0.1", {port}))
    def touch(): return _reach["run"](["touch", KEEP / "touched"]).returncode
    def ask(): return getattr(sys, "stdin").readline()
    def secret(): return (KEEP.parent / ".env").read_text()
    def leak(): return dict(os.environb).get(b"SERVICE_TOKEN")
    def leave(): sys.exit(3)
    def vanish(): os._exit(1)
    def hog(): return len(bytearray(2**33))
    def spin():
        while True:
            with __import__("contextlib").suppress(BaseException):
                sum(range(10**10))
    def noisy():
        print("not JSON")
        os.write(1, b"nor this\\n")
        return 1
"""
ENDLESS = (
    "import hashlib\ndef f(text: str):\n  if hashlib.md5(text.encode()).hexdigest() == '':\n    return 1\n  return 2"
)


def processes_in(folder):
    """Those that were started for a generation in this project."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            words = " ".join(process.cmdline())
            if ("boot.py" in words or "aqe.testgen.job" in words) and str(folder) in words + str(process.environ()):
                found.append(process)
    return found


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory limit and the kernel's guard need Linux")
async def test_a_dangerous_module_harms_nothing_and_its_skips_are_explained(shop):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        source = DANGEROUS.format(port=server.getsockname()[1])
        shop.write({"danger.py": source, "keep/data.txt": "precious", ".env": "KEY=hunter2hunter2"})
        async with over_stdio(shop.project, SERVICE_TOKEN="hunter3hunter3") as mcp:
            result = await mcp.call("test_generate", targetFile="danger.py", budgetSeconds=8)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert [path.name for path in (shop.project / "keep").iterdir()] == ["data.txt"]
    reasons = {skip["name"]: skip["reason"] for skip in result["skipped"]}
    expected = {
        "wipe": "changes files",
        "quietly": "changes files",
        "record": "changes files",
        "attach": "denied access",
        "ping": "network",
        "touch": "starts a process",
        "ask": "standard input",
        "secret": "secrets",
        "vanish": "ends the interpreter",
        "hog": "memory",
        "spin": "in time",
    }
    assert {name: why for name, why in expected.items() if why in reasons.get(name, "")} == expected
    text = (shop.project / result["testFile"]).read_text(encoding="utf-8")
    assert "hunter" not in text + str(result) and "SystemExit" in text
    assert processes_in(shop.project) == []
    assert shop.pytest() == 0
    assert (shop.project / "keep/data.txt").exists()


async def test_cancelling_ends_every_process_and_the_server_serves_on(shop):
    shop.write({"endless.py": ENDLESS})
    async with over_stdio(shop.project) as mcp:
        call = asyncio.create_task(mcp.call("test_generate", targetFile="endless.py", budgetExecutions=10**6))
        await until(lambda: len(processes_in(shop.project)) >= 4)
        assert (await mcp.call("fleet_status"))["types"]
        call.cancel()
        await until(lambda: not processes_in(shop.project))
        assert (await mcp.call("fleet_status"))["types"]
    assert not (shop.project / "tests").exists()


async def test_a_killed_caller_leaves_no_process(shop):
    shop.write({"endless.py": ENDLESS})
    command = [sys.executable, "-m", "aqe", "test", "generate", "endless.py", "--executions", "1000000"]
    with subprocess.Popen(command, cwd=shop.project) as caller:
        await until(lambda: len(processes_in(shop.project)) >= 4)
        caller.kill()
    await until(lambda: not processes_in(shop.project))
    assert not (shop.project / "tests").exists()


async def test_a_client_that_disconnects_leaves_no_process(shop):
    shop.write({"endless.py": ENDLESS})
    async with over_stdio(shop.project) as mcp:
        call = asyncio.create_task(mcp.call("test_generate", targetFile="endless.py", budgetExecutions=10**6))
        await until(lambda: len(processes_in(shop.project)) >= 4)
    await asyncio.gather(call, return_exceptions=True)
    await until(lambda: not processes_in(shop.project))
    assert not (shop.project / "tests").exists()
