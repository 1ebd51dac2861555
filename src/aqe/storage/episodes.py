"""The SQL of episodes: one row for each task that an agent finished."""

import functools
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import Connection

from aqe.storage.schema.learning import episodes

KEPT_EPISODES = 2000
"""For each agent. What older ones taught is in the Q-values."""


@dataclass(frozen=True)
class Episode:
    """`similarity` is to the task that recalled it, and is not stored."""

    id: str
    agent_id: str
    project: str
    task: str
    result: str
    success: bool
    reward: float
    unrated_reward: float
    rating: float | None
    reflection: str
    critique: str
    metadata: dict[str, Any]
    duration_ms: int
    created_at: int
    similarity: float = 0.0


_COLUMNS = [column.name for column in fields(Episode) if column.name in episodes.c]
_NEWEST = sa.select(*(episodes.c[name] for name in _COLUMNS)).order_by(episodes.c.created_at.desc())


def add_episode(connection: Connection, episode: Episode) -> None:
    row = asdict(episode)
    connection.execute(episodes.insert(), {name: row[name] for name in _COLUMNS})
    newest = sa.select(episodes.c.id).where(episodes.c.agent_id == episode.agent_id)
    surplus = newest.order_by(episodes.c.created_at.desc()).offset(KEPT_EPISODES)
    connection.execute(episodes.delete().where(episodes.c.id.in_(surplus)))


def episodes_by_id(connection: Connection, ids: Sequence[str]) -> list[Episode]:
    return [Episode(*row) for row in connection.execute(_NEWEST.where(episodes.c.id.in_(ids)))]


def recent_episodes(connection: Connection, project: str, agent: str | None, limit: int) -> list[Episode]:
    query = _NEWEST.where(episodes.c.project == project).limit(limit)
    if agent:
        query = query.where(episodes.c.agent_id == agent)
    return [Episode(*row) for row in connection.execute(query)]


def rate_episode(connection: Connection, episode_id: str, rating: float, reward: float) -> None:
    connection.execute(episodes.update().where(episodes.c.id == episode_id).values(rating=rating, reward=reward))


@functools.lru_cache(maxsize=64)
def of_agent(agent: str) -> sa.ColumnElement[bool]:
    """A search scope. The index caches the rows of a scope by its identity."""
    return episodes.c.agent_id == agent
