"""What every test run teaches, whoever made it: an agent, a hook or CI."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from sqlalchemy.engine import Connection

from aqe.analysis.ordering import FailureModel, Priority, Record, learn, prioritise
from aqe.analysis.results import CaseResult, SuiteRun, file_of
from aqe.analysis.tree import Tree
from aqe.storage import evidence as sql

BROKE = "change-broke-test"
FAILED_THROUGH = "failure-in-file"
GAP_MATTERED = "failure-in-gap"
OPEN_GAPS = "open-gaps"
# When more than this changed between two runs, no one file can be blamed for a new failure.
MAX_BLAMED = 10

_HASH_LENGTH = 12
_MODEL = "failure-model"
_LAST_RUN = "files-at-last-run"
_FRAME = re.compile(r"""(?:^|[\s("'])(?:file://)?([^\s:()"']{1,300}\.(?:py|[cm]?[jt]sx?))(?::|", line )(\d+)""")


def record_run(connection: Connection, project: str, cases: Sequence[CaseResult]) -> dict[str, Record]:
    """Add one run to the history and train the ordering on it. Returns its tests' records as they were before."""
    model, history = _model(connection, project), _history(connection, project, [case.id for case in cases])
    trained, records = learn(model, history, cases)
    sql.write_history(connection, project, records)
    if trained != model:
        sql.write_note(connection, project, _MODEL, asdict(trained))
    if retried := [case.id for case in cases if case.passed_on_retry]:
        known = {test.test_id for test in sql.list_flaky_tests(connection, project)}
        explanation = "It failed, then passed when the runner retried it."
        fresh = (test for test in retried if sql.stored_key(test) not in known)
        sql.mark_flaky(connection, project, [sql.FlakyTest(test, "unknown", 1, 2, explanation) for test in fresh])
    return history


def record_local_run(connection: Connection, project: str, tree: Tree, run: SuiteRun, *, whole: bool) -> None:
    """Also learn from where new failures are: which edits came before them, and which code they passed through."""
    before = record_run(connection, project, run.cases)
    if run.interrupted:
        # With no duration on record, a slow test would use up every later budget too.
        slow = _history(connection, project, [run.interrupted]).get(run.interrupted, Record())
        seconds = max(slow.seconds, run.seconds - sum(case.seconds for case in run.cases))
        sql.write_history(connection, project, {run.interrupted: replace(slow, seconds=seconds)})
    flaky = {test.test_id for test in sql.list_flaky_tests(connection, project)}
    new = [c for c in run.failures if sql.stored_key(c.id) not in flaky and not before.get(c.id, Record()).failed_last]
    places = [set(frames(tree, case)) for case in new]
    through = Counter(file for each in places for file in {file for file, _ in each})
    sql.add_tallies(connection, project, FAILED_THROUGH, {file: (n, n) for file, n in through.items()})
    if reached := set().union(*places):
        gaps = sql.read_note(connection, project, OPEN_GAPS) or []
        inside = (key for key, first, last in gaps if any(f == file_of(key) and first <= n <= last for f, n in reached))
        sql.add_tallies(connection, project, GAP_MATTERED, dict.fromkeys(inside, (1, 1)))

    edited = edited_since_last_run(connection, project, tree)
    if len(edited) <= MAX_BLAMED:
        broken = {case.file for case in new if case.id in before or case.id == case.file}
        blame = {f"{path}\n{test}": (1 / len(edited), 1) for path in edited for test in broken - {path}}
        sql.add_tallies(connection, project, BROKE, blame)
    if edited or sql.read_note(connection, project, _LAST_RUN) is None:
        # Not a mapping: the store would take the hash of a file named like `token.py` for a secret.
        listing = "\n".join(f"{content[:_HASH_LENGTH]} {path}" for path, content in tree.files.items())
        sql.write_note(connection, project, _LAST_RUN, listing)

    # A failure to load a file, or of a test since renamed, would otherwise stay the likeliest to recur.
    seen = {sql.stored_key(case.id) for case in run.cases}
    loaded = {file_of(test) for test in seen} - seen
    absent = sql.read_history(connection, project).keys() - seen if whole else loaded
    sql.forget_history(connection, project, [test for test in absent if file_of(test) in loaded])


def edited_since_last_run(connection: Connection, project: str, tree: Tree) -> dict[str, str | None]:
    """Each file that differs, with the start of its earlier hash; None for a new one."""
    listing = sql.read_note(connection, project, _LAST_RUN)
    if listing is None:
        return {}
    earlier = {row[_HASH_LENGTH + 1 :]: row[:_HASH_LENGTH] for row in listing.split("\n") if row}
    now = {path: content[:_HASH_LENGTH] for path, content in tree.files.items()}
    return {path: earlier.get(path) for path in sorted(earlier | now) if earlier.get(path) != now.get(path)}


def what_broke(tallies: Mapping[str, tuple[float, float]]) -> dict[str, dict[str, float]]:
    """For each file, the test files that failed after it changed, with a strength that rises towards 1."""
    links: dict[str, dict[str, float]] = {}
    for subject, (blame, _) in tallies.items():
        path, _, test = subject.partition("\n")
        links.setdefault(path, {})[test] = blame / (blame + 1)
    return links


def learned_priority(connection: Connection, project: str) -> Priority:
    model, history = _model(connection, project), _history(connection, project)
    dependent = (test.test_id for test in sql.list_flaky_tests(connection, project) if test.cause == "order")
    return replace(prioritise(model, history), whole=sorted({file_of(test) for test in dependent}))


def frames(tree: Tree, case: CaseResult) -> list[tuple[str, int]]:
    """The project's files and lines in a failure's trace, the innermost first."""
    named = ((path.removeprefix(f"{tree.root}/"), int(line)) for path, line in _FRAME.findall(case.details))
    found = [(path, line) for path, line in named if path in tree.files]
    return found[::-1] if case.file.endswith(".py") else found


def _model(connection: Connection, project: str) -> FailureModel:
    saved = sql.read_note(connection, project, _MODEL)
    return FailureModel(tuple(saved["weights"]), tuple(saved["squares"])) if saved else FailureModel()


def _history(connection: Connection, project: str, tests: Sequence[str] | None = None) -> dict[str, Record]:
    return {test: Record(*figures) for test, figures in sql.read_history(connection, project, tests).items()}
