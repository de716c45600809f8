"""RFLearn1's set from population rows: each cell's population share over its training share, with an interval."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fairshift.evidence.evidence import Evidence
from fairshift.evidence.training_data import TrainingData
from fairshift.fairness.bounds import wilson
from fairshift.fairness.measures import WeightError
from fairshift.numerics.arrays import TIE, Bools, Floats, Ints, cross, divide, effective_size, first_rows, sums
from fairshift.report.fairness import CellKind
from fairshift.selection.cells import Cells
from fairshift.selection.selection_score import selection_scores

# Small cells have wide bounds, which cost accuracy; large ones average away more of the selection. Where the weights
# only steer the loss, deciles of a few hundred rows are enough. Small data still gets two cells of 50 rows.
_ROWS_PER_CELL, _MOST_BANDS, _ROWS_PER_SMALL_CELL = 300, 10, 50
# Where the verdict rests on the weights, the number of bands grows as a histogram's does, with the cube root.
_ROWS_PER_FINE_CELL, _BANDS_PER_CUBE_ROOT = 100, 1.5
# With fewer training rows, a cell's weight is mostly noise.
_FEWEST_IN_CELL = 10
# The quantiles of each sample that are mixed, for each band. More would not move an edge.
_QUANTILES_PER_BAND = 20
# If the first rows already hold this many distinct ones, identical rows cannot be the cells, and a sort is spared.
_ROWS_TO_GLANCE_AT, _MOST_DISTINCT = 2_000, 200
# A cell with no population row keeps this trace of a count, so that every group's weighted rate is defined.
_LEAST_COUNT = 1e-3


@dataclass(frozen=True, kw_only=True)
class _Partition:
    kind: CellKind
    train: Ints
    population: Ints
    unsupported: Bools
    descriptions: list[str]
    by_chance: float = 0.0


def selection_cells(data: TrainingData, population: Evidence, *, fine: bool) -> Cells:
    """`fine` is for a verdict that rests on the weights, where what a coarse cell averages away would bias it."""
    train, by_group = data.train, population.has_groups
    train_groups = train.groups if by_group else np.zeros(len(train), np.int64)
    groups = population.groups if by_group else np.zeros(len(population), np.int64)
    # Identical rows would not balance the other attributes.
    cells = None if data.groups.are_separate else _identical_rows(data, population, train_groups, groups)
    cells = cells or _score_bands(data, population, train_groups, groups, fine)
    descriptions = cells.descriptions
    if by_group:
        owners = train_groups[first_rows(cells.train)]
        descriptions = [f"{data.groups.name(group)}: {text}" for group, text in zip(owners, descriptions, strict=True)]

    # Loans that are among the applicants keep the unit of those weights, so that a cell's two totals can be divided.
    everyone = population.relative_weights
    own = everyone[data.places] if data.holds_everyone else train.relative_weights
    rows, counts = sums(cells.train, own, len(descriptions)), sums(cells.population, everyone, len(descriptions))
    squares = sums(cells.population, everyone**2, len(rows))
    z = -ndtri(data.spec.delta / (2 * len(rows)))
    if data.holds_everyone:
        rarest, commonest = wilson(np.minimum(rows / counts, 1), counts**2 / squares, z)
        low, high = 1 / commonest, 1 / rarest
    else:
        size = (rows + counts) ** 2 / (sums(cells.train, own**2, len(rows)) + squares)
        low, high = (share / (1 - share) for share in wilson(counts / (rows + counts), size, z))
    weight = np.maximum(counts, _LEAST_COUNT) / rows
    scale, unsupported_share = own.sum() / (weight @ rows), float(np.average(cells.unsupported, weights=everyone))
    if by_group:
        membership = data.groups.membership(population)
        unsupported = divide(membership.totals(everyone * cells.unsupported), membership.totals(everyone))
    else:
        # Whose the unsupported rows are is not known, so they may all be any one group's.
        mass = data.groups.membership(train).totals(own * (weight * scale)[cells.train]) / own.sum()
        unsupported = np.minimum(divide(np.full(len(mass), unsupported_share), mass), 1)
    return Cells(
        kind=cells.kind,
        index=cells.train,
        weight=weight * scale,
        low=np.minimum(low, weight) * scale,
        high=np.maximum(high, weight) * scale,
        descriptions=descriptions,
        error=WeightError(cells=cells.train, population_rows=effective_size(everyone), unsupported=unsupported),
        unsupported_share=unsupported_share,
        population_index=cells.population,
        unsupported_rows=cells.unsupported,
        unsupported_by_chance=cells.by_chance,
    )


def _identical_rows(data: TrainingData, population: Evidence, train_groups: Ints, groups: Ints) -> _Partition | None:
    """The paper's cells, where the data has so few distinct rows that each is common."""
    own, most = data.train.rows.fingerprints, len(data.train) / _ROWS_PER_FINE_CELL
    if len(np.unique(own[:_ROWS_TO_GLANCE_AT])) > min(most, _MOST_DISTINCT):
        return None
    distinct = np.unique(np.append(own, population.rows.fingerprints), return_inverse=True)[1]
    train_keys, keys = np.split(cross([np.append(train_groups, groups), distinct]), [len(own)])
    known, index = np.unique(train_keys, return_inverse=True)
    if len(known) > most:
        return None
    unsupported = ~np.isin(keys, known)
    return _Partition(
        kind="identical_rows",
        train=index,
        population=np.where(unsupported, len(known), np.searchsorted(known, keys)),
        unsupported=unsupported,
        descriptions=[f"identical rows {cell}" for cell in range(len(known))],
    )


def _score_bands(data: TrainingData, population: Evidence, train_groups: Ints, groups: Ints, fine: bool) -> _Partition:
    """Ranges of a score that tells training rows from population rows, within each group."""
    train_scores, scores = selection_scores(data, population, train_groups, groups, interactions=fine)
    index, everyone = np.zeros(len(train_scores), np.int64), np.full(len(scores), -1)
    unsupported, descriptions = np.ones(len(scores), bool), list[str]()
    # A population covers its own sample, so only overfitting puts a training row beyond every population row.
    beyond_population = 0
    for group in np.unique(train_groups):
        own, others = train_groups == group, groups == group
        ranked = np.sort(train_scores[own])
        edges = _edges(ranked, np.sort(scores[others]), fine)
        index[own] = len(descriptions) + np.searchsorted(edges, train_scores[own], side="right")
        everyone[others] = len(descriptions) + np.searchsorted(edges, scores[others], side="right")
        unsupported[others] = scores[others] > ranked[-1] + TIE
        beyond_population += int((ranked < scores[others].min(initial=np.inf) - TIE).sum())
        descriptions += [f"selection score band {band + 1} of {len(edges) + 1}" for band in range(len(edges) + 1)]
    return _Partition(
        kind="selection_score",
        train=index,
        population=np.where(everyone < 0, len(descriptions), everyone),
        unsupported=unsupported,
        descriptions=descriptions,
        by_chance=beyond_population / len(train_scores),
    )


def _edges(train: Floats, population: Floats, fine: bool) -> Floats:
    """Quantiles of the even mixture of two sorted samples, so that the tails of both are resolved."""
    rows = min(len(train), len(population))
    bands = (
        min(rows // _ROWS_PER_FINE_CELL, int(_BANDS_PER_CUBE_ROOT * rows ** (1 / 3)))
        if fine
        else min(max(rows // _ROWS_PER_CELL, 2), rows // _ROWS_PER_SMALL_CELL, _MOST_BANDS)
    )
    if bands < 2:
        return np.empty(0)
    levels = np.linspace(0, 1, _QUANTILES_PER_BAND * bands, endpoint=False)
    mixture = np.sort([sample[(levels * len(sample)).astype(int)] for sample in (train, population)], axis=None)
    edges, below, stride = [], 0, 2 * _QUANTILES_PER_BAND
    for edge in mixture[stride::stride]:
        place = int(np.searchsorted(train, edge))
        if min(place - below, len(train) - place) >= _FEWEST_IN_CELL:
            edges.append(edge)
            below = place
    return np.array(edges)
