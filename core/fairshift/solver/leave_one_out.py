"""Approximate leave-one-out for a linear model.

Leaving a row out moves θ by about H⁻¹·x times the row's gradient, and so moves its own margin by its leverage xᵀH⁻¹x
times that gradient. A coefficient that a held direction keeps at 0 does not move, and so has no part in H.
"""

from collections.abc import Callable
from functools import cache, lru_cache, partial

import numpy as np

from fairshift.numerics.arrays import Floats, divide
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.logistic import sigmoid
from fairshift.solver.objective import LinearModel
from fairshift.solver.problem import HeldOutMargins, LearningProblem, LeaveOneOut, RowValues
from fairshift.solver.smoothing import bandwidth, decision_changes

# A row moves by far less than the bandwidth, so its decision is smoothed less than in the objective. Margins from
# refits to half of the rows differ widely, and need less smoothing still.
LEVERAGE_SMOOTHING, _REFIT_SMOOTHING = 0.5, 0.25
# The Hessian leaves out the curvature that an adversary adds, so its leverages are too large. In
# simulation the true optimism in accuracy and AUC was this share of the estimate, give or take the second.
_SHARE_IF_STIFFENED, _UNCERTAINTY = 0.7, 0.4


class LinearLeaveOneOut:
    """`refits` is for a learner that also learnt the model's columns from the training rows."""

    def __init__(
        self,
        problem: LearningProblem,
        model: LinearModel,
        inverse_hessian: Floats,
        refits: Callable[[], HeldOutMargins] | None,
    ) -> None:
        self._problem, self._model, self._refits = problem, model, refits
        self._inverse_without = lru_cache(1)(partial(_inverse_without, inverse_hessian))
        self._leverages = lru_cache(2)(lambda design, held: design.leverages(self._inverse_without(held)))
        self._from_refits = cache(self._refit_changes)

    def at(self, theta: Floats, margins: RowValues, gradients: RowValues) -> LeaveOneOut:
        held = tuple(np.flatnonzero((self._model.signs != 0) & (theta[:-1] == 0)).tolist())
        cut, influence = self._problem.cut_off(margins), self._model.population_influence
        # Fairness can narrow the margins a great deal, and then the same move changes more decisions.
        temperature = LEVERAGE_SMOOTHING * bandwidth(self._problem.judged(margins))

        def linear() -> HeldOutMargins:
            seen = margins.train - cut
            unseen = seen + self._leverages(self._model.train, held) * gradients.train
            scale = _SHARE_IF_STIFFENED if self._problem.cells.has_room else 1.0
            return HeldOutMargins(seen=seen, unseen=unseen, scale=scale, uncertainty=_UNCERTAINTY)

        def train() -> Floats:
            seen, design = margins.train - cut, self._model.train
            pull = self._pull_on_cut_off(design, held, margins, cut, temperature)
            unseen = seen + np.maximum(self._leverages(design, held) - pull, 0) * gradients.train
            return decision_changes(seen, unseen, temperature) + self._from_refits()

        def population() -> Floats:
            assert margins.population is not None
            assert self._model.population is not None
            seen = margins.population - cut
            unseen = seen if influence is None else seen + influence
            if (own := gradients.population) is not None:
                pull = self._pull_on_cut_off(self._model.population, held, margins, cut, temperature)
                unseen = unseen + np.maximum(self._free_leverages(self._model.population, held, own) - pull, 0) * own
            return decision_changes(seen, unseen, temperature)

        return LeaveOneOut(
            train=train,
            margins=self._refits or linear,
            population=None if gradients.population is None and influence is None else population,
        )

    def _pull_on_cut_off(
        self, design: DesignMatrix, held: tuple[int, ...], margins: RowValues, cut: float, temperature: float
    ) -> Floats | float:
        """The part of each row's leverage that moves all the rows on the cut-off alike. At a selection rate the cut-off
        moves with them, and no decision changes."""
        if self._problem.selection_rate is None:
            return 0.0
        rated, weights = self._problem.rated(margins)
        approved = sigmoid((rated - cut) / temperature)
        nearness = weights * approved * (1 - approved) + np.finfo(float).tiny
        rows = self._model.train if margins.population is None else self._model.population
        assert rows is not None
        return design @ (self._inverse_without(held) @ rows.transpose_times(nearness / nearness.sum()))

    def _refit_changes(self) -> Floats | float:
        if self._refits is None:
            return 0.0
        # Unscaled, because a bound on fairness should err on the wide side.
        held = self._refits()
        return decision_changes(held.seen, held.unseen, _REFIT_SMOOTHING * bandwidth(held.seen))

    def _free_leverages(self, design: DesignMatrix, held: tuple[int, ...], gradients: Floats) -> Floats:
        """Leverages without the direction of the constraint's own gradient, along which the solver undoes any move."""
        gradient = design.transpose_times(gradients)
        step = self._inverse_without(held) @ gradient
        return np.asarray(self._leverages(design, held) - divide((design @ step) ** 2, np.array(gradient @ step)))


def _inverse_without(inverse: Floats, held: tuple[int, ...]) -> Floats:
    """The inverse Hessian of the other coefficients alone, with zeros for these: a Schur complement."""
    if not held:
        return inverse
    rows = inverse[list(held)]
    return np.asarray(inverse - rows.T @ np.linalg.solve(rows[:, list(held)], rows))
