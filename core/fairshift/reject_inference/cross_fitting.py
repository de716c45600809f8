"""A ridge logistic model with shallow trees on top, fitted once without each fold of its rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Bools, Floats, Ints, at_most
from fairshift.numerics.boosting import Correction, ResidualBoosting
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.logistic import LogisticFit, choose_ridge, fit_logistic
from fairshift.selection.screening import is_wide, screen

# Each fit sees three quarters of the rows. More folds cost time, and changed no bad rate on the policies.
FOLDS = 4
# More rows would sharpen the model by far less than extrapolating it blurs it.
_ROWS_TO_FIT = 60_000
# Beyond this many rows, each is scored by one fold's model and not by all, which would take most of a job's time.
_ROWS_TO_AVERAGE = 200_000


class CrossFit:
    """The fits to the usable rows. Its figures are log-odds."""

    def __init__(
        self, rows: EncodedRows, labels: Floats, usable: Bools, rng: np.random.Generator, weights: Floats | None
    ) -> None:
        self._rows, self._folds = rows, rng.permutation(len(rows)) % FOLDS
        some = at_most(np.flatnonzero(usable), _ROWS_TO_FIT, rng)
        fitted, folds = rows if len(some) == len(rows) else rows.take(some), self._folds[some]
        labels, weights = labels[some], np.ones(len(some)) if weights is None else weights[some]
        ridge = choose_ridge(DesignMatrix.of_filled(fitted.matrix), labels, weights)
        boosting = None if is_wide(rows) else ResidualBoosting(fitted.matrix, labels, weights)

        def fit(held_out: Bools) -> _FoldModel:
            linear, places = fit_logistic(fitted.matrix, labels, ridge, ~held_out * weights), None
            margins = linear.margins(fitted.matrix)
            if boosting is None:
                places = screen(fitted, labels, margins, ~held_out * weights, main_effects=True)
                if not len(places):
                    return _FoldModel(linear=linear, trees=None, places=None)
            own = boosting or ResidualBoosting(_columns(fitted, places), labels, weights)
            return _FoldModel(linear=linear, trees=own.fit(margins, held_out), places=places)

        self._fits = [fit((folds == fold) & (folds != fold).any()) for fold in range(FOLDS)]

    def unseen(self) -> Floats:
        """For each of its own rows, from the fit that did not see it."""
        return self._by_fold(self._rows, self._folds)

    def mean(self, others: EncodedRows) -> Floats:
        """For other rows."""
        if len(others) > _ROWS_TO_AVERAGE:
            return self._by_fold(others, np.arange(len(others)) % FOLDS)
        return np.asarray(np.mean([fit.margins(others) for fit in self._fits], axis=0))

    def own_effects(self) -> Floats:
        """How far having seen each row moves the linear part of the fits' mean for that very row."""
        linear = np.array([fit.linear.margins(self._rows.matrix) for fit in self._fits])
        return np.asarray(linear.mean(0) - linear[self._folds, np.arange(len(self._rows))])

    def _by_fold(self, rows: EncodedRows, folds: Ints) -> Floats:
        margins = np.zeros(len(rows))
        for fold in np.unique(folds):
            margins[folds == fold] = self._fits[fold].margins(rows.take(folds == fold))
        return margins


@dataclass(frozen=True, kw_only=True)
class _FoldModel:
    linear: LogisticFit
    trees: Correction | None
    places: Ints | None
    """The columns that the trees read; None for all."""

    def margins(self, rows: EncodedRows) -> Floats:
        return self.linear.margins(rows.matrix) + (self.trees(_columns(rows, self.places)) if self.trees else 0)


def _columns(rows: EncodedRows, places: Ints | None) -> sparse.csr_array:
    """These columns, in the slots that they had."""
    if places is None:
        return rows.matrix
    return EncodedRows(slots=rows.slots.take(places, 1), values=rows.values.take(places, 1), width=rows.width).matrix
