"""What a report says, against its own figures and against counts of the model's decisions, over varied jobs."""

import re
from functools import cache

import numpy as np
import polars as pl
import pytest

import fairshift
from fairshift.report.policy import Amount
from fairshift.reporting.cautions import about_losses
from fairshift.reporting.reservations import RESERVATIONS, qualified_summary
from fairshift.synthetic import as_seen, running_book
from fairshift_service.pages import render_report
from fairshift_service.pages.report import audit as audit_page
from fairshift_service.pages.report.old_policy import swap_table
from fairshift_service.pages.report.view import AuditView
from tests.service.pages.rendered import answer, part, rows
from tests.service.pages.test_comparison import lines
from tests.service.portfolios import lending

MONEY = {"gain": {"columns": ["loan_amount"], "times": 0.2}, "loss": {"columns": ["loan_amount"], "times": 0.6}}
RATIO, NO_AREA = {"criterion": "impact_ratio"}, {"ignore": ["area"]}
JOBS = {
    "monitored": RATIO | MONEY | {"monitor": ["area"]},
    "ahead": RATIO
    | NO_AREA
    | {"reference": {"sex": "female"}, "rules": [{"name": "Low", "where": {"income": {"max": 24_000}}}]},
    "small": {"protected": ["sex", "area"], "combine": "separately", "min_group_share": 0.15, "tolerance": 0.15},
    "small crossed": {"protected": ["sex", "area"], "combine": "crossed", "min_group_share": 0.1, "tolerance": 0.15},
    "opportunity": {"criterion": "equal_opportunity", "tolerance": 0.15, "monitor": ["area"]},
    "lot": MONEY | NO_AREA | {"random_approval": "by_lot", "objective": "profit", "tolerance": 0.1},
    "lax": NO_AREA | MONEY | {"selection_rate": 0.9, "tolerance": 0.1, "gain": 10, "weight": "weight"},
    "strict": NO_AREA | MONEY | {"selection_rate": 0.15, "tolerance": 0.2},
    "tested": RATIO | {"monitor": ["area"], "test_is_population": True},
}


def with_area(table, rng):
    """One applicant in ten lives in the north, and nearly all of those are poor."""
    chances = np.where(table["income"] < table["income"].quantile(0.3), 0.3, 0.015)
    return table.with_columns(area=np.where(rng.random(len(table)) < chances, "north", "south"))


@cache
def job(name):
    seed, spec = list(JOBS).index(name), JOBS[name]
    book, rng = running_book(5_000, seed), np.random.default_rng([seed, 1])
    table = with_area(book.applications, rng)
    if "weight" in spec:
        table = table.with_columns(weight=rng.uniform(0.5, 2, len(table)))
    if "random_approval" in spec:
        drawn = (table["decision"] != "approved") & pl.Series(rng.random(len(table)) < 0.02)
        lent = table.with_columns(decision=pl.when(drawn).then(pl.lit("approved")).otherwise("decision"))
        table = as_seen(lent, book.fates).with_columns(table["decision"], by_lot=drawn)
    test = with_area(book.test, rng) if spec.get("test_is_population") else None
    trained = fairshift.train(book.spec | spec, table, test=test)
    new = np.array(trained.model.score(table).predictions) == "Paid off"
    return trained.report, trained.model, table.with_columns(new=new, old=pl.col("decision") == "approved")


def warning(record, code):
    return next((each for each in record.warnings if each.code == code), None)


def ratio(table, policy, column, group, reference):
    own, other = (table.filter(pl.col(column) == each)[policy].mean() for each in (group, reference))
    return own / other


@pytest.mark.parametrize("name", ["monitored", "small", "opportunity", "tested"])
def test_a_failing_group_that_the_verdict_does_not_cover_is_warned_of_and_held_against_the_old_policy(name):
    report, model, table = job(name)
    old, new = (ratio(table, policy, "area", "north", "south") for policy in ("old", "new"))
    found = warning(report, "group_beyond_limit") or warning(report, "group_may_be_beyond_limit")
    (pair,) = (each for each in report.comparisons if each.group == "north")
    assert (found.code == "group_beyond_limit") == (pair.status == "not_met")
    assert (found.column, "area=north" in found.message, found in model.document.warnings) == ("area", True, True)
    assert ("`monitor`" in found.remedy, "`min_group_share`" in found.remedy) in [
        (name != "small", name == "small"),
        (False, False),
    ]
    (change,) = (each for each in report.against_incumbent.groups if each.group == "north")
    assert (change.constrained, change.old_impact_ratio, change.new_impact_ratio) == pytest.approx((False, old, new))
    assert (f"{new:.3f} where the old policy's was {old:.3f}" in report.against_incumbent.summary) == (
        pair.status == "not_met"
    )
    (line,) = (each for each in rows(part(render_report(report), "old-policy")) if each[0] == "area = north")
    assert line[-2:] == [f"{old:.3f}", f"{new:.3f}"]


def test_a_small_crossed_group_that_fails_is_warned_of():
    report, _, table = job("small crossed")
    rate = table.filter(sex="female", area="north")["new"].mean()
    assert f"sex=female, area=north is approved at {rate:.1%}" in warning(report, "group_beyond_limit").message


def test_an_audit_warns_of_it_too():
    _, model, table = job("monitored")
    expected = f"(impact ratio {ratio(table, 'new', 'area', 'north', 'south'):.3f})"
    spec = fairshift.DecisionAuditSpec(decision="new", protected=["sex"], monitor=["area"], **RATIO)
    of_decisions = fairshift.audit_decisions(table, spec)
    for audit in fairshift.audit_model(model, table), of_decisions:
        assert expected in warning(audit, "group_beyond_limit").message
    assert of_decisions.verdict.summary.startswith("The limit is met on the population, but a monitored or small")
    assert not fairshift.audit_decisions(table, spec.model_copy(update={"monitor": ["region"]})).verdict.reservations


def test_an_impact_ratio_above_1_is_shown_as_it_is():
    report, model, table = job("ahead")
    counted = ratio(table, "new", "sex", "male", "female")
    men = next(each for each in report.population.groups if each.group == {"sex": "male"})
    delivered, audit = next(each for each in report.cut_offs if each.delivered), fairshift.audit_model(model, table)
    shown = [report.verdict.estimate, report.population.impact_ratio, 1 - report.population.disparity, men.impact_ratio]
    shown += [report.comparisons[0].impact_ratio, 1 - delivered.gap, audit.verdict.estimate]
    assert shown == pytest.approx([counted] * len(shown))
    assert 1 < report.verdict.bound < counted < report.population.impact_ratio_interval[1]
    assert audit.metrics.impact_ratio_interval == pytest.approx(audit.comparisons[0].impact_ratio_interval, abs=1e-5)
    assert f"{counted:.3f} times its reference" in report.verdict.summary
    assert ["Impact ratio", f"{counted:.3f}"] in [
        [name, own.partition(" ")[0]] for name, own, _ in lines(report, report)
    ]
    assert report.incumbent.impact_ratio == pytest.approx(ratio(table, "old", "sex", "male", "female"))
    assert max(report.rules[0].disparity_alone, report.rules[0].disparity_without) < 0
    for period in report.timeline.periods:
        own = table.filter(pl.col("applied_on").cast(pl.String).is_between(pl.lit(period.start), pl.lit(period.end)))
        assert 1 - period.disparity == pytest.approx(ratio(own, "new", "sex", "male", "female"))


def test_a_portfolio_shows_both_too(sqlite_shared, sqlite_client):
    applicants, reports = with_area(lending.later(2_000, months=2)[0], np.random.default_rng(9)), {}
    for name in "monitored", "ahead":
        path = lending.new_portfolio(sqlite_client, lending.stored_model(sqlite_shared, job(name)[1]), refer_on=[])
        approved = [each["action"] == "approve" for each in lending.decide(sqlite_client, path, applicants)]
        reports[name] = lending.report(sqlite_client, path)
    assert "group_beyond_limit" in [each["code"] for each in reports["monitored"]["warnings"]]
    decided = applicants.with_columns(new=pl.Series(approved), month=pl.col("applied_on").dt.to_string("%Y-%m"))
    assert reports["ahead"]["verdict"]["estimate"] == pytest.approx(ratio(decided, "new", "sex", "male", "female"))
    month = reports["ahead"]["months"][0]
    counted = ratio(decided.filter(month=month["month"]), "new", "sex", "male", "female")
    assert 1 < 1 - month["disparity"] == pytest.approx(counted)


@pytest.mark.parametrize("name", JOBS)
def test_the_swap_set_adds_up_to_the_estimates(name):
    report = job(name)[0]
    swaps = report.swap_set
    for other, whole in (
        (swaps.swapped_in, report.bad_rate.estimate),
        (swaps.swapped_out, report.incumbent.bad_outcome_rate),
    ):
        parts = [each for each in (swaps.kept, other) if each.bad_rate is not None]
        mean = np.average([each.bad_rate for each in parts], weights=[each.share for each in parts])
        assert mean == pytest.approx(whole, abs=1e-9 if parts[1:] else 0.005)
    if report.money and swaps.swapped_in.profit is not None:
        assert swaps.kept.profit + swaps.swapped_in.profit == pytest.approx(report.money.profit.estimate)
    if name in ("monitored", "lot"):
        groups = swaps.swapped_in.groups
        mean = np.average([each.bad_rate for each in groups], weights=[each.rows for each in groups])
        assert (mean, swaps.kept.bad_rate) == pytest.approx((swaps.swapped_in.bad_rate, swaps.kept.counted_bad_rate))
    kept, new, _, _, total, _ = (
        [float(each) for each in re.findall(r"([\d.]+)%", " ".join(line))] for line in swap_table(report).rows
    )
    assert total[1] == pytest.approx(100 * report.bad_rate.estimate, abs=0.05)
    if new[1:]:
        assert np.average([kept[1], new[1]], weights=[kept[0], new[0]]) == pytest.approx(total[1], abs=0.15)


@pytest.mark.parametrize("name", JOBS)
def test_what_is_sure_is_said_to_be_and_nothing_else(name):
    report, model, _ = job(name)
    trade, money, verdict = report.against_incumbent, report.money, report.verdict
    old, (best, worst) = trade.old_bad_rate, trade.new_bad_rate_range
    if found := warning(report, "may_be_worse_than_incumbent"):
        is_sure = max(best, report.bad_rate.low) > old
        assert ("even at best" in found.message, "may" in found.message) == (is_sure, not is_sure)
        assert not is_sure or "may be well above" not in verdict.summary
    else:
        assert report.bad_rate.low <= old
    assert ("at best" in trade.summary) == (best - 0.0005 < old < worst + 0.0005)
    if money:
        change, loses = money.over_incumbent, money.profit.high < 0
        assert ("at best" in money.summary) == (change.low <= 0 <= change.high)
        assert bool(warning(report, "loses_money")) == loses
        assert bool(warning(report, "earns_less_than_incumbent")) == (change.high < 0 and not loses)
    codes = {each.code for each in report.warnings}
    grave = {each.code for each in report.warnings if each.reservation or each.code in RESERVATIONS}
    assert set(verdict.reservations) == (grave if verdict.status == "met" else set())
    assert all(clause in verdict.summary.partition(". ")[0] for clause in verdict.reservations.values())
    assert (model.verdict, qualified_summary(verdict, codes)) == (verdict, verdict.summary)


def test_the_jobs_reach_the_cases_that_are_checked():
    said = " ".join(each.message for name in JOBS for each in job(name)[0].warnings)
    for words in ("bad rate is above", "may be much worse", "loses money", "is beyond the limit"):
        assert words in said


def test_no_lot_is_advised_once_one_has_run():
    assert "approving them at random" in warning(job("monitored")[0], "poor_overlap").remedy
    assert "at random" not in (warning(job("lot")[0], "poor_overlap").remedy or "")


def test_a_higher_bad_rate_is_not_called_more_loans_and_says_at_which_approval_rate():
    report = job("monitored")[0]
    rate = report.bad_rate.model_copy(update={"low": 0.1, "high": 0.4})
    moved = report.against_incumbent.model_copy(update={"new_bad_rate_range": (0.25, 0.5)})
    said = [next(about_losses(rate, 0.2, old, moved, 1.0)).reservation for old in (0.05, 0.2)]
    above = "the model's bad rate is above the old policy's"
    assert said == [above, f"{above} at the same approval rate"]


def test_a_projected_bad_rate_is_not_said_to_have_happened():
    report = job("monitored")[0]
    words = f"got a loan, {report.bad_rate.observed:.1%} go bad within 24 months, with the open loans projected"
    assert words in part(render_report(report), "bad-rate")


def test_a_failing_group_that_no_single_column_shows_is_named_on_the_first_screen():
    rows_of = [("f", "n", 60, 6), ("m", "n", 540, 324), ("f", "s", 2_000, 1_200), ("m", "s", 2_000, 1_200)]
    table = pl.DataFrame(
        [(sex, area, place < approved) for sex, area, count, approved in rows_of for place in range(count)],
        ["sex", "area", "new"],
        orient="row",
    )
    options = {"protected": ["sex", "area"], "combine": "crossed", "min_group_share": 0.05} | RATIO
    audit = fairshift.audit_decisions(table, fairshift.DecisionAuditSpec(decision="new", **options))
    _, _, worse_off, advice = audit_page.first_screen(AuditView(audit, options))
    assert worse_off.headline == "A gap that the verdict does not cover is beyond the limit."
    assert "sex=f, area=n is approved at 10.0% against 60.0%" in worse_off.detail
    assert "lowest impact ratio" not in worse_off.detail
    assert "lower `min_group_share`" in advice.steps[0].detail


def test_a_reference_that_is_itself_far_behind_is_named():
    report, _, table = job("ahead")
    women, men = (table.filter(sex=each)["new"].mean() for each in ("female", "male"))
    words = f"(sex: female) is itself behind, which is not limited: {women:.1%} approved against {men:.1%} (male)"
    assert words in answer(render_report(report), "worse-off")
    assert "itself behind" not in answer(render_report(job("monitored")[0]), "worse-off")


def test_a_certain_gap_that_is_near_the_limit_is_not_put_down_to_chance():
    table = pl.DataFrame({"sex": ["f"] * 2_000 + ["m"] * 2_000, "new": [True, False] * 2_000})
    table = table.with_columns(pl.col("new") & (pl.int_range(4_000) >= 420))
    audit = fairshift.audit_decisions(table, fairshift.DecisionAuditSpec(decision="new", protected=["sex"], **RATIO))
    assert "which chance does not explain" in audit.verdict.summary
    (line,) = audit_page.first_screen(AuditView(audit, {}))[2].tables[0].rows
    assert line == ["sex: f (limit undecided)", "39.5%", "50.0% (m)", "0.790"]


def test_no_step_asks_for_what_was_done_or_cannot_help():
    report = job("lot")[0]
    changes = {"status": "conditional", "metric": "equal_opportunity_difference", "basis": "inferred_outcomes"}
    by_lot = report.model_copy(update={"verdict": report.verdict.model_copy(update=changes)})
    assert "Check that the random approvals were drawn by lot" in answer(render_report(by_lot), "advice")
    _, model, table = job("opportunity")
    step = audit_page.first_screen(AuditView(fairshift.audit_model(model, table), {}))[-1].steps[0]
    assert "while some lack an outcome" in step.detail


def test_compare_gives_a_profit_that_the_report_gives():
    report = job("monitored")[0]
    amounts = {
        "profit": Amount(estimate=140, low=-134, high=289),
        "incumbent_profit": Amount(estimate=166, low=72, high=259),
    }
    report = report.model_copy(update={"money": report.money.model_copy(update=amounts)})
    assert "140 (−134 to 289)" in answer(render_report(report), "trade")
    assert ["Profit for each applicant", *["140 (−134 to 289)"] * 2] in lines(report, report)
