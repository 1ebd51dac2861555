"""Judge: whether a task succeeded, on the evidence in its trajectory."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from aqe.models.reasoning import Step, Verdict
from aqe.reasoning import console
from aqe.reasoning.faults import Fault
from aqe.reasoning.lessons import clip

ENOUGH_CONFIDENCE = 0.65
"""A verdict below this teaches nothing and credits nothing."""

_LOOKS = re.compile(
    r"\W*(?:cat|ls|grep|rg|find|head|tail|sed -n|git (?:diff|log|show|status|blame)|read|open|view|look|inspect|search"
    r"|examin|analy[sz]|investigat|review|think|explor|list)(?:e|ed|ing)?\b",
    re.IGNORECASE,
)
_CHECKS = re.compile(
    r"\W*(?:(?:re-?)?(?:run|ran|running)|check|verif|test|reproduc|confirm|retr(?:y|ied)|build|compil|curl|pytest|jest"
    r"|vitest|tox|mypy|tsc|make|node|python[\d.]*(?! -m pip)|npx|uv run|(?:npm|yarn|pnpm|cargo|go) (?:run|test|build))"
    r"(?:e|y|ied|ed|ing|s)?\b(?!.*\b(?:install|with|after|migrat\w+)\b)",
    re.IGNORECASE,
)
_DENIED = re.compile(
    r"\b(?:no|0|zero|without)(?: more| longer| new)? (?:\w+ )?"
    r"(?:errors?|fail\w*|exceptions?|crash\w*|time[sd]? ?outs?)\b"
    r"|\b\w*(?:error|failure|exception|crash)s? (?:is |are |was )?(?:gone|resolved|fixed|handling)\b",
    re.IGNORECASE,
)
_SAYS_FAILED = re.compile(
    r"\b(?:fail(?:s|ed|ing|ures?)?|\w*errors?|\w*exception|crash(?:es|ed)?|time[sd] out|refused|denied|still|no effect"
    r"|no change|(?:not|n't) (?:work|help|fix|pass)\w*)\b|n't (?:work|help|fix|pass)",
    re.IGNORECASE,
)
_SAYS_PASSED = re.compile(
    r"\b(?:pass(?:es|ed|ing)?|succe(?:ss|ssful|eds|eded)|green|works|fixed|resolved)\b", re.IGNORECASE
)
_PROSE_LENGTH = 400


@dataclass(frozen=True)
class Observed:
    """What one step shows."""

    number: int
    action: str
    is_change: bool
    passed: bool | None
    measured: bool
    """Whether `passed` comes from a test summary or an exit code, and not from prose."""
    quote: str
    fault: Fault | None

    def __str__(self) -> str:
        return f'step {self.number} ({clip(self.action, 60)}): "{self.quote}"'


def observe(steps: Sequence[Step]) -> list[Observed]:
    return [_observe(number, step) for number, step in enumerate(steps, 1)]


def _observe(number: int, step: Step) -> Observed:
    action = step.action[:2000]
    report = console.read(step.result)
    measured = report.tests_passed is not None or report.exit_code is not None
    if _LOOKS.match(action) and report.tests_passed is None:
        # Source code and logs are full of the word "error", so what was only looked at is no outcome.
        return Observed(number, action, False, None, False, "", None)
    is_check = bool(_CHECKS.match(action))
    passed: bool | None = None
    if report.tests_passed is not None:
        passed, quote = report.tests_passed and not report.exit_code, report.summary
    elif report.exit_code is not None:
        # An edit or an install that exits with 0 has not shown that anything works.
        passed, quote = (False if report.exit_code else is_check or None), f"exit code {report.exit_code}"
    elif len(step.result) <= _PROSE_LENGTH:
        rest, quote = _DENIED.sub(" passed ", step.result), clip(step.result, 120)
        passed = False if _SAYS_FAILED.search(rest) else True if _SAYS_PASSED.search(rest) else None
    else:
        passed, quote = (False, "an error") if report.faults else (None, "")
    fault = None
    if passed is False:
        fault = report.faults[0] if report.faults else Fault(clip(step.result, 300))
        quote = f"{clip(fault.message, 120)}; {quote}" if report.faults and measured else clip(fault.message, 120)
    return Observed(number, action, not is_check, passed, measured, quote, fault)


def judge(observed: Sequence[Observed], success: bool | None) -> Verdict:
    """Weigh the caller's word against the steps. Where they disagree, a recorded failure wins, with low confidence."""
    succeeded, confidence, reasons = _from_steps(observed)
    if success is None:
        if succeeded is None:  # With nothing to go on, a failure that was never seen to end is the likelier guess.
            succeeded = all(step.passed is not False for step in observed)
    elif succeeded is None or succeeded == success:
        confidence = 0.75 if succeeded is None else min(0.95, confidence + 0.2)
        succeeded, reasons = success, [f"The caller reported {'success' if success else 'failure'}.", *reasons]
    elif success:
        confidence, reasons = 0.55, ["The caller reported success, but the steps do not bear it out.", *reasons]
    else:
        succeeded, confidence = False, 0.8
        reasons = ["The caller reported failure, and passing checks do not prove a task done.", *reasons]
    return Verdict(label="Success" if succeeded else "Failure", confidence=round(confidence, 2), reasons=reasons)


def _from_steps(observed: Sequence[Observed]) -> tuple[bool | None, float, list[str]]:
    outcomes = [step for step in observed if step.passed is not None]
    if not outcomes:
        return None, 0.5, ["No step shows a test result, an exit code or an error."]
    last = outcomes[-1]
    if unchecked := [step for step in observed[last.number :] if step.is_change]:
        reason = f"The last result was at {last}. The change at step {unchecked[-1].number} was never checked."
        return (None, 0.5, [reason]) if not last.passed else (True, 0.52, [reason])
    if not last.passed:
        return False, 0.85 if last.measured else 0.7, [f"It ended on an unresolved failure at {last}."]
    failed = next((step for step in reversed(outcomes) if not step.passed), None)
    if failed is None:
        # On real coding-agent runs, a passing last run foretold a correct fix only 54% of the time.
        return True, 0.54, [f"It passed at {last}, but nothing failed before, so that may not test the task."]
    reasons = [f"It failed at {failed}.", f"It passed at {last}."]
    if not any(step.is_change for step in observed[failed.number : last.number]):
        return True, 0.52, [*reasons, "Nothing was changed in between, so the failure may be flaky."]
    if not last.is_change and not failed.is_change and not _repeats(last.action, failed.action):
        return True, 0.58, [*reasons, "The check that passed may not cover the one that failed."]
    return True, 0.75 if last.measured else 0.66, [*reasons, "A change came in between."]


def _repeats(later: str, earlier: str) -> bool:
    """Whether the later check names no file or test that the earlier one did not."""
    named = [set(re.findall(r"[\w-]+[./:][\w./:-]*\w|(?<=-k )\S+", action[:500])) for action in (later, earlier)]
    return all(any(other.startswith(name) for other in named[1]) for name in named[0])
