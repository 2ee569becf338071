"""Finds the footnotes, headings and second headers among the rows of a hand-made table.

A row with one text and nothing else may be data, so it takes another sign as well.
"""

from collections.abc import Sequence

import numpy as np

from hushgate.ports import Array
from hushgate.tables.survey import Profile

NOTE = (
    "looks like a note or a second header, not data; give `totals=` drop to leave it out, "
    "or keep if it is data"
)


def find(rows: Array, columns: Sequence[Profile]) -> Array:
    cells = np.array([it.traits for it in columns])
    filled, is_text = (~cells["is_blank"]).sum(axis=0), cells["is_text"]
    first = cells[cells["is_blank"].argmin(axis=0), np.arange(len(rows))]
    is_wordy = (is_text.sum(axis=0) == filled) & (filled > 0)
    is_lone = is_wordy & (filled == 1) & (first["is_phrase"] | (filled.max() > 1))
    is_marked = is_wordy & (filled <= 2) & first["is_note"]
    is_data = ~is_lone & ~is_marked
    if not is_data.any():
        return np.zeros(len(rows), bool)
    is_trailing = np.cumsum(is_data[::-1])[::-1] == 0
    # Some files have a blank line after every row.
    steps = np.diff(rows, prepend=rows[0])
    follows_gap = steps > max(np.median(steps[is_data]), 1)
    is_set_off = follows_gap | (np.cumsum(follows_gap & is_trailing) > 0)
    longest = cells["length"][:, is_data].max(axis=1, keepdims=True)
    is_sentence = (cells["is_phrase"] & (cells["length"] > 1.5 * longest)).any(axis=0)
    is_number = np.isfinite(cells["number"])
    among_numbers = is_text[(is_number.sum(axis=1) > 1) & ~is_text[:, is_data][:, 1:].any(axis=1)]
    found = is_lone & (is_set_off | (filled.max() > 1) & (is_sentence | among_numbers.any(axis=0)))
    found |= is_marked & (is_trailing | (filled < filled.max()))
    # Units, under the titles.
    found[0] |= is_wordy[0] and among_numbers[:, 0].sum() > (filled[0] == filled.max())
    notes: Array = found | repeated_headers(columns)
    return notes


def repeated_headers(columns: Sequence[Profile]) -> Array:
    cells = np.array([it.traits for it in columns])
    found: Array = (cells["is_title"] | cells["is_blank"]).all(axis=0)
    found &= cells["is_title"].sum(axis=0) > 1
    return found
