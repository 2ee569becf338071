"""Write a circuit as a Python function. See docs/authoring.md.

from hushgate.authoring import Range, function

@function
def richer(alice: Range(0, 10**9), bob: Range(0, 10**9)):
    return alice > bob
"""

from hushgate.authoring.aggregates import count, histogram, mean, total, variance
from hushgate.authoring.binary import (
    byte_values,
    from_bits,
    rotate_right,
    to_bits,
    to_bytes,
    wrap,
    xor_map,
)
from hushgate.authoring.declarations import Bool, Fixed, Int, Range, UInt
from hushgate.authoring.definition import function
from hushgate.authoring.joint_statistics import statistics
from hushgate.authoring.operations import (
    argmax,
    argmin,
    argsort,
    array,
    clip,
    concatenate,
    dot,
    hide,
    isin,
    lookup,
    maximum,
    minimum,
    sort,
    stack,
    sum,
    where,
)
from hushgate.authoring.secret import Secret
from hushgate.authoring.subcircuits import subcircuit
from hushgate.authoring.trace import AuthoringError
from hushgate.authoring.wiring import typed
from hushgate.ports.kinds import Bytes, Category, Text

__all__ = [
    "AuthoringError",
    "Bool",
    "Bytes",
    "Category",
    "Fixed",
    "Int",
    "Range",
    "Secret",
    "Text",
    "UInt",
    "argmax",
    "argmin",
    "argsort",
    "array",
    "byte_values",
    "clip",
    "concatenate",
    "count",
    "dot",
    "from_bits",
    "function",
    "hide",
    "histogram",
    "isin",
    "lookup",
    "maximum",
    "mean",
    "minimum",
    "rotate_right",
    "sort",
    "stack",
    "statistics",
    "subcircuit",
    "sum",
    "to_bits",
    "to_bytes",
    "total",
    "typed",
    "variance",
    "where",
    "wrap",
    "xor_map",
]
