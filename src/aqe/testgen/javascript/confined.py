"""Apply the kernel's guard, then become Node.

Usage: python -m aqe.testgen.javascript.confined WRITABLE PROGRAMS_JSON NODE ARGUMENT...
"""

import json
import os
import sys
from pathlib import Path

from aqe.testgen.python.worker.landlock import confine

if __name__ == "__main__":
    writable, programs, *command = sys.argv[1:]
    # The kernel also asks whether a program's dynamic loader may be executed.
    loaders = [str(path) for pattern in ("lib*/ld-*", "nix/store") for path in Path("/").glob(pattern) if path.exists()]
    confine([writable], [command[0], *loaders, *json.loads(programs)])
    os.execv(command[0], command)
