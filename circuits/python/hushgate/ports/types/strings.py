"""Bytes and text of a fixed greatest length."""

import unicodedata
from dataclasses import dataclass

import numpy as np

from hushgate.ports import packing, scalars
from hushgate.ports.packing import Array, Packed
from hushgate.ports.scalars import Unfit
from hushgate.ports.types.base import STORED_AS_NUMBER, PortType, as_text, is_int, require


@dataclass(frozen=True)
class ByteString(PortType):
    """Byte i lies on wires 8i to 8i + 7, low bit first."""

    length: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require(is_int(self.length) and self.length > 0, "a string has one byte or more")

    @property
    def width(self) -> int:
        return 8 * self.length


class Bytes(ByteString):
    """Exactly `length` bytes, written as hexadecimal."""

    takes_bytes = True

    def code(self, value: object) -> int:
        if self.is_missing(value):
            raise Unfit(scalars.MISSING)
        if isinstance(value, str):
            try:
                value = bytes.fromhex(value.strip().lower().removeprefix("0x"))
            except ValueError:
                value = None
        if not isinstance(value, bytes | bytearray) or len(value) != self.length:
            raise Unfit(f"expected {self.describe()}")
        return int.from_bytes(value, "little")

    def pack(self, values: Array) -> Packed:
        if values.dtype.kind in "SV" and values.itemsize == self.length:
            return values.copy().view(np.uint8).reshape(-1, self.length)
        return super().pack(values)

    def unpack(self, elements: Packed) -> Array:
        return np.array(packing.as_byte_strings(elements), object)

    def describe(self) -> str:
        return f"{self.length} bytes, as {2 * self.length} hexadecimal digits"


class Text(ByteString):
    """Up to `length` bytes of UTF-8 in normal form C, padded with zeros."""

    def code(self, value: object) -> int:
        try:
            data = unicodedata.normalize("NFC", as_text(value)).encode()
        except UnicodeEncodeError:
            raise Unfit("the text is not valid Unicode") from None
        if len(data) > self.length or 0 in data:
            raise Unfit(f"expected {self.describe()}, with no zero byte")
        return int.from_bytes(data, "little")

    def pack(self, values: Array) -> Packed:
        if values.dtype.kind == "f" and values.itemsize < 8:
            is_exact = np.abs(values) < 2.0 ** (np.finfo(values.dtype).nmant + 1)
            scalars.refuse(~np.isnan(values) & ~is_exact, STORED_AS_NUMBER)
            values = values.astype(str).astype(np.float64)
        if values.dtype.kind == "M" and values.dtype != "M8[D]":
            # NumPy would give finer times as integers.
            is_finer = ~np.isnat(values) & (values != values.astype("M8[us]"))
            scalars.refuse(is_finer, "the time has nanoseconds; cast the column to text")
            values = values.astype("M8[us]")
        return super().pack(values)

    def is_missing(self, value: object) -> bool:
        """NA is text, unless a file's reader says otherwise."""
        return scalars.is_empty(value)

    def unpack(self, elements: Packed) -> Array:
        rows = packing.as_byte_strings(elements)
        return np.array([r.rstrip(b"\0").decode(errors="backslashreplace") for r in rows], object)

    def random(self, rng: np.random.Generator, count: int) -> Array:
        # Short words, so that made-up lists have some in common.
        letters = rng.integers(ord("a"), ord("m"), (count, min(self.length, 2)), np.uint8)
        return self.unpack(letters)

    def describe(self) -> str:
        return f"text of up to {self.length} bytes"
