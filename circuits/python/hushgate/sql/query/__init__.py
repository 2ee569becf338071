"""A query as the rest of the package uses it."""
