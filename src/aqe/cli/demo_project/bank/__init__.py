"""A bank that the demonstration writes tests for."""
