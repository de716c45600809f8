"""The seven algorithms, each put together from the learner's step and an adversary."""

from dataclasses import replace
from functools import cache

import numpy as np

from fairshift.evidence.pooling import imputed
from fairshift.evidence.training_data import TrainingData
from fairshift.learners.base import Solution
from fairshift.numerics.arrays import Floats
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.logistic import log_loss
from fairshift.paper.adversary import (
    fit_against_kernels,
    frequency_cells,
    gaussian_kernels,
    kmeans_cells,
    worst_weights,
)
from fairshift.paper.features import MinMax, centred_groups
from fairshift.paper.learner import CovariancePenalty, Learner
from fairshift.policy.predictors import LinearPredictor
from fairshift.selection.cells import Cells
from fairshift.solver.minimax import SolverResult
from fairshift.solver.optimism import LEVERAGE_SMOOTHING
from fairshift.solver.problem import LeaveOneOut
from fairshift.solver.smoothing import bandwidth, decision_changes

# The text sets no limit on the alternation, and some runs never settle.
_ROUNDS = 50
# The weights have settled when a round moves less than this share of their total.
_SETTLED = 1e-4


def fit_paper(data: TrainingData) -> Solution:
    spec, train, name = data.spec, imputed(data.train, data.encoder), data.spec.algorithm.removeprefix("paper:")
    scaling = MinMax.fit(data.encoder, train.rows)
    rows, cells = scaling.apply(train.rows), Cells.certain(len(train))
    if name.startswith("rflearn1"):
        assert data.population is not None
        cells = frequency_cells(data, data.population)
    elif name.startswith("rflearn2"):
        cells = kmeans_cells(rows, spec.clusters, spec.rho, spec.seed)

    fairness = None
    if name not in ("lr", "wen"):
        fairness = CovariancePenalty(
            centred_groups=centred_groups(train), beta=spec.beta, sigma=spec.sigma, weighted=not name.endswith("-")
        )
    learner, settled, feasible = Learner(DesignMatrix(rows.matrix), train.labels, fairness), True, True
    if fairness:
        settled, feasible = alternate(learner, fairness, cells)
    elif name == "wen":
        settled = fit_against_kernels(learner, gaussian_kernels(rows, spec.seed))
        low, high = np.quantile(learner.loss.weights, [[0], [1]])
        cells = replace(cells, low=low, high=high, descriptions=["all rows, weighted by Gaussian kernels"])
    else:
        learner.fit(cells.row_weights)

    theta, held_out = scaling.standardised(learner.theta), cache(lambda: learner.loss.held_out(learner.theta))
    theta[:-1][data.encoder.untrained] = 0  # such a slot holds only the offset, which gives the column's least away

    def changes() -> Floats:
        margins = held_out()
        return decision_changes(margins.seen, margins.unseen, LEVERAGE_SMOOTHING * bandwidth(margins.seen))

    result = SolverResult(
        theta=theta,
        cut_off=0.0,
        leave_one_out=LeaveOneOut(train=changes, margins=held_out),
        converged=settled and learner.converged,
        feasible=feasible,
        iterations=learner.steps,
    )
    return Solution(predictor=LinearPredictor.of(theta), result=result, cells=cells)


def alternate(learner: Learner, fairness: CovariancePenalty, cells: Cells) -> tuple[bool, bool]:
    """Section 4.1: Eq. 9 and Eq. 10 in turn. Returns whether the weights settled, and Eq. 10 was always feasible."""
    weights, ones, feasible = cells.row_weights, np.ones(len(cells.index)), True
    for _ in range(_ROUNDS):
        margins = learner.fit(weights)
        covariances = fairness.shares(ones) * margins
        if fairness.weighted:
            worst, solved = worst_weights(cells, log_loss(margins, learner.loss.labels), covariances, fairness.sigma)
        else:  # no weight moves Eq. 5's covariance, so the programme has every point of its box or none
            worst, solved = cells.high, bool(abs(covariances.sum()) <= fairness.sigma)
        weights, before, feasible = worst[cells.index], weights, feasible and solved
        if np.abs(weights - before).sum() <= _SETTLED * before.sum():
            return True, feasible
    return False, feasible
