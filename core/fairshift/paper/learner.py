"""The learner's step, Eq. 9. With margins d = Xθ (the intercept last) and fixed row weights r, it minimises

    mean(r·logloss(d, y))  +  β·(C − σ)²  +  |w|²/2n

where w is θ without the intercept, and C is mean((a − ā)·r·d) (Eq. 6) or mean((a − ā)·d) (Eq. 5).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairshift.numerics.arrays import Bools, Floats
from fairshift.solver.minimax import smoothing_width
from fairshift.solver.objective import Design, Minimiser, log_loss, sigmoid

_STEPS = 200
_GAIN = 1e-11
# A curvature costs about as much as this many steps, so it is worth renewing when a fit needs more.
_STEPS_PER_CURVATURE = 15


@dataclass(frozen=True)
class Fairness:
    """The covariance between group and margin, with its bound σ and the weight β of its penalty."""

    centred_groups: Floats
    beta: float
    sigma: float
    weighted: bool

    def shares(self, weights: Floats) -> Floats:
        """What each row's margin is multiplied by in C."""
        return self.centred_groups * (weights if self.weighted else 1.0) / len(weights)


@dataclass(frozen=True)
class PenalisedLoss:
    design: Design
    labels: Bools
    weights: Floats
    fairness: Fairness | None = None

    def __call__(self, theta: Floats) -> tuple[float, Floats]:
        margins = self.design @ theta
        value = self.weights @ log_loss(margins, self.labels) / len(margins) + self._ridges @ theta**2 / 2
        if self.fairness:
            value += self.fairness.beta * (self._shares @ margins - self.fairness.sigma) ** 2
        return float(value), self.design.pull(self._pulls(margins)) + self._ridges * theta

    def minimiser(self, theta: Floats) -> Minimiser:
        """A minimiser whose first step from `theta` is Newton's."""
        chance = sigmoid(self.design @ theta)
        curvature = self.design.gram(self.weights * chance * (1 - chance) / len(chance)) + np.diag(self._ridges)
        if self.fairness:
            direction = self.design.pull(self._shares)
            curvature += 2 * self.fairness.beta * np.outer(direction, direction)
        curvature[-1, -1] += 1e-9  # where every chance rounds to 0 or 1, nothing else keeps it positive
        return Minimiser(curvature, np.zeros(len(theta) - 1, np.int64))

    def unseen(self, theta: Floats) -> Floats:
        """How each row's smoothed decision would change had the fit left it out: to first order, at fixed weights."""
        margins = self.design @ theta
        moves = self.design.leverages(self.minimiser(theta).inverse) * self._pulls(margins)
        temperature = smoothing_width(margins) / 2
        return sigmoid((margins + moves) / temperature) - sigmoid(margins / temperature)

    def _pulls(self, margins: Floats) -> Floats:
        """The derivative by each row's margin."""
        pulls: Floats = self.weights * (sigmoid(margins) - self.labels) / len(margins)
        if self.fairness:
            pulls += 2 * self.fairness.beta * (self._shares @ margins - self.fairness.sigma) * self._shares
        return pulls

    @cached_property
    def _shares(self) -> Floats:
        assert self.fairness
        return self.fairness.shares(self.weights)

    @cached_property
    def _ridges(self) -> Floats:
        """scikit-learn's default. With none, a category of one label could move C any distance at no loss."""
        return np.append(np.full(self.design.width - 1, 1 / self.design.rows), 0.0)


class Learner:
    """Solves Eq. 9 for one weighting after another, each time from the last answer."""

    def __init__(self, design: Design, labels: Bools, fairness: Fairness | None = None) -> None:
        self.loss = PenalisedLoss(design, labels, np.ones(design.rows), fairness)
        self.theta: Floats = np.zeros(design.width)
        self.steps, self.converged = 0, False
        self._minimiser: Minimiser | None = None

    def fit(self, weights: Floats) -> Floats:
        """The margins of the best model for these row weights."""
        self.loss = loss = PenalisedLoss(self.loss.design, self.loss.labels, weights, self.loss.fairness)
        for _ in range(_STEPS // _STEPS_PER_CURVATURE):
            self._minimiser = self._minimiser or loss.minimiser(self.theta)
            self.theta, taken, self.converged = self._minimiser.run(loss, self.theta, _STEPS_PER_CURVATURE, _GAIN)
            self.steps += taken
            if self.converged:
                break
            self._minimiser = None
        return loss.design @ self.theta
