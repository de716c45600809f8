"""Logistic regression: the solver's linear model on the encoded columns themselves."""

import numpy as np

from fairshift.learners.base import Solution
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.logistic import choose_ridge
from fairshift.policy.predictors import LinearPredictor
from fairshift.solver.objective import LinearModel
from fairshift.solver.problem import LearningProblem
from fairshift.solver.solve import solve


def linear_model(problem: LearningProblem) -> LinearModel:
    """Its coefficients are those of the trained slots."""
    rows, population, labels = problem.train.rows, problem.read_population, problem.chances
    slots = np.arange(rows.width) if problem.encoder is None else np.flatnonzero(~problem.encoder.untrained)
    design = DesignMatrix(rows.matrix, slots)
    # An inferred label has no noise, and would ask for too little shrinkage, so an outcome is drawn from it.
    outcomes = np.random.default_rng(problem.seed).random(len(labels)) < labels
    return LinearModel(
        design=design,
        population=None if population is None else DesignMatrix(population.rows.matrix, slots),
        labels=problem.targets,
        weights=problem.costs,
        signs=problem.monotone[slots],
        ridge=choose_ridge(design, outcomes, problem.row_weights * problem.costs),
    )


def fit_linear(problem: LearningProblem, warm: Solution | None = None) -> Solution:
    model = linear_model(problem)
    result = solve(problem, model, warm.result.theta if warm else np.zeros(model.design.width))
    theta = np.append(model.design.coefficients(result.theta), result.theta[-1])
    return Solution(predictor=LinearPredictor.of(theta), result=result)
