"""Writes tests by running the code, and learns which strategies and values get furthest."""

import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from statistics import fmean
from typing import Any

from aqe.agents.generator_memory import GeneratorMemory
from aqe.agents.lifecycle import AgentType, Outcome, Task
from aqe.errors import InputError, ProjectError
from aqe.models.generation import Generated, GenerateRequest, ModuleSummary, Skipped
from aqe.rules import read_rules
from aqe.testgen.job import run_job
from aqe.testgen.order import Order, sources_in
from aqe.testgen.reflection import critique, reflection
from aqe.testgen.strategies import NAMES

DEFAULT_SECONDS = 10.0
MOST_LISTED = {"uncovered": 20, "suspected_bugs": 15, "changed_behaviour": 30, "skipped": 25, "modules": 100}


def work(task: Task, request: GenerateRequest) -> Outcome[Generated]:
    target = task.settings.resolve(request.target_file)
    return _folder(task, request, target) if target.is_dir() else _file(task, request, target)


def _file(task: Task, request: GenerateRequest, source: Path) -> Outcome[Generated]:
    settings, name = task.settings, task.settings.relative(source)
    memory, rules = GeneratorMemory(task, name), read_rules(settings.project).tests
    with tempfile.TemporaryDirectory(prefix="aqe-", ignore_cleanup_errors=True) as scratch:
        order = Order(
            project=settings.project,
            source=source,
            scratch=Path(scratch),
            python=settings.python,
            framework=request.framework,
            output=settings.resolve(request.output_file, must_exist=False) if request.output_file else None,
            test_folders=rules.folders,
            seconds=request.budget_seconds or (None if request.budget_executions else DEFAULT_SECONDS),
            executions=request.budget_executions,
            seed=request.seed,
            gaps_only=request.gaps_only,
            accept_changes=request.accept_changes,
            candidates=request.candidates,
        )
        made = run_job(order, memory.prepare, memory.recall, task.control)
    lessons = made.lessons
    memory.keep(lessons, made.framework)
    lists = {key: [vars(item) | {"file": name} for item in getattr(made, key, ())] for key in MOST_LISTED}
    figures = {
        key: getattr(made, key) for key in ("tests", "new_tests", "branch_coverage", "mutation_score", "executions")
    }
    result = _result(
        task,
        lists,
        **figures,
        framework=made.framework,
        test_file=made.test_file and settings.relative(made.test_file),
        candidates=made.candidates,
        patterns_used=memory.patterns_used(lessons),
        reused=memory.reused(lessons),
    )
    return Outcome(
        result,
        success=made.tests > 0 or request.gaps_only,
        summary=result.summary,
        reflection=reflection(lessons.strategies),
        critique=critique(lessons.strategies, made.uncovered),
        coverage=made.branch_coverage,
        steps=lessons.steps,
        patterns=memory.credits(lessons),
        framework=made.framework,
        metadata=memory.for_episode(),
        reused=[reused.what for reused in result.reused],
    )


def _folder(task: Task, request: GenerateRequest, folder: Path) -> Outcome[Generated]:
    """Each file is a task of its own, so later ones gain from earlier ones. One that fails is skipped."""
    if request.output_file or request.candidates:
        raise InputError("outputFile and candidates are for one file, but targetFile is a folder.", "Name a file.")
    names = [task.settings.relative(source) for source in sources_in(folder)]
    results: dict[str, Generated] = {}
    failures = []
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        jobs = {pool.submit(task.run, AGENT, request.model_copy(update={"target_file": name})): name for name in names}
        for done, job in enumerate(as_completed(jobs), 1):
            try:
                results[jobs[job]] = job.result()
            except (InputError, ProjectError) as error:
                failures.append(Skipped(file=jobs[job], name=jobs[job], reason=str(error)[:400]))
            task.control.progress(done, len(names), jobs[job])
    finally:
        pool.shutdown(cancel_futures=True)
    if not results:
        raise ProjectError(f"No file in {request.target_file} could be tested.", failures[0].reason)
    parts = [results[name] for name in names if name in results]
    lists = {key: [item for part in parts for item in getattr(part, key)] for key in MOST_LISTED}
    lists["skipped"] = failures + lists["skipped"]
    lists["modules"] = [ModuleSummary(file=name, **dict(results[name])) for name in names if name in results]
    result = _result(
        task,
        lists,
        **{key: sum(getattr(part, key) for part in parts) for key in ("tests", "new_tests", "executions")},
        **{key: fmean(getattr(part, key) for part in parts) for key in ("branch_coverage", "mutation_score")},
        framework=parts[0].framework,
        test_file=None,
        patterns_used=list({pattern.id: pattern for part in parts for pattern in part.patterns_used}.values()),
    )
    return Outcome(result, success=result.tests > 0, summary=result.summary, coverage=result.branch_coverage)


def _result(task: Task, lists: dict[str, list[Any]], **fields: Any) -> Generated:
    fields |= {key: round(fields[key], 4) for key in ("branch_coverage", "mutation_score")}
    where = fields["test_file"] or f"{sum(bool(module.test_file) for module in lists['modules'])} files"
    count = (
        f"{fields['tests']} tests ({fields['new_tests']} new) in {where}"
        if fields["tests"]
        else "No tests were written"
    )
    shares = f"{fields['branch_coverage']:.0%} of branches covered, {fields['mutation_score']:.0%} of mutants killed"
    summary = f"{count}: {shares}."
    if failing := sum(not dict(change)["replaced"] for change in lists["changed_behaviour"]):
        summary += f" {failing} earlier tests now fail: fix the code, or call again with acceptChanges."
    shown = {key: items[: MOST_LISTED[key]] for key, items in lists.items()}
    left_out = {
        Generated.model_fields[key].alias: len(lists[key]) - len(shown[key])
        for key in lists
        if lists[key] != shown[key]
    }
    return Generated.model_validate({"task_id": task.id, "summary": summary, "left_out": left_out, **shown, **fields})


AGENT = AgentType(
    name="test-generator",
    description="Writes unit tests by running the code, keeps those that add a branch or a kill, and verifies them.",
    input=GenerateRequest,
    describe=lambda request: "Tests for " + " ".join(re.findall(r"[^\W_]+", Path(request.target_file).stem)),
    work=work,
    strategies=NAMES,
    capabilities=("test-generation", "mutation-testing", "bug-finding"),
    tool="test_generate",
)
