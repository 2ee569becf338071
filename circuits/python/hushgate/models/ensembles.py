"""Pads trees to a public size, and lays them out as `Model.trees` reads them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hushgate._native import MOST_WIRES
from hushgate.authoring.models.parameters import index_bits, sum_bits
from hushgate.authoring.models.trees import window_sizes
from hushgate.errors import HushgateError
from hushgate.models import splits
from hushgate.models.interface import Column
from hushgate.models.plan import Ending, Plan, greatest_scale
from hushgate.models.trained import Ensemble, Feature, Link, Tree
from hushgate.ports import Array
from hushgate.ports.types import Category, Number

_GATES_OF_A_STEP, _GATES_OF_A_SLOT = 200, 16
"""Roughly, what a sparse tree's walk spends on finding its way."""


@dataclass(frozen=True)
class _Padding:
    depth: int
    leaves: int
    window: int = 0
    """Zero for full trees."""

    @property
    def sizes(self) -> list[int]:
        if self.window:
            return window_sizes(self.leaves, self.depth, self.window)
        return [1 << level for level in range(self.depth)]


def coarse(count: int) -> int:
    """The next of 1, 2, 3, 4, 6, 8, 12, 16, 24, ..."""
    power = 1 << (count - 1).bit_length()
    return power * 3 // 4 if 2 < count <= power * 3 // 4 else power


class Planner:
    def __init__(
        self,
        ensemble: Ensemble,
        features: Sequence[Feature],
        columns: Sequence[Column],
        sample: Sequence[Array],
        prediction: Number | Category,
        link: Link | None,
        depth: int | None,
        leaves: int | None,
    ) -> None:
        self._trees, self._base = splits.restated(ensemble, features, columns), ensemble.base
        self._in_turn, self._prediction, self._link = ensemble.in_turn, prediction, link
        has_two_classes = isinstance(prediction, Category) and ensemble.outputs == 2
        if has_two_classes and not ensemble.in_turn and link != "shares":
            self._trees = [replace(it, values=np.diff(it.values)) for it in self._trees]
            self._base = np.diff(self._base)
        self._widths = [width for it in columns for width in it.widths]
        self._has_missing = any(it.kind.maybe for it in columns)
        self._input_wires = sum(it.kind.bits for it in columns)

        levels = [it.levels() for it in self._trees]
        self._nodes = [np.concatenate(it) for it in levels]
        self._leaves = [
            own[it.left[own] < 0] for it, own in zip(self._trees, self._nodes, strict=True)
        ]
        self._depth = _padded("depth", depth, max(*(len(it) - 1 for it in levels), 1))
        self._most_leaves = _padded("leaves", leaves, max(*map(len, self._leaves), 2))
        self._depth = min(self._depth, self._most_leaves - 1)

        pairs = list(zip(columns, sample, strict=True))
        integers = np.hstack([it.integers(own) for it, own in pairs])
        absent = np.column_stack([pd.isna(own) for it, own in pairs for _ in it.widths])
        self._reached = [_walk(it, integers, absent) for it in self._trees]

    def plan_votes(self) -> Plan | None:
        """If every leaf is certain of one class, its number is all that it needs to hold."""
        if not isinstance(self._prediction, Category) or self._in_turn or self._base.any():
            return None
        if self._link == "softmax":
            return None
        held = np.vstack(
            [it.values[own] for it, own in zip(self._trees, self._leaves, strict=True)]
        )
        weight = np.abs(held).max()
        shares = _as_shares(held, weight)
        certain = np.eye(shares.shape[1])[shares.argmax(axis=1)] * weight
        if not np.allclose(shares, certain, rtol=0, atol=weight * 1e-6):
            return None
        classes = len(self._prediction.labels)
        votes = [_as_shares(it.values, weight).argmax(axis=1)[:, None] for it in self._trees]
        made = self._laid_out(votes, index_bits(classes))
        made.steps.append(f"count_votes({classes})")
        made.shape += ", whose leaves each name one class"
        return made

    def plan_sums(self, bits: int) -> Plan:
        values, outputs = [it.values for it in self._trees], len(self._base)
        ending = Ending(self._prediction, self._link, self._added(values) + self._base)
        constants = self._base - ending.centre
        if isinstance(self._prediction, Number):
            # What all of a tree's leaves have in common need not take up their bits.
            common = [it[own].mean(axis=0) for it, own in zip(values, self._leaves, strict=True)]
            values = [it - own for it, own in zip(values, common, strict=True)]
            constants = constants + np.reshape(common, (-1, outputs)).sum(axis=0)
        sizes = [np.abs(it[own]).max(axis=0) for it, own in zip(values, self._leaves, strict=True)]
        by_output = np.reshape(sizes, (-1, outputs))
        constant_bits = sum_bits(len(by_output), bits)
        scale = ending.scale(
            np.minimum(
                greatest_scale(2.0 ** (bits - 1) - 1, by_output.max(axis=0)),
                greatest_scale(2.0 ** (constant_bits - 1) - 1, np.abs(constants)),
            )
        )
        whole = [
            np.rint(it * (scale[turn % outputs] if self._in_turn else scale))
            for turn, it in enumerate(values)
        ]
        made = self._laid_out(whole, bits)
        made.steps.append(f"add_leaves({outputs}, bits={bits}{', in_turn=True' * self._in_turn})")
        made.shape += f", whose leaves have {bits} bits"
        made.write((np.rint(constants * scale), constant_bits))
        ending.finish(made, scale, self._added(whole) + np.rint(constants * scale))
        return made

    def _added(self, values: Sequence[Array]) -> Array:
        """The sums over the leaves that the sample reaches."""
        total = np.zeros((len(self._reached[0]), len(self._base)))
        for turn, (own, reached) in enumerate(zip(values, self._reached, strict=True)):
            total[:, [turn % len(self._base)] if self._in_turn else slice(None)] += own[reached]
        return total

    def _laid_out(self, contents: Sequence[Array], bits: int) -> Plan:
        (padding, gates), count = self._cheapest(contents[0].shape[1] * bits), len(self._trees)
        sparse = f", leaves={padding.leaves}, window={padding.window}" * bool(padding.window)
        made = Plan(
            [f"trees({count}, depth={padding.depth}{sparse})"],
            f"{count:,} tree{'s' * (count > 1)} of up to {padding.leaves:,} leaves "
            f"and depth {padding.depth}",
            gates=count * gates,
        )
        ends = [
            self._write_sparse(made, tree, nodes, padding)
            if padding.window
            else self._write_full(made, tree, padding.depth)
            for tree, nodes in zip(self._trees, self._nodes, strict=True)
        ]
        for own, leaves in zip(contents, ends, strict=True):
            made.write((own[np.resize(leaves, padding.leaves)], bits))
        return made

    def _cheapest(self, leaf_bits: int) -> tuple[_Padding, int]:
        """The layout that fits with the fewest gates, and those of a tree. It uses no secret."""
        depth, leaves = self._depth, min(self._most_leaves, 1 << min(self._depth, 32))
        split_bits = index_bits(len(self._widths)) + max(self._widths) + self._has_missing
        fetch = 2 * sum(self._widths) + len(self._widths) + 4 * max(self._widths)

        def cost(it: _Padding) -> tuple[int, int]:
            steps, slots, is_sparse = len(it.sizes), sum(it.sizes), bool(it.window)
            stored = slots * split_bits + it.leaves * leaf_bits
            wires = stored + is_sparse * 2 * (slots + steps * index_bits(it.leaves))
            finding = steps * _GATES_OF_A_STEP + slots * _GATES_OF_A_SLOT
            # A little is kept for the constants.
            all_wires = wires * len(self._trees) + self._input_wires + 128 * len(self._base)
            return max(all_wires, MOST_WIRES), 2 * stored + steps * fetch + is_sparse * finding

        options = [_Padding(depth, leaves, 1 << it) for it in range(leaves.bit_length())]
        best = min([_Padding(depth, 1 << depth)] * (depth < 20) + options, key=cost)
        if (wires := cost(best)[0]) > MOST_WIRES:
            raise HushgateError(
                f"{len(self._trees):,} trees of up to {leaves:,} leaves and depth {depth} need "
                f"{wires:,} input wires, and a circuit has up to {MOST_WIRES:,}; fit fewer or "
                "smaller trees, or give tighter `types=`, `leaves=`, `depth=` or `bits=`"
            )
        return best, cost(best)[1]

    def _write_splits(self, made: Plan, tree: Tree, nodes: Array) -> None:
        made.write(
            (tree.feature[nodes], index_bits(len(self._widths))),
            (tree.threshold[nodes], max(self._widths)),
            (~tree.missing_goes_left[nodes], int(self._has_missing)),
        )

    def _write_full(self, made: Plan, tree: Tree, depth: int) -> Array:
        """A leaf that comes early becomes both of its own children."""
        level = np.zeros(1, int)
        for _ in range(depth):
            self._write_splits(made, tree, level)
            children = np.column_stack([tree.left[level], tree.right[level]])
            level = np.where(children[:, :1] < 0, level[:, None], children).ravel()
        return level

    def _write_sparse(self, made: Plan, tree: Tree, nodes: Array, padding: _Padding) -> Array:
        if len(nodes) == 1:
            nodes, forks, order = np.zeros(2, int), np.zeros(2, bool), nodes
            leaves = nodes
        else:
            is_split = tree.left[nodes] >= 0
            order, leaves, forks = nodes[is_split], nodes[~is_split], is_split[1:]
        forks_before = np.concatenate([[0], np.cumsum(forks)])
        order = np.pad(order, (0, padding.window))
        forks = np.pad(forks, (0, 2 * padding.window))
        first, bits = 0, index_bits(padding.leaves)
        for size in padding.sizes:
            made.write((first, bits), (forks_before[2 * first], bits))
            self._write_splits(made, tree, order[first : first + size])
            made.write((forks[2 * first : 2 * (first + size)], 1))
            # Every row is now at a child of this window, or still waits beyond it.
            first = min(first + size, 1 + forks_before[2 * first])
        return leaves


def _padded(option: str, stated: int | None, needed: int) -> int:
    if stated is not None and stated < needed:
        raise HushgateError(f"`{option}=` is {stated}, but a tree needs {needed}")
    if stated is not None and stated > MOST_WIRES >> 4:
        raise HushgateError(f"`{option}=` is at most {MOST_WIRES >> 4:,}")
    return stated or coarse(needed)


def _as_shares(values: Array, weight: float) -> Array:
    """With two classes, a leaf holds only the second's lead."""
    return np.hstack([weight - values, weight + values]) / 2 if values.shape[1] == 1 else values


def _walk(tree: Tree, integers: Array, absent: Array) -> Array:
    nodes, rows = np.zeros(len(integers), int), np.arange(len(integers))
    while (moving := tree.left[nodes] >= 0).any():
        at = rows, tree.feature[nodes]
        is_left = np.where(
            absent[at], tree.missing_goes_left[nodes], integers[at] <= tree.threshold[nodes]
        )
        nodes = np.where(moving, np.where(is_left, tree.left[nodes], tree.right[nodes]), nodes)
    return nodes
