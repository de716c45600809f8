from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from fairlearn import metrics as fairlearn
from sklearn import metrics as sklearn

from fairshift.criteria import CRITERIA
from fairshift.evaluation.drift import psi
from fairshift.evaluation.metrics import Predictions, measure_block
from fairshift.evidence.groups import Groups
from fairshift.evidence.prepare import read_evidence
from fairshift.spec import ReviewOptions

rng = np.random.default_rng(0)
TABLE = pl.DataFrame({"sex": rng.choice(["f", "m"], 900), "race": rng.choice(["a", "b", "c"], 900)})
LABELS = rng.random(900) < 0.4
SCORES = (0.3 * LABELS + 0.6 * rng.random(900) + 0.1 * (TABLE["race"] == "a").to_numpy()).round(2)
DECISIONS = SCORES > 0.5


def block(criterion="demographic_parity", table=TABLE, decisions=DECISIONS, labels=LABELS, weights=None):
    groups = Groups.fit(ReviewOptions(combine="crossed"), table.columns, [table], table="the rows")
    rows = replace(read_evidence(table, groups, ReviewOptions(), table="the rows"), labels=1.0 * labels)
    outcome = Predictions(evidence=rows, decisions=decisions, scores=SCORES[: len(table)], weights=weights)
    return measure_block(outcome, groups, CRITERIA[criterion], 0.95)


@pytest.mark.parametrize("weights", [None, rng.gamma(2, size=900)])
@pytest.mark.parametrize(
    ("criterion", "theirs"),
    [
        ("demographic_parity", fairlearn.demographic_parity_difference),
        ("equal_opportunity", fairlearn.equal_opportunity_difference),
        ("equalized_odds", fairlearn.equalized_odds_difference),
        ("impact_ratio", lambda *args, **keywords: 1 - fairlearn.demographic_parity_ratio(*args, **keywords)),
    ],
)
def test_gaps_agree_with_fairlearn(criterion, theirs, weights):
    ours = block(criterion, weights=weights)
    for gaps, columns in [(ours, ["sex", "race"]), *((column, [column.name]) for column in ours.by_column)]:
        given = {"sensitive_features": TABLE[columns].to_pandas(), "sample_weight": weights}
        assert gaps.disparity == pytest.approx(theirs(LABELS, DECISIONS, **given))
        assert gaps.impact_ratio == pytest.approx(fairlearn.demographic_parity_ratio(LABELS, DECISIONS, **given))
        assert gaps.disparity_interval[0] <= gaps.disparity < gaps.disparity_interval[1]
    assert [column.name for column in ours.by_column] == ["sex", "race"]
    assert min(group.impact_ratio for group in ours.groups) == pytest.approx(ours.impact_ratio)
    assert max(group.impact_ratio for group in ours.groups) == 1


def test_rates_agree_with_scikit_learn():
    weights = rng.gamma(2, size=900)
    ours, given = block(weights=weights), {"sample_weight": weights}
    assert ours.accuracy == pytest.approx(sklearn.accuracy_score(LABELS, DECISIONS, **given))
    assert ours.auc == pytest.approx(sklearn.roc_auc_score(LABELS, SCORES, **given))
    assert ours.precision == pytest.approx(sklearn.precision_score(LABELS, DECISIONS, **given))
    assert ours.bad_outcome_rate == pytest.approx(1 - ours.precision)
    assert ours.true_positive_rate == pytest.approx(sklearn.recall_score(LABELS, DECISIONS, **given))
    assert ours.false_positive_rate == pytest.approx(fairlearn.false_positive_rate(LABELS, DECISIONS, **given))


def test_unknown_groups_are_shown_and_undefined_rates_are_null():
    table = pl.DataFrame({"sex": ["f", "f", "m", "m", None] * 5})
    good = np.array([0, 0, 1, 0, 1] * 5, bool)
    ours = block(table=table, decisions=good, labels=good)
    women, men, unknown = ours.groups
    assert (ours.risk_difference, ours.impact_ratio) == (0.5, 0)
    assert (women.precision, women.true_positive_rate, women.auc, men.precision) == (None, None, None, 1)
    assert (unknown.group, unknown.rows, unknown.impact_ratio) == ({"sex": None}, 5, None)


def test_psi_worked_on_paper():
    assert psi(np.array([50.0, 50.0]), np.array([8.0, 2.0])) == pytest.approx(0.3 * np.log(4))
