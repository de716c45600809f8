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

from fairshift.arrays import Floats, Ints
from fairshift.fairness.goal import Goal
from fairshift.solver.minimax import Fit, smoothing_width, solve
from fairshift.solver.objective import Basis, Design, log_loss, sigmoid
from fairshift.solver.problem import Margins, Problem, cut_for_rate

# Until the learner has found the main effects, its gaps say little of the final ones.
_FREE_SHARE = 0.05
# λ is the sum of the misses so far, plus this many steps' worth of the present one, which damps its swings.
_LOOK_AHEAD = 5.0
_PACE = 0.4
_MOST_COST = 2.0
# A learner's freedom grows about as the root of its rows, so a row sways a full fit this much less than a half one.
_HALF_TO_FULL = 0.75
_RIDGE = 3.0


@dataclass(frozen=True)
class Parts:
    """A margin as a linear model: its columns on the training and population rows, and its coefficients."""

    train: Floats
    population: Floats | None
    theta: Floats
    signs: Ints


class Descent(Protocol):
    """A learner in the middle of its fit."""

    steps: int

    def step(self, gains: Floats, done: float) -> Margins:
        """Descend a little, `done` of the way through the fit. Returns the margins that result."""

    def parts(self) -> Parts: ...


D = TypeVar("D", bound=Descent)


def fit_to_costs(problem: Problem, begin: Callable[[Problem], D], warm: Floats | None) -> tuple[D, Fit, Floats | None]:
    """The learner, the solver's coefficients for its parts, and the multipliers, from which another fit can start."""
    descent, goal = begin(problem), problem.goal
    steering = _Steering(problem, goal, warm) if goal else None
    labels, estimated = problem.train.labels, problem.cells.row_weights
    worth = np.where(labels, 0.5, -0.5) * problem.error_costs * estimated
    gains, stress = worth, np.ones(len(labels))
    usual, margins = np.zeros(len(labels)), Margins(np.zeros(len(labels)))
    for step in range(descent.steps):
        # The adversary scales a row's whole gain, so it moves the learner's attention and not the best decision.
        margins = descent.step(stress * gains, step / descent.steps)
        if step % 5 == 0:  # averaging its best replies converges where taking each whole would swing
            reply = problem.cells.worst(np.abs(gains) / estimated * log_loss(margins.train, gains > 0))
            stress += (reply / estimated - stress) * 2 / (step / 5 + 4)
        if steering and step >= _FREE_SHARE * descent.steps:
            gains = worth - steering.costs(margins)
        usual += (stress * gains - usual) * 4 / (step + 4)

    parts = descent.parts()
    basis = Basis(
        Design(parts.train),
        None if parts.population is None else Design(parts.population),
        # The learner's own scores are the target, so the solver moves it no further than the goal demands.
        sigmoid(parts.train @ parts.theta[:-1] + parts.theta[-1]),
        np.ones(len(labels)),
        parts.signs,
        parts.theta,
        _RIDGE,
    )
    inherited = cache(lambda: _memorised(problem, begin, usual, margins))
    return descent, solve(problem, basis, parts.theta, inherited), steering.sums if steering else None


class _Steering:
    """The multipliers, moved by a proportional-integral rule."""

    def __init__(self, problem: Problem, goal: Goal, warm: Floats | None) -> None:
        self.problem, self.goal, measure = problem, goal, goal.measure
        self.sums = np.zeros(len(measure.high)) if warm is None or len(warm) != len(measure.high) else warm
        # A unit of λ costs a row of a slice 1 / the slice's share, so a pair of small slices needs a slower pace.
        inverse_shares = measure.weights.sum() / np.maximum(measure.mass, 1e-300)
        self.paces = _PACE / (inverse_shares[measure.high] + inverse_shares[measure.low])

    def costs(self, margins: Margins) -> Floats:
        problem, goal = self.problem, self.goal
        decisions = problem.judged(margins) > problem.cut_off(margins)
        miss = np.maximum(goal.assess(decisions).excess, -1.0)
        paces = self.paces / np.sqrt(max((miss > 0).sum(), 1))
        self.sums = np.maximum(self.sums + paces * miss, 0)
        multipliers = np.maximum(self.sums + _LOOK_AHEAD * paces * miss, 0)
        if problem.on_population:
            by_row = problem.on_train.spread(goal.measure.by_slice(multipliers, goal.limit))
        else:
            by_row = goal.measure.linearise(decisions.astype(float), goal.limit)[1](multipliers)
        # A cost far beyond what a right decision is worth only makes the learner memorise the rows of a tiny group.
        most = _MOST_COST * problem.cells.row_weights
        return np.clip(len(by_row) * by_row, -most, most)


def _memorised(problem: Problem, begin: Callable[[Problem], Descent], gains: Floats, final: Margins) -> Floats:
    """How each training row's decision would change had the learner not seen it.

    The learner is fitted to the same costs on each half of the rows, so that every row is scored once by a fit that
    saw it and once by one that did not. Whatever else differs between the two fits cancels over the halves.
    """
    halves = np.random.default_rng(problem.seed).permutation(len(gains)) % 2
    ones, rate = np.ones(len(gains)), float((final.train > problem.cut_off(final)).mean())
    changes = np.zeros(len(gains))
    for half in (0, 1):
        descent = begin(replace(problem, population=None, on_population=False, selection_rate=None))
        for step in range(descent.steps):
            z = descent.step(gains * (halves == half), step / descent.steps).train
        chances = sigmoid((z - cut_for_rate(z, ones, rate)) / (smoothing_width(z) / 4))
        changes += np.where(halves == half, -chances, chances)
    return _HALF_TO_FULL * changes
