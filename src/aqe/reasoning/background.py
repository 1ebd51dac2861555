"""Work that a caller must not be held up by."""

import logging
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from aqe.errors import AqeError

log = logging.getLogger(__name__)

T = TypeVar("T")

_BACKLOG = 1000


class Lane:
    """Runs jobs in order on one thread. Unlike an executor's, that thread never holds up the process's exit.

    A job that fails is logged and gives None. So does one that arrives when the backlog is full.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._jobs: queue.Queue[tuple[Callable[[], Any], Future[Any]] | None] = queue.Queue(_BACKLOG)
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._overdue: Future[Any] | None = None

    @property
    def has_run(self) -> bool:
        return self._thread is not None

    def run(self, job: Callable[[], T], wait: float) -> T | None:
        """Queue `job`, and give its result if that comes within `wait` seconds.

        While an earlier job is overdue, as when the database is locked, there is no waiting at all.
        """
        future: Future[T | None] = Future()
        with self._starting:
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name=self._name, daemon=True)
                self._thread.start()
        try:
            self._jobs.put_nowait((job, future))
            if wait and (self._overdue is None or self._overdue.done()):
                return future.result(wait)
        except TimeoutError:
            self._overdue = future
        except queue.Full:
            log.warning("%s is too far behind, so an event was dropped.", self._name)
        return None

    def drain(self, wait: float) -> None:
        """Wait until the jobs queued so far are done."""
        self._overdue = None
        self.run(lambda: None, wait)

    def close(self, wait: float) -> None:
        with self._starting:
            thread, self._thread = self._thread, None
        if thread is not None and not self._jobs.full():
            self._jobs.put(None)
            thread.join(wait)

    def _work(self) -> None:
        while item := self._jobs.get():
            job, future = item
            result = None
            try:
                result = job()
            except AqeError as error:
                log.warning("%s", error)
            except Exception:
                log.exception("A job of %s failed.", self._name)
            future.set_result(result)
