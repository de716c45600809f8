"""scikit-learn's scores, on the rows that have an outcome."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing  # documented and public, despite its name

from fairshift.estimators.base import FairClassifier
from fairshift.estimators.outcomes import is_blank, outcome_column, require_outcomes
from fairshift.tables import as_frame, require_aligned

Scorer = Callable[[Any, Any, Any], float]


def labelled_scorer(scoring: str | Scorer = "accuracy") -> Scorer:
    """A scorer that leaves out the rows with no outcome, which scikit-learn's own refuse.

    The rows that remain are the selected ones, so the score compares models on them. It is no estimate for the
    population, and says nothing of fairness.

    Parameters
    ----------
    scoring : str or callable, default="accuracy"
        The name of a scikit-learn scorer, or a scorer.

    Returns
    -------
    callable
        For the `scoring` of `GridSearchCV`, `cross_validate` and their like.

    Raises
    ------
    ValueError
        If scikit-learn has no scorer of that name.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from fairshift import PartlyLabelledKFold, RFLearn1, labelled_scorer
    >>> from fairshift.synthetic import loan_applicants
    >>> everyone = loan_applicants(2_000).applicants
    >>> search = GridSearchCV(
    ...     RFLearn1(unlabelled="unselected"),
    ...     {"tolerance": [0.02, 0.5]},
    ...     scoring=labelled_scorer("roc_auc"),
    ...     cv=PartlyLabelledKFold(2),
    ... )
    >>> search.fit(everyone.drop("repaid"), everyone["repaid"], sensitive_features="sex").best_params_
    {'tolerance': 0.5}
    """
    return partial(_score_labelled, get_scorer(scoring))


def _score_labelled(scorer: Scorer, estimator: Any, X: Any, y: Any) -> float:
    require_aligned({"X": X, "y": y})
    column, final = outcome_column(y, len(as_frame(X))), _final_step(estimator)
    if isinstance(final, FairClassifier):
        rows, outcomes = final._labelled(column)
    else:
        rows = require_outcomes(~is_blank(column))
        outcomes = np.array(column.gather(rows).to_list())
    return scorer(estimator, _safe_indexing(X, rows), outcomes)


def _final_step(estimator: Any) -> Any:
    """The classifier inside pipelines and fitted searches, which knows what the values of y mean."""
    if isinstance(estimator, Pipeline):
        return _final_step(estimator[-1])
    return _final_step(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else estimator
