"""What the condition of a branch is about, apart from the names that its module uses."""

import functools
import re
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
_TESTS = re.compile(
    r"\b(is not None|is None|is called|has items|runs to its end|null|undefined|not in|in|and|or|len|length|callable"
    r"|is[a-zA-Z]{3,12}(?=\()|hasattr|(?:starts|ends)[wW]ith|(?:Type|Value|Key|Index|Attribute|Overflow|OS|Unicode\w*)Error)\b"
    r"|([=!]=|[<>])(?:=?( 0\b)?)"
)


class Condition(NamedTuple):
    """`form` is the first tests that it makes, such as "not len >". `names` are all its words."""

    text: str
    kind: str
    form: str
    names: frozenset[str]


@functools.lru_cache(maxsize=4096)
def read_condition(text: str) -> Condition:
    kind = next(kind for kind, pattern in KINDS.items() if re.search(pattern, text))
    negations = re.match(r"(?:not \(?|!\(?)*", text)
    assert negations is not None
    is_negated = len(re.findall("not|!", negations[0])) % 2
    tests = ["".join(groups) for groups in _TESTS.findall(text)][:2]
    form = " ".join(["not"] * is_negated + (tests or ["true"]))
    return Condition(text, kind, form, frozenset(word.strip("_") for word in re.findall(r"\w+", text)))
