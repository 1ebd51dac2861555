"""Users' ratings of single findings and links, given through `learn_feedback`."""

import hashlib
from collections.abc import Iterable

from aqe.agents.notebook import Notebook
from aqe.storage import evidence as sql
from aqe.storage.database import Database

_KIND = "ratings"
_PREFIX = "item-"


def id_of(key: str) -> str:
    return _PREFIX + hashlib.sha256(key.encode(errors="replace")).hexdigest()[:12]


def offer(book: Notebook, keys: Iterable[str]) -> dict[str, str]:
    """Open these to rating, and give their ids. With learning off there are none."""
    ids = {key: id_of(key) for key in keys} if book.task.learning else {}
    book.count(_KIND, dict.fromkeys(ids.values(), (0, 0)))
    return ids


def given(book: Notebook) -> dict[str, float]:
    """The latest rating of each id."""
    return {item: tally.hits for item, tally in book.tallies(_KIND).items() if tally.trials}


def rate(database: Database, project: str, item: str, rating: float) -> bool:
    """Replace an item's rating. False if no such item was offered."""
    if not item.startswith(_PREFIX):
        return False
    with database.write() as connection:
        if (earlier := sql.read_tallies(connection, project, _KIND).get(item)) is None:
            return False
        sql.add_tallies(connection, project, _KIND, {item: (rating - earlier[0], 1 - earlier[1])})
    return True
