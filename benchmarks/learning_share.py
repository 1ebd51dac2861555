"""What share of a generation's time goes to learning, on a trained store?

Usage: python benchmarks/learning_share.py MODULES_JSON STORE --env FOLDER

STORE is one of the folders that `transfer.py --keep` has trained. Each module gets a copy of it and the default budget.
"""

import argparse
import contextlib
import functools
import gc
import inspect
import pickle
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

from subjects import environment, lay_out, listed

from aqe.agents import lifecycle
from aqe.agents.generator_memory import GeneratorMemory
from aqe.agents.types import test_generator
from aqe.app import App
from aqe.handlers import generation
from aqe.learning.engine import Engine
from aqe.settings import load_settings
from aqe.storage import memories
from aqe.testgen import lessons
from aqe.testgen.formats import Formats
from aqe.testgen.generate import generate
from aqe.testgen.policy import Chooser
from aqe.testgen.precedents import Precedents, Turns
from aqe.testgen.steering import Steering

PARTS = {
    "recalling": [(lessons, "question"), (GeneratorMemory, "recall"), (Formats, "__init__"), (Chooser, "__init__")],
    "choosing": [
        (Chooser, "choices"), (Chooser, "promise"), (Formats, "best"), (Formats, "spliced"), (Precedents, "of"),
        (Precedents, "applied"),
    ],
    "noting": [(Steering, "learn"), (Formats, "note_find")],
    "keeping": [
        (lessons, "of"), (GeneratorMemory, "keep"), (lifecycle, "add_episode"), (memories, "credit"),
        (Engine, "record"),
    ],
    "overlapping": [(GeneratorMemory, "prepare"), (Turns, "catch_up")],  # while another process starts, or runs cases
}  # fmt: skip
seconds, running = Counter(), []


def timed(part, function):
    """What one timed function spends in another counts once. A generator is timed at each of its items."""

    def call(*arguments, **options):
        running.append(time.perf_counter())
        try:
            return function(*arguments, **options)
        finally:
            took = time.perf_counter() - running.pop()
            seconds[part] += 0 if running else took

    def items(*arguments):
        return iter(functools.partial(timed(part, next), function(*arguments)), None)

    return items if inspect.isgeneratorfunction(function) else call


def in_this_process(order, meanwhile, recall, control):
    """The search has a process of its own, where the timers would not be. What it is sent is still pickled."""
    meanwhile()
    sent = timed("recalling", lambda knowledge: pickle.loads(pickle.dumps(knowledge)))
    return generate(order, lambda question: sent(recall(question)), control)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("modules", type=Path)
    parser.add_argument("store", type=Path)
    parser.add_argument("--env", type=Path, required=True)
    parser.add_argument("--python", default="3.11")
    options = parser.parse_args()
    entries = listed(options.modules)
    python = environment(options.env, entries, options.python)
    for part, places in PARTS.items():
        for owner, name in places:
            setattr(owner, name, timed(part, getattr(owner, name)))
    test_generator.run_job = in_this_process
    gc.set_threshold(50_000)  # as both the server and the search's process do
    whole = 0
    for entry in entries:
        with tempfile.TemporaryDirectory() as folder:
            project = Path(folder).resolve()
            shutil.copytree(options.store / ".agentic-qe", project / ".agentic-qe")
            source = lay_out(entry["module"], python, project)
            settings = load_settings(project, {"XDG_DATA_HOME": folder, "AQE_PYTHON": str(python)})
            with contextlib.closing(App(settings)) as app:
                for index in app.indexes.all().values():  # as in a server that has been running
                    index.similar("warm", 1)
                began = time.perf_counter()
                generation.generate.call(app, {"targetFile": source})
                whole += time.perf_counter() - began
    print(f"A generation takes {whole / len(entries):.1f} s:", *(f"{k} {v / whole:.1%}" for k, v in seconds.items()))
    waited, in_all = (seconds.total() - seconds["overlapping"]) / whole, seconds.total() / whole
    print(f"It waits {waited:.1%} for learning (target: under 5%). With what overlaps, learning comes to {in_all:.1%}.")


if __name__ == "__main__":
    main()
