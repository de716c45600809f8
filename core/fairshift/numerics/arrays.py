"""Array types, and the few array operations that several steps share."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]

# Log-odds that differ by less are the same but for rounding.
TIE = 1e-9
# The margin of an applicant whom no score can pass. It is finite, so that a slope of 0 times it is 0.
NEVER = -1e9


def sums(index: Ints, values: Floats | Bools | None, size: int) -> Floats:
    """The total of `values` for each index below `size`; the count where `values` is None."""
    return np.bincount(index, values, size)[:size].astype(np.float64, copy=False)


def divide(top: Floats, bottom: Floats, empty: float = 0.0) -> Floats:
    """`top / bottom`, with `empty` where the bottom is not positive."""
    out = np.full(np.broadcast(top, bottom).shape, empty)
    np.divide(top, bottom, out=out, where=bottom > 0)
    return out


def cross(columns: Sequence[Ints]) -> Ints:
    """Number the distinct combinations of several columns of non-negative codes from 0, in sorted order."""
    combined: Ints = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        combined = np.unique(combined * (int(column.max()) + 1) + column, return_inverse=True)[1]
    return combined


def chunks(rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, max(size, 1)))


def at_most(rows: Ints, limit: int, rng: np.random.Generator) -> Ints:
    """These row numbers, or a random `limit` of them, in order."""
    return rows if len(rows) <= limit else np.sort(rng.choice(rows, limit, replace=False))


def effective_size(weights: Floats) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))


def first_rows(index: Ints) -> Ints:
    """The first row that has each value of an index."""
    return np.unique(index, return_index=True)[1]


def order_statistic(values: Floats, share: float) -> float:
    """The value that has this share of the others below it. Several times quicker than NumPy's quantile."""
    place = round(share * (len(values) - 1))
    return float(np.partition(values, place)[place])


def can_pass(margins: Floats) -> Bools:
    """Whether each margin is not `NEVER`, from whichever cut-off it is measured."""
    return margins > NEVER / 2


def cut_for_rate(margins: Floats, weights: Floats, rate: float) -> float:
    """A cut between two margins that puts as near to `rate` of the weight above it as ties allow."""
    if not (able := can_pass(margins)).all():
        share = weights @ able / weights.sum()
        return cut_for_rate(margins[able], weights[able], rate / share) if share else 0.0
    if np.ptp(weights):
        order = np.argsort(-margins)
        margins, weights = margins[order], weights[order]
    else:  # sorting alone is several times quicker, and the solver does this at every step
        margins = np.sort(margins)[::-1]
    ranked = np.concatenate([[margins[0] + 2], margins, [margins[-1] - 2]])
    above = np.append(0, weights.cumsum()) / weights.sum()
    place = np.where(ranked[:-1] - ranked[1:] > TIE, np.abs(above - rate), np.inf).argmin()
    return float(ranked[place] + ranked[place + 1]) / 2
