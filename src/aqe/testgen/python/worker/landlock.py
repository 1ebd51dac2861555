"""The kernel's guard on Linux, which also holds for C code. See landlock(7)."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # the same on every architecture
PR_SET_NO_NEW_PRIVS = 38
EXECUTE, WRITE_FILE, REFER, TRUNCATE = 1 << 0, 1 << 1, 1 << 13, 1 << 14
REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))
TCP_BIND_AND_CONNECT = 0b11
ABSTRACT_SOCKETS_AND_SIGNALS = 0b11


def confine(writable: Iterable[str], programs: Iterable[str] = ()) -> None:
    """Deny this process and its children other writes, other programs, TCP and signals, as far as the kernel can."""
    if sys.platform != "linux":
        return
    libc = ctypes.CDLL(None, use_errno=True)
    version = libc.syscall(CREATE_RULESET, None, ctypes.c_size_t(0), 1)
    if version < 1:
        return
    file_writes = WRITE_FILE | (TRUNCATE if version >= 3 else 0)
    writes = file_writes | REMOVE_AND_MAKE | (REFER if version >= 2 else 0)
    handled = struct.pack(
        "QQQ",
        writes | EXECUTE,
        TCP_BIND_AND_CONNECT if version >= 4 else 0,
        ABSTRACT_SOCKETS_AND_SIGNALS if version >= 6 else 0,
    )
    ruleset = _checked(libc.syscall(CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0))
    allowed = [(os.devnull, file_writes), *((folder, writes) for folder in writable), *((p, EXECUTE) for p in programs)]
    for path, rights in allowed:
        handle = os.open(path, os.O_PATH)
        _checked(libc.syscall(ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, handle), 0))
        os.close(handle)
    _checked(libc.prctl(PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
    _checked(libc.syscall(RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), "Landlock refused the rules")
    return result
