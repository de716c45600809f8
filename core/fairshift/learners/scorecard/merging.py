"""One column's bins: fine classes between round numbers that lie about evenly among its rows, then merged."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fairshift.features.column import Column
from fairshift.learners.scorecard.column import BinnedAmounts, LeftOut
from fairshift.learners.scorecard.segments import FineClasses
from fairshift.numerics.arrays import Bools, Floats, Ints
from fairshift.numerics.disclosure import LEAST_ROWS, ROUNDING_ERROR, roundest_day, roundest_number, well_apart
from fairshift.numerics.logistic import RIDGE
from fairshift.policy.scorecard import Bins

# One candidate for each hundredth of the rows. Closer ones would hardly fit better, and could not be as round.
_CANDIDATES = 100
# As many ranges as a credit committee will read for one column.
_MOST_BINS = 8
# The chi-square that a cut must bring. In one direction it is Akaike's 2. A shape that may turn can follow any noise,
# so each of its cuts must pass a test at about 1%, and the whole must beat the monotone shape by a test at 0.01%.
_PRICE, _TURNING_PRICE, _EVIDENCE_OF_A_TURN = 2.0, 7.0, 15.0
# A cut that was picked by the outcome brings about this much more by chance. Unless such cuts beat the trend by more,
# the column is taken to be smooth, and is cut where the trend alone would be.
_CHANCE_PRICE = 3.0
# Those cuts need no evidence of their own, so they are cheap. Even a column with no clear trend is cut as if it had
# this chi-square, which gives about five ranges: fairness may have a use for them, and equal ones are merged later.
_SMOOTH_PRICE, _LEAST_TREND = 0.1, 6.0


@dataclass(frozen=True, kw_only=True)
class _Shape:
    runs: Ints
    """Each class's range."""
    trend: Floats | None = None
    """Each class's place on the trend; None if the effect turns."""
    direction: int = 0
    clear_runs: Ints
    """`runs` with only the cuts at which the outcomes show a step."""


def candidate_edges(column: Column, standardised: Floats) -> list[float]:
    """In the column's own unit, rising."""
    distinct, counts = np.unique(standardised, return_counts=True)
    with np.errstate(over="ignore"):
        amounts = (distinct + ROUNDING_ERROR) * column.scale + column.center
    # A cut after each distinct amount but the last. Those with about the same share of rows below make one candidate.
    # It is the roundest number among `LEAST_ROWS` rows or more, so it is no row's own.
    windows = np.rint(counts.cumsum()[:-1] / max(len(standardised) / _CANDIDATES, LEAST_ROWS))
    _, firsts, lengths = np.unique(windows, return_index=True, return_counts=True)
    roundest = roundest_day if column.type == "date" else roundest_number
    spans = zip(amounts[firsts].tolist(), amounts[firsts + lengths].tolist(), strict=True)
    edges = np.array([roundest(low, high) for low, high in spans if 0 < high - low < math.inf])
    return list(well_apart(edges, np.repeat(amounts, counts)).tolist())


def own_bins(column: Column, start: int, edges: list[float]) -> Bins:
    """A bin for each range, and one for every other slot."""
    slot_bins = [0, *range(len(edges) + 1, len(edges) + column.width)]
    return Bins(start=start, slot_bins=slot_bins, edges=edges, center=column.center, scale=column.scale)


def left_out(column: Column, start: int) -> LeftOut:
    """With one bin for all its amounts or known categories."""
    if column.type != "category":
        return LeftOut(bins=own_bins(column, start, []))
    known = len(column.categories)
    return LeftOut(bins=Bins(start=start, slot_bins=[0] * known + ([1, 2] if known else [0, 1])))


def merge_ranges(
    column: Column, fine: Bins, classes: FineClasses, signs: Ints, least_rows: float, *, hold: bool
) -> tuple[BinnedAmounts, Ints]:
    """The column, and the bin of each class. `signs` are those that `monotone` gives its slots.

    With `hold` the column keeps whichever shape it is found to have, even if that is monotone after all."""
    ranges = classes.take(np.arange(len(fine.edges) + 1))
    whole, direction = np.zeros(1, np.int64), int(signs[0])
    shape = _shape_of(ranges, direction, least_rows) if fine.edges else _Shape(runs=whole, clear_runs=whole)
    runs = shape.runs
    bins = own_bins(column, fine.start, [fine.edges[place] for place in np.flatnonzero(np.diff(runs))])
    clear = np.diff(shape.clear_runs)[np.diff(runs) > 0] > 0
    if shape.trend is None or not bins.edges:
        binned = BinnedAmounts(bins=bins, steps=np.where(np.diff(ranges.merged(runs).effects) > 0, 1, -1), clear=clear)
    else:
        binned = BinnedAmounts(
            bins=bins,
            steps=np.full(len(bins.edges), shape.direction),
            trend=replace(ranges, effects=shape.trend).merged(runs).effects,
            direction=shape.direction if hold else direction,
            clear=clear,
        )
    return replace(binned, apart=signs[1:]), np.append(runs, bins.slot_bins[1:])


def _shape_of(ranges: FineClasses, direction: int, least_rows: float) -> _Shape:
    """Smooth, stepped in one direction, or turning: the simplest that the outcomes do not clearly speak against."""

    def best_runs(classes: FineClasses, price: float) -> Ints:
        return classes.best_runs(most=_MOST_BINS, least_rows=least_rows, price=price)

    trend = ranges.normal_scores()
    slope, precision = ranges.slope(trend)
    trend_fit, may_turn, direction = slope**2 * precision, not direction, direction or (1 if slope > 0 else -1)
    pooled = ranges.monotone_runs(direction)
    stepped = best_runs(ranges.merged(pooled), _PRICE)[pooled]
    stepped_fit = ranges.chi_square(stepped) - _PRICE * stepped[-1]
    if may_turn:
        turning = best_runs(ranges, _TURNING_PRICE)
        turning_fit = ranges.chi_square(turning) - _TURNING_PRICE * turning[-1]
        if turning_fit > max(stepped_fit, trend_fit) + _EVIDENCE_OF_A_TURN:
            return _Shape(runs=turning, clear_runs=turning)
    if stepped_fit - _CHANCE_PRICE * stepped[-1] <= trend_fit:
        stepped = np.zeros_like(stepped)
    # A stepped column is cut along its trend too. With its clear steps alone it might keep two ranges, and leave
    # fairness no way to lean on it.
    along_trend = replace(ranges, effects=trend * np.sqrt(max(trend_fit, _LEAST_TREND) / precision))
    runs = along_trend.best_runs(most=_MOST_BINS, least_rows=least_rows, price=_SMOOTH_PRICE, within=stepped)
    return _Shape(runs=runs, clear_runs=stepped, trend=trend, direction=direction)


def merge_categories(column: Column, classes: FineClasses, held: Bools, least_rows: float) -> Ints:
    """The bin of each class. A common or `held` category keeps its own; rare ones join others of like effect."""
    known, labels = len(column.categories), np.arange(len(classes.rows))
    is_rare = (classes.rows[:known] < least_rows) & ~held[:known]
    rare, common = np.flatnonzero(is_rare), np.flatnonzero(~is_rare)
    if len(rare):
        # Empirical Bayes: a rare category's effect is believed as far as such effects spread beyond their noise.
        effects, precisions = classes.effects[rare], classes.precisions[rare]
        mean = np.average(effects, weights=precisions)
        variance = max(precisions @ (effects - mean) ** 2 - len(rare), 0) / precisions.sum()
        believed = (effects - mean) * variance * precisions / (1 + variance * precisions)
        order = np.argsort(believed, kind="stable")
        ranked = replace(classes.take(rare[order]), effects=believed[order])
        runs = ranked.best_runs(most=_MOST_BINS, least_rows=least_rows, price=_PRICE)
        labels[rare[order]] = rare[order][np.searchsorted(runs, runs)]
        if ranked.rows.sum() < least_rows and len(common):
            # Too few even together: they join the common category that is nearest in effect.
            shrunk = mean * precisions.sum() / (precisions.sum() + RIDGE)
            labels[rare] = common[np.abs(classes.effects[common] - shrunk).argmin()]
    return np.unique(labels, return_inverse=True)[1]
