"""Where a number column may be cut: round numbers that lie about evenly among its rows."""

import math

import numpy as np

from fairshift.features.column import Column
from fairshift.numerics.arrays import Floats
from fairshift.numerics.disclosure import LEAST_ROWS, ROUNDING_ERROR, roundest_day, roundest_number, well_apart

# One candidate for each hundredth of the rows. Closer ones would hardly fit better, and could not be as round.
_CANDIDATES = 100


def candidate_edges(column: Column, standardised: Floats) -> list[float]:
    """In the column's own unit, rising."""
    distinct, counts = np.unique(standardised, return_counts=True)
    with np.errstate(over="ignore"):
        amounts = (distinct + ROUNDING_ERROR) * column.scale + column.center
    # A cut after each distinct amount but the last. Those with about the same share of rows below make one candidate.
    # It is the roundest number among `LEAST_ROWS` rows or more, so it is no row's own.
    windows = np.rint(counts.cumsum()[:-1] / max(len(standardised) / _CANDIDATES, LEAST_ROWS))
    _, firsts, lengths = np.unique(windows, return_index=True, return_counts=True)
    roundest = roundest_day if column.type == "date" else roundest_number
    spans = zip(amounts[firsts].tolist(), amounts[firsts + lengths].tolist(), strict=True)
    edges = np.array([roundest(low, high) for low, high in spans if 0 < high - low < math.inf])
    return list(well_apart(edges, np.repeat(amounts, counts)).tolist())
