"""Audits of columns that are incomplete, copied, constant or named for the bad event."""

import polars as pl
import pytest
from fairlearn.metrics import demographic_parity_difference, demographic_parity_ratio

from fairshift import DecisionAuditSpec, RFLearn2, audit_decisions, train
from fairshift.spec import Spec
from fairshift.training.fit import fit_tables
from tests.core.support import FEW, LOANS, codes, refusal

ROWS = LOANS.test.with_columns(decision=pl.col("income") > 40_000)
REPAID = pl.col("repaid") == "yes"


def audit(rows, **options):
    return audit_decisions(rows, DecisionAuditSpec(**{"decision": "decision", "protected": ["sex"]} | options))


def lacking(table):
    return table.with_columns(
        sex=pl.when(pl.col("age") % 7 > 0).then("sex"), housing=pl.when(pl.col("income") < 60_000).then("housing")
    )


def test_by_column_is_each_column_alone_as_fairlearn_has_it():
    rows = lacking(ROWS)
    result = audit(rows, protected=["sex", "housing"])
    told = {each.column: each.message for each in result.warnings if each.code == "unknown_group"}
    assert [each.name for each in result.metrics.by_column] == list(told) == ["sex", "housing"]
    for column in result.metrics.by_column:
        known = rows.drop_nulls(column.name)
        given = {"y_true": known["decision"].to_numpy(), "sensitive_features": known[column.name].to_list()}
        given["y_pred"] = given["y_true"]
        assert column.risk_difference == pytest.approx(demographic_parity_difference(**given))
        assert column.impact_ratio == pytest.approx(demographic_parity_ratio(**given))
        assert told[column.name].startswith(f"{rows[column.name].null_count():,} rows")


def test_training_rows_without_a_group_are_counted_by_column():
    table = lacking(FEW.train)
    model = fit_tables(Spec.parse(FEW.spec | {"protected": ["sex", "housing"]}), table, FEW.population).model
    told = {
        each.column: each.message.split(" have")[0] for each in model.document.warnings if each.code == "unknown_group"
    }
    assert told == {name: f"{table[name].null_count()} training rows" for name in ("sex", "housing")}


@pytest.mark.parametrize("decision", ["repaid", "REPAID", "copy", "opposite"])
def test_outcomes_are_refused_as_decisions(decision):
    rows = ROWS.with_columns(copy=REPAID.cast(int), opposite=~REPAID)
    assert refusal(audit, rows, decision=decision, label="repaid").code == "decision_is_label"


def test_outcomes_of_the_approved_alone_give_their_bad_rate():
    result = audit(ROWS.with_columns(pl.when("decision").then("repaid")), label="repaid")
    loans = ROWS.filter("decision")
    assert (result.metrics.bad_outcome_rate, result.with_outcomes.rows) == (None, len(loans))
    assert result.with_outcomes.bad_outcome_rate == pytest.approx((loans["repaid"] == "no").mean())


def test_a_book_in_which_no_loan_has_gone_bad_yet_is_no_copy():
    rows = ROWS.with_columns(pl.when("decision").then(pl.lit("yes")).alias("repaid"))
    assert audit(rows, label="repaid").with_outcomes.bad_outcome_rate == 0


@pytest.mark.parametrize("refused", [0, False, "no"])
def test_decisions_that_are_all_refusals_give_rates_of_zero_and_a_warning(refused):
    result = audit(ROWS.with_columns(decision=pl.lit(refused)))
    assert [group.selection_rate for group in result.metrics.groups] == [0, 0]
    assert "near_constant" in codes(result)


BAD_EVENTS = "default charged_off isBad SeriousDlqin2yrs ever_90dpd Written-off fraud not.fully.paid nonperforming risk"


@pytest.mark.parametrize("name", BAD_EVENTS.split())
@pytest.mark.parametrize("values", [(1, 0), (True, False), ("Yes", "No")])
def test_a_label_that_is_named_for_the_bad_event_needs_its_favourable_value(name, values):
    rows = ROWS.with_columns(pl.when(REPAID).then(pl.lit(values[1])).otherwise(pl.lit(values[0])).alias(name))
    assert refusal(audit, rows, label=name).field == "positive_label"
    expected = audit(ROWS, label="repaid").metrics
    assert audit(rows, label=name, positive_label=values[1]).metrics == expected
    assert audit(rows, label=name, negative_label=values[0]).metrics == expected


@pytest.mark.parametrize("name", ["paid", "no_default", "not_charged_off", "badge", "latest_status", "low_risk"])
def test_any_other_label_takes_one_as_favourable(name):
    rows = ROWS.with_columns(REPAID.cast(int).alias(name))
    assert audit(rows, label=name).metrics == audit(ROWS, label="repaid").metrics


def test_decisions_that_are_named_for_the_refusal_need_their_favourable_value():
    rows = ROWS.with_columns(declined=~pl.col("decision"))
    assert refusal(audit, rows, decision="declined").field == "positive_decision"
    assert audit(rows, decision="declined", positive_decision=False).metrics == audit(ROWS).metrics


def test_a_job_and_an_estimator_refuse_such_a_label_too():
    table = FEW.train.with_columns(defaulted=(~REPAID).cast(int)).drop("repaid")
    error = refusal(train, {"label": "defaulted", "protected": ["sex"]}, table)
    assert (error.field, "Set `positive_label` to '0'" in error.message) == ("positive_label", True)
    assert (
        refusal(RFLearn2().fit, table.drop("defaulted"), table["defaulted"], sensitive_features="sex").args
        == error.args
    )
    assert fit_tables(Spec(label="defaulted", protected=["sex"], positive_label=0), table).model.classes == (1, 0)
