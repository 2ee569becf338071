"""One of a list of labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hushgate.ports import formulas, packing, scalars
from hushgate.ports.packing import Array, Packed
from hushgate.ports.scalars import Unfit
from hushgate.ports.types.base import (
    WHOLE,
    PortType,
    folded,
    is_int,
    require,
    require_labels,
    width_of_range,
)


@dataclass(frozen=True)
class Category(PortType):
    """One of a list of labels, held as its position in the list."""

    labels: Sequence[str]
    integers: bool = field(default=False, kw_only=True)
    """The labels were given as integers. They are kept as text, and decoded as integers."""

    if TYPE_CHECKING:

        def __init__(self, labels: Sequence[str] | Sequence[int], **settings: Any) -> None: ...

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not isinstance(self.labels, str), 'a category takes a list: Category(["a", "b"])')
        require(not isinstance(self.labels, set | frozenset), "labels need an order: use a list")
        labels: tuple[Any, ...] = tuple(self.labels)
        if labels and all(is_int(label) or isinstance(label, np.integer) for label in labels):
            labels = tuple(map(str, labels))
            object.__setattr__(self, "integers", True)
        object.__setattr__(self, "labels", labels)
        require(
            all(isinstance(label, str) for label in labels), "labels are all text, or all integers"
        )
        require_labels(self.labels)
        require(
            self.integers is False
            or (self.integers is True and all(str(int(label)) == label for label in labels)),
            "the labels are not integers",
        )

    @property
    def values(self) -> list[str] | list[int]:
        """The labels as they were given."""
        return list(map(int, self.labels)) if self.integers else list(self.labels)

    @property
    def width(self) -> int:
        return width_of_range(0, len(self.labels) - 1)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {label: position for position, label in enumerate(self.labels)}

    @cached_property
    def _folded_positions(self) -> dict[str, int]:
        """Letter case and spacing are ignored, unless they tell two labels apart."""
        found = {folded(label): position for label, position in self._positions.items()}
        return found if len(found) == len(self.labels) else {}

    def code(self, value: object) -> int:
        if (position := self._position(value)) is not None:
            return position
        raise Unfit(scalars.MISSING if self.is_missing(value) else f"expected {self.describe()}")

    def is_missing(self, value: object) -> bool:
        """A label such as NA or None is a label."""
        return scalars.is_missing(value) and self._position(value) is None

    def _position(self, value: object) -> int | None:
        if isinstance(value, str) and value in self._positions:
            return self._positions[value]
        if scalars.is_empty(value):
            return None
        # A result's CSV has an apostrophe before a label that could pass for a formula.
        text = formulas.unguarded(str(value).strip())
        whole = WHOLE.fullmatch(text)
        position = self._positions.get(text, self._folded_positions.get(folded(text)))
        if position is not None or not whole:
            return position
        may_be_thousands = whole[2] == "000" and f"{whole[1]}000" in self._positions
        return None if may_be_thousands else self._positions.get(whole[1])

    def unpack(self, elements: Packed) -> Array:
        positions = packing.unpack_integers(elements, self.width, False)
        scalars.refuse(positions >= len(self.labels), "the circuit gave a label that is not listed")
        labels: Array = np.array(self.values, object)[positions]
        return labels

    def random(self, rng: np.random.Generator, count: int) -> Array:
        return np.array(self.values, object)[rng.integers(len(self.labels), size=count)]

    def describe(self) -> str:
        more = f" and {len(self.labels) - 12} more" if len(self.labels) > 12 else ""
        return f"one of {', '.join(self.labels[:12])}{more}"
