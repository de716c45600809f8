"""The robust baseline of Wen et al. (2014): the adversary's weights are a sum of Gaussian kernels.

    min over θ  max over α  mean(r·logloss),   r(x) = Σ α_l·exp(−|x − b_l|² / 2h²),   0 ≤ α ≤ B,   mean(r) = 1

The loss is convex in θ and linear in α, so the two may change places. The learner's least loss is smooth and concave
in α, with the kernel-weighted losses as its gradient, and is maximised directly.
"""

import numpy as np
from scipy import optimize

from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Floats, at_most
from fairshift.numerics.logistic import log_loss
from fairshift.paper.learner import Learner

# The paper gives none of these for its baseline; docs/paper.md says how they were chosen. LARGEST is B.
LARGEST, _CENTRES, _NEAREST_SHARE = 5.0, 100, 0.2
# The search usually ends in tens of rounds.
_ROUNDS = 200
# A quantile of this many rows is as good as exact.
_ROWS_FOR_WIDTH = 5_000


def gaussian_kernels(rows: EncodedRows, seed: int) -> Floats:
    """Shape (rows, centres). The centres are random rows; h is their mean distance to the nearest fifth's furthest."""
    centres = rows.take(at_most(np.arange(len(rows)), _CENTRES, np.random.default_rng(seed)))
    squares = -2 * (rows.matrix @ centres.dense().T)
    squares += (rows.values**2).sum(1)[:, None]
    squares += (centres.values**2).sum(1)
    np.maximum(squares, 0, out=squares)
    width = np.sqrt(np.quantile(squares[:: len(rows) // _ROWS_FOR_WIDTH + 1], _NEAREST_SHARE, axis=0)).mean()
    squares /= -2 * (width if width > 1e-6 else 1.0) ** 2  # on few distinct rows, the nearest fifth are all the same
    return np.asarray(np.exp(squares, out=squares))


def fit_against_kernels(learner: Learner, kernels: Floats) -> bool:
    """Leave the learner at the minimax model, and say whether the search converged."""
    mass = kernels.mean(0)

    def negated(alpha: Floats) -> tuple[float, Floats]:
        losses = log_loss(learner.fit(kernels @ np.maximum(alpha, 0)), learner.loss.labels)
        return -learner.loss(learner.theta)[0], -(losses @ kernels) / len(losses)

    start = np.full(len(mass), 1 / mass.sum())
    found = optimize.minimize(
        negated,
        start,
        jac=True,
        method="SLSQP",
        bounds=optimize.Bounds(0, LARGEST),
        constraints=optimize.LinearConstraint(mass, 1, 1),
        options={"maxiter": _ROUNDS, "ftol": 1e-7},
    )
    negated(found.x)
    return bool(found.success)
