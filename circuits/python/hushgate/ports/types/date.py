"""A day within a range."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushgate.errors import HushgateError
from hushgate.ports import dates, packing, scalars
from hushgate.ports.packing import Array, Packed
from hushgate.ports.scalars import Unfit
from hushgate.ports.types.base import PortType, require
from hushgate.ports.types.numbers import Number


@dataclass(frozen=True)
class Date(PortType):
    """A day from `first` to `last`, as the days since 1970-01-01, held like a `Number`."""

    first: str
    last: str

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            for end in ("first", "last"):
                day = dates.date_of(dates.days(getattr(self, end)))
                object.__setattr__(self, end, day.isoformat())
        except Unfit as unfit:
            raise HushgateError(f"a range of dates: {unfit.cause}") from None
        require(self.first <= self.last, "a range cannot end below its start")

    @cached_property
    def days(self) -> Number:
        return Number(dates.days(self.first), dates.days(self.last))

    @property
    def width(self) -> int:
        return self.days.width

    def code(self, value: object, order: dates.DateOrder | None = None) -> int:
        number = dates.days(value, order)
        if not self.days.low <= number <= self.days.high:
            raise Unfit(self._out_of_range())
        return number

    def pack(self, values: Array) -> Packed:
        """The first date that shows its order settles that of the others."""
        if values.dtype.kind != "M":
            order = next(filter(None, map(dates.proven_order, values.tolist())), None)
            return self._pack_each(values, lambda value: self.code(value, order))
        scalars.refuse(np.isnat(values), scalars.MISSING)
        if values.dtype != "M8[D]":
            scalars.refuse(values != values.astype("M8[D]"), dates.TIME_OF_DAY)
        numbers = values.astype("M8[D]").astype(np.int64)
        scalars.refuse((numbers < self.days.low) | (numbers > self.days.high), self._out_of_range())
        return packing.pack_integers(numbers, self.width)

    def unpack(self, elements: Packed) -> Array:
        return self.days.unpack(elements).astype("M8[D]").astype(object)

    def random(self, rng: np.random.Generator, count: int) -> Array:
        return self.days.random(rng, count).astype("M8[D]").astype(object)

    def describe(self) -> str:
        return f"a date from {self.first} to {self.last}"

    def _out_of_range(self) -> str:
        return f"the value is out of range: expected {self.describe()}"
