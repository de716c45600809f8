"""A ridge logistic model with shallow trees on top, fitted once without each fold of its rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fairshift.features.rows import EncodedRows
from fairshift.numerics.arrays import Bools, Floats, Ints, at_most
from fairshift.numerics.boosting import Correction, boost
from fairshift.numerics.design import DesignMatrix
from fairshift.numerics.logistic import fit_logistic
from fairshift.numerics.ridge import choose_ridge
from fairshift.selection.screening import is_wide, only, screen

# Each fit sees three quarters of the rows. More folds cost time, and changed no bad rate on the policies.
FOLDS = 4
# The logistic learner's ridge, so that the inferred labels are no flatter than the model that is fitted to them.
RIDGE = 3.0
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
        ridge = choose_ridge(DesignMatrix.of_filled(fitted.matrix), labels, weights, RIDGE)
        self._fits = [
            _Fit.of(fitted, labels, weights, (folds == fold) & (folds != fold).any(), ridge) for fold in range(FOLDS)
        ]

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
        linear = np.array([fit.linear(self._rows) for fit in self._fits])
        return np.asarray(linear.mean(0) - linear[self._folds, np.arange(len(self._rows))])

    def _by_fold(self, rows: EncodedRows, folds: Ints) -> Floats:
        margins = np.zeros(len(rows))
        for fold in np.unique(folds):
            margins[folds == fold] = self._fits[fold].margins(rows.take(folds == fold))
        return margins


@dataclass(frozen=True, kw_only=True)
class _Fit:
    coefficients: Floats
    intercept: float
    trees: Correction | None
    places: Ints | None
    """The columns that the trees read; None for all."""

    @classmethod
    def of(cls, rows: EncodedRows, labels: Floats, weights: Floats, held_out: Bools, ridge: float) -> "_Fit":
        coefficients, intercept = fit_logistic(rows.matrix, labels, ridge, ~held_out * weights)
        margins = rows.matrix @ coefficients + intercept
        places = screen(rows, labels, margins, ~held_out * weights, main_effects=True) if is_wide(rows) else None
        has_columns = places is None or len(places) > 0
        trees = boost(_columns(rows, places), labels, margins, held_out, weights) if has_columns else None
        return cls(coefficients=coefficients, intercept=intercept, trees=trees, places=places)

    def linear(self, rows: EncodedRows) -> Floats:
        return np.asarray(rows.matrix @ self.coefficients + self.intercept)

    def margins(self, rows: EncodedRows) -> Floats:
        return self.linear(rows) + (self.trees(_columns(rows, self.places)) if self.trees else 0)


def _columns(rows: EncodedRows, places: Ints | None) -> sparse.csr_array:
    return (rows if places is None else only(rows, places)).matrix
