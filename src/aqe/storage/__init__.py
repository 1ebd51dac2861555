"""The one schema, every SQL statement, and the indexes over them."""
