"""Have the performance-tester compare a real command with itself, and with a copy that takes a fifth longer.

Usage: python benchmarks/slowdown.py
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from aqe.app import App
from aqe.handlers import fleet
from aqe.settings import load_settings

# awk starts in a millisecond, so a fifth more of its loop is a fifth more of its time.
WORK = "BEGIN {{ for (i = 0; i < {}; i++) total += i % 7 }}\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--comparisons", type=int, default=20)
    parser.add_argument("--loops", type=int, default=500_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        (root / "work.awk").write_text(WORK.format(options.loops), encoding="utf-8")
        git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]
        for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
            subprocess.run([*git, *arguments], cwd=root, check=True, capture_output=True)
        with contextlib.closing(App(load_settings(root, {"AQE_PYTHON": sys.executable}))) as app:
            learner = app.registry.spawn("performance-tester", None, [], True, {}).id
            forgetful = app.registry.spawn("performance-tester", None, [], False, {}).id

            def compare(agent, factor, number, **arguments):
                # The comment makes each comparison one of new code, as it would be in use.
                text = WORK.format(int(options.loops * factor)) + f"# {number}\n"
                (root / "work.awk").write_text(text, encoding="utf-8")
                request = {"agentId": agent, "input": {"command": "awk -f work.awk", **arguments}}
                return fleet.run.call(app, request)

            compare(learner, 1, "baseline")
            for reference, arguments in (("the stored baseline", {}), ("a git revision", {"against": "HEAD"})):
                print(f"Against {reference}, {options.comparisons} comparisons each:")
                for label, agent in (("learning off", forgetful), ("learned noise", learner)):
                    equal, slower = (
                        [compare(agent, factor, number, **arguments) for number in range(options.comparisons)]
                        for factor in (1, 1.2)
                    )
                    print(
                        f"  {label}: slowdowns found {sum(r.verdict == 'slower' for r in slower)},"
                        f" false alarms {sum(r.verdict == 'slower' for r in equal)},"
                        f" slowdowns called unchanged or faster {sum(r.ok for r in slower)},"
                        f" inconclusive {sum(r.verdict == 'inconclusive' for r in equal + slower)} of all,"
                        f" mean runs {fmean(r.runs for r in equal + slower):.1f}"
                    )
    print("Targets: every slowdown found, at most 1 false alarm in 20, and half the runs with learned noise")


if __name__ == "__main__":
    main()
