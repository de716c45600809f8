from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy import stats

from fairshift import Model, train
from fairshift.synthetic import as_seen
from fairshift.training.plan import make_plan
from tests.core.book.books import BOOK, IS_LOAN, ROWS, SPEC, loaded, without
from tests.core.support import approved, codes, refusal

NOISE = np.random.default_rng(0).normal(size=len(ROWS))
SCORE, BAD = pl.col("old_score"), (BOOK.test["status"] == "Charged off").to_numpy()


@cache
def job(*left_out):
    return train(without(*left_out) | {"ignore": ["old_score"] if left_out else []}, ROWS)


def decided_by(merit):
    is_approved = merit > merit.median()
    rows = ROWS.with_columns(decision=pl.when(is_approved).then(pl.lit("approved")).otherwise(pl.lit("declined")))
    return as_seen(rows, BOOK.fates)


def test_a_score_that_reproduces_the_decisions_narrows_the_range_and_without_one_the_report_asks():
    narrow, wide = job().report, job("incumbent_score").report
    assert (narrow.bad_rate.most_odds, narrow.bad_rate.declined_odds) == (5, 1.5)
    assert (wide.bad_rate.most_odds, wide.bad_rate.declined_odds) == (None, 3)
    assert narrow.bad_rate.high - narrow.bad_rate.low < 0.7 * (wide.bad_rate.high - wide.bad_rate.low)
    assert narrow.bad_rate.low <= BAD[approved(job().model, BOOK.test)].mean() <= narrow.bad_rate.high
    assert ["old_score_wanted" in codes(each) for each in (narrow, wide)] == [False, True]


def test_a_bad_rate_has_one_set_of_bounds():
    report = job().report
    delivered = next(each for each in report.cut_offs if each.delivered)
    others = report.performance.bad_rate.range, delivered.bad_rate_range, report.against_incumbent.new_bad_rate_range
    assert set(others) == {(report.bad_rate.low, report.bad_rate.high)}


@pytest.mark.parametrize(
    ("rows", "odds"),
    [
        (ROWS.with_columns(old_score=NOISE), (3, 3)),
        (ROWS.with_columns(old_score=SCORE + 15 * NOISE), (2, 3)),
        (decided_by(ROWS["old_score"] - 20 * BOOK.fates["ever_bad"].cast(int) + 8 * NOISE), (2, 3)),
        (decided_by(ROWS["old_score"] + 4 * NOISE), (1.6, 2.4)),
        (ROWS.with_columns(old_score=(pl.col("decision") == "approved") + NOISE / 100), (3, 3)),
        (decided_by(ROWS["income"]).with_columns(old_score=NOISE), (3, 3)),
    ],
    ids=["noise", "stale", "underwriters", "a few whims", "the decision itself", "noise beside a rule on an input"],
)
def test_a_score_that_does_not_narrows_nothing(rows, odds):
    data = loaded(rows=rows)
    assert data.population.below_cut_off is None
    assert odds[0] <= data.spec.declined_odds <= odds[1]
    assert "old_score_unexplained" in [each.code for each in data.cautions]


@pytest.mark.parametrize(
    "written",
    [-SCORE, pl.when(pl.int_range(pl.len()) % 400 > 0).then(SCORE).otherwise(99_999), SCORE.cast(pl.String)],
    ids=["the other way round", "with a code for none", "as text"],
)
def test_the_same_applicants_are_below_the_cut_off_however_the_score_is_written(written):
    below, plain = (loaded(rows=rows).population.below_cut_off for rows in (ROWS.with_columns(old_score=written), ROWS))
    assert (below != plain).mean() < 0.03


def test_only_the_ranks_of_the_score_reach_the_inferred_outcomes():
    as_odds = ROWS.with_columns(old_score=((SCORE - 600) / 40).exp())
    chances = [make_plan(loaded(SPEC | {"ignore": ["old_score"]}, rows)).outcomes.chances() for rows in (ROWS, as_odds)]
    np.testing.assert_allclose(*chances)


def test_a_grade_will_do_and_need_not_be_an_input():
    step = (ROWS["old_score"].median() + 0.5 - SCORE) // 20
    rows = ROWS.with_columns(old_score=pl.format("R{}", (step.clip(-6, 6) + 7).cast(pl.Int64)))
    data = loaded(SPEC | {"ignore": ["old_score"]}, rows)
    assert ("old_score" in data.encoder.names, data.spec.declined_odds) == (False, 1.5)
    assert data.population.below_cut_off[~data.population.approved].all()


@pytest.mark.parametrize(
    ("grades", "in_order"),
    [
        (["B", "BB", "BBB", "A", "AA", "AAA"], True),
        (["Caa1", "B2", "Ba1", "Baa3", "A1", "Aaa"], True),
        (["B-", "B", "B+", "A-", "A", "A+"], True),
        (["Bad", "Poor", "Fair", "Good", "Very good", "Excellent"], False),
        (["a", "b", "c", "f", "e", "d"], False),
    ],
)
def test_grades_are_in_the_order_of_ratings_and_others_narrow_nothing(grades, in_order):
    sextiles = ((ROWS["old_score"].rank("ordinal") - 1) * 6 // len(ROWS)).cast(pl.Int64)
    data = loaded(rows=decided_by(sextiles).with_columns(old_score=pl.Series(grades).gather(sextiles)))
    if in_order:
        assert abs(stats.spearmanr(data.population.old_scores, sextiles).statistic) == pytest.approx(1)
    assert (data.population.below_cut_off is not None, data.train.old_scores is not None) == (in_order, in_order)


def test_a_few_overrides_who_knew_more_do_not_speak_for_the_declined():
    saved = ~IS_LOAN & ~BOOK.fates["ever_bad"].to_numpy() & (NOISE > 1.6)
    rows = as_seen(ROWS.with_columns(decision=np.where(IS_LOAN | saved, "approved", "declined")), BOOK.fates)
    trained = train(SPEC | {"selection_rate": 0.7}, rows)
    rate, true = trained.report.bad_rate, BAD[approved(trained.model, BOOK.test)].mean()
    assert (rate.most_odds, rate.low <= true <= rate.high) == (5, True)


def test_whoever_a_rule_stopped_may_be_any_amount_riskier():
    stopped = (ROWS["late_payments"] > 1).to_numpy()
    everyone = loaded(rows=decided_by(ROWS["old_score"] - 1_000 * stopped)).population
    assert not everyone.below_cut_off[stopped & (ROWS["old_score"] > 620).to_numpy()].any()


def test_given_odds_stand_and_a_constant_is_no_score():
    assert loaded(SPEC | {"declined_odds": 8}).spec.declined_odds == 8
    assert refusal(loaded, SPEC, ROWS.with_columns(old_score=1)).field == "incumbent_score"


def test_the_risks_read_the_old_score_alike_for_one_record_a_table_and_a_stored_model():
    model, rows = job().model, BOOK.test.head(50)
    risks = model.score(rows).risks
    assert [model.score_records([record]).risks[0] for record in rows.to_dicts()] == risks
    assert Model.from_bytes(model.to_bytes()).score(rows).risks == risks
    assert job("incumbent_score").model.document.risk.correction is None
