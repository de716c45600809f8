"""Logistic regression: the solver's linear model on the encoded columns themselves."""

import numpy as np

from fairshift.learners.base import Solution
from fairshift.model.predictors.linear import LinearPredictor
from fairshift.numerics.design import DesignMatrix
from fairshift.solver.objective import LinearModel
from fairshift.solver.problem import LearningProblem
from fairshift.solver.solve import solve

# On standardised numbers and one-hot categories. It keeps a rare category from being moved far for fairness alone.
_RIDGE = 3.0


def linear_model(problem: LearningProblem) -> LinearModel:
    rows, population = problem.train.rows, problem.read_population
    costs = problem.error_costs.sum(0)
    return LinearModel(
        train=DesignMatrix(rows.matrix),
        population=None if population is None else DesignMatrix(population.rows.matrix),
        targets=problem.error_costs[0] / costs,
        costs=costs,
        signs=problem.monotone,
        centre=np.zeros(rows.width + 1),
        ridge=_RIDGE,
    )


def fit_linear(problem: LearningProblem, warm: Solution | None = None) -> Solution:
    model = linear_model(problem)
    result = solve(problem, model, warm.result.theta if warm else model.centre)
    return Solution(predictor=LinearPredictor.of(result.theta), result=result)
