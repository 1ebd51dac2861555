"""From raw evidence to the few memories that a query gets: the floor, the fusion, the score and the diversity."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from aqe.settings import Settings
from aqe.storage.candidates import Candidate
from aqe.storage.fulltext import TermQuery
from aqe.storage.terms import terms_of

_DAY_MS = 86_400_000
_VECTOR_SHARE = 0.55
_UNRELATED_COSINE = 0.1
# Age and confidence can move a score by a quarter. This keeps that smaller than a real difference in relevance.
_CONTRAST = 2.0
_REDUNDANT_FROM, _REDUNDANT_AT = 0.88, 0.96
_RARE_COUNT = 5
# Ratings beyond these admit or bar a memory whatever its text.
_ENDORSED, _REJECTED = 0.4, -0.9
# The more memories there are, the closer the nearest unrelated one comes: by about this much for each tenfold.
_CHANCE_PER_TENFOLD = 0.022
# A name that a person would not use in passing: it has a digit among letters, an underscore, or inner capitals.
_IDENTIFIER = re.compile(r"\b(?=\w{4})(?:\w*(?:[A-Za-z]\d|[a-z][A-Z]|[^\W_]_[^\W_])\w*|E[A-Z]{5,}|\d{5,})\b")


@dataclass(frozen=True)
class Floor:
    """The raw evidence that a memory needs before it is ranked at all. Any one of these will do."""

    cosine: float
    coverage: float
    """The share of the query's words, by weight, that the memory holds."""
    cosine_with_words: float
    coverage_with_cosine: float
    """Less of each will do when both are there."""
    cosine_with_identifier: float
    """The cosine that is enough beside a rare name from the query."""
    coverage_without_model: float


ASKED = Floor(
    cosine=0.32,
    coverage=0.6,
    cosine_with_words=0.25,
    coverage_with_cosine=0.3,
    cosine_with_identifier=0.05,
    coverage_without_model=0.2,
)
"""For a query that someone chose to ask."""

UNASKED = Floor(
    cosine=0.55,
    coverage=math.inf,
    cosine_with_words=0.47,
    coverage_with_cosine=0.6,
    cosine_with_identifier=0.3,
    coverage_without_model=0.7,
)
"""For text that was only overheard, such as a prompt: a note there interrupts, so it must be clearly on the point."""


@dataclass(frozen=True)
class Ranked:
    id: str
    score: float
    similarity: float
    recency: float
    reliability: float

    @classmethod
    def of(cls, id: str, similarity: float, recency: float, reliability: float, settings: Settings) -> "Ranked":
        """Age and confidence multiply the similarity, so they only reorder near ties."""
        score = similarity**2 * (settings.alpha + settings.beta * recency + settings.gamma * reliability)
        return cls(id, score, similarity, recency, reliability)


def recency_of(updated_at: int, now: int, settings: Settings) -> float:
    return float(0.5 ** (max(0, now - updated_at) / _DAY_MS / settings.recency_half_life_days))


def rank(
    query: str, words: TermQuery, candidates: Sequence[Candidate], k: int, floor: Floor, settings: Settings, now: int
) -> list[Ranked]:
    names = (terms_of(name) for name in _IDENTIFIER.findall(query))
    rare = {terms[0] for terms in names if terms and words.counts.get(terms[0], 0) <= _RARE_COUNT}
    chance = _CHANCE_PER_TENFOLD * math.log10(max(1, words.stored))
    admitted = [each for each in candidates if _has_evidence(each, floor, rare, chance)]
    scored = []
    for candidate, similarity in zip(admitted, _similarities(admitted), strict=True):
        recency = recency_of(candidate.updated_at, now, settings)
        ranked = Ranked.of(candidate.id, similarity, recency, candidate.confidence, settings)
        if ranked.score >= settings.min_score:
            scored.append((ranked, candidate))
    scored.sort(key=lambda pair: (-pair[0].score, -pair[1].updated_at, pair[0].id))
    return _diverse(scored[: 2 * k + 4], k, settings.delta)


def _has_evidence(candidate: Candidate, floor: Floor, rare: set[str], chance: float) -> bool:
    endorsement = _endorsement(candidate)
    if endorsement >= _ENDORSED or endorsement < _REJECTED:
        return endorsement > 0
    coverage, has_name = candidate.words.coverage, bool(rare & candidate.words.terms)
    if candidate.cosine is None:
        return has_name or coverage >= floor.coverage_without_model
    cosine = candidate.cosine - chance
    return (
        cosine >= floor.cosine
        or coverage >= floor.coverage
        or (cosine >= floor.cosine_with_words and coverage >= floor.coverage_with_cosine)
        or (cosine >= floor.cosine_with_identifier and has_name)
    )


def _endorsement(candidate: Candidate) -> float:
    """From -1 to 1: how people rated this memory for queries like this one, the most alike counting most."""
    if not candidate.ratings:
        return 0.0
    closeness = [min(1.0, max(1e-6, (rating.cosine - 0.4) / 0.45)) for rating in candidate.ratings]
    verdict = sum(near**2 * (2 * each.rating - 1) for near, each in zip(closeness, candidate.ratings, strict=True))
    return max(closeness) * verdict / sum(near**2 for near in closeness)


def _similarities(candidates: Sequence[Candidate]) -> list[float]:
    """Cosine and BM25, each as a share of the query's best, fused; then scaled by how good that best is."""
    best_cosine = max([each.cosine or 0.0 for each in candidates], default=0.0)
    best_bm25 = max([each.words.bm25 for each in candidates], default=0.0)
    best_coverage = max([each.words.coverage for each in candidates], default=0.0)
    fused = []
    for candidate in candidates:
        by_words = candidate.words.bm25 / best_bm25 if best_bm25 else 0.0
        if candidate.cosine is None or best_cosine <= _UNRELATED_COSINE:
            relevance = by_words
        else:
            by_meaning = max(0.0, candidate.cosine - _UNRELATED_COSINE) / (best_cosine - _UNRELATED_COSINE)
            # When the query shares only a word or two with anything, those words are weak evidence.
            word_share = (1 - _VECTOR_SHARE) * min(1.0, 0.25 + 2.5 * best_coverage)
            relevance = (1 - word_share) * by_meaning + word_share * by_words
        endorsement = _endorsement(candidate)
        fused.append(relevance + endorsement * (1.2 - relevance if endorsement > 0 else relevance))
    top, strength = max(fused, default=0.0) or 1.0, min(1.0, max(best_cosine, best_coverage, 0.3))
    return [strength * (each / top) ** _CONTRAST for each in fused]


def _diverse(scored: list[tuple[Ranked, Candidate]], k: int, delta: float) -> list[Ranked]:
    """Maximal marginal relevance: a near repeat of a memory already chosen loses up to `delta` of its relevance."""
    redundancy = {ranked.id: 0.0 for ranked, _ in scored}
    chosen: list[Ranked] = []
    while scored and len(chosen) < k:
        worth = [each.score * max(0.0, 1 - delta * redundancy[each.id]) ** (2 * _CONTRAST) for each, _ in scored]
        place = worth.index(max(worth))
        best, picked = scored.pop(place)
        chosen.append(best)
        for ranked, other in scored:
            if picked.vector is not None and other.vector is not None:
                alike = (float(picked.vector @ other.vector) - _REDUNDANT_FROM) / (_REDUNDANT_AT - _REDUNDANT_FROM)
                redundancy[ranked.id] = max(redundancy[ranked.id], min(1.0, alike))
    return sorted(chosen, key=lambda ranked: -ranked.score)
