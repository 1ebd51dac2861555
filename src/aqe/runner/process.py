"""Child processes that cannot outlive their call."""

import contextlib
import os
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from aqe.errors import ProjectError
from aqe.runner.control import Control

OUTPUT_LIMIT = 64 * 2**20
POLL_SECONDS = 0.05

# Nothing of ours runs after a SIGKILL, so a shell waits on a pipe that only we hold and then ends the child's group.
_WATCHDOG = 'read _; kill -s KILL -- "-$1"'


@dataclass(frozen=True)
class Finished:
    """How a command ended. Each stream holds its last `OUTPUT_LIMIT` bytes.

    `cpu` is the processor time of all its threads and children. Of that, its main thread `computed` some, and it
    `queued` for a processor for some of the `seconds`. Only Linux tells these; elsewhere all its time counts as `cpu`.
    """

    code: int
    stdout: str
    stderr: str
    seconds: float
    timed_out: bool
    cpu: float
    computed: float
    queued: float


@contextlib.contextmanager
def started(argv: Sequence[str | Path], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a command in a process group of its own, which ends with the block or with this process."""
    try:
        child = subprocess.Popen(argv, start_new_session=True, **options)
    except OSError as error:
        raise ProjectError(
            f"Cannot start {argv[0]}: {error.strerror}.", "Check that it is installed and can be executed."
        ) from error
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "watchdog", str(child.pid)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    with contextlib.suppress(BrokenPipeError), child, watchdog:
        try:
            yield child
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            watchdog.kill()


def run(
    argv: Sequence[str | Path],
    *,
    cwd: Path,
    timeout: float,
    control: Control | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> Finished:
    """Run a command to its end or its timeout. `env` replaces the environment; cancelling raises."""
    control = control or Control()
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        source.write(stdin)
        source.seek(0)
        begin = time.perf_counter()
        with started(argv, cwd=cwd, env=env, stdin=source, stdout=out, stderr=err) as child:
            # Popen.wait(timeout) sleeps between polls, which would blur the timing of short commands.
            ending: list[float] = []
            waiter = threading.Thread(target=lambda: ending.extend(_wait(child)), daemon=True)
            waiter.start()
            while waiter.is_alive() and (left := begin + timeout - time.perf_counter()) > 0:
                control.check()
                waiter.join(min(left, POLL_SECONDS))
            timed_out = waiter.is_alive()
            end, *usage = (time.perf_counter(), 0.0, 0.0, 0.0) if timed_out else ending
        # After a timeout both threads wait for the child, and the one that comes second learns no exit code.
        code = -signal.SIGKILL.value if timed_out else child.wait()
        return Finished(code, _tail(out), _tail(err), end - begin, timed_out, *usage)


def _wait(child: "subprocess.Popen[bytes]") -> tuple[float, float, float, float]:
    """When the child ended, and what it used, some of which can be read only until it is reaped."""
    begin = time.perf_counter()
    try:
        _, before = _scheduled("thread-self")
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        end, (_, after) = time.perf_counter(), _scheduled("thread-self")
        computed, queued = _scheduled(str(child.pid))
        _, status, usage = os.wait4(child.pid, 0)
    except OSError:
        child.wait()
        return (end := time.perf_counter()), end - begin, 0.0, 0.0
    child.returncode = os.waitstatus_to_exitcode(status)
    # On a busy machine this thread queues too, before it can look at the clock.
    return end, usage.ru_utime + usage.ru_stime, computed, queued + after - before


def _scheduled(task: str) -> tuple[float, float]:
    computed, queued, _ = Path("/proc", task, "schedstat").read_bytes().split()
    return int(computed) / 1e9, int(queued) / 1e9


def readable(stream: IO[bytes], timeout: float, control: Control) -> bool:
    """Wait until a child's pipe has data or has closed; False when the time ran out."""
    poller = select.poll()
    poller.register(stream, select.POLLIN)
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0:
        control.check()
        if poller.poll(1000 * min(left, POLL_SECONDS)):
            return True
    return False


def _tail(stream: IO[bytes]) -> str:
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - OUTPUT_LIMIT))
    return stream.read().decode(errors="replace")
