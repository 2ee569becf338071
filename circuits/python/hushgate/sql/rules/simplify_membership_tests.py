"""EXISTS and IN ask only whether a row is there, which DISTINCT does not change.

Nor does a LIMIT of one row or more change what EXISTS finds.
"""

from dataclasses import replace

from hushgate.sql.logical.nodes import Rewrite
from hushgate.sql.logical.plan import Distinct, Limit, Query, Subquery


def simplify_membership_tests(query: Query) -> Query:
    return Rewrite(of_subquery=_simplified).query(query)


def _simplified(test: Subquery) -> Subquery:
    root = test.query.root
    if test.name == "exists" and isinstance(root, Limit) and root.count and not root.offset:
        root = root.input
    if test.name != "scalar" and isinstance(root, Distinct):
        root = root.input
    return replace(test, query=replace(test.query, root=root))
