"""How well learn_recommend finds the best strategy on noisy problems with a known answer, through MCP over stdio.

A problem has five states and four strategies. In each state one strategy succeeds 80% of the time, and the others
between 20% and 50%. Every problem is learned in a new project.
"""

import argparse
import asyncio
import math
import random
import tempfile
from statistics import NormalDist, fmean, median

from servers import aqe_client, call

STRATEGIES = ["a", "b", "c", "d"]


def problem(rng):
    chances = {f"kind-{n}": [0.8] + [rng.uniform(0.2, 0.5) for _ in STRATEGIES[1:]] for n in range(5)}
    return {kind: dict(zip(rng.sample(STRATEGIES, 4), row, strict=True)) for kind, row in chances.items()}


def asked(agent, kind):
    return {"agent": agent, "state": {"contextFeatures": {"kind": kind}}}


async def play(client, agent, chances, records, rng):
    for _ in range(records):
        kind = rng.choice(list(chances))
        choice = {"strategies": sorted(chances[kind]), "explore": True, "seed": rng.getrandbits(30)}
        strategy = (await call(client, "learn_recommend", **asked(agent, kind), **choice))["strategy"]
        outcome = {"success": rng.random() < chances[kind][strategy]}
        await call(client, "learn_record", **asked(agent, kind), action=strategy, outcome=outcome)


async def judged(client, agent, chances):
    """For each state, whether the recommendation is right, and its confidence."""
    advice = {kind: await call(client, "learn_recommend", **asked(agent, kind)) for kind in chances}
    return [(a["strategy"] == max(chances[kind], key=chances[kind].get), a["confidence"]) for kind, a in advice.items()]


async def spawn(client):
    return (await call(client, "agent_spawn", spec={"type": "quality-analyzer"}))["agentId"]


async def accuracy(rng):
    chances = problem(rng)
    with tempfile.TemporaryDirectory() as project:
        for _ in range(2):
            async with aqe_client(project) as client:
                await play(client, await spawn(client), chances, 250, rng)
        async with aqe_client(project) as client:
            return [right for right, _ in await judged(client, await spawn(client), chances)]


def single(trial, *chances):
    """A problem of one state. Its strategies have names of their own, so that it borrows from no other trial."""
    return {"only": {f"{trial}-{name}": chance for name, chance in zip(STRATEGIES, chances, strict=False)}}


async def confidence(client, trial, rng, *chances):
    await play(client, trial, single(trial, *rng.sample(chances, len(chances))), 100, rng)
    return (await call(client, "learn_recommend", **asked(trial, "only")))["confidence"]


async def records_to_follow(client, trial, rng):
    await play(client, trial, single(trial, 0.8, 0.3, 0.4), 200, rng)
    changed = single(trial, 0.3, 0.8, 0.4)
    for records in range(5, 505, 5):
        await play(client, trial, changed, 5, rng)
        if (await judged(client, trial, changed))[0][0]:
            return records
    return math.inf


def share(flags):
    """With Wilson's 95% interval."""
    n, p, z = len(flags), fmean(flags), NormalDist().inv_cdf(0.975)
    centre, margin = p + z * z / (2 * n), z * math.sqrt(p * (1 - p) / n + z * z / (4 * n * n))
    low, high = ((centre + sign * margin) / (1 + z * z / n) for sign in (-1, 1))
    return f"{p:.0%} of {n} (95%: {low:.0%} to {high:.0%})"


async def main(seeds):
    rng = random.Random(0)
    right = [flag for _ in range(seeds) for flag in await accuracy(rng)]
    print(f"Right after 500 records, two restarts and new spawns: {share(right)} states (target: 90%)")
    with tempfile.TemporaryDirectory() as project:
        async with aqe_client(project) as client:
            for n, (name, chances, target) in enumerate(
                [("one clearly best", (0.9, 0.4, 0.3), "above"), ("all equal", (0.6, 0.6, 0.6), "below")]
            ):
                found = [await confidence(client, f"{n}-{trial}", rng, *chances) for trial in range(2 * seeds)]
                print(f"Confidence after 100 records, {name} {chances}: median {median(found):.2f}", end=" ")
                print(f"(target: {target} 0.7); above 0.7 in {share([value > 0.7 for value in found])}")
            delays = [await records_to_follow(client, f"2-{trial}", rng) for trial in range(seeds)]
    print(f"Records to follow a change of the best strategy: median {median(delays)}, longest {max(delays)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=10)
    asyncio.run(main(parser.parse_args().seeds))
