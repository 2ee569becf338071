"""Compiles a SQL query over several parties' tables to a plan. See docs/guide/queries.md.

The stages, in order:

- `syntax` parses the text and resolves its names, which gives a plan of `logical` nodes;
- `rules` rewrite that plan;
- `analyses` find its keys, its sensitivity and which columns reach the result;
- `lowering` chooses the joins and groupings, which `operators` build from the evaluator's steps,
  with `scalars` turning each expression into gates.

`review` finds what a result gives away, and `query` is what the rest of the package uses.
"""
