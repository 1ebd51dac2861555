"""Read real reports against their known totals, then generated ones of growing size for time and memory.

Usage: python benchmarks/large_reports.py REPORTS_FOLDER

The folder holds the reports, and `expected.json` with the totals of each.
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

from aqe.analysis.reports.coverage import read_coverage
from aqe.analysis.reports.junit import read_junit
from aqe.analysis.results import count_outcomes
from aqe.errors import InputError

LINES = range(1, 201)
SPAN = {"start": {"line": 1, "column": 0}, "end": {"line": 1, "column": 9}}
ISTANBUL = {"statementMap": dict.fromkeys(LINES, SPAN), "s": dict.fromkeys(LINES, 1), "branchMap": {}, "b": {}}
COVERAGEPY = {"executed_lines": [*LINES], "missing_lines": [], "summary": {"num_statements": 200, "covered_lines": 200}}
# For each format: how it starts, a record in which @ stands for a number, and how it ends.
SHAPES = {
    "junit": ("<testsuite>", '<testcase classname="a.b.Case" name="test_@" time="0.01"/>\n', "</testsuite>"),
    "lcov": ("", "SF:f@.js\n" + "".join(f"DA:{n},1\nBRDA:{n},0,0,1\n" for n in LINES) + "end_of_record\n", ""),
    "cobertura": (
        '<coverage line-rate="1">',
        '<class filename="f@.py">' + "".join(f'<line number="{n}" hits="1"/>' for n in LINES) + "</class>",
        "</coverage>",
    ),
    "jacoco": (
        "<report>",
        '<sourcefile name="F@.java">' + "".join(f'<line nr="{n}" mi="0" ci="1"/>' for n in LINES) + "</sourcefile>",
        "</report>",
    ),
    "istanbul": ("{", f'"f@.js": {json.dumps(ISTANBUL)},', f'"last.js": {json.dumps(ISTANBUL)}}}'),
    "coveragepy": (
        '{"meta": {}, "files": {',
        f'"f@.py": {json.dumps(COVERAGEPY)},',
        f'"last.py": {json.dumps(COVERAGEPY)}}}}}',
    ),
}


def totals(path, kind):
    if kind == "junit":
        return {name: count for name, count in count_outcomes(read_junit(path)).items() if name != "passed"}
    report = read_coverage(path)
    ratios = {"lines": report.lines, "branches": report.branches}
    return {f"{name}_{part}": getattr(ratio, part) for name, ratio in ratios.items() for part in ("found", "hit")}


def check_real_reports(folder, scratch):
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    right = refused = 0
    for name, entry in expected.items():
        text = (folder / name).read_text(encoding="utf-8-sig")
        for encoding, newline in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")):
            scratch.write_text(text, encoding=encoding, newline=newline)
            right += totals(scratch, entry["format"]) == entry["expect"]
        for tenths in range(1, 10):
            scratch.write_text(text[: len(text) * tenths // 10], encoding="utf-8")
            try:
                totals(scratch, entry["format"])
            except InputError:
                refused += 1
    print(f"Right totals, as written, with BOM and CRLF, and in UTF-16: {right} of {3 * len(expected)} (target: all)")
    print(f"Cut-off copies refused: {refused} of {9 * len(expected)} (target: all)")


def read_and_measure(path, kind):
    began = time.perf_counter()
    totals(path, kind)
    return time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(kind, megabytes, scratch):
    start, record, end = SHAPES[kind]
    with scratch.open("w", encoding="utf-8") as file:
        file.write(start)
        file.writelines(record.replace("@", str(n)) for n in range(int(megabytes * 1e6 / (len(record) + 4))))
        file.write(end)
    with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
        return fresh_process.apply(read_and_measure, (scratch, kind))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--megabytes", type=float, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "report")
        check_real_reports(options.folder, scratch)
        for kind in SHAPES:
            (small, _), (large, memory) = (measure(kind, options.megabytes / n, scratch) for n in (10, 1))
            print(
                f"{kind}, {options.megabytes:g} MB: {large:.1f} s, {large / small:.1f} times a tenth of it"
                f" (target: about 10); peak memory {memory:.0f} MB (target: under 500)"
            )


if __name__ == "__main__":
    main()
