"""SHA-256 (FIPS 180-4) of two parties' secrets together, and its compression function."""

from hushgate.authoring import (
    Bytes,
    Secret,
    UInt,
    array,
    byte_values,
    concatenate,
    function,
    rotate_right,
    sum,
    to_bytes,
    wrap,
)

PRIMES = [n for n in range(2, 312) if all(n % divisor for divisor in range(2, n))]


def root_fraction(number: int, degree: int) -> int:
    """The first 32 bits after the point of a root."""
    root = 0
    for bit in reversed(range(40)):
        if (root | 1 << bit) ** degree <= number << 32 * degree:
            root |= 1 << bit
    return root % 2**32


INITIAL_STATE = b"".join(root_fraction(prime, 2).to_bytes(4) for prime in PRIMES[:8])
ROUND_CONSTANTS = [root_fraction(prime, 3) for prime in PRIMES]


@function
def sha256(first: Bytes(16), second: Bytes(16)) -> dict[str, Secret]:
    padding = b"\x80" + (8 * 32).to_bytes(31)
    block = concatenate([byte_values(part) for part in (first, second, padding)])
    return {"digest": compress(to_bytes(block), INITIAL_STATE)}


@function
def compress(block: Bytes(64), state: Bytes(32)) -> Secret:
    schedule = list(words(block))
    for _ in range(48):
        early, late = schedule[-15], schedule[-2]
        mixed = rotations(early, 7, 18) ^ early >> 3, rotations(late, 17, 19) ^ late >> 10
        schedule.append(add(schedule[-16], schedule[-7], *mixed))

    a, b, c, d, e, f, g, h = words(state)
    for word, constant in zip(schedule, ROUND_CONSTANTS, strict=True):
        choice, majority = g ^ e & (f ^ g), b ^ (a ^ b) & (b ^ c)
        t = add(h, rotations(e, 6, 11, 25), choice, word, constant)
        a, b, c, d, e, f, g, h = (
            add(t, rotations(a, 2, 13, 22), majority),
            a,
            b,
            c,
            add(d, t),
            e,
            f,
            g,
        )

    final = add(words(state), array([a, b, c, d, e, f, g, h]))
    return to_bytes(((final[:, None] >> [24, 16, 8, 0]) % 256).reshape(32))


def words(string: Secret | bytes) -> Secret:
    return byte_values(string).reshape(-1, 4) @ [2**24, 2**16, 2**8, 1]


def add(*terms: Secret | int) -> Secret:
    return wrap(sum(terms, axis=0), UInt(32))


def rotations(word: Secret, first: int, *others: int) -> Secret:
    turned = rotate_right(word, first, 32)
    return turned ^ rotations(word, *others) if others else turned
