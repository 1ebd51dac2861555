"""Running, measuring and judging a project, as plain functions. What was learned comes in as an argument."""
