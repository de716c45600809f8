"""RFLearn1's set from population rows: each cell's population share over its training share, with an interval."""

import numpy as np
from scipy.special import ndtri

from fairshift.fairness.bounds import wilson
from fairshift.fairness.measures import WeightError
from fairshift.features.samples import Sample, TrainingData
from fairshift.numerics.arrays import Floats, Ints, cross, divide, sums
from fairshift.uncertainty.cells import CellKind, Cells
from fairshift.uncertainty.clusters import first_rows
from fairshift.uncertainty.selection_score import selection_scores

# Small cells have wide bounds, which cost accuracy; large ones average away more of the selection.
_ROWS_PER_CELL, _ROWS_PER_FINE_CELL = 300, 100
_FEWEST_IN_CELL = 10


def selection_cells(data: TrainingData, population: Sample, *, fine: bool) -> Cells:
    """`fine` is for a verdict that rests on the weights, where what a coarse cell averages away would bias it."""
    train = data.train
    by_group = population.groups is not None
    train_groups = train.groups if by_group else np.zeros(len(train), np.int64)
    groups = population.groups if population.groups is not None else np.zeros(len(population), np.int64)
    kind: CellKind = "identical_rows"
    found = _identical_rows(data, population, train_groups, groups)
    if found is None:
        kind, found = "selection_score", _score_bins(data, population, train_groups, groups, fine)
    index, everyone, unsupported, descriptions = found
    if by_group:
        owners = train_groups[first_rows(index)]
        descriptions = [f"{data.groups.name(group)}: {text}" for group, text in zip(owners, descriptions, strict=True)]

    rows, counts = sums(index, None, len(descriptions)), sums(everyone, None, len(descriptions))
    z = -ndtri(data.spec.delta / (2 * len(rows)))
    if data.holds_everyone:
        rarest, commonest = wilson(rows / counts, counts, z)
        low, high = 1 / commonest, 1 / rarest
    else:
        low, high = (share / (1 - share) for share in wilson(counts / (rows + counts), rows + counts, z))
    # A cell with no population row keeps a trace of weight, so that every group's weighted rate is defined.
    weight = np.maximum(counts, 1e-3) / rows
    scale = len(train) / (weight @ rows)
    count = data.groups.count
    if by_group:
        shares = divide(sums(groups, unsupported, count), sums(groups, None, count))
    else:
        # Whose the unsupported rows are is not known, so they may all be any one group's.
        mass = sums(train.groups, (weight * scale)[index], count) / len(train)
        shares = np.minimum(divide(np.full(count, unsupported.mean()), mass), 1)
    low, high = np.minimum(low, weight), np.maximum(high, weight)
    error = WeightError(index, len(population), shares)
    return Cells(
        kind, index, weight * scale, low * scale, high * scale, descriptions, False, error, float(unsupported.mean())
    )


Partition = tuple[Ints, Ints, Floats, list[str]]
"""Each training row's cell, each population row's (one past the last for none), which of the latter resemble no
training row, and the cells' descriptions."""


def _identical_rows(data: TrainingData, population: Sample, train_groups: Ints, groups: Ints) -> Partition | None:
    """The paper's cells, where the data has so few distinct rows that each is common."""
    train = data.train
    if len(np.unique(train.rows.fingerprints[:2_000])) > min(len(train) / _ROWS_PER_FINE_CELL, 200):
        return None
    prints = np.unique(np.append(train.rows.fingerprints, population.rows.fingerprints), return_inverse=True)[1]
    keys = cross([np.append(train_groups, groups), prints])
    known, index = np.unique(keys[: len(train)], return_inverse=True)
    if len(known) > len(train) / _ROWS_PER_FINE_CELL:
        return None
    unsupported = ~np.isin(keys[len(train) :], known)
    everyone = np.where(unsupported, len(known), np.searchsorted(known, keys[len(train) :]))
    return index, everyone, unsupported.astype(float), [f"identical rows {cell}" for cell in range(len(known))]


def _score_bins(data: TrainingData, population: Sample, train_groups: Ints, groups: Ints, fine: bool) -> Partition:
    """Ranges of a score that tells training rows from population rows, within each group."""
    train_scores, scores = selection_scores(data, population, train_groups, groups, thorough=fine)
    index, everyone = np.zeros(len(train_scores), np.int64), np.full(len(scores), -1)
    unsupported, descriptions = np.ones(len(scores)), list[str]()
    for group in np.unique(train_groups):
        own, others = train_groups == group, groups == group
        ranked = np.sort(train_scores[own])
        edges = _edges(ranked, np.sort(scores[others]), fine)
        index[own] = len(descriptions) + np.searchsorted(edges, train_scores[own], side="right")
        everyone[others] = len(descriptions) + np.searchsorted(edges, scores[others], side="right")
        unsupported[others] = scores[others] > ranked[-1] + 1e-9
        descriptions += [f"selection score band {band + 1} of {len(edges) + 1}" for band in range(len(edges) + 1)]
    return index, np.where(everyone < 0, len(descriptions), everyone), unsupported, descriptions


def _edges(train: Floats, population: Floats, fine: bool) -> Floats:
    """Quantiles of the even mixture of two sorted samples, so that the tails of both are resolved."""
    rows = min(len(train), len(population))
    bins = (
        min(rows // _ROWS_PER_FINE_CELL, int(1.5 * rows ** (1 / 3)))
        if fine
        else min(max(rows // _ROWS_PER_CELL, 2), rows // 50, 10)
    )
    if bins < 2:
        return np.empty(0)
    levels = np.linspace(0, 1, 20 * bins, endpoint=False)
    mixture = np.sort([sample[(levels * len(sample)).astype(int)] for sample in (train, population)], axis=None)
    edges, below = [], 0
    for edge in mixture[40::40]:
        place = int(np.searchsorted(train, edge))
        if min(place - below, len(train) - place) >= _FEWEST_IN_CELL:
            edges.append(edge)
            below = place
    return np.array(edges)
