"""Joins, groupings and orderings, built from the steps that a plan can have."""
