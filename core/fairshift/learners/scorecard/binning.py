"""Cutting each column into bins, by its plain effect: that on the outcome, beside the other columns, without fairness.

As in any scorecard, a column is first cut into many fine classes, and neighbours are then merged. The effects come from
backfitting: starting from a logistic regression, each column in turn is fitted to what the others leave unexplained.
A wide table starts from no column instead, and takes in those that clearly add something, the strongest first.
"""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, logit

from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows
from fairshift.learners.scorecard.column import BinnedCategories, BinnedColumn
from fairshift.learners.scorecard.merging import candidate_edges, left_out, merge_categories, merge_ranges, own_bins
from fairshift.learners.scorecard.segments import FineClasses
from fairshift.numerics.arrays import Floats, Ints, effective_size, sums
from fairshift.numerics.logistic import RIDGE, fit_logistic, sigmoid
from fairshift.policy.scorecard import Bins

# A bin holds at least this share of the rows, and this many. Tiny data may still be cut in about four.
_LEAST_SHARE, _LEAST_ROWS, _TINY_DATA_SHARE = 0.01, 15, 0.2
# A table with more columns than this is wide, and no more of them earn points. Scorecards in use have ten to twenty.
_MOST_COLUMNS = 50
# How many of a wide table's columns may be expected to get in by chance.
_FALSE_ENTRIES = 0.5
# The second pass sees the other columns in bins too. A third changes next to nothing.
_PASSES = 2
# Keeps a class's Newton step finite where its rows are already certain, or it has none.
_LEAST_CURVATURE, _LEAST_PRECISION = 1e-3, 1e-6
# The level of the test of whether categories depart from their weights of evidence.
_CLEAR_DEPARTURE = 0.05
# A weight of evidence starts from this many average rows, so that it is finite where a bin has one outcome only.
_PRIOR_ROWS = 4.0
# A column whose weights of evidence look like chance alone may still have a little signal.
_LEAST_RELIABILITY = 0.1
# James and Stein's rule takes off two degrees of freedom. What is left must be this much, to keep the scale finite.
_LEAST_DEGREES = 0.5


@dataclass(frozen=True, kw_only=True)
class Binning:
    columns: list[BinnedColumn]
    margins: Floats
    """Of the plain model on these bins."""


class Binner:
    """Holds the fine classes, which no outcome has a part in, so that they serve for any part of the rows."""

    def __init__(self, encoder: Encoder, rows: EncodedRows, monotone: Ints, held_shapes: Container[int] = ()) -> None:
        self._encoder, self._rows, self._monotone, self._held_shapes = encoder, rows, monotone, held_shapes
        self.fine, self._classes = [], []
        cells = zip(encoder.columns, encoder.starts, rows.slots.T, rows.values.T, strict=True)
        for column, start, slots, values in cells:
            edges = [] if column.type == "category" else candidate_edges(column, values[slots == start])
            self.fine.append(fine := own_bins(column, start, edges))
            self._classes.append(fine.of(slots, values))

    def fit(self, targets: Floats, weights: Floats, passes: int = _PASSES) -> Binning:
        """Rows with a weight of 0 take no part."""
        rows, counted = self._rows, weights > 0
        weights = weights * effective_size(weights) / weights.sum()
        # A fit to some of the rows must keep the same categories apart, or it would not show how much that flatters.
        least_rows = max(_LEAST_SHARE, min(_LEAST_ROWS / len(rows), _TINY_DATA_SHARE)) * counted.sum()
        count, columns = len(self.fine), dict[int, BinnedColumn]()
        order, is_wide = list(range(count)), count > _MOST_COLUMNS
        if is_wide:
            fit = _Backfit(targets, weights, margins=np.full(len(rows), logit(_overall(weights * targets, weights))))
            order.sort(
                key=lambda place: self._log_p_value(
                    place, fit.classes(place, self._classes[place], self.fine[place].count)
                )
            )
        else:
            coefficients, intercept = fit_logistic(rows.matrix, targets, RIDGE, weights)
            fit = _Backfit(targets, weights, margins=rows.matrix @ coefficients + intercept)
            fit.effects = {place: coefficients[rows.slots[:, place]] * rows.values[:, place] for place in order}
        for place in order * passes:
            fine, index, column = self.fine[place], self._classes[place], self._encoder.columns[place]
            is_candidate = is_wide and place not in columns and bool(columns)
            if is_candidate and len(columns) == _MOST_COLUMNS:
                continue
            classes = fit.classes(place, index, fine.count)
            if is_candidate and self._log_p_value(place, classes) > np.log(_FALSE_ENTRIES / count):
                continue
            signs = self._monotone[fine.start : fine.start + column.width]
            if column.type == "category":
                bin_of_class = merge_categories(column, classes, signs != 0, least_rows)
                bins = Bins(start=fine.start, slot_bins=bin_of_class.tolist())
                outcomes = (sums(index, each, fine.count) for each in (weights * targets, weights))
                columns[place] = _categories(bins, classes, signs, *outcomes)
            else:
                columns[place], bin_of_class = merge_ranges(
                    column, fine, classes, signs, least_rows, hold=place in self._held_shapes
                )
            fit.update(place, _shrunk_effects(columns[place], classes.merged(bin_of_class))[bin_of_class][index])
        described = enumerate(zip(self._encoder.columns, self._encoder.starts, strict=True))
        return Binning(columns=[columns.get(place) or left_out(*own) for place, own in described], margins=fit.margins)

    def _log_p_value(self, place: int, classes: FineClasses) -> float:
        return classes.log_p_value(ordered=len(self.fine[place].edges) + 1)


class _Backfit:
    """An additive model in the middle of its fit."""

    def __init__(self, targets: Floats, weights: Floats, margins: Floats) -> None:
        self._targets, self._weights, self._counted = targets, weights, (weights > 0).astype(float)
        self.effects: dict[int, Floats] = {}
        """Each column's part of the margins, by its place."""
        self._move_to(margins)

    def classes(self, place: int, index: Ints, count: int) -> FineClasses:
        """One Newton step from the present fit gives each class's effect, and how well it is known."""
        steps = self._residuals + self._curvature * self._centred(place) if place in self.effects else self._residuals
        precisions = sums(index, self._curvature, count) + _LEAST_PRECISION
        effects = sums(index, steps, count) / precisions
        return FineClasses(effects=effects, precisions=precisions, rows=sums(index, self._counted, count))

    def update(self, place: int, effects: Floats) -> None:
        self._move_to(self.margins + effects - (self._centred(place) if place in self.effects else 0))
        self.effects[place] = effects

    def _centred(self, place: int) -> Floats:
        return np.asarray(self.effects[place] - self._curvature @ self.effects[place] / self._curvature.sum())

    def _move_to(self, margins: Floats) -> None:
        self.margins, chance = margins, sigmoid(margins)
        self._curvature = self._weights * np.maximum(chance * (1 - chance), _LEAST_CURVATURE)
        self._residuals = self._weights * (self._targets - chance)


def _overall(good: Floats, total: Floats) -> float:
    """The share of good outcomes, kept from 0 and 1."""
    return float((good.sum() + 0.5) / (total.sum() + 1))


def _categories(bins: Bins, classes: FineClasses, signs: Ints, good: Floats, total: Floats) -> BinnedCategories:
    """The arrays are over the classes: their signs, and the weight of their good outcomes and of all."""
    bin_of_class = np.array(bins.slot_bins)
    evidence = _weights_of_evidence(sums(bin_of_class, good, bins.count), sums(bin_of_class, total, bins.count))
    merged = classes.merged(bin_of_class)
    slope, precision = merged.slope(evidence)
    departure = classes.chi_square(bin_of_class) - slope**2 * precision
    return BinnedCategories(
        bins=bins,
        evidence=evidence,
        signs=np.bincount(bin_of_class, signs).astype(np.int64),
        smooth=departure <= chdtri(max(np.count_nonzero(merged.rows) - 2, 1), _CLEAR_DEPARTURE),
    )


def _weights_of_evidence(good: Floats, total: Floats) -> Floats:
    """They follow the very outcomes that their coefficient is fitted to, which would so be near 1 even for noise. Hence
    they are scaled until the ridge shrinks them as James and Stein would: by the part of their spread that is noise."""
    overall = _overall(good, total)
    evidence = logit((good + _PRIOR_ROWS * overall) / (total + _PRIOR_ROWS)) - logit(overall)
    chi_square = max(float(overall * (1 - overall) * (total + _PRIOR_ROWS) @ evidence**2), 1.0)
    degrees = max(float(np.count_nonzero(total)) - 3, _LEAST_DEGREES)
    return np.asarray(evidence * np.sqrt(RIDGE * max(1 - degrees / chi_square, _LEAST_RELIABILITY) / degrees))


def _shrunk_effects(column: BinnedColumn, bins: FineClasses) -> Floats:
    """The ridge fit of the column's coefficients to its bins' effects."""
    coding, _ = column.coding(bins.rows / bins.rows.sum())
    weighted = coding.T * bins.precisions
    information = weighted @ coding + RIDGE * np.eye(len(weighted))
    return np.asarray(coding @ np.linalg.solve(information, weighted @ bins.effects))
