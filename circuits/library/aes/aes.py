"""AES-128 encryption of one block (FIPS 197).

The S-box inverts a byte in GF(256). A table would take a thousand gates, so the inverse is taken
through the subfields GF(16) and GF(4). Only the ANDs are written out: every linear step between
them is derived here from plain field arithmetic.
"""

from collections.abc import Callable
from functools import cache, reduce
from itertools import product
from operator import xor

import numpy as np
from hushgate.authoring import Bytes, Secret, byte_values, function, stack, to_bytes, xor_map

# For GF(4), GF(16) and GF(256): an element and its conjugate, a basis over the field below.
# Any such pairs work; these give the fewest gates.
BASES = [(0xBC, 0xBD), (0xEC, 0x51), (0xFE, 0xFF)]


@function
def aes(key: Bytes(16), block: Bytes(16)) -> dict[str, Secret]:
    round_key = byte_values(key).reshape(4, 4)  # [column, row]
    state = byte_values(block).reshape(4, 4) ^ round_key
    for constant in (1, 2, 4, 8, 16, 32, 64, 128, 0x1B, 0x36):
        state = substitute(state)
        state = stack([np.roll(state[:, row], -row) for row in range(4)], axis=1)
        if constant != 0x36:
            state = mix_columns(state)
        round_key = next_key(round_key, constant)
        state ^= round_key
    return {"ciphertext": to_bytes(state.reshape(16))}


def next_key(key: Secret, constant: int) -> Secret:
    columns = [substitute(np.roll(key[3], -1)) ^ [constant, 0, 0, 0]]
    for column in key:
        columns.append(columns[-1] ^ column)
    return stack(columns[1:])


def mix_columns(state: Secret) -> Secret:
    below = np.roll(state, -1, axis=1)
    pairs = state ^ below
    doubled = xor_map(pairs, [times(2, 1 << bit) for bit in range(8)])
    return doubled ^ below ^ np.roll(pairs, -2, axis=1)


def substitute(byte: Secret) -> Secret:
    def spread(x: int) -> int:
        return reduce(xor, ((x << turn | x >> 8 - turn) & 0xFF for turn in range(5)))

    return inverse(byte, [1 << bit for bit in range(8)], spread, level=3) ^ 0x63


def inverse(x: Secret, meanings: list[int], finish: Callable[[int], int], level: int) -> Secret:
    """`finish(1 / x)`, where bit i of x stands for the element `meanings[i]` of a level's field."""
    if level == 1:
        return xor_map(x, [finish(times(element, element)) for element in meanings])
    # With x = ap + bq, the norm ab(p + q)² + (a + b)²pq lies in the field below,
    # and 1 / x = (aq + bp) / norm.
    (p, q), below = BASES[level - 1], level - 1
    size = 3**below

    def prepare(element: int) -> int:
        a, b = halves(level)[element]
        square = times(a ^ b, a ^ b, p, q)
        return factors(a, below) | factors(b, below) << size | bits(square, below) << 2 * size

    prepared = xor_map(x, [prepare(element) for element in meanings])
    a, b, square = prepared % 2**size, (prepared >> size) % 2**size, prepared >> 2 * size
    terms = [times(weight, p ^ q, p ^ q) for weight in weights(below)] + basis(below)
    over_norm = inverse(a & b | square << size, terms, lambda e: factors(e, below), below)
    images = [finish(times(weight, side)) for side in (q, p) for weight in weights(below)]
    return xor_map(a & over_norm | (b & over_norm) << size, images)


def factors(element: int, level: int) -> int:
    """Karatsuba's operands: the product of x and y is `factors(x) & factors(y)`, by `weights`."""
    if level == 0:
        return element
    a, b = halves(level)[element]
    parts = [factors(part, level - 1) for part in (a, b, a ^ b)]
    return sum(part << position * 3 ** (level - 1) for position, part in enumerate(parts))


def weights(level: int) -> list[int]:
    triples = [(times(p, p ^ q), times(q, p ^ q), times(p, q)) for p, q in BASES[:level]]
    return [times(*choice) for choice in product(*reversed(triples))]


def bits(element: int, level: int) -> int:
    """The element's coordinates in `basis(level)`."""
    if level == 0:
        return element
    a, b = halves(level)[element]
    return bits(a, level - 1) | bits(b, level - 1) << 2 ** (level - 1)


def basis(level: int) -> list[int]:
    return [times(*choice) for choice in product(*reversed(BASES[:level]))]


@cache
def halves(level: int) -> dict[int, tuple[int, int]]:
    """Each element ap + bq of a level's field, with its a and b."""
    (p, q), below = BASES[level - 1], halves(level - 1) if level > 1 else (0, 1)
    return {times(a, p) ^ times(b, q): (a, b) for a in below for b in below}


def times(*elements: int) -> int:
    """Multiplies in GF(256), modulo x⁸ + x⁴ + x³ + x + 1."""
    result = 1
    for element in elements:
        factor, result = result, 0
        for bit in reversed(range(8)):
            result = result << 1 ^ 0x11B * (result >> 7) ^ factor * (element >> bit & 1)
    return result
