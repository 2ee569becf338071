"""Compiled circuits, and their evaluation in the clear."""
