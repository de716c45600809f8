"""Where a number column may be cut: round numbers that lie about evenly among its rows."""

import math

import numpy as np

from fairshift.features.column import Column
from fairshift.numerics.arrays import Floats

# One candidate for each hundredth of the rows. Closer ones would hardly fit better, and could not be as round.
_CANDIDATES = 100
# In standard deviations: more than undoing the standardisation can be off by, and less than any real difference.
_ROUNDING_ERROR = 1e-9
# A date is cut at the start of a year if it can be, else of a half-year, a quarter or a month.
_MONTHS = 12, 6, 3, 1


def candidate_edges(column: Column, standardised: Floats) -> list[float]:
    """In the column's own unit, rising."""
    distinct, counts = np.unique(standardised, return_counts=True)
    with np.errstate(over="ignore"):
        amounts = (distinct + _ROUNDING_ERROR) * column.scale + column.center
    # A cut after each distinct amount but the last. Those with about the same share of rows below make one candidate.
    windows = np.rint(_CANDIDATES * counts.cumsum()[:-1] / len(standardised))
    _, firsts, lengths = np.unique(windows, return_index=True, return_counts=True)
    roundest = roundest_day if column.type == "date" else roundest_number
    spans = zip(amounts[firsts].tolist(), amounts[firsts + lengths].tolist(), strict=True)
    return [roundest(low, high) for low, high in spans if 0 < high - low < math.inf]


def roundest_number(low: float, high: float) -> float:
    """The number above `low` and up to `high` that is a multiple of the largest of … 100, 50, 10, 5, 1, 0.5 …"""
    if low < 0 <= high:
        return 0.0
    largest = math.floor(math.log10(max(abs(low), abs(high))))
    for power in range(largest, max(largest - np.finfo(float).precision, np.finfo(float).minexp // 4), -1):
        for digit in (10, 5):
            # By way of text, so that three tenths is the 0.3 that a file holds.
            multiple = float(f"{math.floor(high / 10.0**power * 10 / digit) * digit}e{power - 1}")
            if low < multiple <= high:
                return multiple
    return high


def roundest_day(low: float, high: float) -> float:
    """The same for days since 1970."""
    month = int(np.datetime64(math.floor(high), "D").astype("datetime64[M]").astype(int))
    starts = np.array([month - month % months for months in _MONTHS], "datetime64[M]").astype("datetime64[D]")
    return float(next((day for day in starts.astype(int) if day > low), math.floor(high)))
