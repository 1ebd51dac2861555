"""What the model reads of a text. Its time grows with every token, and most of a long text adds no meaning."""

import math
import re
from typing import NamedTuple

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be been before being both but by can could did do does
    doing for from had has have having he her here him his how i if in into is it its just let ll m me might more most
    must my of on once only onto or other our over own please re s same shall she should so some such t than that the
    their them then there these they this those through to too until us ve very was we were what when where which
    while who whom why will with would you your""".split()  # noqa: SIM905
)

PIECE_TOKENS = 48
_LONGEST_WHOLE, _CHARACTERS_PER_PIECE, _MOST_PIECES = 200, 1000, 4
_OPENING = re.compile(r"[^\n]{1,200}(?=\n)|[^\n]{12,200}?[.!?](?= [A-Z])")
# A word, or a part of an identifier. Whatever is not ASCII counts as a letter.
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z]?[^\x00-`{-\x7f\s]+")


class Gist(NamedTuple):
    """Of the opening and then the rest, the model reads up to `tokens`."""

    opening: str
    rest: str
    tokens: int


def opening_of(text: str) -> str:
    """The first line or sentence, which in notes, reports and errors usually names the subject."""
    match = _OPENING.match(text.strip())
    return match[0].strip() if match else ""


def gist_of(text: str) -> Gist:
    """A short text as it is. Of a longer one, each telling word once: full text has the numbers and the rest."""
    text = text.strip()[: _CHARACTERS_PER_PIECE * _MOST_PIECES]
    opening = opening_of(text)
    rest = text.removeprefix(opening)
    if len(text) > _LONGEST_WHOLE:
        said = STOP_WORDS.union(map(str.lower, _WORD.findall(opening)))
        words = [word for word in dict.fromkeys(map(str.lower, _WORD.findall(rest))) if word[1:] and word not in said]
        tokens = PIECE_TOKENS * math.ceil(len(text) / _CHARACTERS_PER_PIECE)
        return Gist(opening, " ".join(words[:tokens]) or rest, tokens)
    return Gist(opening, rest, PIECE_TOKENS * _MOST_PIECES)
