"""Compiles a SQL query over several parties' tables to a plan. See docs/queries.md.

Each of these layers knows only the ones below it:

- `query` is what the rest of the package uses;
- `review` finds what a result gives away;
- `planning` chooses the joins and groupings;
- `operators` builds those from a plan's steps;
- `scalars` turns an expression on one row into gates;
- `syntax` reads the text, and resolves its names.
"""
