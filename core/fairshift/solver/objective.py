"""The smooth objective over a linear model's coefficients θ (the intercept last), with margins z = Xθ:

    max over r in U of  mean(r·c·logloss(z, y))  +  ridge/2n·|θ − centre|²  +  Σ μ/2·max(0, excess(d) + offset)²

c is the cost of an error on a row, y its target in [0, 1], and d = sigmoid((z − cut)/T) its smoothed decision. The last
sum, over the pairs of groups of all constraints, is an augmented Lagrangian with the penalty μ. A pair's multiplier is
μ·max(0, excess + offset).
"""

from dataclasses import dataclass

import numpy as np

from fairshift.numerics.arrays import Floats, Ints
from fairshift.numerics.design import DesignMatrix, with_ridges
from fairshift.numerics.logistic import log_loss, sigmoid
from fairshift.solver.problem import LearningProblem, RowValues
from fairshift.solver.smoothing import Smoothing, barrier, smoothed_excess


@dataclass(frozen=True, kw_only=True)
class LinearModel:
    """The columns that a linear model is made of, and what it should fit."""

    train: DesignMatrix
    population: DesignMatrix | None
    targets: Floats
    costs: Floats
    signs: Ints
    """For each coefficient: 1 if it may not be negative, −1 if not positive, else 0."""
    centre: Floats
    """The θ that the ridge shrinks toward."""
    ridge: float
    population_influence: Floats | None = None
    """Where the columns were learnt: how each population row's margin would move had that been done without it."""

    def gradient(self, by_margin: RowValues) -> Floats:
        """From a gradient by each row's margin to one by θ."""
        gradient = self.train.transpose_times(by_margin.train)
        if self.population is not None and by_margin.population is not None:
            gradient += self.population.transpose_times(by_margin.population)
        return gradient


@dataclass(frozen=True, kw_only=True)
class AugmentedLagrangian:
    smoothing: Smoothing
    penalties: Floats
    offsets: Floats


@dataclass(frozen=True, kw_only=True)
class Iterate:
    """The objective at one θ."""

    value: float
    loss: float
    """The value without the penalty."""
    gradient: Floats
    margins: RowValues
    row_gradients: RowValues
    """The derivative by each row's own margin."""
    multipliers: Floats


class Objective:
    def __init__(
        self, problem: LearningProblem, model: LinearModel, lagrangian: AugmentedLagrangian | None = None
    ) -> None:
        self.problem, self.model, self.lagrangian = problem, model, lagrangian
        self._ridges = model.train.ridges(model.ridge)
        self._last: tuple[Floats, Iterate] | None = None

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        iterate = self.at(theta)
        return iterate.value, iterate.gradient

    def margins(self, theta: Floats) -> RowValues:
        train, population = self.model.train, self.model.population
        return RowValues(
            train=train @ theta,
            population=None if population is None else population @ theta + self.problem.population_offsets,
        )

    def at(self, theta: Floats) -> Iterate:
        """A search ends where it last looked, and its caller then asks about that point again."""
        if self._last is None or not np.array_equal(theta, self._last[0]):
            self._last = theta.copy(), self._evaluate(theta)
        return self._last[1]

    def _evaluate(self, theta: Floats) -> Iterate:
        model, lagrangian = self.model, self.lagrangian
        margins = self.margins(theta) if lagrangian else RowValues(train=model.train @ theta)
        losses = model.costs * log_loss(margins.train, model.targets)
        # By Danskin's theorem, the gradient of the maximum is the gradient at the maximiser.
        weights = self.problem.worst_weights(losses) / model.train.rows
        gradients = RowValues(train=weights * model.costs * (sigmoid(margins.train) - model.targets))
        from_centre = theta - model.centre
        value = loss = float(weights @ losses + self._ridges @ from_centre**2 / 2)
        multipliers = np.empty(0)
        if lagrangian:
            excess, gradient_of = smoothed_excess(self.problem, margins, lagrangian.smoothing)
            multipliers = lagrangian.penalties * np.maximum(excess + lagrangian.offsets, 0)
            value += float(multipliers**2 @ (0.5 / lagrangian.penalties))
            gradients += gradient_of(multipliers)
            if collapsing := barrier(self.problem, margins, lagrangian.smoothing):
                value, gradients = value + collapsing[0], gradients + collapsing[1]
        return Iterate(
            value=value,
            loss=loss,
            gradient=model.gradient(gradients) + self._ridges * from_centre,
            margins=margins,
            row_gradients=gradients,
            multipliers=multipliers,
        )

    def hessian(self, theta: Floats, *, rough: bool = False) -> Floats:
        """Of the loss at the estimated weights. The penalty's is left to the quasi-Newton updates."""
        chance = sigmoid(self.model.train @ theta)
        weights = self.problem.row_weights * self.model.costs * chance * (1 - chance) / len(chance)
        if rough:
            return self.model.train.rough_hessian(weights, self.model.ridge)
        return with_ridges(self.model.train.gram(weights), self._ridges)
