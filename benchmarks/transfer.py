"""Does what the generator learned on some modules make it better on others, and on the same one after an edit?

Usage: python benchmarks/transfer.py MODULES_JSON --env FOLDER [--keep FOLDER]

The modules of MODULES_JSON and data/learning-modules.json are split by distribution between training and testing.
data/training-modules.json adds to the first, and each list after `--test` to the second. A training module comes with
its project's published tests, and goes through the real store and task lifecycle; a test module comes with none.
Only the search is run, without writing files, and coverage is the share of the places (branch arms, handlers and
function entries) that a writable case reaches.
"""

import argparse
import ast
import contextlib
import dataclasses
import functools
import math
import multiprocessing
import random
import shutil
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, median

from subjects import DATA, environment, interval, lay_out, listed, published_tests

from aqe.agents.generator_memory import GeneratorMemory
from aqe.agents.lifecycle import Outcome
from aqe.agents.types.test_generator import AGENT
from aqe.app import App
from aqe.models.generation import GenerateRequest
from aqe.runner.control import Control
from aqe.settings import load_settings
from aqe.testgen import lessons
from aqe.testgen.archive import Archive
from aqe.testgen.generate import explore
from aqe.testgen.knowledge import Knowledge
from aqe.testgen.lab import Lab
from aqe.testgen.languages import language_for
from aqe.testgen.order import Order
from aqe.testgen.policy import Chooser
from aqe.testgen.search import Budget, Search
from aqe.testgen.selection import Selection
from aqe.testgen.strategies import NAMES

EXECUTIONS = 2000
STEPS = range(25, EXECUTIONS + 1, 25)
TESTED_ON = ("format", "mixed", "fresh")
TRAINED_ON = {
    "boltons", "cookiecutter", "hashids", "humanize", "inflection", "isodate", "packaging", "python-stdnum", "roman",
    "sqlparse", "toolz", "webcolors",
}  # fmt: skip


class Fixed(Chooser):
    """Never learns: goals keep their first hopes, and one of the given strategies is taken at random."""

    def __init__(self, rng, strategies):
        super().__init__(Knowledge().policy, rng)
        self.strategies = strategies

    def choices(self, state, strategies, tries):
        while True:
            yield self._rng.choice([name for name in strategies if name in self.strategies] or ["types"])

    def learn(self, *_):
        pass


class Subject:
    """One module with its workers, searched again and again."""

    def __init__(self, stack, module, python, edit=None, tests=None):
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        source = folder / "project" / lay_out(module, python, folder / "project")
        if tests:
            shutil.copytree(tests, folder / "project" / "tests")
        if edit:
            source.write_text(edit(source.read_text(encoding="utf-8")), encoding="utf-8")
        self.order = Order(folder / "project", source, folder, str(python), seconds=None, executions=EXECUTIONS)
        self.lab = stack.enter_context(Lab(language_for(self.order, Control()), Control(), timed=False))
        self.question = lessons.question(self.lab.subject, module)

    def search(self, knowledge, seed, executions=EXECUTIONS, only=None):
        self.lab.executions = 0
        search = Search(self.lab, Archive(self.lab.subject), knowledge, Budget(executions=executions), seed)
        if only:
            search.steering.chooser = Fixed(random.Random(seed), only)
        explore(self.lab, search, self.order, knowledge, self.lab.language.existing_tests(), None, Control())
        return search

    def curve(self, search):
        total = sum(bool(place.condition) for place in self.lab.subject.places)
        return [(executions, covered / total) for executions, covered in search.curve]


def as_task(app, name, work):
    """Run `work(task)` in the generator's place on the real lifecycle."""
    app.registry.run(
        dataclasses.replace(AGENT, work=lambda task, _: work(task)), GenerateRequest(target_file=name), Control()
    )


@functools.cache
def app_at(folder):
    return App(load_settings(folder, {"XDG_DATA_HOME": str(folder)}))


def train(store, entry, python, seeds, executions, tests):
    """One task for each seed. Without its `tests`, the module is one that the store has already seen."""

    def work(seed, task):
        memory = GeneratorMemory(task, subject.order.name)
        known = memory.recall(subject.question)
        if not tests:  # it stands for a new module, so it gets nothing that it left itself
            known = dataclasses.replace(known, cases=(), values={}, formats={}, precedents={})
        search = subject.search(known, seed, executions)
        chosen = Selection(subject.lab, search.archive, Budget(time.monotonic() + 1)).choose() if tests else []
        learned = lessons.of(search, chosen)
        memory.keep(learned, "pytest")
        return Outcome(None, True, "", steps=learned.steps, metadata=memory.for_episode())

    with contextlib.ExitStack() as stack:
        subject = Subject(stack, entry["module"], python, tests=tests)
        for seed in seeds:
            as_task(app_at(store), subject.order.name, functools.partial(work, seed))


def recalled(app, subject):
    """What the store tells the generator about this module. The task is abandoned, so that it teaches nothing."""
    found = []

    def work(task):
        found.append(GeneratorMemory(task, subject.order.name).recall(subject.question))
        raise InterruptedError

    with contextlib.suppress(InterruptedError):
        as_task(app, subject.order.name, work)
    return found[0]


def measure(module, python, stores, seeds, skip):
    """Each condition's coverage curves, and the executions that a run after an edit needs."""
    with contextlib.ExitStack() as stack:
        subject = Subject(stack, module, python)
        offered = conditions({name: recalled(app_at(store), subject) for name, store in stores.items()})
        curves = defaultdict(list)
        for name, (knowledge, only) in offered.items():
            if name.startswith(tuple(skip)):
                continue
            for seed in range(1 if name.startswith("only") else seeds):  # a single strategy is far behind
                search = subject.search(knowledge, seed, only=only)
                killed = len(search.archive.killers) / max(1, len(subject.lab.subject.mutants))
                curves[name].append((subject.curve(search), killed))
                if name == "cold" and seed == 0:
                    cases = lessons.of(search, []).cases
        edited = Subject(stack, module, python, edit=small_edit)
        goal = curves["cold"][0][0][-1]
        again = edited.curve(edited.search(Knowledge(cases=cases), 0))
        return curves, (goal[0], next((spent for spent, share in again if share >= goal[1] - 1e-9), EXECUTIONS))


def small_edit(source):
    """Add a statement to the longest function, which moves every later line."""
    tree = ast.parse(source)
    longest = max(
        (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)), key=lambda node: len(node.body)
    )
    longest.body.insert(1, ast.parse("edited = 1").body[0])
    return ast.unparse(tree)


def at(curve, executions):
    return max((share for spent, share in curve if spent <= executions), default=0.0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("modules", type=Path)
    parser.add_argument("--env", type=Path, required=True)
    parser.add_argument("--python", default="3.11")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tasks", type=int, nargs="+", default=[10, 100, 500])
    parser.add_argument("--training-executions", type=int, default=600, help="twice that for a module's first")
    parser.add_argument("--test", type=Path, nargs="*", default=[DATA / f"{name}-modules.json" for name in TESTED_ON])
    parser.add_argument("--skip", nargs="*", default=[], help="leave out the conditions whose names start so")
    parser.add_argument("--keep", type=Path, help="a folder in which the trained stores are kept for later runs")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    entries = listed(options.modules, DATA / "learning-modules.json")
    training = [entry for entry in entries if entry["distribution"] in TRAINED_ON]
    training += listed(DATA / "training-modules.json")
    groups = {"general": [entry for entry in entries if entry not in training]}
    groups |= {file.stem: listed(file) for file in options.test}
    testing = [entry for group in groups.values() for entry in group]
    assert {e["distribution"] for e in training}.isdisjoint(e["distribution"] for e in testing)
    python = environment(options.env, training + testing, options.python)
    random.Random(0).shuffle(training)
    with tempfile.TemporaryDirectory() as scratch:
        stores = trained_stores(training, (options.keep or Path(scratch)).resolve(), python, options)
        with workers(options) as pool:
            jobs = {
                title: [pool.submit(measure, e["module"], python, stores, options.seeds, options.skip) for e in group]
                for title, group in groups.items()
            }
            results = {title: [job.result() for job in each] for title, each in jobs.items()}
    results["all"] = [result for each in results.values() for result in each]
    for title, measured in results.items():
        print(f"{title}: {len(measured)} modules, after training on {len(training)}.")
        report([runs for runs, _ in measured], list(stores)[-1])
        before, after = zip(*(repeat for _, repeat in measured), strict=True)
        shares = [again / first for first, again in zip(before, after, strict=True)]
        print(f"After an edit, the earlier coverage is back in {sum(after) / sum(before):.3f} of the", end=" ")
        print(f"executions (median {median(shares):.3f}, worst {max(shares):.3f}; target: at most 0.1)")


def workers(options):
    return ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn"))


def trained_stores(training, folder, python, options):
    """A store for each number of tasks. Past the last module, tasks go round the modules again."""
    stores, earlier = {}, None
    for done, tasks in zip([0, *options.tasks], options.tasks, strict=False):
        store = stores[f"{tasks} tasks"] = folder / str(tasks)
        if not store.exists():
            draft = folder / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            shutil.copytree(earlier, draft) if earlier else draft.mkdir(parents=True)
            with workers(options) as pool:
                jobs = []
                for at, entry in enumerate(training):
                    seeds = [number for number in range(done, tasks) if number % len(training) == at]
                    job = functools.partial(pool.submit, train, draft, entry, python)
                    if at in seeds:
                        tests = published_tests(entry, options.env / "sources")
                        jobs.append(job([seeds.pop(0)], 2 * options.training_executions, tests))
                    jobs += [job(seeds, options.training_executions, None)] if seeds else []
                for each in jobs:
                    each.result()
            draft.rename(store)
        earlier = store
    return stores


def conditions(stores):
    """By name: the knowledge, and the only strategies to choose among at random, if the choice is not learned."""
    *_, known = stores.values()
    return {
        "cold": (Knowledge(), None),
        **{name: (knowledge, None) for name, knowledge in stores.items()},
        "without Q-learning": (known, NAMES),
        "without stored Q": (dataclasses.replace(known, policy=Knowledge().policy), None),
        "without values": (dataclasses.replace(known, values={}, formats={}, precedents={}), None),
        "random choice": (Knowledge(), NAMES),
        **{f"only {name}": (Knowledge(), [name]) for name in ("types", "literals", "operands", "mutate")},
    }


def executions_needed(coverage, cold):
    """To reach the cold result, with a 95% interval from resampling the seeds. `coverage` is by executions and seed."""

    def needed(seeds, goal):
        reached = (n for n, shares in coverage.items() if fmean(shares[seed] for seed in seeds) >= fmean(goal) - 1e-9)
        return next(reached, math.inf)

    rng, seeds = random.Random(0), range(len(coverage[EXECUTIONS]))
    again = sorted(needed(rng.choices(seeds, k=len(seeds)), rng.choices(cold, k=len(cold))) for _ in range(1000))
    return f"{needed(seeds, cold)} ({again[25]} to {again[-26]})".replace("inf", f"over {EXECUTIONS}")


def report(modules, trained):
    def by_seed(name, executions):
        return [
            fmean(at(curve, executions) for curve, _ in runs) for runs in zip(*(m[name] for m in modules), strict=True)
        ]

    cold = fmean(by_seed("cold", EXECUTIONS))
    for name in modules[0]:
        needed = executions_needed({n: by_seed(name, n) for n in STEPS}, by_seed("cold", EXECUTIONS))
        fewer = 1 - (1 - fmean(by_seed(name, EXECUTIONS))) / (1 - cold)
        figures = "  ".join(f"{n}: {interval(by_seed(name, n))}" for n in (250, 500, 1000, EXECUTIONS))
        killed = fmean(share for module in modules for _, share in module[name])
        print(f"{name:20}{figures}  reaches cold's in {needed}; {fewer:+.0%} fewer uncovered; {killed:.3f} killed")
    print(f"Targets for '{trained}': at most 1000 executions, and at least +20%.")


if __name__ == "__main__":
    main()
