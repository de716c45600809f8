"""Optimism: how a row's margin would differ had the fit not seen it. For a linear model by approximate leave-one-out,
and for a learner that also learns its columns by refitting.

Leaving a row out moves θ by about H⁻¹·x times the row's gradient, and so moves its own margin by its leverage xᵀH⁻¹x
times that gradient. A coefficient that a held direction keeps at 0 does not move, and so has no part in H.
"""

from collections.abc import Callable
from functools import cache, lru_cache, partial

import numpy as np

from fairshift.numerics.arrays import Floats, Ints, divide
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.logistic import sigmoid
from fairshift.solver.objective import LinearModel
from fairshift.solver.problem import HeldOutMargins, LearningProblem, LeaveOneOut, RowValues
from fairshift.solver.smoothing import bandwidth, decision_changes

# A row moves by far less than the bandwidth, so its decision is smoothed less than in the objective. Margins from
# refits to half of the rows differ widely, and need less smoothing still.
LEVERAGE_SMOOTHING, _REFIT_SMOOTHING = 0.5, 0.25
# Each pair is the share of an estimated optimism that the delivered model has, and that share's standard error. They
# are rough judgements, chosen on `benchmarks/worlds.py` and checked by `benchmarks/factors.py`. None scales a gap's.
# The Hessian leaves out the curvature that an adversary adds, so its leverages are too large. From simulation.
_SHARE_IF_STIFFENED, _LINEAR_ERROR = 0.7, 0.4
# A fit to half of the rows memorises more of each. Twice the rows leave 1/2 of the optimism where the number of
# parameters is fixed, and 1/√2 where the fit follows noise. Trees and the network lie between, and a scorecard's bins
# follow noise wherever there is much optimism.
FLEXIBLE_SHARE, BINNING_SHARE = (0.6, 0.1), (0.7, 0.15)


class HalfSampleFits:
    """Two-fold cross-fitting, so that every row is scored by a fit that saw it and by one that did not.

    `fit_to` gives all rows' margins from a fit to those that it is given a 1 for. It is not called until it is needed.
    """

    def __init__(
        self, fit_to: Callable[[Floats], Floats], problem: LearningProblem, share: tuple[float, float]
    ) -> None:
        self._fit_to, self._share, self._ranks = fit_to, share, cache(self._fit)
        self._halves = np.random.default_rng(problem.seed).permutation(len(problem.train)) % 2

    def on_scale_of(self, margins: Floats) -> HeldOutMargins:
        """Each fit's ranks as these margins, less their cut-off. Whatever else differs cancels over the halves."""
        refitted, rows, (scale, error) = np.sort(margins)[self._ranks()], np.arange(len(margins)), self._share
        seen, unseen = refitted[self._halves, rows], refitted[1 - self._halves, rows]
        return HeldOutMargins(seen=seen, unseen=unseen, scale=scale, uncertainty=error)

    def _fit(self) -> Ints:
        ranks = np.empty((2, len(self._halves)), np.int64)
        for half in (0, 1):
            ranked = np.sort(own := self._fit_to((self._halves == half).astype(float)))
            ranks[half] = (np.searchsorted(ranked, own) + np.searchsorted(ranked, own, side="right") - 1) // 2
        return ranks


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

    def at(self, theta: Floats, margins: RowValues, cut: float, gradients: RowValues) -> LeaveOneOut:
        held = tuple(np.flatnonzero((self._model.signs != 0) & (theta[:-1] == 0)).tolist())
        influence = self._model.population_influence
        # Fairness can narrow the margins a great deal, and then the same move changes more decisions.
        temperature = LEVERAGE_SMOOTHING * bandwidth(self._problem.judged(margins))

        def linear() -> HeldOutMargins:
            seen = margins.train - cut
            unseen = seen + self._leverages(self._model.design, held) * gradients.train
            scale = _SHARE_IF_STIFFENED if self._problem.cells.has_room else 1.0
            return HeldOutMargins(seen=seen, unseen=unseen, scale=scale, uncertainty=_LINEAR_ERROR)

        def train() -> Floats:
            seen, design = margins.train - cut, self._model.design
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
        rows = self._model.design if margins.population is None else self._model.population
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
