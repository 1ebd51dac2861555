"""Nearest neighbours in a table of vectors: in this process for SQLite, in pgvector for PostgreSQL."""

import atexit
import threading
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.embedding.models import Vectors
from aqe.storage.database import Database, read_state
from aqe.storage.direct import among, fetch
from aqe.storage.scopes import Condition, Scopes, owner_join
from aqe.storage.vector_cache import EXACT_LIMIT, Graph, Labels, Mask, VectorRows

Neighbours = list[tuple[int, float]]
"""Labels (the `seq` of each vector) with their cosines, best first."""

_WIDEST_GRAPH_SEARCH = 1000
_PAGE = 1000


class LocalSearch:
    """Mirrors one model's vectors from SQLite, as of the last `prepare`."""

    def __init__(self, database: Database, table: sa.Table, model: str) -> None:
        assert database.path is not None
        self._table, self._model = table, model
        self._file = Path(f"{database.path}.{table.name}.hnsw")
        self._lock = threading.Lock()
        self._builder: threading.Thread | None = None
        self._stop = threading.Event()
        # `model || ''` keeps SQLite on the primary key, which reads only the new rows.
        self._new_rows = (
            sa.select(table.c.seq, sa.type_coerce(table.c.vector, sa.LargeBinary))
            .where(table.c.seq > sa.bindparam("after"), table.c.model.concat("") == model)
            .order_by(table.c.seq)
            .limit(_PAGE)
        )
        self.is_loading = False
        """Whether a search would wait for many vectors to be read, as when a server starts."""
        self._reset(None)

    def nearest(self, connection: Connection, query: Vectors, k: int, scope: Condition | None) -> Neighbours:
        """The result may name rows that another process has deleted: pass those to `discard`."""
        with self._lock:
            rows = self._rows
            if rows is None:
                return []
            allowed = rows.live if scope is None else rows.live & self._scopes.holds(connection, scope, rows.labels)
            found, cosines = rows.scan(query, self._candidates(rows, query, k, allowed), k)
            return list(zip(rows.labels[found].tolist(), cosines.tolist(), strict=True))

    def vectors(self, connection: Connection, labels: list[int]) -> dict[int, Vectors]:
        """The vectors of these labels, as far as the last search knew them."""
        with self._lock:
            if self._rows is None:
                return {}
            rows = self._rows.rows_of(np.array(labels, np.int64))
            return dict(zip(self._rows.labels[rows].tolist(), self._rows.vectors(rows), strict=True))

    def discard(self, labels: list[int]) -> None:
        with self._lock:
            if self._rows is not None:
                self._rows.live[self._rows.rows_of(np.array(labels, np.int64))] = False

    def prepare(self, connection: Connection, *, rebuild: bool = False) -> None:
        """Catch up with every process's writes. With `rebuild`, also make the graph anew and wait until it is saved."""
        with self._lock:
            if rebuild:
                self._reset(None)
                self._file.unlink(missing_ok=True)
            try:
                self._catch_up(connection)
            finally:
                self.is_loading = False
            builder = self._builder
        if rebuild and builder is not None:
            builder.join()

    def close(self) -> None:
        with self._lock:
            self._reset(None)

    def _reset(self, identity: str | None) -> None:
        self._stop_builder()
        self._identity = identity
        self._last = 0
        self._rows: VectorRows | None = None
        self._graph: Graph | None = None
        self._scopes = Scopes(self._table)

    def _catch_up(self, connection: Connection) -> None:
        if (identity := read_state(connection, "identity")) != self._identity:
            self._reset(identity)
        while part := fetch(connection, self._new_rows, after=self._last):
            self.is_loading = len(part) == _PAGE
            labels, blobs = zip(*part, strict=True)
            vectors = np.frombuffer(b"".join(blobs), "<f4").reshape(len(part), -1)
            self._rows = self._rows or VectorRows(vectors.shape[1])
            self._rows.append(np.array(labels, np.int64), vectors)
            self._last = labels[-1]
        rows = self._rows
        if rows is None or rows.count <= EXACT_LIMIT or (self._builder is not None and self._builder.is_alive()):
            return
        if self._graph is None or rows.count - self._graph.covered > EXACT_LIMIT // 16:
            self._stop_builder()
            self._builder = threading.Thread(target=self._build, args=(rows,), name="aqe-index", daemon=True)
            atexit.register(self._stop_builder)  # The interpreter aborts if it exits under hnswlib's feet.
            self._builder.start()

    def _build(self, rows: VectorRows) -> None:
        """Runs in the background. Until it is done, searches scan the rows that the graph does not cover."""
        graph = self._graph = self._graph or Graph(rows, self._file, f"{self._identity} {self._model} {rows.dims}")
        while not self._stop.is_set() and graph.extend():
            pass
        graph.save()

    def _stop_builder(self) -> None:
        if self._builder is not None:
            self._stop.set()
            self._builder.join()
            self._stop.clear()
            self._builder = None
            atexit.unregister(self._stop_builder)

    def _candidates(self, rows: VectorRows, query: Vectors, k: int, allowed: Mask) -> Labels:
        graph = self._graph
        if graph is None or (count := int(np.count_nonzero(allowed))) <= EXACT_LIMIT:
            return rows.shortlist(query, np.flatnonzero(allowed), k)
        covered, width = graph.covered, k * 3 * rows.count // (2 * count)
        near = np.empty(0, np.int64)
        if covered > width and width <= _WIDEST_GRAPH_SEARCH:
            near = graph.search(query, width)
            near = near[allowed[near] & (near < covered)]
        if len(near) < k:  # The filter is narrow, or rules out the query's own neighbourhood.
            near = rows.shortlist(query, np.flatnonzero(allowed[:covered]), k)
        return np.concatenate([near, covered + np.flatnonzero(allowed[covered:])])


class PgvectorSearch:
    """Searches in PostgreSQL, so that servers hold no state."""

    is_loading = False

    def __init__(self, database: Database, table: sa.Table, model: str) -> None:
        self._database, self._table, self._model = database, table, model
        self._indexed: set[int] = set()
        # pgvector's binary form is a four-byte header and big-endian floats: far quicker to read than its text.
        self._vectors = sa.select(table.c.seq, sa.func.vector_send(table.c.vector)).where(
            among(table.c.seq, "labels"), table.c.model == model
        )

    def nearest(self, connection: Connection, query: Vectors, k: int, scope: Condition | None) -> Neighbours:
        from pgvector.sqlalchemy import VECTOR

        table, dims = self._table, len(query)
        self._require_index(connection, dims)
        distance = sa.cast(table.c.vector, VECTOR(dims)).max_inner_product(query).label("distance")
        statement = (
            sa.select(table.c.seq, distance)
            .select_from(table if scope is None else owner_join(table))
            .where(table.c.dims == sa.literal_column(str(dims)), table.c.model == self._model)
            .where(sa.true() if scope is None else scope)
            .order_by(distance)
            .limit(k)
        )
        # An iterative scan goes on through the graph until enough rows have passed the filter.
        connection.exec_driver_sql(
            "BEGIN; SET LOCAL hnsw.ef_search = 400; SET LOCAL hnsw.iterative_scan = relaxed_order;"
            " SET LOCAL plan_cache_mode = force_custom_plan"
        )
        found = [(label, -negated) for label, negated in connection.execute(statement)]
        connection.commit()
        return sorted(found, key=lambda neighbour: -neighbour[1])

    def vectors(self, connection: Connection, labels: list[int]) -> dict[int, Vectors]:
        rows = connection.execute(self._vectors, {"labels": labels})
        return {label: np.frombuffer(packed, ">f4", offset=4).astype(np.float32) for label, packed in rows}

    def discard(self, labels: list[int]) -> None:
        """PostgreSQL's index follows its table."""

    def prepare(self, connection: Connection, *, rebuild: bool = False) -> None:
        if rebuild:
            connection.exec_driver_sql(f"REINDEX TABLE {self._table.name}")

    def close(self) -> None:
        """There is nothing to release."""

    def _require_index(self, connection: Connection, dims: int) -> None:
        """An HNSW index has one width, which the model decides: so it is made here and not with the schema."""
        if dims in self._indexed:
            return
        name = f"hnsw_{self._table.name}_{dims}"
        if connection.scalar(sa.select(sa.func.to_regclass(name))) is None:
            with self._database.locked(connection):
                connection.exec_driver_sql(
                    f"CREATE INDEX IF NOT EXISTS {name} ON {self._table.name}"
                    f" USING hnsw ((vector::vector({dims})) vector_ip_ops)"
                    f" WITH (m = 16, ef_construction = 64) WHERE dims = {dims}"
                )
        self._indexed.add(dims)
