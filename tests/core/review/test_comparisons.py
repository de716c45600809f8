"""The reviewer's table, against SciPy's exact test, Fairlearn's metrics and sums worked by hand."""

import numpy as np
import polars as pl
import pytest
from fairlearn.metrics import MetricFrame, selection_rate
from scipy.stats import fisher_exact, ks_2samp
from sklearn.metrics import roc_auc_score

from fairshift import DecisionAuditSpec, audit_decisions, audit_model
from tests.core.support import LOANS, codes, refusal, trained


def decided(**groups):
    """Each group as (approved, refused)."""
    rows = [(name, k < counts[0]) for name, counts in groups.items() for k in range(sum(counts))]
    return pl.DataFrame(rows, ["race", "approved"], orient="row")


def audit(rows, **options):
    return audit_decisions(rows, DecisionAuditSpec(**{"decision": "approved", "protected": ["race"]} | options))


def by_group(result):
    return {row.group: row for row in result.comparisons}


COUNTS = {"White": (1820, 180), "Black": (134, 66), "Asian": (380, 20), "Native": (5, 4)}
AGAINST_WHITE = {"reference": {"race": "White"}, "criterion": "impact_ratio"}


def test_each_figure_agrees_with_an_independent_one():
    rows = decided(**COUNTS)
    table = by_group(audit(rows, **AGAINST_WHITE))
    approved = rows["approved"].to_numpy()
    rates = MetricFrame(
        metrics=selection_rate, y_true=approved, y_pred=approved, sensitive_features=rows["race"].to_numpy()
    ).by_group
    assert set(table) == {"Black", "Asian", "Native"}
    for name, row in table.items():
        assert (row.column, row.reference, row.rows) == ("race", "White", sum(COUNTS[name]))
        assert row.selection_rate == pytest.approx(rates[name])
        assert row.impact_ratio == pytest.approx(rates[name] / rates["White"])
        assert row.risk_difference == pytest.approx(rates["White"] - rates[name])
        assert row.p_value == pytest.approx(fisher_exact([COUNTS[name], COUNTS["White"]]).pvalue)
        assert row.impact_ratio_interval[0] < row.impact_ratio < row.impact_ratio_interval[1]
    # At 91%, 182 of the 200 would be approved.
    assert (table["Black"].shortfall, table["Asian"].shortfall) == (pytest.approx(182 - 134), 0)


def test_the_ratios_interval_covers_the_true_ratio():
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        white, black = rng.binomial([300, 60], [0.8, 0.6])
        rows = decided(White=(white, 300 - white), Black=(black, 60 - black))
        low, high = audit(rows, **AGAINST_WHITE).comparisons[0].impact_ratio_interval
        covered.append(low <= 0.75 <= high)
        assert high - low < 0.45
    assert np.mean(covered) >= 0.9


def test_a_certain_gap_near_the_limit_is_said_to_be_certain():
    verdict = audit(decided(White=(1820, 180), Black=(134, 66)), **AGAINST_WHITE | {"min_ratio": 0.75}).verdict
    assert (verdict.status, verdict.gap_exists) == ("inconclusive", True)
    assert all(words in verdict.summary for words in ("67.0%", "91.0%", "chance does not explain"))
    assert not audit(decided(White=(45, 5), Black=(8, 2)), **AGAINST_WHITE).verdict.gap_exists


def test_a_group_that_does_better_than_its_reference_is_no_breach():
    rows = decided(White=(3000, 3000), Asian=(2700, 300))
    assert audit(rows, **AGAINST_WHITE).verdict.status == "met"
    assert audit(rows, criterion="impact_ratio").verdict.status == "not_met"


def test_without_a_reference_it_is_the_most_approved_group_that_is_not_tiny():
    result = audit(decided(White=(900, 100), Black=(300, 100), Native=(3, 0)))
    assert {row.reference for row in result.comparisons} == {"White"}


def test_a_small_group_is_measured_and_not_covered():
    rows = decided(White=(2700, 300), Black=(2700, 300), Native=(8, 30))
    assert audit(rows, **AGAINST_WHITE).verdict.status == "not_met"
    result = audit(rows, **AGAINST_WHITE, min_group_share=0.05)
    assert (result.verdict.status, result.verdict.not_covered) == ("met", ["race=Native"])
    assert "Native" in result.verdict.summary
    assert (by_group(result)["Native"].constrained, by_group(result)["Native"].status) == (False, "not_met")


def test_each_attribute_keeps_every_row_that_has_it():
    rng = np.random.default_rng(1)
    rows = decided(White=(700, 300), Black=(300, 300)).with_columns(
        age=pl.Series(rng.integers(18, 80, 1600)).scatter(np.arange(0, 1600, 2), None)
    )
    alone = audit(rows, reference={"race": "White"})
    options = {"combine": "separately", "reference": {"race": "White", "age": "25 to <62"}, "bands": {"age": [62, 25]}}
    both = audit(rows, protected=["race", "age"], **options)
    assert by_group(both)["Black"] == by_group(alone)["Black"]
    assert by_group(both)["62+"].rows == (rows["age"] >= 62).sum()
    assert by_group(both)["<25"].rows == (rows["age"] < 25).sum()


def test_a_monitored_column_cannot_fail_the_verdict():
    rows = decided(White=(3000, 3000), Black=(3000, 3000))
    rows = rows.with_columns(region=pl.when(pl.col("approved")).then(pl.lit("north")).otherwise(pl.lit("south")))
    result = audit(rows, monitor=["region"])
    assert result.verdict.status == "met"
    assert (by_group(result)["south"].constrained, by_group(result)["south"].status) == (False, "not_met")


@pytest.mark.parametrize(
    ("options", "field", "words"),
    [
        ({"reference": {"race": "Blue"}}, "reference", "'White'"),
        ({"reference": {"rase": "White"}}, "reference", "'race'"),
        (
            {"protected": ["race", "sex"], "reference": {"race": "White"}, "combine": "crossed"},
            "reference",
            "separately",
        ),
        ({"bands": {"race": [3]}}, "bands", "numbers"),
        ({"monitor": ["race"]}, "monitor", "twice"),
        ({"min_group_share": 0.49}, "min_group_share", "Lower"),
    ],
)
def test_options_that_cannot_work_are_refused(options, field, words):
    rows = decided(**COUNTS).with_columns(sex=pl.int_range(pl.len()) % 2)
    error = refusal(audit, rows, **options)
    assert error.field == field
    assert words in error.message


def test_a_model_is_audited_on_attributes_that_training_did_not_name():
    model, rows = trained().model, LOANS.test
    options = {"combine": "separately", "bands": {"age": [40]}, "reference": {"age": "40+", "sex": "male"}}
    result = audit_model(model, rows, protected=["sex", "age"], **options)
    scores, young = np.array(model.score(rows).scores), (rows["age"] < 40).to_numpy()
    row, (own, others) = by_group(result)["<40"], (scores[young], scores[~young])
    pooled = np.sqrt((len(own) * own.var() + len(others) * others.var()) / (len(scores) - 2))
    assert row.selection_rate == pytest.approx((own > 0.5).mean())
    assert row.standardised_score_difference == pytest.approx((others.mean() - own.mean()) / pooled)
    assert "absent_group" not in codes(result)


def test_gini_and_ks_agree_with_scikit_learn_and_scipy():
    model, good = trained().model, (LOANS.test["repaid"] == "yes").to_numpy()
    scores, metrics = np.array(model.score(LOANS.test).scores), audit_model(model, LOANS.test).metrics
    assert metrics.gini == pytest.approx(2 * roc_auc_score(good, scores) - 1)
    assert metrics.ks == pytest.approx(ks_2samp(scores[good], scores[~good]).statistic)
