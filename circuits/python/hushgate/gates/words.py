"""Secret integers. Each knows its range, so each result is given just the wires it needs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hushgate.gates.trace import FALSE, TRUE, AuthoringError, all_of, builder
from hushgate.ports.types import width_of_range

MOST_BITS = 1 << 20


@dataclass(slots=True)
class Word:
    """Low bit first, in two's complement when `low` is negative."""

    wires: list[int]
    low: int
    high: int

    @property
    def is_constant(self) -> bool:
        return self.low == self.high

    @property
    def sign(self) -> int:
        return self.wires[-1] if self.low < 0 else FALSE

    def resized(self, width: int) -> list[int]:
        return self.wires[:width] + [self.sign] * (width - len(self.wires))

    def within(self, low: int, high: int) -> "Word":
        """The same value, which the caller knows to lie in this range wherever it matters."""
        low, high = min(max(low, self.low), self.high), max(min(high, self.high), self.low)
        return bounded(self.resized(width_of_range(low, high)), low, high)


def constant(number: int) -> Word:
    wires = [number >> position & 1 for position in range(width_of_range(number, number))]
    return Word(wires, number, number)


ZERO, ONE, MINUS_ONE = constant(0), constant(1), constant(-1)


def bounded(wires: list[int], low: int, high: int) -> Word:
    if low == high:
        return constant(low)
    if max(wires) <= TRUE:
        number = sum(wire << position for position, wire in enumerate(wires))
        return constant(number - ((low < 0 and wires[-1]) << len(wires)))
    return Word(wires, low, high)


def from_wires(wires: list[int], *, signed: bool = False) -> Word:
    low = -(1 << (len(wires) - 1)) if signed else 0
    return bounded(wires, low, low + (1 << len(wires)) - 1)


def dot(pairs: Sequence[tuple[Word, Word]]) -> Word:
    """A sum of products, which is also how to add, subtract and multiply."""
    if len(pairs) == 1 and pairs[0][1] == ONE:
        return pairs[0][0]
    low = high = 0
    for a, b in pairs:
        corners = (a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high)
        low += max(min(corners), 0) if a == b else min(corners)
        high += max(corners)
    if low == high:
        return constant(low)
    terms = [((a.wires, a.low < 0), (b.wires, b.low < 0)) for a, b in pairs]
    return bounded(builder().dot(terms, _allowed(width_of_range(low, high))), low, high)


def add(a: Word, b: Word) -> Word:
    return dot([(a, ONE), (b, ONE)])


def multiply(a: Word, b: Word) -> Word:
    return b if a == ONE else dot([(a, b)])


def less(a: Word, b: Word) -> int:
    if a.high < b.low or a.low >= b.high:
        return TRUE if a.high < b.low else FALSE
    # Spelled as equality, `b > 0` shares its wire with the test that division makes.
    if a.is_constant and a.low == b.low:
        return equal(a, b) ^ 1
    if b.is_constant and b.low == a.low + 1:
        return equal(a, constant(a.low))
    left, right = _aligned(a, b)
    if min(a.low, b.low) < 0:
        left[-1] ^= 1
        right[-1] ^= 1
    return builder().less(left, right)


def equal(a: Word, b: Word) -> int:
    if a.high < b.low or b.high < a.low:
        return FALSE
    return builder().equal(*_aligned(a, b))


def select(condition: int, a: Word, b: Word) -> Word:
    if condition <= TRUE:
        return a if condition else b
    wires = builder().select(condition, *_aligned(a, b))
    return bounded(wires, min(a.low, b.low), max(a.high, b.high))


def minimum(a: Word, b: Word) -> Word:
    return select(_is_larger(a, b), b, a).within(min(a.low, b.low), min(a.high, b.high))


def maximum(a: Word, b: Word) -> Word:
    return select(_is_larger(a, b), a, b).within(max(a.low, b.low), max(a.high, b.high))


def negate_if(condition: int, a: Word) -> Word:
    if condition <= TRUE:
        return multiply(a, MINUS_ONE) if condition else a
    negated = add(_invert_if(condition, a), from_wires([condition]))
    return negated.within(min(a.low, -a.high), max(a.high, -a.low))


def absolute(a: Word) -> Word:
    return negate_if(a.sign, a).within(max(a.low, -a.high, 0), max(a.high, -a.low))


def floor_divide(a: Word, b: Word, limits: tuple[int, int] | None = None) -> tuple[Word, Word]:
    """Python's divmod for a positive `b`. `limits` is what else is known of the quotient."""
    if b.is_constant and b.low.bit_count() == 1:
        shift = b.low.bit_length() - 1
        return shift_right(a, shift), wrap(a, shift, signed=False) if shift else ZERO
    corners = [top // bottom for top in (a.low, a.high) for bottom in (b.low, b.high)]
    low, high = min(corners), max(corners)
    if limits:
        low, high = max(low, limits[0]), min(high, limits[1])
    # For a negative a, a // b is ~(~a // b) and a % b is b + ~(~a % b).
    magnitude = _invert_if(a.sign, a).within(0, max(a.high, ~a.low))
    steps = max(high, ~low, 1).bit_length()
    quotient, remainder = map(from_wires, builder().divide(magnitude.wires, b.wires, steps))
    remainder = add(_invert_if(a.sign, remainder), select(a.sign, b, ZERO))
    most = b.high - 1 if a.low < 0 else min(b.high - 1, a.high)
    return _invert_if(a.sign, quotient).within(low, high), remainder.within(0, most)


def square_root(a: Word) -> tuple[Word, Word]:
    """For a value that is not negative: the root rounded down, and what is left over."""
    wires, root, left = a.resized(len(a.wires) + len(a.wires) % 2), ZERO, ZERO
    for end in range(len(wires), 0, -2):
        left = from_wires([*wires[end - 2 : end], *left.wires])
        reduced = dot([(left, ONE), (from_wires([TRUE, FALSE, *root.wires]), MINUS_ONE)])
        fits = reduced.sign ^ 1
        root = from_wires([fits, *root.wires]).within(0, math.isqrt(a.high >> (end - 2)))
        left = select(fits, reduced, left).within(0, 2 * root.high)
    return root.within(math.isqrt(a.low), root.high), left


def invert(a: Word) -> Word:
    wires = a.resized(width_of_range(~a.high, ~a.low))
    return bounded([wire ^ 1 for wire in wires], ~a.high, ~a.low)


def bitwise(operation: Literal["and", "or", "xor"], a: Word, b: Word) -> Word:
    if a.low == b.low == 0 and a.high == b.high == (1 << len(a.wires)) - 1:
        # Bits and whole machine words are most of the calls, and need no work on ranges.
        return bounded(builder().bitwise(operation, a.wires, b.wires), 0, a.high)
    wires = builder().bitwise(operation, *_aligned(a, b))
    result = from_wires(wires, signed=min(a.low, b.low) < 0)
    if operation == "and" and max(a.low, b.low) >= 0:
        return result.within(0, min(word.high for word in (a, b) if word.low >= 0))
    return result


def shift_left(a: Word, count: int) -> Word:
    _allowed(len(a.wires) + count)
    low, high = a.low << count, a.high << count
    return bounded(([FALSE] * count + a.wires)[: width_of_range(low, high)], low, high)


def shift_right(a: Word, count: int) -> Word:
    low, high = a.low >> count, a.high >> count
    wires = [*a.wires[count:], a.sign]
    return bounded(wires[: width_of_range(low, high)], low, high)


def shift_by_secret(a: Word, count: Word, *, left: bool) -> Word:
    if count.is_constant:
        return shift_left(a, count.low) if left else shift_right(a, count.low)
    if left:
        _allowed(len(a.wires) + count.high)
    ends = [
        end << by if left else end >> by
        for end in (a.low, a.high)
        for by in (count.low, count.high)
    ]
    for position, wire in enumerate(count.wires):
        a = select(wire, (shift_left if left else shift_right)(a, 1 << position), a)
    return a.within(min(ends), max(ends))


def wrap(a: Word, width: int, *, signed: bool) -> Word:
    low = -(1 << (width - 1)) if signed else 0
    fits = low <= a.low and a.high < low + (1 << width)
    return a if fits else from_wires(a.resized(width), signed=signed)


def in_range(a: Word, low: int, high: int) -> int:
    return all_of([less(a, constant(low)) ^ 1, less(constant(high), a) ^ 1])


def _is_larger(a: Word, b: Word) -> int:
    """Either answer will do for equal values, which often makes the answer a constant."""
    if a.low >= b.high:
        return TRUE
    return less(a, b) ^ 1 if b.is_constant and b.low == 0 and a.high > 0 else less(b, a)


def _invert_if(condition: int, a: Word) -> Word:
    return bitwise("xor", a, from_wires([condition], signed=True)) if condition else a


def _aligned(a: Word, b: Word) -> tuple[list[int], list[int]]:
    width = width_of_range(min(a.low, b.low), max(a.high, b.high))
    return a.resized(width), b.resized(width)


def _allowed(width: int) -> int:
    if width > MOST_BITS:
        raise AuthoringError(
            f"a number would be over {MOST_BITS:,} bits wide; narrow it with wrap, clip or round"
        )
    return width
