import polars as pl
import pytest

from fairshift import DecisionAuditSpec, Model, audit_decisions, audit_model, train
from tests.core.support import LOANS, approved, codes, gap, refusal, trained

SHIFTED = LOANS.test.with_columns(pl.col("income") * pl.when(pl.col("sex") == "female").then(0.4).otherwise(1))
DECIDED = LOANS.applicants.with_columns(decision=pl.col("repaid").is_not_null())


def test_an_audit_repeats_the_reports_figures_and_finds_no_drift():
    audit = audit_model(trained().model, LOANS.test)
    assert audit.metrics == trained().report.test
    assert audit.drift[0].psi < 0.02
    assert audit_model(trained().model, LOANS.population).verdict.status == "met"


def test_a_shift_that_made_the_model_unfair_is_not_met_and_named():
    audit = audit_model(trained().model, SHIFTED.drop("repaid"))
    assert (audit.verdict.status, audit.metrics.accuracy) == ("not_met", None)
    assert audit.verdict.estimate == pytest.approx(gap(approved(trained().model, SHIFTED), SHIFTED["sex"]))
    assert (audit.drift[0].name, codes(audit)) == ("income", ["drift"])


def test_rows_that_are_not_the_population_cannot_give_met():
    assert audit_model(trained().model, LOANS.population, is_population=False).verdict.status == "inconclusive"


def test_the_old_approval_rule_is_measured_from_its_decisions():
    audit = audit_decisions(DECIDED, DecisionAuditSpec(decision="decision", protected=["sex"], label="repaid"))
    assert audit.verdict.status == "not_met"
    assert audit.verdict.estimate == pytest.approx(gap(DECIDED["decision"].to_numpy(), DECIDED["sex"]))
    assert (audit.metrics.accuracy, codes(audit)) == (None, ["partly_labelled"])


def test_a_criterion_that_needs_outcomes_stays_open_without_them():
    spec = DecisionAuditSpec(decision="decision", protected=["sex"], criterion="equal_opportunity")
    verdict = audit_decisions(DECIDED, spec).verdict
    assert (verdict.status, verdict.estimate) == ("inconclusive", None)
    assert "needs an outcome" in verdict.summary


def test_audits_refuse_what_they_cannot_measure():
    assert refusal(audit_model, trained().model, LOANS.test.drop("sex")).field == "protected"
    assert (
        refusal(audit_decisions, DECIDED, DecisionAuditSpec(decision="repaid", protected=["sex"])).code
        == "missing_decision"
    )
    unread = DecisionAuditSpec(decision="decision", protected=["sex"], min_ratio=0.9)
    assert refusal(audit_decisions, DECIDED, unread).field == "min_ratio"


def test_the_rows_that_a_model_was_fitted_to_add_no_claim():
    blind = train(LOANS.spec | {"clusters": 10}, LOANS.train, test=LOANS.test).model
    on_sample = audit_model(blind, LOANS.train).verdict
    assert on_sample.bound <= 0.05
    assert (on_sample.status, "training rows" in on_sample.summary) == ("inconclusive", True)

    fair = trained().model
    assert audit_model(fair, LOANS.population).verdict.status == "met"
    doubted = fair.document.model_copy(update={"verdict": fair.verdict.model_copy(update={"status": "inconclusive"})})
    assert audit_model(Model(doubted), LOANS.population).verdict.status == "inconclusive"
