"""Which strategy to use in a state, and how sure that is."""

import math
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from sqlalchemy.engine import Connection

from aqe.learning import discovery
from aqe.learning.qlearning import LearningConfig, exploration_rate
from aqe.learning.states import describe_state, similarity
from aqe.learning.table import worth
from aqe.models.learning import Alternative, Recommendation
from aqe.storage import learning as sql
from aqe.storage.learning import Cell

BORROW_BELOW = 10
"""A state with fewer experiences than this also listens to similar states."""

CHALLENGE_SHARE = 0.7
SIMILAR_FROM = 0.4
BORROWED_CONFIDENCE = 0.65
SCANNED_CELLS = 600
SCANNED_AGENTS = 10
LISTED_ALTERNATIVES = 5

_PRIOR_VARIANCE = 1.0  # Of one reward: success and failure lie 2 apart.
_TYPICAL_GAP = 0.7  # Between two strategies that do differ.
_PRIOR_ODDS_OF_A_GAP = 0.7
_Q_WINDOW = 19  # Q averages over about (2 - alpha) / alpha targets.


@dataclass(frozen=True)
class Belief:
    """What one strategy is expected to earn. `samples` is the weight of evidence; `tries` counts this state's own."""

    strategy: str
    mean: float = 0.0
    variance: float = 0.0
    samples: float = 0.0
    tries: int = 0
    failing: bool = False

    @property
    def error(self) -> float:
        variance = (self.variance * self.samples + _PRIOR_VARIANCE) / (self.samples + 1)
        return math.sqrt(variance / max(self.samples, 1))


@dataclass(frozen=True)
class Neighbours:
    """Cells of similar states, each with its similarity, and whose they are."""

    agent: str
    cells: Sequence[tuple[float, Cell]]

    @property
    def closest(self) -> tuple[float, Cell]:
        return max(self.cells, key=lambda pair: pair[0])


def recommend(
    connection: Connection,
    agent: str,
    state: str,
    strategies: Sequence[str],
    config: LearningConfig,
    rng: random.Random | None = None,
) -> Recommendation:
    """The best known strategy. Given `rng`, it may explore in its place."""
    own = [cell for cell in sql.load_cells(connection, agent, [state]) if _allowed(cell, strategies)]
    tries = sum(cell.update_count for cell in own)
    neighbours = _neighbours(connection, agent, state, strategies) if tries < BORROW_BELOW else None
    beliefs = _beliefs(strategies, own, neighbours)
    if not beliefs:
        reasoning = f"{agent} has recorded nothing like this state. Pass `strategies`, and learn_record each outcome."
        return Recommendation(strategy=None, reasoning=reasoning)

    best = chosen = beliefs[0]
    if rng:
        learner = sql.load_learner(connection, agent)
        chosen = _explore(beliefs, exploration_rate(config, learner.tasks if learner else 0), rng)
    others = [belief for belief in beliefs if belief is not chosen]
    # With nothing to compare, the question is whether it succeeds more often than it fails.
    rivals = others or [Belief("", samples=chosen.samples)]
    confidence = min(_chance_better(chosen, rival) for rival in rivals) if chosen.samples else 0.0
    if neighbours:
        trust = BORROWED_CONFIDENCE * neighbours.closest[0]
        confidence *= trust + (1 - trust) * tries / BORROW_BELOW
    known = [belief.mean for belief in beliefs if belief.samples]
    return Recommendation(
        strategy=chosen.strategy,
        confidence=round(confidence, 3),
        expected_reward=_expected(chosen),
        expected_improvement=round(chosen.mean - sum(known) / len(known), 3) if chosen.samples else 0.0,
        exploring=chosen is not best,
        reasoning=_reasoning(chosen, best, agent, neighbours),
        alternatives=[
            Alternative(strategy=b.strategy, expected_reward=_expected(b), tries=b.tries, keeps_failing=b.failing)
            for b in others[:LISTED_ALTERNATIVES]
        ],
    )


def _beliefs(strategies: Sequence[str], own: Sequence[Cell], neighbours: Neighbours | None) -> list[Belief]:
    """The best first. An untried strategy is taken to earn nothing, so it ranks above one that mostly fails."""
    weighted: dict[str, list[tuple[float, Cell]]] = {strategy: [] for strategy in strategies}
    for cell in own:
        weighted.setdefault(cell.action_key, []).append((_samples(cell), cell))
    borrowed: dict[str, list[tuple[float, Cell]]] = {}
    for likeness, cell in neighbours.cells if neighbours else ():
        borrowed.setdefault(cell.action_key, []).append((likeness**8 * min(_samples(cell), 20), cell))
    for strategy, cells in borrowed.items():
        # However much the neighbours know, a few outcomes in the state itself outweigh it.
        likeness = neighbours.closest[0] if neighbours else 0.0
        total = sum(weight for weight, _ in cells)
        scale = min(5 * likeness, total / likeness**7) / total
        weighted.setdefault(strategy, []).extend((weight * scale, cell) for weight, cell in cells)
    tried = {cell.action_key: cell for cell in own}
    beliefs = (_pooled(strategy, cells, tried.get(strategy)) for strategy, cells in weighted.items())
    # Ranking by a slightly cautious figure keeps one lucky try from displacing a long good record.
    return sorted(beliefs, key=lambda belief: 0.5 * belief.error - belief.mean)


def _pooled(strategy: str, cells: Sequence[tuple[float, Cell]], own: Cell | None) -> Belief:
    samples = sum(weight for weight, _ in cells)
    if not samples:
        return Belief(strategy)
    mean = sum(weight * worth(cell) for weight, cell in cells) / samples
    variance = sum(weight * (cell.variance + (worth(cell) - mean) ** 2) for weight, cell in cells) / samples
    failing = own is not None and discovery.pattern_type(own) == discovery.FAILURE
    return Belief(strategy, mean, variance, samples, own.update_count if own else 0, failing)


def _samples(cell: Cell) -> float:
    return min(cell.evidence, _Q_WINDOW) if cell.chained else cell.evidence


def _explore(beliefs: Sequence[Belief], epsilon: float, rng: random.Random) -> Belief:
    """Any strategy with chance epsilon; otherwise the best, or a promising rival as long as the best is in doubt."""
    if epsilon == 0:
        return beliefs[0]
    if untried := [belief for belief in beliefs if not belief.samples]:
        return untried[0]
    if rng.random() < epsilon:
        return rng.choice(beliefs)
    best, *rivals = beliefs
    if rivals:
        challenger = max(rivals, key=lambda rival: rng.gauss(rival.mean, rival.error))
        if rng.random() < CHALLENGE_SHARE * (1 - _chance_better(best, challenger)):
            return challenger
    return best


def _chance_better(one: Belief, other: Belief) -> float:
    """The posterior chance that `one` earns more, where a prior possibility is that the two are simply equal.

    Without that possibility, one of two equal strategies would look clearly better much of the time, by luck alone.
    """
    gap, noise = one.mean - other.mean, one.error**2 + other.error**2
    share = _TYPICAL_GAP**2 / (_TYPICAL_GAP**2 + noise)
    odds = _PRIOR_ODDS_OF_A_GAP * math.sqrt(1 - share) * math.exp(min(50, share * gap**2 / (2 * noise)))
    return odds / (1 + odds) * NormalDist().cdf(gap * math.sqrt(share / noise))


def _neighbours(connection: Connection, agent: str, state: str, strategies: Sequence[str]) -> Neighbours | None:
    """The agent's own similar states. A new agent asks one that knows its strategies or has a similar name."""

    def similar_to_ours(owner: str, discount: float) -> Neighbours | None:
        cells = [cell for cell in sql.recent_cells(connection, owner, SCANNED_CELLS) if _allowed(cell, strategies)]
        likeness = {key: similarity(state, key) for key in {cell.state_key for cell in cells}}
        if owner == agent:
            likeness[state] = 0
        close = [(discount * likeness[c.state_key], c) for c in cells if likeness[c.state_key] >= SIMILAR_FROM]
        return Neighbours(owner, close) if close else None

    if found := similar_to_ours(agent, 1):
        return found
    learner = sql.load_learner(connection, agent)
    if learner and learner.tasks >= BORROW_BELOW:
        return None
    others = [name for name in sql.learner_names(connection) if name != agent]
    namesakes = [name for name in others if _words(name) & _words(agent)]
    candidates = list(dict.fromkeys(namesakes + others if strategies else namesakes))[:SCANNED_AGENTS]
    return next(filter(None, (similar_to_ours(name, 0.8) for name in candidates)), None)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{3,}", name.lower())) - {"agent"}


def _allowed(cell: Cell, strategies: Sequence[str]) -> bool:
    return not strategies or cell.action_key in strategies


def _expected(belief: Belief) -> float | None:
    return round(belief.mean, 3) if belief.samples else None


def _reasoning(chosen: Belief, best: Belief, agent: str, neighbours: Neighbours | None) -> str:
    if chosen.tries:
        text = f"{chosen.strategy} is worth {chosen.mean:+.2f} here, after {chosen.tries} of its own outcomes."
    else:
        text = f"{chosen.strategy} has not been tried in this state."
    if chosen is not best:
        text += f" This explores; the best known is {best.strategy}."
    if neighbours:
        whose = "a similar state" if neighbours.agent == agent else f"the agent {neighbours.agent}"
        text += f" Borrowed from {whose} ({describe_state(neighbours.closest[1].state_key)}), so less certain."
    return text
