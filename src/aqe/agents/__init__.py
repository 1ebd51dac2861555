"""The agent types, their registry, and the one lifecycle that every task goes through."""
