"""Solves normal equations by Gauss-Jordan elimination, one row of the matrix at a time."""

from typing import Any, NamedTuple

from hushgate.authoring.declarations import Bool
from hushgate.authoring.joint.fitting.reals import PACKED, Real
from hushgate.authoring.joint.loops import repeat
from hushgate.authoring.operations import concatenate, stack
from hushgate.authoring.secret import Secret

# A column counts as a combination of the earlier ones if they leave less than 2 ** -64 of its
# sum of squares. Rounding leaves about 2 ** -90.
_SINGULAR_BITS = 64


class Solution(NamedTuple):
    values: list[Real]
    inverse_diagonal: list[Real]
    remainder: Real
    """The corner, less what the solution explains: for least squares, the residual sum."""
    is_singular: Secret


def solve(upper: list[list[Any]]) -> Solution:
    """`upper[i]` is row i of a symmetric matrix of integers, from its diagonal on. The last column
    is the right-hand side, and the rest must be sums of squares and products.

    The matrix turns by a row and a column after each pivot, so the same circuit serves for all.
    """
    size = len(upper)
    entries = [[Real.of(it).packed() for it in row] for row in upper]
    matrix = stack(
        [stack([entries[min(i, j)][abs(i - j)] for j in range(size)]) for i in range(size)]
    )
    one, minus_one, zero = (Real.of(it) for it in (1, -1, 0))

    def eliminate(rows: Secret, pivot_row: Secret, reciprocal: Secret) -> list[Secret]:
        first, *rest = map(Real.unpacked, rows[0])
        factor, others = first.times(Real.unpacked(reciprocal)), map(Real.unpacked, pivot_row)
        row = [zero.minus_product(factor, one)]
        row += [own.minus_product(factor, it) for own, it in zip(rest, others, strict=True)]
        return [concatenate([rows[1:], [[it.packed() for it in row]]]), pivot_row, reciprocal]

    def sweep(rows: Secret, diagonal: Secret, is_singular: Secret) -> list[Secret]:
        pivot, original = Real.unpacked(rows[0, 0]), Real.unpacked(diagonal[0])
        is_lost = (pivot.mantissa <= 0) | (pivot.exponent < original.exponent - _SINGULAR_BITS)
        # Eliminating from this row gives the pivot's own row, divided by the pivot.
        stand_in = [[minus_one.packed(), *[zero.packed()] * (size - 1)]]
        rows, *_ = repeat(
            size,
            eliminate,
            (concatenate([stand_in, rows[1:]]), PACKED[size, size]),
            (rows[0, 1:], PACKED[size - 1]),
            (pivot.reciprocal().packed(), PACKED),
        )
        return [_turned(_turned(rows).T).T, _turned(diagonal), is_singular | is_lost]

    diagonal = stack([row[0] for row in entries])
    state = (matrix, PACKED[size, size]), (diagonal, PACKED[size]), (False, Bool)
    swept, _, is_singular = repeat(size - 1, sweep, *state)
    # The right-hand side has now turned into the first place.
    return Solution(
        [Real.unpacked(swept[it, 0]) for it in range(1, size)],
        [Real.unpacked(swept[it, it]) for it in range(1, size)],
        Real.unpacked(swept[0, 0]),
        is_singular,
    )


def _turned(rows: Secret) -> Secret:
    return concatenate([rows[1:], rows[:1]])
