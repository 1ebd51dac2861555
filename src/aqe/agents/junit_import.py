"""JUnit XML from CI as test history."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from aqe.agents.history import record_run
from aqe.analysis.reports.junit import read_junit
from aqe.analysis.results import CaseResult, count_outcomes
from aqe.analysis.tree import read_tree
from aqe.models.analysis import Imported
from aqe.runner.control import Control
from aqe.settings import Settings
from aqe.storage.database import Database
from aqe.storage.evidence import read_note, write_note

BATCH = 10_000


def import_reports(database: Database, settings: Settings, files: Sequence[str], control: Control) -> Imported:
    """A report is history only, not evidence: nothing says what code it was measured on."""
    project, known_files = settings.project_key, read_tree(settings.project).files
    paths = [settings.project / file for file in files]
    totals = Counter({**count_outcomes([]), "reports": len(paths), "already_imported": 0, "flaky": 0})
    # All are read to their end first, so that a damaged one leaves the history as it was.
    for path in paths:
        for batch in _batches(read_junit(path), control):
            totals.update(count_outcomes(batch), flaky=sum(case.passed_on_retry for case in batch))
    for done, path in enumerate(paths):
        control.progress(done, len(paths), f"Importing {path.name}")
        if not _claim(database, project, path):
            totals["already_imported"] += 1
            continue
        for batch in _batches(read_junit(path, known_files), control):
            with database.write() as connection:
                record_run(connection, project, batch)
    return Imported(**totals)


def _batches(cases: Iterator[CaseResult], control: Control) -> Iterator[list[CaseResult]]:
    """A huge report must neither fill the memory nor hold the write lock for long."""
    while batch := list(itertools.islice(cases, BATCH)):
        control.check()
        yield batch


def _claim(database: Database, project: str, path: Path) -> bool:
    """False if a report with this content was imported before."""
    with path.open("rb") as content:
        mark = f"imported {hashlib.file_digest(content, 'sha256').hexdigest()[:24]}"
    with database.write() as connection:
        is_new = read_note(connection, project, mark) is None
        write_note(connection, project, mark, path.name)
    return is_new
