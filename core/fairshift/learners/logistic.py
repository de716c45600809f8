"""Logistic regression: the solver's linear model on the encoded columns themselves."""

import numpy as np

from fairshift.learners.base import Solution
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.ridge import choose_ridge
from fairshift.policy.predictors import LinearPredictor
from fairshift.solver.objective import LinearModel
from fairshift.solver.problem import LearningProblem
from fairshift.solver.solve import solve

# On standardised numbers and one-hot categories. It keeps a rare category from being moved far for fairness alone.
# A wide table gets more.
_RIDGE = 3.0


def linear_model(problem: LearningProblem) -> LinearModel:
    """Its coefficients are those of the trained slots."""
    rows, population, labels = problem.train.rows, problem.read_population, problem.train.labels
    slots = np.arange(rows.width) if problem.encoder is None else np.flatnonzero(~problem.encoder.untrained)
    design, costs = DesignMatrix(rows.matrix, slots), problem.error_costs.sum(0)
    # An inferred label has no noise, and would ask for too little shrinkage, so an outcome is drawn from it.
    outcomes = np.random.default_rng(problem.seed).random(len(labels)) < labels
    return LinearModel(
        train=design,
        population=None if population is None else DesignMatrix(population.rows.matrix, slots),
        targets=problem.error_costs[0] / costs,
        costs=costs,
        signs=problem.monotone[slots],
        centre=np.zeros(design.width),
        ridge=choose_ridge(design, outcomes, problem.row_weights * costs, _RIDGE),
    )


def fit_linear(problem: LearningProblem, warm: Solution | None = None) -> Solution:
    model = linear_model(problem)
    result = solve(problem, model, warm.result.theta if warm else model.centre)
    theta = np.append(model.train.coefficients(result.theta), result.theta[-1])
    return Solution(predictor=LinearPredictor.of(theta), result=result)
