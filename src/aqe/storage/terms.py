"""The terms under which a text is indexed and searched."""

import math
import re
from collections.abc import Set

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")


def terms_of(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]


def overlap(first: Set[str], second: Set[str]) -> float:
    """The cosine of two sets of terms."""
    return len(first & second) / math.sqrt(len(first) * len(second)) if first and second else 0.0
