"""Making and changing strings: from regular expressions, from the code's own fragments, and by small edits."""

import functools
import importlib
import random
import re
import string
import warnings
from collections.abc import Sequence
from typing import Any

WORDS = ("a", "abc", "hello", "Hello World", "b", "x", "name", "foo_bar", "FooBar", "two words", "a,b", "a.b", "a-b")
NUMERALS = ("0", "1", "2", "10", "42", "-1", "1.5", "007", "1000")
ANSWERS = ("y", "n", "yes", "no", "1", "2", "", "q")
EDGES = (
    "", "", " ", "  a  ", "\n", "a\nb", "\t", "0", "-", "_", ".", "/", "\\", "'", '"', "%", "{", "}", "é", "日本",
    "A", "Z", "z", "9", "None", "true", "1e3", "a" * 20, "a" * 70,
)  # fmt: skip
CONTENTS = (
    "text\n",
    "",
    "a,b\n1,2\n",
    '{"a": 1}',
    "[1, 2]",
    "key=value\n",
    "[section]\nkey = 1\n",
    "one\ntwo\n\n# note\n",
)
ALPHABET = string.ascii_letters + string.digits + string.punctuation + "   \n"
# Everyday values by a word of the parameter's name. What a project's own validation wants is learned.
BY_NAME = {
    "email": ("ada@example.com",),
    "url uri link endpoint href": ("https://example.com/a?b=1", "http://example.com"),
    "host hostname domain": ("example.com", "localhost"),
    "ip address addr": ("192.0.2.1",),
    "name user username author": ("Ada", "ada"),
    "date day": ("2024-06-15",),
    "time timestamp": ("12:30", "2024-06-15T12:30:00"),
    "version": ("1.2.3",),
    "encoding charset": ("utf-8", "ascii"),
    "format fmt": ("%s", "{}", "%.2f"),
    "sep separator delimiter": (",", "-", " "),
    "path filename file": ("a/b.txt", "notes.txt"),
    "json body payload": ('{"a": 1}', "[]"),
    "method": ("GET", "POST"),
    "algo algorithm digest": ("sha256", "md5"),
    "currency": ("USD", "EUR"),
    "locale": ("en-US", "de-DE"),
    "timezone tz zone": ("UTC", "Europe/Paris"),
    "color colour": ("#ff8800", "#abc"),
    "password": ("Passw0rd!", "secret"),
}
_BY_WORD = {word: values for words, values in BY_NAME.items() for word in words.split()}
_parser = importlib.import_module("re._parser")  # private, but the only parser that agrees with `re`
_PLACEHOLDER = re.compile(r"%(\(\w+\))?[-+ #0-9.]*[sdrfxi]|\{[^{}]*\}")
_CATEGORIES = {
    "CATEGORY_DIGIT": string.digits, "CATEGORY_NOT_DIGIT": "ab -", "CATEGORY_SPACE": "   \t\n",
    "CATEGORY_NOT_SPACE": "ab1.", "CATEGORY_WORD": "abcXYZ019_", "CATEGORY_NOT_WORD": " -.!",
}  # fmt: skip


def usual(name: str) -> Sequence[str]:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower().split("_")
    return next((_BY_WORD[word] for word in reversed(words) if word in _BY_WORD), ())


def fragment(rng: random.Random, known: Sequence[str]) -> str:
    roll = rng.random()
    if known and roll < 0.65:
        return rng.choice(known)
    return rng.choice(WORDS[:6] if roll < 0.8 else NUMERALS if roll < 0.92 else ALPHABET)


def joined(rng: random.Random, known: Sequence[str]) -> str:
    """A few fragments in a row, or around one separator."""
    count, roll = rng.choice((1, 1, 1, 2, 2, 3, 3, 4, 6)), rng.random()
    if roll < 0.25:
        return fragment(rng, known).join(rng.choice((*WORDS[:5], *NUMERALS[:4])) for _ in range(max(2, count)))
    if roll < 0.35:
        edge = fragment(rng, known)
        return edge + fragment(rng, ()) + {"(": ")", "[": "]", "{": "}", "<": ">"}.get(edge, edge)
    return "".join(fragment(rng, known) for _ in range(count))


def table(rng: random.Random, known: Sequence[str]) -> str:
    """CSV whose header has the words that the code mentions, since some of them name its columns."""
    header = [word for word in known if word.isidentifier()][:8] or ["a"]
    rows = [[fragment(rng, header) for _ in header] for _ in range(rng.choice((1, 1, 2)))]
    return "".join(",".join(row) + "\n" for row in (header, *rows))


def settings(rng: random.Random, known: Sequence[str]) -> str:
    """An INI file whose sections and keys are words that the code mentions."""
    words = [word for word in known if word.isidentifier()] or ["a"]
    sections = rng.sample(words, min(len(words), 3))
    sections = list(dict.fromkeys([*words[:2], *sections]))
    lines = []
    for section in sections:
        keys = rng.sample(words, rng.randint(1, min(len(words), 8)))
        lines += [f"[{section}]", *(f"{key} = {rng.choice((*sections, '1', 'true', 'a'))}" for key in keys)]
    return "\n".join(lines) + "\n"


def filled(rng: random.Random, template: str) -> str:
    return _PLACEHOLDER.sub(lambda _: fragment(rng, ()), template)


def is_template(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text))


def changed(rng: random.Random, text: str, known: Sequence[str]) -> str:
    start = rng.choice((0, len(text), rng.randint(0, len(text)), rng.randint(0, len(text))))
    end = min(len(text), start + rng.choice((1, 1, 2, 4)))
    match rng.randrange(10):
        case 0 | 1 | 2:
            return text[:start] + fragment(rng, known) + text[start:]
        case 3:
            return text[:start] + text[end:] if start < len(text) else text[: rng.randint(0, len(text))]
        case 4:
            return text[:start] + fragment(rng, known) + text[end:]
        case 5:
            return text[:end] + text[start:] if start < len(text) else text + rng.choice(("", " ", "\n", ",")) + text
        case 6:
            return rng.choice((str.upper, str.lower, str.title, str.swapcase))(text)
        case 7 if words := list(re.finditer(r"\d+|[A-Za-z]+", text)):
            word = rng.choice(words)
            return (
                text[: word.start()]
                + (rng.choice(NUMERALS) if word[0].isdigit() else fragment(rng, known))
                + text[word.end() :]
            )
    return with_one_character_changed(rng, text)


def with_one_character_changed(rng: random.Random, text: str) -> str:
    """Usually within its class, which keeps a format intact while a checksum or a range is searched."""
    at = rng.choice((len(text) - 1, rng.randrange(len(text)), rng.randrange(len(text)))) if text else 0
    classes = [c for c in (string.digits, string.ascii_uppercase, string.ascii_lowercase) if text[at : at + 1] in c]
    return text[:at] + rng.choice(classes[0] if classes and rng.random() < 0.7 else ALPHABET) + text[at + 1 :]


def resized(rng: random.Random, text: str, length: int) -> str:
    filler = rng.choice((text or "a", text[-1:] or "1", "0", "A"))
    return (text + filler * length)[:length]


def matching(rng: random.Random, pattern: str, flags: int = 0) -> str:
    """A short string that the pattern is likely to match. Look-arounds are not honoured."""
    return _sample(rng, _parsed(pattern, flags), {})[:300]


@functools.lru_cache(maxsize=1024)
def _parsed(pattern: str, flags: int) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # they are about the project's pattern, but would point here
            return _parser.parse(pattern, flags)
    except (re.error, OverflowError, RecursionError):
        return []


def _sample(rng: random.Random, items: Any, groups: dict[int, str]) -> str:
    made = []
    for code, value in items:
        match str(code):
            case "LITERAL":
                made.append(chr(value))
            case "ANY" | "NOT_LITERAL":
                made.append(rng.choice([c for c in "abx1 " if ord(c) != value]))
            case "IN":
                made.append(_member(rng, value))
            case "BRANCH":
                made.append(_sample(rng, rng.choice(value[1]), groups))
            case "SUBPATTERN":
                made.append(text := _sample(rng, value[-1], groups))
                groups[value[0]] = text
            case "ATOMIC_GROUP":
                made.append(_sample(rng, value, groups))
            case "GROUPREF":
                made.append(groups.get(value, ""))
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, repeated = value
                count = min(most, least + rng.choice((0, 0, 1, 1, 2, 3)), 300)
                made += [_sample(rng, repeated, groups) for _ in range(count)]
    return "".join(made)


def _member(rng: random.Random, members: Any) -> str:
    def characters(code: Any, value: Any) -> str:
        if str(code) == "RANGE":
            return chr(value[0]) + chr(value[1]) + "".join(map(chr, range(value[0], min(value[1], value[0] + 95))))
        return chr(value) if str(code) == "LITERAL" else _CATEGORIES.get(str(value), "")

    if str(members[0][0]) == "NEGATE":
        excluded = "".join(characters(*member) for member in members[1:])
        return rng.choice([c for c in "abXY01 -._/é" if c not in excluded] or "~")
    return rng.choice(characters(*rng.choice(members)) or "a")
