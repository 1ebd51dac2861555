"""Makes valid, boundary and invalid records, and shares values with the test generator by what their fields mean."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from aqe.agents.generator_memory import recall_values
from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.agents.reporting import report, write_json
from aqe.analysis.documents import Json, parse_document, read_text, resolve
from aqe.analysis.extras import require
from aqe.errors import InputError
from aqe.models.specialists import Data, DataRequest, Records, Variant
from aqe.storage.generation import LearnedValue, add_values
from aqe.testgen.cases import literal
from aqe.testgen.knowledge import meanings

if TYPE_CHECKING:
    from aqe.analysis.records import Maker

MAX_RETURNED = 200_000
_MADE_BY = "aqe test-data-architect"


def work(task: Task, request: DataRequest) -> Outcome[Data]:
    require("data", "faker", "jsonschema", "rstr", "sqlglot")
    from jsonschema.exceptions import UnknownType

    book, path = Notebook.open(task), task.settings.resolve(request.source)
    make = _from_tables if path.suffix.lower() == ".sql" else _from_schemas
    try:
        records, notes, maker = make(task, read_text(path), path.name, request)
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError, UnknownType) as error:
        raise InputError(f"{path.name} is not a valid schema: {str(error)[:200]}.", "Mend it.") from error
    counts = [sum(len(getattr(each, kind)) for each in records.values()) for kind in ("valid", "boundary", "invalid")]
    headline = "Records: {} valid, {} boundary and {} invalid".format(*counts) + f", for {', '.join(records)[:200]}."
    if request.output_file:
        content = {"madeBy": _MADE_BY, "records": {name: each.model_dump() for name, each in records.items()}}
        write_json(book, request.output_file, content, _MADE_BY)
        records = {}
    elif sum(len(each.model_dump_json()) for each in records.values()) > MAX_RETURNED:
        raise InputError(f"The records take more than {MAX_RETURNED:,} characters.", "Give an outputFile.")
    fields = report(book, headline, [], 0, notes, complete=not notes)
    return Outcome(Data(records=records, learned_values_used=maker.reused, **fields), True, headline)


def _from_tables(task: Task, text: str, name: str, request: DataRequest) -> tuple[dict[str, Records], list[str], Any]:
    from aqe.analysis.tables import Rows, read_tables

    tables = read_tables(text, name)
    rows = Rows(tables, _maker(task, {}, [table.schema for table in tables.values()], request.seed))
    valid = {table: [rows.add(table) for _ in range(request.count)] for table in tables}
    return {table: _sorted(valid[table], rows.variants(table)) for table in tables}, [], rows.maker


def _from_schemas(task: Task, text: str, name: str, request: DataRequest) -> tuple[dict[str, Records], list[str], Any]:
    from aqe.analysis.records import as_json_schema

    document = as_json_schema(parse_document(text, name))
    if document.keys() & {"openapi", "swagger"}:
        schemas = document.get("components", {}).get("schemas") or document.get("definitions") or {}
    elif document.keys() & {"type", "properties", "items", "enum", "$ref", "allOf", "oneOf", "anyOf"}:
        schemas = {name.partition(".")[0]: {key: value for key, value in document.items() if key != "$schema"}}
    else:
        schemas = document.get("$defs") or document.get("definitions") or {}
    maker, records, notes = _maker(task, document, schemas.values(), request.seed), {}, []
    for title, schema in schemas.items():
        try:
            valid = [maker.valid(schema, title) for _ in range(request.count)]
            changed = maker.variants(schema, max(valid, key=lambda record: len(repr(record))))
            records[title] = _sorted(valid, ((why, record, maker.fits(schema, record)) for why, record in changed))
        except InputError as error:
            notes.append(f"{title} was left out. {error}")
        except re.error as error:
            notes.append(f"{title} was left out: Python cannot read the pattern {error.pattern!r}.")
    if not records:
        raise InputError(f"{name} gave no record.", " ".join(notes[:3]) or "Give a document that names a schema.")
    return records, notes, maker


def _sorted(valid: list[Any], variants: Iterable[tuple[str, Any, bool]]) -> Records:
    records = Records(valid=valid, boundary=[], invalid=[])
    for why, record, fits in variants:
        why = f"it{why}" if why.startswith(" ") else why.removeprefix(".")
        (records.boundary if fits else records.invalid).append(Variant(why=why, record=record))
    return records


def _maker(task: Task, document: Json, schemas: Iterable[Json], seed: int) -> "Maker":
    """Share the fields' examples, then recall. In that order, a run does not change what its repetition is told."""
    from aqe.analysis.records import Maker, examples_of

    def words(name: str) -> str:
        return meanings(name, None)[0]

    known: dict[str, list[Any]] = {}
    if task.learning:
        fields = [(words(name), field) for schema in schemas for name, field in _fields(document, schema)]
        shared = [
            LearnedValue(name, list(literal(example)))
            for name, field in fields
            for example in examples_of(field)
            if isinstance(example, str | int | float)
        ]
        with task.database.write() as connection:
            add_values(connection, shared)
        for name, found in recall_values(task, sorted({name for name, _ in fields})).items():
            known[name] = [each.value.label for each in found if each.value.kind in ("str", "int", "float")]
    return Maker(document, seed, known, words)


def _fields(document: Json, schema: Json) -> Iterator[tuple[str, Json]]:
    for name, field in resolve(document, schema).get("properties", {}).items():
        yield name, resolve(document, field)


AGENT = AgentType(
    name="test-data-architect",
    description="Makes seeded valid, boundary and invalid records from JSON Schema, OpenAPI or SQL tables.",
    input=DataRequest,
    describe=lambda request: f"Make test data for {request.source}",
    work=work,
    capabilities=("test-data", "json-schema", "sql"),
)
