"""Sorting and ranking with comparisons fixed in advance."""

from collections.abc import Iterator, Sequence

from hushgate.authoring import exact
from hushgate.authoring.exact import Exact
from hushgate.gates.trace import FALSE


def sort(values: Sequence[Exact]) -> list[Exact]:
    ordered = list(values)
    for i, j in _comparisons(len(ordered)):
        a, b = ordered[i], ordered[j]
        ordered[i], ordered[j] = exact.minimum(a, b), exact.maximum(a, b)
    return ordered


def argsort(values: Sequence[Exact]) -> list[Exact]:
    """Stable: equal values keep their order."""
    ordered, positions = list(values), [exact.constant(n) for n in range(len(values))]
    for i, j in _comparisons(len(ordered)):
        tie = exact.equal(ordered[i], ordered[j])
        swap = exact.select(
            tie, exact.less(positions[j], positions[i]), exact.less(ordered[j], ordered[i])
        )
        for row in (ordered, positions):
            row[i], row[j] = exact.select(swap, row[j], row[i]), exact.select(swap, row[i], row[j])
    return positions


def position_of_extreme(values: Sequence[Exact], *, largest: bool) -> Exact:
    """The first such position, as NumPy gives."""
    best, position = values[0], exact.truth(FALSE, values[0])
    for index, value in enumerate(values[1:], 1):
        better = exact.less(best, value) if largest else exact.less(value, best)
        best = exact.select(better, value, best)
        position = exact.select(better, exact.constant(index), position)
    return position


def _comparisons(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge exchange, which takes any length."""
    top = 1 << max(count - 1, 1).bit_length() - 1
    stride = top
    while stride:
        span, phase, distance = top, 0, stride
        while True:
            yield from ((i, i + distance) for i in range(count - distance) if i & stride == phase)
            if span == stride:
                break
            distance, span, phase = span - stride, span // 2, stride
        stride //= 2
