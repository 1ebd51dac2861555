"""The loop from hook events alone: does a recurring fault bring back its fix, and does routine work stay quiet?

    python benchmarks/hook_loop.py NODE_MODULES

NODE_MODULES holds jest. Every command is really run, and its output is replayed as Claude Code would send it.
"""

import argparse
import asyncio
import json
import os
import random
import subprocess
import sys
from pathlib import Path

from faults import JAVASCRIPT, PYTHON
from memory_data import AQE, lines_of, report, scratch_project, serving

ROUTINE = (
    "ls -la", "git status --short", "git log --oneline", "git diff --stat", "pwd", "wc -l {file}", "cat {file}",
    "head -5 {file}", "grep -rn TODO --include=*.py .", "grep -n Error {file}", "ls docs", "cat missing.cfg",
    "python --version", "node --version", "python -m pytest -q test_smoke.py", "find . -name '*.js' -maxdepth 1",
    "mkdir -p build", "git add -A", "du -sh .", "git branch --show-current",
)  # fmt: skip


class Session:
    """Does the work in a project, and gives the hook event for each step."""

    def __init__(self, root, node_modules):
        self.root = root
        self.path = os.pathsep.join([str(Path(sys.executable).parent), f"{node_modules}/.bin", os.environ["PATH"]])
        (root / "package.json").write_text("{}", encoding="utf-8")
        (root / "test_smoke.py").write_text("def test_smoke():\n    assert 1 + 1 == 2\n", encoding="utf-8")
        self.run("git init -q")

    def run(self, command):
        environ = {**os.environ, "PATH": self.path, "PYTHONDONTWRITEBYTECODE": "1"}
        done = subprocess.run(command, shell=True, cwd=self.root, env=environ, capture_output=True, encoding="utf-8")
        event = {"tool_name": "Bash", "tool_input": {"command": command}}
        if done.returncode:
            error = f"Exit code {done.returncode}\n{done.stdout}{done.stderr}"[:10_000]
            return {**event, "hook_event_name": "PostToolUseFailure", "error": error}
        return {
            **event,
            "hook_event_name": "PostToolUse",
            "tool_response": {"stdout": done.stdout, "stderr": done.stderr},
        }

    def edit(self, file, old, new):
        path = self.root / file
        path.write_text(path.read_text(encoding="utf-8").replace(old, new, 1), encoding="utf-8")
        change = {"file_path": str(path), "old_string": old, "new_string": new}
        return {"hook_event_name": "PostToolUse", "tool_name": "Edit", "tool_input": change}

    def plant(self, language, module, source, body):
        """Write a faulty module and its test. Returns the module's file and the command that tests it."""
        if language == "py":
            test, command = f"test_{module}.py", f"python -m pytest test_{module}.py"
            text = f"import pytest\nfrom {module} import *\n\ndef test_{module}():\n    {body}\n"
        else:
            test, command = f"{module}.test.js", f"jest {module}.test.js"
            text = f"const m = require('./{module}');\n\ntest('{module} works', async () => {{\n  {body}\n}});\n"
        (self.root / test).write_text(text, encoding="utf-8")
        (self.root / f"{module}.{language}").write_text(source + "\n", encoding="utf-8")
        return f"{module}.{language}", command

    def routine(self, chance, file):
        events = [self.run(chance.choice(ROUTINE).format(file=file))]
        if chance.random() < 0.2:
            events.append(
                {"hook_event_name": "UserPromptSubmit", "prompt": chance.choice(lines_of("everyday-prompts.txt"))}
            )
        if chance.random() < 0.1:
            events.append(self.edit("test_smoke.py", "def test_smoke", "# A note.\ndef test_smoke"))
        return events


async def measure(node_modules, kinds, routine_commands):
    faults = [(name, "py", pair) for name, pair in PYTHON.items()] + [(n, "js", p) for n, p in JAVASCRIPT.items()]
    chance = random.Random(0)
    faults = chance.sample(faults, kinds)
    with scratch_project() as environ:
        work = Session(Path(environ["AQE_PROJECT_DIR"]), Path(node_modules).resolve())
        async with serving(environ) as call:
            noted = []

            async def send(event, session):
                answer = (await call("hook_event", session_id=session, **event))["hookSpecificOutput"]
                return answer["additionalContext"] if answer else ""

            async def routine(count, file, session):
                for _ in range(count):
                    noted.extend([bool(await send(event, session)) for event in work.routine(chance, file)])

            def lessons():
                listing = subprocess.check_output([*AQE, "reasoningbank", "list", "--json"], env=environ)
                return json.loads(listing)["total"]

            share, wrongly_noted = routine_commands // (3 * kinds) + 1, 0
            for _, language, ((module, source, old, new, body), _) in faults:
                file, command = work.plant(language, module, source, body)
                red = work.run(command)
                wrongly_noted += bool(await send(red, "first"))
                await routine(share, file, "first")
                await send(work.edit(file, old, new), "first")
                green = work.run(command)
                assert "error" in red and "error" not in green, (red, green)
                await send(green, "first")
                await routine(share, file, "first")
            learned = lessons()
            await routine(max(0, routine_commands - 2 * share * kinds), "test_smoke.py", "between")
            added = lessons() - learned
            missed = []
            for name, language, ((first, *_), (module, source, _, _, body)) in faults:
                notes = await send(work.run(work.plant(language, module, source, body)[1]), f"later {name}")
                if f"Fixed by: in {first}.{language}," not in "".join(notes.split("[memory ")[1:2]):
                    missed.append(name)
    found = 1 - len(missed) / kinds
    report(f"Recurring faults whose fix is the first note, of {kinds}", f"{found:.0%}", "at least 80%", found >= 0.8)
    report(
        f"Routine events that get a note, of {len(noted)}",
        f"{sum(noted) / len(noted):.1%}",
        "at most 5%",
        sum(noted) <= len(noted) / 20,
    )
    report("Lessons beyond one for each fault", max(0, learned - kinds) + added, "0", learned <= kinds and not added)
    report("First occurrences that got another fault's note", wrongly_noted, "", None)
    print("Missed:", ", ".join(missed) or "none")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("node_modules")
    parser.add_argument("--faults", type=int, default=30)
    parser.add_argument("--routine", type=int, default=200)
    options = parser.parse_args()
    asyncio.run(measure(options.node_modules, options.faults, options.routine))
