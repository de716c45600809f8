"""The one search that every fit uses: BFGS from a known Hessian, with bounds on the coefficients' signs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fairshift.numerics.arrays import Bools, Floats, Ints

# The worst-case loss has kinks, at which a longer line search only wastes evaluations.
_MAX_LINE_SEARCH = 12
# Armijo's rule: a step must gain this share of what its slope promised. One that does not is cut to between these
# shares of its length.
_SUFFICIENT_GAIN, _BACKTRACKING = 1e-4, (0.1, 0.5)
# One step tells of one direction only, so it may lengthen the steps in all others by no more than this.
_MOST_SCALE = 2.0
# Pivoting on all wrong coefficients at once may cycle. After this many tries without progress it takes one at a time.
_BLOCK_PIVOTS, _MOST_PIVOTS = 3, 200

Function = Callable[[Floats], tuple[float, Floats]]
"""Gives a value and its gradient."""


@dataclass(frozen=True, kw_only=True)
class Minimum:
    theta: Floats
    steps: int
    converged: bool


class ProjectedBfgs:
    """Its first step is Newton's. SciPy's L-BFGS-B cannot be given a Hessian, and stalls on correlated columns.

    `signs` bounds the coefficients before the intercept: 1 if one may not be negative, −1 if not positive, else 0.
    A `rough` Hessian is from far off, and may be too curved all over, so the updates also scale it (Oren, Luenberger).
    """

    def __init__(self, hessian: Floats, signs: Ints | None = None, *, rough: bool = False) -> None:
        self._hessian, self._most_scale = hessian, _MOST_SCALE if rough else 1.0
        self._signs = np.zeros(len(hessian), np.int64) if signs is None else np.append(signs, 0)
        root = linalg.lapack.dtrtri(linalg.cholesky(hessian.T), overwrite_c=True)[0]
        self.inverse_hessian: Floats = root @ root.T
        self._learnt = root  # for its memory, which is in the order that BLAS updates in place
        """The inverse Hessian as the searches so far have corrected it. Each is of a function much like the last."""
        self.forget()

    def forget(self) -> None:
        """Start the next search from the given Hessian again."""
        self._learnt[:] = self.inverse_hessian

    def minimise(
        self, function: Function, start: Floats, steps: int, tolerance: float, radius: float = np.inf
    ) -> Minimum:
        """The search has converged when a step gains, or promises, under `tolerance`. No step is longer than `radius`,
        in the Hessian's norm."""
        theta = np.where(start * self._signs < 0, 0.0, start)
        value, gradient = function(theta)
        at_bound = (self._signs != 0) & (theta == 0) & (gradient * self._signs > 0)
        for step in range(steps):
            target, at_bound = _project(theta - self._learnt @ gradient, self._learnt, self._signs, at_bound)
            move, length = target - theta, 1.0
            if (slope := float(gradient @ move)) >= (-tolerance if step else 0):
                return Minimum(theta=theta, steps=step, converged=True)
            if radius < np.inf:
                length = min(length, radius / float(np.sqrt(move @ self._hessian @ move)))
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
            self._update(moved - theta, new_gradient - gradient)
            theta, value, gradient = moved, new_value, new_gradient
        return Minimum(theta=theta, steps=steps, converged=False)

    def _update(self, move: Floats, change: Floats) -> None:
        """The BFGS update, from a move and the change in the gradient. In place, as a wide table's matrix is large."""
        if (curvature := float(move @ change)) <= 0:
            return
        undone = self._learnt @ change
        scale = min(max(curvature / float(change @ undone), 1.0), self._most_scale)
        undone *= scale
        half = ((1 + change @ undone / curvature) * move / 2 - undone) / curvature
        linalg.blas.dgemm(1, [half, move], [move, half], scale, self._learnt, trans_a=True, overwrite_c=True)


def _project(point: Floats, inverse: Floats, signs: Ints, at_bound: Bools) -> tuple[Floats, Bools]:
    """The nearest point with the right signs, in the Hessian's metric, and which of its coefficients are at 0.

    By block principal pivoting (Júdice and Pires), from a guess of those coefficients.
    """
    if not signs.any():
        return point, at_bound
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
