"""Learned texts for any input, whatever its name: those first that have the most in common with the code."""

import functools
import math
import random
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from aqe.testgen.knowledge import REJECTED, meanings
from aqe.testgen.slots import Slot
from aqe.testgen.subject import Target

Scores = NDArray[np.float32]

MOST_LITERALS, SCATTER, UNUSUAL = 60, 0.2, 0.5
# A clue that few texts share counts about 1. These are on that scale.
NO_CLUE, IN_PASSING, PAID = 0.1, 0.5, 1.0
_UNUSUAL_CHARACTER = re.compile("[^ -~]")
_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")


def _words(*texts: str) -> list[str]:
    return list(dict.fromkeys(map(str.lower, _WORD.findall(" ".join(texts)))))


class Formats:
    """Clues are the code's literals that a text contains, and words that it or the names it was learned under share.

    Each counts by its rarity, so a growing store does not bury the few texts that suit an input.
    """

    def __init__(self, learned: Mapping[str, Sequence[str]], rng: random.Random) -> None:
        self._learned, self._texts, self._rng = learned, list(learned), rng
        self._joined = "".join(learned)
        self._by_word: dict[str, list[int]] = defaultdict(list)
        self._by_name: dict[str, list[int]] = defaultdict(list)
        for at, (text, names) in enumerate(learned.items()):
            for word in _WORD.findall(text):
                self._by_word[word.lower()].append(at)
            for name in names:
                self._by_name[name.removeprefix(REJECTED)].append(at)
        for name, holders in self._by_name.items():
            for word in _words(name):
                self._by_word[word] += holders
        categories: dict[str, list[str]] = defaultdict(list)
        for character in dict.fromkeys(_UNUSUAL_CHARACTER.findall(self._joined)):
            categories[unicodedata.category(character)].append(character)
        self._unusual = list(categories.values())
        self._merit = np.full(len(learned), NO_CLUE, np.float32)
        self._chances: dict[str, Scores] = {}  # by input: a random factor for each text, and zero once it has had it
        self._containing = functools.cache(self._find)
        self._sharing = functools.cache(lambda word: np.fromiter(set(self._by_word.get(word, ())), np.intp))
        recent = functools.lru_cache(maxsize=256)
        self._quoting, self._suiting, self._around = recent(self._quote), recent(self._suit), recent(self._suit_code)

    def best(self, slot: Slot, target: Target, quoted: tuple[str, ...], purpose: str = "") -> str | None:
        """One that this input has not had. `quoted` are the literals in the condition that is to be turned."""
        if (key := purpose + slot.name) not in self._chances:
            draw = np.random.default_rng(self._rng.getrandbits(32))
            self._chances[key] = draw.lognormal(0, SCATTER, len(self._texts)).astype(np.float32)
        chances = self._chances[key]
        scores = self._suiting(slot.name, slot.target or target, target) + self._merit
        if quoted:
            scores += self._quoting(quoted)
        if not chances[at := int((scores * chances).argmax())]:
            return None
        chances[at] = 0
        return self._texts[at]

    def spliced(self, slot: Slot, target: Target, quoted: tuple[str, ...]) -> str | None:
        """The input with a piece of a learned text: its ending from a mark that both have, or an unusual character."""
        rng, text = self._rng, str(slot.node.label)
        if self._unusual and rng.random() < UNUSUAL:
            at = rng.choice((0, len(text), rng.randint(0, len(text))))
            return text[:at] + rng.choice(rng.choice(self._unusual)) + text[at:]
        other = self.best(slot, target, quoted, "part of ") or ""
        cuts = [
            (i, j) for i, mark in enumerate(text) if not mark.isalnum() for j, same in enumerate(other) if mark == same
        ]
        if not cuts:
            return None
        ours, theirs = rng.choice(cuts)
        return rng.choice((text[:ours] + other[theirs:], other[:theirs] + text[ours:]))

    def note_find(self, texts: Iterable[str]) -> None:
        """Texts that were learned under the same name as one that has just reached a branch move up."""
        for name in {name.removeprefix(REJECTED) for text in texts for name in self._learned.get(text, ())}:
            self._merit[self._by_name[name]] += PAID

    def _quote(self, quoted: tuple[str, ...]) -> Scores:
        return self._scores(map(self._containing, quoted), 1.0)

    def _suit(self, name: str, callee: Target, target: Target) -> Scores:
        naming = _words(name, callee.name, *meanings(name, callee))
        return self._around(callee, target) + self._scores(map(self._sharing, naming), 1.0)

    def _suit_code(self, callee: Target, target: Target) -> Scores:
        literals = list(dict.fromkeys(callee.texts[:MOST_LITERALS] + target.texts[:MOST_LITERALS]))
        words = _words(callee.ref, callee.key, callee.doc[:100], *callee.texts[: MOST_LITERALS // 2])
        quoting = self._scores(map(self._containing, literals), min(1.0, math.sqrt(8 / max(1, len(literals)))))
        return quoting + self._scores(map(self._sharing, words), IN_PASSING)

    def _scores(self, clues: Iterable[NDArray[np.intp]], weight: float) -> Scores:
        """Each clue is given as the texts that have it."""
        scores = np.zeros(len(self._texts), np.float32)
        for holders in filter(len, clues):
            scores[holders] += weight * max(0.0, math.log(len(scores) / (len(holders) + 3))) / 4
        return scores

    def _find(self, literal: str) -> NDArray[np.intp]:
        texts = self._texts if literal in self._joined else ()  # most are in none
        return np.array([at for at, text in enumerate(texts) if literal in text], np.intp)
