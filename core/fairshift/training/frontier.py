"""What each step of fairness costs: refits over a range of limits, each started from the one before."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fairshift.evaluation.certificate import largest_rho, tally
from fairshift.evaluation.verdict import is_near_constant, selection_rate
from fairshift.fairness.constraint import FairnessConstraint
from fairshift.fairness.measures import WorstCaseMeasure
from fairshift.report import FrontierPoint, RhoFrontierPoint
from fairshift.training.plan import Plan
from fairshift.training.predictions import PredictionSets

_TOLERANCES = (0.2, 0.15, 0.1, 0.075, 0.05, 0.03, 0.02, 0.01)
_RATIO_TOLERANCES = (0.6, 0.5, 0.4, 0.3, 0.2, 0.15, 0.1, 0.05)
_RADII = (0.0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6)


def frontier(chosen: PredictionSets) -> list[FrontierPoint]:
    data, goal, cells = chosen.data, chosen.plan.goal, chosen.plan.problem.cells
    limits = sorted(
        {goal.limit, *(_RATIO_TOLERANCES if goal.measure.criterion.is_ratio else _TOLERANCES)}, reverse=True
    )
    points = []
    for blocks in _refits(chosen, [goal if limit == goal.limit else replace(goal, limit=limit) for limit in limits]):
        own = tally(data, cells, cells.index, blocks.train.decisions)
        points.append(
            FrontierPoint(
                tolerance=blocks.plan.goal.limit,
                disparity=blocks.evidence().outcome.compare(goal.measure).disparity(),
                largest_certified_rho=largest_rho(own, data.spec.tolerance, shared=cells.shared),
                **_summary(blocks),
            )
        )
    return points[::-1]


def rho_frontier(chosen: PredictionSets) -> list[RhoFrontierPoint]:
    spec, goal, cells = chosen.data.spec, chosen.plan.goal, chosen.plan.problem.cells
    radii = sorted({spec.rho, *_RADII})
    goals = [
        goal
        if rho == spec.rho and isinstance(goal.measure, WorstCaseMeasure)
        else FairnessConstraint(
            WorstCaseMeasure(goal.measure, cells.index, rho, shared=cells.shared), goal.limit, spec.confidence
        )
        for rho in radii
    ]
    return [
        RhoFrontierPoint(rho=rho, **_summary(blocks)) for rho, blocks in zip(radii, _refits(chosen, goals), strict=True)
    ]


def _refits(chosen: PredictionSets, goals: list[FairnessConstraint]) -> Iterator[PredictionSets]:
    blocks, learner = chosen, type(chosen.solution.scorer)
    for goal in goals:
        plan = Plan(replace(chosen.plan.problem, goal=goal), goal, chosen.plan.basis)
        same = goal is chosen.plan.goal
        blocks = chosen if same else PredictionSets(chosen.data, plan, learner.fit(plan.problem, blocks.solution))
        yield blocks


def _summary(blocks: PredictionSets) -> dict[str, Any]:
    rate, correct = selection_rate(blocks.best_known), blocks.train.decisions == blocks.data.train.labels
    return {
        "accuracy": float(np.average(correct, weights=blocks.plan.problem.cells.row_weights)),
        "selection_rate": rate,
        "feasible": blocks.solution.fit.feasible,
        "near_constant": is_near_constant(rate),
    }
