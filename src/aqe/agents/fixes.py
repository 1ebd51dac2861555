"""Turning a red run, an edit and a green run into a lesson, with no hook to report the edit."""

from dataclasses import replace

from aqe.agents import history
from aqe.agents.notebook import Notebook
from aqe.analysis import git
from aqe.analysis.results import CaseResult, SuiteRun
from aqe.analysis.tree import CODE, Tree
from aqe.reasoning.changes import Change, from_edit
from aqe.reasoning.console import Report, fault_in_message
from aqe.storage.evidence import stored_key
from aqe.storage.lessons import read_open_failures
from aqe.storage.redaction import redact

MAX_FAULTS = 20
MAX_KEPT_FILES = 20
MAX_KEPT_TEXT = 100_000
_TEXTS = "uncommitted-code-while-failing"


def failure_text(case: CaseResult) -> str:
    """The form in which a failure is both remembered and looked up."""
    return f"{case.message}\n{case.details}"


def learn_fixes(book: Notebook, run: SuiteRun, framework: str) -> None:
    """Show the bank the edits since the last run, then this run. Call it before the run is recorded."""
    session = f"test-executor {book.project}"
    with book.task.database.read() as connection:
        was_failing = bool(read_open_failures(connection, session))
        edited = history.edited_since_last_run(connection, book.project, book.tree) if was_failing else {}
    if not (was_failing or run.failures):
        return
    watcher = book.task.bank.watcher
    for change in _changes(book, edited):
        watcher.saw_change(session, change)
    flaky = {test.test_id for test in book.flaky_tests()}
    failures = [case for case in run.failures if stored_key(case.id) not in flaky][:MAX_FAULTS]
    faults = tuple(replace(fault_in_message(failure_text(case)), test=case.id) for case in failures)
    # A file that could not be loaded is mended once any of its tests passes.
    passed = {name for case in run.cases if case.outcome == "passed" for name in (case.id, case.file)}
    with book.task.database.write() as connection:
        watcher.saw_run(connection, session, "test_execute", Report(framework, "", None, None, faults, tuple(passed)))
        still_failing = bool(read_open_failures(connection, session))
    book.keep(_TEXTS, _uncommitted_code(book.tree) if still_failing else [])


def _changes(book: Notebook, edited: dict[str, str | None]) -> list[Change]:
    """`edited` has each file's earlier hash. Where any edit cannot be told, the fix is not known."""
    kept = dict(book.note(_TEXTS) or []) if edited else {}
    changes = []
    for path, blob in list(edited.items())[: history.MAX_BLAMED + 1]:
        before = kept.get(path) or (git.read_blob(book.tree.root, blob) if blob else "")
        if before is None or len(edited) > history.MAX_BLAMED:
            return [Change("made changes that were not recorded", is_evasion=True)]  # So no lesson is drawn.
        old, new = (redact(text).splitlines() for text in (before, book.tree.text(path)))
        same = next((n for n, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), 0)
        changes.append(from_edit(path, {"old_string": "\n".join(old[same:]), "new_string": "\n".join(new[same:])}, {}))
    return changes


def _uncommitted_code(tree: Tree) -> list[tuple[str, str]]:
    """The text that git could not give back later, of the files likeliest to be edited next."""
    indexed = git.indexed_files(tree.root) if git.is_repository(tree.root) else {}
    paths = [
        p for p in tree.files if p.endswith(CODE) and tree.files[p] != indexed.get(p) and (tree.root / p).is_file()
    ]
    paths.sort(key=lambda path: -(tree.root / path).stat().st_mtime)
    return [(path, text) for path in paths[:MAX_KEPT_FILES] if len(text := tree.text(path)) <= MAX_KEPT_TEXT]
