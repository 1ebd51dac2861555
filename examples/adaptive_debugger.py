"""A debugger that tries its repairs one by one, and starts with the one that cured the same error before.

Run it with `python examples/adaptive_debugger.py`. It works in a scratch project, and needs no API key.
"""

import functools
import subprocess
import sys
import tempfile

from aqe.api import AgenticQE

IMPORTS = "import hashlib, json; from datetime import *; from decimal import Decimal\n"
REPAIRS = {
    "Read the key with get()": lambda code: code.replace("['", ".get('").replace("']", "')"),
    "Encode the text before hashing": lambda code: code.replace("(text)", "(text.encode())"),
    "Ask for the time in UTC": lambda code: code.replace("now()", "now(UTC)"),
    "Serialise with default=str": lambda code: code.replace("dumps(value", "dumps(value, default=str"),
}
BUGS = [
    "value = Decimal('9.99'); json.dumps(value)",
    "datetime(2030, 1, 1, tzinfo=UTC) > datetime.now()",
    "datetime.now() >= datetime(1999, 12, 31, tzinfo=UTC)",
    "value = [date.today()]; json.dumps(value)",
]


def run(code):
    done = subprocess.run([sys.executable, "-c", IMPORTS + code], capture_output=True, encoding="utf-8")
    return {"action": "Run the script", "result": f"Exit code {done.returncode}\n{done.stderr}"}


def debug(code, memories):
    remembered = "\n".join(memory.content for memory in memories)
    steps = [run(code)]
    for repair in sorted(REPAIRS, key=lambda name: f"Fixed by: {name}" not in remembered):
        steps += [{"action": repair}, run(REPAIRS[repair](code))]
        if steps[-1]["result"].startswith("Exit code 0"):
            break
    return {"steps": steps}


def main():
    attempts = []
    with tempfile.TemporaryDirectory() as project, AgenticQE(project, environ={}) as aqe:
        for code in BUGS:
            error = run(code)["result"].splitlines()[-1]
            task = aqe.run_task(error, functools.partial(debug, code), domain="debugging", k=1)
            attempts.append(len(task.trajectory.steps) // 2)
            print(
                f"{error}\n  {task.verdict.label}; repairs tried: {attempts[-1]}; recalled: {len(task.used_memories)}"
            )
    return attempts


if __name__ == "__main__":
    main()
