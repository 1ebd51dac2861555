"""The embedder: loads its model once, in the background, and lets callers go on without it."""

import atexit
import functools
import logging
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future

from aqe.embedding.models import DEFAULT_MODEL, Model, Vectors, locate
from aqe.errors import UnavailableError

log = logging.getLogger(__name__)

LOAD_WAIT_SECONDS = 45.0
"""How long a call waits for the first download before it goes on without vectors."""

_RETRY_SECONDS = 60.0


class Embedder:
    """Makes vectors of length 1, so that a dot product is a cosine. `name` is recorded with each stored vector."""

    def __init__(self, model: str = DEFAULT_MODEL, cache_size: int = 1000) -> None:
        self.name = model
        self._model: Model | None = None
        self._failure: UnavailableError | None = None
        self._attempted_at: float | None = None
        self._settled = threading.Event()
        self._starting = threading.Lock()
        self._building = threading.Lock()
        self._started = functools.lru_cache(cache_size)(lambda text: self._loaded().start(text))

    @property
    def problem(self) -> str | None:
        """Why there are no vectors just now, or None when the model is loaded."""
        if self._model is not None:
            return None
        return str(self._failure or "The embedding model is still loading.")

    def ready(self, wait: float | None = LOAD_WAIT_SECONDS) -> bool:
        """Start loading if need be, and wait for it. After a failure, later attempts are made without waiting."""
        if self._model is None:
            with self._starting:
                due = self._attempted_at is None or (
                    self._settled.is_set() and time.monotonic() - self._attempted_at > _RETRY_SECONDS
                )
                if due:
                    self._attempted_at = time.monotonic()
                    threading.Thread(target=self._load, name="aqe-model", daemon=True).start()
            self._settled.wait(wait)
        return self._model is not None

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One row for each of one or more texts. Raises `UnavailableError` if the model cannot be loaded."""
        return self._loaded().encode(texts)

    def start(self, text: str, wait: float | None = LOAD_WAIT_SECONDS) -> Future[Vectors] | None:
        """Embed one text on another thread, or give None without the model.

        Recent texts are cached: do not change the array.
        """
        return self._started(text) if self.ready(wait) else None

    def try_embed(self, text: str, wait: float | None = LOAD_WAIT_SECONDS) -> Vectors | None:
        """Like `start`, but it waits for the vector."""
        embedding = self.start(text, wait)
        return None if embedding is None else embedding.result()

    def _loaded(self) -> Model:
        self.ready(wait=None)
        if self._model is None:
            assert self._failure is not None
            raise UnavailableError(self._failure.cause, self._failure.remedy)
        return self._model

    def _load(self) -> None:
        try:
            build = locate(self.name)
            with self._building:
                # The interpreter aborts if it exits while this thread is in native code, so exit waits for that part.
                atexit.register(self._building.acquire)
                try:
                    self._model = build()
                finally:
                    atexit.unregister(self._building.acquire)
        except UnavailableError as error:
            self._failure = error
        except Exception as error:  # A damaged or foreign model file can raise anything.
            log.debug("Loading %s failed", self.name, exc_info=True)
            self._failure = UnavailableError(
                f"The embedding model {self.name} could not be loaded ({str(error).strip()[:200]}).",
                "Check AQE_EMBEDDING_MODEL, or delete the model from the Hugging Face cache to download it again.",
            )
        finally:
            self._settled.set()
