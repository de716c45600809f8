"""A portfolio's saved page: that it renders in every state, and that its words agree with its figures."""

import re
from unittest import mock

import polars as pl
import pytest

from fairshift.report import Caution
from fairshift.report.portfolio import Alarm, PortfolioReport, Rate
from fairshift_service.models.schemas import ModelDetail
from fairshift_service.pages.render import render_portfolio
from fairshift_service.pages.report.curves import Plot
from fairshift_service.pages.wording import ALARMS
from fairshift_service.portfolios.schemas import Portfolio
from tests.service.pages.rendered import answer, part, rows, sheets, show, text
from tests.service.pages.reports import MARKUP
from tests.service.portfolios.lending import (
    SHADOW,
    decide,
    extract,
    fix_the_lot,
    later,
    new_portfolio,
    send,
    stored_model,
)

TRIAL = {"trial": {"chance": 0.5, "max_loans": 500, "budget": 900_000}}


@pytest.fixture(scope="module")
def model_id(sqlite_shared):
    return stored_model(sqlite_shared)


def page_of(client, path):
    reply = client.get(f"{path}/report.html")
    assert reply.status_code == 200, reply.text
    assert reply.headers["content-security-policy"].startswith("default-src 'none'")
    assert not re.search(r"\b(None\b(?! or slight| has been)|nan|inf)\b", text(reply.text))
    return reply.text


@pytest.fixture(scope="module")
def running(sqlite_shared, sqlite_client, model_id):
    """In shadow, with a trial whose loans have reached the horizon. People declined the first 30 approved women."""
    client, (applicants, fates) = sqlite_client, later(3_000, months=6)
    applicants = applicants.with_columns(pl.col("sex").replace({"male": MARKUP}))
    path = new_portfolio(client, model_id, **SHADOW, **TRIAL)
    fix_the_lot(sqlite_shared, path)
    loans, as_of = extract(applicants, fates, decide(client, path, applicants), months=31)
    overridden = applicants.filter(sex="female", decision="approved").head(30).select("id", decision=pl.lit("decline"))
    send(client, path, loans.join(overridden, on="id", how="anti"), as_of)
    send(client, path, overridden, as_of)
    shapes = {path: Portfolio, f"{path}/report": PortfolioReport, f"/models/{model_id}": ModelDetail}
    return page_of(client, path), *(shape.model_validate(client.get(each).json()) for each, shape in shapes.items())


def changed(running, **changes):
    """The page of a report with other figures. Its pictures are not drawn."""
    _, portfolio, report, model = running
    with mock.patch.object(Plot, "svg", return_value=""):
        return render_portfolio(portfolio, report.model_copy(update=changes), model)


def test_the_old_policys_decisions_and_the_models_are_told_apart(running):
    page, _, report, _ = running
    final, shadow = answer(page, "final"), answer(page, "shadow")
    assert report.verdict.status == "not_met" != report.shadow.verdict.status
    assert "The final decisions break the fairness limit" in final
    for words, own, other in (final, report, report.shadow), (shadow, report.shadow, report):
        assert f"is {own.verdict.estimate:.3f}" in words
        assert f"{own.approval_rate:.1%}" in words
        assert f"is {other.verdict.estimate:.3f}" not in words
    for name, own in ("groups", report), ("shadow-groups", report.shadow):
        assert f"{own.comparisons[0].selection_rate:.1%}" in rows(part(page, name))[2]
        assert f"{own.verdict.confidence * 100:g}% intervals" in part(page, name)
    assert "the gap in the model's own decisions" in text(part(page, "alarms"))
    assert MARKUP not in page
    assert MARKUP in text(page)


def test_the_trial_has_its_interval_its_course_and_its_cost(running):
    page, _, report, _ = running
    words, trial = answer(page, "trial"), report.trial
    assert f"go bad at {trial.bad_rate.estimate:.1%} ({trial.bad_rate.low:.1%} to {trial.bad_rate.high:.1%})" in words
    assert f"Loans by lot: {trial.loans} of at most 500. Gone bad: {trial.bad_loans}, losing {trial.loss:,.0f}" in words
    assert f"{trial.expected_loss:,.0f} of a budget of 900,000" in words
    assert "Months in which it was too wide are left out" in words
    headings, newest, *_, oldest = rows(part(page, "trial-months"))
    place = headings.index("Difference, in points")
    assert f"is {newest[place]} points" in words
    assert (oldest[0], oldest[place]) == ("2026-01", "too wide to tell")


def test_months_vintages_and_overrides_are_the_reports(running):
    page, _, report, _ = running
    months = [each for each in reversed(report.months) if each.decisions]
    assert [row[:3] for row in rows(part(page, "months"))[1:]] == [
        [each.month, f"{each.decisions:,}", f"{each.approval_rate:.1%}"] for each in months
    ]
    assert rows(part(page, "vintages"))[1:] == [
        [each.month, f"{each.loans}", f"{each.observed_bad:.0f}", f"{each.expected_bad:.0f}"] for each in months
    ]
    assert part(page, "vintages").count('class="expected"') == 5
    by_group = {row[0]: row[3] for row in rows(part(page, "overrides"))}
    assert (by_group["female"][:4], by_group[MARKUP]) == ("30 (", "0 (0.0%)")


@pytest.mark.parametrize(
    ("status", "low", "high", "said", "is_shown"),
    [
        ("better", -0.04, -0.01, "do better", True),
        ("no_worse", -0.02, 0.005, "no worse than the old policy's, to within 1.0 points", True),
        ("worse", 0.05, 0.6, "do worse than the old policy's, by more than 1.0 points", True),
        ("running", 0.005, 0.04, "do worse than the old policy's, but maybe by under 1.0 points", True),
        ("running", -0.02, 0.04, "cannot yet tell", True),
        ("running", -0.2, 0.2, "would be too wide to say anything", False),
    ],
)
def test_the_trials_words_follow_its_interval(running, status, low, high, said, is_shown):
    difference = Rate(estimate=(low + high) / 2, low=low, high=high)
    trial = running[2].trial.model_copy(update={"status": status, "difference": difference})
    words = answer(changed(running, trial=trial), "trial")
    assert said in words
    assert (f"{low * 100:+.1f} to {high * 100:+.1f}".replace("-", "−") in words) == is_shown


def test_an_earlier_trial_keeps_its_answer_after_the_model_has_left_the_shadow(running):
    page, _, report, _ = running
    earlier = text(part(changed(running, trial=None, shadow=None, earlier_trials=[report.trial]), "earlier-trials"))
    assert f"The model {report.model_id}, in shadow" in earlier
    assert re.search("Its bad rate .*? points", earlier)[0] in answer(page, "trial")
    assert "budget" not in earlier


def test_an_alarm_comes_first_and_no_answer_under_it_says_that_all_is_well(running):
    report = running[2]
    shadow = report.shadow.model_copy(update={"verdict": report.shadow.verdict.model_copy(update={"status": "met"})})
    well = {"shadow": shadow, "backtest": report.backtest.model_copy(update={"status": "as_expected"})}
    calm = changed(running, alarms=[], **well)
    codes = "bad_loans", "input_drift", "fairness_gap"
    page = changed(running, alarms=[Alarm(code=code, since="2026-05-01", message=MARKUP) for code in codes], **well)
    assert re.search('<section id="(.*?)"', page)[1] == "alarms"
    assert text(part(page, "alarms")).count(f"since 2026-05 {MARKUP}") == 3
    for reassurance in (
        "No alarm",
        "keep the fairness limit",
        'class="badge met"',
        "as often as expected",
        "No input has",
    ):
        assert reassurance in calm
        assert reassurance not in page


def test_its_first_screen_prints_on_one_page_under_every_alarm(running, page, tmp_path):
    _, portfolio, report, model = running
    alarms = [Alarm(code=code, since="2026-05-01", message="A sentence of an alarm. " * 9) for code in ALARMS]
    warnings = [Caution(code="outcomes_stale", message="A sentence of a warning. " * 30)]
    for own in (report, report.model_copy(update={"alarms": alarms, "warnings": warnings})):
        show(page, render_portfolio(portfolio, own, model), tmp_path)
        assert (page.locator("details[open]").count(), sheets(page, "A4"), sheets(page, "Letter")) == (0, 1, 1)


def test_a_failing_monitored_group_is_named_under_a_verdict_that_is_not_green(running):
    shadow = running[2].shadow
    failing = {"column": "age", "group": "62+", "constrained": False, "status": "not_met", "risk_difference": 0.3}
    changes = {"verdict": shadow.verdict.model_copy(update={"status": "met"})}
    changes["comparisons"] = [shadow.comparisons[0].model_copy(update=failing)]
    words = answer(changed(running, alarms=[], shadow=shadow.model_copy(update=changes)), "shadow")
    assert all(each in words for each in ("Met, with a warning", "age: 62+ (monitored)"))


def test_a_ratio_is_drawn_as_a_ratio_and_a_tiny_month_is_left_out(running):
    report = running[2]
    first = report.months[0].model_copy(update={"disparity": 0.25, "disparity_interval": (0.21, 0.3)})
    tiny = report.months[1].model_copy(update={"disparity": 0.4, "disparity_interval": (0.0, 0.9)})
    verdict = report.verdict.model_copy(update={"metric": "impact_ratio", "limit": 0.8})
    months = part(changed(running, criterion="impact_ratio", verdict=verdict, months=[first, tiny]), "months")
    assert [row[3] for row in rows(months)] == ["Impact ratio", "too wide to tell", "0.750 (0.700 to 0.790)"]
    assert "clearly beyond the limit in 2026-01. Where a month has too few" in text(months)


def test_it_says_what_it_lacks_from_empty_to_live_with_a_trial(sqlite_client, model_id):
    client, (applicants, fates) = sqlite_client, later(900, months=3)
    applicants, path = applicants.drop("sex"), new_portfolio(client, model_id)
    assert "No applications yet" in (page := page_of(client, path))
    assert "No alarm" not in page

    decide(client, path, applicants.head(2))
    assert "There are too few of them" in answer(page_of(client, path), "final")

    decide(client, path, applicants.head(100))
    page = page_of(client, path)
    assert "Not watched, for want of data: bad loans; the gap in the final decisions" in text(part(page, "alarms"))
    assert "under two groups" in answer(page, "final")
    assert "There is no trial" in answer(page, "trial")
    assert "No outcomes have been sent" in answer(page, "loans")
    assert "Send the protected columns" in part(page, "warnings")
    assert not re.search('id="(shadow|groups|vintages|backtest|trial-months)"', page)

    client.put(path, json={"id_column": "id", "model_id": model_id, "trial": {"chance": 1, "max_loans": 300}})
    assert "no applicants yet" in answer(page_of(client, path), "trial")
    send(client, path, *extract(applicants, fates, decide(client, path, applicants), months=28))
    words, rate = answer(page_of(client, path), "trial"), client.get(f"{path}/report").json()["trial"]["lot_bad_rate"]
    assert f"Stopped at its limit Of the declined in the lot, {rate['low']:.1%} to {rate['high']:.1%} would go" in words
    assert "old policy" not in words


def test_an_unknown_portfolio_is_a_problem(sqlite_client):
    reply = sqlite_client.get("/portfolios/unknown/report.html")
    assert (reply.status_code, reply.json()["code"]) == (404, "portfolio_not_found")
