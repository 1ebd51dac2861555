"""A caller's situation as a readable key, and how alike two keys are."""

import bisect
import hashlib
import math
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import unquote

DEFAULT_STATE = "default"

# Fractions fall into fifths and small counts stand alone. Beyond these, each bin is twice as wide as the last.
_EDGES = (0, 0.2, 0.4, 0.6, 0.8, 1, 2, 3, 4, 5, 6, 8)
_ESCAPES = str.maketrans({"%": "%25", "|": "%7C", "=": "%3D", "+": "%2B"})
_LONGEST_WORD = 80
_LONGEST_KEY = 600


def state_key(features: Mapping[str, object]) -> str:
    """For example `complexity=0.6..0.8|needs=api+sql`. Order does not matter, and numbers are binned."""
    parts = sorted(f"{_word(name)}={_value(value)}" for name, value in features.items() if value not in (None, []))
    return _shortened("|".join(parts), _LONGEST_KEY) or DEFAULT_STATE


def describe_state(key: str) -> str:
    features = _features(key)
    if not features:
        return "any task" if key == DEFAULT_STATE else key
    return ", ".join(
        f"{unquote(name.removeprefix('ctx.'))} {unquote(value.replace('..', ' to '))}"
        for name, value in features.items()
    )


def similarity(first: str, second: str) -> float:
    """From 0 to 1: the mean agreement over every feature that either state has."""
    if first == second:
        return 1.0
    ours, theirs = _features(first), _features(second)
    names = ours.keys() | theirs.keys()
    return sum(_agreement(ours.get(name), theirs.get(name)) for name in names) / len(names) if names else 0.0


def _agreement(first: str | None, second: str | None) -> float:
    if first == second:
        return 1.0
    if first is None or second is None:
        return 0.3  # A feature that one side leaves unsaid tells less against it than one that differs.
    if ".." in first and ".." in second:
        return 0.6 if set(first.split("..")) & set(second.split("..")) else 0.0
    ours, theirs = set(first.split("+")), set(second.split("+"))
    return len(ours & theirs) / len(ours | theirs)


@lru_cache(maxsize=4096)
def _features(key: str) -> Mapping[str, str]:
    return {name: value for name, equals, value in (part.partition("=") for part in key.split("|")) if equals}


def _value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _bin(value)
    if isinstance(value, list | tuple):
        return "+".join(sorted({_value(item) for item in value}))
    return _word(str(value))


def _bin(number: float) -> str:
    size = min(abs(number), 2.0**62)
    if size < _EDGES[-1]:
        above = bisect.bisect_right(_EDGES, size)
        low, high = _EDGES[above - 1], _EDGES[above]
    else:
        low = 2 ** int(math.log2(size))
        high = 2 * low
    return f"{low}..{high}" if number >= 0 else f"{-high}..{-low}"


def _word(text: str) -> str:
    return _shortened(text.strip().translate(_ESCAPES), _LONGEST_WORD)


def _shortened(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit - 9]}~{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"
