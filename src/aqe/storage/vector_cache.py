"""The vectors of one table, held in memory: a scan for small sets, and an HNSW graph for large ones.

Everything here is a cache of SQL rows, and any of it may be lost. The caller serialises access.
"""

import contextlib
import json
import logging
import threading
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aqe.embedding.models import Vectors

log = logging.getLogger(__name__)

Labels = NDArray[np.int64]
Mask = NDArray[np.bool_]

EXACT_LIMIT = 8000
"""Up to this many vectors, scanning them all is about as quick as the graph, and misses less."""

_M, _EF_CONSTRUCTION, _EF = 16, 200, 100
_ROWS_FOR_EACH_EF = 1000  # A larger graph needs a wider search to miss as little.
_SCAN_BLOCK = 512  # Rows widened to float32 at a time: they stay in the processor's cache.
_GRAPH_STEP = 64  # Rows added to the graph at a time: a search waits for no more than this.
_SAVE_EVERY = 2000
_SHORTLIST_SHARE, _SHORTLIST_FOR_EACH = 16, 30


class VectorRows:
    """Vectors in the order of their labels, at one byte a component. A cosine is right to about 0.002."""

    def __init__(self, dims: int) -> None:
        self.dims = dims
        self.count = 0
        self._codes = np.empty((0, dims), np.int8)
        self._signs = _signs_of(self._codes)
        self._scales = np.empty(0, np.float32)
        self._labels = np.empty(0, np.int64)
        self._live = np.empty(0, np.bool_)

    @property
    def labels(self) -> Labels:
        return self._labels[: self.count]

    @property
    def live(self) -> Mask:
        return self._live[: self.count]

    def append(self, labels: Labels, vectors: Vectors) -> None:
        start, end = self.count, self.count + len(labels)
        if end > len(self._labels):
            capacity = end * 3 // 2
            self._codes, self._signs, self._scales, self._labels, self._live = (
                _grown(array, capacity) for array in (self._codes, self._signs, self._scales, self._labels, self._live)
            )
        scales = np.maximum(np.abs(vectors).max(axis=1), 1e-12) / 127
        self._codes[start:end] = np.rint(vectors / scales[:, np.newaxis])
        self._signs[start:end] = _signs_of(vectors)
        self._scales[start:end] = scales
        self._labels[start:end] = labels
        self._live[start:end] = True
        self.count = end

    def rows_of(self, labels: Labels) -> Labels:
        """The rows that hold these labels. Unknown labels are left out."""
        if not self.count:
            return np.empty(0, np.int64)
        rows = np.minimum(np.searchsorted(self.labels, labels), self.count - 1)
        return rows.compress(self._labels[rows] == labels)

    def vectors(self, rows: Labels) -> Vectors:
        return self._codes[rows] * self._scales[rows, np.newaxis]

    def shortlist(self, query: Vectors, rows: Labels, k: int) -> Labels:
        """The part of `rows` whose signs agree best with the query's. It holds nearly all of the nearest `k`."""
        kept = max(len(rows) // _SHORTLIST_SHARE, k * _SHORTLIST_FOR_EACH)
        if kept >= len(rows):
            return rows
        differing = np.bitwise_count(self._signs.take(rows, axis=0) ^ _signs_of(query[np.newaxis]))
        return rows[np.argpartition(sum(differing.T, np.zeros(len(rows), np.int32)), kept)[:kept]]

    def scan(self, query: Vectors, rows: Labels, k: int) -> tuple[Labels, Vectors]:
        """The `k` of `rows` nearest to `query`, best first, and their cosines."""
        cosines = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), _SCAN_BLOCK):
            block = self._codes.take(rows[start : start + _SCAN_BLOCK], axis=0)
            # Unlike `dot`, this wakes none of BLAS's threads, which would go on spinning after so small a job.
            np.vecdot(block.astype(np.float32), query, out=cosines[start : start + _SCAN_BLOCK])
        cosines *= self._scales[rows]
        best = np.argpartition(-cosines, k)[:k] if k < len(rows) else np.arange(len(rows))
        best = best[np.argsort(-cosines[best], kind="stable")]
        return rows[best], cosines[best]


def _signs_of(vectors: NDArray[Any]) -> NDArray[np.uint64]:
    """One bit for each component."""
    words = np.zeros((len(vectors), -(-vectors.shape[1] // 64)), np.uint64)
    packed = np.packbits(vectors > 0, axis=1)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    return words


def _grown(array: NDArray[Any], capacity: int) -> NDArray[Any]:
    larger = np.empty((capacity, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


class Graph:
    """An hnswlib index over the first `covered` of `rows`. It is saved, because it is slow to build.

    The file is hnswlib's, and a note beside it says what it was built from. hnswlib trusts what it loads, so the
    note also carries a checksum.
    """

    def __init__(self, rows: VectorRows, path: Path, source: str) -> None:
        import hnswlib

        self._rows, self._path, self._source = rows, path, source
        self._note = path.with_suffix(".json")
        self._lock = threading.Lock()  # hnswlib allows no query beside an insertion.
        self.covered = self._saved = 0
        self._index = hnswlib.Index("ip", rows.dims)
        if not self._load():
            self._index = hnswlib.Index("ip", rows.dims)
            self._index.init_index(rows.count, M=_M, ef_construction=_EF_CONSTRUCTION)

    def extend(self) -> bool:
        """Add a few of the rows that are not yet covered. Returns whether there were any."""
        end = min(self.covered + _GRAPH_STEP, self._rows.count)
        if end == self.covered:
            return False
        rows = np.arange(self.covered, end)
        with self._lock:
            if (needed := self._index.get_current_count() + len(rows)) > self._index.get_max_elements():
                self._index.resize_index(needed * 5 // 4)
            self._index.add_items(self._rows.vectors(rows), self._rows.labels[rows])
            self.covered = end
        return True

    def search(self, query: Vectors, k: int) -> Labels:
        """Rows near `query`. They may include deleted ones, which still serve as paths through the graph."""
        with self._lock:
            self._index.set_ef(max(_EF, self.covered // _ROWS_FOR_EACH_EF))
            try:
                labels, _ = self._index.knn_query(query, k=min(k, self._index.get_current_count()), num_threads=1)
            except RuntimeError:  # Fewer than k are reachable, as among many identical vectors.
                return np.empty(0, np.int64)
        return self._rows.rows_of(labels[0].astype(np.int64))

    def save(self, *, always: bool = False) -> None:
        if self.covered == self._saved or (self.covered - self._saved < _SAVE_EVERY and not always):
            return
        from filelock import FileLock

        draft = self._path.with_suffix(".draft")
        # If another process is saving, or the disk is full, the next start has more to add. That is all.
        with contextlib.suppress(OSError), FileLock(self._path.with_suffix(".lock"), timeout=0):
            try:
                with self._lock:
                    self._index.save_index(str(draft))
                    covered, size = self.covered, self._index.index_file_size()
                if draft.stat().st_size == size:  # hnswlib reports no failure to write.
                    last = int(self._rows.labels[covered - 1])
                    note = {"source": self._source, "last": last, "crc": _checksum(draft)}
                    draft.replace(self._path)
                    self._note.write_text(json.dumps(note), encoding="utf-8")
            finally:
                draft.unlink(missing_ok=True)
        self._saved = self.covered

    def _load(self) -> bool:
        try:
            note = json.loads(self._note.read_text(encoding="utf-8"))
            if note["source"] != self._source or note["crc"] != _checksum(self._path):
                raise ValueError("it was not built from this store")
            self._index.load_index(str(self._path))
            covered = int(np.searchsorted(self._rows.labels, note["last"], side="right"))
            held = np.array(self._index.get_ids_list(), np.int64)
            if not np.isin(self._rows.labels[:covered][self._rows.live[:covered]], held).all():
                raise ValueError("it lacks rows")
            if len(held) > covered * 5 // 4:
                raise ValueError("much of it has been deleted")
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            log.debug("Rebuilding %s: %s", self._path, error)
            return False
        self.covered = self._saved = covered
        return True


def _checksum(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return crc
