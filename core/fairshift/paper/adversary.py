"""The adversaries. That of Eq. 10 and Eq. 13 picks weights from boxes, by a linear programme.

In the robust baseline of Wen et al. (2014), the weights are a sum of Gaussian kernels.

    min over θ  max over α  mean(r·logloss),   r(x) = Σ α_l·exp(−|x − b_l|² / 2h²),   0 ≤ α ≤ B,   mean(r) = 1

The loss is convex in θ and linear in α, so the two may change places. The learner's least loss is smooth and concave
in α, with the kernel-weighted losses as its gradient, and is maximised directly.
"""

import numpy as np
from scipy import optimize

from fairshift.evidence.evidence import Evidence
from fairshift.evidence.training_data import TrainingData
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Floats, at_most, cross, sums
from fairshift.numerics.logistic import log_loss
from fairshift.paper.learner import Learner
from fairshift.selection.cells import Cells
from fairshift.selection.clusters import kmeans, numbered_clusters

# The text names none, and the cells hardly move after these.
_KMEANS_ROUNDS = 10
# The paper gives none of these for its baseline. They are ours, and were not checked against Wen et al.'s code.
# LARGEST is B.
LARGEST, _CENTRES, _NEAREST_SHARE = 5.0, 100, 0.2
# The search usually ends in tens of rounds.
_ROUNDS = 200
# A quantile of this many rows is as good as exact.
_ROWS_FOR_WIDTH = 5_000


def frequency_cells(data: TrainingData, population: Evidence) -> Cells:
    """Section 4.2: identical rows are a cell, whose chance of selection is m/n, give or take Lemma 1's ε."""
    train = data.train
    keys = [np.unique(np.append(train.rows.fingerprints, population.rows.fingerprints), return_inverse=True)[1]]
    if population.has_groups:
        keys.append(np.append(train.groups, population.groups))
    points = cross(keys)
    # Lemma 1 draws the training rows from D, so D must hold them.
    everyone = np.bincount(points[len(train) :] if data.holds_everyone else points)
    selected, index, m = np.unique(points[: len(train)], return_inverse=True, return_counts=True)
    n, overall = everyone[selected], len(train) / everyone.sum()
    chance, epsilon = m / n, np.sqrt(np.log(2 * len(m) / data.spec.delta) / everyone[everyone > 0].min())
    # The interval usually reaches 0, where the weight, and with it the programme, would be unbounded.
    rarest, commonest = np.maximum(chance - epsilon, chance.min() / 2), np.minimum(chance + epsilon, 1)
    descriptions = [f"identical rows, {own} of {total} selected" for own, total in zip(m, n, strict=True)]
    return Cells(
        kind="identical_rows",
        index=index,
        weight=overall / chance,
        low=overall / commonest,
        high=overall / rarest,
        descriptions=descriptions,
    )


def kmeans_cells(rows: EncodedRows, clusters: int, rho: float, seed: int) -> Cells:
    """Section 4.3: each cluster's weight is within rho of 1."""
    with kmeans(min(clusters, len(rows)), _KMEANS_ROUNDS, seed) as means:
        return numbered_clusters(means.fit_predict(rows.matrix), rho)


def worst_weights(cells: Cells, losses: Floats, covariances: Floats, sigma: float) -> tuple[Floats, bool]:
    """The cells' weights r that maximise Σ r·loss while |Σ r·covariance| ≤ σ, and whether any weights keep that bound.

    Where none do, these come nearest. No loss is negative and the weights need not average 1, so all start at the top
    of their box; then those that give up the least loss for the covariance that they remove are lowered.
    """
    loss, covariance = (sums(cells.index, by_row, len(cells)) for by_row in (losses, covariances))
    covariance *= np.sign(covariance @ cells.high)
    excess, helpful = covariance @ cells.high - sigma, np.flatnonzero(covariance > 0)
    order = helpful[np.argsort(loss[helpful] / covariance[helpful], kind="stable")]
    room = (covariance * (cells.high - cells.low))[order]
    weights = cells.high.copy()
    weights[order] -= np.clip(excess - (room.cumsum() - room), 0, room) / covariance[order]
    return weights, bool(excess <= room.sum() + 1e-9)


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
