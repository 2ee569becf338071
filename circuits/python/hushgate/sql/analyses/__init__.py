"""Facts about a logical plan.

Each matches on every kind of node and ends in `assert_never`, so the type checker refuses a new
kind until all of them handle it.
"""
