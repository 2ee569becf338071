"""Walks a decision tree whose splits and form are both secret.

Fetching a feature by a secret number costs far more than anything else, so a walk fetches one for
each step down the tree, and never one for each node.
"""

from collections.abc import Sequence

from hushgate.authoring.models.parameters import Parameters, index_bits
from hushgate.gates import words
from hushgate.gates.trace import FALSE, TRUE, all_of, builder
from hushgate.gates.words import MINUS_ONE, ONE, Word


class Splitter:
    """A split is a feature's number, a threshold and, if any feature can be missing, the side
    that a missing value takes."""

    def __init__(self, features: Sequence[Word], missing: Sequence[int]) -> None:
        self._width = max(len(it.wires) for it in features)
        self._number_bits = index_bits(len(features))
        self._has_missing = any(wire != FALSE for wire in missing)
        self._features = [
            [*it.resized(self._width), absent] for it, absent in zip(features, missing, strict=True)
        ]
        self.bits = self._number_bits + self._width + self._has_missing

    def goes_right(self, split: list[int]) -> int:
        number, rest = split[: self._number_bits], split[self._number_bits :]
        *value, absent = pick(number, self._features)
        is_above = builder().less(rest[: self._width], value)
        return builder().select(absent, rest[-1:], [is_above])[0] if self._has_missing else is_above


def walk_full(parameters: Parameters, splitter: Splitter, depth: int) -> list[int]:
    """The leaf that a row reaches in a tree that has every node, stored level by level."""
    path: list[int] = []
    for level in range(depth):
        split = pick(path, parameters.table(1 << level, splitter.bits))
        path = [splitter.goes_right(split), *path]
    return path


def window_sizes(leaves: int, depth: int, window: int) -> list[int]:
    """Enough windows for any tree: each one finishes a level, or passes `window` splits."""
    steps = depth + max(leaves - 1 - depth, 0) // window
    return [min(1 << step, window) for step in range(steps)]


def walk_sparse(
    parameters: Parameters, splitter: Splitter, leaves: int, sizes: Sequence[int]
) -> list[int]:
    """The leaf that a row reaches in a tree of any form.

    Splits are numbered breadth first, and so are leaves. Each step sees a window of consecutive
    splits. A row that stands at one of them moves down, and any other row waits. No pointers are
    stored: a child's number follows from how many of the branches before it lead to splits.
    """
    gates, bits = builder(), index_bits(leaves)
    number, at_split = [FALSE] * bits, TRUE
    for size in sizes:
        first, earlier_forks = parameters.unsigned(bits), parameters.unsigned(bits)
        here, slot_bits = words.from_wires(number), size.bit_length() - 1
        distance = words.dot([(here, ONE), (first, MINUS_ONE)]).resized(bits)
        slot, beyond = distance[:slot_bits], distance[slot_bits:]
        moves = all_of([at_split, *(wire ^ 1 for wire in beyond)])

        right = splitter.goes_right(pick(slot, parameters.table(size, splitter.bits)))
        forks, forks_before = _flag_and_rank(parameters.wires(2 * size), [right, *slot])
        rank = words.add(earlier_forks, forks_before)
        as_split = words.add(rank, ONE)
        as_leaf = words.dot([(words.from_wires([right, *number]), ONE), (rank, MINUS_ONE)])
        child = gates.select(forks, as_split.resized(bits), as_leaf.resized(bits))
        *number, at_split = gates.select(moves, [*child, forks], [*number, at_split])
    return number


def pick(index: list[int], rows: Sequence[list[int]]) -> list[int]:
    """`rows[index]`, or zeros if there is no such row."""
    gates, found = builder(), [FALSE] * len(rows[0])
    for is_chosen, row in zip(one_hot(index), rows, strict=False):
        found = gates.bitwise("xor", found, gates.bitwise("and", row, [is_chosen] * len(row)))
    return found


def one_hot(index: list[int]) -> list[int]:
    """A wire for each value that the index can have."""
    if len(index) < 2:
        return [index[0] ^ 1, index[0]] if index else [TRUE]
    low, high = one_hot(index[: len(index) // 2]), one_hot(index[len(index) // 2 :])
    return builder().bitwise("and", low * len(high), [wire for wire in high for _ in low])


def count_set(wires: Sequence[int]) -> Word:
    return words.dot([(words.from_wires([wire]), ONE) for wire in wires])


def _flag_and_rank(flags: list[int], index: list[int]) -> tuple[int, Word]:
    """`flags[index]`, and how many flags before it are set."""
    passed = []
    for wire in reversed(index):
        lower, upper = flags[: len(flags) // 2], flags[len(flags) // 2 :]
        passed.append((count_set(lower), words.from_wires([wire])))
        flags = builder().select(wire, upper, lower)
    return flags[0], words.dot(passed)
