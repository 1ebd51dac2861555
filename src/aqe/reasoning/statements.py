"""Whether two texts say the same thing, or opposite things. Vectors cannot tell: both pairs look alike to them."""

import functools
import itertools
import re
from collections import Counter
from typing import Literal

from aqe.storage.memories import DISTILLED, Memory
from aqe.storage.terms import stem

Relation = Literal["same", "contradicts"] | None

_TOKEN = re.compile(r"(?<![\w-])-{0,2}\w+(?:[./@'-]\w+)*[+#%]*|[<>=]=?|!=|!(?=\w)|[^\w\s.,;!?'\"`()\[\]-]")
_NEGATED = re.compile(r"\b(?:can't|cannot|won't|no longer|stop(?= \w+ing\b))|n't\b|(?<=\bdo)nt\b")
_NEGATIONS = frozenset({"not", "never", "no", "avoid"})
_MAY_NEGATE = re.compile(r"\b(?:not?s?\b|never|avoid|cannot|stop|dont)|n['\u2019]t")
_FILLERS = frozenset({"an", "the", "your", "our", "we", "you", "please", "always", "should", "must", "do", "does"})
_WEAK = frozenset({"a", "to", "for", "of", "in", "that", "is", "are", "be", "it", "its", ":"})
# What follows one of these is what a statement says, and not what it is about...
_BEFORE_VALUE = frozenset(
    map(
        stem,
        """is are be was to at on after within every = == : use prefer set run need require take default expire listen
        return allow wait retry keep pin accept support has""".split(),  # noqa: SIM905
    )
)
# ...until one of these begins a qualifier, as in "is 30 for the billing service".
_BEFORE_QUALIFIER = frozenset({"for", "in", "of", "when", "if", "from", "with", "under"})
_UNDOING = re.compile(r"\b(?:any ?more|now|instead)\b")
_REASON = re.compile(r"[;:,.] |\b(?:because|since)\b| - ")
_OPPOSITES = ({"enabl", "disabl"}, {"true", "fals"}, {"on", "off"}, {"allow", "forbid"}, {"includ", "exclud"})
_LONGEST_VALUE = 3
_LONG_TEXT = 20


def relate(first: Memory, second: Memory) -> Relation:
    """Compare two memories. Those in different domains, or of different agents, have no bearing on each other."""
    if (first.domain, first.agent_id, first.framework) != (second.domain, second.agent_id, second.framework):
        return None
    parts = [
        compare(one, other) if one and other else "same"
        for one, other in ((first.title, second.title), (first.description, second.description))
    ]
    if first.type == second.type == DISTILLED:
        parts[1] = "same"  # It tells where the lesson was learned, which is no part of what it says.
    content = compare(first.pattern, second.pattern)
    if content == "same":
        return "same" if parts == ["same", "same"] else None
    return content if parts[0] else None


def compare(first: str, second: str) -> Relation:
    # Either may go on to give its reason.
    claims = [_REASON.split(text, maxsplit=1)[0] for text in (first, second)]
    if _may_relate(first, second):
        one, other = _tokens(first), _tokens(second)
        if one and _same_words(one, other):
            return "same"
        if _negates(first, second) or _changes_value(one, other):
            return "contradicts"
    return "contradicts" if _may_relate(*claims) and _negates(*claims) else None


def _may_relate(first: str, second: str) -> bool:
    """A quick look: long texts that share under half of their words are too unlike for a close reading."""
    one, other = _words(first), _words(second)
    most = max(len(one), len(other))
    return most < _LONG_TEXT or 2 * len(one & other) >= most


@functools.lru_cache(32)
def _words(text: str) -> frozenset[str]:
    return frozenset(text.lower().split())


@functools.lru_cache(512)  # Each text is compared with several neighbours, in several ways.
def _tokens(text: str) -> list[str]:
    """Words by their stems, and names, numbers and operators as written. Do not change the list."""
    tokens = _TOKEN.findall(_NEGATED.sub(" not ", _lower_words(text.replace("\u2019", "'"))))
    return [stem(token) if token.isalpha() and token.islower() else token for token in tokens if token not in _FILLERS]


def _lower_words(text: str) -> str:
    """Lower the capital that begins a word, and leave `A`, `URL` and `userId` alone."""
    return re.sub(r"\b(?:[A-Z][a-z]+|NOT|NEVER|ALWAYS|DO|DON'T)\b|^A\b", lambda word: word[0].lower(), text)


def _same_words(one: list[str], other: list[str]) -> bool:
    """The same words in the same order, or with one clause moved. "A before B" is not "B before A"."""
    if one == other:
        return True
    one, other = ([token for token in tokens if token not in _WEAK] for tokens in (one, other))
    if Counter(one) != Counter(other) or len(one) < 3:
        return False
    moved = Counter(itertools.pairwise(one)) - Counter(itertools.pairwise(other))
    return not moved or (moved.total() == 1 and not _NEGATIONS.intersection(one))


def _negates(first: str, second: str) -> bool:
    """Whether one is the other with a negation."""
    if not _MAY_NEGATE.search(f"{first} {second}".lower()):
        return False
    both = [_tokens(_UNDOING.sub("", text)) for text in (first, second)]
    counts = [sum(token in _NEGATIONS for token in tokens) for tokens in both]
    if abs(counts[0] - counts[1]) != 1:
        return False
    one, other = (
        [token for token in tokens if token not in _NEGATIONS and token not in ("use", "can", "will")]
        for tokens in both
    )
    return bool(one) and _same_words(one, other)


def _changes_value(one: list[str], other: list[str]) -> bool:
    """Whether the two differ in one short stretch, and that stretch is what they say of their subject."""
    one, other = ([token for token in tokens if token != "now"] for tokens in (one, other))
    start = _shared_length(one, other)
    end = _shared_length(one[start:][::-1], other[start:][::-1])
    was, now = one[start : len(one) - end], other[start : len(other) - end]
    if not (0 < len(was) <= _LONGEST_VALUE and 0 < len(now) <= _LONGEST_VALUE) or start + end < 2:
        return False
    if {*was, *now} in _OPPOSITES:
        return True
    is_figure = all(any(character.isdigit() for character in "".join(side)) for side in (was, now))
    if not is_figure and (len(was) > 1 or len(now) > 1):
        return False
    # A figure may stand a word or two after its verb ("listens on port 80"). Any other word must follow at once.
    for token in reversed(one[max(0, start - (3 if is_figure else 1)) : start]):
        if token in _BEFORE_QUALIFIER:
            return is_figure and token == one[start - 1]
        if token in _BEFORE_VALUE:
            return is_figure or token not in ("to", "on", "at", ":")
    return False


def _shared_length(one: list[str], other: list[str]) -> int:
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))
