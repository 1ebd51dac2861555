"""What the condition of a branch is about, apart from the names that its module uses."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

# The first that matches counts.
KINDS = {
    "type check": r"isinstance|instanceof|\btype(of\b|\()|__class__|callable|hasattr|isArray|(Type|Attribute)Error",
    "error": r" is raised$",
    "loop": r"has items$|^the loop|^this line|^$",
    "text match": r"""['"]|\bin\b|match|search""",
    "comparison": r"[<>]|[=!]=",
    "flag": r"",
}
_QUOTED = re.compile(r"""(['"`])(?:\\.|(?!\1).)*+(?:\1|$)""")
_CONJUNCTION = re.compile(r" (?:and|or|&&|\|\|) ")
_NEGATION = re.compile(r"\bnot \(?|!")
_CUE = re.compile(r"""'[^']*'|"[^"]*"|\w+|[<>]=?|=""")
_NO_CUES = ("", "self", "is", "this", "line", "reached")
_VARIABLE = re.compile(
    r"""(?<![\w'"])(?!(?:is|in|has|items|raised|str|int|float|bool|bytes|list|dict|tuple|set|null|undefined|typeof)\b)"""
    r"(?:[a-z_]\w*\.)*[a-z_]\w*(?![\w(.])"
)


class Condition(NamedTuple):
    """`names` are all its words, and `quoted` the texts in it.

    `cues` are each clause's outline and words, with its sign: "not _ is None", "not x" and "not None".
    """

    text: str
    kind: str
    names: frozenset[str]
    quoted: tuple[str, ...]
    cues: tuple[str, ...]

    def mentions(self, name: str) -> bool:
        """Whether it has an input's name, perhaps as an attribute: `self._limit` for `limit`."""
        return name != "self" and name.strip("_") in self.names


@functools.lru_cache(maxsize=4096)
def read_condition(text: str) -> Condition:
    kind = next(kind for kind, pattern in KINDS.items() if re.search(pattern, text))
    negations = re.match(r"(?:not \(?|!\(?)*", text)
    assert negations is not None
    is_negated = len(re.findall("not|!", negations[0])) % 2
    names = frozenset(word.strip("_") for word in re.findall(r"\w+", text)) - {""}
    quoted = tuple(found[0][1:-1] for found in _QUOTED.finditer(text))
    cues = tuple(dict.fromkeys(_cues(text[negations.end() :][:300], is_negated)))
    return Condition(text, kind, names, quoted, cues)


def _cues(text: str, is_negated: int) -> Iterator[str]:
    text = _QUOTED.sub(lambda quoted: "'…'" if quoted[0][5:] else quoted[0], text)  # a long one may be a secret
    for clause in _CONJUNCTION.split(text)[:3]:
        bare, negations = _NEGATION.subn("", clause)
        bare, sign = re.sub("=+", "=", bare), "not " * ((is_negated + negations) % 2)
        outline = re.sub(r"\d\d+", "99", re.sub(r"[()\s]+", " ", _VARIABLE.sub("_", bare)).strip())
        yield from (sign + cue[:60] for cue in (outline, *_CUE.findall(bare)[:8]) if cue not in _NO_CUES)
