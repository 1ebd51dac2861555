"""The calendar clock: stopped for a module that reads it, and moved in the twin worker to expose any other use."""

import contextlib
import datetime
import sys
import time
from collections.abc import Iterator
from types import ModuleType
from typing import Any

# Written into the test file as it stands here, so that tests see the clock that the search saw.
HELPER = '''
def stopped(kind):
    """Stand in for `date` or `datetime`, with the clock stopped at NOW."""

    class Real(type):
        def __call__(cls, *args, **kwargs):
            return kind(*args, **kwargs)

        def __instancecheck__(cls, value):
            return isinstance(value, kind)

    class Stopped(kind, metaclass=Real):
        now = staticmethod(lambda tz=None: NOW.astimezone(tz) if tz else NOW.replace(tzinfo=None))
        utcnow = staticmethod(lambda: NOW.replace(tzinfo=None))
        today = staticmethod(lambda: kind.fromordinal(NOW.toordinal()))

    return Stopped
'''
NOW = datetime.datetime(2024, 6, 15, 12, tzinfo=datetime.timezone.utc)
SHIFT = datetime.timedelta(days=1234, hours=7, minutes=23, seconds=31)
KINDS = {"date": datetime.date, "datetime": datetime.datetime}


def places(module: ModuleType) -> dict[str, str]:
    """Where a module finds `date` and `datetime`: dotted path -> which of the two."""
    own = {f"{module.__name__}.{n}": v.__name__ for n, v in vars(module).items() if any(v is k for k in KINDS.values())}
    through_module = any(value is datetime for value in vars(module).values()) or not own
    return own | ({f"datetime.{kind}": kind for kind in KINDS} if through_module else {})


def stand_ins(where: dict[str, str], now: datetime.datetime) -> list[tuple[Any, str, Any, Any]]:
    scope: dict[str, Any] = {"NOW": now}
    exec(HELPER, scope)
    stopped = {name: scope["stopped"](kind) for name, kind in KINDS.items()}
    split = [(*path.rpartition("."), kind) for path, kind in where.items()]
    return [(sys.modules[owner], name, KINDS[kind], stopped[kind]) for owner, _, name, kind in split]


@contextlib.contextmanager
def replaced(swaps: list[tuple[Any, str, Any, Any]]) -> Iterator[None]:
    for owner, name, _, stand_in in swaps:
        setattr(owner, name, stand_in)
    try:
        yield
    finally:
        for owner, name, real, _ in swaps:
            setattr(owner, name, real)


def shifted_now() -> datetime.datetime:
    return datetime.datetime.now(NOW.tzinfo) + SHIFT


def shift_time() -> None:
    """Move `time.time`, and with it `date.today`. Call before the user's code is imported."""
    seconds, real = SHIFT.total_seconds(), time.time
    time.time = staticmethod(lambda: real() + seconds)
    time.time_ns = staticmethod(lambda: int(time.time() * 1e9))
    for name in ("localtime", "gmtime"):
        convert = getattr(time, name)
        setattr(time, name, staticmethod(lambda at=None, convert=convert: convert(time.time() if at is None else at)))
    strftime = time.strftime
    time.strftime = staticmethod(lambda text, at=None: strftime(text, at or time.localtime()))
