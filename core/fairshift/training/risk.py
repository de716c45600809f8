"""Fitting the risk map: the chance of a bad outcome at each margin, among all applicants as far as they are known."""

from dataclasses import replace

import numpy as np
from scipy import optimize

from fairshift.numerics.arrays import Floats
from fairshift.numerics.calibration import calibrate
from fairshift.numerics.logistic import sigmoid
from fairshift.policy.risk import RiskMap
from fairshift.report import Basis, RiskSummary
from fairshift.reporting.lending import risk_assumption
from fairshift.training.plan import Plan
from fairshift.training.predictions import SolvedPlan

# Enough to follow the bend that fairness puts into the score, and few enough to read in an exported query.
_MOST_PIECES = 8
# In log-odds. Where bad outcomes are few, their doubly robust share can fall to 0 by chance.
_MOST_SHIFT = 1.0


def fit_risk(solved: SolvedPlan) -> RiskMap:
    """On the rows of the loss: every applicant where outcomes were inferred, else the weighted training rows."""
    plan, margins, held = solved.plan, solved.model_margins, solved.solution.result.leave_one_out.margins()
    line = calibrate(
        margins.population if plan.outcomes else margins.train,
        plan.problem.train.labels,
        plan.problem.row_weights,
        held.scale * (held.unseen - held.seen),
        _MOST_PIECES,
    )
    basis, weights = _basis(plan), plan.applicant_weights
    if basis == "reweighted" and plan.data.population is not None:
        shift = _shift(line(margins.population), weights, plan.good_share())
        line = replace(line, log_odds=line.log_odds + shift)
    summary = RiskSummary(
        basis=basis,
        declined_odds=plan.outcomes.odds if plan.outcomes else 1.0 if basis == "reweighted" else None,
        mean=float(np.average(sigmoid(-line(margins.population)), weights=weights)),
        assumption=risk_assumption(plan.data, basis),
    )
    return RiskMap(margins=line.knots.tolist(), log_odds=(-line.log_odds).tolist(), summary=summary)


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
