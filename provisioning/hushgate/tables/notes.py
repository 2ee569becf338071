"""Finds the footnotes, headings and second headers among the rows of a hand-made table.

A row with one text and nothing else may be data, so it takes another sign as well.
"""

import numpy as np

from hushgate.ports import Array

NOTE = (
    "looks like a note or a second header, not data; give `totals=` drop to leave it out, "
    "or keep if it is data"
)


def find(rows: Array, cells: Array) -> Array:
    filled, is_text = (~cells["blank"]).sum(axis=0), cells["text"]
    first = cells[cells["blank"].argmin(axis=0), np.arange(len(rows))]
    is_wordy = (is_text.sum(axis=0) == filled) & (filled > 0)
    is_lone = is_wordy & (filled == 1) & (first["phrase"] | (filled.max() > 1))
    is_marked = is_wordy & (filled <= np.maximum(cells["note"].sum(axis=0), 2)) & first["note"]
    is_data = ~is_lone & ~is_marked
    if not is_data.any():
        return np.zeros(len(rows), bool)
    is_trailing = np.cumsum(is_data[::-1])[::-1] == 0
    # Some files have a blank line after every row.
    steps = np.diff(rows, prepend=rows[0])
    follows_gap = steps > max(np.sort(steps[is_data])[is_data.sum() // 2], 1)
    is_set_off = follows_gap | (np.cumsum(follows_gap & is_trailing) > 0)
    left = cells[cells["blank"].all(axis=1).argmin()]
    is_long = left["length"] > max(1.5 * left["length"][is_data].max(), 18)
    is_sentence = left["phrase"] & (is_long | (is_trailing & ~left["phrase"][is_data].any()))
    is_number = np.isfinite(cells["number"])
    among_numbers = is_text[(is_number.sum(axis=1) > 1) & ~is_text[:, is_data][:, 1:].any(axis=1)]
    found = is_lone & (is_set_off | (filled.max() > 1) & (is_sentence | among_numbers.any(axis=0)))
    found |= is_marked & (is_trailing | (filled < filled.max()) | (cells["note"].sum(axis=0) > 1))
    # Units, under the titles.
    found[0] |= is_wordy[0] and among_numbers[:, 0].sum() > (filled[0] == filled.max())
    notes: Array = found | repeated_headers(cells)
    return notes


def repeated_headers(cells: Array) -> Array:
    found: Array = (cells["title"] | cells["blank"]).all(axis=0)
    found &= cells["title"].sum(axis=0) > 1
    return found
