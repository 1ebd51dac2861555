"""Runs pytest under coverage.py in the user's interpreter, and writes the JSON report that the plan asks for."""

import json
import os
import runpy
import sys
from pathlib import Path


def main() -> None:
    plan = json.loads(Path(os.environ["AQE_PLAN"]).read_text(encoding="utf-8"))
    wish, root = plan["coverage"], Path(plan["root"])
    # Last on the path, so that the project's own coverage.py is used where it has one.
    sys.path.append(wish["library"])
    import coverage

    measurement = coverage.Coverage(data_file=str(Path(wish["folder"], "data")), data_suffix=True, branch=True)
    configured = any(measurement.get_option(f"run:{name}") for name in ("source", "source_pkgs", "include"))
    if not configured:
        measurement.set_option("run:source", [str(root)])
    measurement.start()
    try:
        runpy.run_module("pytest", run_name="__main__", alter_sys=True)
    finally:
        measurement.stop()
        os.chdir(root)
        measurement.save()
        measurement.combine()
        sources = {str(root / path) for path in wish["sources"]}
        if configured:
            measured = {str(root / path) for path in measurement.get_data().measured_files()}
            sources = (sources & measured) or sources
        # Naming the files makes one that no test imports count as uncovered.
        report = str(Path(wish["folder"], "coverage-final.json"))
        measurement.json_report(sorted(sources), outfile=report, ignore_errors=True)


if __name__ == "__main__":
    main()
