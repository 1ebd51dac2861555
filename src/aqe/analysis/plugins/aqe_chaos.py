"""Loaded into the user's pytest: lists the product's file, network and clock calls, or fails or delays one of them.

It runs in the user's interpreter, so it needs only pytest and the standard library of Python 3.8.
"""

from __future__ import annotations

import errno
import json
import logging
import os
import signal
import socket
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any, Generator  # noqa: UP035

import pytest

JOB = json.loads(Path(os.environ["AQE_CHAOS"]).read_text(encoding="utf-8"))
SOURCES: dict[str, str] = JOB["sources"]
TESTS = frozenset(JOB["tests"])
STATE: dict[str, Any] = {"sites": None, "error": None, "injected": 0, "logged": False, "hung": False}
real_time, real_sleep, real_handle = time.time, time.sleep, logging.Logger.handle


class Hung(BaseException):
    """No `except Exception` in a retry loop catches it."""


def strikes(fault: str, frame: Any) -> bool:
    """Note the product's line behind this call, and say whether this is the call to fail."""
    if STATE["sites"] is None or threading.current_thread() is not threading.main_thread():
        return False
    while frame and frame.f_code.co_filename not in SOURCES:
        name = frame.f_code.co_filename
        if name in TESTS or "importlib" in name or name.endswith(("linecache.py", "logging/__init__.py")):
            return False
        frame = frame.f_back
    if frame is None:
        return False
    site = (fault, SOURCES[frame.f_code.co_filename], frame.f_lineno)
    STATE["sites"].add(site)
    chosen = list(site) == JOB["site"]
    STATE["injected"] += chosen
    return bool(chosen)


def inject(error: OSError) -> None:
    STATE["error"] = error
    raise error


def escaped() -> bool:
    """Whether the error left the product, to be caught by something like a test client."""
    frames = traceback.walk_tb(STATE["error"] and STATE["error"].__traceback__)
    ours = [frame.f_code.co_filename in SOURCES for frame, _ in frames]
    return any(ours) and not ours[0]


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and strikes("file-error", sys._getframe(1)):
        inject(OSError(errno.EIO, "Injected input/output error"))
    if event == "open" and strikes("file-delay", sys._getframe(1)) and STATE["injected"] == 1:
        real_sleep(JOB["delay_seconds"])
    if event == "socket.connect" and strikes("connection-refused", sys._getframe(1)):
        inject(ConnectionRefusedError(errno.ECONNREFUSED, "Injected refusal"))


def stalling(receive: Any) -> Any:
    def stalled(self: socket.socket, *arguments: Any, **options: Any) -> Any:
        if self.gettimeout() != 0 and strikes("network-stall", sys._getframe(1)):
            if self.gettimeout() is None:
                threading.Event().wait()
            inject(TimeoutError("Injected stall"))
        return receive(self, *arguments, **options)

    return stalled


def jumping_time() -> float:
    """After the chosen line has read the clock once, the product finds it set back by an hour."""
    caller, jumped = sys._getframe(1), STATE["injected"] and JOB["site"][0] == "clock-set-back"
    if caller.f_code.co_filename not in SOURCES:
        return real_time()
    strikes("clock-set-back", caller)
    return real_time() - (3600 if jumped else 0)


def handle(self: logging.Logger, record: logging.LogRecord) -> None:
    STATE["logged"] |= bool(STATE["injected"] and record.levelno >= logging.WARNING)
    real_handle(self, record)


def give_up(*_: object) -> None:
    STATE["hung"] = True
    raise Hung


sys.addaudithook(audit)
time.time = jumping_time
logging.Logger.handle = handle  # type: ignore[method-assign]
for method in ("recv", "recv_into"):
    setattr(socket.socket, method, stalling(getattr(socket.socket, method)))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: Any) -> Generator[None, Any, None]:
    STATE["sites"] = set()
    if JOB["site"]:
        signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, JOB["hang_seconds"])
    yield
    if JOB["site"]:
        signal.setitimer(signal.ITIMER_REAL, 0)
    item.chaos_sites, STATE["sites"] = sorted(STATE["sites"]), None


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if call.when != "call":
        return
    names = getattr(getattr(getattr(item, "function", None), "__code__", None), "co_names", ())
    file = os.path.relpath(item.path, JOB["root"])
    row = {
        "test": f"{file}::{item.nodeid.partition('::')[2]}",
        # Where a test expects an error, its passing does not show that ours was swallowed.
        "sites": [] if any("raises" in name.lower() for name in names) else getattr(item, "chaos_sites", []),
        "passed": report.passed,
        "seconds": report.duration,
        "raised": escaped() or bool(call.excinfo and not call.excinfo.errisinstance(AssertionError)),
        "reported": STATE["logged"] or "Injected" in report.capstdout + report.capstderr,
        "injected": STATE["injected"],
        "hung": STATE["hung"],
    }
    with Path(JOB["output"]).open("a", encoding="utf-8") as output:
        output.write(json.dumps(row) + "\n")
