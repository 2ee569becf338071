"""The benchmark, run by `make bench`.

A module here is a section of the page if it has an `ORDER` and a `measure(run: Run) -> str` that
returns Markdown.
"""
