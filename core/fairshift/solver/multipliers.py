"""The Lagrange multipliers of a cost-sensitive fit, and the cost that they put on approving each row.

A *price* is what approving a whole slice would cost in one cell: the multipliers' gradient, of shape (slices, cells).
"""

import numpy as np

from fairshift.fairness.constraint import FairnessConstraint
from fairshift.numerics.arrays import Floats, divide
from fairshift.numerics.design import DesignMatrix, with_ridges
from fairshift.numerics.logistic import RIDGE, fit_logistic, sigmoid
from fairshift.solver.problem import LearningProblem, RowValues

# The controller's integral gain, for a pair whose inverse shares add up to 1. Twice this makes the gaps swing.
_INTEGRAL_GAIN = 0.4
# Its proportional gain, as a number of steps' worth of the integral one. It damps the swings.
_PROPORTIONAL_STEPS = 5.0
# A right decision is worth 1/2. A cost far beyond that only makes the learner chase the rows of a tiny group.
_MOST_COST = 2.0
# The curvature p·(1 − p) of the model of the group at its largest, which gives the largest leverages.
_CURVATURE = 0.25


class MultiplierController:
    """A proportional-integral controller, whose error is each pair's hard violation."""

    def __init__(self, problem: LearningProblem, start: Floats | None) -> None:
        self._problem, self._steps = problem, 0
        measures = [constraint.measure for constraint in problem.constraints]
        # A unit of λ costs a row of a slice 1 / the slice's share, so a pair of small slices needs a lower gain.
        inverse_shares = [(m.weights.sum() / m.mass[m.high] + m.weights.sum() / m.mass[m.low]) for m in measures]
        self._gains = _INTEGRAL_GAIN / np.concatenate([[], *inverse_shares])
        self.integral = np.zeros(len(self._gains)) if start is None or len(start) != len(self._gains) else start
        self.average_prices = [np.zeros((measure.count, int(measure.cells.max()) + 1)) for measure in measures]

    def update(self, margins: RowValues) -> list[Floats]:
        """Move the multipliers by one step, and return each constraint's prices."""
        problem, cut_off = self._problem, self._problem.cut_off(margins)
        violation = np.maximum(problem.assess(margins, cut_off).violation, -1.0)
        # Violated pairs share groups, so their corrections add up.
        step = self._gains * violation / np.sqrt(max((violation > 0).sum(), 1))
        self.integral = np.maximum(self.integral + step, 0)
        multipliers = problem.by_constraint(np.maximum(self.integral + _PROPORTIONAL_STEPS * step, 0))
        prices = [
            each.measure.linearise((margins.measured_by(each) > cut_off).astype(float), each.limit)[1](own)
            for each, own in zip(problem.constraints, multipliers, strict=True)
        ]
        self._steps += 1
        for average, price in zip(self.average_prices, prices, strict=True):
            average += (price - average) * 2 / (self._steps + 1)  # later steps count for more
        return prices


class RowCosts:
    """Each training row's part of the prices, were its group drawn as it is among rows with the same inputs.

    On average that equals the part that its own group gives, so the best model is the same. But a learner cannot
    look fair by memorising single rows' groups, and has less noise to fit. The estimate of the group is a linear
    model that is used here alone; no delivered model holds it.
    """

    def __init__(self, problem: LearningProblem, seen: Floats, own_group_share: float) -> None:
        self._problem = problem
        self._parts = [_parts(problem, constraint, seen, own_group_share) for constraint in problem.constraints]

    def __call__(self, prices: list[Floats]) -> Floats:
        """Shape (2, rows): the cost of approving each row if its outcome is good, and if it is bad."""
        costs = np.zeros((2, len(self._problem.train)))
        for constraint, parts, price in zip(self._problem.constraints, self._parts, prices, strict=True):
            measure, outcomes = constraint.measure, constraint.measure.criterion.outcomes
            for event, by_group in enumerate(price.reshape(len(parts), measure.group_count, -1)):
                if by_group.shape[1] == 1:
                    cost = parts[event] @ by_group[:, 0]
                else:
                    cost = np.einsum("ij,ji->i", parts[event], by_group[:, measure.cells])
                costs[int(not outcomes[event]) if outcomes else slice(None)] += cost
        return np.clip(costs, -_MOST_COST, _MOST_COST) * self._problem.row_weights * self._problem.eligible


def population_influence(problem: LearningProblem, prices: list[Floats]) -> Floats | None:
    """How each population row's margin would move had the costs been set without it.

    The learner is never fitted to a population row. But the selection weights make the training rows match the
    population's columns in each group, noise included, so the model of the group is as if fitted to the population.
    A row thus pulls the cost at its own inputs toward its own group's, by its leverage times its residual.
    """
    priced = [
        (constraint.measure, price)
        for constraint, price in zip(problem.constraints, prices, strict=True)
        if constraint.on_population and price.any()
    ]
    if problem.population is None or not priced:
        return None
    design, weights = DesignMatrix.of_filled(problem.population.rows.matrix), problem.population.relative_weights
    own = divide(np.sum([measure.row_gradient(price) for measure, price in priced], 0) * design.rows, weights)
    own, curvatures = np.clip(own, -_MOST_COST, _MOST_COST), weights * _CURVATURE / design.rows
    inverse = np.asarray(np.linalg.inv(with_ridges(design.gram(curvatures), design.ridges(RIDGE))), float)
    residuals = own - design @ (inverse @ design.transpose_times(curvatures * own))
    # The best margin is the log-odds of the expected gain to the expected loss, and this its slope in a small cost.
    slope = (1 / problem.stakes.mean(1)).sum()
    return np.asarray(slope * curvatures * design.leverages(inverse) * residuals)


def _parts(problem: LearningProblem, constraint: FairnessConstraint, seen: Floats, own_group_share: float) -> Floats:
    """Shape (events, rows, groups): the chance that a row is in a slice, over the slice's share of the rows."""
    measure, matrix = constraint.train_measure or constraint.measure, problem.train.rows.matrix
    parts = np.zeros((measure.criterion.events, len(seen), measure.group_count))
    for division in measure.membership.divisions:
        own, to_loadings = division.regressors, division.to_loadings(measure.weights)
        known, held = (
            division.codes < division.count,
            np.flatnonzero(own.any(0) | (np.arange(own.shape[1]) < division.count)),
        )
        for event, membership in zip(parts, measure.in_event, strict=True):
            chances = np.zeros(own.shape)
            if (weights := measure.weights * seen * membership * known).any():
                for group in held[1:] if len(held) == 2 else held:  # of two, the first has what the second leaves
                    chances[:, group] = sigmoid(fit_logistic(matrix, own[:, group], weights=weights).margins(matrix))
                if len(held) == 2:
                    chances[:, held[0]] = 1 - chances[:, held[1]]
            chances = (1 - own_group_share) * divide(chances, chances.sum(1, keepdims=True)) + own_group_share * own
            event[:, division.groups] = chances @ to_loadings * known[:, None]
    return divide(parts * len(seen), measure.mass.reshape(-1, 1, measure.group_count))
