from datetime import date

import numpy as np
import polars as pl
import pytest
from sksurv.nonparametric import cumulative_incidence_competing_risks

from fairshift import RFLearn1, search, train
from fairshift.synthetic import as_seen, running_book
from tests.core.book.books import BOOK, IS_LOAN, ROWS, SPEC, TRUE_RATE, bad_rate, loaded, without
from tests.core.support import approved, codes, refusal

NO_ENDS = without("ended") | {"ignore": ["ended_on"]}


def test_where_loans_are_alike_it_is_the_aalen_johansen_estimator():
    alike = ROWS.with_columns(noise=np.random.default_rng(0).normal(size=len(ROWS)))
    data, loans = loaded(without("incumbent_score") | {"features": ["noise"]}, alike), ROWS.filter(IS_LOAN)
    days = (loans["ended_on"].fill_null(date(2025, 12, 31)) - loans["applied_on"]).dt.total_days().to_numpy()
    causes = loans["status"].replace_strict({"Current": 0, "Charged off": 1, "Paid off": 2}).to_numpy()
    times, (_, bad, _) = cumulative_incidence_competing_risks(causes, days)
    theirs = [bad[np.searchsorted(times, month * 365.25 / 12, side="right") - 1] for month in (6, 12, 24)]
    assert bad_rate(data) * np.array(data.timing)[[5, 11, 23]] == pytest.approx(theirs, abs=0.002)


@pytest.mark.parametrize(("spec", "within"), [(SPEC, 0.008), (NO_ENDS, 0.025)], ids=["ended", "current status"])
def test_the_loans_bad_rate_is_the_true_one_at_the_horizon(spec, within):
    data = loaded(spec)
    assert (ROWS["status"].filter(ROWS["status"] != "Current") == "Charged off").mean() > TRUE_RATE + 0.1
    assert bad_rate(data) == pytest.approx(TRUE_RATE, abs=within)
    assert abs(bad_rate(data) - TRUE_RATE) < 3 * data.train.label_errors.mean()


def test_loans_that_end_at_a_short_term_stop_going_bad():
    short = np.arange(len(ROWS)) % 2 == 0
    cut = pl.Series(short) & (pl.col("months") > 12)
    fates = BOOK.fates.with_columns(
        pl.when(cut).then(12).otherwise("months").alias("months"), pl.col("ever_bad") & ~cut
    )
    data = loaded(rows=as_seen(ROWS.with_columns(term=np.where(short, 12, 36)), fates))
    truth = (fates["ever_bad"] & (fates["months"] <= 24)).to_numpy()[IS_LOAN]
    assert bad_rate(data) == pytest.approx(truth.mean(), abs=0.008)


def vintages_and_truth(book, fates):
    vintages = loaded(book.spec, as_seen(book.applications, fates)).book.vintages
    bad = (fates["ever_bad"] & (fates["months"] <= 24)).filter(book.applications["decision"] == "approved").to_numpy()
    return vintages, [each.mean() for each in np.split(bad, np.cumsum([each.loans for each in vintages])[:-1])]


def test_the_vintages_intervals_cover_and_the_young_are_not_shown_as_worse():
    covered = []
    for book in (running_book(12_000, seed) for seed in range(4)):
        vintages, truths = vintages_and_truth(book, book.fates)
        covered += [each.low <= truth <= each.high for each, truth in zip(vintages, truths, strict=True)]
        assert vintages[-1].bad_rate == pytest.approx(np.mean(truths), abs=0.03)
        assert [each.curve[-1] for each in vintages] == pytest.approx([each.bad_rate for each in vintages])
    assert np.mean(covered) >= 0.93


def test_recent_vintages_that_are_truly_worse_are_not_smoothed_away():
    book, rng = running_book(30_000), np.random.default_rng(0)
    soured = (book.applications["applied_on"] >= date(2025, 1, 1)).to_numpy() & (rng.random(30_000) < 0.35)
    months = np.where(soured & ~book.fates["ever_bad"].to_numpy(), rng.gamma(2.5, 6, 30_000), book.fates["months"])
    vintages, truths = vintages_and_truth(book, book.fates.with_columns(pl.col("ever_bad") | soured, months=months))
    assert np.mean(truths[-4:]) > 1.7 * np.mean(truths[:-4])
    assert all(each.low <= truth <= each.high for each, truth in zip(vintages[-4:], truths[-4:], strict=True))
    assert min(each.low for each in vintages[-4:-1]) > max(truths[:-4])


def test_weights_count_as_copies():
    rows = ROWS.with_columns(weight=1 + (pl.col("status") != "Charged off").fill_null(False).cast(pl.Int64))
    copies = rows.filter(pl.col("weight") == 2).vstack(rows).drop("weight")
    assert bad_rate(loaded(SPEC | {"weight": "weight"}, rows)) == pytest.approx(
        bad_rate(loaded(rows=copies)), abs=0.002
    )


def test_an_offer_that_was_not_taken_up_does_not_age_as_a_good_loan():
    lapsed = pl.int_range(pl.len()) % 3 == 0
    data = loaded(rows=ROWS.with_columns(pl.when(~lapsed).then(pl.col("status", "ended_on"))))
    assert len(data.train) == pytest.approx(IS_LOAN.sum() * 2 / 3, rel=0.03)
    assert bad_rate(data) == pytest.approx(TRUE_RATE, abs=0.012)


def test_without_a_status_for_them_the_approved_with_no_outcome_are_the_open_loans():
    blank = ROWS.with_columns(pl.col("status").replace("Current", None))
    assert loaded(without("pending_label"), blank).book == loaded().book


def test_two_files_give_the_same_book():
    spec = without("unlabelled", "incumbent") | {"declined_odds": 1.5}
    data = loaded(spec, ROWS.filter(IS_LOAN).drop("decision"), ROWS.drop("decision", "status", "ended_on"))
    assert bad_rate(data) == pytest.approx(bad_rate(loaded()), abs=0.001)
    assert (data.population.known.sum(), data.population.below_cut_off is None) == (IS_LOAN.sum(), False)


def test_many_open_loans_without_dates_are_refused_unless_they_are_like_the_others():
    spec, rows = without("time", "ended", "horizon"), ROWS.drop("applied_on", "ended_on")
    error = refusal(loaded, spec, rows)
    assert (error.code, error.field, "in `ended`" in error.message) == ("open_loans", "time", True)
    data = loaded(spec | {"open_loans": "like_ended"}, rows)
    assert (data.book, [each.code for each in data.cautions].count("open_loans")) == (None, 1)


def test_a_book_whose_open_loans_were_taken_out_is_refused():
    ended_only = ROWS.filter(pl.col("status").ne_missing("Current"))
    assert refusal(loaded, SPEC, ended_only).code == "open_loans"


def test_the_horizon_is_the_longest_that_enough_loans_have_reached():
    young = ROWS.filter(pl.col("applied_on") >= date(2024, 6, 1))
    assert [loaded(without("horizon"), rows).spec.horizon for rows in (ROWS, young)] == [36, 12]
    error = refusal(loaded, SPEC, young)
    assert (error.field, error.message.endswith("would do is 17.")) == ("horizon", True)
    assert loaded(SPEC | {"horizon": 17}, young).book.horizon == 17


@pytest.mark.parametrize(
    "options",
    [{}, {"learner": "scorecard"}, {"learner": "boosted_trees"}, {"learner": "mlp"}, {"criterion": "equalized_odds"}],
    ids=str,
)
def test_a_whole_job_gives_true_figures_and_says_their_horizon(options):
    job, bad = train(SPEC | options, ROWS), (BOOK.test["status"] == "Charged off").to_numpy()
    report, by_old_policy = job.report, (BOOK.test["old_score"] > ROWS["old_score"].median()).to_numpy()
    assert report.bad_rate.low <= bad[approved(job.model, BOOK.test)].mean() <= report.bad_rate.high
    assert report.incumbent.bad_outcome_rate == pytest.approx(TRUE_RATE, abs=0.008)
    assert job.model.predict_risk(BOOK.test)[by_old_policy].mean() == pytest.approx(
        bad[by_old_policy].mean(), abs=0.025
    )
    said = report.bad_rate.summary, report.risk.assumption, report.against_incumbent.summary, report.timeline.note
    assert all("within 24 months" in each for each in (*said, report.book.summary, report.performance.assumption))
    assert max(each.bad_rate for each in report.timeline.periods) < 2 * TRUE_RATE
    # The holdout is of loans that have reached the horizon.
    held = ROWS.filter(IS_LOAN, pl.col("applied_on") >= date.fromisoformat(report.timeline.holdout_from))
    assert report.holdout.rows == len(held.filter(pl.col("applied_on") <= date(2023, 12, 31))) > 500
    assert "open_loans" not in codes(report)


def test_a_test_set_is_read_at_the_horizon():
    later = running_book(4_000, seed=5).applications.filter(pl.col("decision") == "approved")
    error = refusal(train, SPEC, ROWS, test=later.filter(pl.col("status") != "Current"))
    assert (error.field, "not yet 24 months old" in error.message) == ("test", True)
    mature = later.filter(pl.col("applied_on") < date(2023, 12, 1))
    job = train(SPEC, ROWS, test=mature)
    bad = (mature["status"] == "Charged off") & (mature["ended_on"] <= mature["applied_on"].dt.offset_by("24mo"))
    assert job.report.test.bad_outcome_rate == pytest.approx(bad.filter(approved(job.model, mature)).mean())


def test_an_estimator_and_a_search_take_a_running_book():
    options = without("label", "protected")
    model = RFLearn1(**options).fit(ROWS.drop("status"), ROWS["status"], sensitive_features="sex").model_
    assert (model.risk.horizon, "ended_on" in model.encoder.names) == (24, False)
    tried = {"learners": ["logistic"], "limits": [0.05], "drop_features": ["old_score"]}
    *models, old = search(SPEC | {"search": tried}, ROWS).candidates
    assert [each.status for each in models] == ["succeeded"] * 3
    assert old.bad_rate_range[0] <= TRUE_RATE <= old.bad_rate_range[1]
