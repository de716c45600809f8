import numpy as np
import pandas as pd
import pytest

from fairshift import FairshiftWarning, RFLearn1, labelled_scorer
from fairshift.estimators.alignment import misaligned
from tests.core.estimators.loans import KNOWN, SEX, X, Y, codes

ARGUMENTS = {"X": X, "y": Y, "sensitive_features": SEX} | KNOWN


@pytest.fixture(scope="module")
def aligned():
    return RFLearn1().fit(**ARGUMENTS)


@pytest.mark.parametrize("name", ARGUMENTS)
def test_position_decides_but_reordered_labels_rule_out_met(name, aligned):
    relabelled = ARGUMENTS[name].set_axis(ARGUMENTS[name].index[::-1])
    with pytest.warns(FairshiftWarning, match=f"{name} .*same index labels in another order"):
        model = RFLearn1().fit(**ARGUMENTS | {name: relabelled})
    assert (model.predict_proba(X) == aligned.predict_proba(X)).all()
    assert (aligned.verdict_.status, model.verdict_.status) == ("met", "inconclusive")
    assert "misaligned_index" in codes(model)
    assert model.model_.verdict == model.verdict_


def test_tables_sorted_together_are_aligned():
    order, other_order = X.sort_values("income").index, KNOWN["X_population"].sort_values("age").index
    sorted_together = {name: table.loc[other_order if name in KNOWN else order] for name, table in ARGUMENTS.items()}
    model = RFLearn1().fit(**sorted_together)
    assert (model.verdict_.status, "misaligned_index" in codes(model)) == ("met", False)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([2, 0, 1], pd.RangeIndex(3), True),  # shuffled beside reset
        ([0, 0, 1], [0, 1, 0], True),
        ([0, 0, 1], [0, 0, 1], False),
        ([0, 0, 1], [0, 1, 1], False),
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
    assert bool(misaligned(X=one.to_frame(), y=other)) == expected
    assert bool(misaligned(X=np.zeros(3), sensitive_features={"a": one, "b": [0, 1, 2], "c": other})) == expected


def test_a_dict_of_series_is_checked_in_fit():
    with pytest.warns(FairshiftWarning, match=r"X and sensitive_features\['sex'\]"):
        model = RFLearn1().fit(**ARGUMENTS | {"sensitive_features": {"sex": SEX.sort_values()}})
    assert model.verdict_.status != "met"


def test_scoring_warns_too(aligned):
    columns = dict(X.items()) | {"income": X["income"].sort_values()}
    for call in (
        lambda: aligned.score(X, Y[::-1]),
        lambda: aligned.score(X, Y, sample_weight=X["age"][::-1]),
        lambda: labelled_scorer()(aligned, X, Y[::-1]),
        lambda: aligned.predict(columns),
    ):
        with pytest.warns(FairshiftWarning, match="same index labels in another order"):
            call()
