"""The environment in which the user's code runs: no secrets, and no way to the user's home."""

import os
from collections.abc import Sequence
from pathlib import Path

ALWAYS_PASSED_ON = ("PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYENV_ROOT", "PYENV_VERSION")
# POSIX rules, which need no time zone database. Each run of a generation has another, as other machines will.
TIME_ZONES = ("UTC0", "AAA-5:45", "BBB+8", "CCC-13")


def guarded_environment(scratch: Path, variant: int, passed_on: Sequence[str]) -> dict[str, str]:
    """Makes `work`, `home` and `tmp` in the scratch folder, and returns variables that point into it."""
    for name in ("work", "home", "tmp"):
        (scratch / name).mkdir()
    kept = {name: os.environ[name] for name in (*ALWAYS_PASSED_ON, *passed_on) if name in os.environ}
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    return kept | threads | {"HOME": str(scratch / "home"), "TMPDIR": str(scratch / "tmp"), "TZ": TIME_ZONES[variant]}
