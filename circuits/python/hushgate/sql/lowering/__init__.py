"""Chooses the joins, groupings and orderings that answer a query."""
