"""The caller's hold on long work: cancellation in, progress out."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from aqe.errors import CancelledError


@dataclass(frozen=True)
class Control:
    """Made for each call by the way in. Long work calls `check` or `progress` often."""

    on_progress: Callable[[float, float | None, str], None] | None = None
    cancelled: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        """Raise `CancelledError` if the caller has given up."""
        if self.cancelled.is_set():
            raise CancelledError

    def progress(self, done: float, total: float | None, message: str) -> None:
        self.check()
        if self.on_progress:
            self.on_progress(done, total, message)

    def quiet(self) -> "Control":
        """The same cancellation without progress, for one part of a larger job."""
        return Control(cancelled=self.cancelled)
