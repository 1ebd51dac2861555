"""What kind of fault an error is, apart from the names and values of the place where it struck."""

import ast
import functools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aqe.storage.terms import overlap, terms_of

_TYPE_NAMES = frozenset(
    """NoneType None str int float bool bytes list dict set tuple coroutine generator function method
    builtin_function_or_method undefined null Promise Decimal decimal.Decimal datetime date datetime.date
    datetime.datetime""".split()  # noqa: SIM905
)
_QUOTED = re.compile(r"""(?<![A-Za-z])b?(['"`])(.*?)\1""")
_PARTICULAR = re.compile(
    r"""\S*[/\\]\S+ | <[^<>]*\ at\ 0x\w+> | \[[^\[\]]*\] | \{[^{}]*\}  # A path, an object, a collection.
    | [\w$.]+(?=\(|\ is\ not\ (?:defined|a\ |iterable))                 # What was called or looked up.
    | [\w$]+(?:\.[\w$]+)+ | \w*[\d_]\w* | \b[a-z]+[A-Z]\w*""",
    re.VERBOSE,
)
_ERROR_NAME = re.compile(r"(?:[\w.]+\.)?(\w*(?:Error|Exception|Warning|Failed))\b:? ?")
_PYTHON_COMPARISON = re.compile(r"(?:assert (.+?) (==|is) (.+)|(.+?) (!=) (.+))")
_JEST_COMPARISON = re.compile(r"Expected[\w ]{0,12}: (.+?) Received[\w ]{0,12}: (.+)")
_VITEST_COMPARISON = re.compile(r"expected (.+?) to (?:be|(?:deeply |strictly )?equal) (.+?)(?: // .*)?$")
_JS_VALUES = {"null": None, "true": True, "false": False}
_KIND_WORDS = 12

PLAIN_ASSERTION = "assertion"
"""The kind of a failed assertion whose values say nothing of its cause. Two of them are rarely the same fault."""


@dataclass(frozen=True)
class Fault:
    """One failure, as a test runner or a command reported it."""

    message: str
    test: str = ""
    """The test's id, or its file if that could not be loaded. Empty for a command that is not a test run."""
    trace: str = ""

    @property
    def kind(self) -> str:
        return kind_of(self.message)

    def likeness(self, other: "Fault") -> float:
        """From 0 to 1, by the words of the message and, less, of the code around it."""
        by_message = overlap(set(terms_of(self.message)), set(terms_of(other.message)))
        by_place = overlap(*(set(terms_of(f"{each.test} {each.trace}")) for each in (self, other)))
        return 0.6 * by_message + 0.4 * by_place


def fault_of(metadata: Mapping[str, Any] | None) -> Fault | None:
    """The fault that a lesson is about. Other memories have none."""
    match (metadata or {}).get("fault"):
        case {"message": str(message), "test": str(test), "trace": str(trace)}:
            return Fault(message, test, trace)
    return None


@functools.lru_cache(1024)
def kind_of(message: str) -> str:
    """`KeyError: 'email'` and `KeyError: 'phone'` are one kind. So are any two results that are off by one."""
    message = " ".join(message[:600].split())
    named = _ERROR_NAME.match(message)
    name, rest = (named[1], message[named.end() :]) if named else ("", message)
    if name == "AssertionError" or rest.startswith(("assert ", "expect(")):
        if (values := _compared(rest)) is not None:
            contrast = _contrast(*values)
            return f"{PLAIN_ASSERTION}: {contrast}" if contrast else PLAIN_ASSERTION
        if not rest or rest.startswith(("assert ", "expected ")) or re.match(r"expect\(\w+\)\.to(Be|\w*Equal)", rest):
            return PLAIN_ASSERTION
        if matcher := re.match(r"expect\(.*?\)((?:\.\w+)+)", rest):
            return f"{PLAIN_ASSERTION}: {matcher[1][1:]}"
    rest = re.sub(r"\. Did you (mean|forget).*| \(.*\.py, line \d+\)", "", rest)
    rest = _QUOTED.sub(lambda match: _kept_if_general(match[2]), rest)
    words = re.findall(r"[^\W\d_]+", _PARTICULAR.sub(" ", rest))
    return " ".join([f"{name}:" if name else "", *words[:_KIND_WORDS]]).strip().casefold()[:200]


def _kept_if_general(quoted: str) -> str:
    return quoted.replace("_", " ").replace(".", " ") if quoted in _TYPE_NAMES else ""


def _compared(assertion: str) -> tuple[str, str] | None:
    """The actual and the expected value of a failed comparison, as printed."""
    if match := _JEST_COMPARISON.search(assertion):
        return match[2], match[1]
    if match := _VITEST_COMPARISON.match(assertion):
        return match[1], match[2]
    if match := _PYTHON_COMPARISON.fullmatch(assertion):
        return (match[1], match[3]) if match[2] else (match[4], match[6])
    return None


def _contrast(actual_text: str, expected_text: str) -> str | None:
    """How two values differ, where that hints at a cause."""
    for marker in ("<coroutine", "<generator", "<bound method", "<function", "<map", "Promise", "[Function", "NaN"):
        if actual_text.startswith(marker):
            return f"got {marker.lstrip('<[').lower()}"
    if "[object " in actual_text:
        return "promise in text" if "[object Promise]" in actual_text else "object in text"
    if actual_text in ("None", "undefined", "null"):
        return f"got {actual_text.lower()}"
    if "serializes to the same string" in actual_text:
        return "equal but not identical"
    try:
        actual, expected = _value(actual_text), _value(expected_text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    if isinstance(actual, bool) or isinstance(expected, bool):
        return None
    if isinstance(actual, int | float) and isinstance(expected, int | float):
        return _contrast_numbers(actual, expected) if max(abs(actual), abs(expected)) < 1e300 else None
    if type(actual) is not type(expected):
        return f"got {type(actual).__name__} for {type(expected).__name__}"
    if isinstance(actual, str):
        if actual.casefold() == expected.casefold():
            return "letter case"
        return "white space" if actual.split() == expected.split() else None
    if isinstance(actual, list | tuple):
        if sorted(map(repr, actual)) == sorted(map(repr, expected)):
            return "order"
        if expected and len(actual) > len(expected) and actual[-len(expected) :] == expected:
            return "earlier items left over"
        return "one item short" if len(expected) - len(actual) == 1 and all(x in expected for x in actual) else None
    return None


def _contrast_numbers(actual: float, expected: float) -> str | None:
    if math.isclose(actual, expected, rel_tol=1e-6):
        return "rounding error"
    if actual == -expected:
        return "sign"
    if isinstance(actual, int) and isinstance(expected, int) and abs(actual - expected) == 1:
        return "off by one"
    if actual == math.floor(expected):
        return "fraction lost"
    for factor in (60, 100, 1000, 1024):
        if math.isclose(actual * factor, expected) or math.isclose(actual, expected * factor):
            return f"factor of {factor}"
    return None


def _value(text: str) -> Any:
    return _JS_VALUES[text] if text in _JS_VALUES else ast.literal_eval(text)
