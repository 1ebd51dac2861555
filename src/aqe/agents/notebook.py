"""A task's view of what is known about its project."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from aqe.agents import history
from aqe.agents.lifecycle import Task
from aqe.analysis.findings import Finding, Tally, ranked, reactions
from aqe.analysis.ordering import Priority
from aqe.analysis.results import SuiteRun, count_outcomes
from aqe.analysis.tree import CODE, Tree, read_tree
from aqe.storage import evidence as sql

MAX_REMEMBERED_FINDINGS = 2000


@dataclass(frozen=True)
class Notebook:
    """Evidence and baselines are always kept. What is learned is neither read nor written with learning off."""

    task: Task
    tree: Tree

    @classmethod
    def open(cls, task: Task) -> "Notebook":
        return cls(task, read_tree(task.settings.project))

    @property
    def project(self) -> str:
        return self.task.settings.project_key

    @property
    def stamp(self) -> dict[str, Any]:
        """The fields that tie a result to its task and to the code."""
        return {"task_id": self.task.id, "code_state": self.tree.state}

    def paths(self, given: Sequence[str]) -> list[str]:
        """A user's files, folders and `file::test` ids, each file checked and made relative to the project."""
        settings, parts = self.task.settings, (path.partition("::") for path in given)
        return [settings.relative(settings.resolve(file)) + separator + name for file, separator, name in parts]

    def after_running(self) -> "Notebook":
        """Tests may leave files behind. But if code was edited while they ran, the evidence stays with the old code."""
        now = read_tree(self.tree.root)
        edited = any(self.tree.files.get(path) != now.files.get(path) for path in self.tree.files)
        added = any(path.endswith(CODE) for path in now.files.keys() - self.tree.files.keys())
        return self if edited or added else Notebook(self.task, now)

    def record(self, kind: str, figures: Mapping[str, Any]) -> None:
        with self.task.database.write() as connection:
            sql.add_evidence(connection, self.project, kind, self.tree.state, self.task.id, figures)

    def evidence(self, kind: str) -> list[sql.Evidence]:
        with self.task.database.read() as connection:
            return sql.read_evidence(connection, self.project, kind)

    def record_tests(self, run: SuiteRun, *, whole: bool) -> None:
        failing = [case.id for case in run.failures[:50]]
        figures = {**count_outcomes(run.cases), "failing": failing, "whole": whole and not run.stopped}
        with self.task.database.write() as connection:
            sql.add_evidence(connection, self.project, "tests", self.tree.state, self.task.id, figures)
            if self.task.learning:
                history.record_local_run(connection, self.project, self.tree, run, whole=figures["whole"])

    def flaky_tests(self) -> list[sql.FlakyTest]:
        with self.task.database.read() as connection:
            return sql.list_flaky_tests(connection, self.project)

    def priority(self) -> Priority:
        if not self.task.learning:
            return Priority({}, 0, {})
        with self.task.database.read() as connection:
            return history.learned_priority(connection, self.project)

    def tallies(self, kind: str) -> dict[str, Tally]:
        if not self.task.learning:
            return {}
        with self.task.database.read() as connection:
            return {key: Tally(*counts) for key, counts in sql.read_tallies(connection, self.project, kind).items()}

    def count(self, kind: str, counts: Mapping[str, tuple[float, float]]) -> None:
        if self.task.learning and counts:
            with self.task.database.write() as connection:
                sql.add_tallies(connection, self.project, kind, counts)

    def note(self, name: str) -> Any:
        with self.task.database.read() as connection:
            return sql.read_note(connection, self.project, name)

    def keep(self, name: str, value: Any) -> None:
        with self.task.database.write() as connection:
            sql.write_note(connection, self.project, name, value)

    def rank(self, kind: str, findings: Sequence[Finding], examined: Sequence[str]) -> list[Finding]:
        """Learn what became of the last findings in the `examined` files, then rank these by what people act on."""
        if not self.task.learning:
            return ranked(findings, {})
        earlier = {key: rest for key, *rest in self.note(kind) or []}
        files = {path: self.tree.files[path] for path in examined}
        self.count(kind, reactions(earlier, findings, files))
        best = ranked(findings, self.tallies(kind))
        open_now = {f.key: [f.rule, f.file, files.get(f.file, "")] for f in best}
        elsewhere = {key: rest for key, rest in earlier.items() if rest[1] in self.tree.files and rest[1] not in files}
        self.keep(kind, [[key, *rest] for key, rest in (open_now | elsewhere).items()][:MAX_REMEMBERED_FINDINGS])
        return best
