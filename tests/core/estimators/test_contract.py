"""scikit-learn's own checks of an estimator."""

import numpy as np
import pytest
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

from fairshift import PaperClassifier, RFLearn1, RFLearn2
from fairshift.estimators.arguments import as_table

pytestmark = pytest.mark.filterwarnings("ignore::fairshift.FairshiftWarning")


class Grouped:
    """The checks call fit(X, y) and no more, so this supplies two groups and, where one is needed, a population."""

    def fit(self, X, y):
        groups = np.arange(len(as_table(X))) % 2
        population = {"X_population": X, "sensitive_features_population": groups} if isinstance(self, RFLearn1) else {}
        return super().fit(X, y, sensitive_features=groups, **population)


class GroupedRFLearn1(Grouped, RFLearn1):
    pass


class GroupedRFLearn2(Grouped, RFLearn2):
    pass


class GroupedPaperClassifier(Grouped, PaperClassifier):
    pass


class LargerIsFavourable(GroupedRFLearn2):
    def fit(self, X, y):
        self.positive_label = max(np.asarray(y).tolist())
        return super().fit(X, y)


NEEDS_POSITIVE_LABEL = {
    "check_estimators_dtypes": "its labels are 1 and 2, and which is favourable is never guessed",
    "check_classifier_data_not_an_array": "its labels are 1 and 2, and which is favourable is never guessed",
    "check_classifiers_classes": "its labels are 'one' and 'two', and which is favourable is never guessed",
}
EXPECTED_FAILURES = NEEDS_POSITIVE_LABEL | {"check_fit1d": "a one-dimensional X is read as one column, not refused"}


# A tolerance of 1 binds nothing: the checks ask for accuracy on a few rows, where being surely fair would cost it.
@parametrize_with_checks(
    [
        GroupedRFLearn1(tolerance=1.0),
        GroupedRFLearn2(tolerance=1.0),
        GroupedPaperClassifier("paper:lr"),
    ],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", NEEDS_POSITIVE_LABEL)
def test_the_checks_that_need_a_favourable_label_pass_with_one(name):
    getattr(estimator_checks, name)("RFLearn2", LargerIsFavourable(tolerance=1.0))
