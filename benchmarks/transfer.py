"""Does what the generator learned on some modules make it better on others, and on the same one after an edit?

Usage: python benchmarks/transfer.py MODULES_JSON --env FOLDER

MODULES_JSON is added to data/learning-modules.json, and the distributions are split between training and testing.
`--test data/format-modules.json` adds a list on which only the cold and the fully trained store are compared.
Training goes through the real store and task lifecycle. Only the search is run, without writing files, and coverage
is the share of the places (branch arms, handlers and function entries) that a writable case reaches.
"""

import argparse
import ast
import contextlib
import copy
import dataclasses
import random
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean, median

from subjects import DATA, environment, interval, lay_out, listed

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
TRAINED_ON = {
    "boltons", "cookiecutter", "hashids", "humanize", "inflection", "isodate", "packaging", "python-stdnum", "roman",
    "sqlparse", "toolz", "webcolors",
}  # fmt: skip


class Fixed(Chooser):
    """Never learns: one of the given strategies at random, wherever one applies."""

    def __init__(self, rng, strategies):
        super().__init__(Knowledge(), rng)
        self.strategies = strategies

    def choose(self, state, strategies):
        return self._rng.choice([name for name in strategies if name in self.strategies] or ["types"])

    def learn(self, *_):
        pass


class Subject:
    """One module with its workers, searched again and again."""

    def __init__(self, stack, module, python, edit=None):
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        source = folder / "project" / lay_out(module, python, folder / "project")
        if edit:
            source.write_text(edit(source.read_text(encoding="utf-8")), encoding="utf-8")
        self.order = Order(folder / "project", source, folder, str(python), seconds=None, executions=EXECUTIONS)
        self.lab = stack.enter_context(Lab(language_for(self.order, Control()), Control(), timed=False))
        self.question = lessons.question(self.lab.subject, module)

    def search(self, knowledge, seed, executions=EXECUTIONS, only=None):
        self.lab.executions = 0
        knowledge = dataclasses.replace(knowledge, policy=copy.deepcopy(knowledge.policy))
        search = Search(self.lab, Archive(self.lab.subject), knowledge, Budget(executions=executions), seed)
        if only:
            search.steering.chooser = Fixed(random.Random(seed), only)
        explore(self.lab, search, self.order, knowledge, [], None, Control())
        return search

    def curve(self, search):
        total = sum(bool(place.condition) for place in self.lab.subject.places)
        return [(executions, covered / total) for executions, covered in search.curve]


def as_task(app, name, work):
    """Run `work(task)` in the generator's place on the real lifecycle."""
    app.registry.run(
        dataclasses.replace(AGENT, work=lambda task, _: work(task)), GenerateRequest(target_file=name), Control()
    )


def train(app, subjects, first, last, executions):
    for number in range(first, last):
        subject = subjects[number % len(subjects)]

        def work(task, subject=subject, number=number):
            memory = GeneratorMemory(task, subject.order.name)
            known = memory.recall(subject.question)
            if number >= len(subjects):  # it stands for a new module, so it gets nothing that it left itself
                known = dataclasses.replace(known, cases=(), values={}, formats=())
            search = subject.search(known, number, executions)
            chosen = Selection(subject.lab, search.archive, Budget()).choose() if number < len(subjects) else []
            learned = lessons.of(search, chosen)
            memory.keep(learned, "pytest")
            tallies = {name: tally for name, tally in learned.strategies.items() if name in NAMES}
            return Outcome(None, True, "", steps=learned.steps, metadata={"strategies": tallies})

        as_task(app, subject.order.name, work)


def recalled(app, subject):
    """What the store tells the generator about this module. The task is abandoned, so that it teaches nothing."""
    found = []

    def work(task):
        found.append(GeneratorMemory(task, subject.order.name).recall(subject.question))
        raise InterruptedError

    with contextlib.suppress(InterruptedError):
        as_task(app, subject.order.name, work)
    return found[0]


def measure(module, python, conditions, seeds):
    """Each condition's coverage curves, and the executions that a run after an edit needs."""
    with contextlib.ExitStack() as stack:
        subject = Subject(stack, module, python)
        curves = defaultdict(list)
        for name, (knowledge, only) in conditions.items():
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
    parser.add_argument("--training-executions", type=int, default=600)
    parser.add_argument("--test", type=Path, nargs="*", default=[], help="more lists of modules to test on")
    parser.add_argument("--skip", nargs="*", default=[], help="leave out the conditions whose names start so")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    entries, others = listed(options.modules, DATA / "learning-modules.json"), listed(*options.test)
    python = environment(options.env, entries + others, options.python)
    training = [entry["module"] for entry in entries if entry["distribution"] in TRAINED_ON]
    groups = {
        "The other distributions": [entry["module"] for entry in entries if entry["distribution"] not in TRAINED_ON],
        **{file.name: [entry["module"] for entry in listed(file)] for file in options.test},
    }
    random.Random(0).shuffle(training)
    stores = trained_stores(training, [module for group in groups.values() for module in group], python, options)
    trained = f"{options.tasks[-1]} tasks"
    for number, (title, modules) in enumerate(groups.items()):
        with ProcessPoolExecutor(options.jobs) as pool:
            jobs = []
            for module in modules:
                offered = conditions(stores[module], trained, whole=not number).items()
                wanted = {name: each for name, each in offered if not name.startswith(tuple(options.skip))}
                jobs.append(pool.submit(measure, module, python, wanted, options.seeds))
            results = [job.result() for job in jobs]
        print(f"{title}: {len(modules)} modules, after training on {len(training)}.")
        report([runs for runs, _ in results], trained)
        before, after = zip(*(repeat for _, repeat in results), strict=True)
        shares = [again / first for first, again in zip(before, after, strict=True)]
        print(f"After an edit, the earlier coverage is back in {sum(after) / sum(before):.3f} of the", end=" ")
        print(f"executions (median {median(shares):.3f}, worst {max(shares):.3f}; target: at most 0.1)", flush=True)


def trained_stores(training, testing, python, options):
    """For each test module, what the store tells the generator after each number of tasks."""
    known = {module: {} for module in testing}
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        app = stack.enter_context(contextlib.closing(App(load_settings(Path(folder), {"XDG_DATA_HOME": folder}))))
        teachers, unseen = ([Subject(stack, module, python) for module in group] for group in (training, testing))
        for done, tasks in zip([0, *options.tasks], options.tasks, strict=False):
            train(app, teachers, done, tasks, options.training_executions)
            for module, subject in zip(testing, unseen, strict=True):
                known[module][f"{tasks} tasks"] = recalled(app, subject)
    return known


def conditions(stores, trained, *, whole):
    """By name: the knowledge, and the only strategies to choose among at random, if the choice is not learned."""
    known = stores[trained]
    if not whole:
        return {"cold": (Knowledge(), None), trained: (known, None)}
    return {
        "cold": (Knowledge(), None),
        **{name: (knowledge, None) for name, knowledge in stores.items()},
        "without the policy": (Knowledge(values=known.values, formats=known.formats), None),
        "without values": (dataclasses.replace(known, values={}, formats=()), None),
        "random choice": (Knowledge(), NAMES),
        **{f"only {name}": (Knowledge(), [name]) for name in ("types", "literals", "operands", "mutate")},
    }


def report(modules, trained):
    def by_seed(name, executions):
        return [
            fmean(at(curve, executions) for curve, _ in runs) for runs in zip(*(m[name] for m in modules), strict=True)
        ]

    cold = fmean(by_seed("cold", EXECUTIONS))
    for name in modules[0]:
        needed = next((n for n in range(25, EXECUTIONS + 1, 25) if fmean(by_seed(name, n)) >= cold - 1e-9), "over 2000")
        fewer = 1 - (1 - fmean(by_seed(name, EXECUTIONS))) / (1 - cold)
        figures = "  ".join(f"{n}: {interval(by_seed(name, n))}" for n in (250, 500, 1000, EXECUTIONS))
        killed = fmean(share for module in modules for _, share in module[name])
        print(f"{name:20}{figures}  reaches cold's in {needed}; {fewer:+.0%} fewer uncovered; {killed:.3f} killed")
    print(f"Targets for '{trained}': at most 1000 executions, and at least +20%.")


if __name__ == "__main__":
    main()
