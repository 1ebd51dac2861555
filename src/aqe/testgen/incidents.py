"""The cases that went wrong during a search: stopped by the guard, or crashed by accident."""

from collections import Counter, defaultdict

from aqe.testgen.cases import SEQUENCES, Node, size
from aqe.testgen.subject import Subject
from aqe.testgen.trials import Run

KEPT = 12


class Incidents:
    def __init__(self, subject: Subject) -> None:
        self.blocked: dict[str, dict[str, Node]] = defaultdict(dict)  # target -> reason -> the smallest case
        self.crashes: dict[tuple[str, int], dict[object, tuple[Node, Run]]] = defaultdict(dict)  # by error and line
        self.last_error: dict[str, str] = {}
        self._subject = subject
        self._accepted: Counter[object] = Counter()
        self._refused: Counter[object] = Counter()

    def note(self, case: Node, run: Run) -> None:
        at = min(len(run.types), len(case.parts) - 1)
        step = case.parts[at].inner
        if not run.stopped and run.error is None:
            self._accepted[outline(step)] += 1
            return
        key = target.key if (target := self._subject.target_of(step)) else ""
        if run.stopped:
            known = self.blocked[key].get(run.stopped)
            if known is None or size(case) < size(known):
                self.blocked[key][run.stopped] = case
        elif run.error and not run.error.deliberate:
            self.last_error[key] = f"{run.error.name}: {run.error.message[:120]}"
            similar, form = self.crashes[run.error.name, run.error.line], outline(step)
            self._refused[form] += 1
            if form not in similar or len(case.parts) < len(similar[form][0].parts):
                similar[form] = (case, run)
            if len(similar) > 20 * KEPT:
                ranked = sorted(similar.items(), key=lambda item: (item[0] not in self._accepted, size(item[1][0])))
                self.crashes[run.error.name, run.error.line] = dict(ranked[: 4 * KEPT])

    def usually_works(self, call: Node) -> bool:
        """Whether calls with arguments of these types mostly succeed, so that a failure is an edge and not a misuse."""
        return self._accepted[outline(call)] >= max(3, 2 * self._refused[outline(call)])


def outline(node: Node) -> object:
    """A call or a value with everything but its types left out."""
    if node.kind in SEQUENCES:
        return node.kind, frozenset(map(outline, node.parts))
    if node.kind == "pair":
        return node.parts[0], outline(node.inner)
    if node.parts:
        return node.kind, node.label, tuple([outline(part) for part in node.parts])
    return (node.kind, node.label) if node.kind in ("ref", "form", "fixture") else node.kind
