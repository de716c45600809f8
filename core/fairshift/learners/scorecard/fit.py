"""Fitting a scorecard, and putting its points on the lender's scale."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from fairshift.learners.base import Solution
from fairshift.learners.scorecard.binning import RIDGE, Binner
from fairshift.learners.scorecard.design import BinDesign, BinLayout
from fairshift.learners.scorecard.rounding import Rounder, WholePoints
from fairshift.model.predictors.scorecard import ColumnPoints, Scorecard
from fairshift.numerics.arrays import Floats
from fairshift.numerics.calibration import calibrate
from fairshift.solver.cost_sensitive import AdditiveTerms, WeightedLabels, refit_on_halves
from fairshift.solver.objective import LinearModel
from fairshift.solver.problem import HeldOutMargins, LearningProblem, RowValues
from fairshift.solver.solve import solve


def fit_scorecard(problem: LearningProblem, warm: Solution | None = None) -> Solution:
    """The bins depend on the problem, so a neighbour's coefficients are of no use."""
    assert problem.encoder is not None
    costs = problem.error_costs.sum(0)
    plain = WeightedLabels(weights=problem.row_weights * costs, targets=problem.error_costs[0] / costs)
    binner = Binner(problem.encoder, problem.train.rows, problem.monotone)
    binning = binner.fit(plain.targets, plain.weights)
    layout = BinLayout(binning.columns, problem.train.rows, problem.row_weights)
    train, read = BinDesign(layout.train, layout.coding), problem.read_population
    population = None if read is None else BinDesign(layout.indicators(read.rows), layout.coding)
    model = LinearModel(
        train=train,
        population=population,
        targets=plain.targets,
        costs=costs,
        signs=layout.signs,
        centre=np.zeros(train.width),
        ridge=RIDGE,
    )

    @cache
    def refits() -> HeldOutMargins:
        """The bins were chosen by these rows' outcomes, which the solver's own leave-one-out cannot undo."""
        from_cut_off = binning.margins - problem.cut_off(RowValues(train=binning.margins))
        return refit_on_halves(problem, lambda _: _Rebinning(binner), plain.scaled, from_cut_off)

    result = solve(problem, model, model.centre, refits if problem.may_refit else None)
    held, scale = result.leave_one_out.margins(), problem.points
    margins, changes = train @ result.theta - result.cut_off, held.scale * (held.unseen - held.seen)
    line = calibrate(margins, problem.train.labels, problem.row_weights, changes, most_pieces=1)
    points_per_log_odds = scale.pdo / math.log(2)
    points_per_margin = points_per_log_odds * float(line.slopes[0])
    cut_off = math.ceil(scale.base + points_per_log_odds * (line(np.zeros(1))[0] - math.log(scale.odds)))
    whole = Rounder(problem, layout, (train, population), result).round(points_per_margin)
    scorecard = _stored(problem, layout, whole, cut_off, unit=1 / points_per_margin)
    return Solution(predictor=scorecard, result=replace(result, cut_off=0.0, feasible=result.feasible and whole.fair))


class _Rebinning:
    """A plain scorecard, bins and all, as a learner of one step."""

    steps = 1
    own_group_share = 0.0

    def __init__(self, binner: Binner) -> None:
        self._binner = binner

    def step(self, labels: WeightedLabels, progress: float) -> RowValues:
        return RowValues(train=self._binner.fit(labels.targets, labels.weights).margins)

    def terms(self) -> AdditiveTerms:
        raise NotImplementedError("Only its margins are read.")


def _stored(problem: LearningProblem, layout: BinLayout, whole: WholePoints, cut_off: int, unit: float) -> Scorecard:
    """Each column's worst bin gets no points, and the base takes up the rest."""
    bad_rates = layout.means(1 - problem.train.labels, problem.row_weights)
    by_column: list[list[Floats]] = [layout.by_column(each) for each in (whole.points, layout.shares, bad_rates)]
    columns = [
        ColumnPoints(
            **column.bins.model_dump(),
            points=(points - points.min()).astype(int).tolist(),
            shares=np.clip(shares, 0, 1).tolist(),
            bad_rates=[None if math.isnan(rate) else rate for rate in np.clip(rates, 0, 1).tolist()],
        )
        for column, points, shares, rates in zip(layout.columns, *by_column, strict=True)
    ]
    base = cut_off - whole.least + int(sum(points.min() for points in by_column[0]))
    return Scorecard(columns=columns, base=base, cut_off=cut_off, unit=unit)
