from datetime import date
from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from fairshift import DecisionAuditSpec, audit_decisions, audit_model, train
from fairshift.training.job import check
from tests.core.support import LOANS, approved, codes, gap, refusal

SPEC = LOANS.spec | {"time": "applied", "unlabelled": "unselected"}
MONTH, LATE = pl.col("applied").dt.strftime("%Y-%m"), pl.col("applied") >= date(2024, 10, 1)


def dated(frame, year=2024):
    days = np.random.default_rng(year).integers(365, size=len(frame)) + (date(year, 1, 1) - date(1970, 1, 1)).days
    return frame.with_columns(applied=pl.Series(days).cast(pl.Date))


APPLICANTS, LATER = dated(LOANS.applicants.head(3_000)), dated(LOANS.test, 2025)


@cache
def job():
    return train(SPEC | {"test_is_population": True}, APPLICANTS, test=LATER)


def check_periods(timeline, model, rows):
    assert [each.name for each in timeline.periods] == sorted(set(rows.select(MONTH).to_series()))
    for period in timeline.periods:
        own = rows.filter(period.name == MONTH)
        loans, decisions = own.drop_nulls("repaid"), approved(model, own)
        good = (loans["repaid"] == "yes").to_numpy()
        assert (period.rows, period.rows_with_outcome) == (len(own), len(loans))
        assert (period.selection_rate, period.disparity) == pytest.approx(
            (decisions.mean(), gap(decisions, own["sex"]))
        )
        assert period.gini == pytest.approx(2 * roc_auc_score(good, model.score(loans).scores) - 1)
        assert period.bad_rate == pytest.approx(1 - good[approved(model, loans)].mean())


def test_a_reports_periods_are_the_delivered_models_figures_on_each_months_rows():
    report, model = job().report, job().model
    assert "applied" not in report.data.features
    check_periods(report.timeline, model, APPLICANTS)
    check_periods(report.test_timeline, model, LATER)
    assert (report.timeline.outcomes_are_selection, report.test_timeline.outcomes_are_selection) == (True, False)
    assert not {"period_drift", "date_input", "no_holdout"} & set(codes(report))


def test_the_holdout_is_the_latest_loans_decided_by_a_job_that_never_saw_their_time():
    report = job().report
    is_late = pl.col("applied") >= date.fromisoformat(report.timeline.holdout_from)
    late, loans = APPLICANTS.filter(is_late).drop_nulls("repaid"), APPLICANTS["repaid"].count()
    assert report.holdout.rows == len(late) == pytest.approx(loans / 5, rel=0.03)
    earlier = train(LOANS.spec | {"unlabelled": "unselected"}, APPLICANTS.filter(~is_late).drop("applied"), test=late)
    # The holdout is weighted to the population, so only what does not depend on weights can be the same.
    held, tested = ([each.rows for each in block.calibration] for block in (report.holdout, earlier.report.test))
    assert held == pytest.approx(tested, abs=4)  # the two fits standardise on other rows


def test_the_held_loans_outcomes_have_no_part_in_the_fit_that_decides_them():
    is_late = pl.col("applied") >= date.fromisoformat(job().report.timeline.holdout_from)
    flipped = pl.when(is_late).then(pl.col("repaid").replace({"yes": "no", "no": "yes"})).otherwise("repaid")
    own, other = job().report.holdout, train(SPEC, APPLICANTS.with_columns(flipped)).report.holdout
    assert (other.selection_rate, other.auc) == pytest.approx((own.selection_rate, 1 - own.auc))


def test_outcomes_that_changed_of_late_show_in_the_holdout():
    flipped = pl.col("repaid").replace({"yes": "no", "no": "yes"})
    report = train(SPEC, APPLICANTS.with_columns(pl.when(LATE).then(flipped).otherwise("repaid"))).report
    assert report.holdout.gini < -0.3
    assert report.timeline.periods[-1].gini < 0 < report.timeline.periods[0].gini


def test_a_holdout_whose_fit_is_unlike_the_delivered_model_says_so():
    # Of late only the poor repay, so the delivered model hardly uses income.
    changed = (
        APPLICANTS.filter(LATE)
        .drop_nulls("repaid")
        .with_columns(income=pl.col("income") * pl.when(pl.col("repaid") == "yes").then(0.3).otherwise(3))
    )
    report = train(SPEC | {"monotone": {}}, pl.concat([APPLICANTS.filter(~LATE), changed])).report
    assert ("holdout_unlike_model" in codes(report), "holdout_unlike_model" in codes(job().report)) == (True, False)


@pytest.mark.parametrize("population", ["matched", "matched without dates", "another sample", "none"])
def test_two_files_and_one_file_of_loans_have_periods_too(population):
    everyone = {
        "matched": APPLICANTS.drop("repaid"),
        "matched without dates": APPLICANTS.drop("repaid", "applied"),
        "another sample": dated(LOANS.population.head(2_000), 2025),
        "none": None,
    }[population]
    report = train(LOANS.spec | {"time": "applied"}, APPLICANTS.drop_nulls("repaid"), everyone).report
    has_dates = everyone is not None and "applied" in everyone.columns
    assert report.timeline.rows == ("applicants" if has_dates else "training")
    assert ("column_absent" in codes(report)) == (population == "matched without dates")
    assert sum(each.rows_with_outcome for each in report.timeline.periods) == report.train.rows
    assert report.holdout.gini > 0.5


def test_rows_without_a_date_are_counted_and_stay_in_the_fit():
    rows = APPLICANTS.with_columns(pl.when(pl.int_range(pl.len()) >= 100).then("applied"))
    report = train(SPEC | {"criterion": "equal_opportunity"}, rows).report
    assert (report.timeline.undated_rows, report.population.rows, "undated_rows" in codes(report)) == (100, 3_000, True)
    assert sum(each.rows for each in report.timeline.periods) == 2_900
    assert all(each.disparity is not None for each in report.timeline.periods)


def test_a_job_whose_earlier_rows_cannot_make_a_model_says_why_it_has_no_holdout():
    women_last = pl.when(pl.col("sex") == "male").then("applied").otherwise(date(2025, 1, 1))
    report = train(SPEC, APPLICANTS.head(800).with_columns(women_last)).report
    assert (report.holdout, report.timeline.holdout_from) == (None, None)
    assert "holds only 'male'" in next(each.message for each in report.warnings if each.code == "no_holdout")


def test_bad_dates_are_refused_before_the_fit():
    assert refusal(check, SPEC, APPLICANTS.with_columns(applied=date(2024, 1, 1))).code == "one_date"
    error = refusal(check, SPEC, APPLICANTS, test=LATER.with_columns(applied=pl.lit("spring")))
    assert (error.field, error.row, "the test data" in error.message) == ("time", 1, True)


def test_an_audit_goes_by_the_models_time_and_names_the_month_that_drifted():
    model, last = job().model, pl.col("applied") >= date(2025, 12, 1)
    rows = LATER.with_columns(pl.col("income") * pl.when(last).then(0.4).otherwise(1), pl.when(~last).then("repaid"))
    audit = audit_model(model, rows)
    assert [each.name for each in audit.timeline.periods if each.drifted] == ["2025-12"]
    assert (audit.timeline.periods[-1].gini, audit.timeline.outcomes_are_selection) == (None, True)
    assert {"period_drift", "score_drift"} & set(codes(audit)) == {"period_drift"}
    by_outcome = audit_model(model, rows, criterion="equal_opportunity").timeline.periods
    assert [each.disparity is None for each in by_outcome] == [False] * 11 + [True]
    check_periods(audit_model(model, LATER).timeline, model, LATER)
    assert audit_model(model, LATER, time=None).timeline is None
    assert "column_absent" in codes(audit_model(model, LATER.drop("applied")))


def test_an_audit_of_decisions_has_weighted_periods_and_no_scores():
    rows = APPLICANTS.with_columns(decision=pl.col("repaid").is_not_null(), weight=1 + pl.int_range(pl.len()) % 3)
    audit = audit_decisions(
        rows, DecisionAuditSpec(decision="decision", protected=["sex"], time="applied", weight="weight")
    )
    first, own = audit.timeline.periods[0], rows.filter(MONTH == "2024-01")
    assert first.selection_rate == pytest.approx(np.average(own["decision"], weights=own["weight"]))
    assert (audit.score_psi, first.score_psi, first.gini, first.rows_with_outcome) == (None, None, None, 0)


def test_a_period_that_lacks_a_group_has_no_gap():
    rows = LATER.filter((MONTH != "2025-01") | (pl.col("sex") == "male"))
    periods = audit_model(job().model, rows).timeline.periods
    assert [each.disparity is None for each in periods] == [True] + [False] * 11
