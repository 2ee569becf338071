"""The exponential and the logarithm, on whole numbers that count units of 2 ** -FRACTION."""

from decimal import Context, Decimal

from hushgate.authoring.binary import wrap
from hushgate.authoring.declarations import UInt
from hushgate.authoring.joint.fitting.reals import PRECISION, Real
from hushgate.authoring.operations import array, clip, lookup
from hushgate.authoring.secret import Secret

FRACTION = 40
ONE = 1 << FRACTION
LARGEST = 24
"""Beyond this, `decay` would have too few bits left."""
# Unlike the system's `exp`, this gives the same digits everywhere, and so the same circuit.
_EXACTLY = Context(prec=40)
_LOG_2 = round(_EXACTLY.multiply(_EXACTLY.ln(2), ONE))


def decay(x: Secret) -> Secret:
    """e ** -x, for x from 0 to LARGEST: two tables for its top bits, and a series for the rest."""
    coarse = lookup(_decays(8, 8 * LARGEST + 1), x >> FRACTION - 3)
    fine = lookup(_decays(2048, 256), wrap(x >> FRACTION - 11, UInt(8)))
    rest = wrap(x, UInt(FRACTION - 11))
    lost = rest - ((rest >> 8) ** 2 >> FRACTION - 15)
    fine -= (fine >> 8) * lost >> FRACTION - 8
    return clip(coarse * clip(fine, 0, ONE) >> FRACTION, 0, ONE)


def log_of_one_plus(x: Secret) -> Secret:
    """For x from 0 to 1, as twice the inverse hyperbolic tangent of x / (2 + x)."""
    ratio = clip((x << FRACTION) // (2 * ONE + x), 0, ONE // 3)
    square, series = ratio * ratio >> FRACTION, array(0)
    for odd in range(19, 0, -2):
        series = ONE // odd + (series * square >> FRACTION)
    return series * ratio >> FRACTION - 1


def log(count: Secret) -> Secret:
    """Of a whole number above zero."""
    mantissa, exponent = Real.of(count)
    above_one = wrap(mantissa >> PRECISION - 2 - FRACTION, UInt(FRACTION))
    return log_of_one_plus(above_one) + (exponent + PRECISION - 2) * _LOG_2


def _decays(steps_in_one: int, length: int) -> list[int]:
    powers = (_EXACTLY.exp(_EXACTLY.divide(Decimal(-it), steps_in_one)) for it in range(length))
    return [round(_EXACTLY.multiply(it, ONE)) for it in powers]
