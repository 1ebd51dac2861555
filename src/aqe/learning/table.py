"""The part of one agent's Q-table that a transaction works on, with the evidence behind each value."""

import math
from collections.abc import Iterable

from sqlalchemy.engine import Connection

from aqe.learning import qlearning
from aqe.learning.qlearning import LearningConfig, QTable, QValue, Step
from aqe.storage.learning import Cell, load_cells, load_q_values, save_cells

MAX_EVIDENCE = 50
CHANGE_SIGMAS = 3.0
EVIDENCE_AFTER_CHANGE = 4


def q_value(cell: Cell) -> QValue:
    return QValue(cell.q_value, cell.update_count, cell.weight)


def load_q_table(connection: Connection, agent: str) -> QTable:
    table: QTable = {}
    for state, action, value, count, weight in load_q_values(connection, agent):
        table.setdefault(state, {})[action] = QValue(value, count, weight)
    return table


def worth(cell: Cell) -> float:
    """The best estimate of an action's return.

    Q averages about its last 20 targets. For a last step, the long-run mean estimates the same thing with less noise,
    and it restarts from Q when the two disagree. Earlier steps have moving targets, which only Q follows.
    """
    return q_value(cell).estimate if cell.chained else cell.mean


class Table:
    def __init__(self, connection: Connection, agent: str, config: LearningConfig) -> None:
        self._connection = connection
        self._agent = agent
        self._config = config
        self._values: QTable = {}
        self._new: dict[tuple[str, str], Cell] = {}
        self._changed: dict[tuple[str, str], Cell] = {}
        self.cells: dict[str, dict[str, Cell]] = {}

    def load(self, steps: Iterable[Step]) -> None:
        """Read the states that these steps start from and lead to."""
        states = {state for step in steps for state in (step.state, step.next_state) if state is not None}
        if missing := states - self.cells.keys():
            self.cells |= {state: {} for state in missing}
            for cell in load_cells(self._connection, self._agent, missing):
                self.cells[cell.state_key][cell.action_key] = cell
                self._values.setdefault(cell.state_key, {})[cell.action_key] = q_value(cell)

    def best(self, state: str) -> str | None:
        best = max(self.cells[state].values(), key=worth, default=None)
        return best.action_key if best else None

    def learn(self, step: Step, succeeded: bool) -> Cell:
        target = qlearning.target(self._values, step, self._config)
        cell = self._update(step, replayed=False)
        cell.successes += succeeded
        cell.chained |= step.next_state is not None
        cell.evidence = min(cell.evidence + 1, MAX_EVIDENCE)
        surprise = target - cell.mean
        cell.mean += surprise / cell.evidence
        cell.variance += (surprise * (target - cell.mean) - cell.variance) / cell.evidence
        if not cell.chained and self._has_changed(cell):
            cell.mean = q_value(cell).estimate
            # What held for the other actions may have changed too, so they become worth another try.
            for other in self.cells[step.state].values():
                other.evidence = min(other.evidence, EVIDENCE_AFTER_CHANGE if other is cell else 1)
                self._touch(other)
        return cell

    def replay(self, step: Step) -> None:
        if step.action in self.cells[step.state]:  # An imported experience may have come without its Q-value.
            self._update(step, replayed=True)

    def correct(self, step: Step, reward: float, later: int) -> None:
        """Make it as if a step had earned another reward. It counts for less after `later` tries of the same action."""
        cell, change = self.cells[step.state][step.action], reward - step.reward
        rate = self._config.learning_rate
        # Its share of the estimate, which cannot exceed the whole even if the step was learned at another rate.
        share = rate * (1 - rate) ** later / (1 - (1 - rate) ** cell.update_count)
        cell.q_value += change * share * cell.weight
        if cell.evidence >= MAX_EVIDENCE:
            fading = min(later, cell.update_count - MAX_EVIDENCE)
            share = (1 - 1 / MAX_EVIDENCE) ** fading / MAX_EVIDENCE
        elif later < cell.evidence:  # Otherwise the mean has restarted from Q since.
            share = 1 / cell.evidence
        cell.mean += change * share
        self._values[step.state][step.action] = q_value(cell)
        self._touch(cell)

    def save(self) -> None:
        save_cells(self._connection, self._agent, new=self._new.values(), changed=self._changed.values())

    def _update(self, step: Step, *, replayed: bool) -> Cell:
        actions = self.cells[step.state]
        if step.action not in actions:
            actions[step.action] = self._new[step.state, step.action] = Cell(step.state, step.action)
        cell = actions[step.action]
        cell.q_value, cell.update_count, cell.weight = qlearning.update(
            self._values, step, self._config, replayed=replayed
        )
        self._touch(cell)
        return cell

    def _touch(self, cell: Cell) -> None:
        if (key := (cell.state_key, cell.action_key)) not in self._new:
            self._changed[key] = cell

    def _has_changed(self, cell: Cell) -> bool:
        """An EWMA control chart, with Q as the moving average."""
        rate = self._config.learning_rate
        limit = CHANGE_SIGMAS * math.sqrt(max(cell.variance, 0.05) * rate / (2 - rate))
        return cell.evidence > 2 * EVIDENCE_AFTER_CHANGE and abs(q_value(cell).estimate - cell.mean) > limit
