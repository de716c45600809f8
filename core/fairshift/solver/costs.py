"""Fairness for a learner that is fitted step by step: the constraint becomes a cost on each training row.

Approving row i gains c_i = r_i·(y_i − t) − n·Σ λ·∂excess/∂d_i, where t is the break-even chance of a favourable
outcome. The learner descends the log-loss of sign(c) with weights |c|, whose best margin is positive exactly where the
expected gain is. Between its steps, each pair's λ follows that pair's hard gap, so one fit finds the model and its
multipliers together. The solver then makes the last small correction, on the parts that the learner is a sum of.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol, TypeVar

import numpy as np
from scipy import sparse

from fairshift.fairness.constraint import FairnessConstraint
from fairshift.numerics.arrays import Floats, Ints, divide
from fairshift.solver.minimax import SolverResult, smoothing_width, solve
from fairshift.solver.objective import Basis, Design, Matrix, fit_logistic, log_loss, sigmoid
from fairshift.solver.problem import LearningProblem, Margins, cut_for_rate

# Until the learner has found the main effects, its gaps say little of the final ones.
_FREE_SHARE = 0.05
# λ is the sum of the misses so far, plus this many steps' worth of the present one, which damps its swings.
_LOOK_AHEAD = 5.0
_PACE = 0.4
_MOST_COST = 2.0
_RIDGE = 3.0


@dataclass(frozen=True)
class Parts:
    """A margin as a linear model: its columns on the training and population rows, and its coefficients."""

    train: Matrix
    population: Matrix | None
    theta: Floats
    signs: Ints


class Descent(Protocol):
    """A learner in the middle of its fit."""

    steps: int
    own_group: float
    """The share of a row's cost that follows its own group; the rest follows the groups of rows like it. The better a
    learner can memorise single rows, the smaller it should be."""

    def step(self, gains: Floats, done: float) -> Margins:
        """Descend a little, `done` of the way through the fit. Returns the margins that result."""

    def parts(self) -> Parts: ...


D = TypeVar("D", bound=Descent)


def fit_to_costs(
    problem: LearningProblem, begin: Callable[[LearningProblem], D], warm: Floats | None
) -> tuple[D, SolverResult, Floats | None]:
    """The learner, the solver's coefficients for its parts, and the multipliers, from which another fit can start."""
    descent, goal, rows = begin(problem), problem.goal, len(problem.train)
    steering = _Steering(problem, goal, warm) if goal else None
    costs = _Costs(problem, goal, np.ones(rows), descent.own_group) if goal else None
    estimated = problem.cells.row_weights
    worth = np.where(problem.train.labels, 0.5, -0.5) * problem.error_costs * estimated
    gains, stress, margins = worth, np.ones(rows), Margins(np.zeros(rows))
    for step in range(descent.steps):
        # The adversary scales a row's whole gain, so it moves the learner's attention and not the best decision.
        margins = descent.step(stress * gains, step / descent.steps)
        if step % 5 == 0:  # averaging its best replies converges where taking each whole would swing
            reply = problem.cells.worst(np.abs(gains) / estimated * log_loss(margins.train, gains > 0))
            stress += (reply / estimated - stress) * 2 / (step / 5 + 4)
        if steering and costs and step >= _FREE_SHARE * descent.steps:
            gains = worth - costs(steering.prices(margins))

    def gains_from(seen: Floats) -> Floats:
        """The gains that a fit to only some of the rows would have had, at this fit's usual prices."""
        paid = _Costs(problem, goal, seen, descent.own_group)(steering.usual) if steering and goal else 0
        return seen * stress * (worth - paid)

    parts = descent.parts()
    basis = Basis(
        Design(parts.train),
        None if parts.population is None else Design(parts.population),
        # The learner's own scores are the target, so the solver moves it no further than the goal demands.
        sigmoid(parts.train @ parts.theta[:-1] + parts.theta[-1]),
        np.ones(rows),
        parts.signs,
        parts.theta,
        _RIDGE,
    )
    inherited = cache(lambda: _memorised(problem, begin, gains_from, margins))
    return descent, solve(problem, basis, parts.theta, inherited), steering.sums if steering else None


class _Steering:
    """The multipliers, moved by a proportional-integral rule."""

    def __init__(self, problem: LearningProblem, goal: FairnessConstraint, warm: Floats | None) -> None:
        self.problem, self.goal, measure = problem, goal, goal.measure
        self.sums = np.zeros(len(measure.high)) if warm is None or len(warm) != len(measure.high) else warm
        # A unit of λ costs a row of a slice 1 / the slice's share, so a pair of small slices needs a slower pace.
        inverse_shares = measure.weights.sum() / np.maximum(measure.mass, 1e-300)
        self.paces = _PACE / (inverse_shares[measure.high] + inverse_shares[measure.low])
        self.usual, self._steps = np.zeros((measure.count, int(measure.cells.max()) + 1)), 0

    def prices(self, margins: Margins) -> Floats:
        """What approving a whole slice would cost, in each cell, after this step's move of the multipliers."""
        problem, goal = self.problem, self.goal
        decisions = problem.judged(margins) > problem.cut_off(margins)
        miss = np.maximum(goal.assess(decisions).excess, -1.0)
        paces = self.paces / np.sqrt(max((miss > 0).sum(), 1))
        self.sums = np.maximum(self.sums + paces * miss, 0)
        multipliers = np.maximum(self.sums + _LOOK_AHEAD * paces * miss, 0)
        prices = goal.measure.linearise(decisions.astype(float), goal.limit)[1](multipliers)
        self._steps += 1
        self.usual += (prices - self.usual) * 2 / (self._steps + 1)
        return prices


class _Costs:
    """Each training row's part of the prices, were its group drawn as it is among rows with the same inputs.

    On average that equals the part that its own group gives, so the best model is the same. But a learner cannot
    look fair by memorising single rows' groups, and has less noise to fit. The estimate of the group is a linear
    model that is used here alone; no shipped model holds it.
    """

    def __init__(self, problem: LearningProblem, goal: FairnessConstraint, seen: Floats, own_group: float) -> None:
        measure, train, count = problem.on_train, problem.train, problem.on_train.group_count
        inside = measure.slices < measure.count
        inputs = train.rows.matrix
        if measure.criterion.events > 1:
            inputs = sparse.hstack([inputs, train.labels[:, None].astype(float)], format="csr")
        chances = np.zeros((len(train), count))
        for group in range(count == 2, count):
            coefficients, intercept = fit_logistic(
                inputs, train.groups == group, _RIDGE, measure.weights * seen * inside
            )
            chances[:, group] = sigmoid(inputs @ coefficients + intercept)
        if count == 2:
            chances[:, 0] = 1 - chances[:, 1]
        own = train.groups[:, None] == np.arange(count)
        chances = (1 - own_group) * divide(chances, chances.sum(1, keepdims=True)) + own_group * own
        self._events = np.minimum(measure.slices // count, measure.criterion.events - 1)
        self._cells = np.zeros(len(train), int) if problem.on_population else goal.measure.cells
        self._parts = divide(chances * inside[:, None] * len(train), measure.mass.reshape(-1, count)[self._events])
        self._weights = measure.weights

    def __call__(self, prices: Floats) -> Floats:
        by_group = prices.reshape(-1, self._parts.shape[1], prices.shape[1])[self._events, :, self._cells]
        # A cost far beyond what a right decision is worth only makes the learner chase the rows of a tiny group.
        return np.asarray(
            self._weights * np.clip(np.einsum("ij,ij->i", by_group, self._parts), -_MOST_COST, _MOST_COST)
        )


def _memorised(
    problem: LearningProblem,
    begin: Callable[[LearningProblem], Descent],
    gains_from: Callable[[Floats], Floats],
    final: Margins,
) -> Floats:
    """How each training row's decision would change had the learner not seen it.

    The learner is fitted at the same prices on each half of the rows, so that every row is scored once by a fit that
    saw it and once by one that did not. Whatever else differs between the two fits cancels over the halves.
    """
    halves = np.random.default_rng(problem.seed).permutation(len(problem.train)) % 2
    ones, rate = np.ones(len(halves)), float((final.train > problem.cut_off(final)).mean())
    changes = np.zeros(len(halves))
    for half in (0, 1):
        descent = begin(replace(problem, population=None, on_population=False, selection_rate=None))
        gains = gains_from(ones * (halves == half))
        for step in range(descent.steps):
            z = descent.step(gains, step / descent.steps).train
        chances = sigmoid((z - cut_for_rate(z, ones, rate)) / (smoothing_width(z) / 4))
        changes += np.where(halves == half, -chances, chances)
    return changes
