"""The embedder: loads its model once, in the background, and lets callers go on without it."""

import atexit
import functools
import logging
import re
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from aqe.embedding.models import DEFAULT_MODEL, Encode, Vectors, locate
from aqe.errors import UnavailableError

log = logging.getLogger(__name__)

LOAD_WAIT_SECONDS = 45.0
"""How long a call waits for the first download before it goes on without vectors."""

_RETRY_SECONDS = 60.0
_OPENING = re.compile(r"[^\n]{1,200}(?=\n)|[^\n]{12,200}?[.!?](?= [A-Z])")


def opening_of(text: str) -> str:
    """The first line or sentence, which in notes, reports and errors usually names the subject."""
    match = _OPENING.match(text.strip())
    return match[0].strip() if match else ""


class Embedder:
    """Makes vectors of length 1, so that a dot product is a cosine. `name` is recorded with each stored vector."""

    def __init__(self, model: str = DEFAULT_MODEL, cache_size: int = 1000) -> None:
        self.name = model
        self._encode: Encode | None = None
        self._failure: UnavailableError | None = None
        self._attempted_at: float | None = None
        self._settled = threading.Event()
        self._starting = threading.Lock()
        self._building = threading.Lock()
        pool = ThreadPoolExecutor(thread_name_prefix="aqe-embed")
        self._started = functools.lru_cache(cache_size)(lambda text: pool.submit(lambda: self.embed([text])[0]))

    @property
    def problem(self) -> str | None:
        """Why there are no vectors just now, or None when the model is loaded."""
        if self._encode is not None:
            return None
        return str(self._failure or "The embedding model is still loading.")

    def ready(self, wait: float | None = LOAD_WAIT_SECONDS) -> bool:
        """Start loading if need be, and wait for it. After a failure, later attempts are made without waiting."""
        if self._encode is None:
            with self._starting:
                due = self._attempted_at is None or (
                    self._settled.is_set() and time.monotonic() - self._attempted_at > _RETRY_SECONDS
                )
                if due:
                    self._attempted_at = time.monotonic()
                    threading.Thread(target=self._load, name="aqe-model", daemon=True).start()
            self._settled.wait(wait)
        return self._encode is not None

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One row for each of one or more texts. Raises `UnavailableError` if the model cannot be loaded."""
        self.ready(wait=None)
        if self._encode is None:
            assert self._failure is not None
            raise UnavailableError(self._failure.cause, self._failure.remedy)
        # Mean pooling lets a long body, often boilerplate, drown the subject. So the opening is added once more.
        openings = {row: opening for row, text in enumerate(texts) if (opening := opening_of(text))}
        encoded = self._encode([*texts, *openings.values()])
        vectors = encoded[: len(texts)]
        vectors[list(openings)] += encoded[len(texts) :]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    def start(self, text: str, wait: float | None = LOAD_WAIT_SECONDS) -> Future[Vectors] | None:
        """Embed one text on another thread, or give None without the model.

        Recent texts are cached: do not change the array.
        """
        return self._started(text) if self.ready(wait) else None

    def try_embed(self, text: str, wait: float | None = LOAD_WAIT_SECONDS) -> Vectors | None:
        """Like `start`, but it waits for the vector."""
        embedding = self.start(text, wait)
        return None if embedding is None else embedding.result()

    def _load(self) -> None:
        try:
            build = locate(self.name)
            with self._building:
                # The interpreter aborts if it exits while this thread is in native code, so exit waits for that part.
                atexit.register(self._building.acquire)
                try:
                    self._encode = build()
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
