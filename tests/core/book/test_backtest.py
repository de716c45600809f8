from datetime import date
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy import stats

from fairshift import DecisionAuditSpec, audit_decisions, audit_model
from fairshift.evaluation.backtest import judge_count
from fairshift.spec import Spec
from fairshift.synthetic import as_seen, running_book
from fairshift.training.fit import fit_tables
from tests.core.book.books import BOOK, ROWS, SPEC, without
from tests.core.support import approved, codes, refusal


@cache
def model(has_score=True):
    spec = SPEC if has_score else without("incumbent_score") | {"ignore": ["old_score"]}
    return fit_tables(Spec.parse(spec), ROWS).model


def live(seed, change="none", chooser=None):
    """5,000 loans of up to 18 months. Twice as many go bad, or half as many, on the same timetable."""
    book, rng = running_book(10_000, 100 + seed, months=18), np.random.default_rng(seed)
    rows, bad, luck = book.applications, book.fates["ever_bad"].to_numpy(), rng.random(10_000)
    if chooser is not None:
        rows = rows.with_columns(decision=np.where(approved(chooser, rows), "approved", "declined"))
    now = {"none": bad, "worse": bad | (luck < 0.25), "better": bad & (luck < 0.5)}[change]
    months = np.where(now == bad, book.fates["months"], np.where(now, rng.gamma(2.5, 6, 10_000), 36))
    return as_seen(rows, pl.DataFrame({"months": months, "ever_bad": now}))


@pytest.mark.parametrize("has_score", [True, False])
@pytest.mark.parametrize("by_model", [True, False])
@pytest.mark.parametrize(("change", "status"), [("none", "as_expected"), ("worse", "worse"), ("better", "better")])
def test_it_tells_a_change_from_none_whoever_chose_the_loans(change, status, by_model, has_score):
    for seed in range(2):
        rows = live(seed, change, model(has_score) if by_model else None)
        audit = audit_model(model(has_score), rows.drop_nulls("status") if seed else rows)
        assert (audit.backtest.status, "risks_off" in codes(audit)) == (status, change != "none")
        assert audit.backtest.expectation == ("risks" if by_model else "approved_look_alikes")


def test_the_loans_of_a_stricter_policy_are_not_taken_for_the_models_own():
    spec = without("incumbent_score") | {"ignore": ["old_score"], "selection_rate": 0.75}
    generous = fit_tables(Spec.parse(spec), ROWS).model
    found = [audit_model(generous, live(0, chooser=each)).backtest.expectation for each in (None, generous)]
    assert found == ["approved_look_alikes", "risks"]


def test_risks_of_a_whole_life_are_not_held_against_outcomes_at_a_horizon():
    closed = ROWS.filter(pl.col("applied_on") < date(2022, 12, 1))
    whole_life = fit_tables(Spec.parse(without("horizon", "pending_label")), closed).model
    audit = audit_model(whole_life, live(0), pending_label="Current")
    assert (audit.with_outcomes.calibration_error, "12 months" in audit.timeline.note) == (None, True)
    withdrawn = pl.when(pl.int_range(pl.len()) % 50 == 0, pl.col("status").is_null()).then(pl.lit("withdrawn"))
    other = closed.with_columns(decision=withdrawn.otherwise("decision"))
    assert audit_model(whole_life, other).backtest == audit_model(whole_life, closed).backtest


def test_the_counts_add_up_over_bands_and_groups():
    rows = live(0)
    test = audit_model(model(), rows).backtest
    assert (test.loans, test.observed_bad) == (rows["status"].count(), (rows["status"] == "Charged off").sum())
    assert (test.horizon, test.as_of) == (24, "2025-12-31")
    for parts in test.bands, test.groups:
        totals = [sum(each[name] for each in parts) for name in ("loans", "expected_bad", "observed_bad")]
        assert totals == pytest.approx([test.loans, test.expected_bad, test.observed_bad])
    assert [each.risk for each in test.bands] == sorted(each.risk for each in test.bands)


def test_the_alarms_are_the_tails_of_a_negative_binomial():
    counts = stats.nbinom(100, 100 / (100 + 60))
    statuses = [judge_count(observed, 60, 60, 0.1) for observed in range(150)]
    assert statuses.index("as_expected") == counts.ppf(0.0125)
    assert statuses.index("worse") == counts.isf(0.0125) + 1


def test_very_young_loans_are_too_early_and_have_no_bad_rate():
    audit = audit_model(model(), live(0).filter(pl.col("applied_on") >= date(2025, 11, 15)))
    assert (audit.backtest.status, audit.with_outcomes, "young_loans" in codes(audit)) == ("too_early", None, True)
    assert all(each.bad_rate is None for each in audit.timeline.periods)


def test_outcomes_are_those_of_all_loans_that_have_reached_the_horizon():
    book = running_book(8_000, 7)
    rows = book.applications
    mature = ((rows["applied_on"] <= date(2023, 12, 31)) & (rows["decision"] == "approved")).to_numpy()
    names = ("label", "positive_label", "negative_label", "pending_label", "protected", "time", "ended", "horizon")
    spec = DecisionAuditSpec(decision="decision", positive_decision="approved", **{name: SPEC[name] for name in names})
    found = audit_decisions(rows, spec).with_outcomes
    assert found.rows == audit_model(model(), rows).with_outcomes.rows == mature.sum()
    assert found.bad_outcome_rate == pytest.approx(book.fates["bad"].to_numpy()[mature].mean(), abs=0.002)


def test_without_dates_open_loans_give_no_bad_rate_and_are_never_better():
    audit = audit_model(model(), live(0).drop("applied_on", "ended_on"))
    assert (audit.backtest.status, audit.backtest.expectation) == ("too_early", "whole_life")
    assert (audit.with_outcomes, "open_loans" in codes(audit)) == (None, True)


def test_without_end_dates_loans_within_the_horizon_are_still_tested():
    assert audit_model(model(), live(0, "worse").drop("ended_on")).backtest.status == "worse"


def test_the_ended_loans_alone_raise_no_alarm():
    audit = audit_model(model(), live(0).filter(pl.col("status").ne_missing("Current")))
    assert (audit.backtest, "open_loans" in codes(audit)) == (None, True)


def test_all_applicants_with_outcomes_are_held_to_the_risks_themselves():
    test = audit_model(model(), BOOK.test).backtest
    assert (test.expectation, test.status) == ("risks", "as_expected")
    assert test.expected_bad == pytest.approx(model().predict_risk(BOOK.test).sum())


def test_a_status_that_the_model_never_saw_is_sorted_in_the_audit():
    rows = live(0)
    renamed = rows.with_columns(pl.col("status").replace({"Current": "Performing", "Charged off": "Default"}))
    assert "pending_label" in refusal(audit_model, model(), renamed).message
    sorted_here = audit_model(model(), renamed, pending_label="Performing", negative_label=["Default"])
    assert sorted_here.backtest == audit_model(model(), rows).backtest
    assert refusal(audit_model, model(), rows, pending_label="Paid off").field == "pending_label"
