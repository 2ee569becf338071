"""Functions that treat a secret as its bits or bytes."""

from collections.abc import Callable, Sequence
from typing import Any

from hushgate.authoring import cells, exact
from hushgate.authoring.cells import BOOLEAN, Cells
from hushgate.authoring.exact import Exact
from hushgate.authoring.secret import Secret, arithmetic, lift
from hushgate.gates import words
from hushgate.gates.trace import AuthoringError, builder
from hushgate.ports.types import Bytes, ByteString, Number, PortType, integer_type


def wrap(value: Any, kind: Number) -> Secret:
    """Keeps the low bits, as a machine integer of type `UInt(n)` or `Int(n)` would."""
    if not isinstance(kind, Number) or kind != integer_type(kind.width, signed=kind.low < 0):
        raise AuthoringError("wrap takes UInt(bits) or Int(bits); for another range use % or clip")

    def keep(a: Exact) -> Exact:
        return Exact(words.wrap(a.integer("wrap"), kind.width, signed=kind.low < 0), shown=a.shown)

    return arithmetic(keep, value)


def rotate_right(value: Any, count: int, width: int) -> Secret:
    """Rotates an unsigned integer of `width` bits; a negative count rotates left."""

    def rotate(a: Exact) -> Exact:
        wires, cut = _unsigned(a, width), count % width
        return Exact(words.from_wires(wires[cut:] + wires[:cut]), shown=a.shown)

    return arithmetic(rotate, value)


def to_bits(value: Any, width: int) -> Secret:
    """The low `width` bits along a new last axis, lowest first."""

    def split(a: Exact) -> list[Exact]:
        return [exact.truth(wire, a) for wire in a.integer("to_bits").resized(width)]

    return _spread(split, BOOLEAN, lift(value).numeric())


def from_bits(bits: Any) -> Secret:
    """The unsigned integer whose bits, lowest first, lie along the last axis."""
    return _gathered(lift(bits).numeric(), 1, None, top_first=False)


def byte_values(string: Any) -> Secret:
    """The bytes of `Bytes` or `Text`, as integers along a new last axis."""
    contents = lift(string)
    if not isinstance(contents.kind, ByteString):
        raise AuthoringError(f"byte_values takes Bytes or Text, not {contents.describe()}")
    width = contents.kind.width

    def split(a: Exact) -> list[Exact]:
        wires = a.top.resized(width)
        parts = [words.from_wires(wires[end - 8 : end]) for end in range(width, 0, -8)]
        return [Exact(part, shown=a.shown) for part in parts]

    return _spread(split, None, contents)


def to_bytes(values: Any) -> Secret:
    """`Bytes` from the integers 0 to 255 along the last axis."""
    contents = lift(values).numeric()
    if not contents.array.ndim:
        raise AuthoringError("to_bytes takes an array of byte values")
    return _gathered(contents, 8, Bytes(contents.array.shape[-1]), top_first=True)


def xor_map(value: Any, images: Sequence[int]) -> Secret:
    """The XOR of `images[i]` over each set bit i: a linear map, built with shared gates."""
    if not images or min(images) < 0:
        raise AuthoringError("xor_map takes one non-negative integer for each bit")
    width = max(*images, 1).bit_length()
    rows = [[i for i, image in enumerate(images) if image >> bit & 1] for bit in range(width)]

    def transform(a: Exact) -> Exact:
        wires = _unsigned(a, len(images))
        parities = builder().parities([[wires[i] for i in row] for row in rows])
        return Exact(words.from_wires(parities), shown=a.shown)

    return arithmetic(transform, value)


def _unsigned(a: Exact, width: int) -> list[int]:
    word = a.integer("this")
    if word.low < 0 or word.high >> width:
        raise AuthoringError(
            f"a value from {word.low} to {word.high} may not fit {width} unsigned bits; "
            f"use wrap(x, UInt({width})) or clip"
        )
    return word.resized(width)


def _spread(
    split: Callable[[Exact], list[Exact]], kind: PortType | None, contents: Cells
) -> Secret:
    parts = [part for value in contents.array.flat for part in split(value)]
    return Secret(Cells(cells.from_list(parts, (*contents.array.shape, -1)), kind, contents.keys))


def _gathered(contents: Cells, width: int, kind: PortType | None, *, top_first: bool) -> Secret:
    def join(lane: list[Exact]) -> Exact:
        parts = reversed(lane) if top_first else lane
        wires = [wire for part in parts for wire in _unsigned(part, width)]
        return exact.derived(words.from_wires(wires), words.ONE, *lane)

    return Secret(cells.reduce(join, kind, contents, -1))
