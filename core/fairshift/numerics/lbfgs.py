"""Quasi-Newton searches that start from a known Hessian, with or without bounds on the coefficients' signs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, optimize

from fairshift.numerics.arrays import Bools, Floats, Ints

# The search should end on the loss, which callers can reason about; the gradient only stops it at an exact optimum.
_GRADIENT_TOLERANCE = 1e-7
# The worst-case loss has kinks, at which a longer line search only wastes evaluations.
_MAX_LINE_SEARCH = 12
# Armijo's rule: a step must gain this share of what its slope promised. One that does not is cut to between these
# shares of its length.
_SUFFICIENT_GAIN, _BACKTRACKING = 1e-4, (0.1, 0.5)
# Pivoting on all wrong coefficients at once may cycle. After this many tries without progress it takes one at a time.
_BLOCK_PIVOTS, _MOST_PIVOTS = 3, 200

Function = Callable[[Floats], tuple[float, Floats]]
"""Gives a value and its gradient."""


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
        self._signs = np.zeros(len(hessian), np.int64) if signs is None else np.append(signs, 0)
        factor = linalg.cholesky(hessian.T.copy("F"), overwrite_a=True)
        self._to_theta = linalg.lapack.dtrtri(factor, overwrite_c=True)[0]

    @cached_property
    def inverse_hessian(self) -> Floats:
        return np.asarray(self._to_theta @ self._to_theta.T)

    def minimise(
        self, function: Function, start: Floats, steps: int, tolerance: float, radius: float = np.inf
    ) -> Minimum:
        """The search has converged when a step gains under `tolerance`. No whitened step is longer than `radius`."""
        if self._signs.any() or radius < np.inf:
            return self._within_bounds(function, start, steps, tolerance, radius)

        def whitened(point: Floats) -> tuple[float, Floats]:
            value, gradient = function(self._to_theta @ point)
            return value, gradient @ self._to_theta

        options = {"maxiter": steps, "ftol": tolerance, "gtol": _GRADIENT_TOLERANCE, "maxls": _MAX_LINE_SEARCH}
        found = optimize.minimize(whitened, self._whiten(start), jac=True, method="L-BFGS-B", options=options)
        return Minimum(theta=self._to_theta @ found.x, steps=int(found.nit), converged=found.nit < steps)

    def _whiten(self, theta: Floats) -> Floats:
        return np.asarray(linalg.solve_triangular(self._to_theta, theta, check_finite=False))

    def _within_bounds(self, function: Function, start: Floats, steps: int, tolerance: float, radius: float) -> Minimum:
        """Projected BFGS. L-BFGS-B takes bounds only along its own axes, which rules out whitening, and without that
        it stalls on correlated columns."""
        theta, inverse = np.where(start * self._signs < 0, 0.0, start), self.inverse_hessian.copy()
        value, gradient = function(theta)
        at_bound = (self._signs != 0) & (theta == 0) & (gradient * self._signs > 0)
        for step in range(steps):
            target, at_bound = _project(theta - inverse @ gradient, inverse, self._signs, at_bound)
            if (slope := float(gradient @ (target - theta))) >= 0:
                return Minimum(theta=theta, steps=step, converged=True)
            length = min(1.0, radius / float(np.linalg.norm(self._whiten(target - theta))))
            for _ in range(_MAX_LINE_SEARCH):
                moved = (1 - length) * theta + length * target
                new_value, new_gradient = function(moved)
                if (beyond_slope := new_value - value - length * slope) <= (_SUFFICIENT_GAIN - 1) * length * slope:
                    break
                length *= float(np.clip(-slope * length / (2 * beyond_slope), *_BACKTRACKING))  # the parabola's least
            else:
                return Minimum(theta=theta, steps=step, converged=True)
            if value - new_value < tolerance and (length == 1 or step):
                return Minimum(theta=moved, steps=step + 1, converged=True)
            _update(inverse, moved - theta, new_gradient - gradient)
            theta, value, gradient = moved, new_value, new_gradient
        return Minimum(theta=theta, steps=steps, converged=False)


def _update(inverse: Floats, move: Floats, change: Floats) -> None:
    """The BFGS update of an inverse Hessian, in place, from a move and the change in the gradient."""
    if (curvature := float(move @ change)) <= 0:
        return
    undone = inverse @ change
    half = ((1 + change @ undone / curvature) * move / 2 - undone) / curvature
    inverse += np.column_stack([half, move]) @ np.vstack([move, half])


def _project(point: Floats, inverse: Floats, signs: Ints, at_bound: Bools) -> tuple[Floats, Bools]:
    """The nearest point with the right signs, in the Hessian's metric, and which of its coefficients are at 0.

    By block principal pivoting (Júdice and Pires), from a guess of those coefficients.
    """
    at_bound, fewest, tries = at_bound.copy(), len(point) + 1, 0
    for _ in range(_MOST_PIVOTS):
        rows = inverse[at_bound]
        forces = np.linalg.solve(rows[:, at_bound], -point[at_bound])
        nearest = point + forces @ rows
        wrong = nearest * signs < 0
        wrong[at_bound] = forces * signs[at_bound] < 0
        if not (count := int(wrong.sum())):
            break
        fewest, tries = min(fewest, count), 0 if count < fewest else tries + 1
        at_bound[np.flatnonzero(wrong)[0 if tries < _BLOCK_PIVOTS else -1 :]] ^= True
    return np.where(at_bound | (nearest * signs < 0), 0.0, nearest), at_bound
