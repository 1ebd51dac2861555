"""Replay real CI histories through the executor's learner, and score its order by NAPFD at half of each run's time.

Usage: python benchmarks/ordering.py CI_HISTORY_FOLDER

The folder holds the histories (`*.csv.gz`) and the `replay.py` that loads and scores them.
"""

import argparse
import random
import runpy
from pathlib import Path
from statistics import fmean

from aqe.analysis.ordering import FailureModel, learn, prioritise
from aqe.analysis.plugins.aqe_schedule import Schedule
from aqe.analysis.results import CaseResult


def priorities(cycles):
    """Each cycle that has a failure, with what the earlier cycles taught."""
    model, history = FailureModel(), {}
    for cycle in cycles:
        if any(failed for _, failed in cycle.values()):
            yield cycle, vars(prioritise(model, {test: history[test] for test in cycle if test in history}))
        cases = [CaseResult(test, "failed" if bad else "passed", seconds) for test, (seconds, bad) in cycle.items()]
        model, records = learn(model, history, cases)
        history |= records


def adapting_order(schedule, cycle, left):
    """A verdict is heard only once that test's time is spent. As in the scorer, one too long is passed over."""
    order = []
    while batch := schedule.peek(left):
        batch.taken, (test,) = True, batch.tests
        order.append(test)
        seconds, failed = cycle[test]
        if seconds <= left:
            left -= seconds
            schedule.observe(batch, failed)
    return order


def replay_learner(taught, scorer, seed):
    """Mean scores of the order that adapts and of the order fixed in advance. Ties are broken at random."""
    rng, scores = random.Random(seed), []
    for cycle, priority in taught:
        budget = scorer["BUDGET"] * sum(seconds for seconds, _ in cycle.values())
        schedule = Schedule(rng.sample(list(cycle), len(cycle)), priority, (), budget)
        fixed = scorer["napfd"](schedule.fixed_order(), cycle)
        scores.append((scorer["napfd"](adapting_order(schedule, cycle, budget), cycle), fixed))
    return means(scores)


def means(rows):
    return [fmean(column) for column in zip(*rows, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=30)
    options = parser.parse_args()
    scorer, seeds = runpy.run_path(options.folder / "replay.py"), range(options.seeds)
    for path in sorted(options.folder.glob("*.csv.gz")):
        cycles = scorer["load"](path)
        taught = list(priorities(cycles))
        ours, fixed = means(replay_learner(taught, scorer, seed) for seed in seeds)
        last, decayed, oracle = (
            fmean(scorer["replay"](cycles, policy, seed) for seed in seeds)
            for policy in ("failed-last", "decayed", "oracle")
        )
        print(f"{path.name}: NAPFD {ours:.4f} (failed last {last:.3f}, decayed {decayed:.3f}, oracle {oracle:.3f})")
        print(f"  in an order fixed before the run, as under xdist: {fixed:.3f}")
        print(f"  against the decayed failure rate: {ours - decayed:+.3f} (target: at least 0)")
        print(f"  gap from failed-last to the oracle closed: {(ours - last) / (oracle - last):.1%} (target: 50%)")


if __name__ == "__main__":
    main()
