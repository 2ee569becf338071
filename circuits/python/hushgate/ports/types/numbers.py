"""Truth values, integers and decimals."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from hushgate.ports import packing, scalars
from hushgate.ports.packing import Array, Packed
from hushgate.ports.scalars import Unfit
from hushgate.ports.types.base import WHOLE, PortType, is_int, require, width_of_range
from hushgate.ports.types.strings import Bytes

MOST_PLACES = 30
_MOST_TYPED_BITS = 8192
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), 1)
_TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "0"), 0)


@dataclass(frozen=True)
class Boolean(PortType):
    @property
    def width(self) -> int:
        return 1

    def code(self, value: object) -> int:
        if isinstance(value, str):
            word = value.strip().lower()
            word = whole[1] if (whole := WHOLE.fullmatch(word)) else word
            if word in _TRUTHS:
                return _TRUTHS[word]
        if isinstance(value, int | float | np.number | np.bool_) and value in (0, 1):
            return int(bool(value))
        if self.is_missing(value):
            raise Unfit(scalars.MISSING)
        raise Unfit("expected true/false, yes/no or 1/0")

    def declaration(self) -> str:
        return "Bool"

    def pack(self, values: Array) -> Packed:
        if values.dtype.kind in "biu" and np.isin(values, (0, 1)).all():
            return values.astype(np.uint8).reshape(-1, 1)
        return super().pack(values)

    def unpack(self, elements: Packed) -> Array:
        return (elements[:, 0] & 1).astype(bool)

    def describe(self) -> str:
        return "true or false"


@dataclass(frozen=True)
class Number(PortType):
    """From `low` to `high` in units of 10 ** -places: binary, or two's complement if `low` < 0."""

    low: int
    high: int
    places: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(all(map(is_int, (self.low, self.high, self.places))), "expected whole numbers")
        require(self.low <= self.high, "a range cannot end below its start")
        require(0 <= self.places <= MOST_PLACES, f"a decimal has 0 to {MOST_PLACES} places")

    @property
    def width(self) -> int:
        return width_of_range(self.low, self.high)

    def code(self, value: object) -> int:
        if self.places < 3 and scalars.may_be_thousands(value):
            thousands = scalars.scaled(value, self.places + 3)
            # Where decimals are expected, 2.675 is one with a place too many.
            if self.low <= thousands <= self.high and not (self.places and thousands % 1000):
                raise Unfit(
                    "the number is ambiguous, as its point could mark decimals or thousands; "
                    "write it without the point or, for a table, give `decimal_mark=`"
                )
        number = scalars.scaled(value, self.places)
        if not self.low <= number <= self.high:
            raise Unfit(self._out_of_range())
        return number

    def declaration(self) -> str:
        low, high = (scalars.decimal_text(end, self.places) for end in (self.low, self.high))
        return f"Fixed({low}, {high}, {self.places})" if self.places else f"Range({low}, {high})"

    def pack(self, values: Array) -> Packed:
        if values.dtype.kind in "OUT":
            values = scalars.parsed_together(values, self.places)
        if values.dtype.kind == "O" and not self.places and set(map(type, values)) == {int}:
            scalars.refuse((values < self.low) | (values > self.high), self._out_of_range())
            return packing.pack_integers(values.tolist(), self.width)
        if values.dtype.kind == "f" and scalars.is_long(values, self.places):
            return super().pack(scalars.as_written(values, self.places))
        if values.dtype.kind == "f":
            numbers = scalars.scaled_floats(values, self.places)
        elif values.dtype.kind in "iu" and not self.places:
            numbers = values
        elif values.dtype.kind in "iu" and max(-self.low, self.high, 10**self.places) < 2**63:
            unit = 10**self.places
            outside = (values < -(-self.low // unit)) | (values > self.high // unit)
            scalars.refuse(outside, self._out_of_range())
            numbers = values.astype(np.int64) * unit
        else:
            _require_one_currency(values)
            return super().pack(values)
        scalars.refuse((numbers < self.low) | (numbers > self.high), self._out_of_range())
        return packing.pack_integers(numbers, self.width)

    def unpack(self, elements: Packed) -> Array:
        return self._values(packing.unpack_integers(elements, self.width, self.low < 0))

    def random(self, rng: np.random.Generator, count: int) -> Array:
        if self.low >= -(2**63) and self.high < 2**63:
            return self._values(rng.integers(self.low, self.high, count, endpoint=True))
        noise = Bytes(self.width // 8 + 8).random(rng, count)
        span = self.high - self.low + 1
        return self._values(np.array([self.low + int.from_bytes(n) % span for n in noise], object))

    def describe(self) -> str:
        if not self.places and self.width > 16 and self.high - self.low + 1 == 1 << self.width:
            return f"{'a signed' if self.low else 'an unsigned'} {self.width}-bit integer"
        low, high = (scalars.decimal_text(end, self.places) for end in (self.low, self.high))
        return f"{'a decimal' if self.places else 'an integer'} from {low} to {high}"

    def to_text(self) -> str:
        require(
            self.width <= _MOST_TYPED_BITS,
            f"a number on a port has up to {_MOST_TYPED_BITS} bits; use an array or Bytes",
        )
        return super().to_text()

    def _values(self, numbers: Array) -> Array:
        if not self.places:
            return numbers
        distinct, positions = np.unique(numbers, return_inverse=True)
        decimals = [Decimal(f"{number}e-{self.places}") for number in distinct.tolist()]
        return np.fromiter(decimals, object, len(decimals))[positions]

    def _out_of_range(self) -> str:
        return f"the value is out of range: expected {self.describe()}"


def integer_type(bits: int, *, signed: bool) -> Number:
    require(is_int(bits) and bits > 0, "an integer has one bit or more")
    low = -(1 << (bits - 1)) if signed else 0
    return Number(low, low + (1 << bits) - 1)


def _require_one_currency(values: Array) -> None:
    texts = (value if isinstance(value, str) else "" for value in values.tolist())
    signs = [scalars.without_currency(text.strip())[1] for text in texts]
    if first := next(filter(None, signs), ""):
        scalars.refuse(np.array([it not in ("", first) for it in signs]), scalars.MIXED_CURRENCIES)
