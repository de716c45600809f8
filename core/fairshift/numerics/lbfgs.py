"""SciPy's L-BFGS-B, preconditioned by a Hessian."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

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
        free, self._order, self._back = len(order) - np.count_nonzero(signs), order, order.argsort()
        factor = linalg.cholesky(hessian.take(order, 0).take(order, 1).T, overwrite_a=True)
        self._inverse_root = self._to_theta = linalg.lapack.dtrtri(factor, overwrite_c=not signs.any())[0]
        if signs.any():
            factor[free:, free:] = np.diag(np.linalg.norm(factor[free:, free:], axis=0))
            self._to_theta = linalg.lapack.dtrtri(factor, overwrite_c=True)[0]
        limits = np.where(signs[order] > 0, 0, -np.inf), np.where(signs[order] < 0, 0, np.inf)
        self._bounds = optimize.Bounds(*limits) if signs.any() else None

    @cached_property
    def inverse_hessian(self) -> Floats:
        root = self._inverse_root[self._back]
        return np.asarray(root @ root.T)

    def minimise(
        self, function: Callable[[Floats], tuple[float, Floats]], start: Floats, steps: int, tolerance: float
    ) -> Minimum:
        """`function` gives a value and its gradient. The search has converged when a step gains under `tolerance`."""

        def whitened(point: Floats) -> tuple[float, Floats]:
            value, gradient = function((self._to_theta @ point)[self._back])
            return value, gradient[self._order] @ self._to_theta

        options = {"maxiter": steps, "ftol": tolerance, "gtol": _GRADIENT_TOLERANCE, "maxls": _MAX_LINE_SEARCH}
        first = linalg.solve_triangular(self._to_theta, start[self._order], check_finite=False)
        found = optimize.minimize(whitened, first, jac=True, method="L-BFGS-B", bounds=self._bounds, options=options)
        return Minimum(theta=(self._to_theta @ found.x)[self._back], steps=int(found.nit), converged=found.nit < steps)
