"""Ridge logistic regression: the one objective and the one fit.

With margins z = Xθ + offsets (the intercept is θ's last), labels y in [0, 1] and row weights w, the loss is

    mean(w·logloss(z, y))  +  ridge/2n·|θ − centre|²
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairshift.numerics.arrays import Bools, Floats, Ints
from fairshift.numerics.bfgs import ProjectedBfgs
from fairshift.numerics.design import DesignMatrix, Matrix, with_ridges

# The usual ridge, which is 1/C in scikit-learn's terms. On standardised numbers and one-hot categories it is a normal
# prior of about 0.6 in the log-odds, which keeps a rare category from being moved far by its few rows, or for fairness.
RIDGE = 3.0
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
        return self.weights / self.design.rows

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
    theta = LogisticLoss(design=design, labels=1.0 * labels, weights=weights, ridge=ridge, offsets=offsets).minimise()
    return LogisticFit(design.coefficients(theta), float(theta[-1]))
