"""The adversary of Eq. 10 and Eq. 13: the boxes that it picks weights from, and its linear programme."""

import numpy as np

from fairshift.evidence.evidence import Evidence
from fairshift.evidence.training_data import TrainingData
from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Floats, cross, sums
from fairshift.selection.cells import Cells
from fairshift.selection.clusters import kmeans, numbered_clusters

# The text names none, and the cells hardly move after these.
_KMEANS_ROUNDS = 10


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
