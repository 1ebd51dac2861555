"""The text, numbers and patterns that a function's code, tables and docstring mention."""

import inspect
import itertools
import math
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from .introspection import owner_of
from .nodes import is_portable
from .usage import Reading

MOST, LONGEST = 250, 120
QUOTED = re.compile(r"""``?["']?([^`"'\n]{1,60})["']?``?|"([^"\n]{1,60})"|(?<!\w)'([^'\n]{1,60})'""")
LIKE_REGEX = re.compile(r"\\[dwsb]|\(\?|\[[^\]]+\][*+?{]|^\^|.\$$")


def collect(readings: list[Reading], doc: str) -> dict[str, list[Any]]:
    values: list[Any] = []
    for reading in readings:
        values += reading.constants
        owner = owner_of(reading.function)
        tables = [inspect.getattr_static(owner, name, None) for name in reading.attributes] if owner else []
        for value, use in reading.outer.values():
            holder = type(value) is ModuleType or issubclass(type(value), type)
            tables += [vars(value).get(name) for how, name in use.parts if how == "attr"] if holder else [value]
        for table in tables:
            values += itertools.islice(_flatten(table, 0), MOST // 2)
    values += ["".join(groups) for groups in QUOTED.findall(doc)]
    texts = [v.decode("latin-1") if type(v) is bytes else v for v in values if type(v) in (str, bytes)]
    patterns = [(v.pattern, v.flags) for v in values if type(v) is re.Pattern and isinstance(v.pattern, str)]
    patterns += [pattern for reading in readings for pattern in reading.patterns]
    patterns += [(text, 0) for text in texts if LIKE_REGEX.search(text)]
    numbers = [v for v in values if type(v) in (int, float) and abs(v) < 1e120 and not math.isnan(v)]
    plain = [text for text in texts if len(text) <= LONGEST and is_portable(text) and not LIKE_REGEX.search(text)]
    return {
        "texts": list(dict.fromkeys(plain))[:MOST],
        "numbers": list(dict.fromkeys(numbers))[:MOST],
        "patterns": list(dict.fromkeys(patterns))[:MOST],
    }


def _flatten(value: Any, depth: int) -> Iterator[Any]:
    if depth > 3:
        return
    if issubclass(type(value), dict):
        for part in itertools.chain(dict.keys(value), dict.values(value)):
            yield from _flatten(part, depth + 1)
    elif type(value) in (list, tuple, set, frozenset):
        for part in value if type(value) in (list, tuple) else sorted(value, key=repr):
            yield from _flatten(part, depth + 1)
    else:
        yield value
