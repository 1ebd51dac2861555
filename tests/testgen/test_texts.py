"""Properties of the pieces that make and print values."""

import ast
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aqe.errors import InputError
from aqe.storage import generation
from aqe.testgen import texts
from aqe.testgen.cases import from_json
from aqe.testgen.knowledge import values_in
from aqe.testgen.python.printer import Printer
from aqe.testgen.python.worker.nodes import try_describe

ATOMS = st.sampled_from([r"\d", r"\w", r"\s", "[a-f]", "[^0-9]", "x", r"\.", "(?:ab|c)", "."])
PATTERNS = st.lists(st.tuples(ATOMS, st.sampled_from(["", "?", "*", "+", "{2,3}"])).map("".join), max_size=6).map(
    "".join
)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
VALUES = st.recursive(
    LEAVES, lambda v: st.lists(v) | st.tuples(v) | st.dictionaries(LEAVES, v) | st.sets(LEAVES), max_leaves=8
)


@given(PATTERNS, st.integers(0, 100))
def test_a_string_made_from_a_pattern_matches_it(pattern, seed):
    assert re.fullmatch(pattern, texts.matching(random.Random(seed), pattern))


@given(VALUES)
def test_a_printed_value_equals_the_original(value):
    if node := try_describe(value):
        source = Printer(None, str, str).expression(from_json(node))
        assert eval(compile(ast.parse(source, mode="eval"), "", "eval")) == value


@pytest.mark.parametrize(
    ("note", "value"),
    [
        ("valid voucher codes look like SAVE-2024-XK.", "SAVE-2024-XK"),
        ("The admin's phrase is 'open sesame', nothing else", "open sesame"),
        ("the magic word is xyzzy", "xyzzy"),
        ("An IBAN such as GB82 WEST 1234 5698 7654 32 passes", "GB82 WEST 1234 5698 7654 32"),
        ("PINs start at 48213", 48213),
    ],
)
def test_example_values_are_found_in_a_note(note, value):
    assert value in [node.label for node in values_in(note)]


@pytest.mark.parametrize(
    "value", [["form", "exit()", []], ["int", "exit()", []], ["dict", None, [["int", 1, []]]], "text"]
)
def test_an_imported_value_cannot_hold_code(app, value):
    with app.database.write() as connection, pytest.raises(InputError, match="plain data"):
        generation.import_values(connection, [{"name": "iban", "value": value}])


def test_a_pattern_that_python_warns_of_is_sampled_in_silence(recwarn):
    assert texts.matching(random.Random(0), "[[]x") == "[x"
    assert list(recwarn) == []
