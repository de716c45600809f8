"""Wild values and codes in a number column, and the bounds within which its values are held.

The fences are Tukey's, but on the column's *distinct* values. A code then counts once however many rows have it, and a
column that is mostly zeros still has a spread. The bounds are round numbers beyond the top-coded values, so they are no
row's own and cannot be traced to one.
"""

import re
from dataclasses import dataclass, field

import numpy as np

from fairshift.numerics.arrays import Bools, Floats, Ints, divide
from fairshift.numerics.disclosure import LEAST_ROWS, coded_ends, roundest_number

# The spread runs between these quantiles, so up to a tenth of the distinct values on each side may be wild.
_TAIL = 0.1
# A fence lies this many spreads beyond them: 14 standard deviations of a normal column, and beyond all but one in
# 750 values of a log-normal one with σ = 1.
_FENCE_SPREADS = 5.0
# Beyond the fence, a value is wild if it is this many times as far from the middle as the one before it. A long tail
# has no such leaps.
_WILD_LEAP = 5.0
# A row of nines needs a smaller leap, because that is how codes are usually written.
_NINES, _NINES_LEAP = re.compile(r"9{2,}[6-9]?(\.9+)?"), 1.5
# Nines must recur to be wild. More codes than _MAX_CODES are a second scale, not codes.
_LEAST_NINES_ROWS, _MAX_CODES = 2, 8
# With at least this many different values a column holds amounts, and with fewer, small counts or a scale.
_LEAST_AMOUNTS = 20
# Two-digit fields keep these for "refused" or "not known". They are codes above counts that reach half as far.
_TOP_CODES = (96, 97, 98, 99)
_LOWEST_DIGIT = -9
# Two values, such as 0 and −1, are a flag.
_LEAST_WITH_A_CODE = 3
# In a column with fewer values, such as a loan's term, wide gaps are usual. There the gap before a wild value, or
# before a row of nines, must also be this many times the range of the values within.
_WILD_GAP, _NINES_GAP = 10.0, 3.0
# Many different wild values, as in rows that use another unit, are too many of the distinct values for the fences. They
# are told by their rows instead: at most this share, a little over the tenth that is promised.
_MOST_WILD_ROWS = 0.15
# They lie beyond a leap of this size, which must follow this many ordinary values: the first few amounts of a column
# that is mostly zeros leap too. After fewer, only a handful of values beyond a vast leap count.
_CLUSTER_LEAP, _LEAST_ORDINARY, _VAST_LEAP = 10.0, 10, 1000.0
# Top-coding cuts a long tail short. Its length shows in how far the end lies beyond this many rows, and this many
# times that distance covers all but a thousandth of exponential tails.
_TAIL_ROWS, _TAIL_REACH = 25, 4
# A bound moves inward by up to this share of the spread, to become round.
_BOUND_PLAY = 0.5


@dataclass(frozen=True, kw_only=True)
class Outliers:
    low: float
    high: float
    """Amounts are held within `low` and `high`."""
    usual: tuple[float, float]
    """The range of the ordinary values, widened, but not below 0 if it starts there. A value outside gets a warning."""
    codes: list[float]
    """Repeated values that are most likely no amounts, such as 999999999."""
    wild_rows: int
    """Rows with a wild value that is not among the codes."""
    codes_as_amounts: list[float] = field(default_factory=list)
    """What would have been `codes`, had any been allowed."""


def find_outliers(
    numbers: Floats, *, are_days: bool = False, allow_codes: bool = True, least_rows: int = LEAST_ROWS
) -> Outliers:
    """`numbers` holds no NaN. A code needs `least_rows` rows."""
    if len(numbers) < LEAST_ROWS:
        return Outliers(low=0.0, high=0.0, usual=(0.0, 0.0), codes=[], wild_rows=0)
    values, counts = np.unique(numbers, return_counts=True)
    size = max(float(np.abs(values).max()), 1e-300)  # dividing first keeps differences of huge numbers finite
    scaled = values / size
    wild = _far_cluster(scaled, counts) | _far_cluster(-scaled[::-1], counts[::-1])[::-1]
    rest = scaled[~wild]
    inner = np.sort([np.quantile(rest, _TAIL, method="higher"), np.quantile(rest, 1 - _TAIL, method="lower")])
    step = np.quantile(np.diff(rest), 0.5, method="lower") if len(rest) > 1 else 1.0
    spread = max(inner[1] - inner[0], step)
    fences = inner + np.array([-1, 1]) * _FENCE_SPREADS * spread
    middle = inner.mean()
    above, below = (
        _leaps(values[~wild], counts[~wild], side * (rest - middle), fences[1] - middle, step) for side in (1, -1)
    )
    wild[~wild] = above | below
    is_code = wild.copy()
    if not are_days:  # a day before 1970 is negative, and no code for that
        is_code[~wild] = _codes_beside_counts(values[~wild])
        is_code |= _negative_codes(values)
    is_code &= counts >= least_rows
    is_code &= is_code.sum() <= _MAX_CODES
    found = values[is_code].tolist()
    is_code &= allow_codes
    ordinary = np.repeat(scaled, counts * (~wild & ~is_code))
    least, most = coded = coded_ends(ordinary)
    if least == most:  # the few rows with another amount must leave no trace, not even of their size
        bounds = usual = (float(values[np.searchsorted(scaled, least)]),) * 2
    else:
        spread, tails = min(spread, most - least), np.subtract(coded, coded_ends(ordinary, _TAIL_ROWS))
        ends = coded + _TAIL_REACH * tails + [-spread, spread]
        bounds, usual = (_rounded(each, _BOUND_PLAY * spread, size) for each in (np.clip(ends, *fences), ends))
        if least >= 0:
            bounds, usual = ((max(low, 0.0), high) for low, high in (bounds, usual))
    return Outliers(
        low=bounds[0],
        high=bounds[1],
        usual=usual,
        codes=values[is_code].tolist(),
        wild_rows=int(counts[wild & ~is_code].sum()),
        codes_as_amounts=[] if allow_codes else found,
    )


def _rounded(ends: Floats, play: float, size: float) -> tuple[float, float]:
    """Each end moved inward to a round number. The ends and the play are in units of `size`."""
    outward, largest = ends * [-1, 1], np.finfo(float).max
    with np.errstate(over="ignore"):
        below, above = np.clip(np.column_stack([outward - play, outward]) * size, -largest, largest).tolist()
    return 0.0 - roundest_number(*below), roundest_number(*above)


def _far_cluster(values: Floats, counts: Ints) -> Bools:
    """Which of these ascending values belong to a small share of the rows that lies far above all the others."""
    shares = counts.cumsum() / counts.sum()
    lowest, median, highest = np.searchsorted(shares, [_MOST_WILD_ROWS, 0.5, 1 - _MOST_WILD_ROWS])
    places = np.arange(highest + 1, len(values))
    reach = values[places - 1] - values[lowest]
    leaps = divide(values[places] - values[median], reach)
    is_handful = len(values) - places <= _MAX_CODES
    found = (leaps > _CLUSTER_LEAP) & ((places - lowest >= _LEAST_ORDINARY) | (is_handful & (leaps > _VAST_LEAP)))
    return np.asarray(np.arange(len(values)) >= places[found].min(initial=len(values)))


def _leaps(values: Floats, counts: Ints, distances: Floats, fence: float, step: float) -> np.ndarray:
    """Which values lie at or beyond the first leap, on the side where the distance from the middle is positive."""
    order = np.argsort(distances)[-max(int(2 * _TAIL * len(values)), 1) - 1 :]
    leaps = distances[order[1:]] / np.maximum(distances[order[:-1]], step)
    for place in np.flatnonzero(leaps > _NINES_LEAP):
        value = order[place + 1]
        is_nines = counts[value] >= _LEAST_NINES_ROWS and _NINES.fullmatch(f"{abs(values[value]):.15g}")
        before = distances[order[place]]
        gap = (distances[value] - before) / max(before - distances.min(), step)
        if len(values) < _LEAST_AMOUNTS and gap <= (_NINES_GAP if is_nines else _WILD_GAP):
            continue
        if (is_nines and len(values) > 2) or (distances[value] > fence and leaps[place] > _WILD_LEAP):
            return np.asarray(distances >= distances[value])
    return np.zeros(len(values), bool)


def _negative_codes(values: Floats) -> np.ndarray:
    """Bureaus write −1, or −7 to −9, for "no record". A run down from zero, such as −1, −2, −3, is an amount."""
    negative = values[values < 0]
    is_run = len(negative) > 1 and negative[0] == -len(negative)
    few = len(negative) <= _MAX_CODES // 2 and len(values) - len(negative) >= _LEAST_AMOUNTS
    return np.asarray((values < 0) & (few and not is_run and bool((negative == np.rint(negative)).all())))


def _codes_beside_counts(values: Floats) -> Bools:
    """Among these ascending values: the −9 of 0, 1, 2, −9, and the 98 of 0, 1, 2, 98. Neither is far enough to be wild.

    Negative values are part of the scale where they mirror the positive ones, as in −1, 0, 1, or go on down from the
    others in two or more of their steps, as in −2, −1, 0, 1, 2, 3.
    """
    is_top = np.isin(values, _TOP_CODES)
    counts = values[(values >= 0) & ~is_top]
    if not len(counts) or len(values) < _LEAST_WITH_A_CODE:
        return np.zeros(len(values), bool)
    step = np.diff(counts).min() if len(counts) > 1 else 1
    is_top &= len(counts) > 1 and step == 1 and counts[-1] <= _TOP_CODES[0] / 2

    negative = values[values < 0][::-1]
    if (negative != np.rint(negative)).any() or np.array_equal(-negative, counts[counts > 0]):
        return is_top
    run = int(np.cumprod(negative == counts[0] - step * np.arange(1, len(negative) + 1)).sum())
    apart = negative[run:] if run > 1 else negative
    # Among many amounts, more than a few negative ones are codes only as a bureau's are: of one digit.
    if len(apart) > _MAX_CODES or (len(counts) >= _LEAST_AMOUNTS and (run or apart.min(initial=0) < _LOWEST_DIGIT)):
        return is_top
    return np.asarray(is_top | np.isin(values, apart))
