"""Finding the rows of any table by the meaning of their text."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.embedding.embedder import LOAD_WAIT_SECONDS, Embedder
from aqe.embedding.models import Vectors
from aqe.errors import StoreError
from aqe.storage.database import Database
from aqe.storage.direct import among, change, fetch
from aqe.storage.engines import WAIT_SECONDS
from aqe.storage.redaction import redact
from aqe.storage.schema import complete_metadata
from aqe.storage.scopes import Condition, owner_join
from aqe.storage.terms import overlap, terms_of
from aqe.storage.vector_search import LocalSearch, PgvectorSearch

Progress = Callable[[int, int], None]
"""Called with how many are done, and the total."""

_EMBED_BATCH = 64
_RECENT_WITHOUT_MODEL = 2000


@dataclass(frozen=True)
class Match:
    id: Any
    similarity: float


def joined(parts: Iterable[str | None]) -> str:
    """The one text that several columns stand for."""
    return "\n".join(part for part in parts if part)


class SemanticIndex:
    """The vectors of one `embedding_table`, for the current model."""

    def __init__(self, database: Database, embedder: Embedder, table: sa.Table) -> None:
        self._database, self._embedder, self._table = database, embedder, table
        self.search = (PgvectorSearch if database.is_postgres else LocalSearch)(database, table, embedder.name)
        # Two ranges, unlike `!=`, can use the index on `model`.
        self._is_waiting = sa.or_(table.c.model < embedder.name, table.c.model > embedder.name)
        self._texts = sa.select(table.c.seq, table.c.id, *table.info["text"]).select_from(owner_join(table))
        self._first_waiting = sa.select(table.c.seq).where(self._is_waiting).limit(1)
        self._next_waiting = self._texts.where(self._is_waiting).limit(_EMBED_BATCH)
        self._ids = sa.select(table.c.seq, table.c.id).where(among(table.c.seq, "labels"))
        self._remove = table.delete().where(among(table.c.id, "keys"))
        self._insert = table.insert().inline()

    def embed(self, text: str, wait: float = LOAD_WAIT_SECONDS) -> Vectors | None:
        """The vector to `put` for a text, or None without the model. Call it outside `write`."""
        return self._embedder.try_embed(redact(text), wait)

    def put(self, connection: Connection, vectors: Mapping[Any, Vectors | None]) -> None:
        """Set the vectors of rows that exist, by id. A row given None is embedded before a later search."""
        if not vectors:
            return
        change(connection, self._remove, {"keys": list(vectors)})
        rows = [
            {"id": key, "model": "", "dims": 0, "vector": None}
            if vector is None
            else {"id": key, "model": self._embedder.name, "dims": len(vector), "vector": vector}
            for key, vector in vectors.items()
        ]
        change(connection, self._insert, *rows)

    def similar(
        self,
        text: str,
        k: int,
        scope: Condition | None = None,
        min_similarity: float = 0.0,
        wait: float = LOAD_WAIT_SECONDS,
    ) -> list[Match]:
        """Up to `k` rows like `text`, best first. Without the model, it compares words among the newest rows.

        `scope` is a condition on columns that never change. Pass the same object each time: its rows are cached.
        """
        query = self.embed(text, wait)
        if query is None:
            found = self._similar_in_words(text, k, scope)
        else:
            self.catch_up()
            with self._database.read() as connection:
                self.search.prepare(connection)
                found = self.nearest(connection, query, k, scope)
        return [match for match in found if match.similarity >= min_similarity]

    def nearest(
        self, connection: Connection, query: Vectors, k: int, scope: Condition | None = None, min_similarity: float = -1
    ) -> list[Match]:
        """Among the rows that the last `search.prepare` saw."""
        while neighbours := [n for n in self.search.nearest(connection, query, k, scope) if n[1] >= min_similarity]:
            ids = {row[0]: row[1] for row in fetch(connection, self._ids, labels=[label for label, _ in neighbours])}
            if len(ids) == len(neighbours):
                return [Match(ids[label], min(1.0, cosine)) for label, cosine in neighbours]
            self.search.discard([label for label, _ in neighbours if label not in ids])
        return []

    def catch_up(self) -> None:
        """Before a search: embed a batch of what is waiting, unless the store cannot be written just now."""
        if self.has_waiting():
            with contextlib.suppress(StoreError):
                self.embed_waiting(at_most=_EMBED_BATCH, wait=1.0)

    def has_waiting(self) -> bool:
        with self._database.read() as connection:
            return bool(fetch(connection, self._first_waiting))

    def waiting(self) -> int:
        """How many rows have no vector from the current model."""
        with self._database.read() as connection:
            return connection.scalar(sa.select(sa.func.count()).select_from(self._table).where(self._is_waiting)) or 0

    def embed_waiting(
        self, progress: Progress | None = None, at_most: int | None = None, wait: float = WAIT_SECONDS
    ) -> int:
        """Embed rows stored without the model, or under another. Each batch commits, so the work can resume."""
        done, total = 0, self.waiting() if progress else 0
        while at_most is None or done < at_most:
            with self._database.read() as connection:
                rows = connection.execute(self._next_waiting).all()
            if not rows:
                break
            vectors = self._embedder.embed([joined(row[2:]) for row in rows])
            with self._database.write(wait) as connection:
                # A row that has been changed or deleted meanwhile no longer has this label.
                labels = self._table.c.seq
                same = set(connection.scalars(sa.select(labels).where(labels.in_([row[0] for row in rows]))))
                self.put(connection, {row[1]: v for row, v in zip(rows, vectors, strict=True) if row[0] in same})
            done += len(rows)
            if progress:
                progress(done, max(done, total))
        return done

    def _similar_in_words(self, text: str, k: int, scope: Condition | None) -> list[Match]:
        statement = self._texts.order_by(self._table.c.seq.desc()).limit(_RECENT_WITHOUT_MODEL)
        with self._database.read() as connection:
            rows = connection.execute(statement if scope is None else statement.where(scope)).all()
        words = set(terms_of(text))
        matches = [Match(row[1], overlap(words, set(terms_of(joined(row[2:]))))) for row in rows]
        return sorted((match for match in matches if match.similarity), key=lambda match: -match.similarity)[:k]


class Indexes:
    """The semantic index of each embedding table, made on first use: `indexes[episode_embeddings]`."""

    def __init__(self, database: Database, embedder: Embedder) -> None:
        self.database, self.embedder = database, embedder
        self._made: dict[str, SemanticIndex] = {}
        self._lock = threading.Lock()

    def __getitem__(self, table: sa.Table) -> SemanticIndex:
        with self._lock:
            if table.name not in self._made:
                self._made[table.name] = SemanticIndex(self.database, self.embedder, table)
            return self._made[table.name]

    def all(self) -> dict[str, SemanticIndex]:
        return {name: self[table] for name, table in complete_metadata().tables.items() if "text" in table.info}

    def close(self) -> None:
        for index in list(self._made.values()):
            index.search.close()
