"""What a model becomes: public steps, and the bits that they read in that order."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hushgate.authoring.models.parameters import EXPONENT_BITS, SHIFT_BITS, WORD_BITS
from hushgate.errors import HushgateError
from hushgate.models.commitments import SALT_WORDS
from hushgate.models.trained import Link
from hushgate.ports import Array
from hushgate.ports.types import Category, Number

WIDTHS = (12, 16, 20, 24)
# The error that a width may leave, as a share of the spread of the model's scores.
_CLASS_TOLERANCE, _NUMBER_TOLERANCE = 2.0**-9, 2.0**-11
_PROBABILITY_TOLERANCE = 1e-3


@dataclass
class Plan:
    steps: list[str] = field(default_factory=list)
    """Calls of `Model`, as the source spells them."""
    shape: str = ""
    """The same in words."""
    error: float = 0.0
    """What rounding is expected to cost, where 1 is the most that is tolerated."""
    gates: int = 0
    """About what the steps will take."""
    _bits: list[Array] = field(default_factory=list)

    def write(self, *fields: tuple[Any, int]) -> None:
        """Records of whole numbers, from each field's values and width."""
        wires = [
            np.asarray(values).astype(np.int64).reshape(-1, 1) >> np.minimum(np.arange(width), 63)
            for values, width in fields
        ]
        self._bits.append((np.hstack(wires) & 1).astype(np.uint8).ravel())

    @property
    def length(self) -> int:
        """In words, with the tag and with room for the salt."""
        return 1 + SALT_WORDS + math.ceil(sum(map(len, self._bits)) / WORD_BITS)

    def parameters(self, tag: int) -> Array:
        packed = np.packbits(np.concatenate(self._bits), bitorder="little").tobytes()
        content = tag.to_bytes(WORD_BITS // 8, "little") + packed
        return np.frombuffer(content.ljust(self.length * WORD_BITS // 8, b"\0"), "<u4")


class Ending:
    """The last step, which says how the sums before it may be scaled and moved.

    Those are `(score - centre) * scale`. `most` is the greatest scale that their widths allow.
    """

    def __init__(self, kind: Number | Category, link: Link | None, scores: Array) -> None:
        self._kind, self._link, self._scores = kind, link, scores
        self.centre = np.zeros(scores.shape[1])
        if isinstance(kind, Number):
            self._offsets = np.rint(scores.mean(axis=0) * 10.0**kind.places).clip(
                kind.low, kind.high
            )
            # Half a unit turns the circuit's floor into rounding.
            self.centre = (self._offsets - 0.5) / 10.0**kind.places

    def scale(self, most: Array) -> Array:
        if self._link == "softmax":
            # The circuit takes powers of two, and not of e.
            exponent = min(math.floor(math.log2(most.min() * math.log(2))), 64)
            if exponent < -EXPONENT_BITS:
                raise HushgateError("the model's scores are too large to give probabilities")
            return np.full(len(most), 2.0**exponent / math.log(2))
        if isinstance(self._kind, Category):
            return np.full(len(most), most.min())
        unit, width = 10.0**self._kind.places, (self._kind.high - self._kind.low).bit_length()
        exponents = np.minimum(np.floor(np.log2(most / unit)), (1 << SHIFT_BITS) - 1 - width)
        if exponents.min() < -width:
            raise HushgateError("the prediction's type is too narrow for this model; widen it")
        found: Array = unit * 2.0**exponents
        return found

    def finish(self, plan: Plan, scale: Array, sums: Array) -> None:
        errors, spread = sums / scale + self.centre - self._scores, self._scores.std(axis=0)
        if isinstance(self._kind, Category):
            plan.error = _ratio(errors, math.sqrt((spread**2).mean())) / _CLASS_TOLERANCE
            if self._link:
                # A new row may lie where softmax is steepest, although no row of the sample does.
                worst = np.abs(errors).max() * (0.5 if self._link == "softmax" else 1)
                plan.error = max(plan.error, worst / _PROBABILITY_TOLERANCE)
            if self._link == "softmax":
                plan.write((round(math.log2(scale[0] * math.log(2))) + EXPONENT_BITS, SHIFT_BITS))
            return
        plan.error = max(map(_ratio, errors.T, spread)) / _NUMBER_TOLERANCE
        width = (self._kind.high - self._kind.low).bit_length()
        shifts = width + np.rint(np.log2(scale / 10.0**self._kind.places))
        plan.write((shifts, SHIFT_BITS), (self._offsets - self._kind.low, width))


def greatest_scale(limit: float, sizes: Array) -> Array:
    """What takes each size to the limit. A size of zero allows any, so it gets a large one."""
    found: Array = limit / np.maximum(sizes, 1e-30)
    return found


def _ratio(errors: Array, spread: float) -> float:
    return math.sqrt((errors**2).mean()) / spread if spread else 0.0
