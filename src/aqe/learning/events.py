"""What learning announces to listeners."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from aqe.errors import InputError

log = logging.getLogger(__name__)

EventName = Literal[
    "learning:training", "learning:improvement", "learning:pattern_discovered", "learning:strategy_changed"
]


@dataclass(frozen=True)
class Event:
    name: EventName
    agent: str
    data: Mapping[str, Any]


Listener = Callable[[Event], object]


class Events:
    """Listeners run on the thread that learned, after its commit. One that fails is logged and harms nothing."""

    def __init__(self) -> None:
        self._listeners: dict[str, list[Listener]] = defaultdict(list)

    def on(self, name: EventName, listener: Listener) -> Callable[[], None]:
        """Add a listener, and return the function that removes it."""
        if name not in get_args(EventName):
            raise InputError(f"There is no event {name!r}.", f"The events are: {', '.join(get_args(EventName))}.")
        self._listeners[name].append(listener)
        return lambda: self._listeners[name].remove(listener)

    def emit(self, events: Iterable[Event]) -> None:
        for event in events:
            for listener in tuple(self._listeners[event.name]):
                try:
                    listener(event)
                except Exception:
                    log.exception("A listener for %s failed.", event.name)
