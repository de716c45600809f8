"""How hard to shrink a logistic model of many columns, by empirical Bayes.

A ridge λ is a normal prior of variance 1/λ on each coefficient. The variance under which the labels are likeliest is
found in the linear probability model, where that marginal likelihood has a closed form. It is a property of the
columns and not of the number of rows, so some of the rows are enough.
"""

import numpy as np
from scipy import linalg

from fairshift.numerics.arrays import Bools, Floats
from fairshift.numerics.design import DesignMatrix, with_ridges
from fairshift.numerics.logistic import RIDGE

# A table is narrow up to this many columns and coefficients. The choice then matters little, and a fixed ridge stands.
MOST_NARROW_COLUMNS, _MOST_NARROW_COEFFICIENTS = 50, 150
# The ratios of the noise's variance to a coefficient's that are tried. The loss is flat within such a step. At the
# largest, a thousand columns together move the log-odds by about a tenth, which is as good as no signal.
_RATIOS = 10 * 2.0 ** np.arange(16)


def choose_ridge(design: DesignMatrix, labels: Floats | Bools, weights: Floats, least: float = RIDGE) -> float:
    """The ridge on the weighted sum of the log-losses; `least` for a narrow design. Rows without weight are unseen."""
    seen = np.flatnonzero(weights)
    some = seen[:: design.rough_stride(len(seen))]
    narrow = design.width <= _MOST_NARROW_COEFFICIENTS and design.matrix.size <= MOST_NARROW_COLUMNS * design.rows
    if narrow or len(np.unique(labels[some])) < 2:
        return least
    used = np.zeros(design.rows)
    used[some] = 1
    centred = used * (labels - labels[some].mean())
    gram, moments = design.gram(used), design.transpose_times(centred)
    best, ridge = np.inf, least
    for ratio in _RATIOS[::-1]:
        ridges = design.ridges(ratio) * design.rows
        ridges[-1] = 0
        factor = linalg.cholesky(with_ridges(gram.copy(), ridges).T, overwrite_a=True, check_finite=False)
        explained = linalg.solve_triangular(factor, moments, trans="T", check_finite=False)
        noise = (centred @ centred - explained @ explained) / (len(some) - 1)
        deviance = (len(some) - 1) * np.log(noise) + 2 * np.log(factor.diagonal()).sum() - np.log(ridges[:-1]).sum()
        if deviance > best:
            break
        # The log-loss has the labels' variance for its curvature, so this ridge shrinks as much as the ratio does.
        best, ridge = deviance, ratio * noise
    # Uneven weights make the rows worth fewer than their sum.
    return max(float(ridge * (weights @ weights) / weights.sum()), least)
