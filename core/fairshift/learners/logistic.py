"""Logistic regression: the solver's linear model on the encoded columns themselves."""

from functools import cached_property
from typing import Self

import numpy as np

from fairshift.features.encoder import EncodedRows, Encoder
from fairshift.learners.base import Parameter, Scorer, Solution
from fairshift.numerics.arrays import Floats
from fairshift.solver.minimax import solve
from fairshift.solver.objective import Basis, Design
from fairshift.solver.problem import LearningProblem

# On standardised numbers and one-hot categories. It keeps a rare category from being moved far for fairness alone.
_RIDGE = 3.0


class Logistic(Scorer):
    coefficients: list[Parameter]
    intercept: Parameter

    @classmethod
    def fit(cls, problem: LearningProblem, warm: Solution | None = None) -> Solution:
        train, population = problem.train, problem.population if problem.reads_population else None
        origin = np.zeros(train.rows.width + 1)
        basis = Basis(
            Design(train.rows.matrix),
            None if population is None else Design(population.rows.matrix),
            train.labels.astype(float),
            problem.error_costs,
            problem.monotone,
            origin,
            _RIDGE,
        )
        fit = solve(problem, basis, warm.fit.resume if warm else origin)
        return Solution(cls(coefficients=fit.theta[:-1].tolist(), intercept=float(fit.theta[-1])), fit)

    def margins(self, rows: EncodedRows) -> Floats:
        total = np.full(len(rows), self.intercept)
        for slots, values in zip(rows.slots.T, rows.values.T, strict=True):
            total += self._coefficients[slots] * values
        return total

    def margin(self, filled: list[tuple[int, float]], width: int) -> float:
        total, coefficients = self.intercept, self.coefficients
        for slot, value in filled:
            total += coefficients[slot] * value
        return total

    def contributions(self, rows: EncodedRows, encoder: Encoder) -> Floats:
        return self._coefficients[rows.slots] * rows.values

    def checked(self, width: int) -> Self:
        if len(self.coefficients) != width:
            raise ValueError("the coefficients do not match the columns")
        return self

    @cached_property
    def _coefficients(self) -> Floats:
        return np.array(self.coefficients)
