"""Splitting into folds: rows that have no outcome, and a population that must not be split."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

from fairshift.estimators.outcomes import outcome_column
from fairshift.tables import as_categories, as_frame


class PartlyLabelledKFold(StratifiedKFold):  # type: ignore[misc]
    """Stratified folds for a y in which some rows have no outcome, which scikit-learn's own refuse.

    Those rows are a stratum of their own, so each fold has the whole file's share of declined applicants.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    shuffle : bool, default=False
        Shuffle each stratum before splitting it. Set it if the file is sorted.
    random_state : int, RandomState or None, default=None
        Fixes the shuffle.

    Examples
    --------
    >>> from fairshift import PartlyLabelledKFold
    >>> y = ["yes", "yes", "no", "no", None, None]
    >>> [[y[row] for row in test] for _, test in PartlyLabelledKFold(2).split(range(6), y)]
    [['yes', 'no', None], ['yes', 'no', None]]
    """

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """The training rows and the test rows of each fold, by position."""
        column = outcome_column(y, len(as_frame(X)))
        strata = as_categories(column).rank("dense").fill_null(0).to_numpy()
        yield from super().split(strata, strata, groups)


def keep_whole(table: Any) -> tuple[Any]:
    """Give every fold of a cross-validation the whole population.

    scikit-learn cuts into folds any argument of `fit` that has as many rows as X, and a population may have that
    many by chance. Wrap `X_population` and `sensitive_features_population` in this, and it cuts neither.

    Parameters
    ----------
    table : table or column
        Anything that `fit` takes for those arguments.

    Returns
    -------
    tuple
        A tuple of one item. `Pipeline` transforms the items of a tuple, so `transform_input` still works.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from fairshift import RFLearn1, keep_whole
    >>> from fairshift.synthetic import loan_applicants
    >>> loans = loan_applicants(2_000)
    >>> X, y = loans.train.drop("repaid"), loans.train["repaid"]
    >>> params = {"sensitive_features": "sex", "X_population": keep_whole(loans.population.head(len(X)))}
    >>> cross_val_score(RFLearn1(), X, y, cv=2, params=params).shape
    (2,)
    """
    return (table,)


def unwrap(argument: Any) -> Any:
    """What `keep_whole` was given, or the argument itself."""
    return argument[0] if isinstance(argument, tuple) and len(argument) == 1 else argument
