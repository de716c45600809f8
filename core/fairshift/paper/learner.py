"""The learner's step, Eq. 9. With margins d = Xθ (the intercept last) and fixed row weights r, it minimises

    mean(r·logloss(d, y))  +  β·(C − σ)²  +  |w|²/2n

where w is θ without the intercept, and C is mean((a − ā)·r·d) (Eq. 6) or mean((a − ā)·d) (Eq. 5).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairshift.numerics.arrays import Floats
from fairshift.numerics.bfgs import ProjectedBfgs
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.logistic import LogisticLoss, sigmoid
from fairshift.solver.problem import HeldOutMargins

# The text solves each step exactly, so these are far tighter than the default method needs.
_STEPS, _TOLERANCE = 200, 1e-11
# A curvature costs about as much as this many steps, so it is worth renewing when a fit needs more.
_STEPS_PER_CURVATURE = 15


@dataclass(frozen=True, kw_only=True)
class CovariancePenalty:
    """The covariance between group and margin, with its bound σ and the weight β of its penalty."""

    centred_groups: Floats
    beta: float
    sigma: float
    weighted: bool

    def shares(self, weights: Floats) -> Floats:
        """What each row's margin is multiplied by in C."""
        return self.centred_groups * (weights if self.weighted else 1.0) / len(weights)


@dataclass(frozen=True, kw_only=True)
class PenalisedLoss(LogisticLoss):
    fairness: CovariancePenalty | None = None

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        value, gradient = super().__call__(theta)
        if not self.fairness:
            return value, gradient
        miss, beta = self._covariances @ theta - self.fairness.sigma, self.fairness.beta
        return float(value + beta * miss**2), gradient + 2 * beta * miss * self._covariances

    @cached_property
    def ridges(self) -> Floats:
        """scikit-learn's default. With none, a category of one label could move C any distance at no loss."""
        return np.append(np.full(self.design.width - 1, 1 / self.design.rows), 0.0)

    def minimiser(self, theta: Floats) -> ProjectedBfgs:
        """A minimiser whose first step from `theta` is Newton's."""
        curvature = self.hessian(theta)
        if self.fairness:
            curvature += 2 * self.fairness.beta * np.outer(self._covariances, self._covariances)
        curvature[-1, -1] += 1e-9  # where every chance rounds to 0 or 1, nothing else keeps it positive
        return ProjectedBfgs(curvature)

    def held_out(self, theta: Floats) -> HeldOutMargins:
        """Each row's margin had the fit left it out: to first order, at fixed weights."""
        margins = self.margins(theta)
        gradients = self.shares * (sigmoid(margins) - self.labels)
        if fairness := self.fairness:
            miss = self._covariances @ theta - fairness.sigma
            gradients += 2 * fairness.beta * miss * fairness.shares(self.weights)
        moves = self.design.leverages(self.minimiser(theta).inverse_hessian) * gradients
        return HeldOutMargins(seen=margins, unseen=margins + moves)

    @cached_property
    def _covariances(self) -> Floats:
        """Of each column with the group. C is their product with θ."""
        assert self.fairness
        return self.design.transpose_times(self.fairness.shares(self.weights))


class Learner:
    """Solves Eq. 9 for one weighting after another, each time from the last answer."""

    def __init__(self, design: DesignMatrix, labels: Floats, fairness: CovariancePenalty | None = None) -> None:
        self.loss = PenalisedLoss(design=design, labels=labels, weights=np.ones(design.rows), fairness=fairness)
        self.theta: Floats = np.zeros(design.width)
        self.steps, self.converged = 0, False
        self._minimiser: ProjectedBfgs | None = None

    def fit(self, weights: Floats) -> Floats:
        """The margins of the best model for these row weights."""
        self.loss = loss = replace(self.loss, weights=weights)
        for _ in range(_STEPS // _STEPS_PER_CURVATURE):
            self._minimiser = self._minimiser or loss.minimiser(self.theta)
            minimum = self._minimiser.minimise(loss, self.theta, _STEPS_PER_CURVATURE, _TOLERANCE)
            self.theta, self.converged = minimum.theta, minimum.converged
            self.steps += minimum.steps
            if self.converged:
                break
            self._minimiser = None
        return loss.design @ self.theta
