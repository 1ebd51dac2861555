"""The terms under which a text is indexed and searched.

They are made here and not by the database, so that both engines rank alike, and so that a query reaches the
database only as plain words: no quote or operator of the user's can be read as syntax.
"""

import functools
import math
import re
import threading
import unicodedata
from collections.abc import Set

import Stemmer

from aqe.embedding.gist import STOP_WORDS

_LONGEST = 40
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"  # With Indic vowel signs, which `\w` leaves out.
_TOKEN = re.compile(rf"[{_UNSPACED}]+|\d+(?:\.\d+)+|{_LETTER}+|[\u2600-\u27bf\U0001f300-\U0001faff]")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_PART = re.compile(r"[A-Z]{2,}(?![a-z])\d*|[A-Z]?[^\WA-Z_]+|[A-Z]\d*")
_ACCENT = re.compile("[\u0300-\u036f]")

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()  # The stemmer keeps its place in the word on itself.


def terms_of(text: str) -> list[str]:
    """Stemmed words in order. An identifier counts whole and by its parts; unspaced scripts count in pairs."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return [term for token in _TOKEN.findall(text) for term in _terms_of_token(token)]


@functools.lru_cache(20_000)
def stem(word: str) -> str:
    with _stemming:
        return str(_stemmer.stemWord(word)) if len(word) <= _LONGEST else word


def overlap(first: Set[str], second: Set[str]) -> float:
    """The cosine of two sets of terms."""
    return len(first & second) / math.sqrt(len(first) * len(second)) if first and second else 0.0


@functools.lru_cache(50_000)
def _terms_of_token(token: str) -> tuple[str, ...]:
    if _IS_UNSPACED.match(token):
        return (*token, *(token[start : start + 2] for start in range(len(token) - 1)))
    if "." in token:
        return (token.replace(".", "_")[:_LONGEST],)
    parts = _PART.findall(token)
    words = [token.replace("_", ""), *parts] if len(parts) > 1 else parts or [token.replace("_", "")]
    folded = (word.casefold()[:_LONGEST] for word in words)
    return tuple(stem(word) for word in folded if word and word not in STOP_WORDS)
