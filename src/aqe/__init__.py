"""Quality-engineering agents that do measured work and learn from it."""
