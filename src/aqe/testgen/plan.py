"""Arranges the chosen cases as tests: like cases share one table of rows."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass

from aqe.testgen.assertions import chosen_facts
from aqe.testgen.cases import DATA, NONE, SEQUENCES, Node, Path, is_portable, literal, replaced, walk
from aqe.testgen.naming import Namer
from aqe.testgen.scripts import Script, snake_case
from aqe.testgen.subject import Subject
from aqe.testgen.trials import Fact, Trial

MOST_COLUMNS = 6
NO_RESULT = (NONE, Node("ref", "builtins:null"))
_IN_TURN = re.compile(r"^builtins:in turn|side_effect$")


@dataclass(frozen=True)
class PlannedTest:
    """A test in which `local` nodes named in `columns` take each row's values in turn.

    `body` holds the script's statements, then `fact` nodes (labelled with the relation; subject and expected value),
    and perhaps a `raises` or `warns` node (labelled with the class; the message, where it is asserted).
    """

    words: list[str]
    target: str
    body: Node
    drives: list[str]
    columns: list[str]
    rows: list[list[Node]]
    trials: list[Trial]

    def nodes(self, *kinds: str) -> list[Node]:
        return [node for node in self.body.parts if node.kind in kinds]


LayOut = Callable[[Node, Container[str] | None], Script]


def plan(chosen: Sequence[Trial], subject: Subject, lay_out: LayOut, taken: Sequence[str]) -> list[PlannedTest]:
    """`taken` are the names of the file's earlier tests, in snake case."""
    order = {key: at for at, key in enumerate(subject.targets)}
    chosen = sorted(
        chosen, key=lambda t: (order[t.target.key] if t.target else -1, bool(t.run.error), len(t.case.parts), t.cost)
    )
    facts = _facts(chosen)
    _align(chosen, facts, lay_out)
    groups: dict[object, list[tuple[Trial, Node]]] = {}
    for trial in chosen:
        body = _body(trial, facts[trial], lay_out)
        groups.setdefault((_skeleton(body), tuple(trial.run.drives)), []).append((trial, body))
    namer = Namer(subject, chosen, taken)
    return [test for group in groups.values() for test in _tests(group, namer)]


def _facts(chosen: Sequence[Trial]) -> dict[Trial, list[Fact]]:
    """A mutant that some test kills by its evident assertions needs no extra one elsewhere."""
    evident = {trial: {trial.facts.index(fact) for fact in chosen_facts(trial, ())} for trial in chosen}
    dead = {
        m for t in chosen for m, exposing in t.kills.items() if min(exposing) < 0 or not evident[t].isdisjoint(exposing)
    }
    facts = {}
    for trial in chosen:
        facts[trial] = chosen_facts(trial, trial.kills.keys() - dead)
        dead |= trial.kills.keys()
    return facts


def _align(chosen: Sequence[Trial], facts: dict[Trial, list[Fact]], lay_out: LayOut) -> None:
    """Have like cases assert the same things where they can, so that they fit in one table."""
    alike: dict[object, list[Trial]] = {}
    for trial in chosen:
        alike.setdefault(_skeleton(_body(trial, [], lay_out)), []).append(trial)
    for trials in alike.values():
        wanted = {(fact.relation, fact.subject) for trial in trials for fact in facts[trial]}
        for trial in trials:
            available = [fact for fact in trial.facts if (fact.relation, fact.subject) in wanted]
            if len(available) <= MOST_COLUMNS - 2 and len(available) == len(wanted):
                facts[trial] = available


def _body(trial: Trial, facts: list[Fact], lay_out: LayOut) -> Node:
    named = {node.label for fact in facts for side in fact[1:3] for node in walk(side) if node.kind == "local"}
    parts = [
        *lay_out(trial.case, named).statements,
        *(Node("fact", f.relation, (f.subject, f.expected)) for f in facts),
    ]
    if error := trial.run.error:
        parts.append(Node("raises", error.type, (literal(trial.message),) if trial.message else ()))
    if warning := trial.run.warning:
        parts.append(Node("warns", warning[0], (literal(warning[1]),)))
    return Node("body", None, tuple(parts))


def _cells(
    node: Node, path: Path = (), name: str = "value", *, in_turn: bool = False, is_expected: bool = False
) -> Iterator[tuple[Path, Node, str]]:
    """The values that a row could supply, with a name for each.

    Rows are built at collection, where an error stops the whole file, so no input in them runs the project's code.
    Answers that a mock gives `in_turn` are spelt one by one, so their sequence is never one value.
    """
    if node.kind in ("raises", "warns"):
        yield from (((*path, 0), part, "message") for part in node.parts)
    elif node.kind == "fact":
        words = (
            snake_case(str(node.parts[0].label).replace("{0}", "").replace("{1}", "")) if node.parts[0].parts else ""
        )
        if node.label in ("==", "is"):
            yield from _cells(
                node.inner,
                (*path, 1),
                "expected" if not words.isidentifier() else f"expected_{words.rpartition('_')[2]}",
                is_expected=True,
            )
        elif node.label == "called_with":
            for at, part in list(enumerate(node.inner.parts))[1:]:
                yield from _cells(part, (*path, 1, at), "argument")
    elif (
        len(path) > 1
        and node.kind not in ("pair", "arg", *SEQUENCES * in_turn)
        and _is_constant(node)
        and (is_expected or not any(map(_calls_project, walk(node))))
    ):
        yield path, node, name
    else:
        if node.kind in ("arg", "let", "stub", "patch"):
            steps = [w for w in str(node.label).replace(":", ".").split(".") if w not in ("return_value", "__enter__")]
            name = snake_case(steps[-1]) if steps else f"{node.parts[0].label}_result"
        is_turns = node.kind in ("call", "stub") and bool(_IN_TURN.search(node.label))
        in_turn = is_turns or (in_turn and node.kind == "arg")
        for at, part in enumerate(node.parts):
            if not (node.kind == "pair" and at == 0) and not (part.kind == "ref" and node.kind == "form"):
                yield from _cells(part, (*path, at), "content" if node.kind == "write" else name, in_turn=in_turn)


def _is_constant(node: Node) -> bool:
    return all(part.kind in DATA or part.kind in ("ref", "form") for part in walk(node)) and not (
        node.kind == "form" and any(p.kind == "ref" and "mock" in p.label for p in node.parts)
    )


def _calls_project(node: Node) -> bool:
    return node.kind == "form" and "(" in node.label and not is_portable(node)


def _skeleton(body: Node) -> Node:
    for path, node, _ in _cells(body):
        # No result at all is a different behaviour, and gets a test of its own.
        statement = body.parts[path[0]]
        is_result = statement.kind == "fact" and statement.parts[0].kind == "local"
        body = replaced(body, path, Node("cell", is_result and node in NO_RESULT))
    return body


def _tests(group: list[tuple[Trial, Node]], namer: Namer) -> Iterator[PlannedTest]:
    trials, body = [trial for trial, _ in group], group[0][1]
    tables = [list(_cells(each)) for _, each in group]
    varying = [at for at in range(len(tables[0])) if len({table[at][1] for table in tables}) > 1]
    if len(varying) > MOST_COLUMNS:
        for half in (group[: len(group) // 2], group[len(group) // 2 :]):
            yield from _tests(half, namer)
        return
    used = {str(node.label) for node in walk(body) if node.kind in ("local", "let", "step")}
    columns: list[str] = []
    for at in varying:
        path, _, name = tables[0][at]
        owner = body.parts[path[0]]
        if owner.kind == "let" and len(path) == 2:  # the column is the variable
            columns.append(owner.label)
        else:
            columns.append(namer.column(name, {*used, *columns}))
        body = replaced(body, path, Node("local", columns[-1]))
    rows = [[table[at][1] for at in varying] for table in tables] if columns else []
    target = trials[0].target
    yield PlannedTest(
        namer.words(trials, group[0][1]),
        target.name if target else "",
        body,
        trials[0].run.drives,
        columns,
        rows,
        trials,
    )
