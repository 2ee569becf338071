"""Square roots, which stay exact until the author rounds them."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hushgate.authoring import exact
from hushgate.authoring.exact import Exact
from hushgate.authoring.operations import array, hide
from hushgate.authoring.secret import Secret, arithmetic
from hushgate.gates import words
from hushgate.gates.trace import AuthoringError, any_of

_ROUND_FIRST = "a square root must be rounded for this, as in round(sqrt(x), 4)"


def sqrt(value: Any) -> Any:
    """Hidden where the value is negative."""
    if isinstance(value, int | float) or (isinstance(value, np.ndarray) and value.dtype != object):
        # A source may have meant NumPy's or math's, by `import *`.
        return np.sqrt(value) if isinstance(value, np.ndarray) else math.sqrt(value)

    def radicand(a: Exact) -> Exact:
        top = a.top.within(0, a.top.high) if a.top.high >= 0 else words.ZERO
        return exact.hidden_if(a.top.sign, replace(a, top=top))

    return Root(arithmetic(radicand, value))


class Root(Secret):
    """`offset + root`, where `square` is the root's square with the root's sign.

    That form lasts through products and through sums with plain fractions, which covers a
    correlation or a confidence interval. Whatever else asks for its cells is refused.
    """

    def __init__(self, square: Secret, offset: Any = None) -> None:
        self._square, self._offset = square, offset
        self.origin, self.title = square.origin, ""

    def __getattr__(self, name: str) -> Any:
        if name == "cells":
            raise AuthoringError(_ROUND_FIRST)
        return super().__getattr__(name)

    def __repr__(self) -> str:
        return f"<secret of shape {self.shape}: a square root>"

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self._square.shape, array(self._plain_part).shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return len(self._square)

    def __getitem__(self, index: Any) -> "Root":
        return Root(self._alone()[index])

    def hidden(self, when: Any) -> "Root":
        return Root(hide(self._square, when=when), self._offset)

    def __add__(self, other: Any) -> "Root":
        return Root(self._square, array(other) + self._plain_part)

    def __radd__(self, other: Any) -> "Root":
        return self.__add__(other)

    def __sub__(self, other: Any) -> "Root":
        return self + -array(other)

    def __rsub__(self, other: Any) -> "Root":
        return (-self).__add__(other)

    def __neg__(self) -> "Root":
        return Root(-self._square, None if self._offset is None else -self._offset)

    def __pos__(self) -> "Root":
        return self

    def __abs__(self) -> "Root":
        return Root(abs(self._alone()))

    def __mul__(self, other: Any) -> "Root":
        if isinstance(other, Root):
            return Root(self._alone() * other._alone())
        factor = array(other)
        offset = None if self._offset is None else self._offset * factor
        return Root(self._square * (factor * abs(factor)), offset)

    def __rmul__(self, other: Any) -> "Root":
        return self.__mul__(other)

    def __truediv__(self, other: Any) -> "Root":
        return self * (Root(1 / other._alone()) if isinstance(other, Root) else 1 / array(other))

    def __rtruediv__(self, other: Any) -> "Root":
        return Root(1 / self._alone()).__mul__(other)

    def __floordiv__(self, other: Any) -> Secret:
        return self.__truediv__(other).__floor__()

    def __pow__(self, exponent: Any, modulus: Any = None) -> Secret:
        if not isinstance(exponent, int) or modulus is not None:
            raise AuthoringError(_ROUND_FIRST)
        if exponent == 1:
            return self
        return (
            Root(self._alone() ** exponent)
            if exponent % 2
            else abs(self._alone()) ** (exponent // 2)
        )

    def __round__(self, ndigits: int | None = None) -> Secret:
        return round(self._stand_in(2 * 10 ** max(ndigits or 0, 0)), ndigits or 0)

    def __floor__(self) -> Secret:
        return self._stand_in(1).__floor__()

    def __trunc__(self) -> Secret:
        return self._stand_in(1).__trunc__()

    def __eq__(self, other: Any) -> Secret:  # type: ignore[override]
        return self._compared(Secret.__eq__, other)

    def __lt__(self, other: Any) -> Secret:
        return self._compared(Secret.__lt__, other)

    def __gt__(self, other: Any) -> Secret:
        return self._compared(Secret.__gt__, other)

    def __le__(self, other: Any) -> Secret:
        return self._compared(Secret.__le__, other)

    def __ge__(self, other: Any) -> Secret:
        return self._compared(Secret.__ge__, other)

    def __ne__(self, other: Any) -> Secret:  # type: ignore[override]
        return ~self.__eq__(other)

    @property
    def _plain_part(self) -> Any:
        return 0 if self._offset is None else self._offset

    def _alone(self) -> Secret:
        if self._offset is not None:
            raise AuthoringError(_ROUND_FIRST)
        return self._square

    def _compared(self, relation: Callable[[Secret, Any], Secret], other: Any) -> Secret:
        """Signed squares are in the order of their roots."""
        if isinstance(other, Root):
            return relation(self._alone(), other._alone())
        bound = array(other) - self._plain_part
        return relation(self._square, bound * abs(bound))

    def _stand_in(self, steps: int) -> Secret:
        """A fraction that is on the same side as this of every multiple of 1 / steps."""
        return arithmetic(partial(_stand_in, steps), self._square, self._plain_part)


def _stand_in(steps: int, square: Exact, offset: Exact) -> Exact:
    """With the offset p / q, the root counts in units of 1 / (q * steps), plus half if inexact."""
    unit = words.multiply(offset.bottom, words.constant(steps))
    top = words.multiply(words.absolute(square.top), words.multiply(unit, unit))
    most = square.limits and (0, math.ceil(max(map(abs, square.limits)) * unit.high**2))
    whole, remainder = words.floor_divide(top, square.bottom, most)
    root, left = words.square_root(whole)
    is_inexact = any_of([exact.nonzero(Exact(remainder)), exact.nonzero(Exact(left))])
    halves = words.negate_if(
        square.top.sign, words.from_wires([is_inexact, *root.wires]).within(0, 2 * root.high + 1)
    )
    total = words.dot([(offset.top, words.constant(2 * steps)), (halves, words.ONE)])
    return exact.derived(total, words.shift_left(unit, 1), square, offset)
