"""What a function takes from outside its arguments (I/O clients, the clock, the environment), for tests to replace."""

import contextlib
import inspect
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from types import ModuleType
from typing import Any

from .hints import NO_HINT
from .introspection import plain_function
from .nodes import Node, construct, form, is_portable, named
from .remedies import HOME_FOLDER, STANDARD_INPUT
from .shapes import Shape, Shaper, choice, either, shape
from .usage import Reader, Reading
from .uses import View

IO_LIBRARY = re.compile(
    r"(requests|httpx\d?|aiohttp|urllib3|urllib\.request|http\.client|_?socket|smtplib|ftplib|imaplib|subprocess"
    r"|webbrowser|boto3|botocore|redis|psycopg2?|asyncpg|pymysql|MySQLdb|pymongo|paramiko|pika|kafka|elasticsearch"
    r"|grpc|stripe|openai|anthropic|getpass|flask|sqlalchemy\.(orm\.(session|scoping)|engine))(\.|$)"
)
IO_CALLS = {
    "time.sleep", "asyncio.tasks.sleep", "posix.system", "os.popen", "posix.kill", "shutil.which",
    "asyncio.subprocess.create_subprocess_exec", "asyncio.subprocess.create_subprocess_shell",
    "asyncio.streams.open_connection",
}  # fmt: skip
# Parts of those libraries that only hold or convert data.
HARMLESS = re.compile(
    r"Request$|Response$|URL|Timeout|Header|Retry|Adapter|Auth|Limits|Config|Dict|Jar|Completed|Blueprint|Flask"
    r"|^(inet_|[nh]to[nh]|quote|unquote|list2|abort|parse|.*2url|url2)"
)
READINGS = [("float", 1_700_000_000.0, ()), ("float", 1_700_000_001.0, ()), ("float", 1_700_090_000.0, ())]
CONSTANT: dict[str, Sequence[Node]] = {
    **dict.fromkeys(["time.time", "time.monotonic", "time.perf_counter"], READINGS),
    "random.random": [("float", share, ()) for share in (0.0, 0.5, 0.999)],
    "uuid.uuid4": [construct(named("uuid:UUID"), int=("int", 1, ()))],
}
CALENDAR = {"now", "utcnow", "today"}


class Surroundings:
    """`found` maps "attr:dotted.path" or "env:NAME" to the shape of what a test puts there."""

    def __init__(self, reader: Reader, shaper: Shaper, module: ModuleType) -> None:
        self.found: dict[str, Shape] = {}
        self._reader, self._shaper, self._module = reader, shaper, module
        self._views: dict[str, tuple[Any, list[View]]] = {}
        self._does_io: dict[Any, bool] = {}

    def of(self, readings: list[Reading]) -> list[str]:
        """The places that these functions depend on. Call `finish` after the last."""
        places = []
        for reading in readings:
            for name, use in reading.environment:
                text = self._shaper.of(str, "", View([use]), name.lower())
                self.found.setdefault(f"env:{name}", either([text, shape("none")]))
                places.append(f"env:{name}")
            if reading.function.__module__ == self._module.__name__:
                for path, value, view in self._reached(reading):
                    self._views.setdefault(path, (value, []))[1].append(view)
                    places.append(f"attr:{path}")
            if reading.options or "parse_args" in reading.attributes:
                words = [("str", word, ()) for other in readings for word in other.options]
                self.found.setdefault("attr:sys.argv", shape("argv", "program", choices=words))
                places.append("attr:sys.argv")
        return list(dict.fromkeys(places))

    def finish(self) -> None:
        for path, (value, views) in self._views.items():
            view = View(use for view in views for use in view.uses)
            self.found.setdefault(f"attr:{path}", self._replacement(path, value, view))

    def remedy(self, place: str, readings: list[Reading]) -> Shape:
        """What to put in a place that only running the code has shown to matter."""
        if place == STANDARD_INPUT:
            return shape("typing")
        if place == HOME_FOLDER:
            return choice(form("str({0})", ("fixture", "tmp_path", ())))
        name = place.rpartition(".")[2]
        uses = [use for reading in readings for called, use in reading.calls if called == name]
        # Not autospecced: on a class, that would bind, and so be handed `self`.
        return self._shaper.recorder(View(uses), NO_HINT, "", 0)

    def _replacement(self, path: str, value: Any, view: View) -> Shape:
        if path == "sys.argv":
            return shape("argv", "program")
        if _is_proxy(value):  # such as Flask's `request` and `session`
            is_mapping = all(hasattr(dict, name) for name in view.names("attr"))
            return self._shaper.of(dict, "", view) if is_mapping else self._shaper.mock(view, None)
        if type(value) is bool:
            return choice(("bool", not value, ())) | {"chance": 0.3}
        if self._is_location(value):
            return shape("path", "str" if isinstance(value, str) else "Path", chance=0.6)
        if values := CONSTANT.get(_origin(value)):
            return choice(*(form("lambda: {0}", value) for value in values))
        if inspect.isroutine(value) or isinstance(value, type | staticmethod):
            module, _, name = path.rpartition(".")
            own = module == self._module.__name__ and not self._reader.is_ours(value) and inspect.isfunction(value)
            spec = f"{value.__module__}:{value.__name__}" if own else f"{module}:{name}"
            return self._shaper.mock(view, value, spec_name=spec)
        return self._shaper.mock(view, None if hasattr(type(value), "__getattr__") else type(value))

    def _reached(self, reading: Reading) -> Iterator[tuple[str, Any, View]]:
        scope = reading.function.__globals__
        for name, (value, use) in [item for item in reading.outer.items() if not item[0].startswith("__")]:
            # A function's own import finds the thing in its home; a built-in is in `builtins`.
            with contextlib.suppress(Exception):  # proxies raise when they are looked at
                home = scope["__name__"] if name in scope else getattr(value, "__module__", None) or "builtins"
                yield from list(self._below(f"{home}.{name}", value, View([use])))

    def _below(self, path: str, value: Any, view: View) -> Iterator[tuple[str, Any, View]]:
        if type(value) is ModuleType:
            home = "os" if value.__name__ == "posix" else value.__name__
            for name in view.names("attr"):
                if (home, name) == ("sys", "argv"):
                    yield "sys.argv", None, view
                elif (member := getattr(value, name, NO_HINT)) is not NO_HINT:
                    yield from self._below(f"{home}.{name}", member, view.part("attr", name))
        elif (
            _is_proxy(value)
            or self._is_location(value)
            or (type(value) is bool and "tested" in view.kinds)
            or ((view.names("result") or view.names("attr")) and self._is_external(value, bool(view.names("result"))))
        ):
            yield path, value, view

    @staticmethod
    def _is_location(value: Any) -> bool:
        """A constant that says where the program keeps its files."""
        return issubclass(type(value), PurePath) or (type(value) is str and not is_portable(value))

    def _is_external(self, value: Any, called: bool) -> bool:
        routine = inspect.isroutine(value) or type(value) is staticmethod or issubclass(type(value), type)
        thing = value if routine else type(value)
        if _origin(value) in CONSTANT or _origin(value) in IO_CALLS:
            return True
        if (isinstance(thing, type) and issubclass(thing, BaseException)) or (routine and not called):
            return False
        if IO_LIBRARY.match(str(thing.__module__)):
            return not HARMLESS.search(thing.__name__) and not isinstance(value, int)
        if not self._reader.is_ours(thing) or (routine and thing.__module__ == self._module.__name__):
            return False
        return self._uses_io(thing)

    def _uses_io(self, thing: Any) -> bool:
        """Whether a function or class elsewhere in the package reaches the outside world."""
        if thing not in self._does_io:
            self._does_io[thing] = False
            members = vars(thing).values() if isinstance(thing, type) else [thing]
            readings = [self._reader.read(f) for f in map(plain_function, members) if f]
            self._does_io[thing] = any(
                any(
                    _origin(value) not in CONSTANT and not isinstance(value, bool | str | PurePath | None)
                    for _, value, _ in self._reached(reading)
                )
                or "sqlite3" in reading.outer
                or any(self._uses_io(callee) for callee in reading.callees)
                for reading in readings
            )
        return self._does_io[thing]


def _is_proxy(value: Any) -> bool:
    return type(value).__name__ == "LocalProxy"


def _origin(value: Any) -> str:
    if _is_proxy(value) or (not inspect.isroutine(value) and type(value) is not staticmethod):
        return ""
    owner = getattr(value, "__module__", None) or type(getattr(value, "__self__", None)).__module__
    return f"{owner}.{getattr(value, '__name__', '')}"
