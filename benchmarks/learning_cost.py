"""What learn_record and learn_recommend cost beside an echo call, and what recording a generation costs."""

import argparse
import asyncio
import contextlib
import os
import random
import tempfile
import time
from statistics import median

from servers import aqe_client, call, echo_client, environment

from aqe.agents.lifecycle import AgentType, Outcome
from aqe.app import App
from aqe.learning.engine import KEPT_EXPERIENCES, Finished, new_task_id
from aqe.learning.qlearning import LearningConfig, Step
from aqe.learning.states import state_key
from aqe.models import Request, Result
from aqe.runner.control import Control
from aqe.settings import load_settings

STATES, ACTIONS, BATCH = 200, "abcd", 1000


def opened(project):
    return contextlib.closing(App(load_settings(environ=environment(project))))


def fill(project, experiences, rng):
    """Through the real engine, over as many agents as it takes to keep them all. `agent-0` is the fullest."""
    keys = [state_key({"ctx.kind": f"k{n}"}) for n in range(STATES)]
    with opened(project) as app:
        for done in range(0, experiences, BATCH):
            steps = [Step(rng.choice(keys), rng.choice(ACTIONS), rng.uniform(-1, 2)) for _ in range(BATCH)]
            task = Finished(new_task_id(), f"agent-{done // KEPT_EXPERIENCES}", "recorded", True, 1, 1, steps=steps)
            app.engine.record(task, LearningConfig())


async def timed(client, tool, **arguments):
    began = time.perf_counter()
    await call(client, tool, **arguments)
    return 1000 * (time.perf_counter() - began)


def commit_time(file):
    """One page appended and made durable: the least that an acknowledged write can cost on this disk."""
    began = time.perf_counter()
    file.write(bytes(4096))
    os.fsync(file.fileno())
    return 1000 * (time.perf_counter() - began)


async def calls(project, rounds, rng):
    times = {name: [] for name in ("echo", "commit", "learn_record", "learn_recommend", "unseen")}
    async with echo_client() as echo, aqe_client(project) as client:
        await call(client, "learn_store_pattern", pattern="The model has loaded once this returns.")
        await asyncio.sleep(2)
        with tempfile.TemporaryFile(dir=project, buffering=0) as file:
            for _ in range(rounds):
                asked = {"agent": "agent-0", "state": {"contextFeatures": {"kind": f"k{rng.randrange(10)}"}}}
                step = {"action": rng.choice(ACTIONS), "outcome": {"success": rng.random() < 0.7}}
                times["echo"].append(await timed(echo, "echo", text="hello"))
                times["commit"].append(commit_time(file))
                times["learn_record"].append(await timed(client, "learn_record", **asked, **step))
                times["learn_recommend"].append(await timed(client, "learn_recommend", **asked))
        for _ in range(20):
            times["unseen"].append(await timed(client, "learn_recommend", agent="agent-0", state={"taskComplexity": 1}))
    return {name: median(values) for name, values in times.items()}


def lifecycle_time(project, steps, tasks, rng):
    """A task that does no work, but reads its policy and episodes and hands back steps, as the generator does."""

    def work(task, request):
        _ = task.policy, task.episodes
        path = [f"phase={rng.randrange(STATES)}" for _ in range(steps + 1)]
        taken = [Step(path[n], f"s{rng.randrange(12)}", rng.uniform(-0.1, 1), path[n + 1]) for n in range(steps)]
        return Outcome(Result(), True, "done", steps=taken)

    kind = AgentType("busy", "", Request, lambda request: f"Tests for module {rng.random()}", work)
    seconds = []
    with opened(project) as app:
        for _ in range(tasks):
            began = time.perf_counter()
            app.registry.run(kind, Request(), Control())
            seconds.append(time.perf_counter() - began)
    return median(seconds[tasks // 2 :])


async def main(options):
    rng = random.Random(0)
    for experiences in (0, options.experiences):
        with tempfile.TemporaryDirectory() as project:
            fill(project, experiences, rng)
            ms = await calls(project, options.rounds, rng)
            print(f"With {experiences:,} experiences: echo {ms['echo']:.2f} ms, a commit {ms['commit']:.2f} ms")
            for tool, extra in (("learn_record", ms["commit"]), ("learn_recommend", 0)):
                print(f"  {tool}: {ms[tool]:.2f} ms (target: at most {3 * ms['echo'] + extra:.2f})")
            print(f"  learn_recommend for an unseen state, which borrows: {ms['unseen']:.2f} ms")
            seconds = lifecycle_time(project, options.steps, 20, rng)
            print(f"  recall and recording of {options.steps} steps: {seconds / 10:.1%} of 10 s (target: under 5%)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiences", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=1000, help="the search steps of one generation")
    asyncio.run(main(parser.parse_args()))
