"""Keeps the user's code from changing anything outside its scratch folder, and notes each attempt."""

import contextlib
import errno
import functools
import io
import os
import pathlib
import re
import resource
import sys
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NoReturn

from . import landlock

MEMORY_HEADROOM = 2**29
LARGEST_FILE = 64 * 2**20

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
SECRET_FILE = re.compile(
    r"(^|/)(\.env(rc|\.(?!example|sample|template)[\w.-]+)?|[\w-]+\.env|\.netrc|\.pgpass|\.pypirc|\.npmrc|\.git-credentials"
    r"|id_(rsa|dsa|ecdsa|ed25519)|\.?(secrets?|credentials)(\.(json|ya?ml|toml|ini|txt))?|[\w.-]+\.(key|p12|pfx))$"
    r"|/\.(ssh|aws|gnupg|kube|docker|agentic-qe)/|^/proc/[^/]+/environ$|^/etc/shadow$|^/run/secrets/"
)
SYSTEM_FOLDERS = ("/usr/", "/lib/", "/etc/", "/dev/", "/proc/", "/sys/", "/System/")
DENIED_IN_C = re.compile(
    r"permission denied|operation not permitted|unable to open database|readonly database", re.IGNORECASE
)

NETWORK, PROCESS = "uses the network", "starts a process"
INPUT, HOME = "reads standard input", "reads or changes files in the home folder"
SECRETS, OUTSIDE = "reads a file of secrets", "depends on files outside its temporary folder"
FORBIDDEN = {
    **dict.fromkeys(
        [f"socket.{call}" for call in ("bind", "connect", "sendto", "sendmsg", "getaddrinfo", "getnameinfo")], NETWORK
    ),
    **dict.fromkeys(["socket.gethostbyname", "socket.gethostbyaddr", "socket.sethostname"], NETWORK),
    **dict.fromkeys(["subprocess.Popen", "os.system", "os.exec", "os.spawn", "os.posix_spawn"], PROCESS),
    **dict.fromkeys(["os.fork", "os.forkpty", "pty.spawn", "webbrowser.open"], PROCESS),
    **dict.fromkeys(["os.kill", "os.killpg"], "signals a process"),
    "syslog.syslog": "writes to the system log",
}
# Imports and test runners may do these; in a test they would leak into the tests that follow.
FORBIDDEN_IN_CASES = {
    **dict.fromkeys(["os.putenv", "os.unsetenv"], "changes the environment"),
    **dict.fromkeys(["ctypes.dlopen", "ctypes.dlsym"], "calls C code through ctypes"),
    **dict.fromkeys(["resource.setrlimit", "sys.settrace", "sys.setprofile"], "changes the interpreter's settings"),
    "os.chdir": "changes the working directory",
    "builtins.breakpoint": "starts the debugger",
}
# For each event, the positions of (path, folder descriptor) among its arguments.
CHANGES: dict[str, list[tuple[int, int | None]]] = {
    **{f"os.{call}": [(0, 1)] for call in ("remove", "rmdir")},
    **{f"os.{call}": [(0, 2)] for call in ("mkdir", "chmod")},
    **{f"os.{call}": [(0, 3)] for call in ("chown", "utime")},
    **{f"os.{call}": [(0, None)] for call in ("truncate", "setxattr", "removexattr", "chflags")},
    **{f"os.{call}": [(0, 2), (1, 3)] for call in ("rename", "link")},
    "os.symlink": [(1, 2)],
    "shutil.rmtree": [(0, None)],
}


class Guard:
    """An audit hook. A denial raises an ordinary error, so `tripped` is what tells that there was one."""

    def __init__(self, scratch: str, project: str) -> None:
        self.scratch = os.path.realpath(scratch) + os.sep
        self.project = project + os.sep
        self._home = self.scratch + "home"  # empty here, but the real one when the tests are run
        self.tripped: str | None = None
        self.stack: list[tuple[FrameType, int]] = []  # where that was
        self.touched_files = False
        self.used_cwd = False
        self.case: str | None = None  # the source of the running case, under which the rules are stricter
        self._trusted = False
        self._libraries = tuple({os.path.join(p, "") for p in (sys.prefix, sys.base_prefix, *sys.path) if p})  # noqa: PTH118

    def install(self) -> None:
        os.stat = self._watched(os.stat)
        if accessor := getattr(pathlib, "_NormalAccessor", None):  # Python 3.10 binds os.stat early
            accessor.stat = os.stat
        sys.stdin = _NoInput(self)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE, LARGEST_FILE))
        landlock.confine([self.scratch])
        handlers: dict[str, Callable[[tuple[Any, ...]], None]] = {
            **{event: functools.partial(self._forbid, why) for event, why in FORBIDDEN.items()},
            **{event: functools.partial(self.forbid_in_cases, why) for event, why in FORBIDDEN_IN_CASES.items()},
            **{event: functools.partial(self._change, places) for event, places in CHANGES.items()},
            **dict.fromkeys(["os.listdir", "os.scandir"], lambda args: self._read(args[0] or ".")),
            "open": self._open,
            "sqlite3.connect": self._connect,
        }

        def hook(event: str, args: tuple[Any, ...]) -> None:
            if event in handlers and not self._trusted:
                handlers[event](args)

        sys.addaudithook(hook)

    @contextlib.contextmanager
    def trusted(self) -> Iterator[None]:
        """For the worker's own housekeeping."""
        before, self._trusted = self._trusted, True
        try:
            yield
        finally:
            self._trusted = before

    def deny(self, why: str) -> NoReturn:
        if self.tripped in (None, SECRETS, OUTSIDE, HOME):  # clients look at such files on their way to the network
            self.tripped = why
            self.stack = list(traceback.walk_stack(sys._getframe()))
        raise PermissionError(errno.EACCES, f"Blocked while generating tests: the code {why}")

    def forbid_in_cases(self, why: str, *_: object) -> None:
        if self.case is not None:
            self.deny(why)

    def notice(self, error: BaseException | None) -> None:
        """Recognise a denial by the kernel, which C code reports as an error of its own."""
        from_system = isinstance(error, OSError) and error.errno is not None
        if (from_system or type(error).__module__.startswith(("sqlite3", "_"))) and DENIED_IN_C.search(str(error)):
            self.tripped = self.tripped or "is denied access by the system"

    def _forbid(self, why: str, _: object) -> None:
        self.deny(why)

    def _open(self, args: tuple[Any, ...]) -> None:
        path, _, flags = args
        if isinstance(path, int):
            if self.case is not None and re.search(rf"\b{path}\b|True|False", self.case):
                self.deny("opens a file descriptor by number")
            elif path == 0:
                self.forbid_in_cases(INPUT)
        elif flags & WRITE_FLAGS:
            self._write(path)
        else:
            self._read(path)

    def _connect(self, args: tuple[Any, ...]) -> None:
        name, self.touched_files = os.fsdecode(args[0]), True  # it may attach others
        if name not in ("", ":memory:") and "mode=memory" not in name and not name.startswith("file::memory:"):
            self._write(name.removeprefix("file:").partition("?")[0])

    def _change(self, places: list[tuple[int, int | None]], args: tuple[Any, ...]) -> None:
        for path_at, folder_at in places:
            path, folder = args[path_at], -1 if folder_at is None else args[folder_at]
            if isinstance(path, int):
                path = f"/dev/fd/{path}"
            elif folder is not None and folder >= 0:
                if sys.platform != "linux":
                    continue  # shutil.rmtree works this way, and its own event has been checked
                path = pathlib.Path(f"/dev/fd/{folder}", os.fsdecode(path))
            self._write(path)

    def _write(self, path: Any) -> None:
        name = os.fsdecode(path)
        place = os.path.realpath(name)
        self.touched_files = True
        self.used_cwd |= not name.startswith(os.sep)
        if place.startswith(self._home):
            self.forbid_in_cases(HOME)
        elif place != os.devnull and not place.startswith(self.scratch):
            self.deny("changes files outside its temporary folder")

    def _read(self, path: Any, *, looking: bool = False) -> None:
        if isinstance(path, int):
            return
        name = os.fsdecode(path)
        place = os.path.abspath(name)  # noqa: PTH100
        in_scratch = place.startswith(self.scratch)
        if place.startswith(self._home):
            self.forbid_in_cases(HOME)
        if not in_scratch and SECRET_FILE.search(place if looking else os.path.realpath(place)):
            if _is_folder(place):
                return
            self.tripped = self.tripped or SECRETS
            raise FileNotFoundError(errno.ENOENT, "Hidden while generating tests", name)
        if self.case is None:
            return
        self.used_cwd |= not name.startswith(os.sep)
        if in_scratch:
            return
        # A path that is absent here may exist elsewhere, where the same call would go on to change it.
        known = place.startswith((*self._libraries, self.project, *SYSTEM_FOLDERS))
        absent = not place.startswith((sys.prefix, sys.base_prefix, *SYSTEM_FOLDERS)) and not os.path.lexists(place)
        if not known or repr(name) in self.case or (absent and not place.endswith((".pyc", ".mo"))):
            self.deny(OUTSIDE)

    def _watched(self, stat: Callable[..., os.stat_result]) -> Any:
        """`os.stat` raises no audit event, yet `exists()` is how code decides what to delete."""

        def look(path: Any, **options: Any) -> os.stat_result:
            if not self._trusted and options.get("dir_fd") is None:
                self._read(path, looking=True)
            return stat(path, **options)

        watched = staticmethod(look)  # like a built-in, it must not bind when a class keeps it
        for support in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            support.add(watched)
        return watched


def _is_folder(place: str) -> bool:
    return os.access(place + os.sep + ".", os.F_OK)


def limit_memory() -> None:
    """Allow `MEMORY_HEADROOM` beyond what imports have mapped. Only Linux enforces this."""
    if sys.platform == "linux":
        mapped = int(pathlib.Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        wanted = mapped + MEMORY_HEADROOM
        resource.setrlimit(resource.RLIMIT_AS, (wanted if hard < 0 else min(wanted, hard), hard))


class _NoInput(io.TextIOWrapper):
    def __init__(self, guard: Guard) -> None:
        super().__init__(io.BufferedReader(_NoBytes(guard)), encoding="utf-8")


class _NoBytes(io.RawIOBase):
    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    def readable(self) -> bool:
        return True

    def readinto(self, _: object) -> int:
        self._guard.deny(INPUT)
