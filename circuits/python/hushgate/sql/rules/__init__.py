"""Rewrites of a logical plan that keep its answer. Each file is one, named for what it does."""
