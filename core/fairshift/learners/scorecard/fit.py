"""Fitting a scorecard, and putting its points on the lender's scale."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fairshift.learners.base import Solution
from fairshift.learners.scorecard.binning import Binner
from fairshift.learners.scorecard.column import BinnedColumn
from fairshift.learners.scorecard.design import BinLayout
from fairshift.learners.scorecard.rounding import RandomisedRounding, WholePoints, break_ties
from fairshift.learners.scorecard.solving import solve_bins
from fairshift.numerics.arrays import TIE, Floats, cut_for_rate, sums
from fairshift.numerics.calibration import calibrate
from fairshift.policy.scorecard import ColumnPoints, Scorecard
from fairshift.solver.optimism import BINNING_SHARE, HalfSampleFits
from fairshift.solver.problem import LearningProblem, RowValues

# In log-odds. On its true scale a model that hardly ranks would give everyone the same points, and so could not be cut
# at an approval rate.
_LEAST_SPREAD = 0.2


def fit_scorecard(problem: LearningProblem, warm: Solution | None = None) -> Solution:
    """The bins depend on the problem, so a neighbour's coefficients are of no use."""
    assert problem.encoder is not None
    targets, weights, usual = problem.targets, problem.row_weights * problem.costs, 0.0
    if problem.hurdle is not None:  # the bins are of the risk alone
        targets, weights, usual = problem.chances, problem.row_weights, problem.hurdle.usual
    binner = Binner(problem.encoder, problem.train.rows, problem.monotone, problem.held_shapes)
    binning = binner.fit(targets, weights)
    layout = BinLayout(binning.columns, problem.train.rows, problem.row_weights)

    def deciding(margins: Floats) -> Floats:
        return problem.deciding(RowValues(train=margins)).train

    def refit(seen: Floats) -> Floats:
        """One pass leans on its rows as much as two do."""
        return deciding(binner.fit(targets, weights * seen, passes=1).margins - usual)

    # The bins were chosen by these rows' outcomes, which the solver's own leave-one-out cannot undo.
    halves = HalfSampleFits(refit, problem, BINNING_SHARE)
    plain = deciding(binning.margins - usual)
    plain = plain - problem.cut_off(RowValues(train=plain))
    solved = solve_bins(problem, layout, partial(halves.on_scale_of, plain) if problem.may_refit else None)
    result, margins, scale = solved.result, solved.margins, problem.points
    # Fairness moves the cut-off, and the optimism that counts is that of the decisions at the delivered one.
    moved = plain - cut_for_rate(plain, np.ones(len(plain)), float((deciding(margins) > 0).mean()))
    held = halves.on_scale_of(moved) if problem.may_refit else result.leave_one_out.margins()
    result = replace(result, leave_one_out=replace(result.leave_one_out, margins=lambda: held))
    changes = held.scale * (held.unseen - held.seen)
    line = calibrate(margins, problem.train.labels, problem.row_weights, changes, most_pieces=1)
    points_per_log_odds = scale.pdo / math.log(2)
    slope = float(line.slopes[0])
    if problem.selection_rate is not None and np.ptp(margins) > TIE:
        slope = max(slope, _LEAST_SPREAD / float(margins.std()))
    points_per_margin = points_per_log_odds * slope
    cut_off = math.ceil(scale.base + points_per_log_odds * (line(np.zeros(1))[0] - math.log(scale.odds)))
    whole = RandomisedRounding(problem, solved).round(points_per_margin)
    layout, whole = break_ties(problem, (layout, whole), binner.fine, result.leave_one_out)
    scorecard = _stored(problem, layout, whole, cut_off, unit=1 / points_per_margin)
    return Solution(predictor=scorecard, result=replace(result, cut_off=0.0, feasible=result.feasible and whole.fair))


def _stored(problem: LearningProblem, layout: BinLayout, whole: WholePoints, cut_off: int, unit: float) -> Scorecard:
    """Each column's worst bin gets no points, and the base takes up the rest."""
    bad_shares = layout.totals(problem.row_weights * (1 - problem.train.labels)) / problem.row_weights.sum()
    by_column: list[list[Floats]] = [layout.by_column(each) for each in (whole.points, layout.shares, bad_shares)]
    columns = list(map(_column_points, layout.columns, *by_column))
    base = cut_off - whole.least + int(sum(points.min() for points in by_column[0]))
    return Scorecard(columns=columns, base=base, cut_off=cut_off, unit=unit)


def _column_points(column: BinnedColumn, points: Floats, shares: Floats, bad_shares: Floats) -> ColumnPoints:
    """Neighbouring ranges with equal points become one."""
    starts_a_bin = np.ones(len(points), bool)
    starts_a_bin[1 : column.ranges] = np.diff(points[: column.ranges]) != 0
    merged, bins = starts_a_bin.cumsum() - 1, column.bins
    shares, bad_shares = (sums(merged, each, merged[-1] + 1) for each in (shares, bad_shares))
    return ColumnPoints(
        start=bins.start,
        slot_bins=merged[bins.slot_bins].tolist(),
        edges=[edge for edge, kept in zip(bins.edges, starts_a_bin[1:], strict=False) if kept],
        center=bins.center,
        scale=bins.scale,
        points=(points - points.min())[starts_a_bin].astype(int).tolist(),
        shares=np.clip(shares, 0, 1).tolist(),
        bad_rates=[min(bad / share, 1.0) if share else None for bad, share in zip(bad_shares, shares, strict=True)],
    )
