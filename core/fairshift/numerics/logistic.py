"""Ridge logistic regression: the one objective, the one fit, and how hard to shrink it.

With margins z = Xθ + offsets (the intercept is θ's last), labels y in [0, 1] and row weights w, the loss is

    mean(w·logloss(z, y))  +  ridge/2n·|θ − centre|²
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from fairshift.numerics.arrays import Bools, Floats, Ints
from fairshift.numerics.bfgs import ProjectedBfgs
from fairshift.numerics.design import DesignMatrix, Matrix, with_ridges

# The usual ridge, which is 1/C in scikit-learn's terms. On standardised numbers and one-hot categories it is a normal
# prior of about 0.6 in the log-odds, which keeps a rare category from being moved far by its few rows, or for fairness.
RIDGE = 3.0
# A table is narrow up to this many columns and coefficients. The choice then matters little, and a fixed ridge stands.
MOST_NARROW_COLUMNS, _MOST_NARROW_COEFFICIENTS = 50, 150
# The ratios of the noise's variance to a coefficient's that are tried. The loss is flat within such a step. At the
# largest, a thousand columns together move the log-odds by about a tenth, which is as good as no signal.
_RATIOS = 10 * 2.0 ** np.arange(16)
# Most fits rank rows or stand in for a chance, for which a mean loss within this of the least is ample.
_LOSS_TOLERANCE = 1e-5
_MAX_STEPS = 100
# Keeps the starting intercept finite when every label is the same.
_RAREST_SHARE = 1e-4
# Just below where exp overflows.
_LARGEST_EXPONENT = 700


def sigmoid(z: Floats) -> Floats:
    # Quicker than SciPy's expit.
    return np.asarray(1 / (1 + np.exp(np.minimum(-z, _LARGEST_EXPONENT))))


def log_loss(z: Floats, labels: Floats | Bools) -> Floats:
    """Each row's cross-entropy between its label, in [0, 1], and the log-odds z."""
    return log_loss_and_slope(z, labels)[0]


def log_loss_and_slope(z: Floats, labels: Floats | Bools) -> tuple[Floats, Floats]:
    """With its derivative by z. The two share one exponential, which is most of their cost."""
    exponent = np.minimum(-z, _LARGEST_EXPONENT)
    inverse_chance = 1 + np.exp(exponent)
    return np.log(inverse_chance) - exponent - labels * z, 1 / inverse_chance - labels


@dataclass(frozen=True, kw_only=True)
class LogisticLoss:
    """Called with θ, it gives its value and gradient."""

    design: DesignMatrix
    labels: Floats
    weights: Floats
    ridge: float = RIDGE
    centre: Floats | float = 0.0
    offsets: Floats | float = 0.0
    signs: Ints | None = None
    """For each coefficient: 1 if it may not be negative, −1 if not positive, else 0."""

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        losses, slopes = log_loss_and_slope(self.margins(theta), self.labels)
        penalty, pull = self.penalty(theta)
        return float(self.shares @ losses) + penalty, self.design.transpose_times(self.shares * slopes) + pull

    @cached_property
    def shares(self) -> Floats:
        return np.asarray(self.weights / self.design.rows)

    @cached_property
    def ridges(self) -> Floats:
        return self.design.ridges(self.ridge)

    def margins(self, theta: Floats) -> Floats:
        return self.design @ theta + self.offsets

    def penalty(self, theta: Floats) -> tuple[float, Floats]:
        """The ridge's part of the value and of the gradient."""
        pull = self.ridges * (theta - self.centre)
        return float(pull @ (theta - self.centre)) / 2, pull

    def hessian(self, theta: Floats, *, rough: bool = False) -> Floats:
        """A `rough` one is from some of the rows, which is enough to start a search."""
        chances = sigmoid(self.margins(theta))
        return self._hessian(self.shares * chances * (1 - chances), rough=rough)

    def minimise(self, tolerance: float = _LOSS_TOLERANCE) -> Floats:
        """The best θ, searched for from the model that gives every row the overall rate."""
        rate = float(np.clip(np.average(self.labels, weights=self.weights), _RAREST_SHARE, 1 - _RAREST_SHARE))
        start = np.append(np.zeros(self.design.width - 1), np.log(rate / (1 - rate)) - np.mean(self.offsets))
        hessian = self._hessian(np.full(self.design.rows, self.shares.mean() * rate * (1 - rate)), rough=True)
        return ProjectedBfgs(hessian, self.signs, rough=True).minimise(self, start, _MAX_STEPS, tolerance).theta

    def _hessian(self, curvatures: Floats, *, rough: bool) -> Floats:
        stride, some = self.design.rough_stride(len(curvatures)) if rough else 1, np.zeros(len(curvatures))
        some[::stride] = curvatures[::stride] * stride
        # The larger ridge stands in for the rows of a rare category that were passed over.
        return with_ridges(self.design.gram(some), self.ridges * stride)


class LogisticFit(NamedTuple):
    coefficients: Floats
    intercept: float

    def margins(self, matrix: Matrix) -> Floats:
        return np.asarray(matrix @ self.coefficients + self.intercept)


def fit_logistic(
    matrix: Matrix,
    labels: Floats | Bools,
    ridge: float = RIDGE,
    weights: Floats | None = None,
    offsets: Floats | float = 0.0,
) -> LogisticFit:
    design, weights = DesignMatrix.of_filled(matrix), np.ones(len(labels)) if weights is None else weights
    loss = LogisticLoss(design=design, labels=np.asarray(labels, float), weights=weights, ridge=ridge, offsets=offsets)
    theta = loss.minimise()
    return LogisticFit(design.coefficients(theta), float(theta[-1]))


def choose_ridge(design: DesignMatrix, labels: Floats | Bools, weights: Floats, least: float = RIDGE) -> float:
    """The ridge on the weighted sum of the log-losses; `least` for a narrow design. Rows without weight are unseen.

    By empirical Bayes. A ridge λ is a normal prior of variance 1/λ on each coefficient. The variance under which the
    labels are likeliest is found in the linear probability model, where that marginal likelihood has a closed form. It
    is a property of the columns and not of the number of rows, so some of the rows are enough.
    """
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
