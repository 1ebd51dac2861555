"""Turning a strategy that keeps succeeding, or keeps failing, into a readable pattern."""

import uuid
from collections.abc import Sequence
from typing import Any

from aqe.learning.states import describe_state
from aqe.storage.learning import Cell

STRATEGY = "strategy"
FAILURE = "failure_pattern"

FEWEST_USES = 5
SUCCEEDS_FROM = 0.7
FAILS_UP_TO = 0.25
# A search step that merely finds nothing costs a little. That is ordinary, and no failure worth a warning.
FAILING_REWARD = -0.25


def pattern_type(cell: Cell) -> str | None:
    if cell.update_count < FEWEST_USES:
        return None
    if cell.success_rate >= SUCCEEDS_FROM:
        return STRATEGY
    return FAILURE if cell.success_rate <= FAILS_UP_TO and cell.mean < FAILING_REWARD else None


def discover(agent: str, cell: Cell, framework: str | None, errors: Sequence[str]) -> dict[str, Any] | None:
    """The row of the pattern that this cell has just become, if it has. Its id is noted in the cell."""
    kind = pattern_type(cell)
    if kind is None or kind == _noted_type(cell):
        return None
    cell.pattern_id = f"{kind}-{uuid.uuid4().hex[:12]}"
    verb = "keeps succeeding" if kind == STRATEGY else "keeps failing"
    symptom = f" For example: {errors[0][:300]}" if errors and kind == FAILURE else ""
    return {
        "id": cell.pattern_id,
        "type": kind,
        "pattern": f"{cell.action_key} {verb} for {describe_state(cell.state_key)}.{symptom}",
        "agent_id": agent,
        "domain": f"learning/{agent}",
        "framework": framework,
        "metadata": {"state": cell.state_key, "action": cell.action_key},
        **figures(cell),
    }


def figures(cell: Cell) -> dict[str, float]:
    """Confidence is the chance that the next use bears the pattern out, by Laplace's rule."""
    borne_out = cell.successes if _noted_type(cell) == STRATEGY else cell.update_count - cell.successes
    return {
        "usage_count": cell.update_count,
        "success_rate": cell.success_rate,
        "confidence": (borne_out + 1) / (cell.update_count + 2),
    }


def _noted_type(cell: Cell) -> str | None:
    return cell.pattern_id.rpartition("-")[0] if cell.pattern_id else None
