"""What the tools do with each part of a function.

A party gives its rows in one of three ways, each a `Kind`. `policy`, `secret` and `placement` have
what does not depend on that.
"""

from hushgate.kinds.kind import Kind
from hushgate.kinds.query import Query
from hushgate.kinds.statistics import Statistics
from hushgate.manifest import Function


def of(function: Function) -> Kind:
    return (Query if function.program.plan else Statistics if function.capacities else Kind)(
        function
    )
