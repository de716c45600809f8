"""The logistic function, its loss, and a plain ridge logistic regression."""

import numpy as np

from fairshift.numerics.arrays import Bools, Floats
from fairshift.numerics.design import DesignMatrix, Matrix
from fairshift.numerics.lbfgs import PreconditionedLbfgs

# These fits rank rows or stand in for a chance, for which a mean loss within this of the least is ample.
_LOSS_TOLERANCE = 1e-5
_MAX_STEPS = 40
# Keeps the starting intercept finite when every label is the same.
_RAREST_SHARE = 1e-4
# Just below where exp overflows.
_LARGEST_EXPONENT = 700


def sigmoid(z: Floats) -> Floats:
    # NumPy vectorises this, and SciPy's expit does not.
    return np.asarray(1 / (1 + np.exp(np.minimum(-z, _LARGEST_EXPONENT))))


def log_loss(z: Floats, targets: Floats | Bools) -> Floats:
    """Each row's cross-entropy between its target, in [0, 1], and the log-odds z."""
    return np.asarray(np.log1p(np.exp(-np.abs(z))) + np.maximum(z, 0) - targets * z)


def fit_logistic(
    matrix: Matrix, labels: Floats | Bools, ridge: float, weights: Floats | None = None, offsets: Floats | float = 0.0
) -> tuple[Floats, float]:
    """The coefficients and intercept. `ridge` is 1/C in scikit-learn's terms; `offsets` are added to the log-odds."""
    design = DesignMatrix.of_filled(matrix)
    shares = (np.ones(design.rows) if weights is None else weights) / design.rows
    ridges = design.ridges(ridge)
    base_rate = float(np.clip(np.average(labels, weights=shares), _RAREST_SHARE, 1 - _RAREST_SHARE))

    def loss(theta: Floats) -> tuple[float, Floats]:
        z = design @ theta + offsets
        gradient = design.transpose_times(shares * (sigmoid(z) - labels)) + ridges * theta
        return float(shares @ log_loss(z, labels) + ridges @ theta**2 / 2), gradient

    hessian = design.rough_hessian(np.full(design.rows, shares.mean() * base_rate * (1 - base_rate)), ridge)
    start = np.append(np.zeros(design.width - 1), np.log(base_rate / (1 - base_rate)) - np.mean(offsets))
    theta = PreconditionedLbfgs(hessian).minimise(loss, start, _MAX_STEPS, _LOSS_TOLERANCE).theta
    return design.coefficients(theta), float(theta[-1])
