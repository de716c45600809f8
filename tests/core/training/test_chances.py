"""Known chances of approval, in jobs and audits. The old policy knew a cause of going bad that is in no column."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from fairshift import DecisionAuditSpec, audit_decisions, audit_model, train
from fairshift.alternatives.validation import ValidationSet
from fairshift.spec import Spec
from fairshift.synthetic import as_seen, running_book
from fairshift.training.fit import fit_tables
from fairshift.training.holdout import Split
from fairshift.training.job import check
from tests.core.book.books import changed, first, loaded
from tests.core.support import approved, codes, refusal

PLAIN = {"label": "status", "positive_label": "good", "negative_label": "bad", "pending_label": "running"}
SPEC = PLAIN | {"protected": ["group"], "unlabelled": "unselected", "selection_rate": 0.5, "approval_chance": "chance"}
DECIDED = SPEC | {"incumbent": "decision"}
# The chances of those whom the old policy declined, from their inputs, what it alone knew, and when they applied.
LOTS = {
    "declined": lambda x, hidden, when: 0.2,
    "swap-ins": lambda x, hidden, when: 0.3 * (x > -0.3),
    "uneven": lambda x, hidden, when: np.where(hidden > -0.8, 0.5, 0.1),
    "stopped": lambda x, hidden, when: 0.3 * (when < 0.6),
    "none": lambda x, hidden, when: 0.0,
}


@cache
def lender(lot="declined", seed=0, rows=8_000, take_up=1.0):
    """The lender's file, and each applicant's true chance of going bad."""
    rng = np.random.default_rng(seed)
    x, z, hidden = rng.normal(size=(3, rows))
    risk = expit(-1.5 - x - 0.5 * z - 1.2 * hidden)
    chance = np.where(x + 0.5 * z + 1.2 * hidden > 0, 1.0, LOTS[lot](x, hidden, np.arange(rows) / rows))
    got, bad = rng.random(rows) < chance, rng.random(rows) < risk
    borrows = got & (rng.random(rows) < np.where(z > 0, take_up, (1 + take_up) / 2))
    table = pl.DataFrame({"x": x, "z": z, "group": rng.choice(["a", "b"], rows), "chance": chance})
    status = pl.when(pl.Series(borrows)).then(pl.Series(np.where(bad, "bad", "good")))
    return table.with_columns(decision=np.where(got, "approved", "declined"), status=status), risk


@cache
def job(lot):
    return train(DECIDED, lender(lot)[0])


def by_hand(table, approves):
    """The inverse-probability estimate, the doubly robust one, and the latter's standard error, from a textbook."""
    chance, seen = table["chance"].to_numpy(), table["status"].is_not_null().to_numpy()
    bad = (table["status"] == "bad").fill_null(False).to_numpy()
    inputs = np.column_stack([table["x"], table["z"], chance == 1])
    risk = LogisticRegression().fit(inputs[seen], bad[seen]).predict_proba(inputs)[:, 1]
    weights = (seen / np.maximum(chance, 1e-9))[approves]
    terms = risk[approves] + weights * (bad - risk)[approves]
    return weights @ bad[approves] / weights.sum(), terms.mean(), terms.std() / np.sqrt(len(terms))


@pytest.mark.parametrize("lot", ["declined", "uneven"])
def test_an_audit_agrees_with_textbook_estimators(lot):
    model, (table, risk) = job("declined").model, lender(lot, seed=1, rows=20_000)
    rate, approves = audit_model(model, table).bad_rate, approved(model, table)
    weighted, robust, error = by_hand(table, approves)
    assert rate.estimate == pytest.approx(robust, abs=error / 2)
    assert rate.estimate == pytest.approx(weighted, abs=error)
    assert 1 < (rate.high - rate.low) / (2 * 1.96 * error) < 1.3
    assert rate.low < risk[approves].mean() < rate.high
    assert (rate.basis, rate.bounded_share) == ("random_approvals", 0)
    if lot == "uneven":  # one chance for all would be far off
        alike = table.with_columns(chance=pl.when(pl.col("chance") == 1).then(1).otherwise(0.28))
        assert abs(by_hand(alike, approves)[0] - rate.estimate) > 2 * error


@pytest.mark.parametrize("lot", ["declined", "uneven", "swap-ins", "stopped"])
def test_a_job_estimates_those_who_had_a_chance_and_bounds_the_others(lot):
    (table, risk), result = lender(lot), job(lot)
    report, rate, approves = result.report, result.report.bad_rate, approved(result.model, table)
    chance, without = table["chance"].to_numpy(), job("none").report.bad_rate
    assert (rate.basis, report.risk.basis, without.basis) == ("random_approvals", "random_approvals", "assumed")
    assert rate.low < risk[approves].mean() < rate.high
    assert rate.bounded_share == pytest.approx((chance[approves] == 0).mean())
    assert ("had no chance" in rate.summary) == (rate.bounded_share > 0)
    _, robust, error = by_hand(table, approves & (chance > 0))
    worst = robust + rate.bounded_share * (1 - robust)
    assert worst + error < rate.high < worst + 4 * error
    assert rate.high - rate.low < 0.6 * (without.high - without.low)
    own = table.filter(chance == 1)
    assert report.incumbent.selection_rate == pytest.approx(len(own) / len(table))
    assert report.incumbent.bad_outcome_rate == pytest.approx((own["status"] == "bad").mean())
    assert report.data.features == ["x", "z"]


def test_marks_are_the_special_case_of_one_chance_for_all():
    table, _ = lender()
    in_lot = pl.col("chance") < 1
    marked = table.with_columns(by_lot=in_lot & (pl.col("decision") == "approved")).drop("chance", "decision")
    spec = {name: value for name, value in SPEC.items() if name != "approval_chance"} | {"random_approval": "by_lot"}
    own, general = train(spec, marked).report.bad_rate, job("declined").report.bad_rate
    assert (own.low, own.estimate, own.high) == pytest.approx((general.low, general.estimate, general.high), abs=1e-4)


def test_the_decisions_may_be_final_or_the_policys_own_or_absent():
    table, _ = lender("stopped", take_up=0.7)
    own = table.with_columns(decision=pl.col("chance") == 1)
    final, before, absent = loaded(DECIDED, table), loaded(DECIDED, own), loaded(SPEC, table)
    for data in final, before, absent:
        assert (data.applicants.approved == (table["chance"] == 1).to_numpy()).all()
        assert data.train.by_lot.sum() == table.filter(pl.col("chance") < 1)["status"].count()
        assert data.encoder.names == ["x", "z"]
    assert ["not_taken_up" in {each.code for each in data.cautions} for data in (final, absent)] == [False, True]


def test_a_policy_that_left_every_approval_to_chance():
    table, risk = lender("none")
    rng = np.random.default_rng(5)
    chance = np.clip(1 - 2 * risk, 0.15, 0.9)
    status = pl.when(pl.Series(rng.random(len(risk)) < chance)).then(pl.Series(rng.random(len(risk)) > risk))
    table = table.drop("decision").with_columns(chance=chance, status=status)
    result = train({name: value for name, value in SPEC.items() if not name.endswith("_label")}, table)
    truth = risk[approved(result.model, table)].mean()
    for rate in result.report.bad_rate, audit_model(result.model, table).bad_rate:
        assert truth - 0.04 < rate.low < truth < rate.high < truth + 0.04


def test_a_chance_too_small_to_draw_anyone_is_bounded_like_none():
    model, (table, _) = job("declined").model, lender("stopped")
    tiny = table.with_columns(pl.col("chance").clip(1e-7))
    rates = [audit_model(model, each).bad_rate for each in (table, tiny)]
    assert (rates[1].bounded_share, rates[1].high) == pytest.approx((rates[0].bounded_share, rates[0].high))


def test_a_challengers_decisions_are_audited_by_the_same_estimator():
    table, risk = lender("swap-ins", rows=20_000)
    table = table.with_columns(challenger=pl.col("x") > 0, old=pl.col("chance") == 1, loose=pl.col("x") > -1)
    challenger, old, loose = (
        audit_decisions(table, DecisionAuditSpec(decision=name, protected=["group"], approval_chance="chance", **PLAIN))
        for name in ("challenger", "old", "loose")
    )
    weighted, _, error = by_hand(table, table["challenger"].to_numpy())
    assert challenger.bad_rate.estimate == pytest.approx(weighted, abs=error / 2)
    assert challenger.bad_rate.low < risk[table["challenger"]].mean() < challenger.bad_rate.high
    assert old.bad_rate.basis == "observed"
    assert old.bad_rate.estimate == pytest.approx((table.filter("old")["status"] == "bad").mean())
    assert loose.bad_rate.high > loose.bad_rate.bounded_share > 0.1


def test_an_audit_says_why_it_has_no_bad_rate_or_only_a_range():
    model, (table, _) = job("declined").model, lender("none")
    own, other = audit_model(model, table), audit_model(model, lender(seed=2)[0])
    assert own.bad_rate.basis == "assumed"
    assert ("bad_rate_flattered" in codes(own), "bad_rate_flattered" in codes(other)) == (True, False)
    few, unlabelled, lacking = (
        audit_model(model, each) for each in (table[:60], table.drop("status"), table.drop("chance"))
    )
    assert (few.bad_rate, unlabelled.bad_rate, lacking.bad_rate) == (None, None, None)
    assert "no_bad_rate" in set(codes(few)) & set(codes(unlabelled))
    assert "column_absent" in codes(lacking)
    assert "column_absent" not in codes(audit_model(model, table.drop("chance", "status")))


def test_a_search_compares_on_the_lot_and_takes_the_old_policy_without_it():
    table, _ = lender()
    data = loaded(DECIDED, table)
    split = Split.draw(data, 0.3)
    rows = ValidationSet(data, split)
    assert rows.measure(job("declined").model, None)["bad_rate_basis"] == "random_approvals"
    own = table.filter(split.in_file).filter(pl.col("chance") == 1)
    assert rows.incumbent(1).bad_rate == pytest.approx((own["status"] == "bad").mean())


TABLE = lender()[0]
CERTAIN, DRAWN = pl.col("chance") == 1, (pl.col("chance") < 1) & (pl.col("decision") == "approved")


def undrawn(condition):
    """The table, had these of the lot's loans not been made."""
    gone = DRAWN & condition
    return TABLE.with_columns(
        pl.when(~gone).then("status"), decision=pl.when(gone).then(pl.lit("declined")).otherwise("decision")
    )


def with_chance(chance, table=TABLE):
    return table.with_columns(chance=pl.when(CERTAIN).then(1.0).otherwise(chance))


@pytest.mark.parametrize(
    ("table", "row", "words"),
    [
        (changed(first(DRAWN, TABLE), "chance", 0, TABLE), first(DRAWN, TABLE), "is 0"),
        (changed(row := first(pl.col("status").is_null(), TABLE), "chance", 1, TABLE), row, "was declined"),
        (changed(7, "chance", None, TABLE), 7, "has no chance"),
        (changed(7, "chance", -0.1, TABLE), 7, "outside 0 to 1"),
        (changed(7, "chance", "high", TABLE.cast({"chance": pl.String})), 7, "must be numbers"),
        (TABLE.with_columns(pl.col("chance") * 100), 1, "percentages"),
        (with_chance(0.1), None, "add up to"),
        (with_chance(0.3), None, "add up to"),
        (with_chance(pl.when(DRAWN).then(0.2).otherwise(0)), None, "drawn or not"),
        (with_chance(0.1 + pl.int_range(pl.len()) % 2 / 5), None, "higher and the lower"),
        (with_chance(0.1, undrawn(pl.col("z") < -0.2)), None, "their risk, 'z'"),
    ],
)
def test_chances_that_the_decisions_contradict_are_refused_in_jobs_and_audits(table, row, words):
    for error in refusal(check, DECIDED, table), refusal(audit_model, job("declined").model, table):
        assert (error.code, error.field, error.row) == ("invalid_approval_chance", "approval_chance", row)
        assert words in error.message


def test_options_that_do_not_fit_are_refused():
    no_status = {name: value for name, value in SPEC.items() if name != "pending_label"}
    for spec, table, words in (
        (SPEC | {"unlabelled": "drop"}, TABLE, "holds every applicant"),
        (SPEC | {"random_approval": "z"}, TABLE, "beside `random_approval`"),
        (SPEC | {"features": ["x", "chance"]}, TABLE, "named in both"),
        (SPEC, with_chance(1.0), "nobody was declined"),
        (no_status, lender(take_up=0.7)[0], "pending_label"),
    ):
        assert words in refusal(check, spec, table).message


@pytest.mark.parametrize("lot", ["swap-ins", "uneven"])
def test_a_true_lottery_is_never_refused(lot):
    for seed in range(6):
        table, _ = lender(lot, seed, 3_000, take_up=0.6)
        for spec, own in (SPEC, table.drop("decision")), (DECIDED, table):
            assert check(spec, own).approval_chance == "chance"


@pytest.mark.parametrize(("chance", "is_rule"), [(0.01, True), (0.15, False)])
def test_a_value_that_only_the_lot_approved_is_a_rule_until_its_risk_is_known(chance, is_rule):
    (table, risk), rng = lender(), np.random.default_rng(3)
    flagged, drawn = rng.random(len(table)) < 0.08, rng.random(len(table)) < chance
    outcome = pl.Series(np.where(rng.random(len(table)) < 1 - (1 - risk) / 8, "bad", "good"))
    table = table.drop("decision").with_columns(
        bankrupt=np.where(flagged, "yes", "no"),
        chance=pl.when(pl.Series(flagged)).then(chance).otherwise("chance"),
        status=pl.when(pl.Series(~flagged)).then("status").when(pl.Series(drawn)).then(outcome),
    )
    model = fit_tables(Spec.parse(SPEC), table).model
    said = {each.code: each.message for each in model.document.warnings}
    assert ("rule_inferred" in said, "rule_tried_by_lot" in said) == (is_rule, not is_rule)
    assert "The lot" in said["rule_inferred" if is_rule else "rule_tried_by_lot"]
    assert approved(model, table)[flagged].mean() <= (0 if is_rule else 0.05)


def test_a_running_book_projects_the_lots_loans_by_their_own_record():
    book, rng = running_book(16_000), np.random.default_rng(1)
    rows, fates = book.applications, book.fates
    # The declined go bad early for a reason that no column shows, and the lot began only lately.
    declined = (rows["decision"] == "declined").to_numpy()
    worse, months = declined & (rng.random(len(rows)) < 0.3), rng.choice(fates.filter("bad")["months"], len(rows))
    fates = fates.with_columns(
        pl.col("bad", "ever_bad") | pl.Series(worse), months=np.where(worse, months, fates["months"])
    )
    chance = np.where(declined, 0.3 * (np.arange(len(rows)) > 0.4 * len(rows)), 1.0)
    got = rng.random(len(rows)) < chance
    rows = as_seen(rows.with_columns(chance=chance, decision=np.where(got, "approved", "declined")), fates)
    money = {"gain": 100, "loss": 400, "approval_chance": "chance", "incumbent_score": None, "ignore": ["old_score"]}
    loans = loaded(book.spec | money, rows).train
    missed = abs(1 - loans.labels[loans.by_lot].mean() - fates["bad"].filter(got & declined).mean())
    assert missed < 2 * loans.label_errors[loans.by_lot].mean() < 0.1

    result = train(book.spec | money, rows)
    bad, approves = fates["bad"].to_numpy(), approved(result.model, rows)
    assert result.report.bad_rate.low < bad[approves].mean() < result.report.bad_rate.high
    assert result.report.money.basis == "random_approvals"
    audit = audit_model(result.model, rows)
    assert audit.bad_rate.rows == pytest.approx(len(rows) / 2, rel=0.05)
    assert audit.bad_rate.low < bad[approves].mean() < audit.bad_rate.high
    assert (audit.backtest.loans, audit.backtest.status) == ((~declined).sum(), "as_expected")
