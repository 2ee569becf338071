"""The port types as an author writes them."""

from dataclasses import replace
from decimal import Decimal
from typing import TypeVar

from hushgate.gates.trace import AuthoringError
from hushgate.ports.scalars import Unfit, scaled
from hushgate.ports.types import Boolean, Number, PortType, integer_type

Bool = Boolean()
_Kind = TypeVar("_Kind", bound=PortType)


def Maybe(kind: _Kind) -> _Kind:
    """An input whose value may be missing. In an array, each element may be."""
    if not isinstance(kind, PortType):
        raise AuthoringError("Maybe takes a type, as in Maybe(Range(0, 99))")
    return replace(kind, maybe=True)


def UInt(bits: int) -> Number:
    """An unsigned integer of `bits` bits."""
    return integer_type(bits, signed=False)


def Int(bits: int) -> Number:
    """A signed integer of `bits` bits, in two's complement."""
    return integer_type(bits, signed=True)


def Range(low: int, high: int) -> Number:
    """An integer from `low` to `high`, both included."""
    return Fixed(low, high, places=0)


def Fixed(low: float | str | Decimal, high: float | str | Decimal, places: int) -> Number:
    """A decimal from `low` to `high`, both included, with `places` digits after the point."""
    try:
        return Number(scaled(low, places), scaled(high, places), places)
    except Unfit as unfit:
        raise AuthoringError(f"the range {low} to {high}: {unfit.cause}") from None
