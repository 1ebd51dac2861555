"""Learned texts, found by how they look: what follows "P1D" is "P1Y2M", whatever either input is called."""

import random
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

_RUNS = re.compile(r"(\d+)|([a-z]+|[A-Z][a-z]+)|[A-Z]{3,}|([^\x00-\x7f])+")
CONTENDERS, BY_LITERAL, UNUSUAL = 4, 0.3, 0.5


def layout_of(text: str) -> str:
    """Numbers and words by their kind, and the marks between them as they are: "2024-W07" is "9-W9"."""
    return _RUNS.sub(lambda run: unicodedata.category(run[3]) if run[3] else "A9a"[run.lastindex or 0], text)


def _marks(text: str) -> frozenset[str]:
    layout = f"\2{layout_of(text)}\3"
    return frozenset(layout[at : at + 3] for at in range(len(layout) - 2))


class Formats:
    def __init__(self, texts: Sequence[str], rng: random.Random) -> None:
        self._texts, self._rng = texts, rng
        self._marks = {text: _marks(text) for text in texts}
        self._by_mark: dict[str, list[str]] = defaultdict(list)
        for text, marks in self._marks.items():
            for mark in marks:
                self._by_mark[mark].append(text)
        categories: dict[str, list[str]] = defaultdict(list)
        for character in dict.fromkeys("".join(texts)):
            if not (character.isascii() and character.isprintable()):
                categories[unicodedata.category(character)].append(character)
        self._unusual = list(categories.values())
        self._by_literal: dict[str, list[str]] = {}
        self._offered: set[tuple[str, str]] = set()

    def like(self, text: str, literals: Sequence[str], name: str) -> str | None:
        """One that the input `name` has not had: laid out much as `text` is, or with one of the code's `literals`."""
        rng, marks = self._rng, _marks(text)
        pools = [self._by_mark[mark] for mark in sorted(marks) if mark in self._by_mark]
        if literals and (not pools or rng.random() < BY_LITERAL):
            pools = list(filter(None, map(self._containing, literals)))
        pools = pools or [list(self._texts)]
        drawn = rng.choices(pools, [len(pool) ** -0.5 * min(1, len(pool) / 4) for pool in pools], k=CONTENDERS)
        fresh = [each for each in map(rng.choice, drawn) if (name, layout_of(each)) not in self._offered]
        if not fresh:
            return None
        best = max(fresh, key=lambda each: len(marks & self._marks[each]) / len(self._marks[each]) ** 0.5)
        self._offered.add((name, layout_of(best)))
        return best

    def spliced(self, text: str, literals: Sequence[str], name: str) -> str | None:
        """`text` with a piece of a learned one: its ending from a mark that both have, or an unusual character."""
        rng = self._rng
        if self._unusual and rng.random() < UNUSUAL:
            at = rng.choice((0, len(text), rng.randint(0, len(text))))
            return text[:at] + rng.choice(rng.choice(self._unusual)) + text[at:]
        if (other := self.like(text, literals, f"part of {name}")) is None:
            return None
        cuts = [
            (i, j) for i, mark in enumerate(text) if not mark.isalnum() for j, same in enumerate(other) if mark == same
        ]
        if not cuts:
            return None
        ours, theirs = rng.choice(cuts)
        return rng.choice((text[:ours] + other[theirs:], other[:theirs] + text[ours:]))

    def _containing(self, literal: str) -> list[str]:
        if literal not in self._by_literal:
            self._by_literal[literal] = [text for text in self._texts if literal in text]
        return self._by_literal[literal]
