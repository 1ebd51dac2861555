"""JUnit XML from CI as test history."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from aqe.agents.history import record_run
from aqe.analysis.reports.junit import read_junit
from aqe.analysis.results import count_outcomes
from aqe.analysis.tree import read_tree
from aqe.models.analysis import Imported
from aqe.runner.control import Control
from aqe.settings import Settings
from aqe.storage.database import Database
from aqe.storage.evidence import read_note, write_note


def import_reports(database: Database, settings: Settings, files: Sequence[str], control: Control) -> Imported:
    """Each report is kept whole or not at all. It is history only: nothing says what code it was measured on."""
    project, known_files = settings.project_key, read_tree(settings.project).files
    totals = Counter({**count_outcomes([]), "reports": 0, "already_imported": 0, "flaky": 0})
    for done, file in enumerate(files):
        control.progress(done, len(files), f"Importing {file}")
        path = settings.project / file
        cases = read_junit(path, known_files)
        with path.open("rb") as content:
            mark = f"imported {hashlib.file_digest(content, 'sha256').hexdigest()[:24]}"
        with database.write() as connection:
            is_repeat = read_note(connection, project, mark) is not None
            if not is_repeat:
                record_run(connection, project, cases)
                write_note(connection, project, mark, path.name)
        flaky = sum(case.passed_on_retry for case in cases)
        totals.update(count_outcomes(cases), reports=1, already_imported=is_repeat, flaky=flaky)
    return Imported(**totals)
