"""Fairness for a learner that is fitted step by step: the constraints become a cost on each training row.

Approving a row with the outcome y gains c = r·(y − t) − n·Σ λ·∂excess/∂d, where t is the break-even chance of a good
outcome. The learner descends the log-loss of sign(c) with weights |c|, whose best margin is positive exactly where the
expected gain is. A row with an inferred label counts once for each outcome, by that outcome's chance.

Between the learner's steps each pair's multiplier λ follows its hard gap, so one fit finds the model and the
multipliers together. The solver then makes the last small correction, on the terms that the learner is a sum of.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Generic, Protocol, TypeVar

import numpy as np

from fairshift.numerics.arrays import Floats, Ints
from fairshift.numerics.design import DesignMatrix, Matrix
from fairshift.numerics.logistic import log_loss, sigmoid
from fairshift.solver.minimax import SolverResult
from fairshift.solver.multipliers import MultiplierController, RowCosts, population_influence
from fairshift.solver.objective import LinearModel, Objective
from fairshift.solver.problem import MOST_RATE_ERROR, HeldOutMargins, LearningProblem, RowValues
from fairshift.solver.solve import solve

# Until the learner has taken this share of its steps and found the main effects, its gaps say little of the final ones.
_UNCONSTRAINED_SHARE = 0.05
# The adversary replies every few steps. Its replies are averaged, with most weight on the latest, because taking each
# whole would swing for ever. The first reply counts for half.
_STEPS_PER_REPLY, _FIRST_REPLY_SHARE = 5, 0.5
# The logistic learner's ridge, here toward the learner's own terms.
_RIDGE = 3.0
# A fit to half of the rows memorises more of each. In simulation a fit to all of them showed this share of its
# optimism in accuracy, between the 1/2 of a fixed number of parameters and the 1/√2 of a noise-limited one.
_FULL_FIT_OPTIMISM, _UNCERTAINTY = 0.6, 0.1
# How much a learner memorises follows the length of its path, and hardly the number of its steps.
_REFIT_HASTE = 5


@dataclass(frozen=True, kw_only=True)
class AdditiveTerms:
    """A margin as a linear model: its columns on the training and population rows, and its coefficients."""

    train: Matrix
    population: Matrix | None
    theta: Floats
    signs: Ints


@dataclass(frozen=True, kw_only=True)
class WeightedLabels:
    """What a learner descends: the sum of weights·logloss(margin, targets)."""

    weights: Floats
    targets: Floats

    @classmethod
    def of(cls, gains: Floats, chances: Floats) -> "WeightedLabels":
        """Both have the shape (2, rows): for a good outcome, then for a bad one."""
        sizes = 2 * np.abs(gains) * chances
        weights = sizes.sum(0)
        return cls(weights=weights, targets=(sizes * (gains > 0)).sum(0) / np.maximum(weights, np.finfo(float).tiny))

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
    if problem.gain(margins) > 0 and abs(problem.approval_rate(margins) - problem.selection_rate) <= MOST_RATE_ERROR:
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
    chances = np.array([problem.train.labels, 1 - problem.train.labels])
    worth = np.array([[1], [-problem.cost_ratio]]) / (1 + problem.cost_ratio) * problem.row_weights
    labels, attention = WeightedLabels.of(worth, chances), np.ones(rows)
    for step in range(learner.steps):
        # The adversary scales a row's whole gain, so it moves the learner's attention and not the best decision.
        margins = learner.step(labels.scaled(attention), step / learner.steps)
        if step % _STEPS_PER_REPLY == 0 and problem.cells.has_room:
            share = 2 / (step / _STEPS_PER_REPLY + 2 / _FIRST_REPLY_SHARE)
            attention += share * (_adversarys_reply(problem, labels, margins.train) - attention)
        if steered and problem.constraints and step >= _UNCONSTRAINED_SHARE * learner.steps:
            if margins.population is not None:
                margins = replace(margins, population=margins.population + problem.population_offsets)
            labels = WeightedLabels.of(worth - costs(controller.update(margins)), chances)

    def labels_from(seen: Floats) -> WeightedLabels:
        """The labels that a fit to only some of the rows would have had, at this fit's average prices."""
        paid = RowCosts(problem, seen, learner.own_group_share)(controller.average_prices)
        return WeightedLabels.of(worth - paid, chances).scaled(seen * attention)

    terms = learner.terms()
    design = DesignMatrix(terms.train)
    own_margins = design @ terms.theta
    model = LinearModel(
        train=design,
        population=None if terms.population is None else DesignMatrix(terms.population),
        # The learner's own scores are the target, so the solver moves it no further than the constraints demand.
        targets=sigmoid(own_margins),
        costs=np.ones(rows),
        signs=terms.signs,
        centre=terms.theta,
        ridge=_RIDGE,
        population_influence=population_influence(problem, controller.average_prices),
    )
    from_cut_off = own_margins - problem.cut_off(margins)
    refits = cache(lambda: refit_on_halves(problem, begin, labels_from, from_cut_off))
    result = solve(problem, model, terms.theta, refits if problem.may_refit else None)
    fit = CostSensitiveFit(learner=learner, result=result, multipliers=controller.integral)
    return fit, Objective(problem, model).margins(result.theta)


def _adversarys_reply(problem: LearningProblem, labels: WeightedLabels, margins: Floats) -> Floats:
    """The factor on each row's estimated weight that makes the learner's loss largest."""
    estimated = np.maximum(problem.row_weights, np.finfo(float).tiny)
    return problem.worst_weights(labels.weights / estimated * log_loss(margins, labels.targets)) / estimated


def refit_on_halves(
    problem: LearningProblem,
    begin: Callable[[LearningProblem], IterativeLearner],
    labels_from: Callable[[Floats], WeightedLabels],
    margins: Floats,
) -> HeldOutMargins:
    """Two-fold cross-fitting at the same prices, so that every row is scored by a fit that saw it and by one that did
    not. Each fit's ranks are put on the scale of `margins`; whatever else differs cancels over the halves."""
    halves = np.random.default_rng(problem.seed).permutation(len(margins)) % 2
    ordered, refitted = np.sort(margins), np.empty((2, len(margins)))
    for half in (0, 1):
        learner = begin(replace(problem, population=None, constraints=(), selection_rate=None, haste=_REFIT_HASTE))
        labels = labels_from((halves == half).astype(float))
        for step in range(learner.steps):
            own = learner.step(labels, step / learner.steps).train
        ranked = np.sort(own)
        refitted[half] = ordered[(np.searchsorted(ranked, own) + np.searchsorted(ranked, own, side="right") - 1) // 2]
    rows = np.arange(len(margins))
    return HeldOutMargins(
        seen=refitted[halves, rows],
        unseen=refitted[1 - halves, rows],
        scale=_FULL_FIT_OPTIMISM,
        uncertainty=_UNCERTAINTY,
    )
