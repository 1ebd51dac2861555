import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqe.analysis.reports.coverage import read_coverage
from aqe.analysis.reports.covered import Ratio
from aqe.analysis.reports.junit import read_junit
from aqe.analysis.results import count_outcomes
from aqe.errors import InputError


def at(line):
    return {"start": {"line": line, "column": 0}, "end": {"line": line, "column": 9}}


# Each says the same: lines 1 and 2 ran and line 4 did not, and one of the two branches on line 2 was taken.
COVERAGE = {
    "lcov": "SF:src\\é.py\nDA:1,18446744073709551615\nDA:2,1\nDA:4,0\nBRDA:2,0,0,1\nBRDA:2,0,1,-\nBRH:2\nend_of_record",
    "cobertura": """<?xml version="1.0" encoding="utf-8"?>
        <coverage line-rate="0.67"><packages><package><classes><class filename="src/é.py">
        <methods><method><lines><line number="1" hits="1"/></lines></method></methods>
        <lines><line number="1" hits="1"/><line number="2" hits="3" condition-coverage="50% (1/2)"/>
        <line number="4" hits="0"/></lines></class></classes></package></packages></coverage>""",
    "jacoco": """<!DOCTYPE report PUBLIC "-//JACOCO//DTD Report 1.1//EN" "report.dtd">
        <report name="r"><package name="src"><sourcefile name="é.py"><line nr="1" mi="0" ci="2"/>
        <line nr="2" mi="1" ci="1" mb="1" cb="1"/><line nr="4" mi="3" ci="0"/></sourcefile>
        <counter type="LINE" missed="7" covered="7"/></package>
        <counter type="LINE" missed="1" covered="2"/></report>""",
    "istanbul": json.dumps(
        {
            "src/é.py": {
                "statementMap": {"0": at(1), "1": at(2), "2": at(2), "3": at(4)},
                "s": {"0": 1, "1": 1, "2": 0, "3": 0},
                "branchMap": {"0": {"loc": at(2)}},
                "b": {"0": [1, 0]},
            }
        },
        indent=1,
    ),
    "coveragepy": json.dumps(
        {
            "meta": {"format": 3},
            "files": {
                "src\\é.py": {
                    "executed_lines": [1, 2],
                    "missing_lines": [4],
                    "executed_branches": [[2, 3]],
                    "missing_branches": [[2, 4]],
                    "summary": {"num_statements": 3, "covered_lines": 2, "num_branches": 2, "covered_branches": 1},
                }
            },
        },
        indent=1,
    ),
}
JUNIT = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="99"><testsuite><testsuite>
  <testcase classname="tests.test_a.TestB" name="test_c[x.y]" time="1,234.5"/>
  <testcase classname="A" name="fails" time="0,5"><failure>expected é</failure><system-out>noise</system-out></testcase>
  </testsuite>
  <testcase classname="A" name="errs"><error message="boom"/></testcase>
  <testcase classname="A" name="skips" time=""><skipped/></testcase>
  <testcase classname="A" name="retried">
    <flakyFailure message="once"><stackTrace>x</stackTrace></flakyFailure></testcase>
</testsuite></testsuites>"""
SAVED = {
    "plain": lambda text: text.encode(),
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "padded": lambda text: f"\n\n{text} \n\n".encode(),
}


def all_cases(path):
    return list(read_junit(path))


def saved(folder, content):
    (folder / "report").write_bytes(content)
    return folder / "report"


@pytest.mark.parametrize("save", SAVED)
@pytest.mark.parametrize("name", COVERAGE)
def test_each_coverage_format_gives_the_same_figures_however_it_was_saved(tmp_path, name, save):
    report = read_coverage(saved(tmp_path, SAVED[save](COVERAGE[name])))
    assert (report.format, report.lines, report.branches) == (name, Ratio(3, 2), Ratio(2, 1))
    (file,) = report.files
    assert (file.path, list(file.missed), list(file.branches_missed)) == ("src/é.py", [4], [2])


@pytest.mark.parametrize("save", SAVED)
def test_junit_is_counted_from_its_cases(tmp_path, save):
    cases = list(read_junit(saved(tmp_path, SAVED[save](JUNIT)), {"tests/test_a.py"}))
    assert count_outcomes(cases) == {"tests": 5, "passed": 2, "failed": 1, "errors": 1, "skipped": 1}
    assert (cases[0].id, cases[0].seconds) == ("tests/test_a.py::TestB::test_c[x.y]", 1234.5)
    assert (cases[1].message, cases[1].seconds) == ("expected é", 0.5)
    assert [case.id for case in cases if case.passed_on_retry] == ["A::retried"]


@pytest.mark.parametrize("name", [*COVERAGE, "junit"])
def test_a_report_cut_off_anywhere_is_an_error(tmp_path, name):
    read, whole = (all_cases, JUNIT.encode()) if name == "junit" else (read_coverage, COVERAGE[name].encode())
    for size in range(len(whole)):
        with pytest.raises(InputError):
            read(saved(tmp_path, whole[:size]))


def test_lcov_records_of_one_file_are_joined(tmp_path):
    second = "\nTN:other\nSF:src/é.py\nDA:4,1\nDA:2,0\nBRDA:2,0,1,1\nend_of_record\n"
    report = read_coverage(saved(tmp_path, (COVERAGE["lcov"] + second).encode()))
    assert (report.lines, report.branches) == (Ratio(3, 3), Ratio(2, 2))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><coverage line-rate="1">&b;</coverage>', "entity"),
        ('<coverage line-rate="1">' + "<a>" * 200, "nest"),
        ('<coverage lines-valid="1" lines-covered="2"/>', "2 covered of 1"),
        (COVERAGE["cobertura"].replace("(1/2)", "(1/99999999999)"), "branches"),
        ('{"a":' * 100_000, "damaged"),
        ('{"name": "a package"}', "not a coverage report"),
        (JUNIT, "not a coverage report"),
    ],
    ids=range(7),
)
def test_what_is_no_sound_report_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_coverage(saved(tmp_path, content.encode()))


@given(
    st.sampled_from([*COVERAGE.values(), JUNIT]),
    st.integers(0, 600),
    st.integers(0, 20),
    st.text('09-"[{<,:x', max_size=3),
)
def test_a_damaged_report_raises_only_our_own_error(tmp_path_factory, text, start, length, insert):
    path = saved(tmp_path_factory.getbasetemp(), (text[:start] + insert + text[start + length :]).encode())
    try:
        if text is JUNIT:
            assert len(all_cases(path)) <= 5
        else:
            assert 0 <= read_coverage(path).lines.hit <= read_coverage(path).lines.found
    except InputError as error:
        assert "report" in str(error)
