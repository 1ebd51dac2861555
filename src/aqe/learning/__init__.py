"""Q-learning, replay, reward, tracking and experiments."""
