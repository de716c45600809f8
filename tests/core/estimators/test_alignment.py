from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

from fairshift import InputError, RFLearn1, labelled_scorer, train
from fairshift.tables import require_aligned
from tests.core.estimators.loans import KNOWN, SEX, X, Y
from tests.core.support import refusal

ARGUMENTS = {"X": X, "y": Y, "sensitive_features": SEX} | KNOWN


@pytest.fixture(scope="module")
def aligned():
    return RFLearn1().fit(**ARGUMENTS)


@pytest.mark.parametrize("name", [*ARGUMENTS, "sample_weight"])
def test_an_argument_whose_index_is_in_another_order_is_refused(name):
    given = ARGUMENTS | {"sample_weight": X["age"]}
    error = refusal(RFLearn1().fit, **given | {name: given[name][::-1]})
    assert (error.code, f"{name} " in error.message) == ("misaligned_index", True)


def test_tables_sorted_together_are_aligned():
    order, other_order = X.sort_values("income").index, KNOWN["X_population"].sort_values("age").index
    sorted_together = {name: table.loc[other_order if name in KNOWN else order] for name, table in ARGUMENTS.items()}
    model = RFLearn1().fit(**sorted_together)
    assert model.verdict_.status == "met"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([2, 0, 1], pd.RangeIndex(3), True),  # shuffled beside reset
        ([0, 0, 1], [0, 1, 0], True),
        ([0, 0, 1], [0, 0, 1], False),
        ([4, 5, 6], [5, 6, 7], True),  # shifted
        ([4, 5, 6], [7, 8, 9], False),
        ([7, 3, 5], pd.RangeIndex(3), False),  # a subset beside a reset copy: its labels say nothing
        (["a", 1, None], [None, "a", 1], True),
        ([np.nan, 1, 2], [np.nan, 1, 2], False),
        ([0.0, 2.0, 1.0], [0, 1, 2], True),
        (pd.date_range("2024", periods=3), pd.date_range("2024", periods=3)[::-1], True),
        (pd.date_range("2024", periods=3), pd.RangeIndex(3), False),
        (pd.CategoricalIndex(list("abc")), list("cab"), True),
        ([[1, 1, 2], list("aba")], [[2, 1, 1], list("aab")], True),  # two levels
        ([[1, 1, 2], list("aba")], [2, 1, 1], False),
    ],
)
def test_which_indexes_are_misaligned(first, second, expected):
    one, other = pd.Series(range(3), index=first), pd.Series(range(3), index=second)
    for arguments in {"X": one.to_frame(), "y": other}, {"X": np.zeros(3), "s": {"a": one, "b": [0, 1, 2], "c": other}}:
        with pytest.raises(InputError, match="another order") if expected else nullcontext():
            require_aligned(arguments)


def test_a_dict_of_series_is_checked_in_fit_and_in_a_job():
    error = refusal(RFLearn1().fit, **ARGUMENTS | {"sensitive_features": {"sex": SEX.sort_values()}})
    assert "X and sensitive_features['sex']" in error.message
    columns = dict(X.items()) | {"sex": SEX, "repaid": Y.sort_values()}
    assert refusal(train, {"label": "repaid", "protected": ["sex"]}, columns).field == "repaid"


def test_scoring_refuses_too(aligned):
    columns = dict(X.items()) | {"income": X["income"].sort_values()}
    for call in (
        lambda: aligned.score(X, Y[::-1]),
        lambda: aligned.score(X, Y, sample_weight=X["age"][::-1]),
        lambda: labelled_scorer()(aligned, X, Y[::-1]),
        lambda: aligned.predict(columns),
        lambda: aligned.model_.score(columns),
    ):
        assert refusal(call).code == "misaligned_index"
