"""Flags vague requirements and traces each to its tests, and learns which links users confirm and reject."""

import re
from collections.abc import Iterator, Mapping, Sequence

from aqe.agents import ratings
from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.agents.reporting import report
from aqe.analysis.documents import read_text
from aqe.analysis.extras import require
from aqe.analysis.findings import Finding, ranked
from aqe.analysis.requirements import NamedTest, Requirement, flaws, named_tests, read_requirements, steps_of
from aqe.analysis.tree import within
from aqe.errors import InputError
from aqe.models.specialists import Link, Requirements, RequirementsRequest, Traced
from aqe.storage.terms import overlap, terms_of

LINKED_FROM = 0.55
GUESSES = 3
USUAL_FILES = re.compile(r"\.feature$|(^|/)requirements[^/]*(/.*)?\.md$", re.IGNORECASE)


def work(task: Task, request: RequirementsRequest) -> Outcome[Requirements]:
    require("requirements", "gherkin", "markdown_it")
    book = Notebook.open(task)
    root = book.tree.root
    found = [each for path in _files(book, request) for each in read_requirements(read_text(root / path), path)]
    if not found:
        raise InputError(
            "No requirement was found.",
            "Give .feature files, or Markdown with ids such as REQ-1 or the words shall, must or should.",
        )
    tests, given = list(named_tests(book.tree)), ratings.given(book)
    by_meaning = bool(tests) and task.embedder.ready()
    steps = {file: steps_of(file, book.tree) for file in {each.file for each in found}}
    findings: list[Finding] = []
    traced = []
    for requirement, scores in zip(found, _similarities(task, found, tests, by_meaning), strict=True):
        task.control.check()
        links = _links(requirement, tests, scores, given)
        if (own := steps[requirement.file]) and given.get(ratings.id_of(_key(requirement, own)), 1) >= 0.5:
            links.insert(0, Link(id=None, test=own, by="steps", similarity=None))
        traced.append(Traced(name=requirement.title[:200], file=requirement.file, line=requirement.line, links=links))
        findings += flaws(requirement)
        if not links:
            findings.append(requirement.finding("untested", "no test was traced to it.", 1.0))
    shown = list(zip(found, traced[: request.limit], strict=False))
    ids = ratings.offer(book, (_key(requirement, link.test) for requirement, each in shown for link in each.links))
    for requirement, each in shown:
        for link in each.links:
            link.id = ids.get(_key(requirement, link.test))

    headline = f"Requirements: {len(found)}, of which {sum(bool(each.links) for each in traced)} are traced to tests."
    notes = [f"Tests were matched by their words alone. {task.embedder.problem}"] if tests and not by_meaning else []
    result = Requirements(
        requirements=traced[: request.limit],
        requirements_left_out=len(traced[request.limit :]),
        **report(book, headline, ranked(findings, {}), request.limit, notes),
    )
    return Outcome(result, True, headline)


def _files(book: Notebook, request: RequirementsRequest) -> list[str]:
    root = book.tree.root
    # The tree leaves out Markdown at the top until it is committed, as it may be a report.
    listed = sorted({*book.tree.files, *(file.name for file in root.glob("*.md"))})
    listed = [path for path in listed if path.lower().endswith((".feature", ".md")) and not (root / path).is_symlink()]
    if not (places := book.paths(request.paths)):
        return [path for path in listed if USUAL_FILES.search(path)]
    return sorted({*within(listed, places), *(place for place in places if (root / place).is_file())})


def _similarities(
    task: Task, requirements: Sequence[Requirement], tests: Sequence[NamedTest], by_meaning: bool
) -> Iterator[list[float]]:
    if by_meaning:
        vectors = task.embedder.embed([test.words for test in tests])
        return ((vectors @ own).tolist() for own in task.embedder.embed([each.title for each in requirements]))
    terms = [set(terms_of(test.words)) for test in tests]
    return ([overlap(own, other) for other in terms] for own in (set(terms_of(r.title)) for r in requirements))


def _links(
    requirement: Requirement, tests: Sequence[NamedTest], scores: Sequence[float], given: Mapping[str, float]
) -> list[Link]:
    """Confirmed and tagged tests. Only where there is none, the nearest in meaning. Never a rejected one."""
    sure, guessed = [], []
    for test, score in zip(tests, scores, strict=True):
        rating = given.get(ratings.id_of(_key(requirement, test.id))) if given else None
        if rating is not None and rating < 0.5:
            continue
        if rating is not None or requirement.tags & test.tags:
            sure.append((score, test.id, "tag" if rating is None else "confirmed"))
        elif score >= LINKED_FROM:
            guessed.append((score, test.id, "meaning"))
    chosen = sorted(sure, reverse=True) or sorted(guessed, reverse=True)[:GUESSES]
    return [Link(id=None, test=test, by=by, similarity=round(score, 2)) for score, test, by in chosen]


def _key(requirement: Requirement, test: str) -> str:
    return f"{requirement.file} {requirement.title} {test}"


AGENT = AgentType(
    name="requirements-validator",
    description="Flags vague or untestable Gherkin and Markdown requirements, and traces each to its tests.",
    input=RequirementsRequest,
    describe=lambda request: f"Trace the requirements of {', '.join(request.paths[:5]) or 'the project'}",
    work=work,
    capabilities=("requirements", "traceability"),
)
