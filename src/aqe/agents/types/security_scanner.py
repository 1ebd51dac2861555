"""Finds unsafe code and committed secrets, and learns which findings users dismiss."""

from aqe.agents import ratings
from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.agents.reporting import report, write_json
from aqe.analysis import git
from aqe.analysis.extras import require
from aqe.analysis.findings import Tally, ranked
from aqe.analysis.security import SARIF_SCHEMA, as_sarif, scan
from aqe.analysis.tree import within
from aqe.errors import InputError
from aqe.models.specialists import Security, SecurityRequest


def work(task: Task, request: SecurityRequest) -> Outcome[Security]:
    require("security", "detect_secrets", "ast-grep-cli")
    book = Notebook.open(task)
    root = book.tree.root
    # The tree leaves out editors' settings, where keys are often committed.
    committed = git.indexed_files(root) if git.is_repository(root) else {}
    files = {*book.tree.files, *(path for path in committed if "node_modules" not in path and (root / path).exists())}
    paths = sorted(within(files, book.paths(request.paths)))
    if not paths:
        raise InputError("There is no file to scan.", "Check the paths. Files that git ignores are not scanned.")
    found = scan(book.tree, paths, task.control)

    given = ratings.given(book)
    rated = {f.key: (f.rule, given[item]) for f in found.findings if (item := ratings.id_of(f.key)) in given}
    by_rule: dict[str, Tally] = {}
    for rule, rating in rated.values():
        hits, trials = by_rule.get(rule, Tally())
        by_rule[rule] = Tally(hits + rating, trials + 1)
    dismissed = {key for key, (_, rating) in rated.items() if rating < 0.5}
    findings = sorted(ranked(found.findings, by_rule), key=lambda finding: finding.key in dismissed)
    if request.output_file:
        write_json(book, request.output_file, as_sarif(findings), SARIF_SCHEMA)

    headline = f"Security findings: {len(findings)} ({len(dismissed)} dismissed), in {len(paths)} files."
    skipped = sorted(found.skipped.items(), key=lambda entry: not entry[1].startswith("Searched"))
    notes = [f"Files not fully checked: {len(skipped)}, such as {': '.join(skipped[0])}"] if skipped else []
    complete = found.skipped.keys().isdisjoint(path for path in book.tree.sources if not (root / path).is_symlink())
    result = Security(
        files=len(paths),
        skipped=dict(skipped[: request.limit]),
        skipped_left_out=len(skipped[request.limit :]),
        **report(book, headline, findings, request.limit, notes, complete=complete),
    )
    ids = ratings.offer(book, (finding.key for finding in findings[: request.limit]))
    for shown, finding in zip(result.findings, findings, strict=False):
        shown.id, shown.dismissed = ids.get(finding.key), finding.key in dismissed
    return Outcome(result, True, headline, critique=" ".join(notes))


AGENT = AgentType(
    name="security-scanner",
    description="Finds unsafe Python and JavaScript and committed secrets, and writes SARIF.",
    input=SecurityRequest,
    describe=lambda request: f"Scan {', '.join(request.paths[:5]) or 'the project'} for security faults",
    work=work,
    capabilities=("static-analysis", "secrets", "sarif"),
)
