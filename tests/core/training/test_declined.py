"""Jobs behind a hard cut-off: what the report says of the declined, checked by hand."""

import json
from functools import cache

import numpy as np
import polars as pl
import pytest

from fairshift import train
from fairshift.report import Report
from fairshift.synthetic import loan_applicants
from fairshift.training.job import check
from tests.core.support import LEARNERS, approved, codes, refusal

LOANS = loan_applicants(1_200, seed=3, policy="cut_off")
ONE_FILE = LOANS.spec | {"unlabelled": "unselected"}
HAS_LOAN = pl.col("repaid").is_not_null()
BOOK = LOANS.applicants.with_columns(
    decision=pl.when(HAS_LOAN).then(pl.lit("accept")).otherwise(pl.lit("refer")),
    repaid=pl.when(pl.int_range(pl.len()) % 5 > 0).then("repaid"),
)
CRITERIA = ["demographic_parity", "equal_opportunity", "equalized_odds", "impact_ratio"]


@cache
def with_open_loans():
    return train(ONE_FILE | {"incumbent": "decision", "open_loans": "like_ended"}, BOOK)


def test_the_swap_set_and_the_old_policy_agree_with_pandas():
    result = with_open_loans()
    book = BOOK.to_pandas().assign(new=approved(result.model, BOOK))
    book = book.assign(old=book.decision == "accept", bad=book.repaid.map({"no": 1.0, "yes": 0.0}))
    cells = {"kept": (1, 1), "swapped_in": (0, 1), "swapped_out": (1, 0), "declined": (0, 0)}
    for name, (old, new) in cells.items():
        cell, rows = getattr(result.report.swap_set, name), book[(book.old == old) & (book.new == new)]
        assert (cell.rows, cell.inferred) == (len(rows), not old)
        assert not old or cell.bad_rate == pytest.approx(rows.bad.mean())
        for group in cell.groups:
            own = rows[rows.sex == group.group["sex"]]
            assert (group.rows, group.share) == pytest.approx(
                (len(own), len(own) / (book.sex == group.group["sex"]).sum())
            )
            assert not old or group.bad_rate == pytest.approx(own.bad.mean())
    incumbent, by_sex = result.report.incumbent, book.groupby("sex")
    assert (incumbent.selection_rate, incumbent.bad_outcome_rate) == pytest.approx((book.old.mean(), book.bad.mean()))
    assert incumbent.risk_difference == pytest.approx(np.ptp(by_sex.old.mean()))
    assert [group.bad_outcome_rate for group in incumbent.groups] == pytest.approx(by_sex.bad.mean().tolist())
    assert result.report.bad_rate.observed == pytest.approx(book[book.new].bad.mean())
    assert result.report.data.pending_rows == (book.old & book.bad.isna()).sum()


def test_open_loans_may_be_told_by_their_status_instead():
    is_open = (pl.col("decision") == "accept") & ~HAS_LOAN
    table = BOOK.with_columns(repaid=pl.when(is_open).then(pl.lit("current")).otherwise("repaid")).drop("decision")
    spec = ONE_FILE | {"pending_label": "current", "open_loans": "like_ended"}
    report, expected = train(spec, table).report, with_open_loans().report
    assert (report.swap_set, report.bad_rate) == (expected.swap_set, expected.bad_rate)
    assert "open_loans" in codes(report)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_and_criterion_gives_a_report_that_agrees_with_itself(learner, criterion):
    result = train(ONE_FILE | {"learner": learner, "criterion": criterion, "selection_rate": 0.5}, LOANS.applicants)
    report, rate, against = result.report, result.report.bad_rate, result.report.against_incumbent
    assert Report.model_validate(json.loads(report.model_dump_json())) == report
    truth = (LOANS.test["repaid"] == "no").to_numpy()[approved(result.model, LOANS.test)].mean()
    assert rate.low <= min(truth, rate.estimate) <= max(truth, rate.estimate) <= rate.high
    assert f"{rate.low:.1%} to {rate.high:.1%}" in rate.summary
    by_odds = {each.odds: each.bad_rate for each in rate.by_odds}
    assert list(by_odds.values()) == sorted(by_odds.values())
    assert rate.estimate == report.performance.bad_rate.estimate == pytest.approx(by_odds[3])
    assert (against.cut_off_moved, against.new_bad_rate_range) == (False, (rate.low, rate.high))
    assert against.new_risk_difference == pytest.approx(report.population.risk_difference)
    for odds, bad_rate in by_odds.items():
        assert rate.break_even_odds is None or (odds < rate.break_even_odds) == (bad_rate < against.old_bad_rate)
    needs_outcomes = criterion.startswith("equal")
    assert ("3 times the odds" in report.verdict.summary) == needs_outcomes
    assert not (needs_outcomes and report.verdict.status == "met")


def test_two_files_are_matched_by_content():
    one = train(ONE_FILE, LOANS.applicants).report
    shuffled = LOANS.applicants.drop("repaid").sample(fraction=1, shuffle=True, seed=0)
    two = train(LOANS.spec | {"declined_odds": 3}, LOANS.train, shuffled).report
    assert two.incumbent == one.incumbent
    assert two.bad_rate.estimate == pytest.approx(one.bad_rate.estimate, abs=0.03)


def test_two_files_that_do_not_match_say_what_they_assume():
    report = train(LOANS.spec | {"declined_odds": 3}, LOANS.train, LOANS.population).report
    assert (report.swap_set, report.incumbent, report.against_incumbent) == (None, None, None)
    assert "no hidden selection" in report.bad_rate.summary
    assert "declined_not_identified" in codes(report)


def test_a_model_that_approves_nobody_has_no_bad_rate():
    report = train(ONE_FILE | {"cost_ratio": 1000}, LOANS.applicants).report
    assert (report.bad_rate, report.swap_set.kept.rows, report.swap_set.swapped_in.bad_rate) == (None, 0, None)
    assert "where the verdict does not hold" in report.against_incumbent.summary


def test_a_constant_model_is_not_compared_at_a_rate_that_it_cannot_have():
    report = train(ONE_FILE | {"features": ["housing"], "cost_ratio": 0.01}, LOANS.applicants.head(300)).report
    assert {"near_constant", "may_be_worse_than_incumbent"} <= set(codes(report))
    assert report.against_incumbent is None or report.against_incumbent.cut_off_moved


@pytest.mark.parametrize("rows", [30, 60])
def test_a_tiny_file_claims_nothing(rows):
    report = train(ONE_FILE, LOANS.applicants.head(rows)).report
    assert report.verdict.status == "inconclusive"
    assert report.bad_rate.high - report.bad_rate.low > 0.3


@pytest.mark.parametrize("algorithm", ["paper:lr", "paper:rflearn1"])
def test_the_papers_algorithms_get_a_range_too(algorithm):
    rate = train(ONE_FILE | {"algorithm": algorithm}, LOANS.applicants).report.bad_rate
    assert (rate.declined_odds, "the same odds" in rate.summary) == (1, True)
    assert rate.observed < rate.estimate < rate.high


NO_OUTCOME = LOANS.applicants.with_columns(by_lot=~HAS_LOAN)


@pytest.mark.parametrize(
    ("options", "table", "field", "words"),
    [
        (ONE_FILE | {"declined_odds": 0.5}, BOOK, "declined_odds", "greater than or equal to 1"),
        (ONE_FILE | {"declined_odds": 2, "algorithm": "paper:lr"}, BOOK, "declined_odds", "paper:lr"),
        (ONE_FILE | {"declined_odds": 2, "random_approval": "by_lot"}, NO_OUTCOME, "declined_odds", "estimated"),
        ({"declined_odds": 2}, LOANS.train, "declined_odds", "or population rows are given"),
        ({"incumbent": "decision"}, BOOK, "incumbent", "`unlabelled`: `unselected`"),
        ({"random_approval": "by_lot"}, NO_OUTCOME, "random_approval", "`unlabelled`: `unselected`"),
        (ONE_FILE | {"incumbent": "verdict"}, BOOK, "incumbent", "no column 'verdict'"),
        (ONE_FILE | {"incumbent": "region"}, BOOK, "incumbent", "two values"),
        (ONE_FILE | {"incumbent": "decision", "features": ["decision"]}, BOOK, "features", "named in both"),
        (ONE_FILE | {"random_approval": "housing"}, BOOK, "random_approval", "1, true or yes"),
        (ONE_FILE | {"random_approval": "by_lot"}, NO_OUTCOME, "random_approval", "has an outcome"),
        (
            ONE_FILE | {"random_approval": "by_lot", "incumbent": "decision"},
            BOOK.with_columns(by_lot=HAS_LOAN),
            "random_approval",
            "also marked",
        ),
        ({"positive_label": []}, LOANS.train, "positive_label", "a list of one or more"),
        ({"negative_label": [None]}, LOANS.train, "negative_label", "a list of one or more"),
        ({"negative_label": ["no", "Yes"]}, LOANS.train, "positive_label", "listed twice"),
        ({"negative_label": "bad"}, LOANS.train, "negative_label", "holds 'no', 'yes'"),
        ({"pending_label": "no"}, LOANS.train, "label", "leaves none of them"),
        ({"label": "region", "positive_label": "east", "negative_label": "west"}, LOANS.train, "label", "'north'"),
        (ONE_FILE, BOOK.with_columns(pl.when(pl.col("sex") == "male").then("repaid")), "protected", "have an outcome"),
    ],
)
def test_a_refusal_names_the_field_and_the_cause(options, table, field, words):
    error = refusal(check, LOANS.spec | options, table)
    assert error.field == field
    assert words in error.message
