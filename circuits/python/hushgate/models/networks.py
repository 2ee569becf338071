"""Rounds a linear model or a dense network to integers.

Scalers fold into the first layer. Each input and each neuron has a secret shift of its own, so the
public widths say next to nothing about their sizes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hushgate.authoring.models.parameters import SHIFT_BITS, sum_bits
from hushgate.models.interface import Column
from hushgate.models.plan import Ending, Plan, greatest_scale
from hushgate.models.trained import Feature, Layer, Link, Network
from hushgate.ports import Array
from hushgate.ports.types import Category, Number

_INPUT_ROOM = 1.5
"""How far an input may lie beyond the sample on either side, in spans of the sample."""
_NEURON_ROOM = 4
"""How many times larger than in the sample a neuron may get."""
_MOST_CONSTANT_BITS = 60
_GATES_OF_A_BIT_PAIR, _GATES_OF_A_NEURONS_BIT = 6, 60


@dataclass(frozen=True)
class _Values:
    """What a layer takes in the circuit."""

    rows: Array
    greatest: Array
    """Over all rows that the circuit accepts."""


def plan(
    network: Network,
    features: Sequence[Feature],
    columns: Sequence[Column],
    sample: Sequence[Array],
    prediction: Number | Category,
    link: Link | None,
    bits: int,
) -> Plan:
    *hidden, last = network.layers
    if isinstance(prediction, Category) and network.outputs == 2:
        last = Layer(np.diff(last.weights), np.diff(last.bias))
    sizes = " and ".join(str(len(it.bias)) for it in hidden)
    kind = f"a dense network with {sizes} hidden neurons" if hidden else "a linear model"
    made = Plan([f"scale(bits={bits})"], f"{kind}, in {bits} bits")
    made.gates = gates(network, columns, prediction, bits)
    values, mixing = _scaled(made, features, columns, sample, bits)
    exact = np.column_stack([it(sample[it.column]) for it in features])
    has_whole_ranges = all(it.is_declared or isinstance(it.kind, Category) for it in columns)
    for layer in hidden:
        exact, weights = exact @ layer.weights + layer.bias, mixing @ layer.weights
        scale = _greatest_scale(weights, exact, bits)
        sums = _dense(made, values, weights * scale, exact * scale, bits)
        values, shifts = _relu(made, sums, has_whole_ranges, bits)
        exact, mixing = np.maximum(exact, 0), np.diag(2.0**shifts / scale)
    exact, weights = exact @ last.weights + last.bias, mixing @ last.weights
    ending = Ending(prediction, link, exact)
    scale = ending.scale(_greatest_scale(weights, exact - ending.centre, bits))
    sums = _dense(made, values, weights * scale, (exact - ending.centre) * scale, bits)
    ending.finish(made, scale, sums.rows)
    return made


def gates(
    network: Network, columns: Sequence[Column], prediction: Number | Category, bits: int
) -> int:
    """About what the layers take: each bit of a weight meets each bit of its input."""
    sizes = [len(it.bias) for it in network.layers]
    if isinstance(prediction, Category) and network.outputs == 2:
        sizes[-1] = 1
    first = sum(min(own, bits) + it.kind.maybe for it in columns for own in it.widths)
    taken = [first, *(size * bits for size in sizes[:-1])]
    return sum(
        size * bits * (_GATES_OF_A_BIT_PAIR * own + _GATES_OF_A_NEURONS_BIT)
        for size, own in zip(sizes, taken, strict=True)
    )


def _scaled(
    made: Plan,
    features: Sequence[Feature],
    columns: Sequence[Column],
    sample: Sequence[Array],
    bits: int,
) -> tuple[_Values, Array]:
    """The inputs after `Model.scale`, and what a unit of each adds to each feature."""
    inputs, gaps = list[tuple[Array, Array]](), list[tuple[Array, Array]]()
    for at, (column, given) in enumerate(zip(columns, sample, strict=True)):
        absent, integers, kind = pd.isna(given), column.integers(given), column.kind
        own = [(place, it) for place, it in enumerate(features) if it.column == at]
        effects, at_zero = np.zeros((len(column.widths), len(features))), np.zeros(len(features))
        offset, step = 0, 2.0 ** (column.widths[0] - bits)
        if isinstance(kind, Number) and column.widths[0] > bits:
            offset, shift = _window(column, kind, integers[~absent])
            made.write((offset, column.widths[0]), (shift, SHIFT_BITS))
            step = 2.0 ** (shift - bits)
        for place, feature in own:
            if isinstance(kind, Category):
                effects[:, place] = feature(np.array(kind.values, given.dtype)) * step
            else:
                unit = feature.gain / 10.0**kind.places
                effects[0, place] = unit * step
                at_zero[place] = unit * (kind.low + offset) + feature.offset
        rows = np.floor((integers - offset) / step) * ~absent[:, None]
        inputs += zip(rows.T, effects, strict=True)
        if kind.maybe:
            filled = np.zeros(len(features))
            for place, feature in own:
                (filled[place],) = feature(np.array([math.nan], given.dtype))
            gaps.append((absent * 2.0 ** (bits - 1), (filled - at_zero) / 2.0 ** (bits - 1)))
    scaled, mixing = map(np.array, zip(*inputs, *gaps, strict=True))
    return _Values(scaled.T, np.full(len(scaled), 2.0**bits - 1)), mixing


def _window(column: Column, kind: Number, seen: Array) -> tuple[int, int]:
    """The integers that the model takes: the first, and the bits that the rest need."""
    low, high = 0, kind.high - kind.low
    span = int(np.ptp(seen)) if seen.size else 0
    if span and not column.is_declared:
        room = math.ceil(span * _INPUT_ROOM)
        # A caller can find where results turn hidden, which must not give away a row's value.
        grid = 1 << span.bit_length() >> 1
        low = max(low, (int(seen.min()) - room) // grid * grid)
        high = min(high, int(seen.max()) + room)
    return low, (high - low).bit_length()


def _greatest_scale(weights: Array, sums: Array, bits: int) -> Array:
    by_weight = greatest_scale(2.0 ** (bits - 1) - 1, np.abs(weights).max(axis=0))
    room = 2.0 ** min(sum_bits(len(weights), 2 * bits) - 2, _MOST_CONSTANT_BITS)
    found: Array = np.minimum(by_weight, greatest_scale(room, np.abs(sums).max(axis=0)))
    return found


def _dense(made: Plan, values: _Values, weights: Array, wanted: Array, bits: int) -> _Values:
    whole = np.rint(weights)
    products = values.rows @ whole
    # Fitted to the sample, the constant also makes up for the mean error of all rounding so far.
    constants = np.rint((wanted - products).mean(axis=0))
    made.steps.append(f"dense({len(constants)}, bits={bits})")
    made.write(*((row, bits) for row in whole), (constants, sum_bits(len(whole), 2 * bits)))
    return _Values(products + constants, values.greatest @ np.maximum(whole, 0) + constants)


def _relu(made: Plan, sums: _Values, has_whole_ranges: bool, bits: int) -> tuple[_Values, Array]:
    greatest = np.maximum(sums.greatest, 0)
    if not has_whole_ranges:
        greatest = np.minimum(greatest, _NEURON_ROOM * np.abs(sums.rows).max(axis=0))
    shifts = np.array([max(int(it).bit_length() - bits, 0) for it in greatest])
    made.steps.append(f"relu(bits={bits})")
    made.write((shifts, SHIFT_BITS))
    reach = np.minimum(np.maximum(sums.greatest, 0) // 2.0**shifts, 2.0**bits - 1)
    return _Values(np.maximum(sums.rows, 0) // 2.0**shifts, reach), shifts
