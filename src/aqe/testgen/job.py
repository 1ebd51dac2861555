"""Runs a generation in a process of its own, so that its search neither slows the server nor shares a core's lock."""

import gc
import importlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import TYPE_CHECKING

from aqe.errors import AqeError, ProjectError
from aqe.runner.control import Control
from aqe.runner.process import POLL_SECONDS, started
from aqe.testgen.knowledge import Knowledge, Question
from aqe.testgen.order import Order

if TYPE_CHECKING:
    from aqe.testgen.generate import Generation

REPORT_EVERY, GRACE_SECONDS = 0.5, 3.0


def run_job(
    order: Order, meanwhile: Callable[[], None], recall: Callable[[Question], Knowledge], control: Control
) -> "Generation":
    """In the caller's process, `meanwhile` is called as the other starts, and `recall` once the inputs are known."""
    ours, theirs = Pipe()
    # -P keeps the project's files off this interpreter's import path; the hash seed makes a run repeatable.
    argv = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "pass_fds": [theirs.fileno()]}
    with ours, started(argv, cwd=order.scratch, env=os.environ | {"PYTHONHASHSEED": "0"}, **options) as child:
        theirs.close()
        try:
            ours.send(order)
            meanwhile()
            return _follow(ours, recall, control)
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            raise ProjectError(
                f"The generator stopped unexpectedly on {order.name}.", "The server's log has the cause."
            ) from None
        finally:
            child.terminate()  # it then removes its draft and ends its workers
            try:
                child.wait(GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()


def _follow(line: Connection, recall: Callable[[Question], Knowledge], control: Control) -> "Generation":
    while True:
        control.check()
        if line.poll(POLL_SECONDS):
            kind, content = line.recv()
            if kind == "question":
                line.send(recall(content))
            elif kind == "progress":
                control.progress(*content)
            elif kind == "error":
                raise content
            else:
                return content  # type: ignore[no-any-return]


def _serve(line: Connection) -> None:
    from aqe.testgen.generate import generate

    last = 0.0

    def progress(done: float, total: float | None, message: str) -> None:
        nonlocal last
        if time.monotonic() - last > REPORT_EVERY:
            last = time.monotonic()
            line.send(("progress", (done, total, message)))

    def recall(question: Question) -> Knowledge:
        line.send(("question", question))
        return line.recv()  # type: ignore[no-any-return]

    gc.set_threshold(50_000)  # cases hold no cycles, and at the default a search looks through them again and again
    threading.Thread(target=importlib.import_module, args=["numpy.random"]).start()  # loads while the workers start
    control = Control(progress)
    signal.signal(signal.SIGTERM, lambda *_: control.cancelled.set())
    try:
        line.send(("result", generate(line.recv(), recall, control)))
    except AqeError as error:
        line.send(("error", error))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
