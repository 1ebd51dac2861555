"""Which rows of an index pass a filter, so that filters apply inside a search and not after it."""

import numpy as np
import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.storage.vector_cache import Labels, Mask

Condition = sa.ColumnElement[bool]

_CACHED = 64


def owner_join(table: sa.Table) -> sa.Join:
    """A table of vectors or terms, joined to the table whose text they stand for."""
    (reference,) = table.c.id.foreign_keys
    return table.join(reference.column.table, reference.column == table.c.id)


class Scopes:
    """Asks SQL about each row once for each condition object, which must therefore be on unchanging columns."""

    def __init__(self, table: sa.Table) -> None:
        self._seq = table.c.seq
        self._labels = sa.select(sa.func.group_concat(table.c.seq)).select_from(owner_join(table))
        self._masks: dict[Condition, Mask] = {}

    def holds(self, connection: Connection, scope: Condition, labels: Labels) -> Mask:
        """For each of `labels`, which are in ascending order, whether its row meets `scope`."""
        mask = self._masks.pop(scope, np.zeros(0, np.bool_))
        known, needed = len(mask), int(labels[-1]) + 1
        if known < needed:
            # For a few new rows, wrapping the condition keeps the planner on the primary key.
            wanted = sa.and_(self._seq >= known, sa.case((scope, 1), else_=0) == 1) if known else scope
            passing = labels_from(connection.scalar(self._labels.where(wanted)))
            mask = np.concatenate([mask, np.zeros(max(needed, passing.max(initial=0) + 1) - known, np.bool_)])
            mask[passing] = True
        self._masks[scope] = mask
        if len(self._masks) > _CACHED:
            del self._masks[next(iter(self._masks))]
        return mask[labels]


def labels_from(listed: str | None) -> Labels:
    """Labels out of SQLite's `group_concat`, which is many times quicker than fetching a row for each."""
    return np.fromstring(listed or "", np.int64, sep=",")
