"""Carrying what was learned to another store, as a JSON file."""

import hashlib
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
from aqe.storage.learning import Cell, Learner
from aqe.storage.redaction import redact

LARGEST_FILE = 50 * 2**20

Count = Annotated[int, Field(ge=0, le=10**12)]
Value = Annotated[float, Field(ge=-1e6, le=1e6)]


class ExportedCell(Request):
    state_key: Annotated[str, Field(max_length=600)]
    action_key: Name
    q_value: Value
    update_count: Annotated[Count, Field(ge=1)]
    weight: Fraction
    successes: Count
    mean: Value
    variance: Annotated[float, Field(ge=0, le=1e12)]
    evidence: Annotated[float, Field(gt=0, le=MAX_EVIDENCE)]
    chained: bool


class ExportedAgent(Request):
    tasks: Count
    successes: Count
    experiences: Count
    q_values: Annotated[list[ExportedCell], Field(fail_fast=True)]


class Export(Request):
    format: Literal["aqe-learning"]
    version: Literal[1]
    agents: dict[Name, ExportedAgent]
    values: Annotated[list[dict[str, Any]], Field(fail_fast=True)]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:32]

    def summary(self, file: str, *, repeated: bool = False) -> Transferred:
        cells = sum(len(agent.q_values) for agent in self.agents.values())
        return Transferred(
            file=file, agents=list(self.agents), q_values=cells, values=len(self.values), repeated=repeated
        )


def export_agent(connection: Connection, learner: Learner) -> ExportedAgent:
    cells = sql.load_cells(connection, learner.agent_id)
    return ExportedAgent(
        tasks=learner.tasks,
        successes=learner.successes,
        experiences=learner.experiences,
        q_values=[ExportedCell.model_validate(cell, from_attributes=True) for cell in cells],
    )


def import_agent(connection: Connection, agent: str, exported: ExportedAgent) -> None:
    """Merge an agent's Q-values into ours, each side weighted by its count of experiences."""
    cells = {(cell.state_key, cell.action_key): cell for cell in sql.load_cells(connection, agent)}
    ours, touched = set(cells), set()
    for entry in exported.q_values:
        key = redact(entry.state_key), redact(entry.action_key)
        theirs = replace(Cell(**dict(entry)), state_key=key[0], action_key=key[1])
        theirs.successes = min(theirs.successes, theirs.update_count)
        cells[key] = merged(cells[key], theirs) if key in cells else theirs
        touched.add(key)
    new, changed = ([cells[key] for key in keys] for keys in (touched - ours, touched & ours))
    sql.save_cells(connection, agent, new=new, changed=changed)
    learner = sql.load_learner(connection, agent) or Learner(agent)
    learner.tasks += exported.tasks
    learner.successes += min(exported.successes, exported.tasks)
    learner.experiences += exported.experiences
    sql.save_learner(connection, learner)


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
