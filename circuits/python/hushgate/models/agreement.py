"""How far a model's circuit is from its original, and how far it may be."""

from dataclasses import dataclass

import numpy as np

from hushgate.errors import HushgateError
from hushgate.ports import Array
from hushgate.ports.types import Category, Number

DEFAULT_TOLERANCE = 0.005
_NOTABLE_ERROR, _NOTABLE_PROBABILITY_ERROR = 1e-3, 0.02


@dataclass(frozen=True)
class Agreement:
    """The fields are those of `ImportedModel`."""

    rows: int
    hidden_rows: int
    differing_rows: int
    largest_error: float | None
    mean_error: float | None
    largest_probability_error: float | None

    def is_within(self, tolerance: float) -> bool:
        return self.differing_rows / self.rows <= tolerance


def compare(
    found: Array, expected: Array, prediction: Number | Category, share_errors: Array | None
) -> Agreement:
    """Each array has a row for each row. `share_errors` are those of the probabilities."""
    is_hidden, largest, mean, of_shares = np.array([it is None for it in found[:, 0]]), *[None] * 3
    if isinstance(prediction, Category):
        differs = (found != expected).any(axis=1)
    elif is_hidden.all():
        raise HushgateError("no prediction fits its declared type; widen it")
    else:
        errors = np.abs(found.astype(np.float64) - expected)
        allowed = np.maximum(np.ptp(expected, axis=0) * _NOTABLE_ERROR, 10.0**-prediction.places)
        differs = is_hidden | (errors > allowed).any(axis=1)
        largest, mean = float(np.nanmax(errors)), float(np.nanmean(errors))
    if share_errors is not None:
        differs |= (share_errors > _NOTABLE_PROBABILITY_ERROR).any(axis=1)
        of_shares = float(np.nan_to_num(share_errors).max())
    return Agreement(len(found), int(is_hidden.sum()), int(differs.sum()), largest, mean, of_shares)


def refusal(found: Agreement, shape: str, tolerance: float) -> HushgateError:
    share = np.ceil(found.differing_rows / found.rows * 1000) / 1000
    hidden = f", {found.hidden_rows:,} of them hidden as a value did not fit" * (
        found.hidden_rows > 0
    )
    return HushgateError(
        f"the circuit ({shape}) disagrees with the original on {found.differing_rows:,} of "
        f"{found.rows:,} rows{hidden}, which is over {100 * tolerance:g}%, so nothing was written. "
        "Give more `bits=`, or `types=` with more places or a wider prediction; or accept it, "
        f"with a `tolerance=` of {share:g}"
    )
