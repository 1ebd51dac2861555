"""Replay real CI histories through the executor's learner, and score its order by NAPFD at half of each run's time.

Usage: python benchmarks/ordering.py CI_HISTORY_FOLDER

The folder holds the histories (`*.csv.gz`) and the `replay.py` that loads and scores them.
"""

import argparse
import random
import runpy
from pathlib import Path
from statistics import fmean

from aqe.analysis.ordering import FailureModel, Record, learn
from aqe.analysis.results import CaseResult


def replay_learner(cycles, napfd, seed):
    """Each cycle is ordered from earlier cycles alone. Ties are broken at random."""
    rng, model, history, scores = random.Random(seed), FailureModel(), {}, []
    for cycle in cycles:
        if any(failed for _, failed in cycle.values()):
            order = rng.sample(list(cycle), len(cycle))
            order.sort(key=lambda test: -model.risk(history.get(test, Record())))
            scores.append(napfd(order, cycle))
        cases = [CaseResult(test, "failed" if bad else "passed", seconds) for test, (seconds, bad) in cycle.items()]
        model, records = learn(model, history, cases)
        history |= records
    return fmean(scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=30)
    options = parser.parse_args()
    scorer, seeds = runpy.run_path(options.folder / "replay.py"), range(options.seeds)
    for path in sorted(options.folder.glob("*.csv.gz")):
        cycles = scorer["load"](path)
        ours = fmean(replay_learner(cycles, scorer["napfd"], seed) for seed in seeds)
        last, decayed, oracle = (
            fmean(scorer["replay"](cycles, policy, seed) for seed in seeds)
            for policy in ("failed-last", "decayed", "oracle")
        )
        print(f"{path.name}: NAPFD {ours:.3f} (failed last {last:.3f}, decayed {decayed:.3f}, oracle {oracle:.3f})")
        print(f"  against the decayed failure rate: {ours - decayed:+.3f} (target: at least 0)")
        print(f"  gap from failed-last to the oracle closed: {(ours - last) / (oracle - last):.0%} (target: 50%)")


if __name__ == "__main__":
    main()
