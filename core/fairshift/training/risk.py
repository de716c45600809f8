"""Fitting the risk map: the chance of a bad outcome at each margin, among all applicants as far as they are known."""

import numpy as np

from fairshift.evaluation.sentences.risk import risk_assumption
from fairshift.model.risk import RiskMap
from fairshift.numerics.calibration import calibrate
from fairshift.numerics.logistic import sigmoid
from fairshift.report.deployment import RiskBasis, RiskSummary
from fairshift.training.plan import Plan
from fairshift.training.predictions import SolvedPlan

# Enough to follow the bend that fairness puts into the score, and few enough to read in an exported query.
_MOST_PIECES = 8


def fit_risk(solved: SolvedPlan) -> RiskMap:
    """On the rows of the loss: every applicant where outcomes were inferred, else the weighted training rows."""
    plan, margins, held = solved.plan, solved.model_margins(), solved.solution.result.leave_one_out.margins()
    line = calibrate(
        margins.population if plan.outcomes else margins.train,
        plan.problem.train.labels,
        plan.problem.row_weights,
        held.scale * (held.unseen - held.seen),
        _MOST_PIECES,
    )
    basis = _basis(plan)
    summary = RiskSummary(
        basis=basis,
        declined_odds=plan.outcomes.odds if plan.outcomes else 1.0 if basis == "reweighted" else None,
        mean=float(np.average(sigmoid(-line(margins.population)), weights=solved.best_known.weights)),
        assumption=risk_assumption(plan.data, basis),
    )
    return RiskMap(margins=line.knots.tolist(), log_odds=(-line.log_odds).tolist(), summary=summary)


def _basis(plan: Plan) -> RiskBasis:
    if plan.outcomes:
        return "random_approvals" if plan.outcomes.by_lot.any() else "assumed"
    return "reweighted" if plan.cells.error else "training_only"
