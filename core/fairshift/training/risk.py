"""Fitting the risk map: the chance of a bad outcome at each margin, among all applicants as far as they are known."""

from dataclasses import replace

import numpy as np
from scipy import optimize

from fairshift.evidence.evidence import Evidence
from fairshift.evidence.pooling import imputed
from fairshift.numerics.arrays import Floats, at_most
from fairshift.numerics.calibration import BrokenLine, calibrate
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.logistic import choose_ridge, fit_logistic, sigmoid
from fairshift.policy.predictors import LinearPredictor
from fairshift.policy.risk import RiskMap
from fairshift.report import Basis, RiskSummary
from fairshift.reporting.lending import about_horizon, risk_assumption
from fairshift.training.plan import Plan
from fairshift.training.predictions import SolvedPlan

# Enough to follow the bend that fairness puts into the score, and few enough to read in an exported query.
_MOST_PIECES = 8
# In log-odds. Where bad outcomes are few, their doubly robust share can fall to 0 by chance.
_MOST_SHIFT = 1.0
# More rows would move a risk by less than a twentieth.
_ROWS_TO_FIT = 100_000


def fit_risk(solved: SolvedPlan) -> RiskMap:
    """On the rows of the loss: every applicant where outcomes were inferred, else the weighted training rows."""
    plan, everyone, held = (
        solved.plan,
        solved.on_applicants.risk_margins,
        solved.solution.result.leave_one_out.margins(),
    )
    in_loss = everyone if plan.outcomes else solved.on_loans.risk_margins
    labels, changes = plan.problem.train.labels, held.scale * (held.unseen - held.seen)
    line = calibrate(in_loss, labels, plan.problem.row_weights, changes, _MOST_PIECES)
    basis, weights = _basis(plan), plan.applicant_weights
    if basis == "reweighted" and plan.data.population is not None:
        shift = _shift(line(everyone), weights, plan.good_share())
        line = replace(line, log_odds=line.log_odds + shift)
    summary = RiskSummary(
        basis=basis,
        declined_odds=plan.outcomes.odds if plan.outcomes else 1.0 if basis == "reweighted" else None,
        horizon=plan.data.spec.horizon,
        mean=float(np.average(sigmoid(-line(everyone)), weights=weights)),
        assumption=risk_assumption(plan.data, basis) + about_horizon(plan.data),
    )
    # The old policy's loans are the safer ones at any margin, by as much as the old score tells and fairness set aside.
    # Where the model reads that score, its risks can say so.
    reads_old_score = plan.data.spec.incumbent_score in plan.data.encoder.names
    correction = (
        _correction(plan, plan.problem.train, line(in_loss), plan.problem.row_weights) if reads_old_score else None
    )
    return _risk_map(line, summary, correction)


def fit_look_alike_risk(solved: SolvedPlan, risk: RiskMap) -> RiskMap | None:
    """On the old policy's own loans, as they are. None where the model's risks are those already."""
    if risk.summary.basis == "training_only":
        return None
    loans, margins = solved.plan.data.train, solved.on_loans.risk_margins
    weights = loans.relative_weights if loans.by_lot is None else loans.relative_weights * ~loans.by_lot
    if (held := solved.model_margins.held_out) is None or not weights.any():
        return None
    line = calibrate(margins, loans.labels, weights, held.scale * (held.unseen - held.seen), _MOST_PIECES)
    # A running book will be backtested by band and by group, which the margin alone would get right only on the whole.
    data = solved.plan.data
    correction = _correction(solved.plan, imputed(loans, data.encoder), line(margins), weights) if data.book else None
    return _risk_map(line, risk.summary, correction)


def _risk_map(line: BrokenLine, summary: RiskSummary, correction: LinearPredictor | None) -> RiskMap:
    return RiskMap(
        margins=line.knots.tolist(), log_odds=(-line.log_odds).tolist(), summary=summary, correction=correction
    )


def _correction(plan: Plan, rows: Evidence, log_odds: Floats, weights: Floats) -> LinearPredictor:
    """A logistic regression of going bad on the inputs, on top of the `log_odds` of a good outcome."""
    some = at_most(np.arange(len(rows)), _ROWS_TO_FIT, np.random.default_rng(plan.data.spec.seed))
    matrix, labels, weights = rows.rows.take(some).matrix, rows.labels[some], weights[some]
    ridge = choose_ridge(DesignMatrix.of_filled(matrix), labels, weights)
    fit = fit_logistic(matrix, 1 - labels, ridge, weights, -log_odds[some])
    return LinearPredictor.of(np.append(*fit))


def _shift(log_odds: Floats, weights: Floats, share: float) -> float:
    """What to add to the log-odds for their chances to average `share`."""
    found = optimize.minimize_scalar(
        lambda shift: (np.average(sigmoid(log_odds + shift), weights=weights) - share) ** 2,
        bounds=(-_MOST_SHIFT, _MOST_SHIFT),
    )
    return float(found.x)


def _basis(plan: Plan) -> Basis:
    if plan.outcomes:
        return "random_approvals" if plan.outcomes.by_lot.any() else "assumed"
    return "reweighted" if plan.cells.error else "training_only"
