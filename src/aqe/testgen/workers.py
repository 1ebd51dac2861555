"""The engine's end of the line to a worker: one JSON object a line, and one reply for each program."""

import contextlib
import json
import os
import subprocess
import tempfile
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aqe.errors import ProjectError
from aqe.runner.control import Control
from aqe.runner.process import readable, started

Message = dict[str, Any]

TOO_SLOW, OUT_OF_MEMORY = "does not finish in time", "runs out of memory"
LOAD_SECONDS = 30.0
REPLY_SECONDS = 4.0


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str | Path]
    cwd: Path
    env: Mapping[str, str]


class _GoneError(Exception):
    """The worker ended, or stopped answering."""


class Worker:
    """A worker greets once it has loaded the module. If it dies later, that costs the case in hand and a restart.

    A worker may also replace its own process. It then marks its final reply `last` (unless it crashed) and sends
    `replaced`, with the reason, when it is ready again.
    """

    def __init__(self, launch: Launch, control: Control) -> None:
        self.constants: Message = {}  # sent with every request
        self._launch, self._control = launch, control
        self._start()

    def _start(self) -> None:
        self._lines: deque[bytes] = deque()
        self._partial = b""
        self._greeting: Message | None = None
        with contextlib.ExitStack() as stack:
            self._errors = stack.enter_context(tempfile.TemporaryFile())
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._errors}
            self._process = stack.enter_context(
                started(self._launch.argv, cwd=self._launch.cwd, env=self._launch.env, **pipes)
            )
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def greeting(self) -> Message:
        if self._greeting is None:
            try:
                self._greeting = self._read(LOAD_SECONDS)
            except _GoneError as gone:
                self._errors.seek(0)
                said = self._errors.read().decode(errors="replace").strip()[-600:]
                how = f"took more than {LOAD_SECONDS:.0f} s" if str(gone) == TOO_SLOW else "ended the interpreter"
                raise ProjectError(
                    f"Loading the module {how}. {said}".strip(),
                    "Make sure that importing it only defines things: move other work into a function.",
                ) from None
        return self._greeting

    def ask(self, do: str, programs: Sequence[Message], **options: Any) -> list[Message]:
        return self.begin(do, programs, **options)()

    def ask_once(self, do: str, wait: float, **options: Any) -> Message:
        return self.begin(do, [{}], wait=wait, **options)()[0]

    def begin(
        self, do: str, programs: Sequence[Message], wait: float = REPLY_SECONDS, **options: Any
    ) -> Callable[[], list[Message]]:
        """Send a request, and return the function that waits for its replies."""
        replies: list[Message] = []

        def send() -> None:
            if len(replies) < len(programs):
                self.greeting()
                request = {"do": do, "programs": programs[len(replies) :], **self.constants, **options}
                assert self._process.stdin is not None
                with contextlib.suppress(BrokenPipeError):
                    self._process.stdin.write(json.dumps(request).encode() + b"\n")
                    self._process.stdin.flush()

        def finish() -> list[Message]:
            while len(replies) < len(programs):
                try:
                    reply = self._read(wait)
                    if reply.get("last"):
                        self._read(wait)
                except _GoneError as gone:
                    self.close()
                    self._start()
                    reply = {"replaced": str(gone)}
                if "fault" in reply and os.environ.get("AQE_DEBUG"):
                    raise RuntimeError(reply["fault"])
                failure = reply.get("replaced") or ("fault" in reply and "upsets the worker")
                replies.append({"stopped": failure} if failure else reply)
                if failure and do == "run" and not options["mixed"]:
                    replies.extend([{"passed_over": True}] * (len(programs) - len(replies)))
                if failure or reply.get("last"):
                    send()
            return replies

        send()
        return finish

    def _read(self, seconds: float) -> Message:
        stream = self._process.stdout
        assert stream is not None
        while not self._lines:
            if not readable(stream, seconds, self._control):
                raise _GoneError(TOO_SLOW)
            if not (chunk := os.read(stream.fileno(), 2**16)):
                raise _GoneError("ends the interpreter")
            *whole, self._partial = (self._partial + chunk).split(b"\n")
            self._lines.extend(whole)
        try:
            message: Message = json.loads(self._lines.popleft())
        except ValueError:
            raise _GoneError("writes to the worker's own channel") from None
        return message
