"""The few columns of a wide table that deserve more than a linear term: a step function, or a place in trees.

Each column is cut into ranges, and gets the score test of whether the residuals differ between them.
"""

import numpy as np
from scipy.special import chdtri

from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Bools, Floats, Ints, chunks, sums
from fairshift.numerics.logistic import MOST_NARROW_COLUMNS, sigmoid

# The most columns that each of the two tests may pick. A step function has a dozen coefficients, so each needs rows.
_MOST_PICKED, _ROWS_PER_PICK = 20, 300
# The chance that any column is picked for its noise.
_SIGNIFICANCE = 0.05
# Standardised numbers are cut every half deviation, up to two from the mean.
_RANGES_PER_DEVIATION, _RANGES = 2, 10
# A range whose residuals have less variance, as of a few rows, would not give a chi-square statistic.
_LEAST_VARIANCE = 1.0
_BLOCK_CELLS = 250_000


def is_wide(rows: EncodedRows) -> bool:
    return bool(rows.slots.shape[1] > MOST_NARROW_COLUMNS)


def screen(rows: EncodedRows, labels: Floats | Bools, margins: Floats, weights: Floats, *, main_effects: bool) -> Ints:
    """The places of the columns whose shape the linear `margins` miss. `main_effects` adds those that tell most of the
    labels by themselves, which are the likeliest to interact. Rows without weight are unseen."""
    fits = [sigmoid(margins)]
    if main_effects:
        fits.append(np.full(len(rows), np.average(labels, weights=weights)))
    most = min(np.count_nonzero(weights) // _ROWS_PER_PICK + 1, _MOST_PICKED)
    ratios = [_over_critical_value(rows, weights * (labels - chances)) for chances in fits]
    picked = [place for each in ratios for place in np.argsort(-each, kind="stable")[:most] if each[place] > 1]
    return np.unique(np.array(picked, np.int64))


def _over_critical_value(rows: EncodedRows, residuals: Floats) -> Floats:
    """Each column's statistic, over the value that makes it significant by Bonferroni's rule."""
    columns, size = rows.slots.shape[1], rows.width * _RANGES
    totals, squares, owners = np.zeros(size), np.zeros(size), np.zeros(rows.width, np.int64)
    for part in chunks(len(rows), _BLOCK_CELLS // columns):
        ranges = np.clip(rows.values[part] * _RANGES_PER_DEVIATION + _RANGES / 2, 0, _RANGES - 1).astype(np.int64)
        keys, repeated = (ranges + rows.slots[part] * _RANGES).ravel(), residuals[part].repeat(columns)
        totals += sums(keys, repeated, size)
        squares += sums(keys, repeated**2, size)
        owners[rows.slots[part]] = np.arange(columns)
    kept = np.flatnonzero(squares >= _LEAST_VARIANCE)
    statistics, freedom = (
        sums(owners[kept // _RANGES], each, columns) for each in (totals[kept] ** 2 / squares[kept], None)
    )
    return np.asarray(statistics / chdtri(np.maximum(freedom, 1), _SIGNIFICANCE / columns))
