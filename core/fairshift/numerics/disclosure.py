"""Statistical disclosure control: the threshold rule, and bounds and edges that give no row's number away.

A quantile is one row's value, and the midpoint of two rows all but is. So what is stored in their place is a value that
enough rows share, or else the roundest number in a stretch that holds enough rows.
"""

import math
from collections.abc import Callable

import numpy as np

from fairshift.numerics.arrays import Floats, Ints

# The threshold that statistical offices most often use: nothing is named or measured that fewer rows have.
LEAST_ROWS = 5
# In standard deviations: more than undoing a standardisation can be off by, and less than any real difference.
ROUNDING_ERROR = 1e-9
# A date is cut at the start of a year if it can be, else of a half-year, a quarter or a month.
_MONTHS = 12, 6, 3, 1
# An edge may move past this share of its bin's rows on either side to become round. The bins stay about even.
_EDGE_PLAY = 0.1

Roundest = Callable[[float, float], float]
"""A round value above the first and up to the second."""


def roundest_number(low: float, high: float) -> float:
    """The number above `low` and up to `high` that is a multiple of the largest of … 100, 50, 10, 5, 1, 0.5 …"""
    if low < 0 <= high or not high:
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
    """The same for days since 1970. Within one month, it is the day with the roundest number."""
    month = int(np.datetime64(math.floor(high), "D").astype("datetime64[M]").astype(int))
    starts = np.array([month - month % months for months in _MONTHS], "datetime64[M]").astype("datetime64[D]")
    days = starts.astype(int).tolist()
    if days[-1] > low:
        return float(next(day for day in days if day > low))
    eve = days[-1] - 1
    return float(eve + math.floor(roundest_number(low - eve, math.floor(high) - eve)))


def coded_ends(numbers: Floats, rows: int = LEAST_ROWS) -> tuple[float, float]:
    """The least and the greatest after bottom- and top-coding: this many rows reach each, or a quarter of few."""
    depth = max(min(rows, len(numbers) // 4), 1)
    ends = np.partition(numbers, [depth - 1, -depth])
    return float(ends[depth - 1]), float(ends[-depth])


def round_edges(ranked: Floats, places: Ints, roundest: Roundest = roundest_number) -> Floats:
    """Rising edges that open ranges near these places of the ascending numbers. Each range has `LEAST_ROWS` rows."""
    reach = max(int(_EDGE_PLAY * len(ranked) / (len(places) + 1)), -(-LEAST_ROWS // 2))
    edges = ranked[places]
    sharers = np.searchsorted(ranked, edges, side="right") - np.searchsorted(ranked, edges)
    for index in np.flatnonzero(sharers < LEAST_ROWS):
        low, high = ranked[np.clip([places[index] - reach, places[index] + reach - 1], 0, len(ranked) - 1)].tolist()
        edges[index] = roundest(low, high)
    return well_apart(np.unique(edges), ranked)


def well_apart(edges: Floats, ranked: Floats) -> Floats:
    """Those of the rising edges that leave `LEAST_ROWS` of the ascending numbers in every range."""
    kept, opened = [], 0
    for edge, below in zip(edges.tolist(), np.searchsorted(ranked, edges).tolist(), strict=True):
        if min(below - opened, len(ranked) - below) >= LEAST_ROWS:
            kept.append(edge)
            opened = below
    return np.array(kept, float)
