"""The smooth objective over a linear model's coefficients θ (the intercept last), with margins z = Xθ:

    max over r in U of  mean(r·c·logloss(z, y))  +  ridge/2n·|θ − centre|²  +  Σ μ/2·max(0, excess(d) + offset)²

c is the cost of an error on a row, y its target in [0, 1], and d = sigmoid((z − cut)/T) its smoothed decision. The last
sum, over the pairs of groups of all constraints, is an augmented Lagrangian with the penalty μ. A pair's multiplier is
μ·max(0, excess + offset).
"""

from dataclasses import dataclass

import numpy as np

from fairshift.numerics.arrays import Floats, Ints
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.logistic import LogisticLoss, log_loss_and_slope
from fairshift.solver.problem import LearningProblem, RowValues
from fairshift.solver.smoothing import SmoothedGaps, Smoothing


@dataclass(frozen=True, kw_only=True)
class LinearModel(LogisticLoss):
    """The loss on the training rows, before the selection weights, with the same columns on the population rows."""

    signs: Ints
    population: DesignMatrix | None
    population_influence: Floats | None = None
    """Where the columns were learnt: how each population row's margin would move had that been done without it."""

    def gradient(self, by_margin: RowValues) -> Floats:
        """From a gradient by each row's margin to one by θ."""
        gradient = self.design.transpose_times(by_margin.train)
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
    excess: Floats
    multipliers: Floats


class Objective:
    def __init__(
        self, problem: LearningProblem, model: LinearModel, lagrangian: AugmentedLagrangian | None = None
    ) -> None:
        self.problem, self.model, self.lagrangian = problem, model, lagrangian
        self._last: tuple[Floats, Iterate] | None = None

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        iterate = self.at(theta)
        return iterate.value, iterate.gradient

    def margins(self, theta: Floats) -> RowValues:
        """The policy's."""
        return self._margins(theta, self.model.design @ theta)

    def _margins(self, theta: Floats, train: Floats) -> RowValues:
        design = self.model.population
        population = None if design is None else design @ theta + self.problem.population_offsets
        return self.problem.deciding(RowValues(train=train, population=population))

    def at(self, theta: Floats) -> Iterate:
        """A search ends where it last looked, and its caller then asks about that point again."""
        if self._last is None or not np.array_equal(theta, self._last[0]):
            self._last = theta.copy(), self._evaluate(theta)
        return self._last[1]

    def _evaluate(self, theta: Floats) -> Iterate:
        model, lagrangian = self.model, self.lagrangian
        own = model.design @ theta
        margins = self._margins(theta, own) if lagrangian else RowValues(train=own)
        losses, slopes = log_loss_and_slope(own + self.problem.loss_offsets, model.labels)
        # By Danskin's theorem, the gradient of the maximum is the gradient at the maximiser.
        shares = self.problem.worst_weights(model.weights * losses) * model.shares
        gradients, (penalty, pull) = RowValues(train=shares * slopes), model.penalty(theta)
        value = loss = float(shares @ losses) + penalty
        excess = multipliers = np.empty(0)
        if lagrangian:
            gaps = SmoothedGaps(self.problem, margins, lagrangian.smoothing)
            excess, multipliers = gaps.excess, lagrangian.penalties * np.maximum(gaps.excess + lagrangian.offsets, 0)
            value += float(multipliers**2 @ (0.5 / lagrangian.penalties)) + gaps.barrier
            of_gaps = gaps.gradient(multipliers)
            gradients = RowValues(train=gradients.train + of_gaps.train, population=of_gaps.population)
        return Iterate(
            value=value,
            loss=loss,
            gradient=model.gradient(gradients) + pull,
            margins=margins,
            row_gradients=gradients,
            excess=excess,
            multipliers=multipliers,
        )
