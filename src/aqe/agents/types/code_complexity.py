"""Measures each function's complexity and finds the hot spots, and learns which findings users act on."""

from statistics import fmean

from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.agents.notebook import Notebook
from aqe.analysis import git
from aqe.analysis.complexity import hot_spots, measure_functions
from aqe.models.analysis import CodeFinding, CodeRequest, Complexity, MeasuredFunction


def work(task: Task, request: CodeRequest) -> Outcome[Complexity]:
    book = Notebook.open(task)
    tree = book.tree
    paths = tree.code_in(book.paths(request.paths))
    paths = [path for path in paths if not tree.is_test_code(path)] or paths
    functions = sorted(measure_functions(tree, paths, task.control), key=lambda function: -function.complexity)
    found = list(hot_spots(functions, git.churn(tree.root), tree.rules.gate.max_complexity))
    findings = book.rank("complexity-findings", found, paths)
    scores = [function.complexity for function in functions] or [0]
    headline = f"Hot spots: {len(findings)}, among {len(functions)} functions. The highest complexity is {scores[0]}."
    shown = findings[: request.limit]
    result = Complexity(
        ok=not findings,
        summary="\n".join([headline, *map(str, shown[:10])]),
        files=len(paths),
        findings=[CodeFinding.model_validate(finding) for finding in shown],
        findings_left_out=len(findings) - len(shown),
        function_count=len(functions),
        mean_complexity=round(fmean(scores), 2),
        max_complexity=scores[0],
        functions=[MeasuredFunction.model_validate(function) for function in functions[: request.limit]],
        **book.stamp,
    )
    return Outcome(result, True, headline)


AGENT = AgentType(
    name="code-complexity",
    description="Measures each function's cyclomatic complexity, and ranks hot spots by how often they change.",
    input=CodeRequest,
    describe=lambda request: f"Measure the complexity of {', '.join(request.paths[:5]) or 'the project'}",
    work=work,
    capabilities=("complexity", "hot-spots"),
)
