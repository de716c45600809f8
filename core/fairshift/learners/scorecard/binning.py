"""Cutting each column into bins, by its plain effect: that on the outcome, beside the other columns, without fairness.

As in any scorecard, a column is first cut into many fine classes, and neighbours are then merged. The effects come from
backfitting: starting from a logistic regression, each column in turn is fitted to what the others leave unexplained.
"""

from dataclasses import dataclass

import numpy as np

from fairshift.features.column import Column
from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows
from fairshift.learners.scorecard.edges import candidate_edges
from fairshift.learners.scorecard.segments import Classes
from fairshift.model.predictors.scorecard import Bins
from fairshift.numerics.arrays import Floats, Ints, effective_size, sums
from fairshift.numerics.logistic import fit_logistic, sigmoid

# The logistic learner's. It keeps a small bin from being moved far.
RIDGE = 3.0
# As many ranges as a credit committee will read for one column.
_MOST_BINS = 8
# A bin holds at least this share of the rows, and this many. Tiny data may still be cut in about four.
_LEAST_SHARE, _LEAST_ROWS, _TINY_DATA_SHARE = 0.02, 30, 0.2
# The chi-square that a cut must bring. In one direction it is Akaike's 2. A shape that may turn can follow any noise,
# so each of its cuts must pass a test at about 1%, and the whole must beat the monotone shape by a test at 0.01%.
_PRICE, _TURNING_PRICE, _EVIDENCE_OF_A_TURN = 2.0, 7.0, 15.0
# The second pass sees the other columns in bins too. A third changes next to nothing.
_PASSES = 2
# Keeps a class's Newton step finite where its rows are already certain, or it has none.
_LEAST_CURVATURE, _LEAST_PRECISION = 1e-3, 1e-6


@dataclass(frozen=True, kw_only=True)
class BinnedColumn:
    bins: Bins
    ranges: int
    """How many of the bins are ranges of amounts."""
    signs: Ints
    """For each bin: 1 if its points may not fall, −1 if not rise, else 0. A range's are against the range before."""


@dataclass(frozen=True, kw_only=True)
class Binning:
    columns: list[BinnedColumn]
    margins: Floats
    """Of the plain model on these bins."""


class Binner:
    """Holds the fine classes, which no outcome has a part in, so that they serve for any part of the rows."""

    def __init__(self, encoder: Encoder, rows: EncodedRows, monotone: Ints) -> None:
        self._encoder, self._rows, self._monotone = encoder, rows, monotone
        self._fine, self._classes = [], []
        for column, start, slots, values in zip(
            encoder.columns, encoder.starts, rows.slots.T, rows.values.T, strict=True
        ):
            edges = [] if column.type == "category" else candidate_edges(column, values[slots == start])
            self._fine.append(fine := _own_bins(column, start, edges))
            self._classes.append(fine.of(slots, values))

    def fit(self, targets: Floats, weights: Floats) -> Binning:
        """Rows with a weight of 0 take no part."""
        rows, counted = self._rows, weights > 0
        weights = weights * effective_size(weights) / weights.sum()
        least_rows = max(_LEAST_SHARE * counted.sum(), min(_LEAST_ROWS, _TINY_DATA_SHARE * counted.sum()))
        coefficients, intercept = fit_logistic(rows.matrix, targets, RIDGE, weights)
        effects = [coefficients[slots] * values for slots, values in zip(rows.slots.T, rows.values.T, strict=True)]
        margins, columns = rows.matrix @ coefficients + intercept, {}
        for place in [*range(len(effects))] * _PASSES:
            fine, index, chance = self._fine[place], self._classes[place], sigmoid(margins)
            curvature = weights * np.maximum(chance * (1 - chance), _LEAST_CURVATURE)
            level = curvature @ effects[place] / curvature.sum()
            # One Newton step from the present fit gives each class's effect, and how well it is known.
            precisions = sums(index, curvature, fine.count) + _LEAST_PRECISION
            pulls = sums(index, curvature * (effects[place] - level) + weights * (targets - chance), fine.count)
            classes = Classes(effects=pulls / precisions, precisions=precisions, rows=sums(index, counted, fine.count))
            column = self._encoder.columns[place]
            signs = self._monotone[fine.start : fine.start + column.width]
            merge = _merge_categories if column.type == "category" else _merge_ranges
            columns[place], bin_of_class = merge(column, fine, classes, signs, least_rows)
            merged = classes.merged(bin_of_class)
            fitted = level + (merged.effects * merged.precisions / (merged.precisions + RIDGE))[bin_of_class][index]
            margins, effects[place] = margins + fitted - effects[place], fitted
        return Binning(columns=list(columns.values()), margins=margins)


def _own_bins(column: Column, start: int, edges: list[float]) -> Bins:
    """A bin for each range, and one for every other slot."""
    slot_bins = [0, *range(len(edges) + 1, len(edges) + column.width)]
    return Bins(start=start, slot_bins=slot_bins, edges=edges, center=column.center, scale=column.scale)


def _merge_ranges(
    column: Column, fine: Bins, classes: Classes, signs: Ints, least_rows: float
) -> tuple[BinnedColumn, Ints]:
    count = len(fine.edges) + 1
    ranges = Classes(effects=classes.effects[:count], precisions=classes.precisions[:count], rows=classes.rows[:count])

    def in_one_direction(direction: int) -> tuple[float, Ints]:
        pooled = ranges.monotone_runs(direction)
        runs = ranges.merged(pooled).best_runs(most=_MOST_BINS, least_rows=least_rows, price=_PRICE)[pooled]
        return ranges.chi_square(runs), runs

    fit, runs = max(map(in_one_direction, [signs[0]] if signs[0] else [1, -1]), key=lambda found: found[0])
    if not signs[0]:
        turning = ranges.best_runs(most=_MOST_BINS, least_rows=least_rows, price=_TURNING_PRICE)
        if ranges.chi_square(turning) - _TURNING_PRICE * turning[-1] > fit - _PRICE * runs[-1] + _EVIDENCE_OF_A_TURN:
            runs = turning
    edges = [fine.edges[place] for place in np.flatnonzero(np.diff(runs))]
    steps = np.sign(np.diff(ranges.merged(runs).effects)).astype(np.int64)
    binned = BinnedColumn(
        bins=_own_bins(column, fine.start, edges),
        ranges=len(edges) + 1,
        signs=np.concatenate([[0], np.full(len(edges), signs[0]) if signs[0] else steps, signs[1:]]),
    )
    return binned, np.append(runs, binned.bins.slot_bins[1:])


def _merge_categories(
    column: Column, fine: Bins, classes: Classes, signs: Ints, least_rows: float
) -> tuple[BinnedColumn, Ints]:
    """A common category keeps its own bin. Rare ones are put with others of like effect."""
    known, labels = len(column.categories), np.arange(fine.count)
    rare = np.flatnonzero((classes.rows[:known] < least_rows) & (signs[:known] == 0))
    common = np.flatnonzero((classes.rows[:known] >= least_rows) & (signs[:known] == 0))
    if len(rare):
        # Empirical Bayes: a rare category's effect is believed as far as such effects spread beyond their noise.
        effects, precisions = classes.effects[rare], classes.precisions[rare]
        mean = np.average(effects, weights=precisions)
        variance = max(precisions @ (effects - mean) ** 2 - len(rare), 0) / precisions.sum()
        believed = (effects - mean) * variance * precisions / (1 + variance * precisions)
        order = np.argsort(believed, kind="stable")
        ranked = Classes(effects=believed[order], precisions=precisions[order], rows=classes.rows[rare][order])
        runs = ranked.best_runs(most=_MOST_BINS, least_rows=least_rows, price=_PRICE)
        labels[rare[order]] = rare[order][np.searchsorted(runs, runs)]
        if ranked.rows.sum() < least_rows and len(common):
            # Too few even together: they join the common category that is nearest in effect.
            shrunk = mean * precisions.sum() / (precisions.sum() + RIDGE)
            labels[rare] = common[np.abs(classes.effects[common] - shrunk).argmin()]
    leaders, bin_of_class = np.unique(labels, return_inverse=True)
    bins = Bins(start=fine.start, slot_bins=bin_of_class.tolist())
    return BinnedColumn(bins=bins, ranges=0, signs=signs[leaders]), bin_of_class
