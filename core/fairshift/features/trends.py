"""The direction that the training rows' outcomes give each input.

The *adjusted* direction, with the other inputs held, comes from a plain logistic regression and a Wald test of each
column. The *raw* one is that of the column by itself. A learner that can follow a curve is compared with a regression
on the numbers' ranks, which a long tail cannot lead, and a number whose effect clearly turns has no direction for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.special import ndtr, ndtri

from fairshift.features.column import Column
from fairshift.features.encoder import Encoder
from fairshift.features.rows import EncodedRows
from fairshift.features.strata import bin_edges
from fairshift.numerics.arrays import TIE, Bools, Floats, Ints, at_most, divide, sums
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.logistic import LogisticLoss, sigmoid
from fairshift.spec import Spec

# Sampling by outcome leaves a logistic regression's slopes as they are. This many rows of each outcome show an effect
# of 0.05 in the log-odds for a standard deviation, and a smaller one is not worth holding.
_ROWS_PER_OUTCOME = 10_000
# Of the directions that are called clear, this share is expected to be chance (Benjamini and Hochberg).
_FALSE_DISCOVERY_RATE = 0.01
# A raw direction, or that of a blank or a code, is clear at the same level.
_CLEAR_ERRORS = -ndtri(_FALSE_DISCOVERY_RATE / 2)
# A category with fewer rows is no fit subject for a normal approximation.
_LEAST_ROWS = 30
# An effect turns if it both rises and falls, beyond this many standard errors, by this share of its whole range.
_TURN_ERRORS, _TURN_SHARE = 2.0, 1 / 3


@dataclass(frozen=True, kw_only=True)
class Shape:
    first_sign: int
    """1 if the effect rises up to the first turn, −1 if it falls."""
    turns: tuple[float, ...]
    """Standardised amounts."""


@dataclass(frozen=True, kw_only=True)
class Trend:
    sign: int = 0
    """The adjusted direction: 1 if the outcomes are clearly better at higher values, −1 if clearly worse, else 0."""
    raw_sign: int = 0
    """The raw direction of a number or a flag, however slight."""
    shape: Shape | None = None
    """Given for a number whose effect clearly both rises and falls, and so has neither direction."""
    apart: tuple[int, ...] = ()
    """For a number's blank, each code and each word: its direction against the amounts, adjusted or else raw. A blank
    or a code often says "never", as in the months since a bankruptcy."""
    slots: tuple[int, int] | None = None
    """For a category, the two values that are compared: the first takes the part of the higher."""
    clear_pairs: tuple[tuple[int, int], ...] = ()
    """For a category of many values, each two slots of which the first has clearly better outcomes: adjusted, or
    raw where the adjusted ones do not clearly differ."""

    @property
    def direction(self) -> int:
        """What `monotone: "auto"` holds."""
        return self.sign or self.raw_sign


def find_trends(
    encoder: Encoder,
    rows: EncodedRows,
    labels: Floats,
    weights: Floats | None,
    *,
    curved: bool,
    among_all: Floats | None,
) -> list[Trend]:
    """One for each input. `curved` is for a learner that can follow a curve. `among_all` are the `raw_statistics` of
    all applicants, which settle what the loans leave open: few of those have a bankruptcy, and the few were chosen.
    """
    raw = raw_statistics(encoder, rows, labels, weights)
    if among_all is not None:
        raw = np.where(np.abs(raw) > _CLEAR_ERRORS, raw, among_all)
    raw_signs = np.sign(raw).astype(int).tolist()
    rows, labels, weights = _case_control_sample(rows, labels, weights)
    fit = _Regression.fit(_ranked(encoder, rows) if curved else rows, labels, weights)
    counts, trends, p_values = np.bincount(rows.slots.ravel(), minlength=rows.width), [], []
    for column, start in zip(encoder.columns, encoder.starts, strict=True):
        raw_sign = raw_signs[start]
        if column.type == "category":
            trend, p_value = fit.compare_categories(start, counts[start : start + _values_compared(column)])
            # The raw sign is that of the first category against the second.
            raw_sign *= 1 if trend.slots == (start, start + 1) else -1
        else:
            slots = np.arange(start, start + column.width)
            z = divide(fit.coefficients[slots], np.sqrt(np.abs(fit.covariance(slots).diagonal())))
            apart = np.where(np.abs(z) > _CLEAR_ERRORS, np.sign(z), np.sign(raw[slots]))[1:].astype(int)
            trend, p_value = Trend(sign=int(np.sign(z[0])), apart=tuple(apart.tolist())), 2 * ndtr(-abs(z[0]))
        trends.append(replace(trend, raw_sign=raw_sign))
        p_values.append(p_value)
    ordered = np.sort(p_values)
    level = ordered[ordered <= _FALSE_DISCOVERY_RATE * np.arange(1, len(ordered) + 1) / len(ordered)].max(initial=-1)
    for place, (column, start) in enumerate(zip(encoder.columns, encoder.starts, strict=True)):
        if curved and column.type != "category" and (shape := fit.shape(place, start, rows.values[:, place])):
            trends[place] = Trend(shape=shape, apart=trends[place].apart)
        elif p_values[place] > level:
            trends[place] = replace(trends[place], sign=0)
    return trends


def held_signs(encoder: Encoder, spec: Spec, trends: Sequence[Trend]) -> Ints:
    """For each slot: 1 if `monotone` lets the margin only rise with it, −1 if only fall, else 0. A margin that rises
    with one category and falls with another keeps the two in order."""
    signs, named, freed = np.zeros(encoder.width, np.int64), spec.directions, set(spec.freed)
    for name, start, trend in zip(encoder.names, encoder.starts, trends, strict=True):
        if spec.holds_unnamed and name not in freed:
            if trend.slots is None:
                signs[start : start + 1 + len(trend.apart)] = trend.direction, *trend.apart
            else:
                signs[list(trend.slots)] = trend.direction, -trend.direction
        if name in named:
            signs[start] = 1 if named[name] == "increasing" else -1
    return signs


def held_shapes(encoder: Encoder, spec: Spec, trends: Sequence[Trend]) -> dict[int, Shape]:
    """By their places: the shapes that `monotone` holds, for the columns that have one and no direction."""
    named = {*spec.directions, *spec.freed}
    own = enumerate(zip(encoder.names, trends, strict=True))
    return {place: each.shape for place, (name, each) in own if each.shape and spec.holds_unnamed and name not in named}


def monotone_places(encoder: Encoder, signs: Ints) -> list[int]:
    """The number and date columns that `held_signs` holds to a direction."""
    columns = enumerate(zip(encoder.columns, encoder.starts, strict=True))
    return [place for place, (column, start) in columns if column.type != "category" and signs[start]]


def raw_statistics(encoder: Encoder, rows: EncodedRows, labels: Floats, weights: Floats | None) -> Floats:
    """For each slot, in standard errors: the labels' correlation with a number's rank, with its blank, a code or a word
    against its amounts, or with the first of a flag's two values against the second. 0 for any other."""
    found, weights = np.zeros(encoder.width), np.ones(len(rows)) if weights is None else weights

    def statistic(scores: Floats, counted: Bools) -> float:
        if not counted.any() or not np.ptp(scores):
            return 0.0
        own = weights[counted]
        x, y = (each - np.average(each, weights=own) for each in (scores, labels[counted]))
        return float((own * x) @ y / (np.linalg.norm(own * x) * np.sqrt(np.average(y**2, weights=own)) + TIE))

    for column, start, slots, values in zip(encoder.columns, encoder.starts, rows.slots.T, rows.values.T, strict=True):
        first = slots == start
        if column.type != "category":
            found[start] = statistic(_ranks(values[first]), first)
            for slot in np.flatnonzero(~encoder.untrained[start + 1 : start + column.width]) + start + 1:
                found[slot] = statistic(1.0 * (slots == slot)[both := first | (slots == slot)], both)
        elif _values_compared(column) == 2:
            found[start] = statistic(1.0 * first[both := slots <= start + 1], both)
    return found


def _case_control_sample(
    rows: EncodedRows, labels: Floats, weights: Floats | None
) -> tuple[EncodedRows, Floats, Floats | None]:
    """Some rows of each outcome. A label between 0 and 1 is part of a row of each, and each part is drawn by itself."""
    rng, parts = np.random.default_rng(0), np.zeros((2, len(rows)))
    for part, shares in zip(parts, (1 - labels, labels), strict=True):
        drawn = at_most(np.flatnonzero(shares), _ROWS_PER_OUTCOME, rng)
        part[drawn] = shares[drawn]
    some = np.flatnonzero(parts.any(0))
    kept = parts[:, some].sum(0)
    own = kept if weights is None else kept * weights[some] / weights[some].mean()
    return rows.take(some), parts[1, some] / kept, None if weights is None and np.allclose(kept, 1) else own


def _values_compared(column: Column) -> int:
    """A category's values, with the blank beside a single one: a box that is ticked or left empty is a flag."""
    return 2 if len(column.categories) == 1 and column.has_missing else len(column.categories)


def _ranks(values: Floats) -> Floats:
    """Centred, and equal for ties."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2 - counts.sum() / 2)[index])


def _ranked(encoder: Encoder, rows: EncodedRows) -> EncodedRows:
    """The rows with each amount replaced by its standardised rank."""
    by_column, in_first_slot = rows.values.T.copy(), (rows.slots == encoder.starts).T.copy()
    for column, values, amounts in zip(encoder.columns, by_column, in_first_slot, strict=True):
        if column.type != "category" and amounts.any():
            ranks = _ranks(values[amounts])
            values[amounts] = ranks / (ranks.std() or 1.0)
    return replace(rows, values=by_column.T.copy())


@dataclass(frozen=True, kw_only=True)
class _Regression:
    rows: EncodedRows
    coefficients: Floats
    good_shares: Floats
    sizes: Floats
    """For a category's slot, among the rows that have that value: the share of good outcomes, and Kish's size."""
    places: Ints
    """Each slot's place in `inverse`, which leaves out the slots that no row fills."""
    inverse: Floats
    spread: Floats
    """The covariance is inverse·spread: the sandwich, which holds under a ridge and under sampling weights."""
    residuals: Floats
    curvatures: Floats
    variances: Floats
    """Each row's part in the loss's gradient, in its curvature, and in the gradient's variance."""

    @classmethod
    def fit(cls, rows: EncodedRows, labels: Floats, weights: Floats | None) -> "_Regression":
        filled = np.bincount(rows.slots.ravel(), minlength=rows.width) > 0
        places = np.maximum(filled.cumsum() - 1, 0)
        design = DesignMatrix(rows.matrix, np.flatnonzero(filled))
        counted = np.ones(len(rows)) if weights is None else weights
        loss = LogisticLoss(design=design, labels=labels, weights=counted)
        theta, ridges = loss.minimise(), loss.ridges * design.rows
        chances = sigmoid(design @ theta)
        residuals, curvatures = counted * (labels - chances), counted * chances * (1 - chances)
        # A label between 0 and 1 counts as no surer than the outcome that it stands for.
        variances = curvatures if weights is None else residuals**2 + counted**2 * labels * (1 - labels)
        information, totals = design.gram(curvatures), rows.matrix.T @ counted
        inverse = linalg.inv(information + np.diag(ridges))
        # The quick fit stops within a standard error or so of the optimum, and one Newton step goes the rest.
        step = inverse @ (design.transpose_times(residuals) - ridges * theta)
        return cls(
            rows=rows,
            coefficients=(theta + step)[places] * filled,
            good_shares=divide(rows.matrix.T @ (labels * counted), totals),
            sizes=divide(totals**2, rows.matrix.T @ counted**2),
            places=places,
            inverse=inverse,
            spread=(information if weights is None else design.gram(variances)) @ inverse,
            residuals=residuals - curvatures * (design @ step),
            curvatures=curvatures,
            variances=variances,
        )

    def covariance(self, slots: list[int] | Ints) -> Floats:
        places = self.places[slots]
        return np.asarray(self.inverse[places] @ self.spread[:, places])

    def compare_categories(self, start: int, counts: Ints) -> tuple[Trend, float]:
        """The two categories whose outcomes differ most clearly, the better first, and a p-value that allows for the
        choice. Without two that are large enough, the two commonest."""
        slots = start + np.flatnonzero(counts >= _LEAST_ROWS)
        if len(slots) < 2:
            return Trend(slots=(start, start + 1) if len(counts) > 1 else None), 1.0
        coefficients, rates, places = self.coefficients[slots], self.good_shares[slots], self.places[slots]
        sampling, posterior = (
            np.diag(each)[:, None] + np.diag(each) - 2 * each
            for each in (self.covariance(slots), self.inverse[np.ix_(places, places)])
        )
        # Where another column repeats this one, as a grade's number does its name, the ridge alone splits the effect
        # between them, and steadily. So an order that the raw outcomes contradict must be clear without its help.
        variances = np.where(rates[:, None] > rates, sampling, np.maximum(sampling, posterior))
        z = divide(coefficients[:, None] - coefficients, np.sqrt(np.maximum(variances, 0)))
        np.fill_diagonal(z, -np.inf)
        better, worse = np.unravel_index(z.argmax(), z.shape)
        pairs = len(slots) * (len(slots) - 1)
        pooled = np.clip(np.average(rates, weights=self.sizes[slots]), TIE, 1 - TIE)
        noise = pooled * (1 - pooled) / self.sizes[slots]
        raw_z, clear = (rates[:, None] - rates) / np.sqrt(noise[:, None] + noise), -ndtri(_FALSE_DISCOVERY_RATE / pairs)
        is_clear = ((z > clear) | ((raw_z > clear) & (z >= -clear))) & (len(counts) > 2)
        trend = Trend(
            sign=1,
            slots=(int(slots[better]), int(slots[worse])),
            clear_pairs=tuple(map(tuple, slots[np.argwhere(is_clear)].tolist())),
        )
        return trend, min(float(pairs * ndtr(-z.max())), 1.0)

    def shape(self, place: int, start: int, standardised: Floats) -> Shape | None:
        """Where a number's partial residuals, by decile, clearly turn; None if they do not."""
        amounts, slope = self.rows.slots[:, place] == start, self.coefficients[start]
        if not len(values := self.rows.values[amounts, place]):
            return None
        edges = bin_edges(values)
        bins, curvatures = np.searchsorted(edges, values, side="right"), self.curvatures[amounts]
        parts = curvatures, curvatures * slope * values + self.residuals[amounts], self.variances[amounts]
        precisions, totals, variances = (sums(bins, part, len(edges) + 1) for part in parts)
        levels, noise = divide(totals, precisions), divide(variances, precisions**2, np.inf)
        least = _TURN_SHARE * np.ptp(levels[np.isfinite(noise)])
        # Each leg ends at its furthest decile, once a later one has clearly gone back from that.
        signs, ends, furthest = [0], list[int](), {1: 0, -1: 0}
        for decile in np.flatnonzero(np.isfinite(noise)).tolist():
            for sign, end in furthest.items():
                back = sign * (levels[end] - levels[decile])
                if back < 0 or not np.isfinite(noise[end]):
                    furthest[sign] = decile
                elif signs[-1] != -sign and back - _TURN_ERRORS * np.sqrt(noise[end] + noise[decile]) > least:
                    signs, ends, furthest[-sign] = [*signs, -sign], [*ends, end], decile
        turns = tuple(float(np.median(standardised[amounts][bins == end])) for end in ends[1:])
        return Shape(first_sign=signs[1], turns=turns) if turns else None
