"""The parts that every operation shares, each built on first use."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from aqe.learning.events import Events
from aqe.settings import Settings

if TYPE_CHECKING:
    from aqe.agents.registry import AgentRegistry
    from aqe.embedding.embedder import Embedder
    from aqe.learning.engine import Engine
    from aqe.reasoning.bank import ReasoningBank
    from aqe.storage.database import Database
    from aqe.storage.semantic import Indexes

T = TypeVar("T")


class _Part(Generic[T]):
    """Like `functools.cached_property`, which since Python 3.12 may build its value twice when threads race."""

    def __init__(self, build: Callable[["App"], T]) -> None:
        self._build = build

    def __get__(self, app: "App", owner: type | None = None) -> T:
        parts: dict[str, Any] = vars(app)
        name = self._build.__name__
        if name not in parts:
            with app._building:
                if name not in parts:
                    parts[name] = self._build(app)
        part: T = parts[name]
        return part


class App:
    """One project's store, model and agents. Any number of threads may share it.

    Each part imports its own libraries, so a command or a handshake pays only for what it uses. With
    `reads_project` off, as for HTTP without `--allow-exec`, the project's custom agents are not offered.
    """

    def __init__(self, settings: Settings, *, reads_project: bool = True) -> None:
        self.settings = settings
        self.reads_project = reads_project
        self.events = Events()
        self._building = threading.RLock()
        self._closing = ExitStack()

    @_Part
    def database(self) -> "Database":
        from aqe.storage.backups import back_up_before_migration
        from aqe.storage.database import Database

        url = self.settings.database_url
        location = url.get_secret_value() if url else self.settings.db_path
        database = Database(location, self.settings.user_data / "backups", back_up_before_migration)
        self._closing.callback(database.close)
        return database

    @_Part
    def embedder(self) -> "Embedder":
        from aqe.embedding.embedder import Embedder

        return Embedder(self.settings.embedding_model, self.settings.embedding_cache_size)

    @_Part
    def indexes(self) -> "Indexes":
        from aqe.storage.semantic import Indexes

        indexes = Indexes(self.database, self.embedder)
        self._closing.callback(indexes.close)
        return indexes

    @_Part
    def bank(self) -> "ReasoningBank":
        from aqe.reasoning.bank import ReasoningBank

        bank = ReasoningBank(self.settings, self.indexes)
        self._closing.callback(bank.close)
        return bank

    @_Part
    def engine(self) -> "Engine":
        from aqe.learning.engine import Engine

        return Engine(self.database, self.events)

    @_Part
    def registry(self) -> "AgentRegistry":
        from aqe.agents.registry import AgentRegistry

        return AgentRegistry(self)

    def close(self) -> None:
        with self._building:
            self._closing.close()
