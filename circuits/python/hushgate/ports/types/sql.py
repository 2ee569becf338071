"""The types of a query's columns, where they differ from those of other functions."""

from dataclasses import dataclass

from hushgate.ports import scalars
from hushgate.ports.scalars import Unfit
from hushgate.ports.types.base import as_text, require
from hushgate.ports.types.numbers import Number
from hushgate.ports.types.strings import Text


@dataclass(frozen=True)
class Numeric(Number):
    """A quantity, which is shown in decimal however wide it is."""

    is_double: bool = False
    """Whether DuckDB would give a DOUBLE. A data frame then has floats, not `Decimal`s."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(type(self.is_double) is bool, "is_double is true or false")


class Varchar(Text):
    """Up to `length` bytes of UTF-8, exactly as given: spaces count, and '' is not NULL."""

    def code(self, value: object) -> int:
        try:
            data = as_text(value).encode()
        except UnicodeEncodeError:
            raise Unfit("the text is not valid Unicode") from None
        if len(data) > self.length or 0 in data:
            raise Unfit(f"expected {self.describe()}, with no zero byte")
        return int.from_bytes(data, "little")

    def is_missing(self, value: object) -> bool:
        return not isinstance(value, str) and scalars.is_empty(value)
