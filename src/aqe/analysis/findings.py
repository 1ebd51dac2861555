"""Something in the code that deserves attention, and learning which such things people act on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple


class Tally(NamedTuple):
    """How often something happened, of the times that it could have."""

    hits: float = 0
    trials: float = 0

    @property
    def rate(self) -> float:
        """Laplace's estimate: a half before any trial, and never quite 0 or 1."""
        return (self.hits + 1) / (self.trials + 2)


@dataclass(frozen=True)
class Finding:
    """`subject` names a function or a test, so that a finding is still known after its line has moved."""

    kind: str
    rule: str
    file: str
    line: int
    message: str
    priority: float
    subject: str = ""

    @property
    def key(self) -> str:
        return f"{self.rule} {self.file}::{self.subject}"

    def __str__(self) -> str:
        return f"{self.file}:{self.line} {self.rule}: {self.message}"


def ranked(findings: Iterable[Finding], acted_on: Mapping[str, Tally]) -> list[Finding]:
    """The most pressing first. What was learned of a rule and of the finding itself moves it, and never hides it."""

    def weighed(finding: Finding) -> Finding:
        interest = 4 * acted_on.get(finding.rule, Tally()).rate * acted_on.get(finding.key, Tally()).rate
        return replace(finding, priority=round(finding.priority * interest, 3))

    return sorted(map(weighed, findings), key=lambda finding: (-finding.priority, finding.file, finding.line))


def reactions(
    earlier: Mapping[str, list[str]], findings: Iterable[Finding], files: Mapping[str, str]
) -> dict[str, Tally]:
    """What became of earlier findings (key: rule, file, content hash), in those of `files` that were edited since.

    One that has gone was acted on. One that outlived an edit of its file was passed over.
    """
    remaining = {finding.key for finding in findings}
    seen: dict[str, Tally] = {}
    for key, (rule, file, content) in earlier.items():
        if files.get(file, content) != content:
            hits, trials = seen.get(rule, Tally())
            seen[rule] = Tally(hits + (key not in remaining), trials + 1)
            if key in remaining:
                seen[key] = Tally(0, 1)
    return seen
