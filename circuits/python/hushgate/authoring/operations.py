"""Functions on secrets. Those that NumPy also has can be called as `numpy.name` too."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hushgate.authoring import cells, exact, ordering
from hushgate.authoring.cells import Cells
from hushgate.authoring.exact import Exact
from hushgate.authoring.secret import Secret, lift
from hushgate.gates.trace import TRUE, AuthoringError
from hushgate.ports.types import Category, PortType


def array(values: Any) -> Secret:
    """An array from nested lists of secrets and constants."""
    return Secret(lift(values))


def where(condition: Any, if_true: Any, if_false: Any) -> Secret:
    """Chooses by a secret condition, which `if` cannot do."""
    a, b = cells.unify([lift(if_true), lift(if_false)])
    return Secret(cells.apply(exact.select, a.kind, lift(condition).numeric(), a, b))


def hide(value: Any, *, when: Any) -> Secret:
    """Withholds the value, and all that is computed from it, wherever the condition holds."""
    return (value if isinstance(value, Secret) else array(value)).hidden(when)


def isna(value: Any) -> Secret:
    """Whether it is missing, or hidden."""
    return Secret(cells.apply(lambda a: exact.truth(a.shown ^ 1), cells.BOOLEAN, lift(value)))


def fillna(value: Any, instead: Any) -> Secret:

    def fill(a: Exact, b: Exact) -> Exact:
        return exact.select(exact.truth(a.shown), replace(a, shown=TRUE), b)

    given, other = cells.unify([lift(value), lift(instead)])
    return Secret(cells.apply(fill, given.kind, given, other))


def minimum(a: Any, b: Any) -> Secret:
    return _picked(exact.minimum, a, b)


def maximum(a: Any, b: Any) -> Secret:
    return _picked(exact.maximum, a, b)


def clip(value: Any, low: Any = None, high: Any = None) -> Secret:
    raised = array(value) if low is None else maximum(value, low)
    return raised if high is None else minimum(raised, high)


def dot(a: Any, b: Any) -> Secret:
    return array(a) @ array(b)


def sort(values: Any, axis: int | None = -1) -> Secret:
    contents = lift(values)
    return along(ordering.sort, contents.kind, contents, axis)


def argsort(values: Any, axis: int | None = -1) -> Secret:
    """The indices that would sort the values. Equal values keep their order."""
    return along(ordering.argsort, None, lift(values), axis)


def isin(values: Any, options: Any) -> Secret:
    flat = options.reshape(-1) if isinstance(options, Secret) else options
    matches: Secret = array(values)[..., None] == flat
    found: Secret = matches.any(axis=-1)
    return found


def lookup(table: Any, key: Any) -> Secret:
    """`table[key]` for a list or a dictionary. The result is hidden where there is no entry."""
    key = array(key)
    if not isinstance(table, Mapping):
        return array(table)[key]
    if isinstance(key.cells.kind, Category):
        labels = key.cells.kind.values
        if wrong := [label for label in (*labels, *table) if (label in labels) != (label in table)]:
            raise AuthoringError(f"the table and the category disagree about {wrong[0]!r}")
        entries = lift([table[label] for label in labels])
        return Secret(replace(entries, keys=tuple(key.cells.kind.labels)))[key]
    matches = key[..., None] == list(table)
    position = hide(matches.argmax(axis=-1), when=~matches.any(axis=-1))
    return array(list(table.values()))[position]


def concatenate(parts: Sequence[Any], axis: int = 0) -> Secret:
    return joined(np.concatenate, parts, axis)


def stack(parts: Sequence[Any], axis: int = 0) -> Secret:
    return joined(np.stack, parts, axis)


def _picked(pick: Callable[[Exact, Exact], Exact], a: Any, b: Any) -> Secret:
    left, right = cells.unify([lift(a), lift(b)])
    return Secret(cells.apply(pick, left.kind, left.ordered(), right))


def along(
    reorder: Callable[[list[Exact]], list[Exact]],
    kind: PortType | None,
    contents: Cells,
    axis: int | None,
) -> Secret:
    """Works on each lane along an axis; without one, on all the elements in a row."""
    if axis is None:
        return along(reorder, kind, Cells(contents.array.reshape(-1), contents.kind), 0)
    if not contents.array.ndim:
        raise AuthoringError("this takes an array, not one value")
    lanes = np.moveaxis(contents.ordered().array, axis, -1)
    flat = [v for lane in lanes.reshape(-1, lanes.shape[-1]).tolist() for v in reorder(lane)]
    return Secret(Cells(np.moveaxis(cells.from_list(flat, lanes.shape), -1, axis), kind))


def joined(join: Callable[..., Any], parts: Sequence[Any], *axis: int | None) -> Secret:
    unified = cells.unify([lift(part) for part in parts])
    return Secret(Cells(join([part.array for part in unified], *axis), unified[0].kind))
