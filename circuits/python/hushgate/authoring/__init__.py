"""Write a circuit as a Python function. See docs/guide/authoring.md.

from hushgate.authoring import Range, function

@function
def richer(alice: Range(0, 10**9), bob: Range(0, 10**9)):
    return alice > bob
"""

from hushgate.authoring import numpy_names  # noqa: F401 - gives secrets their methods
from hushgate.authoring.binary import (
    byte_values,
    from_bits,
    rotate_right,
    to_bits,
    to_bytes,
    wrap,
    xor_map,
)
from hushgate.authoring.declarations import Bool, Fixed, Int, Maybe, Range, UInt
from hushgate.authoring.definition import function
from hushgate.authoring.joint.aggregates import count, histogram, mean, std, total, variance
from hushgate.authoring.joint.fitting.linear import linear_regression
from hushgate.authoring.joint.fitting.logistic import logistic_regression
from hushgate.authoring.joint.quantiles import greatest, least, median, quantile
from hushgate.authoring.joint.statistics import statistics
from hushgate.authoring.operations import (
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
    where,
)
from hushgate.authoring.reductions import argmax, argmin, cumsum, sum
from hushgate.authoring.roots import sqrt
from hushgate.authoring.secret import Secret
from hushgate.authoring.subcircuits import subcircuit
from hushgate.authoring.wiring import typed
from hushgate.gates.trace import AuthoringError
from hushgate.ports.types import Bytes, Category, Date, Text

__all__ = [
    "AuthoringError",
    "Bool",
    "Bytes",
    "Category",
    "Date",
    "Fixed",
    "Int",
    "Maybe",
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
    "cumsum",
    "dot",
    "from_bits",
    "function",
    "greatest",
    "hide",
    "histogram",
    "isin",
    "least",
    "linear_regression",
    "logistic_regression",
    "lookup",
    "maximum",
    "mean",
    "median",
    "minimum",
    "quantile",
    "rotate_right",
    "sort",
    "sqrt",
    "stack",
    "statistics",
    "std",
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
