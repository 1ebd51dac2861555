"""Carrying what was learned to another store, as a JSON file.

Every count says which store earned it. An import takes only what exceeds the count that it already has from that
store, so no experience is counted twice, by whatever route it arrives.
"""

import uuid
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError
from sqlalchemy.engine import Connection

from aqe.errors import InputError
from aqe.learning.table import MAX_EVIDENCE
from aqe.models import Fraction, Name, Request
from aqe.models.learning import Transferred
from aqe.storage import learning as sql
from aqe.storage.database import read_state, write_state
from aqe.storage.learning import Cell, Learner
from aqe.storage.redaction import redact

LARGEST_FILE = 50 * 2**20

Count = Annotated[int, Field(ge=0, le=10**12)]
Value = Annotated[float, Field(ge=-1e6, le=1e6)]
Sum = Annotated[float, Field(gt=0, le=1e12)]
Tallies = dict[Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")], tuple[Count, Count]]
"""Tries and successes, by the store in which they happened."""


class ExportedCell(Request):
    state_key: Annotated[str, Field(max_length=600)]
    action_key: Name
    q_value: Value
    experiences: Tallies
    weight: Fraction
    mean: Value
    variance: Annotated[float, Field(ge=0, le=1e12)]
    evidence: Annotated[float, Field(gt=0, le=MAX_EVIDENCE)]
    chained: bool


class ExportedAgent(Request):
    tasks: Tallies
    q_values: Annotated[list[ExportedCell], Field(fail_fast=True)]


class Export(Request):
    format: Literal["aqe-learning"]
    version: Literal[1]
    agents: dict[Name, ExportedAgent]
    values: Annotated[list[dict[str, Any]], Field(fail_fast=True)]
    weights: Any = Field(default=None, exclude=True)  # a file of this version may have them
    precedents: list[tuple[Name, Any, Sum]] = Field(default_factory=list, fail_fast=True)

    def summary(self, file: str, *, repeated: bool = False) -> Transferred:
        cells = sum(len(agent.q_values) for agent in self.agents.values())
        return Transferred(
            file=file, agents=list(self.agents), q_values=cells, values=len(self.values), repeated=repeated
        )


class Sources:
    """Which part of one agent's counts came from other stores. The rest is this store's own."""

    def __init__(self, connection: Connection, agent: str) -> None:
        self._connection, self._name = connection, f"learning-sources:{agent}"
        # Unlike the store's identity, this survives a restore, as the experience does.
        self._own: str = read_state(connection, "learning-source") or uuid.uuid4().hex[:16]
        write_state(connection, "learning-source", self._own)
        saved = read_state(connection, self._name) or []
        self._imported: dict[tuple[str, ...], Tallies] = {tuple(key): tallies for key, tallies in saved}

    def split(self, key: tuple[str, ...], tries: int, successes: int) -> Tallies:
        """A total, by source. The key is a state and an action, or empty for the agent's tasks."""
        imported = self._imported.get(key, {})
        for their_tries, their_successes in imported.values():
            tries, successes = tries - their_tries, successes - their_successes
        return {**imported, self._own: (max(tries, 0), max(successes, 0))}

    def admit(self, key: tuple[str, ...], tries: int, successes: int, offered: Tallies) -> tuple[int, int]:
        """The tries and successes on offer that our total does not hold yet."""
        known, new_tries, new_successes = self.split(key, tries, successes), 0, 0
        for source, (their_tries, their_successes) in offered.items():
            had_tries, had_successes = known.get(source, (0, 0))
            if (more := their_tries - had_tries) > 0:
                won = max(0, min(their_successes - had_successes, more))
                new_tries, new_successes = new_tries + more, new_successes + won
                if source != self._own:
                    self._imported.setdefault(key, {})[source] = their_tries, had_successes + won
        return new_tries, new_successes

    def save(self) -> None:
        write_state(self._connection, self._name, [[list(key), tallies] for key, tallies in self._imported.items()])


def export_agent(connection: Connection, learner: Learner) -> ExportedAgent:
    sources = Sources(connection, learner.agent_id)
    cells = [
        ExportedCell(
            experiences=sources.split((cell.state_key, cell.action_key), cell.update_count, cell.successes),
            **{name: value for name, value in vars(cell).items() if name in ExportedCell.model_fields},
        )
        for cell in sql.load_cells(connection, learner.agent_id)
    ]
    return ExportedAgent(tasks=sources.split((), learner.tasks, learner.successes), q_values=cells)


def import_agent(connection: Connection, agent: str, exported: ExportedAgent) -> bool:
    """Merge an agent's Q-values into ours, weighted by the experiences that are new here. False if none was."""
    sources, learner = Sources(connection, agent), sql.load_learner(connection, agent) or Learner(agent)
    cells = {(cell.state_key, cell.action_key): cell for cell in sql.load_cells(connection, agent)}
    ours, touched = set(cells), set()
    for entry in exported.q_values:
        key = redact(entry.state_key), redact(entry.action_key)
        cell = cells.get(key) or Cell(*key)
        count, successes = sources.admit(key, cell.update_count, cell.successes, entry.experiences)
        if count:
            figures = entry.model_dump(by_alias=False, exclude={"experiences", "evidence"})
            theirs = Cell(**figures, update_count=count, successes=successes, evidence=min(entry.evidence, count))
            cells[key] = merged(cell, theirs)
            learner.experiences += count
            touched.add(key)
    tasks, successes = sources.admit((), learner.tasks, learner.successes, exported.tasks)
    if not (touched or tasks):
        return False
    new, changed = ([cells[key] for key in keys] for keys in (touched - ours, touched & ours))
    sql.save_cells(connection, agent, new=new, changed=changed)
    sql.save_learner(connection, replace(learner, tasks=learner.tasks + tasks, successes=learner.successes + successes))
    sources.save()
    return True


def merged(ours: Cell, theirs: Cell) -> Cell:
    count = ours.update_count + theirs.update_count
    share = theirs.update_count / count

    def mixed(our_value: float, their_value: float) -> float:
        return our_value + share * (their_value - our_value)

    return replace(
        ours,
        q_value=mixed(ours.q_value, theirs.q_value),
        update_count=count,
        weight=mixed(ours.weight, theirs.weight),
        successes=ours.successes + theirs.successes,
        mean=mixed(ours.mean, theirs.mean),
        variance=mixed(ours.variance, theirs.variance) + share * (1 - share) * (ours.mean - theirs.mean) ** 2,
        evidence=min(ours.evidence + theirs.evidence, MAX_EVIDENCE),
        chained=ours.chained or theirs.chained,
    )


def read_export(path: Path) -> Export:
    remedy = "Give a file that `aqe learn export` wrote."
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is larger than {LARGEST_FILE >> 20} MB.", "Export one agent at a time.")
        return Export.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"{part}: " for part in fault["loc"][-3:])
        raise InputError(f"{path} is not an export of learning ({place}{fault['msg']}).", remedy) from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {error}.", remedy) from None


def write_export(path: Path, export: Export) -> None:
    """An earlier export is replaced. Any other file is left alone."""
    try:
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as existing:
                if b'"aqe-learning"' not in existing.read(100):
                    raise InputError(f"{path} exists, and is not an earlier export.", "Choose another name.")
        path.write_text(export.model_dump_json(indent=1) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.", "Choose another place.") from None
