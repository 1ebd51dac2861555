"""A task's reward, from what was measured."""

REWARD_LIMIT = 2.0


def task_reward(
    success: bool,
    *,
    seconds: float | None = None,
    coverage: float | None = None,
    errors: int = 0,
    rating: float | None = None,
) -> float:
    """A term with no measurement is left out."""
    reward = (1.0 if success else -1.0) - 0.1 * errors
    if seconds is not None:
        reward += 0.5 * max(0.0, 1 - seconds / 30)
    if coverage is not None:
        reward += 2 * (coverage - 0.8)
    return rated(reward, rating)


def rated(reward: float, rating: float | None) -> float:
    """Add a user's rating, if there is one, and clamp."""
    if rating is not None:
        reward += 2 * (rating - 0.5)
    return max(-REWARD_LIMIT, min(REWARD_LIMIT, reward))
