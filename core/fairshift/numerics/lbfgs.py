"""SciPy's L-BFGS-B, preconditioned by a Hessian."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from fairshift.numerics.arrays import Floats, Ints

# The search should end on the loss, which callers can reason about; the gradient only stops it at an exact optimum.
_GRADIENT_TOLERANCE = 1e-7
# The worst-case loss has kinks, at which a longer line search only wastes evaluations.
_MAX_LINE_SEARCH = 12


@dataclass(frozen=True, kw_only=True)
class Minimum:
    theta: Floats
    steps: int
    converged: bool


class PreconditionedLbfgs:
    """L-BFGS in coordinates where the given Hessian is the identity, which makes its first step Newton's.

    `signs` bounds the coefficients before the intercept: 1 if one may not be negative, −1 if not positive, else 0.
    """

    def __init__(self, hessian: Floats, signs: Ints | None = None) -> None:
        signs = np.zeros(len(hessian), np.int64) if signs is None else np.append(signs, 0)
        # With the bounded coefficients last, the triangular map can keep each of them a multiple of one coordinate.
        order = np.argsort(signs != 0, kind="stable")
        free, back = len(order) - np.count_nonzero(signs), order.argsort()
        factor = linalg.cholesky(hessian[np.ix_(order, order)])
        root = linalg.solve_triangular(factor, np.eye(len(order)))
        self.inverse_hessian: Floats = (root @ root.T)[np.ix_(back, back)]
        if free < len(order):
            factor[free:, free:] = np.diag(np.linalg.norm(factor[free:, free:], axis=0))
            root = linalg.solve_triangular(factor, np.eye(len(order)))
        self._to_theta, self._from_theta = root[back], factor[:, back]
        limits = np.where(signs[order] > 0, 0, -np.inf), np.where(signs[order] < 0, 0, np.inf)
        self._bounds = optimize.Bounds(*limits) if signs.any() else None

    def minimise(
        self, function: Callable[[Floats], tuple[float, Floats]], start: Floats, steps: int, tolerance: float
    ) -> Minimum:
        """`function` gives a value and its gradient. The search has converged when a step gains under `tolerance`."""

        def whitened(point: Floats) -> tuple[float, Floats]:
            value, gradient = function(self._to_theta @ point)
            return value, gradient @ self._to_theta

        options = {"maxiter": steps, "ftol": tolerance, "gtol": _GRADIENT_TOLERANCE, "maxls": _MAX_LINE_SEARCH}
        found = optimize.minimize(
            whitened, self._from_theta @ start, jac=True, method="L-BFGS-B", bounds=self._bounds, options=options
        )
        return Minimum(theta=self._to_theta @ found.x, steps=int(found.nit), converged=found.nit < steps)
