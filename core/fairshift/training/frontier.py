"""What each step of fairness costs: refits over a range of limits, each started from the delivered model."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fairshift.evaluation.certificate import Certifier
from fairshift.evaluation.verdict import is_near_constant
from fairshift.fairness.constraint import FairnessConstraint
from fairshift.fairness.worst_case import WorstCaseMeasure
from fairshift.report import FrontierPoint, RhoFrontierPoint
from fairshift.training.predictions import SolvedPlan
from fairshift.training.resources import side_by_side

# From about a plain model's gap down to what sampling error still lets one show, closer together where the cost rises.
_TOLERANCES = (0.2, 0.15, 0.1, 0.075, 0.05, 0.03, 0.02, 0.01)
_RATIO_TOLERANCES = (0.6, 0.5, 0.4, 0.3, 0.2, 0.15, 0.1, 0.05)
_RADII = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6)


def certifier(solved: SolvedPlan) -> Certifier:
    plan = solved.plan
    return Certifier(plan.data, plan.problem.train, plan.certified_cells(), solved.in_loss.decisions)


def frontier(chosen: SolvedPlan) -> list[FrontierPoint]:
    own = chosen.plan.constraint
    limits = sorted({own.limit, *(_RATIO_TOLERANCES if own.measure.criterion.is_ratio else _TOLERANCES)})

    def point(limit: float) -> FrontierPoint:
        solved = _refit(chosen, own if limit == own.limit else replace(own, limit=limit))
        return FrontierPoint(
            tolerance=solved.plan.constraint.limit,
            disparity=own.measure.compare(solved.judged.decisions).as_reported().disparity(),
            largest_certified_rho=certifier(solved).largest_rho(),
            **_summary(solved),
        )

    return list(side_by_side(partial(point, limit) for limit in limits))


def rho_frontier(chosen: SolvedPlan) -> list[RhoFrontierPoint]:
    own, cells, own_rho = chosen.plan.constraint, chosen.plan.cells, chosen.plan.data.spec.rho
    radii = sorted({own_rho, *_RADII})
    constraints = [
        own
        if rho == own_rho and isinstance(own.measure, WorstCaseMeasure)
        else replace(own, measure=WorstCaseMeasure(own.measure, cells.index, rho, shared=cells.shared), target="bound")
        for rho in radii
    ]

    def point(rho: float, constraint: FairnessConstraint) -> RhoFrontierPoint:
        return RhoFrontierPoint(rho=rho, **_summary(_refit(chosen, constraint)))

    return list(side_by_side(partial(point, *each) for each in zip(radii, constraints, strict=True)))


def _refit(chosen: SolvedPlan, constraint: FairnessConstraint) -> SolvedPlan:
    is_own = constraint is chosen.plan.constraint
    return chosen if is_own else SolvedPlan.solve(chosen.plan.with_constraint(constraint), chosen)


def _summary(solved: SolvedPlan) -> dict[str, Any]:
    problem, rate = solved.plan.problem, solved.best_known.selection_rate
    correct = np.where(solved.in_loss.decisions, problem.train.labels, 1 - problem.train.labels)
    return {
        "accuracy": float(np.average(correct, weights=problem.row_weights)),
        "selection_rate": rate,
        "feasible": solved.solution.result.feasible,
        "near_constant": is_near_constant(rate),
    }
