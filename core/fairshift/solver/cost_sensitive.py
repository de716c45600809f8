"""Fairness for a learner that is fitted step by step: the constraints become a cost on each training row.

Approving a row with the outcome y gains c = r·(y − t) − n·Σ λ·∂excess/∂d, where t is the break-even chance of a good
outcome. The learner descends the log-loss of sign(c) with weights |c|, whose best margin is positive exactly where the
expected gain is. A row with an inferred label counts once for each outcome, by that outcome's chance.

Between the learner's steps each pair's multiplier λ follows its hard gap, so one fit finds the model and the
multipliers together. The solver then makes the last small correction, on the terms that the learner is a sum of.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Generic, Protocol, TypeVar

import numpy as np

from fairshift.numerics.arrays import Floats, Ints
from fairshift.numerics.design import DesignMatrix, Matrix
from fairshift.numerics.logistic import log_loss, sigmoid
from fairshift.solver.minimax import SolverResult
from fairshift.solver.multipliers import MultiplierController, RowCosts, population_influence
from fairshift.solver.objective import LinearModel, Objective
from fairshift.solver.optimism import FLEXIBLE_SHARE, HalfSampleFits
from fairshift.solver.problem import MOST_RATE_ERROR, LearningProblem, RowValues
from fairshift.solver.solve import solve

# Until the learner has taken this share of its steps and found the main effects, its gaps say little of the final ones.
_UNCONSTRAINED_SHARE = 0.05
# The adversary replies every few steps. Its replies are averaged, with most weight on the latest, because taking each
# whole would swing for ever. The first reply counts for half.
_STEPS_PER_REPLY, _FIRST_REPLY_SHARE = 5, 0.5
# How much a learner memorises follows the length of its path, and hardly the number of its steps.
_REFIT_STEP_FACTOR = 5


@dataclass(frozen=True, kw_only=True)
class AdditiveTerms:
    """A margin as a linear model: its columns on the training and population rows, and its coefficients."""

    train: Matrix
    population: Matrix | None
    theta: Floats
    signs: Ints


@dataclass(frozen=True, kw_only=True)
class WeightedLabels:
    """What a learner descends: the sum of weights·logloss(margin + offsets, targets)."""

    weights: Floats
    targets: Floats
    offsets: Floats

    @classmethod
    def of(cls, problem: LearningProblem, costs: Floats | float = 0.0) -> "WeightedLabels":
        """`costs` are those of approving each row, of shape (2, rows): for a good outcome, then for a bad one."""
        gains = problem.stakes * [[1], [-1]] * problem.row_weights - costs
        sizes = 2 * np.abs(gains) * [problem.chances, 1 - problem.chances]
        weights = sizes.sum(0)
        targets = (sizes * (gains > 0)).sum(0) / np.maximum(weights, np.finfo(float).tiny)
        return cls(weights=weights, targets=targets, offsets=np.broadcast_to(problem.loss_offsets, len(weights)))

    def scaled(self, factors: Floats) -> "WeightedLabels":
        return replace(self, weights=self.weights * factors)


class IterativeLearner(Protocol):
    """A learner in the middle of its fit."""

    steps: int
    own_group_share: float
    """The share of a row's cost that follows its own group; the rest follows the groups of rows like it. The better a
    learner can memorise single rows, the smaller it should be."""

    def step(self, labels: WeightedLabels, progress: float) -> RowValues:
        """Descend a little, `progress` of the way through the fit. Returns the margins that result."""

    def terms(self) -> AdditiveTerms: ...


L = TypeVar("L", bound=IterativeLearner)


@dataclass(frozen=True, kw_only=True)
class CostSensitiveFit(Generic[L]):
    learner: L
    result: SolverResult
    """Its θ is the coefficients of the learner's terms."""
    multipliers: Floats


def fit_to_costs(
    problem: LearningProblem, begin: Callable[[LearningProblem], L], multipliers: Floats | None
) -> CostSensitiveFit[L]:
    """`multipliers` are those of a neighbouring problem, to start from."""
    fit, margins = _fit(problem, begin, multipliers, steered=True)
    if problem.selection_rate is None or not problem.constraints:
        return fit
    rate_error = abs(problem.approval_rate(margins, fit.result.cut_off) - problem.selection_rate)
    if problem.gain(margins, fit.result.cut_off) > 0 and rate_error <= MOST_RATE_ERROR:
        return fit
    # Costs that no model can satisfy grow until the learner ties everyone. A plain fit ranks, and the solver then takes
    # it as near to the limit as it can.
    return _fit(problem, begin, None, steered=False)[0]


def _fit(
    problem: LearningProblem, begin: Callable[[LearningProblem], L], multipliers: Floats | None, *, steered: bool
) -> tuple[CostSensitiveFit[L], RowValues]:
    """The fit, and its margins. Unless it is `steered`, the constraints put no costs on the learner's steps."""
    learner, rows = begin(problem), len(problem.train)
    controller = MultiplierController(problem, multipliers)
    costs = RowCosts(problem, np.ones(rows), learner.own_group_share)
    labels, reweighting = WeightedLabels.of(problem), np.ones(rows)
    for step in range(learner.steps):
        # The adversary scales a row's whole gain, so it moves the learner's effort and not the best decision.
        margins = learner.step(labels.scaled(reweighting), step / learner.steps)
        if step % _STEPS_PER_REPLY == 0 and problem.cells.has_room:
            share = 2 / (step / _STEPS_PER_REPLY + 2 / _FIRST_REPLY_SHARE)
            reweighting += share * (_adversarys_reply(problem, labels, margins.train) - reweighting)
        if steered and problem.constraints and step >= _UNCONSTRAINED_SHARE * learner.steps:
            if margins.population is not None:
                margins = replace(margins, population=margins.population + problem.population_offsets)
            labels = WeightedLabels.of(problem, costs(controller.update(problem.deciding(margins))))

    def refit(seen: Floats) -> Floats:
        """The margins from a fit to only some of the rows, at this fit's average prices."""
        paid = RowCosts(problem, seen, learner.own_group_share)(controller.average_prices)
        own_labels = WeightedLabels.of(problem, paid).scaled(seen * reweighting)
        plain = replace(problem, population=None, constraints=(), selection_rate=None, step_factor=_REFIT_STEP_FACTOR)
        other = begin(plain)
        for step in range(other.steps):
            own = other.step(own_labels, step / other.steps)
        return problem.deciding(own).train

    terms = learner.terms()
    design = DesignMatrix(terms.train)
    own_margins = design @ terms.theta
    model = LinearModel(
        design=design,
        population=None if terms.population is None else DesignMatrix(terms.population),
        # The learner's own scores are the target, so the solver moves it no further than the constraints demand.
        labels=sigmoid(own_margins + problem.loss_offsets),
        weights=np.broadcast_to(problem.stakes.sum(0), rows),
        signs=terms.signs,
        centre=terms.theta,
        population_influence=population_influence(problem, controller.average_prices),
    )
    from_cut_off = problem.deciding(RowValues(train=own_margins)).train - problem.cut_off(problem.deciding(margins))
    refits = cache(partial(HalfSampleFits(refit, problem, FLEXIBLE_SHARE).on_scale_of, from_cut_off))
    result = solve(problem, model, terms.theta, refits if problem.may_refit else None)
    fit = CostSensitiveFit(learner=learner, result=result, multipliers=controller.integral)
    return fit, Objective(problem, model).margins(result.theta)


def _adversarys_reply(problem: LearningProblem, labels: WeightedLabels, margins: Floats) -> Floats:
    """The factor on each row's estimated weight that makes the learner's loss largest."""
    estimated = np.maximum(problem.row_weights, np.finfo(float).tiny)
    return (
        problem.worst_weights(labels.weights / estimated * log_loss(margins + labels.offsets, labels.targets))
        / estimated
    )
