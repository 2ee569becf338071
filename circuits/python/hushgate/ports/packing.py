"""Bit fields in rows of bytes. Wire i of a row is bit i % 8 of its byte i // 8."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Packed: TypeAlias = NDArray[np.uint8]
Array: TypeAlias = NDArray[Any]


def byte_length(bits: int) -> int:
    return (bits + 7) // 8


def to_wires(packed: Packed, bits: int) -> Packed:
    """One byte for each wire of each row."""
    return np.unpackbits(packed, axis=1, count=bits, bitorder="little")


def from_wires(wires: Packed) -> Packed:
    return np.packbits(wires, axis=1, bitorder="little")


def join_elements(elements: Packed, width: int, count: int) -> Packed:
    """Puts each run of `count` elements in one row, with no gaps between them."""
    if count == 1 or width % 8 == 0:
        return elements.reshape(-1, count * byte_length(width))
    return from_wires(to_wires(elements, width).reshape(-1, count * width))


def side_by_side(columns: Sequence[Packed], width: int) -> Packed:
    """Joins columns of `width` wires each into one."""
    elements = np.stack(columns, axis=1).reshape(-1, byte_length(width))
    return join_elements(elements, width, len(columns))


def split_elements(rows: Packed, width: int, count: int) -> Packed:
    if count == 1 or width % 8 == 0:
        return rows.reshape(-1, byte_length(width))
    return from_wires(to_wires(rows, count * width).reshape(-1, width))


def flagged(elements: Packed, width: int, present: Array) -> Packed:
    """Spreads elements over the `present` rows, with a 1 above each. Other rows are all zeros."""
    rows = np.zeros((len(present), byte_length(width + 1)), np.uint8)
    as_rows(rows[:, : elements.shape[1]])[present] = as_rows(elements)
    rows[:, -1] |= present.astype(np.uint8) << (width % 8)
    return rows


def unflagged(rows: Packed, width: int) -> tuple[Packed, Array]:
    """Each row's element, and whether the wire above it is set."""
    elements = rows[:, : byte_length(width)].copy()
    elements[:, -1] &= 0xFF >> -width % 8
    return elements, rows[:, width // 8] >> width % 8 & 1 == 1


def as_rows(packed: Packed) -> Array:
    """A view with one item for each row, which NumPy moves much faster."""
    return packed.view(f"V{packed.shape[1]}")[:, 0]


def pack_integers(numbers: Array | Sequence[int], width: int) -> Packed:
    """Two's complement, for numbers that are known to fit."""
    length, mask = byte_length(width), (1 << width) - 1
    if width < 64:
        numbers = np.asarray(numbers, np.int64)
    if isinstance(numbers, np.ndarray):
        words = np.zeros((len(numbers), (width + 63) // 64), "<u8")
        words[:, 0] = numbers
        if width > 64:
            words[numbers < 0, 1:] = np.iinfo(np.uint64).max
        packed = np.empty((len(numbers), length), np.uint8)
        as_rows(packed)[:] = as_rows(words.view(np.uint8)[:, :length])
        packed[:, -1] &= mask >> 8 * (length - 1)
        return packed
    data = bytearray().join([(number & mask).to_bytes(length, "little") for number in numbers])
    return np.frombuffer(data, np.uint8).reshape(-1, length)


def unpack_integers(packed: Packed, width: int, signed: bool) -> Array:
    """int64 where every value fits, uint64 for 64 unsigned bits, else Python's integers."""
    if width > 64:
        mask, sign = (1 << width) - 1, signed << (width - 1)
        numbers = [int.from_bytes(row, "little") for row in as_byte_strings(packed)]
        return np.array([((number & mask) ^ sign) - sign for number in numbers], object)
    padded = np.zeros((len(packed), 8), np.uint8)
    as_rows(padded[:, : packed.shape[1]])[:] = as_rows(np.ascontiguousarray(packed))
    raised = padded.view("<i8" if signed else "<u8")[:, 0] << (64 - width)
    words: Array = raised >> (64 - width)
    return words if width == 64 else words.astype(np.int64)


def as_byte_strings(packed: Packed) -> list[bytes]:
    rows: list[bytes] = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}")[:, 0].tolist()
    return rows
