"""Shallow boosted trees on top of a linear score, for the interactions and curves that it misses."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from fairshift.numerics.arrays import Bools, Floats
from fairshift.numerics.logistic import log_loss

Correction = Callable[[sparse.csr_array], Floats]
"""From rows to what the trees add to their log-odds."""

# With fewer rows, the held-out ones cannot tell whether the trees help.
_LEAST_ROWS = 1_000
# Few, small and heavily shrunk trees: the linear score does most of the work, and these fits must be quick.
_MAX_TREES, _PATIENCE = 40, 4
_OPTIONS = {
    # Unlike "binary", this takes labels between 0 and 1.
    "objective": "cross_entropy",
    "num_leaves": 8,
    "learning_rate": 0.3,
    "min_data_in_leaf": 40,
    "max_bin": 63,
    "lambda_l2": 10,
    "num_threads": 1,
    "force_row_wise": True,
    "verbosity": -1,
}
# Early stopping picks the best of many held-out losses, so a gain below this may be luck.
_LEAST_GAIN = 0.002


class ResidualBoosting:
    """Rows to fit trees to. Binning them takes longer than a fit does, so it is done once for all folds."""

    def __init__(self, matrix: sparse.csr_array, labels: Floats | Bools, weights: Floats) -> None:
        self._labels, self._weights, self._binned = labels, weights, None
        if len(labels) >= _LEAST_ROWS:
            import lightgbm  # needs the system's OpenMP library, so it is imported only when used

            self._binned = lightgbm.Dataset(sparse.csr_matrix(matrix), labels, weight=weights, params=_OPTIONS)

    def fit(self, margins: Floats, held_out: Bools) -> Correction | None:
        """Trees fitted to the rows that are not held out; None unless they lower the loss on the others."""
        if self._binned is None:
            return None
        import lightgbm

        binned = self._binned.construct().set_init_score(margins)
        fitted, checked = (binned.subset(np.flatnonzero(part).tolist()) for part in (~held_out, held_out))
        stop = lightgbm.early_stopping(_PATIENCE, verbose=False)
        booster = lightgbm.train(dict(_OPTIONS), fitted, _MAX_TREES, valid_sets=[checked], callbacks=[stop])
        linear_loss = np.average(log_loss(margins[held_out], self._labels[held_out]), weights=self._weights[held_out])
        if booster.best_score["valid_0"]["cross_entropy"] >= linear_loss - _LEAST_GAIN:
            return None
        return lambda rows: np.asarray(booster.predict(sparse.csr_matrix(rows), raw_score=True, num_threads=1))
